"""Images and label maps from NIfTI, NRRD and the other formats that SimpleITK reads."""

from __future__ import annotations

import gzip
import math
import os
import re
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from radscore.errors import Refusal
from radscore.features.limits import MAX_IMAGE_VOXELS
from radscore.volume import Grid, Volume


def is_dicom(path: Path) -> bool:
    """Whether this is a folder, or a file that SimpleITK takes for DICOM or does not know."""
    if not path.exists():
        raise Refusal(f"{path} does not exist.")
    if path.is_dir():
        return True
    named = path.name.lower().removesuffix(".gz").endswith((".nii", ".nrrd", ".nhdr", ".mha"))
    return not named and sitk.ImageFileReader.GetImageIOFromFileName(path) in ("", "GDCMImageIO")


def read_image(source: Path | sitk.Image) -> tuple[Volume, bool]:
    """The image, and whether it has two dimensions; it is then held as one slice."""
    image = _open(source)
    if image.GetNumberOfComponentsPerPixel() > 1 or "complex" in image.GetPixelIDTypeAsString():
        raise Refusal("The image has several values in each voxel. Save the one to be measured.")
    return _volume(image, _pixels(image)), image.GetDimension() == 2


def read_labels(source: Path | sitk.Image, channel: int) -> tuple[Volume, dict[int, str]]:
    """One layer of a label map, and the names that 3D Slicer gave to its labels."""
    image = _open(source)
    layers = image.GetNumberOfComponentsPerPixel()
    if channel >= layers:
        raise Refusal(f"label_channel is {channel}, and the mask's last layer is {layers - 1}.")
    pixels = _pixels(image)
    tags = {key: image.GetMetaData(key) for key in image.GetMetaDataKeys() if "Segment" in key}
    names = {
        int(label): tags[f"{match[1]}Name"]
        for key, label in tags.items()
        if (match := re.fullmatch(r"(Segment\d+_)LabelValue", key))
        and label.isdecimal()
        and f"{match[1]}Name" in tags
        and tags.get(f"{match[1]}Layer", "0") == str(channel)
    }
    return _volume(image, pixels[..., channel] if layers > 1 else pixels), names


def _open(source: Path | sitk.Image) -> sitk.Image:
    if isinstance(source, Path):
        reader = sitk.ImageFileReader()
        reader.SetFileName(str(source))
        try:
            reader.ReadImageInformation()
            if math.prod(reader.GetSize()) > MAX_IMAGE_VOXELS:
                raise Refusal(f"{source} is over the limit of {MAX_IMAGE_VOXELS:,} voxels.")
            with ThreadPoolExecutor(1) as pool:
                checked = pool.submit(_completeness_check(source, reader))
                whole = reader.Execute()
                checked.result()
            source = whole
        except (RuntimeError, OSError, EOFError, zlib.error) as error:
            reason = str(error).strip().splitlines()[-1].split("): ")[-1]
            raise Refusal(f"{source} cannot be read as an image: {reason}") from None
    if not isinstance(source, sitk.Image):
        raise Refusal(f"Expected a path or a SimpleITK image, not {type(source).__name__}.")
    if math.prod(source.GetSize()[3:]) > 1:
        raise Refusal("The image is a series of volumes. Save the one to be measured.")
    extra = source.GetDimension() - 3
    image: sitk.Image = source[(slice(None),) * 3 + (0,) * extra] if extra > 0 else source
    return image


def _completeness_check(path: Path, reader: sitk.ImageFileReader) -> Callable[[], None]:
    """ITK reads damaged files of two formats without an error, and makes up the missing voxels."""
    kind = sitk.ImageFileReader.GetImageIOFromFileName(path)
    if kind != "NiftiImageIO":
        return partial(_check_metaimage, path) if kind == "MetaImageIO" else lambda: None
    axes = range(1, int(reader.GetMetaData("dim[0]")) + 1)
    voxels = math.prod(int(reader.GetMetaData(f"dim[{axis}]")) for axis in axes)
    start = int(float(reader.GetMetaData("vox_offset")))
    return partial(_check_nifti, path, start + voxels * int(reader.GetMetaData("bitpix")) // 8)


def _check_nifti(path: Path, length: int) -> None:
    if ".hdr" in path.suffixes[-2:]:
        path = path.with_name(f"{path.name.rpartition('.hdr')[0]}.img")
        path = path if path.exists() else path.with_suffix(".img.gz")
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        file.seek(length - 1)
        # Reading past the end has gzip compare its checksum.
        if not file.read(2):
            raise EOFError("the file is cut short")


def _check_metaimage(path: Path) -> None:
    with path.open("rb") as file:
        header: dict[bytes, bytes] = {}
        while b"ElementDataFile" not in header and (line := file.readline()):
            key, _, value = line.partition(b"=")
            header[key.strip()] = value.strip()
        if header.get(b"CompressedData", b"").lower() != b"true":
            return
        name = os.fsdecode(header[b"ElementDataFile"])
        packed = file.read() if name.upper() == "LOCAL" else (path.parent / name).read_bytes()
    # In pieces, so that little is held at once; with either zlib's header or gzip's.
    stream = zlib.decompressobj(zlib.MAX_WBITS + 32)
    for start in range(0, len(packed), 65536):
        stream.decompress(packed[start : start + 65536])
    if not stream.eof:
        raise EOFError("the file is cut short")


class _Pixels:
    """Lends NumPy an image's memory, and keeps the image alive for as long as that is used."""

    def __init__(self, image: sitk.Image) -> None:
        self.image = image
        self.__array_interface__ = sitk.GetArrayViewFromImage(image).__array_interface__


def _pixels(image: sitk.Image) -> NDArray[Any]:
    return np.asarray(_Pixels(image))


def _volume(image: sitk.Image, pixels: NDArray[Any]) -> Volume:
    size, spacing, origin = image.GetSize(), image.GetSpacing(), image.GetOrigin()
    if image.GetDimension() == 3:
        return Volume(pixels, Grid(size, spacing, origin, image.GetDirection()))
    a, b, c, d = image.GetDirection()
    direction = (a, b, 0.0, c, d, 0.0, 0.0, 0.0, 1.0)
    return Volume(pixels[None], Grid((*size, 1), (*spacing, 1.0), (*origin, 0.0), direction))
