"""Finds each region's current segments on a stack."""

from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import product

from radscore.case import versions
from radscore.case.stacks import described
from radscore.dicom.pairing import ImagesMissing, Pairing, pair
from radscore.dicom.segment import Segment
from radscore.dicom.stack import Stack
from radscore.dicom.study import Study
from radscore.errors import Incomplete, Refusal
from radscore.model.imaging import Imaging, RegionSpec
from radscore.text import listed
from radscore.volume import Volume

MAX_SEGMENTS = 100


class Contours:
    """The contours of one study. Each is paired and painted at most once, and only if needed."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.files = versions.unreplaced(study)
        self.damaged = [it for it in study.mask_files if it.instance.damage]
        self._pairings: dict[Segment, Pairing | Refusal] = {}
        self._masks: dict[tuple[Segment, Stack], Volume] = {}

    def matching(self, region: RegionSpec) -> list[Segment]:
        segments = (segment for own in self.files.values() for segment in own)
        return [it for it in segments if not region.segments or it.matches(region.segments)]

    def pairing(self, segment: Segment) -> Pairing | Refusal:
        if segment not in self._pairings:
            try:
                self._pairings[segment] = pair(segment, self.study.stacks, self.files)
            except Refusal as refusal:
                self._pairings[segment] = refusal
        return self._pairings[segment]

    def stacks_with(self, region: RegionSpec) -> list[Stack]:
        segments = self.matching(region)
        return [it for it in self.study.stacks if any(self._is_on(own, it) for own in segments)]

    def mask(self, segment: Segment, stack: Stack) -> Volume:
        if (segment, stack) not in self._masks:
            self._masks[segment, stack] = segment.mask_on(stack)
        return self._masks[segment, stack]

    def current(self, region: RegionSpec, stack: Stack) -> list[Segment]:
        matching = [it for it in self.matching(region) if self._is_on(it, stack)]
        labels = {label for segment in matching for label in segment.file.labels}
        wanted = {}
        for file, segments in self.files.items():
            own = [segment for segment in matching if segment.file is file]
            # A file without the region counts too: it may be the version that deleted it.
            shared = (it for it in segments if it.label.casefold() in labels)
            if own or any(self._is_on(segment, stack) for segment in shared):
                wanted[file] = own
        found = versions.current(wanted, partial(self.mask, stack=stack))
        self._check_labels(found, region)
        self._check_doubtful(found, region)
        return found

    def check_not_renamed(self, found: Sequence[Segment], stack: Stack, imaging: Imaging) -> None:
        """An outdated contour must not be scored because its correction has another label."""
        read = {it for name, _ in imaging.drawn() for it in self.matching(imaging.regions[name])}
        unread = (it for own in self.files.values() for it in own if it not in read)
        # Their masks are not kept, as they may be a hundred organs.
        in_passing = lru_cache(1)(partial(Segment.mask_on, target=stack))

        def paint(segment: Segment) -> Volume:
            return self.mask(segment, stack) if segment in read else in_passing(segment)

        for later, used in product(unread, found):
            if (
                versions.is_newer(later.file, used.file)
                and self._is_on(later, stack)
                and versions.may_be_renamed(used, later, paint)
            ):
                raise Refusal(
                    f"The newer segment {later.name} may be a correction of {used.name}, but the "
                    f'model does not read its label. Send it again as "{used.label}" or, if it is '
                    f"another structure, rule out its file ({later.file.uid})."
                )

    def may_exist(self, region: RegionSpec) -> bool:
        """Whether anything in the study, on any image, suggests that the patient has the region."""
        unread = (it for it in self.damaged if all(it.uid != file.uid for file in self.files))
        return (
            any(unread)
            or any(isinstance(self.pairing(it), Refusal) for it in self.matching(region))
            or any(self.current(region, stack) for stack in self.stacks_with(region))
        )

    def absence(self, region: RegionSpec, stacks: Sequence[Stack]) -> Refusal:
        """Why none of these stacks has the region."""
        if self.damaged:
            return Incomplete(self.damaged[-1].instance.damage)
        if not self.files:
            return Incomplete("The study has no SEG or RTSTRUCT contour.")
        matching = self.matching(region)
        what = " or ".join(f'"{it}"' for it in region.segments) or "of the lesion"
        if not matching:
            held = _labels([segment for own in self.files.values() for segment in own])
            return Incomplete(f"The model needs a segment {what}, and the study has {held}.")
        elsewhere = self.stacks_with(region)
        if any(stack in stacks for stack in elsewhere):
            return Refusal(f"The newest contour file no longer has a segment {what}.")
        for segment in matching:
            if isinstance(problem := self.pairing(segment), Refusal):
                return problem
        needed = f", and the model needs it on {stacks[0].name}" if stacks else ""
        return Incomplete(f"The segment {what} was drawn on {described(elsewhere)}{needed}.")

    def _is_on(self, segment: Segment, stack: Stack) -> bool:
        pairing = self.pairing(segment)
        return isinstance(pairing, Pairing) and stack in pairing.stacks

    def _check_labels(self, found: Sequence[Segment], region: RegionSpec) -> None:
        labels = [segment.label.casefold() for segment in found]
        if not region.segments and len(set(labels)) > 1:
            raise Refusal(
                f"The study has the segments {_labels(found)}, and nothing says which is the "
                "lesion. Name it in the recipe, or with --roi."
            )
        if len(found) > MAX_SEGMENTS:
            raise Refusal(f"Over {MAX_SEGMENTS} segments match, which is the limit for one study.")
        for segment, label in zip(found, labels, strict=True):
            # A SEG may hold several lesions under one label; a structure set's names are its keys.
            if labels.count(label) > 1 and segment.file.kind == "RTSTRUCT":
                raise Refusal(f"The name {segment.name} is ambiguous: two structures have it.")

    def _check_doubtful(self, found: Sequence[Segment], region: RegionSpec) -> None:
        """An outdated contour must not be scored because its correction is unusable."""
        doubts = {file: Incomplete(file.instance.damage) for file in self.damaged} | {
            segment.file: problem
            for segment in self.matching(region)
            if isinstance(problem := self.pairing(segment), Refusal)
            and not isinstance(problem, ImagesMissing)
        }
        for file, problem in doubts.items():
            if any(versions.may_replace(file, segment.file) for segment in found):
                raise problem


def _labels(segments: Sequence[Segment]) -> str:
    return listed(list(dict.fromkeys(f'"{segment.label}"' for segment in segments))) or "none"
