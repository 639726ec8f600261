"""Finds the images that a segment was drawn on."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from radscore.dicom.fields import Damaged
from radscore.dicom.mask_file import Citation, MaskFile
from radscore.dicom.segment import Segment
from radscore.dicom.stack import Stack
from radscore.errors import Incomplete, Refusal


class ImagesMissing(Incomplete):
    """The segment belongs to none of the stacks that are here."""


@dataclass(frozen=True)
class Pairing:
    # Several if it cites them all, such as every b-value of a series.
    stacks: tuple[Stack, ...]
    why: str
    # How many images that it cites may still be on their way.
    awaited: int = 0


def pair(segment: Segment, stacks: Sequence[Stack], files: Collection[MaskFile] = ()) -> Pairing:
    """By the segment's references, its file's, or else geometry. `files` are the study's masks."""
    try:
        return _pair(segment, stacks, files)
    except Damaged as damage:
        raise Refusal(segment.file.instance.unreadable(damage)) from None


def _pair(segment: Segment, stacks: Sequence[Stack], files: Collection[MaskFile]) -> Pairing:
    file = segment.file
    cited = {uid for uid, _ in (*segment.shape.cited, *file.cited_images)}
    for citations in (segment.shape.cited, file.cited_images):
        if found := [stack for stack in stacks if _is_cited(stack, citations)]:
            here = {uid for stack in stacks for uid, _ in stack.citations}
            return Pairing(tuple(found), "it cites these images", len(cited - here))
    if found := [stack for stack in stacks if stack.series_uids & file.cited_series]:
        return Pairing(tuple(found), "it cites this series")

    own = segment.frame_of_reference_uid
    candidates = [stack for stack in stacks if own and stack.frame_of_reference_uid == own]
    candidates = [stack for stack in candidates if stack.sequence != "LOCALIZER"]
    cites_others = bool(cited or file.cited_series)
    if cites_others:
        # Where another mask's references do hold, this one's are not stale: its series is absent.
        claimed = {uid for other in files for uid in other.cited_series}
        candidates = [stack for stack in candidates if not stack.series_uids & claimed]
    if not candidates:
        raise ImagesMissing(f"The images that segment {segment.name} was drawn on are missing.")
    # A stack with a gap has no grid yet, and may turn out to be the one.
    fitting = [stack for stack in candidates if _may_fit(segment, stack)]
    if not fitting and not cites_others and len(candidates) == 1:
        fitting = candidates
    if not fitting:
        raise ImagesMissing(
            f"The images that segment {segment.name} was drawn on are missing: it cites none that "
            "are here, and lies on the slices of none."
        )
    if len({stack.series_uid for stack in fitting}) > 1:
        names = " and ".join(stack.name for stack in fitting)
        raise (Incomplete if cites_others else Refusal)(
            f"Segment {segment.name} cites no images that are here, and fits {names} alike. "
            "Export it with references to its series."
        )
    why = "only this series fits its frame of reference and slices"
    return Pairing(tuple(fitting), why, len(cited) or len(file.cited_series))


def _is_cited(stack: Stack, citations: Collection[Citation]) -> bool:
    return not stack.citations.isdisjoint(citations)


def _may_fit(segment: Segment, stack: Stack) -> bool:
    try:
        grid = stack.grid
    except Refusal as refusal:
        return isinstance(refusal, Incomplete) and len(stack.planes) > 1
    return segment.shape.lies_on(grid)
