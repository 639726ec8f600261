"""Stored pixel values, from every lossless transfer syntax, each with one fixed decoder."""

import struct
import warnings
from collections.abc import Iterator, Sequence
from io import BytesIO
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from pydicom import uid
from pydicom.encaps import encapsulate, generate_frames
from pydicom.pixels.decoders.base import get_decoder

from radscore.dicom.fields import CUT_SHORT, Damaged
from radscore.dicom.files import Instance, inflate
from radscore.errors import Refusal

ENCAPSULATED_UNCOMPRESSED = "1.2.840.10008.1.2.1.98"
JPEG_XL_LOSSLESS, JPEG_XL = "1.2.840.10008.1.2.4.110", "1.2.840.10008.1.2.4.112"
DEFLATED_FRAMES = "1.2.840.10008.1.2.8.1"
# Decoders disagree on streams whose sign or depth differs from the header's, so none is a fallback.
_DECODERS: dict[str, str] = {
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, "pyjpegls"),
    **dict.fromkeys(uid.JPEG2000TransferSyntaxes, "pylibjpeg"),
    uid.RLELossless: "pydicom",
}
_LOSSY = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit)
_MAYBE_LOSSY = (uid.JPEGLSNearLossless, uid.JPEG2000, uid.HTJ2K, JPEG_XL)
_END_OF_IMAGE = b"\xff\xd9"
_START_OF_FRAME = (0xC0, 0xC1, 0xC2, 0xC3, 0xF7)


def is_lossy(instance: Instance) -> bool:
    return instance.fields.text("LossyImageCompression") == "01" or has_lossy_syntax(instance)


def has_lossy_syntax(instance: Instance) -> bool:
    cleared = instance.fields.text("LossyImageCompression") == "00"
    return instance.syntax in _LOSSY or (instance.syntax in _MAYBE_LOSSY and not cleared)


def stored_type(instance: Instance) -> np.dtype[Any]:
    bits = instance.fields.integer("BitsAllocated")
    if bits not in (1, 8, 16, 32):
        raise Refusal(instance.unreadable(f"it has {bits} bits per pixel"))
    kind = "i" if instance.fields.integer("PixelRepresentation") else "u"
    return np.dtype(f"{kind}{max(bits // 8, 1)}")


def stored_bits(instance: Instance) -> int:
    allocated = instance.fields.integer("BitsAllocated")
    return min(instance.fields.integer("BitsStored") or allocated, allocated)


def stored_frames(instance: Instance, indices: Sequence[int]) -> Iterator[NDArray[Any]]:
    """The frames at these indices, in that order, before any rescaling."""
    dtype = stored_type(instance)
    if instance.pixels is None:
        raise Refusal(instance.unreadable("it has no pixels"))
    try:
        with instance.open() as file:
            if instance.encapsulated:
                file.seek(instance.pixels[0])
                streams = _streams(instance, file.read())
                for index in indices:
                    yield _decode(instance, streams[index], dtype)
            else:
                for index in indices:
                    yield _native(instance, file, instance.pixels[0], index, dtype)
    except Damaged as damage:
        raise Refusal(instance.unreadable(damage)) from None
    except OSError as error:
        raise Refusal(instance.unreadable(error.strerror)) from None


