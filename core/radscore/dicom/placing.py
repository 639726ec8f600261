"""Puts the frames of a segmentation on an image's grid, through patient coordinates."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from radscore.arrays import Floats, Mask
from radscore.dicom.fields import Damaged
from radscore.dicom.frames import Frame
from radscore.dicom.geometry import MAX_VOXELS
from radscore.dicom.segment import Misplaced
from radscore.dicom.splitting import SAME_POSITION_MM, by_layout
from radscore.volume import Grid

# In voxels: how far a frame may lie from a slice or a pixel and still count as on it.
TOLERANCE = 0.1


@dataclass(frozen=True, eq=False)
class Sheets:
    """The frames that are not empty, each cut down to its bounding box."""

    pixels: list[Mask]
    # The patient coordinates of each sheet's first pixel.
    corners: Floats
    frames: Sequence[Frame]

    @classmethod
    def from_frames(cls, frames: Sequence[Frame], pixels: Iterable[Mask]) -> Self:
        if len(by_layout(frames)) > 1:
            raise Damaged("the frames of one segment differ in orientation or pixel spacing")
        kept, corners, size = [], [], 0
        for frame, inside in zip(frames, pixels, strict=True):
            rows = np.flatnonzero(inside.any(axis=1))
            if len(rows):
                inside = inside[rows[0] : rows[-1] + 1]
                columns = np.flatnonzero(inside.any(axis=0))
                kept.append(inside[:, columns[0] : columns[-1] + 1].copy())
                corners.append(frame.position + _steps(frame) @ (columns[0], rows[0]))
                if (size := size + kept[-1].size) > MAX_VOXELS:
                    raise Damaged(f"a segment is over the limit of {MAX_VOXELS:,} voxels")
        return cls(kept, np.reshape(corners, (-1, 3)), frames)

    def share_lattice(self, grid: Grid) -> bool:
        if not self.pixels:
            return True
        places = grid.to_index(self.corners)
        return (
            self._share_planes(grid)
            and self._whole_moves(grid) is not None
            and bool(np.abs(places - places.round()).max() <= TOLERANCE)
        )

    def paint(self, grid: Grid) -> Mask:
        mask = np.zeros(grid.shape, bool)
        if not self.pixels:
            return mask
        self._check_inside(grid)
        if self.share_lattice(grid):
            self._copy(mask, grid)
        elif self._share_planes(grid):
            heights = grid.to_index(self.corners)[:, 2].round().astype(int)
            for sheet, corner, z in zip(self.pixels, self.corners, heights, strict=True):
                _sample(
                    mask, grid, sheet[None], self._grid(sheet[None], corner, grid.spacing[2]), z
                )
        else:
            _sample(mask, grid, *self._as_volume())
        return mask

    def _moves(self, grid: Grid) -> Floats:
        """What one step along a row and down a column are in the grid's indices, as columns."""
        return np.asarray(np.linalg.solve(grid.steps, _steps(self.frames[0])), float)

    @property
    def _extent(self) -> int:
        return int(max(max(sheet.shape) for sheet in self.pixels))

    def _whole_moves(self, grid: Grid) -> NDArray[np.int64] | None:
        moves = self._moves(grid)
        whole = moves.round().astype(np.int64)
        exact = np.abs(moves - whole).max() * self._extent <= TOLERANCE
        return whole if exact and (np.abs(whole).sum(axis=0) == 1).all() else None

    def _share_planes(self, grid: Grid) -> bool:
        heights = grid.to_index(self.corners)[:, 2]
        tilt = np.abs(self._moves(grid)[2]).max() * self._extent
        if max(tilt, np.abs(heights - heights.round()).max()) > TOLERANCE:
            return False
        # Frames on every second slice may be sparse, or those of a coarser grid.
        step = self._stated_step()
        thickness = self.frames[0].number("SliceThickness") or step
        return not (step and thickness and min(step, thickness) > 1.5 * grid.spacing[2])

    def _heights(self) -> Floats:
        heights = self.corners @ self.frames[0].layout.axes[:, 2]
        return np.asarray(heights - heights.min())

    def _stated_step(self) -> float | None:
        step = abs(self.frames[0].number("SpacingBetweenSlices") or 0)
        return step if step > SAME_POSITION_MM and _on_steps(self._heights(), step) else None

    def _check_inside(self, grid: Grid) -> None:
        moves, starts = self._moves(grid).T, grid.to_index(self.corners)
        spans = np.array([sheet.shape[::-1] for sheet in self.pixels]) - 1
        boxes = starts[:, None] + (spans[:, None] * [(0, 0), (0, 1), (1, 0), (1, 1)]) @ moves
        # A turned box may overhang where its content does not.
        for number in np.flatnonzero(_outside(boxes, grid).any(axis=(1, 2))):
            places = starts[number] + np.argwhere(self.pixels[number])[:, ::-1] @ moves
            outside = _outside(places, grid)
            if outside.any():
                raise Misplaced.beyond_slices() if outside[:, 2].any() else Misplaced.beyond_edge()

    def _copy(self, mask: Mask, grid: Grid) -> None:
        along, down = self._moves(grid).round().astype(int).T
        places = grid.to_index(self.corners).round().astype(int)
        for sheet, place in zip(self.pixels, places, strict=True):
            far = place + along * (sheet.shape[1] - 1) + down * (sheet.shape[0] - 1)
            (left, top, z), (right, bottom, _) = np.minimum(place, far), np.maximum(place, far)
            turned = sheet[:: down.sum(), :: along.sum()]
            mask[z, top : bottom + 1, left : right + 1] |= turned if along[0] else turned.T

    def _grid(self, array: Mask, origin: Floats, step: float) -> Grid:
        layout = self.frames[0].layout
        return Grid(
            array.shape[::-1], (*layout.spacing, step), tuple(origin), tuple(layout.axes.flat)
        )

    def _as_volume(self) -> tuple[Mask, Grid]:
        step = self._stated_step() or self._evident_step()
        unit = self._grid(self.pixels[0][None], self.corners[0], step)
        exact = unit.to_index(self.corners)
        if np.abs(exact - exact.round()).max() > TOLERANCE:
            raise Misplaced("its frames lie neither on the slices nor on a regular grid")
        low = exact.round().min(axis=0)
        places = (exact.round() - low).astype(int)
        size = (places + [(*sheet.shape[::-1], 1) for sheet in self.pixels]).max(axis=0)
        if size.prod(dtype=float) > MAX_VOXELS:
            raise Damaged(f"a segment is over the limit of {MAX_VOXELS:,} voxels")
        array = np.zeros(size[::-1], bool)
        for sheet, (left, top, z) in zip(self.pixels, places, strict=True):
            array[z, top : top + sheet.shape[0], left : left + sheet.shape[1]] |= sheet
        return array, self._grid(array, unit.to_patient(low), step)

    def _evident_step(self) -> float:
        normal = self.frames[0].layout.axes[:, 2]
        steps = np.diff(np.sort(np.array([frame.position for frame in self.frames]) @ normal))
        steps = steps[steps > SAME_POSITION_MM]
        if len(steps) < 2 or (steps < 1.02 * steps.min()).mean() <= 0.5:
            raise Misplaced(
                "its frames lie between the slices, and it does not state their spacing"
            )
        return float(steps[steps < 1.02 * steps.min()].mean())


