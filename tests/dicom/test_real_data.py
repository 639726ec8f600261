"""Public data against the references that came with it."""

import numpy as np
import pytest
import SimpleITK as sitk

from radscore.dicom.pairing import pair
from radscore.dicom.segments import read_segments
from radscore.dicom.study import files_under, read_folder, read_studies
from radscore.errors import Refusal
from radscore.pipeline.image_files import read_image
from support.dicom_cases import case_of, only_mask
from support.dicom_writing import assert_same, in_patient_space


def reference(path):
    return read_image(sitk.ReadImage(path))[0]


def assert_same_mask(mask, labels, value=None):
    """The two may cover different boxes."""
    inside = labels.array > 0 if value is None else labels.array == value
    places = mask.grid.to_index(labels.grid.to_patient(np.argwhere(inside)[:, ::-1]))
    assert np.abs(places - places.round()).max() < 0.02
    expected = np.zeros(mask.grid.shape, bool)
    expected[tuple(places.round().astype(int).T[::-1])] = True
    np.testing.assert_array_equal(mask.array, expected)


def test_all_sarcoma_contours_equal_those_of_ibsi(real_data):
    data = real_data("sarcoma-cohort")
    patients = sorted((data / "dicom").iterdir())
    assert len(patients) == 51
    for patient in patients:
        case = case_of(read_folder(patient), images={"image": {"sequence": "T1-UNSTATED"}})
        (path,) = (data / "nifti_masks" / patient.name).rglob("*.nii.gz")
        exact = case.study.segments[0].mask_on(case.stacks["image"])
        assert_same_mask(exact, reference(path))
        on_zero_fill = exact.array.sum() - only_mask(case).array.sum()
        assert on_zero_fill == (21 if patient.name == "STS_004" else 0)
        assert case.awaited_images == 0


@pytest.mark.parametrize(
    ("archive", "folder", "image", "mask"),
    [
        ("sarcoma-ct-mr", "dicom/CT", "nifti/CT_image", "nifti/CT_mask"),
        ("sarcoma-ct-mr", "dicom/MR_T1", "nifti/MR_T1_image", "nifti/MR_T1_mask"),
        (
            "ibsi",
            "ct-phantom/dicom",
            "ct-phantom/nifti/image/phantom",
            "ct-phantom/nifti/mask/mask",
        ),
    ],
)
def test_images_and_contours_equal_their_nifti(real_data, archive, folder, image, mask):
    data = real_data(archive)
    case = case_of(read_folder(data / folder))
    assert_same(case.stacks["image"].load(), reference(data / f"{image}.nii.gz"))
    assert_same_mask(only_mask(case), reference(data / f"{mask}.nii.gz"))


@pytest.mark.parametrize(
    ("archive", "folder", "sequence"),
    [
        ("sarcoma-t1-t2", "MR_T1/image", "T1-UNSTATED"),
        ("sarcoma-t1-t2", "MR_T2/image", "T2FS"),
        ("prostate-adc-seg", "ADC", "ADC"),
        ("brain-t1c-t2-seg", "3DAXT1postcontrast_MRI", "T1C"),
        ("brain-t1c-t2-seg", "3DAXT2SPACE_MRI", "T2"),
        ("dcmqi-seg", "segmentations/ct-3slice", "CT-UNSTATED"),
    ],
)
def test_series_equal_what_simpleitk_reads(real_data, archive, folder, sequence):
    path = real_data(archive) / folder
    (stack,) = read_folder(path).stacks
    ours, itk = stack.load(), reference(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(path)))
    assert stack.sequence == sequence
    assert ours.array.dtype == itk.array.dtype
    np.testing.assert_array_equal(ours.array, itk.array)
    corners = [(0, 0, 0), (ours.grid.size[0], 0, 0), (0, ours.grid.size[1], 0), ours.grid.size]
    np.testing.assert_allclose(
        ours.grid.to_patient(corners), itk.grid.to_patient(corners), atol=0.01
    )


@pytest.mark.parametrize(
    ("name", "sequence", "b_value"),
    [
        ("5_anat-T1w_acq-tfl", "T1-UNSTATED", None),
        ("11_DWI_dir80_PA", "ADC", None),
        ("12_DWI_dir80_PA", "DWI", 2500),
    ],
)
def test_siemens_enhanced_files_equal_their_nifti(real_data, name, sequence, b_value):
    data = real_data("enhanced-mr") / "siemens_xa30"
    (stack,) = read_folder(data / "In" / name).stacks
    assert (stack.sequence, stack.b_value) == (sequence, b_value)
    assert_same(stack.load(), reference(data / "Ref" / f"{name}.nii"))


