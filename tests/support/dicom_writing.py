"""Small DICOM objects, written in the many ways that scanners and contouring tools write them."""

import copy
import itertools
import os
import subprocess
import warnings
import zlib
from datetime import datetime

import imagecodecs
import numpy as np
import pydicom
from pydicom import uid
from pydicom.encaps import encapsulate
from scipy.spatial.transform import Rotation

from radscore.dicom.study import read_studies
from radscore.phantom.images import decimals, image_series, instance, item, seeded_uid
from radscore.phantom.masks import structure_set
from radscore.phantom.study import study_attributes
from radscore.volume import Grid, Volume

GRID = Grid((13, 11, 6), (0.75, 1.25, 2.5), (-20.0, 10.0, 35.0))
OBLIQUE = Grid(
    GRID.size,
    GRID.spacing,
    GRID.origin,
    tuple(Rotation.from_euler("xyz", (12, -17, 25), degrees=True).as_matrix().flat),
)
NOON = datetime(2020, 1, 1, 12)
LABEL_MAP = "1.2.840.10008.5.1.4.1.1.66.7"
JPEG_XL, ENCAPSULATED, DEFLATED_FRAMES = (
    uid.UID(f"1.2.840.10008.1.2.{end}") for end in ("4.110", "1.98", "8.1")
)
BY_DCMTK = {
    uid.JPEGLosslessSV1: ("dcmcjpeg", "+e1"),
    uid.JPEGLossless: ("dcmcjpeg", "+el"),
    uid.ExplicitVRBigEndian: ("dcmconv", "+tb"),
}
_ENCODERS = {
    uid.HTJ2KLossless: lambda frame: imagecodecs.htj2k_encode(frame, reversible=True),
    JPEG_XL: lambda frame: imagecodecs.jpegxl_encode(
        frame.view(f"u{frame.itemsize}"), lossless=True, effort=1
    ),
    ENCAPSULATED: lambda frame: frame.tobytes(),
    DEFLATED_FRAMES: lambda frame: zlib.compress(frame.tobytes(), wbits=-15),
}
NATIVE = [
    uid.ExplicitVRLittleEndian,
    uid.ImplicitVRLittleEndian,
    uid.DeflatedExplicitVRLittleEndian,
]
SYNTAXES = [*NATIVE, uid.RLELossless, uid.JPEGLSLossless, uid.JPEG2000Lossless, *_ENCODERS]
_counter = itertools.count()


def new_uid():
    return seeded_uid("test", next(_counter))


def noise(seed=0, grid=GRID):
    return Volume(np.random.default_rng(seed).integers(1, 900, grid.shape, np.int16), grid)


def box(z=(1, 4), y=(2, 7), x=(3, 9), grid=GRID):
    array = np.zeros(grid.shape, bool)
    array[slice(*z), slice(*y), slice(*x)] = True
    return Volume(array, grid)


def series(volume=None, sequence="T1", number=1, **attributes):
    """Every call gives new instances; those with the same sequence and number share a series."""
    images = image_series(volume or noise(), sequence, study_attributes(0), number)
    return [change(image, SOPInstanceUID=new_uid(), **attributes) for image in images]


def change(dataset, **attributes):
    """None removes an attribute."""
    for keyword, value in attributes.items():
        if value is None:
            dataset.pop(keyword, None)
        else:
            setattr(dataset, keyword, value)
    return dataset


def private(datasets, group, creator, offset, vr, value):
    for dataset in datasets:
        dataset.private_block(group, creator, create=True).add_new(offset, vr, value)
    return datasets


def pixels(image):
    return np.frombuffer(image.PixelData, "<i2").reshape(image.Rows, image.Columns)


def turned(volume, flips=(), swap=False):
    """The same voxels in the same places, stored with axes (0 is x) reversed or x and y swapped."""
    grid, array = volume.grid, np.flip(volume.array, [2 - axis for axis in flips])
    origin = grid.to_patient([grid.size[axis] - 1 if axis in flips else 0 for axis in range(3)])
    axes = np.reshape(grid.direction, (3, 3)) * [-1 if axis in flips else 1 for axis in range(3)]
    order = [1, 0, 2] if swap else [0, 1, 2]
    size, spacing = (tuple(values[axis] for axis in order) for values in (grid.size, grid.spacing))
    new = Grid(size, spacing, tuple(origin), tuple(axes[:, order].flat))
    return Volume(np.ascontiguousarray(array.transpose(0, 2, 1) if swap else array), new)