def _steps(frame: Frame) -> Floats:
    return frame.layout.axes[:, :2] * frame.layout.spacing


def _outside(places: Floats, grid: Grid) -> Mask:
    return np.asarray((places < -0.501) | (places > np.array(grid.size) - 0.499))


def _on_steps(heights: Floats, step: float) -> bool:
    return bool(np.abs(heights / step - (heights / step).round()).max() <= TOLERANCE)


def _sample(
    mask: Mask,
    grid: Grid,
    source: Mask,
    own: Grid,
    only: int | None = None,
) -> None:
    """Gives each voxel of the grid the value of the source voxel that its centre lies in."""
    box = grid.to_index(own.corners)
    low = np.maximum(np.floor(box.min(axis=0)), 0).astype(int)
    high = np.minimum(np.ceil(box.max(axis=0)) + 1, grid.size).astype(int)
    # A centre on a boundary goes to the same side of the patient however the source is stored.
    nudge = 0.5 + 1e-4 * np.sign(own.steps.T @ (1, 0.9, 0.8))
    y, x = np.mgrid[low[1] : high[1], low[0] : high[0]]
    for z in range(low[2], high[2]) if only is None else [only]:
        centres = grid.to_patient(np.stack([x, y, np.full_like(x, z)], axis=-1))
        places = np.floor(own.to_index(centres) + nudge).astype(int)
        within = ((places >= 0) & (places < own.size)).all(axis=-1)
        mask[z, y[within], x[within]] |= source[tuple(places[within].T[::-1])]
