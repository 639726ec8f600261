"""A feature carries IBSI's code only if it is IBSI's feature."""

import csv
from importlib.resources import files

import pytest
import yaml
from pydicom.sr.codedict import codes as standard

import radscore
from radscore.model.imaging import Imaging
from radscore.pipeline.features import feature_columns
from radscore.report.feature_codes import describe_features, ibsi_codes

TABLE = yaml.safe_load((files("radscore_dicom_config") / "ibsi_codes.yaml").read_text())
EVERY = {family: list(features) for family, features in TABLE.items()}


def described(setting=None, **imaging):
    features = {"setting": setting, "featureClass": EVERY} | imaging.pop("features", {})
    imaging = Imaging(features=features, **imaging)
    return describe_features(imaging, feature_columns(imaging))


def with_ibsi_code(features):
    return {name for name, it in features.items() if it.code.scheme_designator == "IBSI"}


def test_meanings_are_those_of_the_dicom_standard():
    meanings = {code.value: code.meaning for code in standard.IBSI.concepts.values()}
    for (family, _), code in ibsi_codes().items():
        # DICOM lists none of the statistics of intensities.
        assert code.meaning == meanings.get(code.value, family == "firstorder" and code.meaning)


# Each of these leaves the phantom's grey levels, 1 to 6, as they are.
@pytest.mark.parametrize(
    ("setting", "count"),
    [
        ({"conventions": "ibsi", "binWidth": 1}, 128),
        ({"binCount": 6}, 118),
        ({"binWidth": 1}, 25),
        ({"binCount": 6, "voxelArrayShift": 100, "weightingNorm": "euclidean"}, 77),
        ({"binCount": 6, "symmetricalGLCM": False}, 95),
        ({"binCount": 6, "force2D": True}, 49),
        ({"binCount": 6, "distances": [2]}, 49),
    ],
)
def test_whatever_has_a_code_gives_ibsis_reference_value(real_data, setting, count):
    data = real_data("ibsi")
    table = data / "reference-values/ibsi_1_reference_values_digital_phantom.csv"
    rows = {row["tag"]: row for row in csv.DictReader(table.read_text("utf-8-sig").splitlines())}
    nifti = data / "digital-phantom/nifti"
    params = {"setting": setting, "featureClass": EVERY}
    values = radscore.extract(nifti / "image/phantom.nii.gz", nifti / "mask/mask.nii.gz", params)
    coded = with_ibsi_code(described(setting))
    assert len(coded) == count
    for column in coded:
        _, family, name = column.split("_")
        row = rows[TABLE[family][name][2]]
        # IBSI gives three significant digits.
        expected = pytest.approx(float(row["reference value"]), abs=float(row["tolerance"]) + 1e-12)
        assert float(f"{values[column]:.3g}") == expected, column


def test_filtered_images_and_other_regions_have_private_codes_that_fit_and_differ():
    features = described(
        {"conventions": "ibsi"},
        features={"imageType": {"Original": {}, "Wavelet": {}}},
        regions={"tumour": {}, "a-ring-with-a-long-name": {"around": "tumour", "ring_mm": 3}},
    )
    coded = with_ibsi_code(features)
    assert coded == {name for name in features if name.startswith("tumour_original_")}
    private = [it.code for name, it in features.items() if name not in coded]
    assert len({code.value for code in private}) == len(private)
    assert max(len(code.value) for code in private) == 16
    assert max(len(code.meaning) for code in private) == 64


def test_units_of_shape():
    units = {name.split("_")[-1]: it.unit.value for name, it in described().items()}
    names = ("MeshVolume", "SurfaceArea", "SurfaceVolumeRatio", "MajorAxisLength", "Sphericity")
    assert [units[name] for name in names] == ["mm3", "mm2", "/mm", "mm", "1"]
