"""Short ways to ask for a case."""

from radscore.case.select import select_case
from radscore.model.imaging import Imaging
from radscore.model.scope import Scope


def case_of(study, *segments, scope=None, **imaging):
    imaging.setdefault("regions", {"lesion": {"segments": segments}})
    return select_case(study, Scope(**scope or {}), Imaging(**imaging))


def only_mask(case):
    (lesion,) = case.lesions
    assert lesion.refusal is None
    (mask,) = lesion.masks.values()
    return mask
