"""SEG and RTSTRUCT to masks."""

from dataclasses import replace

import numpy as np
import pytest
from pydicom import uid
from skimage.measure import points_in_poly

from radscore.dicom.pairing import pair
from radscore.dicom.segments import read_segments
from radscore.errors import Incomplete, Refusal
from radscore.phantom.images import item
from radscore.phantom.masks import segmentation
from radscore.volume import Grid, Volume
from support import dicom_writing as write
from support.dicom_cases import case_of, only_mask
from support.dicom_writing import (
    GRID,
    OBLIQUE,
    assert_same,
    box,
    change,
    noise,
    outlined,
    read,
    rtstruct,
    seg,
    series,
)


@pytest.fixture
def images():
    return series()


@pytest.fixture
def masks_of(tmp_path, images):
    def by_label(dataset, on=images):
        study = read([*on, dataset], tmp_path)
        if study.set_aside:
            raise Refusal(study.set_aside[0].reason)
        return {segment.label: segment.mask_on(study.stacks[0]) for segment in study.segments}

    return by_label


def square(low, high):
    return [(low, low), (high, low), (high, high), (low, high)]


def speckle(seed=0, grid=GRID):
    return Volume(noise(seed, grid).array > 450, grid)


def test_absent_frames_are_background_and_thickness_is_not_spacing(images, masks_of):
    mask = Volume(box(z=(0, 1)).array | box(z=(2, 3)).array | box(z=(4, 5)).array, GRID)
    dataset = seg(mask, images)
    measures = dataset.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0]
    change(measures, SpacingBetweenSlices=None, SliceThickness=5)
    assert_same(masks_of(dataset)["Lesion"], mask)


@pytest.mark.parametrize("swap", [False, True])
@pytest.mark.parametrize("flips", [(), (0,), (1, 2), (0, 1, 2)])
def test_frames_are_placed_by_position_not_by_index(masks_of, flips, swap):
    images, mask = series(noise(grid=OBLIQUE)), speckle(grid=OBLIQUE)
    dataset = seg(write.turned(mask, flips, swap), images, order=-1)
    assert_same(masks_of(dataset, images)["Lesion"], mask)


def test_a_cropped_seg(images, masks_of):
    cropped = Grid((6, 5, 3), GRID.spacing, tuple(GRID.to_patient((3, 2, 1))))
    assert_same(
        masks_of(seg(Volume(np.ones(cropped.shape, bool), cropped), images))["Lesion"], box()
    )


@pytest.mark.parametrize("scale", [(1 / 3, 1 / 3, 1), (1 / 3, 1, 1 / 3), (3, 1, 3), (2, 5, 1)])
def test_a_seg_on_a_finer_or_coarser_grid(images, masks_of, scale):
    size = tuple(round(length / factor) for length, factor in zip((6, 5, 3), scale, strict=True))
    origin = GRID.to_patient(np.array([2.5, 1.5, 0.5]) + np.array(scale) / 2)
    own = Grid(size, tuple(np.multiply(GRID.spacing, scale)), tuple(origin))
    assert_same(masks_of(seg(Volume(np.ones(own.shape, bool), own), images))["Lesion"], box())


def test_a_seg_in_another_plane(images, masks_of):
    mask = speckle()
    sagittal = Grid((11, 6, 13), (1.25, 2.5, 0.75), GRID.origin, (0, 0, 1, 1, 0, 0, 0, 1, 0))
    dataset = seg(Volume(mask.array.transpose(2, 0, 1), sagittal), images)
    assert_same(masks_of(dataset)["Lesion"], mask)


@pytest.mark.parametrize("writer", [seg, rtstruct])
@pytest.mark.parametrize(
    ("shift", "kind", "message"),
    [((5, 0, 0), Refusal, "beyond the edge"), ((0, 0, 3), Incomplete, "beyond the first or last")],
)
def test_a_mask_that_leaves_the_image(images, masks_of, writer, shift, kind, message):
    moved = replace(GRID, origin=tuple(GRID.to_patient(shift)))
    with pytest.raises(Refusal, match=message) as caught:
        masks_of(writer(box(grid=moved), series(noise(grid=moved))))
    assert caught.type is kind


