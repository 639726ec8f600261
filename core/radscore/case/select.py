"""Chooses the stacks and segments that a model takes, or says every reason why it cannot."""

from collections.abc import Sequence

from radscore.case.case import Case, Drawn
from radscore.case.contours import Contours
from radscore.case.images import load_image
from radscore.case.lesions import gather_lesions
from radscore.case.stacks import MAX_LISTED, absence, choose, fits, misfits
from radscore.dicom.pairing import Pairing
from radscore.dicom.segment import Segment
from radscore.dicom.stack import Stack
from radscore.dicom.study import Study
from radscore.errors import Incomplete, Refusal
from radscore.model.imaging import Imaging
from radscore.model.scope import Scope


def select_case(study: Study, scope: Scope, imaging: Imaging) -> Case:
    """Raises Incomplete only if more data could lift every objection."""
    contours = Contours(study)
    stacks, problems = _choose_stacks(study, scope, imaging, contours)
    found: dict[Drawn, list[Segment]] = {}
    for name, image in imaging.drawn():
        region = imaging.regions[name]
        try:
            found[name, image] = contours.current(region, stacks[image]) if image in stacks else []
            if found[name, image]:
                contours.check_not_renamed(found[name, image], stacks[image], imaging)
            lacking = image in stacks or not contours.stacks_with(region)
            lacking = lacking and not found[name, image]
            if lacking and (not region.optional or contours.may_exist(region)):
                raise contours.absence(region, [stacks[image]] if image in stacks else [])
        except Refusal as problem:
            problems.append(problem)
    _raise_all(problems)
    images = {name: load_image(it, imaging.images[name].scaling) for name, it in stacks.items()}
    pairings = [contours.pairing(segment) for segments in found.values() for segment in segments]
    return Case(
        study,
        stacks,
        images={name: image.volume for name, image in images.items()},
        lesions=gather_lesions(found, images, contours, scope, imaging),
        scaling={name: image.scaling for name, image in images.items()},
        awaited_images=max(it.awaited for it in pairings if isinstance(it, Pairing)),
    )


def select_stacks(study: Study, scope: Scope, imaging: Imaging) -> dict[str, Stack]:
    """The images that can be told already, with or without contours."""
    return _choose_stacks(study, scope, imaging, Contours(study))[0]


def _choose_stacks(
    study: Study, scope: Scope, imaging: Imaging, contours: Contours
) -> tuple[dict[str, Stack], list[Refusal]]:
    if study.conflict:
        raise Refusal(study.conflict)
    stacks: dict[str, Stack] = {}
    problems: list[Refusal] = []
    for name, spec in imaging.images.items():
        candidates = [stack for stack in study.stacks if fits(stack, spec)]
        if not candidates:
            problems += [*_out_of_scope(study, scope), Incomplete(absence(study.stacks, spec))]
            continue
        regions = [imaging.regions[region] for region, image in imaging.drawn() if image == name]
        contoured = contours.stacks_with(regions[0]) if regions else []
        cited = [stack for stack in candidates if stack in contoured]
        try:
            stack = choose(cited or candidates, spec, scope)
        except Refusal as problem:
            if cited or not regions or regions[0].optional:
                problems.append(problem)
            else:
                # The contour, when it comes, will say which is meant.
                problems += [*_out_of_scope(study, scope), contours.absence(regions[0], candidates)]
            continue
        stacks[name] = stack
        try:
            _ = stack.grid
        except Refusal as problem:
            problems.append(problem)
    return stacks, problems


def _out_of_scope(study: Study, scope: Scope) -> list[Refusal]:
    """If nothing in the study is of the model's modality and body part, waiting will not help."""
    broad = scope.model_copy(update={"slice_thickness_mm": None})
    reasons = [misfits(stack, broad) for stack in study.stacks]
    return [Refusal(it) for own in reasons[:MAX_LISTED] for it in own] if all(reasons) else []


def _raise_all(problems: Sequence[Refusal]) -> None:
    if problems:
        kind = Incomplete if all(isinstance(it, Incomplete) for it in problems) else Refusal
        raise kind(" ".join(dict.fromkeys(map(str, problems))))
