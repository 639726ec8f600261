"""Text in Noto Sans, and what stands in for text that it cannot show."""

import io
import unicodedata
from functools import cache, lru_cache
from itertools import groupby
from typing import Literal

import pymupdf_fonts
from noto_cjk_sans_jp_regular import FONT_PATH
from PIL.ImageFont import FreeTypeFont, Layout

from radscore.text import printable

# The first two have Latin, Greek and Cyrillic; the last has Chinese, Japanese and Korean.
Face = Literal["notos", "notosbo", "cjk"]

NOT_SHOWN = "[text not shown]"
# From Hebrew to the scripts of South Asia, letters must be reordered or joined to be right.
_NEEDS_SHAPING = range(0x0590, 0x1D00)


@cache
def font_file(face: Face) -> bytes:
    return bytes(pymupdf_fonts.myfont(face))


@cache
def font(face: Face, size: int) -> FreeTypeFont:
    source = str(FONT_PATH) if face == "cjk" else io.BytesIO(font_file(face))
    return FreeTypeFont(source, size, layout_engine=Layout.BASIC)


def drawable(text: str) -> str:
    """One line, with a plain remark for each stretch that would come out wrong or as boxes."""
    text = unicodedata.normalize("NFC", printable(text))
    if not text.isascii():
        text = "".join(it for it in text if unicodedata.category(it) != "Cf")
    stretches = groupby(" ".join(text.split()), lambda it: _face_for(it) is not None)
    line = "".join("".join(letters) if shown else NOT_SHOWN for shown, letters in stretches)
    while f"{NOT_SHOWN} {NOT_SHOWN}" in line:
        line = line.replace(f"{NOT_SHOWN} {NOT_SHOWN}", NOT_SHOWN)
    return line


def runs(line: str, bold: bool) -> list[tuple[Face, str]]:
    """A drawable line, in stretches of one face."""
    western: Face = "notosbo" if bold else "notos"
    stretches = groupby(line, lambda it: _face_for(it) == "cjk")
    return [("cjk" if is_cjk else western, "".join(letters)) for is_cjk, letters in stretches]


def width(line: str, size: int, bold: bool = False) -> float:
    return sum(_advance(letter, size, bold) for letter in line)


def wrap(text: str, size: int, room: float, bold: bool = False, most: int = 1) -> list[str]:
    """At most so many lines, of which the last ends in an ellipsis if text was left out."""
    lines: list[str] = []
    rest = drawable(text)
    while rest and len(lines) < most:
        used, fitting = 0.0, 0
        while fitting < len(rest) and (used := used + _advance(rest[fitting], size, bold)) <= room:
            fitting += 1
        if fitting < len(rest):
            if len(lines) == most - 1:
                return [*lines, f"{rest[: max(fitting - 2, 0)].rstrip()}…"]
            space = rest.rfind(" ", 0, fitting + 1)
            fitting = space if space > 0 else max(fitting, 1)
        lines.append(rest[:fitting])
        rest = rest[fitting:].lstrip()
    return lines


@lru_cache(maxsize=20_000)
def _advance(letter: str, size: int, bold: bool) -> float:
    return font(runs(letter, bold)[0][0], size).getlength(letter)


@lru_cache(maxsize=20_000)
def _face_for(letter: str) -> Face | None:
    if letter.isascii():
        return "notos"
    if ord(letter) in _NEEDS_SHAPING or letter == "\N{REPLACEMENT CHARACTER}":
        return None
    faces: tuple[Face, ...] = ("notos", "cjk")
    # A font draws whatever it lacks just as it draws the last code point.
    return next((it for it in faces if _shape(it, letter) != _shape(it, "\U0010ffff")), None)


def _shape(face: Face, letter: str) -> bytes:
    return bytes(font(face, 24).getmask(letter))