def test_references_that_contradict_positions_are_refused(images, masks_of):
    dataset = seg(box(), images)
    for frame, image in zip(dataset.PerFrameFunctionalGroupsSequence, images[::-1], strict=False):
        frame.DerivationImageSequence = [item(SourceImageSequence=[write.cite(image)])]
    with pytest.raises(Refusal, match=r"cites slice 5 but lies 5\.0 mm from it"):
        masks_of(dataset)


def test_contours_that_all_cite_one_image_are_placed_by_their_coordinates(images, masks_of):
    assert_same(masks_of(rtstruct(box(), [images[0]] * 6))["Lesion"], box())


@pytest.mark.parametrize("level", [1, 200, 255])
def test_a_fractional_seg_with_two_values(images, masks_of, level):
    assert_same(masks_of(seg(box(), images, "FRACTIONAL", level=level))["Lesion"], box())


def test_fractions_are_cut_at_half_the_declared_maximum(images, masks_of):
    fractions = (noise().array % 101).astype(np.uint8)
    dataset = seg(
        Volume(fractions, GRID), images, "FRACTIONAL", level=1, MaximumFractionalValue=100
    )
    np.testing.assert_array_equal(masks_of(dataset)["Lesion"].array, fractions >= 50)


@pytest.mark.parametrize("levels", [(0, 1, 2, 3), (0, 4, 32, 128), (0, 60)])
def test_implausible_fractions_are_refused(images, masks_of, levels):
    values = Volume(np.array(levels)[noise().array % len(levels)], GRID)
    with pytest.raises(Refusal, match="its fractions"):
        masks_of(seg(values, images, "FRACTIONAL", level=1))


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.RLELossless])
def test_a_label_map_with_gaps_in_its_numbers(images, masks_of, syntax):
    masks = {"Node": box(x=(0, 2)), "Lesion": box()}
    found = masks_of(write.transcoded(seg(masks, images, "LABELMAP", numbers=(7, 3)), syntax))
    assert {label: it.digest for label, it in found.items()} == {
        label: it.digest for label, it in masks.items()
    }


def test_a_label_map_whose_background_is_not_zero(images, masks_of):
    dataset = seg({"Outside": Volume(~box().array, GRID)}, images, "LABELMAP", numbers=[5])
    dataset.add_new("PixelPaddingValue", "US", 5)
    dataset.SegmentSequence[0].SegmentLabel = "Lesion"
    ((label, mask),) = masks_of(dataset).items()
    assert label == "Lesion"
    assert_same(mask, box())


@pytest.mark.parametrize("pattern", ["lesion", "LES*", "SCT:108369006", "1.2.3.4"])
def test_overlapping_segments_are_chosen_by_label_code_or_tracking_uid(tmp_path, images, pattern):
    dataset = seg({"Organ": box(z=(0, 6), x=(0, 13)), "Lesion": box()}, images, numbers=(1, 4))
    code = item(CodeValue="108369006", CodingSchemeDesignator="SCT", CodeMeaning="Neoplasm")
    change(
        dataset.SegmentSequence[1], SegmentedPropertyTypeCodeSequence=[code], TrackingUID="1.2.3.4"
    )
    study = read([*images, dataset], tmp_path)
    assert_same(only_mask(case_of(study, pattern)), box())
    with pytest.raises(Refusal, match='"Organ", "Lesion", and nothing says which'):
        case_of(study)


def test_one_bit_frames_that_start_in_the_middle_of_a_byte(images, masks_of):
    assert GRID.size[0] * GRID.size[1] % 8
    masks = {"A": speckle(1), "B": speckle(2)}
    for dataset in (seg(masks, images), segmentation(masks, images, write.NOON)):
        assert [it.digest for it in masks_of(dataset).values()] == [
            it.digest for it in masks.values()
        ]


def test_one_bit_data_of_the_wrong_length_is_refused(masks_of):
    grid = replace(GRID, size=(13, 5, 6))
    images, mask = series(noise(grid=grid)), speckle(grid=grid)
    padded = b"".join(np.packbits(plane, bitorder="little").tobytes() for plane in mask.array)
    with pytest.raises(Refusal, match="holds 54 bytes of pixels where its header implies 49"):
        masks_of(seg(mask, images, PixelData=padded), images)
    with pytest.raises(Refusal, match="cut short"):
        masks_of(seg(mask, images, PixelData=padded[:40]), images)


