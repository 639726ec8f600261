"""A corrected mask replaces the older one, and a copy changes nothing."""

import itertools

import pytest
from pydicom import uid

from radscore.dicom.study import read_folder, read_studies
from radscore.errors import Incomplete, Refusal
from support import dicom_writing as write
from support.dicom_cases import case_of, only_mask
from support.dicom_writing import assert_same, box, read, rtstruct, save, seg, series

OLD, NEW, FAR = box(), box(x=(3, 8)), box(x=(10, 13))
LATER = {"ContentTime": "130000"}


@pytest.fixture
def images():
    return series()


@pytest.fixture
def scored(tmp_path, images):
    def masks(*files, **options):
        case = case_of(read([*images, *files], tmp_path), "Lesion*", **options)
        return {it.label: it.masks["lesion", "image"].digest for it in case.lesions}

    return masks


@pytest.mark.parametrize(
    "shared", [(), ("SeriesInstanceUID",), ("SeriesInstanceUID", "SOPInstanceUID")]
)
def test_the_newest_wins_in_any_order_of_arrival(images, scored, shared):
    old = seg(OLD, images)
    new = seg(NEW, images, **LATER, **{keyword: old.get(keyword) for keyword in shared})
    for files in itertools.permutations([old, new, old]):
        assert scored(*files) == {"Lesion": NEW.digest}


def test_with_one_uid_and_one_time_the_first_arrival_of_each_content_decides(
    tmp_path, images, scored
):
    old = seg(OLD, images, "FRACTIONAL")
    new = seg(NEW, images, SOPInstanceUID=old.SOPInstanceUID)
    assert scored(old, new, write.transcoded(old, uid.RLELossless)) == {"Lesion": NEW.digest}
    with pytest.raises(Refusal, match="do not say which is newer"):
        case_of(read_folder(tmp_path))


def test_a_structure_set_can_correct_a_seg_and_rename_it(images, scored):
    new = rtstruct({"Lesion v2": NEW}, images, StructureSetTime="130000")
    assert scored(seg(OLD, images), new) == {"Lesion v2": NEW.digest}


@pytest.mark.parametrize(
    ("label", "mask", "doubted"),
    [
        ("Corrected lesion", box(x=(3, 6)), True),
        ("Segment 1", NEW, True),
        ("Oedema", box(x=(0, 12)), False),
        ("Second lesion", FAR, False),
        ("Copy of Lesion", OLD, False),
    ],
)
def test_a_correction_under_a_label_that_is_not_read_does_not_leave_the_old_score(
    images, scored, label, mask, doubted
):
    old, other = seg(OLD, images), seg({label: mask}, images, **LATER)
    if doubted:
        with pytest.raises(Refusal, match=f'"{label}".* may be a correction of "Lesion"'):
            scored(old, other)
    else:
        assert scored(old, other) == {"Lesion": OLD.digest}
    assert scored(old, other, seg(NEW, images, ContentTime="140000")) == {"Lesion": NEW.digest}


def test_a_renamed_correction_is_known_by_its_tracking_uid(images, scored):
    files = seg(OLD, images), seg({"Organ": FAR}, images, **LATER)
    for file in files:
        file.SegmentSequence[0].TrackingUID = "2.25.1"
    with pytest.raises(Refusal, match="may be a correction"):
        scored(*files)


def test_another_of_the_models_regions_is_no_correction(images, scored):
    regions = {"lesion": {"segments": ["Lesion"]}, "oedema": {"segments": ["*oedema"]}}
    files = seg(OLD, images), seg({"Lesion oedema": NEW}, images, **LATER)
    assert scored(*files, regions=regions) == {"Lesion": OLD.digest}


def test_a_named_predecessor_is_replaced(images, scored):
    old = rtstruct(OLD, images)
    new = rtstruct({"Lesion 2": FAR}, images, PredecessorStructureSetSequence=[write.cite(old)])
    assert scored(new, old) == {"Lesion 2": FAR.digest}


def test_time_zones_count(images, scored):
    old = seg(OLD, images, **LATER, TimezoneOffsetFromUTC="+0200")
    assert scored(old, seg(NEW, images, TimezoneOffsetFromUTC="+0000")) == {"Lesion": NEW.digest}


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        ({}, "do not say which is newer"),
        ({"ContentDate": None}, "do not say which is newer"),
        ({**LATER, "ContentCreatorName": "Reader^Two"}, "have different authors"),
    ],
)
def test_a_tie_or_a_second_author_needs_a_person(images, scored, attributes, cause):
    first, second = (
        seg(OLD, images, ContentCreatorName="Reader^One"),
        seg(NEW, images, **attributes),
    )
    with pytest.raises(Refusal, match=cause) as caught:
        scored(first, second)
    assert caught.type is Refusal


def test_a_tie_between_equal_masks_is_none_and_a_newer_mask_ends_one(images, scored):
    assert scored(seg(OLD, images), rtstruct(OLD, images)) == {"Lesion": OLD.digest}
    assert scored(seg(OLD, images), seg(FAR, images), seg(NEW, images, **LATER)) == {
        "Lesion": NEW.digest
    }


def test_a_deleted_lesion_stays_deleted(images, scored):
    both = seg({"Lesion 1": OLD, "Lesion 2": FAR, "Organ": NEW}, images)
    assert scored(both, seg({"Lesion 2": FAR}, images, **LATER)) == {"Lesion 2": FAR.digest}
    with pytest.raises(Refusal, match="no longer has a segment"):
        scored(both, seg({"Organ": NEW}, images, **LATER))


def test_one_file_for_each_lesion(images, scored):
    files = seg({"Lesion 1": OLD}, images), seg({"Lesion 2": FAR}, images, **LATER)
    assert scored(*files, seg({"Organ": OLD}, images, **LATER)) == {
        "Lesion 1": OLD.digest,
        "Lesion 2": FAR.digest,
    }


def test_an_unusable_correction_does_not_bring_back_the_old_mask(tmp_path, images):
    old = seg(OLD, images)
    others = [
        old,
        seg(NEW, images, ContentTime="110000"),
        seg({"Organ": NEW}, images, **LATER),
        seg(NEW, images, **LATER),
    ]
    good, damaged = save([*images, old], tmp_path), save(others, tmp_path)
    for path in damaged:
        path.write_bytes(path.read_bytes()[:-20])
    assert_same(only_mask(case_of(read_studies(good + damaged[:3])[0])), OLD)
    with pytest.raises(Incomplete, match=f"{damaged[3].name} cannot be read"):
        case_of(read_studies(good + damaged)[0])


def test_a_correction_that_fits_two_series_is_refused(images, scored):
    new = seg(NEW, images, **LATER, ReferencedSeriesSequence=None)
    with pytest.raises(Refusal, match="alike"):
        scored(*series(sequence="T2", number=2), seg(OLD, images), new)
