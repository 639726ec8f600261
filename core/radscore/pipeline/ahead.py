"""Does a model's slow steps while its contour is still to come."""

from collections.abc import Callable
from contextlib import suppress

from radscore.case.images import load_image
from radscore.case.select import select_stacks
from radscore.dicom.study import Study
from radscore.errors import Refusal
from radscore.model.imaging import Imaging
from radscore.model.scope import Scope
from radscore.model.steps import N4, Register
from radscore.pipeline.prepare import Scan, stages
from radscore.runtime.cache import StepCache


def prepare_ahead(
    study: Study, scope: Scope, imaging: Imaging, cache: StepCache, should_stop: Callable[[], bool]
) -> None:
    """Caches bias fields and registrations for the images that can be told already.

    It refuses nothing: scoring meets the same fault, and reports it.
    """
    if not any(isinstance(s, N4 | Register) for n in imaging.images for s in imaging.steps_of(n)):
        return
    scans: dict[str, Scan] = {}
    with suppress(Refusal):
        for name, stack in select_stacks(study, scope, imaging).items():
            if should_stop():
                return
            with suppress(Refusal):
                image = load_image(stack, imaging.images[name].scaling)
                scans[name] = Scan(image.volume, stack.modality, stack.frame_of_reference_uid)
    for name in scans:
        # Registration changes no voxel, so later steps need not wait for its target.
        steps = [s for s in imaging.steps_of(name) if not isinstance(s, Register) or s.to in scans]
        while steps and not isinstance(steps[-1], N4 | Register):
            steps.pop()
        with suppress(Refusal):
            for _ in stages(name, scans, steps, cache) if steps else ():
                if should_stop():
                    return