def test_references_are_found_wherever_they_are(tmp_path, images):
    other, dataset = series(sequence="T2", number=2), seg(box(), images)
    (cited,) = dataset.ReferencedSeriesSequence
    places = [
        {"ReferencedSeriesSequence": [item(SeriesInstanceUID=cited.SeriesInstanceUID)]},
        {"SourceImageSequence": cited.ReferencedInstanceSequence},
        {
            "StudiesContainingOtherReferencedInstancesSequence": [
                item(ReferencedSeriesSequence=[cited])
            ]
        },
    ]
    for place in places:
        moved = change(seg(box(), images, ReferencedSeriesSequence=None), **place)
        assert case_of(read([*other, *images, moved], tmp_path)).stacks["image"].sequence == "T1"


def test_the_frame_of_reference_decides_only_if_one_series_fits(tmp_path, images):
    dataset = seg(box(), images, ReferencedSeriesSequence=None)
    finer = series(noise(grid=replace(GRID, spacing=(0.5, 0.5, 2.0))), "T2", 2)
    assert case_of(read([*finer, *images, dataset], tmp_path)).stacks["image"].sequence == "T1"
    with pytest.raises(Refusal, match=r"fits series 1 .* and series 2 .* alike"):
        case_of(read([*series(sequence="T2", number=2), *images, dataset], tmp_path))


def test_a_mask_without_its_images_waits(tmp_path, images):
    elsewhere = series(sequence="T2", number=2, FrameOfReferenceUID="1.2.3")
    for others in ([], elsewhere):
        with pytest.raises(Incomplete, match="was drawn on are missing"):
            case_of(read([*others, seg(box(), images)], tmp_path))


@pytest.mark.parametrize("writer", [seg, rtstruct])
def test_stale_references_leave_it_to_geometry(tmp_path, images, writer):
    same_series = case_of(read([*images, writer(box(), series())], tmp_path))
    other_series = case_of(read([*images, writer(box(), series(number=9))], tmp_path))
    lacks_the_end = case_of(read([*images[:5], writer(box(), images)], tmp_path))
    assert [it.awaited_images for it in (same_series, other_series, lacks_the_end)] == [0, 6, 1]
    assert_same(only_mask(same_series), box())
    assert_same(only_mask(other_series), box())


def test_the_mask_of_an_absent_series_does_not_replace_that_of_a_present_one(tmp_path, images):
    later = seg(box(x=(2, 5)), series(sequence="T2", number=2), ContentTime="130000")
    assert_same(only_mask(case_of(read([*images, seg(box(), images), later], tmp_path))), box())


def test_a_mask_that_cites_two_series_is_drawn_on_both(tmp_path, images):
    other = series(noise(1), "T2", 2)
    study = read([*images, *other, seg(box(), images + other)], tmp_path)
    assert pair(study.segments[0], study.stacks).stacks == study.stacks
    assert (
        case_of(study, images={"image": {"sequence": "T2"}}).images["image"].digest
        == noise(1).digest
    )


def test_another_frame_of_reference_is_refused(images, masks_of):
    with pytest.raises(Refusal, match="another frame of reference"):
        masks_of(seg(box(), images, FrameOfReferenceUID="1.2.3"))


def test_ring_island_and_keyhole(images, masks_of):
    outer, inner, island = square(0.5, 9.5), square(2.5, 7.5), square(4.5, 5.5)
    keyhole = [*outer, outer[0], inner[0], *inner[::-1]]
    polygons = [(0, outer), (0, inner), (1, island), (1, outer), (1, inner[::-1]), (2, keyhole)]
    expected = box((0, 3), (1, 10), (1, 10)).array & ~box((0, 3), (3, 8), (3, 8)).array
    expected[1, 5, 5] = True
    np.testing.assert_array_equal(masks_of(outlined(polygons, images))["Lesion"].array, expected)


