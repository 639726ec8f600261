"""Which mask files are current. Versions are never merged: a newer file replaces an older whole."""

from collections.abc import Callable, Hashable, Sequence
from itertools import combinations, permutations, product

import numpy as np

from radscore.dicom.fields import Damaged
from radscore.dicom.mask_file import MaskFile
from radscore.dicom.segment import Segment
from radscore.dicom.study import Study
from radscore.errors import Refusal
from radscore.grouping import group_by
from radscore.text import plain
from radscore.volume import Volume

MAX_MASK_FILES = 500
# Two of the model's contours that overlap this much (Dice) are one structure.
SAME_STRUCTURE = 0.5
# Under an unrelated label it takes more, since oedema and margins overlap their lesion too.
SAME_UNDER_ANY_LABEL = 0.8
Paint = Callable[[Segment], Volume]


def is_newer(first: MaskFile, second: MaskFile) -> bool:
    if not (first.created and second.created):
        return False
    ahead = 0
    if first.utc_offset is not None and second.utc_offset is not None:
        ahead = first.utc_offset - second.utc_offset
    return tuple(moment - ahead for moment in first.created) > second.created


def unreplaced(study: Study) -> dict[MaskFile, list[Segment]]:
    """The readable files, less copies and those that another replaces by its UID."""
    segments = group_by(study.segments, lambda segment: segment.file)
    readable = [it for it in study.mask_files if not it.instance.damage]
    replaced = {uid for file in readable for uid in file.predecessors - {file.uid}}
    kept = []
    for uid, files in group_by(readable, lambda file: file.uid).items():
        if uid in replaced:
            continue
        if len(files) > 1:
            newest = [it for it in files if not any(is_newer(other, it) for other in files)]
            # A version counts from its first arrival, so that sending it again changes nothing.
            copies = group_by(newest, lambda file: _content(segments.get(file, [])))
            files = [min(own, key=lambda it: it.instance.arrived) for own in copies.values()]
            last = max(file.instance.arrived for file in files)
            files = [file for file in files if file.instance.arrived == last]
        kept += files
    if len(kept) > MAX_MASK_FILES:
        raise Refusal(f"The study has over {MAX_MASK_FILES} contour files.")
    return {file: segments.get(file, []) for file in kept}


def current(wanted: dict[MaskFile, list[Segment]], paint: Paint) -> list[Segment]:
    """Takes the files drawn on one stack, each with those of its segments that the model reads."""
    rivals = {
        frozenset(two) for two in combinations(wanted, 2) if _are_versions(*two, wanted, paint)
    }
    outdated = {
        old for old, new in permutations(wanted, 2) if {old, new} in rivals and is_newer(new, old)
    }
    latest = sorted((it for it in wanted if it not in outdated), key=lambda it: it.uid)
    kept: list[MaskFile] = []
    for file in latest:
        for other in wanted:
            if {file, other} in rivals:
                _check_order(file, other, other in outdated, wanted, paint)
        if not any({file, other} in rivals for other in kept):
            kept.append(file)
    return [segment for file in kept for segment in wanted[file]]


def may_replace(doubtful: MaskFile, used: MaskFile) -> bool:
    """Whether a file that cannot be read or placed could be a correction of one in use."""
    if doubtful.uid == used.uid:
        return is_newer(doubtful, used)
    if doubtful.labels and not doubtful.labels & used.labels:
        return False
    if doubtful.created and used.created:
        return not is_newer(used, doubtful)
    return doubtful.instance.arrived >= used.instance.arrived


def may_be_renamed(used: Segment, later: Segment, paint: Paint) -> bool:
    """Whether a segment that the model does not read could be a correction of one in use."""
    labels = sorted((plain(used.label), plain(later.label)), key=len)
    enough = SAME_STRUCTURE if labels[0] in labels[1] else SAME_UNDER_ANY_LABEL
    overlap = _dice(used, later, paint)
    return overlap < 1 and (overlap > enough or _are_tracked(used, later))


def _are_tracked(one: Segment, other: Segment) -> bool:
    return bool(one.tracking_uid) and one.tracking_uid == other.tracking_uid


def _check_order(
    file: MaskFile,
    other: MaskFile,
    other_is_older: bool,
    wanted: dict[MaskFile, list[Segment]],
    paint: Paint,
) -> None:
    two_authors = file.author and other.author and file.author != other.author
    if other_is_older and not two_authors:
        return
    if _painted(wanted[file], paint) != _painted(wanted[other], paint):
        cause = "have different authors" if two_authors else "do not say which is newer"
        names = " and ".join(sorted(f"{it.name} ({it.uid})" for it in (file, other)))
        raise Refusal(
            f"Two versions of the contour differ and {cause}: {names}. A person has to choose."
        )


def _are_versions(
    first: MaskFile, second: MaskFile, wanted: dict[MaskFile, list[Segment]], paint: Paint
) -> bool:
    if first.uid == second.uid or (first.labels & second.labels) - {"background"}:
        return True
    return any(
        _are_tracked(*two) or _dice(*two, paint) > SAME_STRUCTURE
        for two in product(wanted[first], wanted[second])
    )


def _dice(first: Segment, second: Segment, paint: Paint) -> float:
    try:
        one, other = paint(first).array, paint(second).array
    except Refusal:
        return 0.0
    inside = np.flatnonzero(one)
    shared = np.count_nonzero(other.flat[inside])
    return float(shared and 2 * shared / (len(inside) + np.count_nonzero(other)))


def _painted(segments: Sequence[Segment], paint: Paint) -> Hashable:
    try:
        return frozenset(paint(segment).digest for segment in segments)
    except Refusal:
        return _content(segments)


def _content(segments: Sequence[Segment]) -> Hashable:
    try:
        return frozenset((it.label, it.code, it.shape.content) for it in segments)
    except (Damaged, Refusal):
        return tuple(segments)
