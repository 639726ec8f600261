"""A stack: the slices of one picture of the patient, which load as one volume."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom.dataset import Dataset

from radscore.arrays import Mask
from radscore.dicom import voxels
from radscore.dicom.frames import Frame
from radscore.dicom.geometry import Placement, place
from radscore.dicom.pixels import is_lossy
from radscore.dicom.rules import PLANES
from radscore.dicom.splitting import Part, by_position
from radscore.dicom.voxels import Scaling
from radscore.errors import Incomplete, Refusal
from radscore.volume import Grid, Volume


@dataclass(frozen=True, eq=False)
class Stack:
    part: Part
    # What the rules took it for, and on what evidence.
    sequence: str | None = None
    why: str = ""
    # Its place among the site's preferences; lower is better.
    preference: int | None = None
    # Why a slice that belongs here could not be read.
    damage: str | None = None

    @cached_property
    def planes(self) -> list[list[Frame]]:
        """The frames at each position, the best copy first."""
        return [
            sorted(plane, key=_copy_order) if len(plane) > 1 else plane
            for plane in by_position(self.part.frames)
        ]

    @property
    def slices(self) -> list[Frame]:
        return [plane[0] for plane in self.planes]

    @property
    def first(self) -> Frame:
        return self.planes[0][0]

    @property
    def headers(self) -> tuple[Dataset, ...]:
        return tuple(it.header for it in dict.fromkeys(frame.instance for frame in self.slices))

    @property
    def series_uid(self) -> str:
        return self.first.text("SeriesInstanceUID")

    @cached_property
    def series_uids(self) -> frozenset[str]:
        """More than one where the scanner spread an acquisition over several."""
        return frozenset(frame.text("SeriesInstanceUID") for frame in self.part.frames)

    @cached_property
    def citations(self) -> frozenset[tuple[str, int | None]]:
        """Every way to cite one of its frames: by SOP Instance UID, with or without an index."""
        frames = self.part.frames
        return frozenset((it.instance.uid, index) for it in frames for index in (it.index, None))

    @property
    def frame_of_reference_uid(self) -> str:
        return self.first.text("FrameOfReferenceUID")

    @property
    def modality(self) -> str:
        return self.first.text("Modality")

    @property
    def description(self) -> str:
        return self.first.text("SeriesDescription")

    @property
    def body_part(self) -> str:
        return self.first.text("BodyPartExamined").upper()

    @property
    def scanner(self) -> str:
        return " ".join(
            filter(None, map(self.first.text, ("Manufacturer", "ManufacturerModelName")))
        )

    @property
    def b_value(self) -> float | None:
        return self.part.b_value

    @property
    def plane(self) -> str:
        """The anatomical plane that the slices are nearest to."""
        return PLANES[int(np.argmax(np.abs(self.first.layout.axes[:, 2])))]

    @property
    def slice_thickness(self) -> float:
        """In millimetres. Where the headers state none, the step between slices."""
        stated = max(frame.number("SliceThickness") or 0 for frame in self.slices)
        return stated if stated > 0 else self.grid.spacing[2]

    @property
    def lossy(self) -> bool:
        return any(is_lossy(frame.instance) for frame in self.slices)

    def scaling(self, convention: Scaling = "rescale") -> str:
        """How stored values become those that `load` gives."""
        if convention == "philips-fp" and voxels.philips_gains(self.slices):
            return "Philips floating-point values"
        rescales = {frame.rescale for frame in self.slices}
        if len(rescales) > 1:
            return "each slice's own rescale"
        slope, intercept = rescales.pop()
        if (slope, intercept) == (1, 0):
            return "stored values"
        return f"slope {slope:g} and intercept {intercept:g}"

    @cached_property
    def name(self) -> str:
        """How messages refer to it, such as: series 5 "dwi" (b=800)."""
        number = self.first.text("SeriesNumber")
        words = ["series", number or ("" if self.description else self.series_uid)]
        words.append(self.description and f'"{self.description}"')
        words.append(f"({', '.join(self.part.marks)})" if self.part.marks else "")
        return " ".join(filter(None, words))

    @cached_property
    def placement(self) -> Placement:
        if self.damage:
            raise Incomplete(f"{self._subject} lacks a slice. {self.damage}")
        return place(self.slices, self._subject)

    @property
    def grid(self) -> Grid:
        return self.placement.grid

    def load(self, convention: Scaling = "rescale") -> Volume:
        """The rescaled values. A tilted stack is put upright, with its padding as air."""
        if self.placement.shifts is not None:
            return self.load_without_padding(convention)[0]
        return Volume(self._values(convention), self.grid)

    def load_without_padding(self, convention: Scaling = "rescale") -> tuple[Volume, Mask | None]:
        """The volume with air where nothing was scanned, and those voxels if there are any."""
        placement, is_ct = self.placement, self.modality == "CT"
        array = self._values(convention)
        array, outside = voxels.without_padding(array, self.slices) if is_ct else (array, None)
        if placement.shifts is not None:
            outside = np.zeros(array.shape, bool) if outside is None else outside
            outside = voxels.upright(outside, placement, True)
            array = voxels.upright(array, placement, voxels.AIR_HU if is_ct else 0)
        return Volume(array, placement.grid), outside

    @property
    def _subject(self) -> str:
        return "S" + self.name[1:]

    def _values(self, convention: Scaling) -> NDArray[Any]:
        self._check_copies()
        array = voxels.rescaled(self.slices)
        gains = voxels.philips_gains(self.slices) if convention == "philips-fp" else None
        return array / np.reshape(gains, (-1, 1, 1)) if gains else array

    def _check_copies(self) -> None:
        """A second frame at a position must be a copy of the first."""
        for number, (kept, *others) in enumerate(self.planes, 1):
            for other in others:
                if is_lossy(other.instance) and not is_lossy(kept.instance):
                    continue
                if np.allclose(other.position, kept.position, rtol=0, atol=0.01) and np.array_equal(
                    voxels.rescaled([other]), voxels.rescaled([kept])
                ):
                    continue
                problem = (
                    f"{self._subject} has different images at the same position (slice {number}), "
                    "and its headers do not sort these duplicates into complete stacks. "
                    "Send the acquisition to score as a series of its own."
                )
                # Uneven repeats may be a further acquisition that is still arriving.
                uneven = len({len(plane) for plane in self.planes}) > 1
                raise Incomplete(problem) if uneven else Refusal(problem)


def _copy_order(frame: Frame) -> tuple[bool, int, str]:
    return is_lossy(frame.instance), frame.instance.arrived, frame.instance.uid