@pytest.mark.parametrize("seed", range(5))
def test_oblique_contours_take_the_voxels_whose_centres_they_enclose(masks_of, seed):
    images = series(noise(grid=OBLIQUE))
    polygons = list(enumerate(np.random.default_rng(seed).uniform(0, 10, (6, 9, 2))))
    centres = np.indices((11, 13)).reshape(2, -1)[::-1].T
    expected = [points_in_poly(centres, polygon).reshape(11, 13) for _, polygon in polygons]
    mask = masks_of(outlined(polygons, images, OBLIQUE), images)["Lesion"]
    np.testing.assert_array_equal(mask.array, expected)


@pytest.mark.parametrize("flips", [(), (0,), (1,), (0, 1)])
def test_an_outline_through_voxel_centres_does_not_depend_on_storage(masks_of, flips):
    images = series(write.turned(noise(), flips))
    mask = masks_of(outlined([(1, square(2, 6))], images), images)["Lesion"]
    assert_same(mask, box((1, 2), (2, 6), (2, 6)))


def test_contours_without_area_are_counted_and_repeats_do_not_cancel(tmp_path, images):
    polygons = [(1, square(1.5, 4.5)), (1, square(1.5, 4.5)), (2, [(1, 1), (5, 5)]), (3, [(2, 2)])]
    study = read([*images, outlined(polygons, images)], tmp_path)
    assert_same(only_mask(case_of(study)), box((1, 2), (2, 5), (2, 5)))
    assert study.segments[0].shape.note == "2 of 4 contours enclose no area"


def test_contours_off_the_slices_are_refused(images, masks_of):
    with pytest.raises(Incomplete, match="between the slices"):
        masks_of(outlined([(1.5, square(1, 5))], images))
    with pytest.raises(Refusal, match="drawn in another plane"):
        masks_of(outlined([(1, square(1, 9))], images, OBLIQUE))


def test_rois_are_joined_by_number(images, masks_of):
    dataset = rtstruct(
        {"Absent": box(), "Bare": box(), "Node": box(x=(0, 2)), "Lesion": box()}, images
    )
    _, bare, node, lesion = dataset.ROIContourSequence
    dataset.ROIContourSequence = [lesion, change(bare, ContourSequence=None), node]
    sizes = {label: mask.array.sum() for label, mask in masks_of(dataset).items()}
    assert sizes == {"Absent": 0, "Bare": 0, "Node": 30, "Lesion": 90}


def test_an_ambiguous_roi_name_is_refused(tmp_path, images):
    dataset = rtstruct({"GTV": box(), "gtv": box(x=(0, 2))}, images)
    with pytest.raises(Refusal, match="is ambiguous"):
        case_of(read([*images, dataset], tmp_path), "GTV")


def test_contour_data_too_long_for_its_value_representation(tmp_path, images):
    angles = np.linspace(0, 2 * np.pi, 4000, endpoint=False)
    circle = np.column_stack([6 + 4.2 * np.cos(angles), 5 + 4.2 * np.sin(angles)])
    (path,) = write.save([outlined([(1, circle)], images)], tmp_path)
    assert b"\x06\x30\x50\x00UN" in path.read_bytes()
    y, x = np.indices((11, 13))
    np.testing.assert_array_equal(
        read_segments(path)[0].mask_on(GRID).array[1], np.hypot(x - 6, y - 5) < 4.2
    )


@pytest.mark.parametrize("shared", [True, False])
def test_segment_identification_that_is_shared_or_left_out(images, masks_of, shared):
    dataset = seg(box(), images, numbers=[2])
    for frame in dataset.PerFrameFunctionalGroupsSequence:
        identification = frame.pop("SegmentIdentificationSequence")
    if shared:
        dataset.SharedFunctionalGroupsSequence[0].add(identification)
    assert_same(masks_of(dataset)["Lesion"], box())


def test_a_structure_set_without_preamble_or_meta_header(tmp_path, images):
    dataset = rtstruct(box(), images)
    del dataset.file_meta
    dataset.preamble = None
    dataset.save_as(tmp_path / "bare", implicit_vr=True, little_endian=True)
    (segment,) = read_segments(tmp_path / "bare")
    assert_same(segment.mask_on(GRID), box())
    assert segment.header.StructureSetROISequence[0].ROIName == "Lesion"
