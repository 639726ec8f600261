"""Series to volumes."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from pydicom import uid
from pydicom.encaps import encapsulate, generate_frames

from radscore.errors import Incomplete, Refusal
from radscore.phantom.images import decimals
from radscore.pipeline.image_files import read_image
from radscore.volume import Grid, Volume
from support import dicom_writing as write
from support.dicom_cases import case_of, only_mask
from support.dicom_writing import GRID, OBLIQUE, assert_same, box, change, noise, read, seg, series

WIDE = Grid((48, 40, 3), (1.0, 1.0, 2.0))
CORONAL = replace(GRID, direction=(1.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, -1.0, 0.0))


def load(datasets, folder):
    (stack,) = read(datasets, folder).stacks
    return stack.load()


@pytest.mark.parametrize("numbers", [[None] * 6, [1] * 6, [6, 5, 4, 3, 2, 1], [3, 1, 6, 2, 5, 4]])
def test_slices_are_ordered_by_position_alone(tmp_path, numbers):
    images = series(SpacingBetweenSlices=-7)
    for image, number in zip(images, numbers, strict=True):
        change(image, InstanceNumber=number)
    assert load(images, tmp_path).digest == noise().digest


def test_a_missing_slice_is_awaited(tmp_path):
    images = series()
    with pytest.raises(Incomplete, match="gap: 1 slice is missing, starting after slice 2"):
        load(images[:2] + images[3:], tmp_path)


def test_uneven_steps_are_refused_and_rounding_is_not(tmp_path):
    grid = replace(OBLIQUE, spacing=(0.75, 1.25, 0.625))
    images = series(noise(grid=grid))
    for image in images:
        image.ImagePositionPatient = decimals(np.round(image.ImagePositionPatient, 2))
    assert load(images, tmp_path).grid.spacing[2] == pytest.approx(0.625, abs=0.003)
    images = series()
    images[3].ImagePositionPatient[2] += 0.3
    with pytest.raises(Refusal, match=r"uneven slice steps, from 2\.20 to 2\.80 mm"):
        load(images, tmp_path)


def test_copies_change_nothing(tmp_path):
    images = series(InstanceNumber=1)
    copies = [write.transcoded(image, uid.RLELossless) for image in images[:3]] + series()[2:]
    (stack,) = read(images + copies, tmp_path).stacks
    assert stack.load().digest == noise().digest
    assert [it.SOPInstanceUID for it in stack.headers] == [it.SOPInstanceUID for it in images]


def test_different_images_at_one_position_are_split_or_refused(tmp_path):
    first, second = (series(noise(n), "CT-PLAIN", AcquisitionNumber=n) for n in (1, 2))
    stacks = read(first + second, tmp_path).stacks
    assert [stack.load().array.tolist() for stack in stacks] == [
        noise(n).array.tolist() for n in (1, 2)
    ]
    with pytest.raises(Incomplete, match="different images at the same position"):
        load(first + second[:3], tmp_path)
    with pytest.raises(Refusal, match="different images at the same position"):
        load(series(noise(1)) + series(noise(2)), tmp_path)


@pytest.mark.parametrize("enhanced", [False, True])
@pytest.mark.parametrize(
    ("keyword", "values", "sequences"),
    [
        ("EchoTime", (12, 95), ["PD", "T2"]),
        ("DiffusionBValue", (0, 800), ["DWI", "DWI"]),
        ("ImageType", (r"ORIGINAL\PRIMARY\M", r"ORIGINAL\PRIMARY\P"), ["T2", "PHASE"]),
        ("ImageType", (r"DERIVED\PRIMARY\F", r"DERIVED\PRIMARY\W"), ["DIXON-FAT", "T2FS"]),
        ("TemporalPositionIdentifier", (1, 2), ["DYNAMIC", "DYNAMIC"]),
    ],
)
def test_contrasts_under_one_series_uid(tmp_path, keyword, values, sequences, enhanced):
    images = [it for n in (0, 1) for it in series(noise(n), "T2", **{keyword: values[n]})]
    stacks = read([write.multiframe(images)] if enhanced else images, tmp_path).stacks
    assert [stack.sequence for stack in stacks] == sequences
    assert [stack.load().digest for stack in stacks] == [noise(0).digest, noise(1).digest]


def test_halves_of_two_b_values_are_never_joined(tmp_path):
    low, high = (series(sequence="T2", DiffusionBValue=b) for b in (0, 800))
    assert [len(stack.slices) for stack in read(low[:3] + high[3:], tmp_path).stacks] == [3, 3]


def test_trigger_time_splits_only_repeated_positions(tmp_path):
    def timed(seed, start):
        images = series(noise(seed), AcquisitionTime="100000")
        return [change(image, TriggerTime=start + 10 * z) for z, image in enumerate(images)]

    assert load(timed(0, 0), tmp_path).digest == noise(0).digest
    stacks = read(timed(1, 900) + timed(0, 0), tmp_path).stacks
    assert [stack.load().digest for stack in stacks] == [noise(0).digest, noise(1).digest]


@pytest.mark.parametrize("marked", [False, True])
def test_a_localiser_inside_the_series_is_set_aside(tmp_path, marked):
    stray = series(noise(grid=CORONAL), "CT-PLAIN")[0]
    change(stray, ImageType=["DERIVED", "PRIMARY", "LOCALIZER" if marked else "AXIAL"])
    study = read([stray, *series(sequence="CT-PLAIN")], tmp_path)
    (stack,), (aside,) = study.stacks, study.set_aside
    assert_same(stack.load(), noise())
    assert ("localiser" if marked else "another plane") in aside.reason


def test_each_slice_has_its_own_rescale(tmp_path):
    images, slopes = series(), np.array([1, 0.5, 2, 1.25, 1, 300])
    for z, image in enumerate(images):
        change(image, RescaleSlope=slopes[z], RescaleIntercept=-z)
    expected = noise().array * slopes[:, None, None] - np.arange(6)[:, None, None]
    np.testing.assert_array_equal(load(images, tmp_path).array, expected)


@pytest.mark.parametrize("signed", [0, 1])
@pytest.mark.parametrize("bits", [12, 16])
@pytest.mark.parametrize(("slope", "intercept"), [(1, 0), (1, -1024), (2, 0), (1, 5), (0.5, 0)])
def test_values_and_type_are_those_of_itk(tmp_path, signed, bits, slope, intercept):
    pixel = {"PixelRepresentation": signed, "BitsStored": bits, "HighBit": bits - 1}
    images = series(sequence="CT-PLAIN", RescaleSlope=slope, RescaleIntercept=intercept, **pixel)
    ours = load(images, tmp_path)
    names = sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(tmp_path))
    assert ours.digest == read_image(sitk.ReadImage(names))[0].digest


def test_philips_values_are_the_same_wherever_the_rescale_is_kept(tmp_path):
    public, moved = series(RescaleSlope=1.5, RescaleIntercept=0), series()
    write.private(public, 0x2005, "Philips MR Imaging DD 001", 0x0E, "FL", 0.02)
    write.private(moved, 0x2005, "Philips MR Imaging DD 005", 0x09, "DS", 0)
    write.private(moved, 0x2005, "Philips MR Imaging DD 005", 0x0A, "DS", 1.5)
    for images in (public, moved):
        (stack,) = read(images, tmp_path).stacks
        np.testing.assert_array_equal(stack.load().array, noise().array * 1.5)
        assert stack.scaling() == "slope 1.5 and intercept 0"


def test_philips_floating_point_values_on_request(tmp_path):
    images = series(RescaleSlope=1.5, RescaleIntercept=3, Manufacturer="Philips")
    with pytest.raises(Refusal, match="lost Philips' scale slope"):
        read(images, tmp_path).stacks[0].load("philips-fp")
    write.private(images, 0x2005, "Philips MR Imaging DD 001", 0x0E, "FL", 0.25)
    volume = read(images, tmp_path).stacks[0].load("philips-fp")
    np.testing.assert_array_equal(volume.array, (noise().array + 2) * 4)
    study = read([*images, seg(box(), images)], tmp_path / "contoured")
    case = case_of(study, images={"image": {"scaling": "philips-fp"}})
    assert case.images["image"].digest == volume.digest
    assert case.scaling == {"image": "Philips floating-point values"}


@pytest.mark.parametrize(
    ("slope", "unit"),
    [(3, "10^-6 mm^2/s"), (3e-3, "10^-3 mm^2/s"), (3e-6, "as mm^2/s"), (0.3, None)],
)
def test_adc_comes_in_one_unit_or_is_refused(tmp_path, slope, unit):
    images = series(sequence="ADC", RescaleSlope=slope, RescaleIntercept=0)
    study = read([*images, seg(box(), images)], tmp_path)
    if unit is None:
        with pytest.raises(Refusal, match="not an ADC in any of"):
            case_of(study)
    else:
        case = case_of(study)
        np.testing.assert_allclose(case.images["image"].array, noise().array * 3, rtol=1e-12)
        assert case.scaling["image"].endswith(unit)


def test_an_enhanced_file_with_shuffled_frames_in_two_planes(tmp_path):
    volumes = {"axial": noise(0), "coronal": noise(1, CORONAL)}
    images = [image for volume in volumes.values() for image in series(volume)]
    np.random.default_rng(0).shuffle(order := np.arange(len(images)))
    dataset = write.multiframe([images[index] for index in order])
    for index, frame in enumerate(dataset.PerFrameFunctionalGroupsSequence, 1):
        frame.FrameContentSequence = [write.item(DimensionIndexValues=[1, index])]
    stacks = read([dataset], tmp_path).stacks
    assert {stack.plane: stack.load().digest for stack in stacks} == {
        plane: volume.digest for plane, volume in volumes.items()
    }


def test_a_tilted_stack_is_put_upright_with_its_mask(tmp_path):
    grid, drift = Grid((40, 40, 8), (1.0, 1.0, 2.0)), 0.7

    def ball(points):
        return 1000 * np.exp(-((points - (20, 22, 7)) ** 2).sum(axis=-1) / 50)

    centres = grid.to_patient(np.moveaxis(np.indices(grid.shape)[::-1], 0, -1))
    sheared = centres + np.arange(8)[:, None, None, None] * [0, drift, 0]
    images = series(Volume(ball(sheared).round().astype(np.int16), grid), "CT-PLAIN")
    mask = seg(Volume(ball(sheared) > 500, grid), images, sparse=False)
    planes = [frame.PlanePositionSequence[0] for frame in mask.PerFrameFunctionalGroupsSequence]
    for z, (image, plane) in enumerate(zip(images, planes, strict=True)):
        image.ImagePositionPatient = plane.ImagePositionPatient = decimals(sheared[z, 0, 0])
    case = case_of(read([*images, mask], tmp_path))
    volume, inside = case.images["image"], only_mask(case).array
    truth = ball(volume.grid.to_patient(np.moveaxis(np.indices(volume.grid.shape)[::-1], 0, -1)))
    assert case.stacks["image"].placement.tilt_degrees == pytest.approx(19.29, abs=0.01)
    assert np.abs(volume.array - truth)[:, 6:38].max() < 1.5
    assert inside[truth > 570].all()
    assert not inside[truth < 430].any()


def test_slices_displaced_at_random_are_refused(tmp_path):
    images = series()
    images[2].ImagePositionPatient[0] += 3
    with pytest.raises(Refusal, match="displaced sideways"):
        load(images, tmp_path)


def test_oblique_slices_with_pixels_that_are_not_square(tmp_path):
    images = series(noise(grid=OBLIQUE))
    assert list(images[0].PixelSpacing) == [1.25, 0.75]
    case = case_of(read([*images, seg(box(grid=OBLIQUE), images)], tmp_path))
    itk = sitk.ReadImage(
        sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(tmp_path), images[0].SeriesInstanceUID)
    )
    assert_same(case.images["image"], read_image(itk)[0])
    assert_same(case.images["image"], noise(grid=OBLIQUE))
    assert_same(only_mask(case), box(grid=OBLIQUE))


@pytest.mark.parametrize("signed", [0, 1])
@pytest.mark.parametrize("syntax", [*write.SYNTAXES, *write.BY_DCMTK], ids=str)
def test_every_lossless_transfer_syntax(tmp_path, program, syntax, signed):
    volume = Volume(noise(grid=WIDE).array - 400 * signed, WIDE)
    images = series(volume, PixelRepresentation=signed, BitsStored=12, HighBit=11)
    if syntax in write.BY_DCMTK:
        paths = write.by_dcmtk(write.save(images, tmp_path), syntax, program)
    else:
        paths = write.save([write.transcoded(image, syntax) for image in images], tmp_path)
    (stack,) = write.read_studies(paths)[0].stacks
    assert stack.first.instance.syntax == syntax
    assert not stack.lossy
    assert_same(stack.load(), volume)


@pytest.mark.parametrize("syntax", [uid.JPEG2000Lossless, uid.JPEGLSLossless, *write.NATIVE[:1]])
def test_the_header_decides_the_sign(tmp_path, syntax):
    volume = Volume(noise(grid=WIDE).array - 400, WIDE)
    twelve_bits = Volume(volume.array & 0xFFF, WIDE)
    images = series(twelve_bits, PixelRepresentation=0, BitsStored=12, HighBit=11)
    images = [change(write.transcoded(image, syntax), PixelRepresentation=1) for image in images]
    assert_same(load(images, tmp_path), volume)


@pytest.mark.parametrize(
    "syntax", [uid.JPEG2000Lossless, uid.JPEGLSLossless, uid.RLELossless, write.JPEG_XL]
)
def test_a_compressed_stream_that_is_cut_short_is_refused(tmp_path, syntax):
    images = [write.transcoded(image, syntax) for image in series(noise(grid=WIDE))]
    (stream,) = generate_frames(images[1].PixelData, number_of_frames=1)
    images[1].PixelData = encapsulate([stream[:1000]])
    with pytest.raises(Refusal, match="cannot be read: its compressed pixels"):
        load(images, tmp_path)


def test_a_blank_slice_under_the_mask_is_refused(tmp_path):
    images = series()
    images[2].PixelData = bytes(len(images[2].PixelData))
    (lesion,) = case_of(read([*images, seg(box(), images)], tmp_path)).lesions
    assert "slice 3" in lesion.refusal
    assert "blank" in lesion.refusal


@pytest.mark.parametrize(("blank", "voxels", "kept"), [(2, 3, True), (2, 30, False), (1, 3, False)])
def test_only_a_sliver_on_zero_fill_is_dropped(tmp_path, blank, voxels, kept):
    grid = Grid((48, 40, 6), (1.0, 1.0, 2.0))
    array, whole = noise(grid=grid).array.copy(), box((2, 6), (0, 40), (0, 48), grid)
    array[2 - blank : 2] = 0
    mask = whole.array.copy()
    mask[1, 0, :voxels] = True
    images = series(Volume(array, grid))
    (lesion,) = case_of(read([*images, seg(Volume(mask, grid), images)], tmp_path)).lesions
    assert (lesion.refusal is None) == kept
    assert (lesion.masks["lesion", "image"].digest == whole.digest) == kept


def test_lossy_images_are_scored_only_through_their_originals(tmp_path):
    images = series()
    lossy = series(noise(1), LossyImageCompression="01", ImageType=["DERIVED", "PRIMARY", "OTHER"])
    with pytest.raises(Refusal, match="compressed with loss"):
        case_of(read([*lossy, seg(box(), lossy)], tmp_path))
    case = case_of(read([*lossy, *images, seg(box(), lossy)], tmp_path))
    assert case.images["image"].digest == noise().digest


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"RescaleIntercept": None}, "lack the Rescale Intercept"),
        ({"RescaleIntercept": 1024}, "cannot be Hounsfield"),
    ],
)
def test_ct_values_that_cannot_be_hounsfield_units(tmp_path, attributes, message):
    images = series(sequence="CT-PLAIN", **attributes)
    with pytest.raises(Refusal, match=message):
        case_of(read([*images, seg(box(), images)], tmp_path))


@pytest.mark.parametrize("tag", [None, ("SS", -2000), ("US", 63536)])
@pytest.mark.parametrize("syntax", write.NATIVE[:2])
def test_ct_padding_becomes_air_and_is_never_scored(tmp_path, tag, syntax):
    array = noise().array.copy()
    array[:, :3, :2] = -3024
    images = [write.transcoded(it, syntax) for it in series(Volume(array, GRID), "CT-PLAIN")]
    for image in images if tag else ():
        image.add_new("PixelPaddingValue", *tag)
    masks = seg({"Clear": box(), "Touching": box(x=(1, 5))}, images)
    case = case_of(read([*images, masks], tmp_path), "*")
    np.testing.assert_array_equal(case.images["image"].array, np.maximum(array, -1024))
    np.testing.assert_array_equal(case.stacks["image"].load().array, array)
    assert case.lesions[0].refusal is None
    assert "padding" in case.lesions[1].refusal


def test_gas_in_a_lesion_is_not_padding(tmp_path):
    array = noise().array.copy()
    array[:, 0] = array[2, 4, 5] = -1024
    images = series(Volume(array, GRID), "CT-PLAIN")
    for image in images:
        image.add_new("PixelPaddingValue", "SS", 0)
    assert_same(only_mask(case_of(read([*images, seg(box(), images)], tmp_path))), box())


def test_one_siemens_xa_acquisition_under_several_series_uids(tmp_path):
    images = series(SoftwareVersions="syngo MR XA30")
    pieces = [
        write.multiframe(images[:3]),
        change(write.multiframe(images[3:]), SeriesInstanceUID="1.2.3"),
    ]
    assert load(pieces, tmp_path).digest == noise().digest
    others = [change(copy.deepcopy(piece), SoftwareVersions="syngo MR E11") for piece in pieces]
    assert len(read(others, tmp_path).stacks) == 2
