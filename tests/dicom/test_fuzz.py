"""Whatever an attribute or a contour holds, the outcome is a right value or a refusal."""

import copy
import os
import struct
from io import BytesIO

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import uid
from pydicom.charset import python_encoding
from pydicom.dataelem import DataElement, RawDataElement
from pydicom.filewriter import dcmwrite
from pydicom.tag import Tag
from skimage.measure import points_in_poly

from radscore.dicom.fields import Damaged, Fields, Parser
from radscore.dicom.study import read_studies
from radscore.errors import Refusal
from support import dicom_writing as write
from support.dicom_cases import case_of
from support.dicom_writing import GRID, box, read, rtstruct, save, seg, series

EFFORT = int(os.environ.get("RADSCORE_FUZZ_EFFORT", 1))
TEXTS = """0 -1 1 2 0.5 8 16 64 1e-300 1e18 1e308 -1e308 nan inf 99999999999999999999 1\\2 \\ 1,5 x
0\\0\\0 1e308\\1e308\\1e308 0\\0\\0\\0\\0\\0 0\\1\\0\\0\\0\\1 99999\\0\\0 -99999\\-99999\\0 100\\100
0.001\\0.001 00000000 99991231 256161 +9999 LABELMAP FRACTIONAL CT MR \x1b$B \xff\xfe"""
VALUES = [
    *(it.encode("latin-1") for it in TEXTS.split()),
    *(struct.pack("<H", it) for it in (0, 1, 2, 8, 12, 32, 0x8000, 0xFFFF)),
    *(struct.pack("<d", it) for it in (np.nan, 1e308, -5.0)),
    b"",
    b"\xfe\xff\x00\xe0\4\0\0\0\x20\0\x32\0",
]
ABSENT = """RescaleSlope RescaleIntercept PixelPaddingValue PixelPaddingRangeLimit NumberOfFrames
SpacingBetweenSlices DiffusionBValue AcquisitionTime ContrastBolusStartTime InversionTime
ContrastBolusAgentSequence TimezoneOffsetFromUTC PredecessorStructureSetSequence
ReferencedFrameNumber SourceImageSequence DerivationImageSequence MRDiffusionSequence"""


@pytest.fixture(scope="module")
def ways(tmp_path_factory):
    """For each way of writing a study, the data sets to spoil and the files beside them."""
    folder = tmp_path_factory.mktemp("whole")
    mr, ct = series(), series(sequence="CT-VENOUS")
    enhanced = write.multiframe(mr)
    parts = [
        *(([seg(box(), mr, kind)], mr) for kind in ("BINARY", "FRACTIONAL", "LABELMAP")),
        ([rtstruct(box(), mr)], mr),
        ([enhanced], [seg(box(), [enhanced])]),
        (mr, [rtstruct(box(), mr)]),
        (ct, [seg(box(), ct)]),
        (ct[:1], [*ct[1:], seg(box(), ct)]),
        ([rtstruct(box(z=(1, 3)), mr)], [*mr, seg(box(), mr)]),
    ]
    return folder, [(spoilt, save(others, folder)) for spoilt, others in parts]


def places(dataset):
    yield from (
        (dataset, Tag(keyword))
        for keyword in ABSENT.split()[:: 1 if "SOPClassUID" in dataset else 4]
    )
    for element in dataset:
        if element.keyword != "SpecificCharacterSet":
            yield dataset, element.tag
        for item in element.value[:2] if element.VR == "SQ" else ():
            yield from places(item)


def spoil(dataset, random):
    found = list(places(dataset))
    if "PixelData" in dataset:
        # Or pydicom would work it out from attributes that may be spoilt.
        dataset["PixelData"].VR = "OB"
    for _ in range(random.integers(1, 4)):
        owner, tag = found[random.integers(len(found))]
        if random.random() < 0.15:
            owner.pop(tag, None)
        else:
            owner[tag] = DataElement(tag, "OB", VALUES[random.integers(len(VALUES))])


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=250 * EFFORT)
@given(seed=st.integers(0, 2**32))
def test_any_value_in_any_attribute_ends_in_a_case_or_a_refusal(ways, seed):
    folder, studies = ways
    datasets, others = studies[seed % len(studies)]
    paths = [folder / f"spoilt-{number}" for number in range(len(datasets))]
    for dataset, path in zip(copy.deepcopy(datasets), paths, strict=True):
        spoil(dataset, np.random.default_rng(seed))
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
        dcmwrite(path, dataset, implicit_vr=True, little_endian=True, force_encoding=True)
    for study in read_studies([*paths, *others]):
        try:
            case = case_of(study)
        except Refusal as refusal:
            outcome = str(refusal)
        else:
            assert np.isfinite(case.images["image"].array).all()
            outcome = case.stacks["image"].slice_thickness > 0 and case.lesions
        assert outcome


@settings(max_examples=300 * EFFORT)
@given(
    st.lists(
        st.sampled_from(
            [
                *(b"\x08\0\x40\x11", b"\x20\0\x32\0", b"\x08\0\5\0", b"SQ\0\0", b"UN\0\0", b"DS"),
                *(b"\xfe\xff\0\xe0", b"\xfe\xff\x0d\xe0", b"\xfe\xff\xdd\xe0", b"OB\0\0", b"CS"),
                *(b"\xff\xff\xff\xff", bytes(4), b"\x08\0\0\0", b"\4\0", b"1\\2 "),
            ]
        )
        | st.binary(max_size=4),
        max_size=30,
    ).map(b"".join),
    st.booleans(),
    st.booleans(),
)
def test_any_bytes_are_parsed_or_called_damaged(data, implicit, little):
    fields = Fields(implicit, little)
    try:
        Parser(BytesIO(data), len(data)).read_fields(fields, None)
        fields.items("ReferencedImageSequence", "ReferencedImageSequence")
    except Damaged:
        return
    assert np.isfinite(fields.numbers("ImagePositionPatient")).all()
    assert sum(len(it.value or b"") for it in fields.elements.values()) <= len(data)


@settings(max_examples=200 * EFFORT)
@given(
    st.lists(st.sampled_from([*python_encoding, "hex", "idna", "a\0b"]) | st.text(), max_size=3),
    st.lists(st.sampled_from([b"\x1b$B", b"\x1b(B", b"\x1b$)C", b"^"]) | st.binary(max_size=5)),
)
def test_any_text_is_read_in_any_character_set(charset, pieces):
    raw, tag = b"".join(pieces), Tag("SeriesDescription")
    element = RawDataElement(tag, "LO", len(raw), raw, 0, True, True)
    fields = Fields(charset=tuple(charset), elements={tag: element})
    assert fields.text("SeriesDescription").encode().decode() == fields.text("SeriesDescription")
    assert tag in fields.to_dataset()


@settings(max_examples=60 * EFFORT)
@given(seed=st.integers(0, 2**32))
def test_any_polygons_are_filled_by_the_even_odd_rule(tmp_path_factory, seed):
    random, images = np.random.default_rng(seed), series()
    polygons = [
        random.uniform(-0.5, np.subtract(GRID.size[:2], 0.5), (random.integers(3, 12), 2))
        for _ in range(random.integers(1, 4))
    ]
    contours = write.outlined([(2, it) for it in polygons], images)
    (segment,) = read([contours], tmp_path_factory.mktemp("polygons")).segments
    centres = np.argwhere(np.ones(GRID.shape[1:]))[:, ::-1]
    expected = sum(points_in_poly(centres, it).astype(int) for it in polygons) % 2
    np.testing.assert_array_equal(segment.mask_on(GRID).array[2].ravel(), expected)
