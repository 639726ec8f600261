import ast
import csv

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from radscore import Refusal, extract
from radscore.features.engine import compute_features
from radscore.features.parameters import Parameters
from radscore.pipeline.extract import open_regions
from radscore.volume import Grid, Volume
from support.feature_cases import ONE_MM, TYPES_851, TYPES_1688, disagreements, reference_values
from support.feature_samples import PIXEL_TYPES, REGIONS, random_case, random_params

pytestmark = pytest.mark.usefixtures("pyradiomics")

CASES = {
    "brain1": ("brain1_image.nrrd", "brain1_label.nrrd"),
    "brain2": ("brain2_image.nrrd", "brain2_label.nrrd"),
    "breast1": ("breast1_image.nrrd", "breast1_label.nrrd"),
    "prostate": ("prostate_phantom_subvolume.nrrd", "prostate_phantom_subvolume-label.nrrd"),
}
TEXTURE_CLASSES = ("glcm", "gldm", "glrlm", "glszm", "ngtdm")
EXAMPLES = (
    "Params",
    "exampleCT",
    "exampleMR_3mm",
    "exampleMR_5mm",
    "exampleMR_NoResampling",
    "example_allShape",
)


@pytest.fixture
def case(real_data):
    folder = real_data("pyradiomics-cases") / "data"
    return lambda name: [str(folder / file) for file in CASES[name]]


@pytest.fixture
def example(real_data):
    return lambda name: str(real_data("pyradiomics-cases") / "exampleSettings" / f"{name}.yaml")


def check(image, mask, params, count=None, roi=1):
    ours = extract(image, mask, params, roi)
    assert disagreements(ours, reference_values(image, mask, params)) == {}
    assert count is None or len(ours) == count


@pytest.mark.parametrize("name", CASES)
def test_every_image_type_on_the_shared_cases(case, name):
    check(*case(name), {"setting": ONE_MM, "imageType": TYPES_1688}, 1688)


@pytest.mark.parametrize("name", CASES)
def test_851_without_resampling(case, name):
    check(*case(name), {"imageType": TYPES_851}, 851)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("file", EXAMPLES)
def test_example_parameter_files(case, example, name, file):
    check(*case(name), example(file))


# The prostate's region shrinks to one voxel at this file's spacing.
@pytest.mark.parametrize("name", ["brain1", "brain2", "breast1"])
def test_the_2d_example_on_one_slice(case, example, name):
    image, mask = map(sitk.ReadImage, case(name))
    labels = sitk.GetArrayFromImage(mask)
    labels[np.arange(len(labels)) != (labels == 1).sum(axis=(1, 2)).argmax()] = 0
    one_slice = sitk.GetImageFromArray(labels)
    one_slice.CopyInformation(mask)
    check(image, one_slice, example("MR_2D_extraction"))
    with pytest.raises(Refusal, match="shape2D needs a region in one slice"):
        extract(image, mask, example("MR_2D_extraction"), 1)


@pytest.mark.parametrize(
    ("data", "image", "mask", "roi", "setting"),
    [
        ("sarcoma-t1-t2", "MR_T1/image", "MR_T1/mask", "GTV_Mass", ONE_MM),
        (
            "sarcoma-t1-t2",
            "MR_T2/image",
            "MR_T2/mask",
            "GTV_Edema",
            {"resampledPixelSpacing": [2] * 3},
        ),
        ("sarcoma-ct-mr", "dicom/CT/image", "dicom/CT/mask/RS.dcm", None, {}),
        ("sarcoma-ct-mr", "dicom/MR_T1/image", "dicom/MR_T1/mask/RS.dcm", None, {"preCrop": True}),
        ("sarcoma-cohort", "dicom/STS_044/MR_T1", "dicom/STS_044/MR_T1", None, {"preCrop": True}),
        ("prostate-adc-seg", "ADC", "seg/1-1.dcm", 3, {}),
        ("prostate-adc-seg", "ADC", "seg/1-1.dcm", 3, ONE_MM),
    ],
)
def test_851_from_dicom(real_data, data, image, mask, roi, setting):
    image, mask = real_data(data) / image, real_data(data) / mask
    params = {"setting": setting, "imageType": TYPES_851}
    volume, [region], _ = open_regions(image, mask, None, roi)
    theirs = reference_values(volume.to_sitk(), region.load().to_sitk(), params)
    assert len(theirs) == 851
    assert disagreements(extract(image, mask, params, roi), theirs) == {}


@settings(max_examples=150)
@given(st.integers(0, 2**32))
def test_random_images_regions_and_settings(seed):
    rng = np.random.default_rng(seed)
    image, mask = (volume.to_sitk() for volume in random_case(rng))
    params = random_params(rng)
    try:
        theirs = reference_values(image, mask, params)
    except (ValueError, RuntimeError) as error:
        # It also fails on a region with no neighbours, or with a NaN from a flat patch.
        assume(not any(words in str(error) for words in ("angle count", "nan", "arange")))
        with pytest.raises(Refusal):
            extract(image, mask, params)
    else:
        assert disagreements(extract(image, mask, params), theirs) == {}


