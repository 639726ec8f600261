"""Sorts the frames of a series into stacks: one kind of picture, one frame at each position."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from radscore.dicom import acquisition
from radscore.dicom.acquisition import PHILIPS_MR
from radscore.dicom.frames import Frame, Layout
from radscore.grouping import group_by

SAME_POSITION_MM = 0.01
MAX_LAYOUTS = 64


@dataclass(frozen=True)
class Part:
    """Frames that belong together, and what tells them from the rest of their series."""

    frames: Sequence[Frame]
    marks: tuple[str, ...] = ()
    b_value: float | None = None
    directional: bool = False
    # Whether any part of the series is diffusion-weighted.
    diffusion: bool = False
    # Its place among repeated acquisitions of the same slices, from 1.
    phase: int | None = None


def by_position(frames: Sequence[Frame]) -> list[list[Frame]]:
    """The frames in each plane, in order along the normal."""
    heights = np.array([frame.position for frame in frames]) @ frames[0].layout.axes[:, 2]
    order = np.argsort(heights, kind="stable")
    breaks = (np.flatnonzero(np.diff(heights[order]) > SAME_POSITION_MM) + 1).tolist()
    ordered = [frames[index] for index in order]
    return [ordered[start:end] for start, end in pairwise([0, *breaks, len(frames)])]


def by_layout(frames: Sequence[Frame]) -> list[list[Frame]]:
    groups: dict[Layout, list[Frame]] = {}
    exact = group_by(frames, lambda frame: frame.layout)
    for layout in sorted(exact, key=lambda it: (-len(exact[it]), it.orientation, it.spacing)):
        # A rotating projection has a layout for every frame; comparing them all would be slow.
        near = (known for known, _ in zip(groups, range(MAX_LAYOUTS), strict=False))
        groups.setdefault(next(filter(layout.matches, near), layout), []).extend(exact[layout])
    return list(groups.values())


def split(frames: Sequence[Frame]) -> list[Part]:
    """Splits frames of one series and layout."""
    parts = [Part(frames)]
    if frames[0].text("Modality") == "MR":
        parts = _by_diffusion(frames)
        parts = [piece for part in parts for piece in _by_echo(part)]
    parts = [piece for part in parts for piece in _by_kind(part)]
    return [piece for part in parts for piece in _by_repeat(part)]


def _clusters(
    values: Iterable[float | None], same: Callable[[float, float], bool]
) -> dict[float | None, float | None]:
    """Maps each value to the lowest of those that count as the same."""
    lowest: dict[float | None, float | None] = {None: None}
    first = None
    for value in sorted({value for value in values if value is not None}):
        if first is None or not same(first, value):
            first = value
        lowest[value] = first
    return lowest


def _by_diffusion(frames: Sequence[Frame]) -> list[Part]:
    found = {frame: acquisition.diffusion(frame) for frame in frames}
    b_values = _clusters((it.b_value for it in found.values()), acquisition.same_b_value)
    weighted = any(value and not acquisition.same_b_value(value, 0) for value in b_values)
    if not weighted:
        stated = all(it.b_value is not None and not it.private for it in found.values())
        return [Part(frames, b_value=0.0 if stated else None)]
    groups = group_by(frames, lambda it: (b_values[found[it].b_value], found[it].direction))
    parts = []
    for b_value, direction in sorted(groups, key=lambda key: (key[0] or 0, key[1])):
        marks = ["b unknown" if b_value is None else f"b={b_value:.0f}"] * (len(groups) > 1)
        if direction:
            marks.append(f"direction {'/'.join(f'{part:g}' for part in direction)}")
        rounded = None if b_value is None else float(round(b_value))
        parts.append(Part(groups[b_value, direction], tuple(marks), rounded, bool(direction), True))
    return parts


def _by_echo(part: Part) -> list[Part]:
    times = {frame: acquisition.echo_time(frame) for frame in part.frames}
    echoes = _clusters(times.values(), lambda low, high: high - low <= 0.02 * low)
    groups = group_by(part.frames, lambda frame: echoes[times[frame]] or 0)
    return _marked(part, {f"TE {it:g} ms" if it else "no TE": groups[it] for it in sorted(groups)})


def _by_kind(part: Part) -> list[Part]:
    groups = group_by(part.frames, acquisition.image_kinds)
    names = {kinds: " ".join(kinds).lower().replace("_", " ") or "magnitude" for kinds in groups}
    return _marked(part, {names[kinds]: groups[kinds] for kinds in sorted(groups)})


def _marked(part: Part, groups: dict[str, list[Frame]]) -> list[Part]:
    if len(groups) == 1:
        return [part]
    return [replace(part, frames=own, marks=(*part.marks, mark)) for mark, own in groups.items()]


def _gradient(frame: Frame) -> Hashable:
    fields = frame.vendor_fields
    philips = [fields.private_numbers(*PHILIPS_MR, offset, "IS") for offset in (0x12, 0x13)]
    return (acquisition.ge_gradient(frame), *philips, frame.numbers("DiffusionBValue"))


# Any of these may also vary within one stack, so they count only where positions repeat.
_VARIANTS: dict[str, Callable[[Frame], Hashable]] = {
    "echo": lambda frame: frame.numbers("EchoNumbers"),
    "inversion": acquisition.inversion_time,
    "flip angle": lambda frame: frame.numbers("FlipAngle"),
    "gradient": _gradient,
    "kernel": lambda frame: frame.text("ConvolutionKernel"),
    # Without ORIGINAL or DERIVED, which an archive changes in a compressed copy.
    "image type": lambda frame: acquisition.image_type(frame)[2:],
    "stack": lambda frame: frame.text("StackID"),
}
_CLOCKS: tuple[Callable[[Frame], float | None], ...] = (
    lambda frame: frame.number("TemporalPositionIndex", "TemporalPositionIdentifier"),
    lambda frame: frame.number("TriggerTime", "NominalCardiacTriggerDelayTime"),
    lambda frame: frame.number("FrameAcquisitionNumber", "AcquisitionNumber"),
    acquisition.acquisition_time,
)


def _by_repeat(part: Part) -> list[Part]:
    planes = by_position(part.frames)
    if all(len({(it.instance.uid, it.index) for it in plane}) == 1 for plane in planes):
        return [part]
    for name, key in _VARIANTS.items():
        groups = group_by(part.frames, key)
        if len(groups) > 1 and all(len(by_position(it)) == len(planes) for it in groups.values()):
            keys = sorted(groups, key=str)
            pieces = _marked(part, {f"{name} {n}": groups[it] for n, it in enumerate(keys, 1)})
            return [smaller for piece in pieces for smaller in _by_repeat(piece)]
    for clock in _CLOCKS:
        if phases := _phases(planes, clock):
            return [
                replace(part, frames=frames, marks=(*part.marks, f"phase {number}"), phase=number)
                for number, frames in enumerate(phases, 1)
            ]
    return [part]


def _phases(planes: list[list[Frame]], clock: Callable[[Frame], float | None]) -> list[list[Frame]]:
    """Complete passes over all planes, each ending before the next begins; or nothing."""
    passes: list[list[tuple[float, list[Frame]]]] = []
    for plane in planes:
        timed = group_by(plane, clock)
        passes.append(sorted((time, own) for time, own in timed.items() if time is not None))
        if None in timed or len(timed) < 2 or len(timed) != len(passes[0]):
            return []
    phases = list(zip(*passes, strict=True))
    for earlier, later in pairwise(phases):
        if max(time for time, _ in earlier) >= min(time for time, _ in later):
            return []
    return [[frame for _, frames in phase for frame in frames] for phase in phases]
