"""Which stacks and lesions a model takes, and what it says when it cannot."""

import numpy as np
import pytest

from radscore.case.select import select_stacks
from radscore.errors import Incomplete, Refusal
from radscore.model.imaging import Imaging
from radscore.model.scope import Scope
from radscore.volume import Grid, Volume
from support.dicom_cases import case_of
from support.dicom_writing import GRID, box, change, noise, read, rtstruct, seg, series

LONG = Grid((40, 11, 6), GRID.spacing, GRID.origin)
LEFT, RIGHT = box(x=(2, 8), grid=LONG), box(x=(30, 34), grid=LONG)
BESIDE_LEFT = box(x=(8, 12), grid=LONG)
TWO = {"t1": {"sequence": "T1"}, "t2": {"sequence": "T2"}}
WITH_OEDEMA = {"lesion": {"segments": ["L*"]}, "oedema": {"segments": ["O*"], "optional": True}}


@pytest.fixture
def t1():
    return series(noise(0, LONG))


@pytest.fixture
def t2():
    return series(noise(1, LONG), "T2", 2)


def tracked(dataset, *uids):
    for segment, uid in zip(dataset.SegmentSequence, uids, strict=True):
        change(segment, TrackingUID=uid)
    return dataset


def test_every_misfit_is_listed(tmp_path, t1):
    scope = {"modality": "CT", "body_parts": ["NECK"], "slice_thickness_mm": {"min": 0.5, "max": 2}}
    with pytest.raises(Refusal) as caught:
        case_of(read([*t1, seg(LEFT, t1)], tmp_path), scope=scope)
    assert caught.type is Refusal
    for part in ("is for CT", "is for NECK", "shows ABDOMEN", "are 2.5 mm thick"):
        assert part in str(caught.value)


def test_what_may_still_come_is_incomplete(tmp_path, t1, t2):
    steps = [
        (t1[:3] + t1[4:], r"has a gap.*needs T2.*no SEG or RTSTRUCT"),
        (t1 + t2, "no SEG or RTSTRUCT"),
        (
            [*t1, *t2, seg({"Liver": LEFT}, t1)],
            'needs a segment "Lesion", and the study has "Liver"',
        ),
        ([*t1, *t2, seg(LEFT, t1)], "drawn on series 1 .* needs it on series 2"),
    ]
    for datasets, message in steps:
        with pytest.raises(Incomplete, match=message):
            case_of(read(datasets, tmp_path), "Lesion", images=TWO)


def test_another_body_part_is_refused_without_waiting(tmp_path, t1):
    with pytest.raises(Refusal, match=r"is for BRAIN.* needs T2") as caught:
        case_of(
            read(t1, tmp_path),
            scope={"body_parts": ["brain"]},
            images={"image": {"sequence": "T2"}},
        )
    assert caught.type is Refusal


def test_the_plane_is_part_of_the_choice(tmp_path, t1):
    with pytest.raises(Incomplete, match=r"needs sagittal T1, .* axial T1"):
        case_of(
            read([*t1, seg(LEFT, t1)], tmp_path),
            images={"image": {"sequence": "T1", "plane": "sagittal"}},
        )


def test_stacks_are_known_before_any_contour(tmp_path, t1, t2):
    again = series(noise(1, LONG), "T2", 7)
    stacks = select_stacks(read(t1 + t2 + again, tmp_path), Scope(), Imaging(images=TWO))
    assert {name: stack.first.text("SeriesNumber") for name, stack in stacks.items()} == {
        "t1": "1",
        "t2": "2",
    }


def test_each_lesion_or_the_largest(tmp_path, t1):
    study = read([*t1, seg({"L small": RIGHT, "L large": LEFT}, t1)], tmp_path)
    each = case_of(study, "L*", scope={"lesion_volume_ml": {"min": 0.2, "max": 9}}).lesions
    assert [it.volume_ml for it in each] == pytest.approx([90 * GRID.voxel_ml, 60 * GRID.voxel_ml])
    assert each[0].refusal is None
    assert "lesions of 0.2 to 9 ml" in each[1].refusal
    assert [it.label for it in case_of(study, "L*", lesions="largest").lesions] == ["L large"]


def test_two_largest_lesions_are_refused(tmp_path, t1):
    study = read([*t1, seg({"L1": RIGHT, "L2": box(x=(2, 6), grid=LONG)}, t1)], tmp_path)
    with pytest.raises(Refusal, match="are the same size"):
        case_of(study, "L*", lesions="largest")


def test_two_lesions_under_one_label(tmp_path, t1):
    dataset = seg({"Lesion": LEFT, "Other": RIGHT}, t1)
    dataset.SegmentSequence[1].SegmentLabel = "Lesion"
    labels = [it.label for it in case_of(read([*t1, dataset], tmp_path)).lesions]
    assert labels == ["Lesion (segment 1)", "Lesion (segment 2)"]


def test_empty_and_uninterpolated_contours_are_refused(tmp_path, t1):
    striped = LEFT.array[[1, 0, 1, 0, 1, 0]]
    masks = {"L1": Volume(striped & False, LONG), "L2": Volume(striped, LONG)}
    empty, sparse = case_of(read([*t1, rtstruct(masks, t1)], tmp_path), "L*").lesions
    assert "is empty" in empty.refusal
    assert "interpolate" in sparse.refusal