def test_both_images_of_a_philips_enhanced_file_equal_their_nifti(real_data):
    data = real_data("enhanced-mr") / "philips"
    field_map, magnitude = read_folder(data / "In").stacks
    assert field_map.sequence == "MAP"
    # The references hold Philips' floating-point values, with slopes in single precision.
    expected = reference(data / "Ref/Philips_WIP_B0_NS_801_e1.nii")
    ours = in_patient_space(magnitude.load("philips-fp"), expected)
    np.testing.assert_allclose(ours, expected.array, rtol=1e-6)
    # This one's slope is 0.2442017 where the DICOM file's is 0.2442002, so compare the levels.
    expected = reference(data / "Ref/Philips_WIP_B0_NS_801_e2_fieldmaphz.nii")
    ours = in_patient_space(field_map.load("philips-fp"), expected)
    levels = ((expected.array + 499.99994) / 0.2442017).round()
    np.testing.assert_allclose(ours, levels * 1000 / 4095 - 500, atol=1e-4)


def test_seventeen_philips_volumes_in_one_series(real_data):
    data = real_data("philips-dwi")
    study = read_folder(data / "In")
    stated = np.loadtxt(data / "Ref/701_DTI_Biobank_2mm_MB3S2_EPI_cl.bval")
    assert [stack.b_value for stack in study.stacks] == sorted(stated.round())
    volumes = [stack.load() for stack in study.stacks]
    assert {volume.grid.size for volume in volumes} == {(112, 112, 32)}
    assert len({volume.digest for volume in volumes}) == 17
    assert len(study.set_aside) == 3


def test_the_tilted_ct_is_refused_for_its_steps_and_its_even_part_is_read(real_data):
    paths = files_under(real_data("ct-gantry-tilt") / "GE")
    with pytest.raises(Refusal, match=r"uneven slice steps, from 1\.08 to 7\.00 mm"):
        read_studies(paths)[0].stacks[0].load()
    (stack,) = read_studies(paths[:12])[0].stacks
    assert stack.placement.tilt_degrees == pytest.approx(18.5, abs=0.05)
    assert np.percentile(stack.load().array, 1) == pytest.approx(-1024)


@pytest.mark.parametrize(
    ("file", "images", "label", "labels", "value"),
    [
        ("liver.dcm", "ct-3slice", "Liver", "liver_seg.nrrd", 1),
        ("partial_overlaps.dcm", "ct-3slice", "GREEN", "partial_overlaps-1.nrrd", 1),
        ("partial_overlaps.dcm", "ct-3slice", "ORANGE", "partial_overlaps-2.nrrd", 2),
        ("partial_overlaps.dcm", "ct-3slice", "PURPLE", "partial_overlaps-3.nrrd", 3),
        ("partial_overlaps.dcm", "ct-3slice", "LIGHT_BLUE", "partial_overlaps-1.nrrd", 4),
        ("partial_overlaps.dcm", "ct-3slice", "DARK_BLUE", "partial_overlaps-1.nrrd", 5),
        ("23x38x3/seg/label.seg", "23x38x3/image", "Liver", "23x38x3/nrrd/label.nrrd", 1),
        ("23x38x3/seg/label.seg", "23x38x3/multiframe", "Liver", "23x38x3/nrrd/label.nrrd", 1),
        ("24x38x3/seg/label.seg", "24x38x3/image", "Liver", "24x38x3/nrrd/label.nrrd", 1),
        (
            "sparse-labelmap-noppv.dcm",
            "24x38x3/image",
            "Liver",
            "sparse_labelmap_noppv_seg.nrrd",
            1,
        ),
        (
            "sparse-labelmap-ppv5.dcm",
            "24x38x3/multiframe",
            "Liver",
            "sparse_labelmap_ppv5_seg.nrrd",
            1,
        ),
    ],
)
def test_segs_equal_their_label_maps(real_data, file, images, label, labels, value):
    data = real_data("dcmqi-seg") / "segmentations"
    (stack,) = read_folder(data / images).stacks
    (segment,) = (it for it in read_segments(data / file) if it.label == label)
    assert_same_mask(segment.mask_on(stack), reference(data / labels), value)


def test_real_segs_find_their_images_and_keep_every_voxel(real_data):
    prostate = case_of(read_folder(real_data("prostate-adc-seg")), "Lesion")
    assert only_mask(prostate).array.sum() == 118
    brain = case_of(read_folder(real_data("brain-t1c-t2-seg")))
    assert brain.stacks["image"].sequence == "T1C"
    assert only_mask(brain).array.sum() == 799


def test_a_lesion_is_paired_across_two_grids(real_data):
    study = read_folder(real_data("sarcoma-t1-t2"))
    drawn_on = [pair(segment, study.stacks).stacks[0].sequence for segment in study.segments]
    assert sorted(drawn_on) == ["T1-UNSTATED"] * 2 + ["T2FS"] * 2
    images = {"t1": {"sequence": "T1-UNSTATED"}, "t2": {"sequence": "T2FS"}}
    (lesion,) = case_of(study, "GTV_Mass", images=images).lesions
    volumes = [mask.array.sum() * mask.grid.voxel_ml for mask in lesion.masks.values()]
    assert volumes == pytest.approx([365, 365], abs=0.5)
