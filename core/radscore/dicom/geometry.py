"""The grid of a stack, from the positions of its slices alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from radscore.arrays import Floats
from radscore.dicom.frames import Frame
from radscore.errors import Incomplete, Refusal
from radscore.volume import Grid

MAX_VOXELS = 600_000_000
# Positions rounded to 0.01 mm must pass on the thinnest slices, and a lost slice never.
STEP_TOLERANCE, ROUNDING_MM = 0.02, 0.015
# In pixels: less is rounding, and more is a tilted gantry.
DRIFT_TOLERANCE = 0.1
MAX_TILT_DEGREES = 35.0


@dataclass(frozen=True, eq=False)
class Placement:
    grid: Grid
    # For a tilted stack: where each slice's first pixel lies on the grid, as column and row.
    shifts: Floats | None = None
    tilt_degrees: float = 0.0


def place(slices: Sequence[Frame], name: str) -> Placement:
    """Takes one frame for each plane, in order along the normal."""
    if len(slices) < 2:
        raise Incomplete(f"{name} has only one slice.")
    layout = slices[0].layout
    positions = np.array([frame.position for frame in slices])
    offsets = (positions - positions[0]) @ layout.axes
    step = _even_step(offsets[:, 2], slices[0], name)
    drift = offsets[:, :2] / layout.spacing
    tolerance = max(DRIFT_TOLERANCE, ROUNDING_MM / min(layout.spacing))
    size, origin, shifts, tilt = np.array(layout.matrix[::-1]), positions[0], None, 0.0
    if np.abs(drift).max() > tolerance:
        tilt = float(np.degrees(np.arctan2(np.hypot(*offsets[-1, :2]), offsets[-1, 2])))
        straight = np.linspace(0, drift[-1], len(slices))
        if np.abs(drift - straight).max() > tolerance or tilt > MAX_TILT_DEGREES:
            raise Refusal(f"{name} is not one volume: its slices are displaced sideways.")
        corner = drift.min(axis=0)
        shifts = drift - corner
        size += np.ceil(shifts.max(axis=0) - DRIFT_TOLERANCE).astype(int)
        origin = origin + layout.axes[:, :2] @ (corner * layout.spacing)
    if size.prod() * len(slices) > MAX_VOXELS:
        raise Refusal(f"{name} is over the limit of {MAX_VOXELS:,} voxels.")
    grid = Grid(
        (*size.tolist(), len(slices)),
        (*layout.spacing, step),
        tuple(origin.tolist()),
        tuple(layout.axes.ravel().tolist()),
    )
    return Placement(grid, shifts, tilt)


def _even_step(heights: Floats, first: Frame, name: str) -> float:
    steps = np.diff(heights)
    step = float(heights[-1] / len(steps))
    tolerance = max(STEP_TOLERANCE * step, ROUNDING_MM)
    # The second test finds small differences that add up.
    if (
        np.abs(steps - np.median(steps)).max() <= tolerance
        and np.abs(heights - step * np.arange(len(heights))).max() <= 5 * tolerance
    ):
        # Rounded so that the order of subtraction leaves no trace in a digest.
        return round(step, 10)
    shortest = float(np.median(steps[steps < 1.1 * steps.min()]))
    for unit in (shortest, first.number("SpacingBetweenSlices"), first.number("SliceThickness")):
        if not unit or abs(unit) < ROUNDING_MM:
            continue
        counts = steps / abs(unit)
        whole = np.maximum(counts.round(), 1)
        if whole.max() > 1 and (np.abs(counts - whole) <= STEP_TOLERANCE * whole).all():
            missing, gap = int((whole - 1).sum()), int(np.argmax(whole > 1))
            raise Incomplete(
                f"{name} has a gap: {missing} slice{'s are' if missing > 1 else ' is'} missing, "
                f"starting after slice {gap + 1} of the {len(heights)} here. Send the whole series."
            )
    raise Refusal(
        f"{name} has uneven slice steps, from {steps.min():.2f} to {steps.max():.2f} mm. "
        "Send an evenly spaced reconstruction."
    )
