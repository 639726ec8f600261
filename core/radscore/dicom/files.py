"""One DICOM file: its header, and where its pixels lie."""

import mmap
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from pathlib import Path
from stat import S_ISREG
from typing import BinaryIO, cast

from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset

from radscore.dicom.fields import CUT_SHORT, UNDEFINED_LENGTH, Damaged, Fields, Parser
from radscore.errors import Refusal

PIXEL_DATA = 0x7FE00010
MAX_INFLATED_BYTES = 512 * 2**20
MAX_MATRIX = 4096
MAX_FRAMES = 50_000
# Old planning systems write no preamble. Such a file starts with group 0002 or 0008.
_BARE_STARTS = (b"\x02\x00", b"\x08\x00")


@dataclass(frozen=True)
class SetAside:
    """A file that plays no part, and why."""

    path: Path
    reason: str


@dataclass(eq=False)
class Instance:
    path: Path
    meta: Fields
    fields: Fields
    # When the file was stored, in nanoseconds; zero where file times mean nothing.
    arrived: int = 0
    start: int = 0
    # The offset and length of the pixel data.
    pixels: tuple[int, int] | None = None
    # Why it cannot be used. `fields` then holds what could be read.
    damage: str | None = None

    @cached_property
    def uid(self) -> str:
        return self.fields.text("SOPInstanceUID") or self.meta.text("MediaStorageSOPInstanceUID")

    @cached_property
    def sop_class(self) -> str:
        return self.fields.text("SOPClassUID") or self.meta.text("MediaStorageSOPClassUID")

    @cached_property
    def syntax(self) -> str:
        return self.meta.text("TransferSyntaxUID")

    @cached_property
    def matrix(self) -> tuple[int, int]:
        return self.fields.integer("Rows"), self.fields.integer("Columns")

    @cached_property
    def frame_count(self) -> int:
        return self.fields.integer("NumberOfFrames", 1)

    @cached_property
    def header(self) -> Dataset:
        """Everything but the pixels."""
        header = self.fields.to_dataset()
        header.file_meta = FileMetaDataset(self.meta.to_dataset())
        return header

    @property
    def encapsulated(self) -> bool:
        return self.pixels is not None and self.pixels[1] == UNDEFINED_LENGTH

    def unreadable(self, cause: object) -> str:
        return f"{self.path.name} cannot be read: {cause}. Send or export it again."

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """The bytes that offsets refer to."""
        with self.path.open("rb", buffering=0) as file:
            if self.syntax == uid.DeflatedExplicitVRLittleEndian:
                file.seek(self.start)
                yield BytesIO(inflate(file.read(), MAX_INFLATED_BYTES))
            else:
                yield file


def read_instance(path: Path, *, timed: bool = False) -> Instance:
    """Refuses what is not DICOM at all. A damaged file is returned with its `damage`."""
    try:
        status = path.stat()
        if not S_ISREG(status.st_mode) or status.st_size < 8:
            raise Refusal(f"{path.name} is not a DICOM file.")
        instance = Instance(path, Fields(implicit=False), Fields(), status.st_mtime_ns * timed)
        with (
            path.open("rb", buffering=0) as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped,
            warnings.catch_warnings(action="ignore"),
        ):
            if mapped[128:132] == b"DICM":
                mapped.seek(132)
            elif mapped[:2] not in _BARE_STARTS:
                raise Refusal(f"{path.name} is not a DICOM file.")
            try:
                _parse(instance, Parser(cast(BinaryIO, mapped), len(mapped)))
            except Damaged as damage:
                instance.damage = instance.unreadable(damage)
    except OSError as error:
        raise Refusal(f"{path.name} cannot be read: {error.strerror}.") from None
    return instance


def inflate(data: bytes, limit: int) -> bytes:
    """Counts before it keeps anything, so that a file over the limit takes no memory."""
    inflater, rest, size = zlib.decompressobj(-zlib.MAX_WBITS), data, 0
    try:
        while not inflater.eof:
            piece = len(inflater.decompress(rest, 2**24))
            rest, size = inflater.unconsumed_tail, size + piece
            if size > limit:
                raise Damaged(f"it inflates to over {limit:,} bytes")
            if not piece and not inflater.eof:
                raise Damaged(CUT_SHORT)
        return zlib.decompress(data, -zlib.MAX_WBITS, size)
    except zlib.error:
        raise Damaged("its compressed content is malformed") from None


def _parse(instance: Instance, parser: Parser) -> None:
    instance.meta.implicit = parser.looks_implicit()
    instance.start = parser.buffer.tell()
    parser.read_fields(instance.meta, None, stop=lambda tag: tag >> 16 != 2)
    for element in instance.meta.elements.values():
        instance.start = max(instance.start, element.value_tell + element.length)
    parser.buffer.seek(instance.start)
    if instance.syntax == uid.DeflatedExplicitVRLittleEndian:
        inflated = inflate(parser.buffer.read(), MAX_INFLATED_BYTES)
        parser = Parser(BytesIO(inflated), len(inflated))
    fields = instance.fields
    fields.implicit = parser.looks_implicit()
    fields.little = instance.syntax != uid.ExplicitVRBigEndian
    if found := parser.read_fields(fields, None, stop=PIXEL_DATA.__eq__):
        instance.pixels = found[1:]
        _check_pixels(instance, parser, *instance.pixels)


def _check_pixels(instance: Instance, parser: Parser, offset: int, length: int) -> None:
    (rows, columns), frames = instance.matrix, instance.frame_count
    if not (0 < rows <= MAX_MATRIX and 0 < columns <= MAX_MATRIX and 0 < frames <= MAX_FRAMES):
        raise Damaged(
            f"it claims {frames:,} frames of {columns} x {rows} pixels, and the limit is "
            f"{MAX_FRAMES:,} of {MAX_MATRIX} x {MAX_MATRIX}"
        )
    if instance.encapsulated:
        parser.buffer.seek(offset)
        # The first item is the offset table.
        if parser.skip_fragments() <= frames:
            raise Damaged(CUT_SHORT)
        return
    bits = instance.fields.integer("BitsAllocated") * instance.fields.integer("SamplesPerPixel", 1)
    needed = -(-rows * columns * frames * bits // 8)
    if length < needed or offset + needed > parser.size:
        raise Damaged(CUT_SHORT)
    # More than padding: the matrix is misstated, or each 1-bit frame was padded to whole bytes.
    if length > needed + (1 if bits == 1 else min(rows, columns)):
        raise Damaged(f"it holds {length:,} bytes of pixels where its header implies {needed:,}")