@pytest.mark.parametrize(
    ("widths", "skipped"),
    [
        ([4, 8, 0, 8, 4], 1),
        ([8, 8, 0, 0, 8, 0, 0, 8], 4),
        ([8, 0, 8], 1),
        ([8, 1, 0, 1, 8], 0),
        ([8, 8, 0, 0, 0, 0, 0, 8, 8], 0),
    ],
)
def test_a_gap_is_refused_and_separate_foci_are_not(tmp_path, widths, skipped):
    grid = Grid((13, 11, 10), GRID.spacing, GRID.origin)
    images, mask = series(noise(0, grid)), np.zeros(grid.shape, bool)
    for z, width in enumerate(widths):
        mask[z, 2:7, 2 : 2 + width] = True
    (lesion,) = case_of(read([*images, seg(Volume(mask, grid), images)], tmp_path)).lesions
    assert f"skips {skipped} slice" in lesion.refusal if skipped else lesion.refusal is None


@pytest.mark.parametrize("lesions", ["each", "largest"])
def test_a_lesions_oedema_is_not_scored_as_a_lesion(tmp_path, t1, lesions):
    masks = {"GTV_Mass": LEFT, "GTV_Edema": box(x=(1, 14), grid=LONG), "GTV_Node": RIGHT}
    case = case_of(read([*t1, seg(masks, t1)], tmp_path), "GTV*", lesions=lesions)
    refusals = {it.label: it.refusal for it in case.lesions}
    assert refusals.pop("GTV_Node", None) is None
    assert refusals
    assert all("not two lesions" in it for it in refusals.values())


def test_lesions_are_paired_by_overlap_not_by_label_or_position(tmp_path, t1, t2):
    files = seg({"L1": LEFT, "L2": RIGHT}, t1), rtstruct({"L1": RIGHT, "L2": LEFT}, t2)
    lesions = case_of(read([*t1, *t2, *files], tmp_path), "L*", images=TWO).lesions
    assert [(it.label, it.segments["lesion", "t2"].label, it.refusal) for it in lesions] == [
        ("L1", "L2", None),
        ("L2", "L1", None),
    ]


def test_across_frames_of_reference_only_a_tracking_uid_pairs(tmp_path, t1):
    t2 = series(noise(1, LONG), "T2", 2, FrameOfReferenceUID="1.2.3")
    first, second = seg(LEFT, t1), seg(LEFT, t2)
    (lesion,) = case_of(read([*t1, *t2, first, second], tmp_path), images=TWO).lesions
    assert "different frames of reference" in lesion.refusal
    files = tracked(first, "1.9"), tracked(second, "1.9")
    (lesion,) = case_of(read([*t1, *t2, *files], tmp_path), images=TWO).lesions
    assert (lesion.refusal, len(lesion.masks)) == (None, 2)


def test_lesions_that_cannot_be_paired_are_refused_one_by_one(tmp_path, t1, t2):
    def refusals(on_t1, on_t2):
        study = read([*t1, *t2, seg(on_t1, t1), seg(on_t2, t2)], tmp_path)
        return [it.refusal for it in case_of(study, "L*", images=TWO).lesions]

    both = {"L1": LEFT, "L2": RIGHT}
    for found in (refusals(both, {"L1": LEFT}), refusals({"L1": LEFT}, both)):
        assert found[0] is None
        assert "none overlaps it" in found[1]
    merged = refusals(both, {"L": box(x=(2, 34), grid=LONG)})
    assert ["also meets another" in refusal for refusal in merged] == [True, True]


def test_oedema_goes_with_the_lesion_that_it_touches(tmp_path, t1):
    study = read([*t1, seg({"L1": LEFT, "L2": RIGHT, "Oedema": BESIDE_LEFT}, t1)], tmp_path)
    lesions = case_of(study, regions=WITH_OEDEMA).lesions
    assert [([region for region, _ in it.masks], it.refusal) for it in lesions] == [
        (["lesion", "oedema"], None),
        (["lesion"], None),
    ]


def test_an_optional_region_may_be_absent_or_empty_but_not_astray(tmp_path, t1):
    def lesion(masks):
        return case_of(read([*t1, seg(masks, t1)], tmp_path), regions=WITH_OEDEMA).lesions[0]

    for found in (lesion({"L": LEFT}), lesion({"L": LEFT, "O": box(z=(0, 0), grid=LONG)})):
        assert (list(found.masks), found.refusal) == ([("lesion", "image")], None)
    assert '"O"' in lesion({"L": LEFT, "O": RIGHT}).refusal


def test_an_optional_region_drawn_on_another_image_is_not_taken_for_absent(tmp_path, t1, t2):
    regions = {
        "lesion": {"segments": ["L"], "drawn_on": "t1"},
        "oedema": {**WITH_OEDEMA["oedema"], "drawn_on": "t2"},
    }
    study = read([*t1, *t2, seg({"L": LEFT, "O": BESIDE_LEFT}, t1)], tmp_path)
    with pytest.raises(Incomplete, match=r"drawn on series 1 .* needs it on series 2"):
        case_of(study, images=TWO, regions=regions)
