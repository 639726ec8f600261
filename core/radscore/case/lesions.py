"""Gathers each lesion's masks across images and regions."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from radscore.case.case import Drawn, Lesion
from radscore.case.contours import Contours
from radscore.case.images import Image
from radscore.dicom.segment import Segment
from radscore.errors import Incomplete, Refusal
from radscore.model.imaging import Imaging
from radscore.model.scope import Scope
from radscore.volume import Volume

# Another region, such as oedema, belongs to a lesion that it comes this close to.
ADJACENT_MM = 3.0
NESTED = (
    "Most of segment {} lies within {}, so they are not two lesions. Give the one that is not the "
    "lesion a label that the model does not read."
)


@dataclass(frozen=True, eq=False)
class _Outline:
    """A segment on its image, or why it could not be put there."""

    segment: Segment
    image: Image
    mask: Volume | None
    problem: str | None = None

    @property
    def volume_ml(self) -> float:
        return int(np.count_nonzero(self.mask.array)) * self.mask.grid.voxel_ml if self.mask else 0


@dataclass(eq=False)
class _Draft:
    first: _Outline
    outlines: dict[Drawn, _Outline]
    problems: list[str] = field(default_factory=list)


def gather_lesions(
    found: Mapping[Drawn, Sequence[Segment]],
    images: Mapping[str, Image],
    contours: Contours,
    scope: Scope,
    imaging: Imaging,
) -> tuple[Lesion, ...]:
    outlines = {
        drawn: [_outline(segment, images[drawn[1]], contours) for segment in segments]
        for drawn, segments in found.items()
    }
    first, *others = outlines
    drafts = [_Draft(outline, {first: outline}) for outline in outlines[first]]
    _refuse_nested(drafts)
    strays = []
    for drawn in others:
        region, image = drawn
        optional = imaging.regions[region].optional
        present = [it for it in outlines[drawn] if not (optional and it.mask and not it.volume_ml)]
        unclaimed = _attach(drafts, drawn, present, same=region == first[0])
        for draft in drafts:
            if drawn not in draft.outlines and not optional:
                draft.problems.append(_unpaired(draft.first, f"{region} contour", images[image]))
        for outline in unclaimed:
            problem = outline.problem or _unpaired(outline, "lesion", images[first[1]])
            if region == first[0]:
                strays.append(_Draft(outline, {drawn: outline}, [problem]))
            elif optional:
                # Leaving it out would score the region as empty.
                for draft in drafts:
                    draft.problems += [problem] * (drawn not in draft.outlines)
    # A stray is a lesion of its own only if no other lesion is waiting for a partner.
    drafts += [] if any(draft.problems for draft in drafts) else strays
    if imaging.lesions == "largest":
        drafts = [_largest(drafts)]
    labels = Counter(draft.first.segment.label for draft in drafts)
    lesions = [_finish(it, labels[it.first.segment.label] > 1, scope, list(found)) for it in drafts]
    return tuple(sorted(lesions, key=lambda lesion: lesion.label))


def _outline(segment: Segment, image: Image, contours: Contours) -> _Outline:
    try:
        mask = image.within_field(contours.mask(segment, image.stack))
    except Incomplete:
        raise
    except Refusal as refusal:
        return _Outline(segment, image, None, str(refusal))
    fault = image.fault_under(mask)
    return _Outline(segment, image, mask, fault and f"Segment {segment.name} {fault}.")


def is_nested(voxels: NDArray[np.intp], mask: Volume) -> bool:
    """Whether most of these flat indices are the mask's, which is no mere copy of them.

    A pattern such as GTV* may also match a lesion's oedema or margin, which is no lesion.
    """
    shared = np.count_nonzero(mask.array.flat[voxels])
    return bool(shared > len(voxels) / 2 and shared < np.count_nonzero(mask.array))


def _refuse_nested(drafts: Sequence[_Draft]) -> None:
    masks = {it: it.first.mask for it in drafts if it.first.mask} if len(drafts) > 1 else {}
    voxels = {draft: np.flatnonzero(mask.array) for draft, mask in masks.items()}
    for small, large in combinations(sorted(masks, key=lambda it: len(voxels[it])), 2):
        if is_nested(voxels[small], masks[large]):
            for draft in (small, large):
                draft.problems.append(
                    NESTED.format(small.first.segment.name, large.first.segment.name)
                )


def _attach(
    drafts: Sequence[_Draft], drawn: Drawn, outlines: Sequence[_Outline], *, same: bool
) -> list[_Outline]:
    """Gives each lesion its outline, by tracking UID or else by place. Returns those left."""
    links = [
        (draft, outline)
        for draft in drafts
        for outline in outlines
        if outline.segment is draft.first.segment
        or outline.segment.tracking_uid == (draft.first.segment.tracking_uid or "none")
    ]
    tracked = {member for link in links for member in link}
    for draft in drafts:
        # Compare on the same image where possible, which needs no common frame of reference.
        own = next((it for at, it in draft.outlines.items() if at[1] == drawn[1]), draft.first)
        links += [
            (draft, outline)
            for outline in outlines
            if not tracked & {draft, outline} and _meet(own, outline, 0 if same else ADJACENT_MM)
        ]
    uses = Counter(member for link in links for member in link)
    for draft, outline in links:
        draft.outlines[drawn] = outline
        if uses[draft] > 1 or uses[outline] > 1:
            draft.problems.append(
                f"Segments {draft.first.segment.name} and {outline.segment.name} cannot be paired: "
                "one of them also meets another. Give each lesion's segments one tracking UID."
            )
    return [outline for outline in outlines if outline not in uses]


def _meet(first: _Outline, second: _Outline, within_mm: float) -> bool:
    frames = {it.image.stack.frame_of_reference_uid for it in (first, second)}
    if not (first.mask and second.mask) or len(frames) > 1:
        return False
    one, other = first.mask, second.mask
    voxels = _voxels(one)
    # Masks of one lesion overlap widely, so a few voxels nearly always settle it.
    for some in (voxels[:: len(voxels) // 500 + 1], voxels):
        points = one.grid.to_patient(some)
        places = other.grid.to_index(points).round().astype(int)
        inside = ((places >= 0) & (places < other.grid.size)).all(axis=1)
        if other.array[tuple(places[inside].T[::-1])].any():
            return True
    if not within_mm or not len(points):
        return False
    from scipy.spatial import KDTree

    reach = within_mm + max(*one.grid.spacing, *other.grid.spacing)
    neighbours = other.grid.to_patient(_voxels(other))
    distances, _ = KDTree(points).query(neighbours, distance_upper_bound=reach)
    return bool(np.isfinite(distances).any())


def _voxels(mask: Volume) -> NDArray[np.intp]:
    return np.column_stack(np.unravel_index(np.flatnonzero(mask.array), mask.grid.shape)[::-1])


def _unpaired(outline: _Outline, what: str, image: Image) -> str:
    apart = outline.image.stack.frame_of_reference_uid != image.stack.frame_of_reference_uid
    cause = "they are in different frames of reference" if apart else "none overlaps it"
    return (
        f"Segment {outline.segment.name} has no {what} on {image.stack.name} to pair with: "
        f"none shares its tracking UID, and {cause}."
    )


def _largest(drafts: Sequence[_Draft]) -> _Draft:
    for draft in drafts:
        if draft.first.mask is None:
            raise Refusal(draft.first.problem)
    largest, *others = sorted(drafts, key=lambda draft: -draft.first.volume_ml)
    if others and 0 < largest.first.volume_ml == others[0].first.volume_ml:
        raise Refusal(
            f"The model takes the largest lesion, and {largest.first.segment.name} and "
            f"{others[0].first.segment.name} are the same size."
        )
    return largest


def _finish(draft: _Draft, numbered: bool, scope: Scope, needed: Sequence[Drawn]) -> Lesion:
    segment, volume_ml = draft.first.segment, draft.first.volume_ml
    problems = [it.problem for it in draft.outlines.values() if it.problem] or draft.problems
    for region in {region for region, _ in draft.outlines}:
        if not problems and any(at[0] == region and at not in draft.outlines for at in needed):
            problems.append(f"The {region} of {segment.name} is drawn on only some of the images.")
    limits = scope.lesion_volume_ml
    if limits and volume_ml and volume_ml not in limits:
        problems.append(
            f"The model is for lesions of {limits.min:g} to {limits.max:g} ml, "
            f"and {segment.name} has {volume_ml:.4g} ml."
        )
    return Lesion(
        label=f"{segment.label} (segment {segment.number})" if numbered else segment.label,
        segments={drawn: outline.segment for drawn, outline in draft.outlines.items()},
        masks={drawn: outline.mask for drawn, outline in draft.outlines.items() if outline.mask},
        volume_ml=volume_ml,
        refusal=" ".join(dict.fromkeys(problems)) or None,
    )
