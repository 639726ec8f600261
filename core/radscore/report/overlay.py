"""A picture of masks on their image."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from radscore.arrays import Floats, Mask
from radscore.volume import Volume

# Told apart with any kind of colour blindness, and from grey.
COLOURS = ("#ffb000", "#56b4e9", "#dc267f", "#00c896", "#f0e442", "#9d86ff")
LINE_PIXELS = 2
CAPTION_PIXELS = 22
# For each anatomical normal: the patient axes that point right and down.
_VIEWS = (((0, 1, 0), (0, 0, -1)), ((1, 0, 0), (0, 0, -1)), ((1, 0, 0), (0, 1, 0)))
# The sine of 15 degrees: a direction that leans further gets a second letter.
_OBLIQUE = 0.26

# Left, right, top and bottom.
Sides = tuple[str, str, str, str]


def draw_overlay(
    image: Volume, masks: Sequence[Volume], size: int = 512, z: int | None = None
) -> Image.Image:
    """A square picture of one slice as radiologists view it, with the outline of each mask.

    The slice is that of the first mask's largest area, unless `z` names another.
    """
    if z is None:
        z = largest_slice(masks[0]) if masks else image.grid.size[2] // 2
    grey, extent_mm, letters = as_viewed(image, z)
    width, height = (max(round(size * mm / max(extent_mm)), 1) for mm in extent_mm)
    low, high = window_for(image, masks, z)
    scaled = Image.fromarray(((grey - low) * (255 / (high - low))).astype(np.float32))
    levels = np.clip(np.asarray(scaled.resize((width, height), Image.Resampling.BICUBIC)), 0, 255)
    picture = Image.fromarray(levels.astype(np.uint8)).convert("RGB")
    for number, mask in reversed(list(enumerate(masks))):
        inside = Image.fromarray(as_viewed(mask, z)[0].astype(bool))
        outline = outline_of(np.asarray(inside.resize((width, height), Image.Resampling.NEAREST)))
        picture.paste(COLOURS[number % len(COLOURS)], mask=Image.fromarray(outline))
    square = Image.new("RGB", (size, size))
    square.paste(picture, ((size - width) // 2, (size - height) // 2))
    places = ((16, size / 2), (size - 16, size / 2), (size / 2, 12), (size / 2, size - 12))
    for letter, place in zip(letters, places, strict=True):
        _write(square, place, letter, anchor="mm")
    return square


def draw_sheet(
    rows: Sequence[tuple[str, Volume, dict[str, Volume]]], size: int = 384
) -> Image.Image:
    """For each titled image, a row of three slices through its masks, with a legend."""
    row_height = size + 2 * CAPTION_PIXELS
    sheet = Image.new("RGB", (3 * size, row_height * len(rows)))
    for number, (title, image, named) in enumerate(rows):
        top, masks = number * row_height, list(named.values())
        _write(sheet, (6, top + 4), title)
        left = 6.0
        for index, label in enumerate(named):
            left += _write(
                sheet, (left, top + CAPTION_PIXELS), label, COLOURS[index % len(COLOURS)]
            )
        for column, z in enumerate(_slices_to_show(image, masks)):
            panel = draw_overlay(image, masks, size, z)
            _write(panel, (6, size - CAPTION_PIXELS), f"slice {z + 1} of {image.grid.size[2]}")
            sheet.paste(panel, (column * size, top + 2 * CAPTION_PIXELS))
    return sheet


def largest_slice(mask: Volume) -> int:
    """Of equals the middle one, whichever way the slices are stored."""
    areas, normal = _areas(mask), mask.grid.steps[:, 2]
    largest = np.flatnonzero(areas == areas.max())
    rising = largest if normal[np.argmax(np.abs(normal))] > 0 else largest[::-1]
    return int(rising[len(rising) // 2])


def _areas(mask: Volume) -> NDArray[np.intp]:
    return np.array([np.count_nonzero(plane) for plane in mask.array])


def _slices_to_show(image: Volume, masks: Sequence[Volume]) -> list[int]:
    """Where each mask is largest, and then places spread over them all."""
    areas = [own for own in map(_areas, masks) if own.any()]
    filled = np.flatnonzero(np.sum(areas, axis=0)) if areas else np.arange(image.grid.size[2])
    shown: list[int] = []
    for own in areas:
        if not own[shown].any():
            shown.append(int(np.argmax(own)))
    shown += [int(filled[round(share * (len(filled) - 1))]) for share in (0.15, 0.85, 0.5)]
    return sorted(list(dict.fromkeys(shown))[:3])


def as_viewed(volume: Volume, z: int) -> tuple[Floats, tuple[float, float], Sides]:
    """The slice turned to the usual view, its width and height in mm, and its sides' letters."""
    grid = volume.grid
    along, down, normal = np.reshape(grid.direction, (3, 3)).T
    right, below = _VIEWS[int(np.argmax(np.abs(normal)))]
    plane = volume.array[z].astype(float)
    extent = grid.size[0] * grid.spacing[0], grid.size[1] * grid.spacing[1]
    if abs(down @ right) + abs(along @ below) > abs(along @ right) + abs(down @ below):
        plane, along, down, extent = plane.T, down, along, (extent[1], extent[0])
    across, downwards = (1 if along @ right > 0 else -1), (1 if down @ below > 0 else -1)
    along, down = across * along, downwards * down
    sides = _letters(-along), _letters(along), _letters(-down), _letters(down)
    return plane[::downwards, ::across], extent, sides


def _letters(direction: Floats) -> str:
    """Where a direction points, such as "L" or, if it is oblique, "LP"."""
    axes = [axis for axis in np.argsort(-np.abs(direction)) if abs(direction[axis]) > _OBLIQUE]
    return "".join(("RL", "AP", "FH")[axis][int(direction[axis] > 0)] for axis in axes)


def window_for(image: Volume, masks: Sequence[Volume], z: int) -> tuple[float, float]:
    plane = image.array[z]
    low, high = np.percentile(plane, (1, 99.7))
    if low >= 0 and (tissue := plane[plane > plane.mean()]).size:
        # On MR, fat or a surface coil would leave everything else dark.
        high = min(high, 2.5 * np.median(tissue))
    inside = plane[masks[0].array[z]] if masks else ()
    high = max([high, *(plane[it.array[z]].max() for it in masks if it.array[z].any())])
    # On CT, air and bone would leave soft tissue a few grey levels.
    if low < -500 and len(inside) and np.median(inside) > -200:
        low, high = np.median(inside) - 200, np.median(inside) + 200
    return float(low), float(high) if high > low else float(low) + 1


def outline_of(inside: Mask, pixels: int = LINE_PIXELS) -> Mask:
    core = inside
    for _ in range(pixels):
        padded = np.pad(core, 1)
        core = core & padded[:-2, 1:-1] & padded[2:, 1:-1] & padded[1:-1, :-2] & padded[1:-1, 2:]
    return inside & ~core


def _write(
    picture: Image.Image,
    at: tuple[float, float],
    text: str,
    colour: str = "white",
    anchor: str = "la",
) -> float:
    """Returns the width that it took, with a gap."""
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(14)
    line = " ".join(text.split())
    draw.text(at, line, colour, font, anchor, stroke_width=1, stroke_fill="black")
    return draw.textlength(line, font) + 18
