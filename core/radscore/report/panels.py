"""A lesion's largest slice on each of the model's images, with its contour."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from radscore.arrays import Floats, Mask
from radscore.case.case import Case, Lesion
from radscore.errors import Refusal
from radscore.model.imaging import Imaging
from radscore.model.steps import Register
from radscore.preprocess.orient import moved
from radscore.preprocess.regions import carry
from radscore.report.assessment import Assessment
from radscore.report.feature_codes import title_of
from radscore.report.overlay import COLOURS, as_viewed, largest_slice, outline_of, window_for
from radscore.report.typeface import font, width
from radscore.volume import Volume

# The view takes in this much around a lesion, or the whole slice if that is less.
MIN_FIELD_MM = 140
FIELD_IN_DIAMETERS = 3
_SCALE_BARS_MM = (100, 50, 20, 10, 5, 2, 1)


@dataclass(frozen=True)
class Panel:
    image: Image.Image
    title: str
    # Where to find the slice, and what else the reader must know about it.
    caption: str


def panels_of(assessment: Assessment, case: Case, lesion: Lesion, size: int) -> Iterator[Panel]:
    """There is none for an image on which the lesion cannot be placed."""
    imaging = assessment.model.manifest.imaging or Imaging()
    first_region = next(iter(lesion.segments))[0]
    for name, stack in case.stacks.items():
        masks = _masks_on(assessment, case, lesion, name)
        if first_region not in masks:
            continue
        z = largest_slice(masks[first_region])
        frame = stack.slices[z]
        place = {
            "Series": frame.instance.fields.text("SeriesNumber"),
            "image": frame.instance.fields.text("InstanceNumber"),
            "frame": frame.index + 1 if frame.instance.frame_count > 1 else "",
        }
        notes = [", ".join(f"{word} {number}" for word, number in place.items() if number)]
        notes += ["carried contour"] * ((first_region, name) not in lesion.masks)
        notes += [f"dashed: {', '.join(list(masks)[1:])}"] * (len(masks) > 1)
        yield Panel(
            draw_panel(case.images[name], list(masks.values()), z, size),
            f"{title_of(imaging, name)}, {stack.plane}",
            "; ".join(filter(None, notes)),
        )


def _masks_on(assessment: Assessment, case: Case, lesion: Lesion, image: str) -> dict[str, Volume]:
    """By region, where each was measured on this image."""
    masks = {}
    for (region, drawn_on), mask in lesion.masks.items():
        if drawn_on == image:
            masks[region] = mask
        elif (motion := _carrying(assessment, case, lesion, region, image)) is not None:
            masks[region] = carry(moved(mask, motion), case.images[image].grid)
    return {region: mask for region, mask in masks.items() if mask.array.any()}


def _carrying(
    assessment: Assessment, case: Case, lesion: Lesion, region: str, image: str
) -> Floats | None:
    """The motion that took a region to an image, if it was taken there and that is known."""
    imaging = assessment.model.manifest.imaging
    source = imaging and imaging.regions[region].drawn_on
    # A lesion without a score may have been refused for a registration that failed.
    scored = any(it.lesion is lesion and it.score for it in assessment.findings)
    if not (imaging and source and scored):
        return None
    if not any(isinstance(it, Register) for n in (source, image) for it in imaging.steps_of(n)):
        frames = {case.stacks[name].frame_of_reference_uid for name in (source, image)}
        return np.eye(4) if len(frames) == 1 else None
    if assessment.motion is None:
        return None
    try:
        return np.linalg.inv(assessment.motion(image)) @ assessment.motion(source)
    except Refusal:
        # The model reads no feature of this image, so scoring never registered it.
        return None


def draw_panel(image: Volume, masks: list[Volume], z: int, size: int) -> Image.Image:
    """A square around the first mask. The others are dashed, which tells them apart in grey."""
    grey, extent_mm, sides = as_viewed(image, z)
    pixel_mm = np.array(extent_mm) / grey.shape[::-1]
    insides = [as_viewed(mask, z)[0] > 0 for mask in masks]
    start_mm, field_mm = _field(insides, pixel_mm, np.array(extent_mm))
    corners = np.concatenate([start_mm / pixel_mm, (start_mm + field_mm) / pixel_mm])

    def enlarged(plane: Floats, how: Image.Resampling) -> NDArray[np.float32]:
        source = Image.fromarray(plane.astype(np.float32))
        return np.asarray(source.transform((size, size), Image.Transform.EXTENT, (*corners,), how))

    low, high = window_for(image, masks, z)
    levels = enlarged((grey - low) * (255 / (high - low)), Image.Resampling.BICUBIC)
    picture = Image.fromarray(np.clip(levels, 0, 255).astype(np.uint8)).convert("RGB")
    line = 3 if size > 400 else 2
    dashes = np.add.outer(np.arange(size) // 7, np.arange(size) // 7) % 2 == 0
    for number, inside in reversed(list(enumerate(insides))):
        # Halfway between voxel centres, which rounds the corners and moves no edge.
        inside = enlarged(inside.astype(float), Image.Resampling.BILINEAR) >= 0.5
        shown = dashes if number else True
        # The line lies outside the region, so that it hides none of it, and has a dark rim.
        for pixels, colour in ((line + 1, "black"), (line, COLOURS[number % len(COLOURS)])):
            around = outline_of(np.pad(~inside, pixels, "edge"), pixels)
            around = around[pixels:-pixels, pixels:-pixels]
            picture.paste(colour, mask=Image.fromarray(around & shown))
    _annotate(picture, sides, field_mm)
    return picture


def _field(insides: list[Mask], pixel_mm: Floats, extent_mm: Floats) -> tuple[Floats, float]:
    """The top left corner and the side of the square to show."""
    places = np.argwhere(np.any(insides, axis=0))[:, ::-1]
    low, high = places.min(axis=0) * pixel_mm, (places.max(axis=0) + 1) * pixel_mm
    side = min(max(MIN_FIELD_MM, FIELD_IN_DIAMETERS * (high - low).max()), extent_mm.max())
    spare = extent_mm - side
    around = np.clip((low + high - side) / 2, 0, np.maximum(spare, 0))
    return np.where(spare < 0, spare / 2, around), float(side)


def _annotate(picture: Image.Image, sides: tuple[str, ...], field_mm: float) -> None:
    size, draw = picture.width, ImageDraw.Draw(picture)
    height = max(15, min(size // 18, 26))

    def label(x: float, y: float, text: str, text_height: int) -> None:
        """On black, at fractions of the room that the picture leaves for it."""
        wide, tall = width(text, text_height, bold=True) + 8, text_height + 6
        left, top = x * (size - wide), y * (size - tall)
        draw.rectangle((left, top, left + wide, top + tall), "black")
        middle = (left + wide / 2, top + tall / 2)
        draw.text(middle, text, "white", font("notosbo", text_height), "mm")

    for letters, (x, y) in zip(sides, ((0, 0.5), (1, 0.5), (0.5, 0), (0.5, 1)), strict=True):
        label(x, y, letters, height)
    bar_mm = next((mm for mm in _SCALE_BARS_MM if mm <= field_mm / 4), 1)
    left, top = size - 4 - size * bar_mm / field_mm, size - height - 8
    draw.rectangle((left - 1, top - 1, size - 3, top + 4), "white", "black")
    label(1, 1, f"{bar_mm} mm", height * 3 // 4)
    # Without a frame, the L of one panel and the R of the next would stand side by side.
    draw.rectangle((0, 0, size - 1, size - 1), outline="#6a6f78")
