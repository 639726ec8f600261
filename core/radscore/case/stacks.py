"""Which stack stands for each image of a recipe."""

from collections.abc import Sequence

from radscore.dicom.acquisition import same_b_value
from radscore.dicom.sequences import UNSTATED, satisfies
from radscore.dicom.stack import Stack
from radscore.errors import Refusal
from radscore.model.imaging import ImageSpec
from radscore.model.scope import Scope
from radscore.text import listed

MAX_LISTED = 8


def fits(stack: Stack, spec: ImageSpec) -> bool:
    b_value = stack.b_value
    return (
        (spec.sequence is None or satisfies(stack.sequence, spec.sequence))
        and spec.plane in (None, stack.plane)
        and (spec.b_value is None or (b_value is not None and same_b_value(b_value, spec.b_value)))
    )


def wanted(spec: ImageSpec) -> str:
    b_value = "" if spec.b_value is None else f"b={spec.b_value:g}"
    return " ".join(filter(None, (spec.plane, spec.sequence, b_value))) or "image"


def taken_for(stack: Stack) -> str:
    words = [stack.plane, stack.sequence or f"{stack.modality} of an unknown sequence"]
    if stack.sequence == "DWI":
        words.append("without a b-value" if stack.b_value is None else f"b={stack.b_value:g}")
    return " ".join(words).replace(UNSTATED, " (contrast not stated)")


def described(stacks: Sequence[Stack]) -> str:
    return listed([f"{it.name}, taken for {taken_for(it)}" for it in stacks], MAX_LISTED)


def absence(stacks: Sequence[Stack], spec: ImageSpec) -> str:
    if not stacks:
        return "The study has no CT or MR images."
    unsure = any((stack.sequence or "").endswith(UNSTATED) for stack in stacks)
    hint = " Where headers do not state the contrast, a site's sequence rule can." * unsure
    return f"The model needs {wanted(spec)}, and the study has only {described(stacks)}.{hint}"


def misfits(stack: Stack, scope: Scope) -> list[str]:
    """Every way in which the stack is outside the scope."""
    found = []
    if scope.modality not in (None, stack.modality):
        found.append(f"The model is for {scope.modality}, and {stack.name} is {stack.modality}.")
    parts = [part.upper() for part in scope.body_parts]
    if parts and stack.body_part and stack.body_part not in parts:
        found.append(
            f"The model is for {' or '.join(parts)}, and {stack.name} shows {stack.body_part}."
        )
    if limits := scope.slice_thickness_mm:
        try:
            thickness = stack.slice_thickness
        except Refusal:
            # No stated thickness and no even step: loading the stack will say so.
            return found
        if thickness not in limits:
            found.append(
                f"The model is for slices of {limits.min:g} to {limits.max:g} mm, "
                f"and those of {stack.name} are {thickness:g} mm thick."
            )
    return found


def choose(candidates: Sequence[Stack], spec: ImageSpec, scope: Scope) -> Stack:
    """Narrows by the scope and then the site's preferences. Never takes the first of several."""
    inside = [stack for stack in candidates if not misfits(stack, scope)]
    if not inside:
        raise Refusal(
            " ".join(it for stack in candidates[:MAX_LISTED] for it in misfits(stack, scope))
        )
    best = min((stack.preference for stack in inside if stack.preference is not None), default=None)
    first, *others = (stack for stack in inside if stack.preference == best)
    if not all(_are_copies(first, other) for other in others):
        raise Refusal(
            f"Several series could be the model's {wanted(spec)}: {described([first, *others])}. "
            "Send only one, or add a 'prefer' rule to the site's sequence rules."
        )
    return first


def _are_copies(first: Stack, second: Stack) -> bool:
    try:
        return first.grid == second.grid and first.load().digest == second.load().digest
    except Refusal:
        return False
