"""Parameter files, images and masks as users bring them."""

import csv
import json

import numpy as np
import pytest
import SimpleITK as sitk

from radscore import Refusal, extract
from radscore.cli.main import main
from radscore.features.parameters import Parameters
from support.feature_samples import random_case

FILE = """\
imageType:
  Original: {}
  LoG:
    sigma: [1.5, 2]
setting:
  binWidth: 10
  resampledPixelSpacing:
featureClass:
  glcm: [Contrast]
"""


@pytest.fixture
def case():
    return [it.to_sitk() for it in random_case(np.random.default_rng(4), "ball", "smooth", "int16")]


def saved(image, path):
    sitk.WriteImage(image, path, useCompression=path.suffix == ".mhd")
    return path


@pytest.mark.parametrize(
    "content",
    [
        FILE.replace("\n", "\r\n").encode("utf-8-sig"),
        FILE.encode("utf-16"),
        FILE.replace("10", "1e1").encode(),
        FILE.replace("[1.5, 2]", '["1.5", "2"]').encode(),
        FILE.replace("Original: {}", "Original:").encode(),
        json.dumps(
            {
                "imageType": {"Original": {}, "LoG": {"sigma": [1.5, 2]}},
                "setting": {"binWidth": 10},
                "featureClass": {"glcm": ["Contrast"]},
            }
        ).encode(),
    ],
)
def test_a_parameter_file_saved_another_way_gives_the_same_features(case, tmp_path, content):
    (tmp_path / "clean.yaml").write_text(FILE)
    (tmp_path / "other.yaml").write_bytes(content)
    clean = extract(*case, tmp_path / "clean.yaml")
    images = ("original", "log-sigma-1-5-mm-3D", "log-sigma-2-mm-3D")
    assert list(clean) == [f"{image}_glcm_Contrast" for image in images]
    assert extract(*case, str(tmp_path / "other.yaml")) == clean


@pytest.mark.parametrize(
    ("params", "words"),
    [
        ({"setting": {"binwidth": 5}}, "binwidth: unknown setting"),
        ({"settings": {}}, "settings: unknown setting"),
        ({"setting": {"binWidth": 0}}, "binWidth"),
        ({"setting": {"binWidth": None}}, "binWidth: Input should be a valid number"),
        ({"setting": {"interpolator": "cubic"}}, "must be one of"),
        ({"imageType": {"wavelet": {}}}, "Is it Wavelet?"),
        ({"imageType": {"Wavelet": {"wavelet": "morl"}}}, "discrete wavelets"),
        ({"imageType": {"LoG": {}}}, "give sigma"),
        ({"imageType": {"Original": {"normalize": True}}}, "Move it under 'setting'"),
        ({"featureClass": {"glcm": ["Contrst"]}}, "Is it Contrast?"),
        ({"featureClass": {"glcm": ["Dissimilarity"]}}, "select no feature"),
    ],
)
def test_nothing_in_the_parameters_is_ignored(params, words):
    with pytest.raises(Refusal, match=words):
        Parameters.from_params(params)


def test_an_empty_file_does_not_mean_the_defaults(tmp_path):
    (tmp_path / "empty.yaml").touch()
    with pytest.raises(Refusal, match="expected the sections"):
        Parameters.from_params(tmp_path / "empty.yaml")


def test_the_example_for_voxel_maps_is_refused_by_name(real_data):
    with pytest.raises(Refusal, match="voxelSetting"):
        Parameters.from_params(real_data("pyradiomics-cases") / "exampleSettings/exampleVoxel.yaml")


@pytest.mark.parametrize("suffix", ["nii", "nii.gz", "nrrd", "mha", "mhd", "hdr", "img.gz"])
def test_files_give_what_images_in_memory_do(case, tmp_path, suffix):
    files = [saved(image, tmp_path / f"Müller {n}.{suffix}") for n, image in enumerate(case)]
    # NIfTI keeps the spacing in single precision.
    assert extract(*files) == pytest.approx(extract(*case), rel=1e-6)


def test_regions_are_chosen_by_number_name_or_label(case, tmp_path):
    image, mask = case
    core = sitk.BinaryErode(mask)
    labels = mask + core * 4
    labels.SetMetaData("Segment0_LabelValue", "5")
    labels.SetMetaData("Segment0_Name", "Core")
    expected = extract(image, core)
    assert extract(image, labels, roi=5) == extract(image, labels, roi="core") == expected
    assert extract(image, labels, {"setting": {"label": 5}}) == expected
    with pytest.raises(Refusal, match=r"several regions: 1, Core \(5\)"):
        extract(image, labels)
    with pytest.raises(Refusal, match="no region '2'"):
        extract(image, labels, roi=2)

    files = [saved(image, tmp_path / "image.nrrd"), saved(labels, tmp_path / "mask.seg.nrrd")]
    assert main(["extract", *map(str, files), "--out", str(tmp_path / "out.csv")]) == 0
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines()))
    assert [row.pop("region") for row in rows] == ["1", "Core"]
    assert {name: float(value) for name, value in rows[1].items()} == pytest.approx(expected, 1e-12)


def test_inputs_that_are_no_image_and_mask_are_refused(case, tmp_path):
    image, mask = case
    whole = saved(image, tmp_path / "whole.nrrd").read_bytes()
    (tmp_path / "cut.nrrd").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "huge.nrrd").write_text(
        "NRRD0004\ntype: short\ndimension: 3\nsizes: 9000 9000 9000\nendian: little\n"
        "encoding: raw\n\n"
    )
    for inputs, words in [
        ((tmp_path / "none.nii", mask), "does not exist"),
        ((tmp_path / "cut.nrrd", mask), "cannot be read as an image"),
        ((tmp_path / "huge.nrrd", mask), "over the limit"),
        ((sitk.Compose(image, image), mask), "several values in each voxel"),
        ((sitk.JoinSeries(image, image), mask), "series of volumes"),
        ((image, sitk.Cast(mask, sitk.sitkFloat32) * 0.7), "whole numbers"),
        ((image, mask * 0), "no region"),
        ((sitk.GetArrayFromImage(image), mask), "not ndarray"),
    ]:
        with pytest.raises(Refusal, match=words):
            extract(*inputs)


@pytest.mark.parametrize("suffix", ["nii.gz", "nrrd", "mha"])
def test_a_damaged_compressed_file_is_refused(case, tmp_path, suffix):
    path = tmp_path / f"image.{suffix}"
    sitk.WriteImage(case[0], path, useCompression=True)
    content = bytearray(path.read_bytes())
    content[len(content) * 2 // 3] ^= 4
    path.write_bytes(content)
    with pytest.raises(Refusal, match="cannot be read as an image"):
        extract(path, case[1])


@pytest.mark.parametrize("suffix", ["nii", "nii.gz", "mha", "img"])
def test_a_file_cut_short_is_refused(case, tmp_path, suffix):
    path = saved(case[0], tmp_path / f"image.{suffix}")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(Refusal, match="cannot be read as an image"):
        extract(path, case[1])
