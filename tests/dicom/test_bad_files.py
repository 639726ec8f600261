"""Broken files are refused by name, within a cap on time and memory, and spoil nothing else."""

import os
import struct
import subprocess
import sys
import zlib

import numpy as np
import pydicom
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import uid

from radscore.dicom.study import read_folder, read_studies
from radscore.errors import Incomplete, Refusal
from radscore.phantom.images import item
from radscore.volume import Grid
from support import dicom_writing as write
from support.dicom_cases import case_of, only_mask
from support.dicom_writing import assert_same, box, change, noise, read, rtstruct, save, seg, series

WIDE = Grid((48, 40, 6), (1.0, 1.0, 2.0))
UNDEFINED = b"\xff\xff\xff\xff"
SEQUENCE, ITEM = b"\x08\x00\x40\x11SQ\0\0" + UNDEFINED, b"\xfe\xff\x00\xe0"
# The caps are on what reading adds to an interpreter that has its libraries loaded.
CAPPED = """
import resource, sys
from radscore.dicom.study import read_folder
from radscore.errors import Refusal

with open("/proc/self/statm") as status:
    memory = int(status.read().split()[0]) * resource.getpagesize() + 400 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
seconds = int(resource.getrusage(resource.RUSAGE_SELF).ru_utime) + 20
resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
study = read_folder(sys.argv[1])
for each in study.set_aside:
    print(each.reason)
for stack in study.stacks:
    try:
        print(stack.load().digest)
    except Refusal as refusal:
        print(refusal)
"""


def bytes_of(dataset, folder):
    (path,) = save([dataset], folder)
    return path.read_bytes()


def meta_header(data):
    return data[: 144 + int.from_bytes(data[140:144], "little")]


def broken_files(scratch):
    def other(**attributes):
        return bytes_of(series(number=2, **attributes)[0], scratch)

    def stream_claims_more(image):
        data = bytes_of(write.transcoded(image, uid.JPEG2000Lossless), scratch)
        return data.replace(struct.pack(">2L", 48, 40), struct.pack(">2L", 60_000, 60_000))

    whole = other()
    start = meta_header(whole)
    deflated = bytes_of(write.transcoded(series(number=2)[0], write.NATIVE[2]), scratch)
    packer = zlib.compressobj(wbits=-15)
    block = packer.compress(bytes(2**24)) + packer.flush(zlib.Z_FULL_FLUSH)
    claims = list(map(stream_claims_more, series(noise(grid=WIDE), number=3)))
    return {
        "empty": (b"", "is not a DICOM file"),
        "text": (b"patient,outcome\n" * 50, "is not a DICOM file"),
        "random": (start + np.random.default_rng(0).bytes(5000), "cannot be read"),
        "zeros": (start + bytes(30_000_000), "over 10,000 attributes"),
        "cut-header": (whole[:600], "cannot be read"),
        "cut-pixels": (whole[:-40], "cut short"),
        "cut-deflated": (deflated[:-40], "cut short"),
        "long-element": (start + b"\x09\x00\x10\x10OB\0\0\xf0\xff\xff\xff", "claims more data"),
        "deep": (start + (SEQUENCE + ITEM + UNDEFINED) * 5000, "nested over 32 deep"),
        "many-items": (
            start + SEQUENCE + (ITEM + bytes(4)) * 600_000,
            "over 500,000 sequence items",
        ),
        "inflates": (meta_header(deflated) + block * 200, "inflates to over"),
        "matrix": (other(Rows=65535, Columns=65535), "claims 1 frames of 65535 x 65535"),
        "frames": (other(NumberOfFrames=2**31 - 1), "claims 2,147,483,647 frames"),
        "no-frames": (other(NumberOfFrames=0), "claims 0 frames"),
        "slope": (other(RescaleSlope=1e308), "RescaleIntercept is out of range"),
        "more-rows": (other(Rows=4000), "cut short"),
        "spacing": (other(PixelSpacing=[0, 1e9]), "no valid Pixel Spacing"),
        "position": (other(ImagePositionPatient=[0, 0, 1e300]), "no valid Image Position"),
        "orientation": (other(ImageOrientationPatient=[1, 0, 0, 1, 0, 0]), "not two perpendicular"),
        "stream": (claims[0], "do not have the size that its header states"),
        "stream-2": (claims[1], None),
    }


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits on memory")
def test_broken_files_beside_good_ones_under_a_cap(tmp_path):
    folder, broken = tmp_path / "study", broken_files(tmp_path)
    save(series(), folder)
    for name, (data, _) in broken.items():
        (folder / name).write_bytes(data)
    os.mkfifo(folder / "pipe")
    (folder / "loop").symlink_to(folder)
    (folder / "dangling").symlink_to(tmp_path / "nothing")
    lines = subprocess.check_output([sys.executable, "-c", CAPPED, folder], text=True).splitlines()
    assert noise().digest in lines
    for name, (_, reason) in {
        **broken,
        "pipe": (b"", "not a DICOM"),
        "dangling": (b"", "No such"),
    }.items():
        assert reason is None or any(it.startswith(f"{name} ") and reason in it for it in lines), (
            name
        )


def test_a_folder_without_dicom_names_the_cause(tmp_path):
    (tmp_path / "notes.txt").write_text("Not an image.")
    with pytest.raises(
        Refusal, match=r"holds no CT or MR images .* notes\.txt is not a DICOM file"
    ):
        read_folder(tmp_path)