@pytest.mark.parametrize("dtype", PIXEL_TYPES)
@pytest.mark.parametrize("texture", ["flat", "plateau"])
def test_flat_patches_where_rounding_decides(dtype, texture):
    image, mask = random_case(np.random.default_rng(3), "ball", texture, dtype)
    setting = {"resampledPixelSpacing": [1.3, 1.3, 1.3]}
    check(image.to_sitk(), mask.to_sitk(), {"setting": setting, "imageType": TYPES_851})


@pytest.mark.parametrize("region", sorted(set(REGIONS)))
def test_every_kind_of_region_with_every_image_type(region):
    image, mask = random_case(np.random.default_rng(1), region, "smooth", "int16")
    params = {"setting": {"minimumROIDimensions": 1}, "imageType": TYPES_1688}
    check(image.to_sitk(), mask.to_sitk(), params, 1688)


def test_the_surface_in_every_arrangement_of_a_cube():
    grid = Grid((4, 4, 4), (0.7, 1.1, 2.3))
    params = {"setting": {"minimumROIDimensions": 1}, "featureClass": {"shape": None}}
    for code in range(3, 256):
        corners = np.array([code >> bit & 1 for bit in range(8)], bool).reshape(2, 2, 2)
        if corners.sum() > 1:
            mask = Volume(np.pad(corners, 1), grid).to_sitk()
            check(mask, mask, params)


@pytest.mark.parametrize("setting", [{}, {"resampledPixelSpacing": [1.5, 1.5]}])
def test_a_2d_image(case, setting):
    image, mask = (sitk.ReadImage(path)[:, :, 14] for path in case("brain1"))
    types = TYPES_1688 | {"LoG": {"sigma": [2.0]}}
    check(image, mask, {"setting": setting, "imageType": types})


@pytest.mark.parametrize(
    "setting",
    [ONE_MM, {"correctMask": True}, {"resampledPixelSpacing": [0.78125, 0.78125, 6.5]}],
)
def test_a_mask_on_its_own_grid(case, setting):
    image, mask = map(sitk.ReadImage, case("brain1"))
    check(image, mask[151:220, 71:170, 8:21], {"setting": setting, "imageType": TYPES_851})


def test_many_grey_levels_in_a_sparse_matrix():
    image, mask = random_case(np.random.default_rng(2), "ball", "smooth", "float64")
    params = {"setting": {"binWidth": 1.5, "force2D": True}, "featureClass": {"glcm": None}}
    check(image.to_sitk(), mask.to_sitk(), params)


def test_diameters_by_the_convex_hull(case, monkeypatch):
    monkeypatch.setattr("radscore.features.families.mesh._MANY_POINTS", 0)
    check(*case("brain1"), {"featureClass": {"shape": None}})


# Not shape, whose mesh values there are not those that pyradiomics 3.0.1 gives.
@pytest.mark.parametrize("family", ["firstorder", *TEXTURE_CLASSES])
def test_the_published_baselines(real_data, case, family):
    path = real_data("pyradiomics-cases") / "data" / "baseline" / f"baseline_{family}.csv"
    table = {name: values for name, *values in csv.reader(path.read_text().splitlines())}
    columns = [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]
    ours = [it for it in columns if it["diagnostics_Configuration_TestCase"] in CASES]
    assert len(ours) >= 3
    for column in ours:
        setting = ast.literal_eval(column["diagnostics_Configuration_Settings"])
        params = {"setting": setting, "featureClass": {family: None}}
        values = extract(*case(column["diagnostics_Configuration_TestCase"]), params)
        assert disagreements(values, {name: float(column[name]) for name in values}) == {}


def test_labels_and_layers(case):
    image, mask = map(sitk.ReadImage, case("breast1"))
    layers = sitk.Compose(mask, sitk.Cast(sitk.BinaryDilate(mask == 1), mask.GetPixelID()) * 7)
    check(image, layers, {"setting": {"label": 7, "label_channel": 1}}, roi=None)


def test_the_adapter_gives_the_same_features():
    image, mask = random_case(np.random.default_rng(0), "blob", "smooth", "float64")
    parameters = Parameters.from_params({"setting": {"label": 4}, "imageType": TYPES_851})
    wanted = list(parameters.names)[::7]
    theirs = compute_features(image, mask, parameters, wanted, engine="pyradiomics")
    assert disagreements(compute_features(image, mask, parameters, wanted), theirs) == {}


def test_the_adapter_refuses_what_pyradiomics_lacks():
    image, mask = random_case(np.random.default_rng(0), "blob")
    parameters = Parameters.from_params({"imageType": {"Gabor": {"gaborAngles": 2}}})
    with pytest.raises(Refusal, match="pyradiomics has no gaborAngles, Gabor"):
        compute_features(image, mask, parameters, engine="pyradiomics")
