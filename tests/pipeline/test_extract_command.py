"""radscore extract IMAGE MASK, with every form that the two can take."""

import csv
import io

import numpy as np
import pytest

import radscore
from radscore.cli.main import main
from radscore.phantom.volumes import phantom_volumes
from radscore.volume import Volume
from support.dicom_writing import multiframe, rtstruct, save, seg, series
from support.imaging_cases import SMALL, write_image

PHANTOM = phantom_volumes(1, sequences=("T1", "T2"), grid=SMALL)
T1, MEAN = PHANTOM.images["T1"], "original_firstorder_Mean"
REGIONS = {"Lesion": PHANTOM.lesion, "Oedema": PHANTOM.oedema}
LABELS = Volume((PHANTOM.lesion.array + 2 * PHANTOM.oedema.array).astype(np.uint8), SMALL)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, images = tmp_path_factory.mktemp("inputs"), series(T1)
    save(images, folder / "series")
    save([*images, *series(PHANTOM.images["T2"], "T2", 2), seg(REGIONS, images)], folder / "study")
    return {
        "series": folder / "series",
        "study": folder / "study",
        "enhanced": save([multiframe(images)], folder / "enhanced")[0],
        "nifti": write_image(T1, folder / "imäge 1.nii.gz"),
        "nrrd": write_image(T1, folder / "image.nrrd"),
        "seg": save([seg(REGIONS, images)], folder / "seg")[0],
        "rtstruct": save([rtstruct(REGIONS, images)], folder / "rtstruct")[0],
        "seg folder": folder / "seg",
        "nifti labels": write_image(LABELS, folder / "mask.nii"),
        "slicer labels": write_image(LABELS, folder / "mask.seg.nrrd", *REGIONS),
    }


@pytest.fixture
def extract(capsys):
    """Gives the rows printed or, with another status than 0, the message."""

    def run(*arguments, status=0):
        assert main(["extract", *map(str, arguments)]) == status
        out, err = capsys.readouterr()
        return err if status else list(csv.DictReader(io.StringIO(out)))

    return run


MASKS = ("seg", "rtstruct", "seg folder", "nifti labels", "slicer labels")


@pytest.mark.parametrize(
    ("image", "mask"),
    [(image, mask) for image in ("series", "enhanced", "nifti", "nrrd") for mask in MASKS]
    + [("study", "study"), ("study", "rtstruct")],
)
def test_every_form_gives_a_row_for_each_region_with_the_same_values(files, extract, image, mask):
    rows = extract(files[image], files[mask])
    names = ["1", "2"] if mask == "nifti labels" else list(REGIONS)
    assert [row.pop("region") for row in rows] == names
    for row, region in zip(rows, REGIONS.values(), strict=True):
        assert len(row) == 107
        assert float(row[MEAN]) == pytest.approx(T1.array[region.array].mean())
        # NIfTI keeps its geometry in single precision.
        expected = pytest.approx(radscore.extract(T1.to_sitk(), region.to_sitk()), rel=1e-5)
        assert {name: float(value) for name, value in row.items()} == expected


@pytest.mark.parametrize("roi", ["oedema", "2"])
def test_a_region_is_chosen_by_name_or_number(files, extract, roi):
    (row,) = extract(files["series"], files["seg"], "--roi", roi)
    assert row["region"] == "Oedema"
    assert float(row[MEAN]) == radscore.extract(files["series"], files["seg"], roi=roi)[MEAN]


def test_a_parameter_file_and_an_output_file(files, extract, tmp_path):
    params, out = tmp_path / "params.yaml", tmp_path / "features.csv"
    params.write_text("featureClass: {firstorder: [Mean]}\nsetting: {label: 2}")
    assert not extract(files["nifti"], files["nifti labels"], "--params", params, "--out", out)
    header, row = csv.reader(out.read_text().splitlines())
    assert (header, row[0]) == (["region", MEAN], "2")
    assert float(row[1]) == pytest.approx(T1.array[PHANTOM.oedema.array].mean())


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["series", "seg", "--roi", "liver"], 1, "no region 'liver'. It has Lesion (1), Oedema"),
        (["study", "nifti labels"], 1, "one MR or CT series"),
        (["absent.nii", "seg"], 1, "absent.nii does not exist"),
        (["nrrd", "seg", "--out", "nrrd"], 1, "is one of the inputs"),
        (["nrrd", "seg", "--out", "absent/f.csv"], 1, "absent does not exist"),
        (["nrrd", "seg", "--out", "f.xlsx"], 1, "names a CSV file"),
        (["nrrd", "seg", "--out", "series"], 1, "names a CSV file"),
        (["nrrd"], 2, "Use 'extract IMAGE MASK"),
        (["nrrd", "seg", "--recipe", "auto"], 2, "Use 'extract IMAGE MASK"),
        (["--cohort", "c.csv", "--recipe", "auto"], 2, "--out FILE.csv"),
        (["--cohort", "c.csv", "--recipe", "auto", "--out", "f.csv", "--workers", "0"], 2, "1 or"),
    ],
)
def test_a_mistake_gets_one_plain_message(files, extract, arguments, status, message):
    printed = extract(*(files.get(it, it) for it in arguments), status=status)
    assert message in printed
    assert printed.count("\n") == 1
