"""A page as a list of marks, so that one layout serves the screen and paper."""

from dataclasses import dataclass, field
from typing import Literal

from PIL import Image

from radscore.report import typeface

LINE_HEIGHT = 1.36

# A palette gives each of these a colour.
Ink = Literal["ground", "panel", "rule", "text", "faint", "up", "down", "alarm", "caution"]


@dataclass(frozen=True)
class Words:
    x: float
    baseline: float
    text: str
    face: typeface.Face
    size: int
    ink: Ink


@dataclass(frozen=True)
class Shape:
    corners: list[tuple[float, float]]
    ink: Ink


@dataclass(frozen=True)
class Inset:
    x: int
    y: int
    image: Image.Image


@dataclass
class Sheet:
    """Positions are in pixels from the top left."""

    width: int
    height: int = 0
    marks: list[Words | Shape | Inset] = field(default_factory=list)

    def write(
        self,
        x: float,
        y: float,
        room: float,
        text: str,
        size: int,
        ink: Ink = "text",
        *,
        bold: bool = False,
        lines: int = 1,
        align: float = 0,
    ) -> float:
        """Gives the y below the text. `align` runs from 0 for left to 1 for right."""
        for line in typeface.wrap(text, size, room, bold, lines):
            left = x + align * (room - typeface.width(line, size, bold))
            for face, run in typeface.runs(line, bold):
                self.marks.append(Words(left, y + size * 1.05, run, face, size, ink))
                left += typeface.width(run, size, bold)
            y += size * LINE_HEIGHT
        return y

    def box(
        self, x: float, y: float, width: float, height: float, ink: Ink, under: int | None = None
    ) -> None:
        """`under` is the count of marks before those that it lies beneath."""
        corners = [(x, y), (x + width, y), (x + width, y + height), (x, y + height)]
        self.marks.insert(len(self.marks) if under is None else under, Shape(corners, ink))