@pytest.mark.parametrize("writer", [seg, rtstruct])
def test_a_mask_cut_anywhere_is_never_partly_read(tmp_path, writer):
    images = series()
    *paths, mask = save([*images, writer(box(), images)], tmp_path)
    whole, refused = mask.read_bytes(), 0
    for length in range(0, len(whole), 23):
        mask.write_bytes(whole[:length])
        try:
            assert_same(only_mask(case_of(read_studies([*paths, mask])[0])), box())
        except Refusal:
            refused += 1
    assert refused >= len(whole) // 23 - 1


@pytest.mark.parametrize("lost_bytes", [10, 450])
def test_a_damaged_end_slice_is_missed_until_a_whole_copy_comes(tmp_path, lost_bytes):
    images = series()
    paths = save(images, tmp_path)
    paths[-1].write_bytes(paths[-1].read_bytes()[:-lost_bytes])
    with pytest.raises(Incomplete, match=f"lacks a slice. {paths[-1].name} cannot be read"):
        read_folder(tmp_path).stacks[0].load()
    save(images[-1:], tmp_path)
    assert read_folder(tmp_path).stacks[0].load().digest == noise().digest


def test_a_damaged_sequence_sets_only_its_own_file_aside(tmp_path):
    damaged = series(number=2, ContrastBolusAgentSequence=[item(CodeMeaning="Agent")])[0]
    *_, path = save([*series(), damaged], tmp_path)
    path.write_bytes(path.read_bytes().replace(ITEM, b"junk"))
    study = read_folder(tmp_path)
    assert [stack.load().digest for stack in study.stacks] == [noise().digest]
    assert "malformed" in study.set_aside[0].reason


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    images, mask = series(noise(grid=WIDE)), box(grid=WIDE)
    enhanced = write.multiframe(images)
    ways = [
        [rtstruct(mask, images), *images],
        [seg(mask, images), *images],
        [write.transcoded(seg(mask, images, "LABELMAP"), uid.RLELossless), *images],
        [*images, seg(mask, images)],
        *([write.transcoded(enhanced, it), seg(mask, [enhanced])] for it in write.SYNTAXES),
    ]
    return [save(datasets, folder) for datasets in ways]


@settings(max_examples=300)
@given(seed=st.integers(0, 2**32))
def test_random_damage_ends_in_a_case_or_a_refusal(studies, seed):
    random = np.random.default_rng(seed)
    first, *others = studies[random.integers(len(studies))]
    data = np.frombuffer(first.read_bytes(), np.uint8).copy()
    count = random.integers(1, 6)
    data[random.integers(132, min(len(data), 4000), count)] = random.integers(0, 256, count)
    damaged = first.with_suffix(".damaged")
    damaged.write_bytes(data)
    for study in read_studies([damaged, *others]):
        try:
            outcome = case_of(study).lesions
        except Refusal as refusal:
            outcome = str(refusal)
        assert outcome


def test_no_damage_to_a_jpeg_header_ends_the_process(tmp_path, program):
    first, second = write.by_dcmtk(save(series()[:2], tmp_path), uid.JPEGLosslessSV1, program)
    whole, refused = first.read_bytes(), 0
    start = whole.index(b"\xff\xd8")
    for at in range(start, start + 80):
        first.write_bytes(whole[:at] + bytes([whole[at] ^ 0x21]) + whole[at + 1 :])
        try:
            read_studies([first, second])[0].stacks[0].load()
        except Refusal:
            refused += 1
    assert refused > 20


def test_patients_are_never_combined(tmp_path):
    images = series()
    mixed = [change(image, PatientID="OTHER") for image in series()[3:]]
    study = read([*images[:3], *mixed, seg(box(), images)], tmp_path)
    assert [len(stack.slices) for stack in study.stacks] == [3, 3]
    for attempt in (lambda: case_of(study), lambda: read_folder(tmp_path)):
        with pytest.raises(Refusal, match="different patient IDs"):
            attempt()


def test_a_contour_of_another_patient_stops_scoring(tmp_path):
    images = series(PatientBirthDate="19700101")
    for identity, what in (
        ({"PatientID": "X"}, "patient IDs"),
        ({"PatientBirthDate": "19710101"}, "birth dates"),
    ):
        with pytest.raises(Refusal, match=f"different {what}"):
            case_of(read([*images, seg(box(), images, **identity)], tmp_path))


def test_a_folder_with_two_studies_is_refused(tmp_path):
    save(series() + series(StudyInstanceUID="1.2.3", PatientID="OTHER"), tmp_path)
    with pytest.raises(Refusal, match="2 studies of 2 patients"):
        read_folder(tmp_path)


def test_a_report_in_the_study_is_set_aside(tmp_path):
    report = series(SOPClassUID=uid.Comprehensive3DSRStorage, PatientID="FORMER", PixelData=None)[0]
    study = read([report, *series()], tmp_path)
    assert study.conflict is None
    assert "Comprehensive 3D SR" in study.set_aside[0].reason


@pytest.mark.parametrize("syntax", write.NATIVE[:2])
@pytest.mark.parametrize(
    ("charset", "name"),
    [
        ("ISO_IR 100", "Müller^Jörg"),
        ("ISO_IR 144", "Иванов^Пётр"),
        ("GB18030", "Wang^XiaoDong=王^小东"),
        (["", "ISO 2022 IR 87"], "Yamada^Tarou=山田^太郎"),
    ],
)
def test_names_and_labels_in_any_character_set(tmp_path, charset, name, syntax):
    images, label = series(SpecificCharacterSet=charset, PatientName=name), name[-2:]
    datasets = [*images, seg({label: box()}, images, SpecificCharacterSet=charset)]
    study = read([write.transcoded(it, syntax) for it in datasets], tmp_path)
    assert isinstance(study.header, pydicom.Dataset)
    assert study.header.PatientName == name
    assert case_of(study, label).lesions[0].label == label