def in_patient_space(volume, reference):
    """The volume's values at the reference's voxels, whose centres it must share."""
    indices = np.indices(reference.grid.shape).reshape(3, -1)[::-1].T
    places = volume.grid.to_index(reference.grid.to_patient(indices))
    assert np.abs(places - places.round()).max() < 0.02
    assert places.round().min() >= 0
    return volume.array[tuple(places.round().astype(int).T[::-1])].reshape(reference.grid.shape)


def assert_same(volume, reference):
    assert volume.array.size == reference.array.size
    np.testing.assert_array_equal(in_patient_space(volume, reference), reference.array)


_GROUPS = {
    "PlanePositionSequence": {"ImagePositionPatient": None},
    "PlaneOrientationSequence": {"ImageOrientationPatient": None},
    "PixelMeasuresSequence": {"PixelSpacing": None, "SliceThickness": None},
    "PixelValueTransformationSequence": {"RescaleSlope": None, "RescaleIntercept": None},
    "MREchoSequence": {"EchoTime": "EffectiveEchoTime"},
    "MRTimingAndRelatedParametersSequence": {"RepetitionTime": None},
    "MRModifierSequence": {"InversionTime": "InversionTimes"},
    "MRDiffusionSequence": {"DiffusionBValue": None},
    "MRImageFrameTypeSequence": {"ImageType": "FrameType"},
    "FrameContentSequence": {"TemporalPositionIdentifier": "TemporalPositionIndex"},
}


def multiframe(images):
    """One enhanced object. What is equal in all frames goes into the shared groups."""
    dataset = copy.deepcopy(images[0])
    shared, frames = item(), [item() for _ in images]
    for group, keywords in _GROUPS.items():
        items = [
            item(**{new or old: image.get(old) for old, new in keywords.items() if old in image})
            for image in images
        ]
        if any(own != items[0] for own in items):
            for frame, own in zip(frames, items, strict=True):
                setattr(frame, group, [own])
        elif items[0]:
            setattr(shared, group, [items[0]])
        change(dataset, **dict.fromkeys(keywords))
    return change(
        dataset,
        SOPClassUID=f"{dataset.SOPClassUID}.1",
        SOPInstanceUID=new_uid(),
        NumberOfFrames=len(images),
        SharedFunctionalGroupsSequence=[shared],
        PerFrameFunctionalGroupsSequence=frames,
        PixelData=b"".join(image.PixelData for image in images),
    )


def cite(image):
    return item(
        ReferencedSOPClassUID=image.SOPClassUID, ReferencedSOPInstanceUID=image.SOPInstanceUID
    )


