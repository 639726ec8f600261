"""A data set's attributes, converted only when asked for.

pydicom splits the bytes into elements. Building its Datasets and value classes for every slice,
frame and contour would take most of the time of reading, and it accepts truncated values silently.
"""

import codecs
import math
import struct
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from io import BytesIO
from typing import BinaryIO, cast

from pydicom.charset import convert_encodings, decode_bytes, default_encoding, python_encoding
from pydicom.datadict import dictionary_VR, keyword_dict
from pydicom.dataelem import RawDataElement
from pydicom.dataset import Dataset
from pydicom.filereader import data_element_generator
from pydicom.tag import BaseTag

from radscore.errors import Refusal

UNDEFINED_LENGTH = 0xFFFFFFFF
ITEM, SEQUENCE_END = 0xFFFEE000, 0xFFFEE0DD
MAX_ELEMENTS = 10_000
MAX_ITEMS = 500_000
MAX_DEPTH = 32
CUT_SHORT = "it is cut short, or claims more data than it holds"

_BINARY = {"US": "H", "SS": "h", "UL": "L", "SL": "l", "FL": "f", "FD": "d", "US or SS": "H"}
_known_vr = cache(dictionary_VR)
# Bytes after which an ISO 2022 text returns to its first character set.
_DELIMITERS = set(b"\r\n\t\f^=")


class Damaged(Refusal):
    """Bytes that are not what their header says. The message continues 'cannot be read: '."""


@dataclass(eq=False, slots=True)
class Fields:
    """An absent, empty or malformed attribute reads as empty."""

    implicit: bool = True
    little: bool = True
    charset: tuple[str, ...] = ()
    elements: dict[int, RawDataElement] = field(default_factory=dict)
    sequences: dict[int, list["Fields"]] = field(default_factory=dict)

    def __contains__(self, keyword: str) -> bool:
        return keyword_dict[keyword] in self.elements

    def raw(self, keyword: str) -> bytes:
        element = self.elements.get(keyword_dict[keyword])
        return (element and element.value) or b""

    def text(self, keyword: str) -> str:
        raw = self.raw(keyword).strip(b" \0")
        if raw.isascii() and b"\x1b" not in raw:
            return raw.decode()
        with warnings.catch_warnings(action="ignore"):
            return decode_bytes(raw, _encodings(self.charset), _DELIMITERS)

    def words(self, keyword: str) -> tuple[str, ...]:
        return tuple(filter(None, map(str.strip, self.text(keyword).upper().split("\\"))))

    def numbers(self, keyword: str) -> tuple[float, ...]:
        tag = keyword_dict[keyword]
        return self._numbers(tag, _known_vr(tag)) if tag in self.elements else ()

    def number(self, keyword: str) -> float | None:
        return next(iter(self.numbers(keyword)), None)

    def integer(self, keyword: str, default: int = 0) -> int:
        return int(next(iter(self.numbers(keyword)), default))

    def private_tag(self, group: int, creator: bytes, offset: int) -> int | None:
        """Finds a private attribute through its creator, whose block differs between files."""
        for block in range(0x10, 0x20):
            owner = self.elements.get(group << 16 | block)
            if owner and (owner.value or b"").strip(b" \0").upper() == creator.upper():
                tag = group << 16 | block << 8 | offset
                return tag if tag in self.elements else None
        return None

    def private_numbers(
        self, group: int, creator: bytes, offset: int, vr: str
    ) -> tuple[float, ...]:
        tag = self.private_tag(group, creator, offset)
        return self._numbers(tag, vr) if tag else ()

    def private_text(self, group: int, creator: bytes, offset: int) -> str:
        tag = self.private_tag(group, creator, offset)
        return (self.elements[tag].value or b"").strip(b" \0").decode("latin-1") if tag else ""

    def items(self, *path: str) -> list["Fields"]:
        """Every item at the end of a path of nested sequences."""
        found = [self]
        for keyword in path:
            found = [item for fields in found for item in fields.items_at(keyword_dict[keyword])]
        return found

    def item(self, *path: str) -> "Fields":
        return next(iter(self.items(*path)), NO_FIELDS)

    def items_at(self, tag: int | None) -> list["Fields"]:
        if tag is None or tag not in self.elements:
            return []
        if tag not in self.sequences:
            raw = self.elements[tag].value or b""
            self.sequences[tag] = Parser(BytesIO(raw), len(raw)).read_items(self, len(raw), 0)
        return self.sequences[tag]

    def to_dataset(self) -> Dataset:
        dataset = Dataset({element.tag: element for element in self.elements.values()})
        dataset.set_original_encoding(self.implicit, self.little, _encodings(self.charset))
        return dataset

    def _numbers(self, tag: int, known_vr: str) -> tuple[float, ...]:
        element = self.elements[tag]
        raw = element.value or b""
        unknown = element.VR in (None, "UN", "OB")
        try:
            if code := _BINARY.get(known_vr if unknown else str(element.VR)):
                order = "<" if unknown or self.little else ">"
                values = tuple(value for (value,) in struct.iter_unpack(order + code, raw))
            else:
                values = tuple(map(float, raw.rstrip(b" \0").split(b"\\")))
        except (ValueError, struct.error):
            return ()
        return values if all(map(math.isfinite, values)) else ()