def _native(
    instance: Instance, file: BinaryIO, offset: int, index: int, dtype: np.dtype[Any]
) -> NDArray[Any]:
    count = instance.matrix[0] * instance.matrix[1]
    bits = instance.fields.integer("BitsAllocated")
    # 1-bit frames follow each other without padding, so one may start in the middle of a byte.
    first_byte, first_bit = divmod(index * count * bits, 8)
    length = -(-(first_bit + count * bits) // 8)
    file.seek(offset + first_byte)
    data = file.read(length)
    if len(data) < length:
        raise Damaged(CUT_SHORT)
    if bits == 1:
        unpacked = np.unpackbits(np.frombuffer(data, np.uint8), bitorder="little")
        return unpacked[first_bit : first_bit + count].reshape(instance.matrix)
    if instance.fields.little:
        frame = np.frombuffer(data, dtype)
    elif bits == 16:
        frame = np.frombuffer(data, dtype).byteswap()
    else:
        raise Damaged(f"{bits}-bit pixels in big-endian order are ambiguous")
    return _without_spare_bits(instance, frame.reshape(instance.matrix))


def _without_spare_bits(instance: Instance, frame: NDArray[Any]) -> NDArray[Any]:
    """The bits above those stored may hold an overlay, and need not repeat the sign."""
    bits = stored_bits(instance)
    if not (spare := frame.itemsize * 8 - bits):
        return frame
    return np.asarray((frame << spare) >> spare if frame.dtype.kind == "i" else frame & 2**bits - 1)


def _streams(instance: Instance, data: bytes) -> list[bytes]:
    try:
        with warnings.catch_warnings(action="ignore"):
            streams = list(generate_frames(data, number_of_frames=instance.frame_count))
    except (ValueError, struct.error):
        streams = []
    if len(streams) != instance.frame_count:
        raise Damaged("its compressed frames do not match their stated number")
    return streams


def _decode(instance: Instance, stream: bytes, dtype: np.dtype[Any]) -> NDArray[Any]:
    rows, columns = instance.matrix
    if instance.syntax == DEFLATED_FRAMES:
        stream = inflate(stream, rows * columns * dtype.itemsize + 1)
    if instance.syntax in (DEFLATED_FRAMES, ENCAPSULATED_UNCOMPRESSED):
        return _native(instance, BytesIO(stream), 0, 0, dtype)
    if instance.syntax in (JPEG_XL_LOSSLESS, JPEG_XL):
        return _decode_jpeg(instance, stream, dtype)
    if instance.syntax not in (*_DECODERS, *uid.JPEGTransferSyntaxes):
        raise Damaged(f"radscore has no decoder for the transfer syntax {instance.syntax}")
    # Decoders allocate what the stream claims, and fill in what it lacks.
    if instance.syntax != uid.RLELossless:
        if _END_OF_IMAGE not in stream[-16:]:
            raise Damaged("its compressed pixels are cut short")
        if _stream_matrix(stream) != instance.matrix:
            raise Damaged("its compressed pixels do not have the size that its header states")
    if instance.syntax in uid.JPEGTransferSyntaxes:
        return _decode_jpeg(instance, stream, dtype)
    layout: dict[str, Any] = {
        "rows": rows,
        "columns": columns,
        "number_of_frames": 1,
        "samples_per_pixel": 1,
        "photometric_interpretation": "MONOCHROME2",
        "bits_allocated": dtype.itemsize * 8,
        "bits_stored": stored_bits(instance),
        "pixel_representation": int(dtype.kind == "i"),
    }
    try:
        with warnings.catch_warnings(action="ignore"):
            frame, _ = get_decoder(uid.UID(instance.syntax)).as_array(
                encapsulate([stream]),
                decoding_plugin=_DECODERS[instance.syntax],
                raw=True,
                **layout,
            )
    except (RuntimeError, ValueError):
        raise Damaged("its compressed pixels cannot be decoded") from None
    return frame


def _decode_jpeg(instance: Instance, stream: bytes, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Not through pydicom: it lacks JPEG XL, and its GDCM aborts the process on a damaged JPEG."""
    from imagecodecs import jpeg8_decode, jpegxl_decode

    try:
        if instance.syntax in uid.JPEGTransferSyntaxes:
            frame = jpeg8_decode(stream)
        else:
            # Given its output, the decoder refuses a stream of another size before it allocates.
            unsigned = np.uint8 if stored_bits(instance) <= 8 else np.uint16
            frame = jpegxl_decode(stream, out=np.empty(instance.matrix, unsigned))
        return _without_spare_bits(instance, frame.reshape(instance.matrix).astype(dtype))
    except (RuntimeError, ValueError):
        raise Damaged("its compressed pixels cannot be decoded") from None


def _stream_matrix(stream: bytes) -> tuple[int, int] | None:
    """The rows and columns that a JPEG, JPEG-LS or JPEG 2000 stream states."""
    try:
        if stream.startswith(b"\xff\xd8"):
            at = 2
            while stream[at + 1] not in _START_OF_FRAME:
                filler = stream[at + 1] == 0xFF
                at += 1 if filler else 2 + int.from_bytes(stream[at + 2 : at + 4])
            rows, columns = struct.unpack_from(">HH", stream, at + 5)
            return rows, columns
        at = stream.index(b"\xff\x4f\xff\x51")
        right, bottom, left, top = struct.unpack_from(">4L", stream, at + 8)
        return bottom - top, right - left
    except (IndexError, ValueError, struct.error):
        return None
