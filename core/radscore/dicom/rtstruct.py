"""RT Structure Sets. A voxel is inside if its centre is, by the even-odd rule on each slice."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from radscore.arrays import Floats, Mask
from radscore.dicom.fields import Damaged, Fields
from radscore.dicom.frames import MAX_COORDINATE_MM
from radscore.dicom.mask_file import Citation, MaskFile, citations
from radscore.dicom.segment import Misplaced, Point, Segment, read_code
from radscore.grouping import group_by
from radscore.volume import Grid

CLOSED = ("CLOSED_PLANAR", "CLOSEDPLANAR_XOR")
# As a fraction of the slice step: how far a contour's points may lie from their slice.
PLANE_TOLERANCE = 0.2
MAX_CROSSINGS = 1_000_000
# Decides a centre that lies on an outline the same way however the image is stored.
NUDGE_MM = np.array([1.0, 0.618, 0.382]) * 1e-7


@dataclass(frozen=True, eq=False)
class Contours:
    items: list[Fields]

    @cached_property
    def polygons(self) -> dict[Fields, Floats]:
        """The contours that enclose an area. Points and lines do not."""
        polygons = {}
        for item in self.items:
            if item.text("ContourGeometricType").upper() not in CLOSED:
                continue
            raw = item.raw("ContourData").strip(b" \0")
            try:
                points = np.fromstring(raw, sep="\\").reshape(-1, 3)
            except ValueError:
                raise Damaged("a contour's coordinates are malformed") from None
            if len(points) != item.integer("NumberOfContourPoints", len(points)):
                raise Damaged("a contour does not have the number of points that it states")
            if not (np.abs(points) <= MAX_COORDINATE_MM).all():
                raise Damaged("a contour's coordinates are out of range")
            if len(points) >= 3:
                polygons[item] = points
        return polygons

    @cached_property
    def cited(self) -> dict[Citation, list[Point]]:
        found: dict[Citation, list[Point]] = {}
        for item, points in self.polygons.items():
            for citation in citations(item.items("ContourImageSequence")):
                found.setdefault(citation, []).append(tuple(points[0]))
        return found

    @property
    def note(self) -> str:
        skipped = len(self.items) - len(self.polygons)
        return f"{skipped} of {len(self.items)} contours enclose no area" if skipped else ""

    @property
    def content(self) -> Hashable:
        return frozenset(points.tobytes() for points in self.polygons.values())

    def lies_on(self, grid: Grid) -> bool:
        try:
            self._by_slice(grid)
        except Misplaced:
            return False
        return True

    def paint(self, grid: Grid) -> Mask:
        mask = np.zeros(grid.shape, bool)
        for z, polygons in self._by_slice(grid).items():
            _fill(mask[z], polygons)
        return mask

    def _by_slice(self, grid: Grid) -> dict[int, list[Floats]]:
        # A contour that is written twice would cancel itself.
        distinct = list({points.tobytes(): points for points in self.polygons.values()}.values())
        if not distinct:
            return {}
        starts = np.cumsum([0, *map(len, distinct)])[:-1]
        indices = grid.to_index(np.concatenate(distinct) - NUDGE_MM)
        low = np.minimum.reduceat(indices[:, 2], starts)
        high = np.maximum.reduceat(indices[:, 2], starts)
        if (high - low).max() > 2 * PLANE_TOLERANCE:
            raise Misplaced("its contours were drawn in another plane")
        middle = (low + high) / 2
        nearest = middle.round().astype(int)
        if nearest.min() < 0 or nearest.max() >= grid.size[2]:
            raise Misplaced.beyond_slices()
        if np.abs(middle - nearest).max() > PLANE_TOLERANCE:
            raise Misplaced("its contours lie between the slices", slices_may_come=True)
        polygons = np.split(indices[:, :2], starts[1:])
        groups = group_by(range(len(polygons)), lambda number: int(nearest[number]))
        return {z: [polygons[number] for number in numbers] for z, numbers in groups.items()}


def read_structures(file: MaskFile) -> list[Segment]:
    fields = file.instance.fields
    if "ROIContourSequence" not in fields:
        raise Damaged("it has no ROI Contour Sequence")
    contours = group_by(fields.items("ROIContourSequence"), _roi_number)
    observations = {_roi_number(item): item for item in fields.items("RTROIObservationsSequence")}
    frame_of_reference = fields.item("ReferencedFrameOfReferenceSequence").text(
        "FrameOfReferenceUID"
    ) or fields.text("FrameOfReferenceUID")
    segments = []
    for roi in fields.items("StructureSetROISequence"):
        number = roi.integer("ROINumber")
        items = [it for own in contours.get(number, ()) for it in own.items("ContourSequence")]
        observation = observations.get(number, Fields())
        segments.append(
            Segment(
                file,
                Contours(items),
                label=roi.text("ROIName") or f"ROI {number}",
                number=number,
                code=read_code(observation.item("RTROIIdentificationCodeSequence")),
                tracking_uid=roi.text("TrackingUID") or None,
                frame_of_reference_uid=roi.text("ReferencedFrameOfReferenceUID")
                or frame_of_reference,
            )
        )
    return segments


def _roi_number(item: Fields) -> int:
    return item.integer("ReferencedROINumber", -1)


def _fill(plane: Mask, polygons: list[Floats]) -> None:
    """Finds where the outlines cross each row of centres, and fills between pairs of crossings."""
    x0, y0 = np.concatenate(polygons).T
    x1, y1 = np.concatenate([part for it in polygons for part in (it[1:], it[:1])]).T
    first = np.ceil(np.minimum(y0, y1)).astype(int)
    counts = np.ceil(np.maximum(y0, y1)).astype(int) - first
    if counts.sum() > MAX_CROSSINGS:
        raise Misplaced.beyond_edge()
    edge = np.repeat(np.arange(len(counts)), counts)
    rows = np.arange(len(edge)) - (np.cumsum(counts) - counts - first)[edge]
    crossings = x0[edge] + (rows - y0[edge]) / (y1 - y0)[edge] * (x1 - x0)[edge]
    columns = np.ceil(crossings).astype(int)
    order = np.lexsort((columns, rows))
    rows, starts, ends = rows[order][::2], columns[order][::2], columns[order][1::2]
    filled = ends > starts
    rows, starts, ends = rows[filled], starts[filled], ends[filled]
    if not len(rows):
        return
    height, width = plane.shape
    if rows[0] < 0 or rows[-1] >= height or starts.min() < 0 or ends.max() > width:
        raise Misplaced.beyond_edge()
    for row, start, end in zip(rows.tolist(), starts.tolist(), ends.tolist(), strict=True):
        plane[row, start:end] = True