NO_FIELDS = Fields()


@dataclass
class Parser:
    """Reads nested data sets from a buffer, and refuses any length that overruns it."""

    buffer: BinaryIO
    size: int
    items_read: int = 0

    def looks_implicit(self) -> bool:
        """Writers mislabel their encoding often enough that the bytes have to decide."""
        start = self.buffer.tell()
        vr = self.buffer.read(6)[4:]
        self.buffer.seek(start)
        return not (vr.isalpha() and vr.isupper())

    def read_fields(
        self,
        into: Fields,
        end: int | None,
        depth: int = 0,
        stop: Callable[[int], bool] | None = None,
    ) -> tuple[int, int, int] | None:
        """Reads up to `end`, an item's delimiter or a tag to `stop` at.

        For the last it returns the tag, and the offset and length of its value.
        """
        tell, limit = self.buffer.tell, self.size if end is None else end
        paused: list[tuple[int, str | None, int, int]] = []

        def pause(tag: int, vr: str | None, length: int) -> bool:
            if length == UNDEFINED_LENGTH or (stop and stop(int(tag))):
                paused.append((int(tag), vr, tell(), length))
                return True
            if tell() + length > limit:
                raise Damaged(CUT_SHORT)
            return False

        count = 0
        while tell() < limit:
            for element in self._elements(into, pause):
                into.elements[tag := int(element.tag)] = element
                if tag == 0x00080005:
                    into.charset = tuple(into.text("SpecificCharacterSet").split("\\"))
                if (count := count + 1) > MAX_ELEMENTS:
                    raise Damaged(f"it has over {MAX_ELEMENTS:,} attributes in one place")
                if tell() == end:
                    break
            if not paused:
                break
            tag, vr, offset, length = paused.pop()
            if stop and stop(tag):
                return tag, offset, length
            self._read_delimited(into, tag, vr, offset, depth)
        return None

    def read_items(self, parent: Fields, end: int | None, depth: int) -> list[Fields]:
        if depth > MAX_DEPTH:
            raise Damaged(f"its sequences are nested over {MAX_DEPTH} deep")
        items = []
        for length in self.item_lengths(parent.little, end):
            item = Fields(parent.implicit or self.looks_implicit(), parent.little, parent.charset)
            item_end = None if length == UNDEFINED_LENGTH else self.buffer.tell() + length
            self.read_fields(item, item_end, depth + 1)
            items.append(item)
        return items

    def item_lengths(self, little: bool, end: int | None) -> Iterator[int]:
        """Steps through item headers. The caller reads or skips each item's content."""
        while end is None or self.buffer.tell() < end:
            header = self.buffer.read(8)
            if len(header) < 8:
                raise Damaged(CUT_SHORT)
            group, element, length = _item_header(little).unpack(header)
            if group << 16 | element == SEQUENCE_END:
                return
            if group << 16 | element != ITEM:
                raise Damaged("a sequence in it is malformed")
            if length != UNDEFINED_LENGTH and self.buffer.tell() + length > self.size:
                raise Damaged(CUT_SHORT)
            self.items_read += 1
            if self.items_read > MAX_ITEMS:
                raise Damaged(f"it has over {MAX_ITEMS:,} sequence items")
            yield length

    def skip_fragments(self) -> int:
        """Passes over compressed pixels, and counts their items."""
        count = 0
        for length in self.item_lengths(True, None):
            if length == UNDEFINED_LENGTH:
                raise Damaged("its compressed pixels are malformed")
            self.buffer.seek(length, 1)
            count += 1
        return count

    def _read_delimited(
        self, into: Fields, tag: int, vr: str | None, offset: int, depth: int
    ) -> None:
        self.buffer.seek(offset)
        if vr in ("OB", "OW"):
            self.skip_fragments()
            return
        into.sequences[tag] = self.read_items(into, None, depth)
        end = self.buffer.tell()
        self.buffer.seek(offset)
        raw = self.buffer.read(end - offset)[:-8]
        into.elements[tag] = RawDataElement(
            BaseTag(tag), "SQ", len(raw), raw, offset, into.implicit, into.little
        )

    def _elements(
        self, fields: Fields, pause: Callable[[int, str | None, int], bool]
    ) -> Iterator[RawDataElement]:
        elements = data_element_generator(self.buffer, fields.implicit, fields.little, pause)
        try:
            yield from cast(Iterator[RawDataElement], elements)
        except (struct.error, LookupError, ValueError):
            raise Damaged("its header is malformed") from None


def _encodings(charset: tuple[str, ...]) -> list[str]:
    """pydicom mends misspelt terms, but also takes the name of any Python codec, such as hex."""
    with warnings.catch_warnings(action="ignore"):
        found = convert_encodings([term.replace("\0", "") for term in charset])
    known = {codecs.lookup(it).name for it in (*python_encoding.values(), "cp1252")}
    return [it if codecs.lookup(it).name in known else default_encoding for it in found]


@cache
def _item_header(little: bool) -> struct.Struct:
    return struct.Struct("<HHL" if little else ">HHL")