def seg(
    masks, images, kind="BINARY", *, sparse=True, numbers=None, order=1, level=255, **attributes
):
    """A SEG on the masks' own grid. It cites the images as a whole, not frame by frame."""
    masks = masks if isinstance(masks, dict) else {"Lesion": masks}
    grid, first = next(iter(masks.values())).grid, images[0]
    numbered = dict(zip(numbers or itertools.count(1), masks.values(), strict=False))
    described = [
        item(SegmentNumber=number, SegmentLabel=label)
        for number, label in zip(numbered, masks, strict=True)
    ]
    if kind == "LABELMAP":
        layers = {None: sum(number * mask.array for number, mask in numbered.items())}
        described.insert(0, item(SegmentNumber=0, SegmentLabel="Nothing"))
    else:
        scale = level if kind == "FRACTIONAL" else 1
        layers = {number: mask.array * scale for number, mask in numbered.items()}
    places = [
        (number, z)
        for number, layer in layers.items()
        for z in range(grid.size[2])
        if layer[z].any() or not sparse
    ][::order]
    frames = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=decimals(grid.to_patient((0, 0, z))))],
            SegmentIdentificationSequence=[item(ReferencedSegmentNumber=number)] if number else [],
        )
        for number, z in places
    ]
    data = np.array([layers[number][z] for number, z in places], np.uint8)
    measures = item(
        PixelSpacing=decimals(grid.spacing[1::-1]),
        SliceThickness=grid.spacing[2],
        SpacingBetweenSlices=grid.spacing[2],
    )
    orientation = item(ImageOrientationPatient=decimals(grid.direction[::3] + grid.direction[1::3]))
    bits = 1 if kind == "BINARY" else 8
    cited = item(
        SeriesInstanceUID=first.SeriesInstanceUID,
        ReferencedInstanceSequence=list(map(cite, images)),
    )
    dataset = instance(
        **{key: first.get(key) for key in ("PatientID", "StudyInstanceUID", "FrameOfReferenceUID")},
        SOPClassUID=LABEL_MAP if kind == "LABELMAP" else uid.SegmentationStorage,
        SOPInstanceUID=new_uid(),
        SeriesInstanceUID=new_uid(),
        SeriesDescription="Contours",
        Modality="SEG",
        ContentDate="20200101",
        ContentTime="120000",
        SegmentationType=kind,
        MaximumFractionalValue=255,
        SegmentSequence=described,
        ReferencedSeriesSequence=[cited],
        SharedFunctionalGroupsSequence=[
            item(PixelMeasuresSequence=[measures], PlaneOrientationSequence=[orientation])
        ],
        PerFrameFunctionalGroupsSequence=frames,
        NumberOfFrames=len(frames),
        Rows=grid.size[1],
        Columns=grid.size[0],
        SamplesPerPixel=1,
        PhotometricInterpretation="MONOCHROME2",
        BitsAllocated=bits,
        BitsStored=bits,
        HighBit=bits - 1,
        PixelRepresentation=0,
        PixelData=(np.packbits(data, bitorder="little") if bits == 1 else data).tobytes(),
    )
    return change(dataset, **attributes)


def rtstruct(masks, images, **attributes):
    masks = masks if isinstance(masks, dict) else {"Lesion": masks}
    return change(structure_set(masks, images, NOON), SOPInstanceUID=new_uid(), **attributes)


def outlined(polygons, images, grid=GRID):
    """An RTSTRUCT of (z, [(x, y), ...]) in the grid's indices, whose contours cite no image."""
    dataset = rtstruct(box(grid=grid), images)
    dataset.ROIContourSequence[0].ContourSequence = [
        item(
            ContourGeometricType="CLOSED_PLANAR",
            NumberOfContourPoints=len(points),
            ContourData=decimals(grid.to_patient([(x, y, z) for x, y in points]).flat),
        )
        for z, points in polygons
    ]
    return dataset


def transcoded(dataset, syntax):
    dataset = copy.deepcopy(dataset)
    if syntax in _ENCODERS:
        frames = dataset.pixel_array.reshape(-1, dataset.Rows, dataset.Columns)
        dataset.PixelData = encapsulate([bytes(_ENCODERS[syntax](frame)) for frame in frames])
        dataset["PixelData"].VR, dataset["PixelData"].is_undefined_length = "OB", True
    elif syntax not in NATIVE:
        plugin = "pydicom" if syntax == uid.RLELossless else ""
        dataset.compress(syntax, encoding_plugin=plugin, generate_instance_uid=False)
    dataset.file_meta.TransferSyntaxUID = syntax
    return dataset


def save(datasets, folder):
    """Under names that say nothing, and with file times in the order given."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for dataset in datasets:
        number = next(_counter)
        paths.append(folder / f"{zlib.crc32(b'%d' % number):08x}")
        meta, dataset.preamble = dataset.file_meta, bytes(128)
        meta.MediaStorageSOPClassUID = dataset.SOPClassUID
        meta.MediaStorageSOPInstanceUID = dataset.SOPInstanceUID
        meta.FileMetaInformationGroupLength = 0
        implicit = meta.TransferSyntaxUID == uid.ImplicitVRLittleEndian
        with warnings.catch_warnings(action="ignore"):
            pydicom.dcmwrite(
                paths[-1], dataset, implicit_vr=implicit, little_endian=True, force_encoding=True
            )
        os.utime(paths[-1], (1e9 + number, 1e9 + number))
    return paths


def by_dcmtk(paths, syntax, program):
    name, option = BY_DCMTK[syntax]
    for path in paths:
        subprocess.run([program(name), option, path, path], check=True)
    return paths


def read(datasets, folder, rules=None):
    (study,) = read_studies(sorted(save(datasets, folder)), rules)
    return study
