"""radscore inspect and its picture."""

import numpy as np
import pytest
from PIL import Image, ImageColor

from radscore.cli.main import main
from radscore.model.recipe import BUILT_IN
from radscore.phantom.study import phantom_study, write_study
from radscore.report.overlay import COLOURS, draw_overlay
from support.dicom_writing import box, noise, save, seg, series, turned

MODEL = BUILT_IN / "phantom-demo" / "1"


@pytest.fixture
def inspect(capsys):
    def run(*arguments, status=0):
        assert main(["inspect", *map(str, arguments)]) == status
        printed = capsys.readouterr()
        return " ".join((printed.err if status else printed.out).split())

    return run


def coloured(picture, number):
    return (np.asarray(picture) == ImageColor.getrgb(COLOURS[number])).all(axis=-1)


def test_it_says_what_each_thing_was_taken_for_and_why(tmp_path, inspect):
    images, gapped = series(sequence="T2FS"), series(number=2)
    masks = seg(box(), images), seg(box(x=(3, 8)), images, ContentTime="130000")
    save([*images, *gapped[:2], *gapped[3:], *masks], tmp_path)
    (tmp_path / "notes.txt").write_text("Not an image.")
    printed = inspect(tmp_path)
    for part in (
        'series 1 "T2 FS" axial T2FS',
        'TE 95, TR 4000, scan options "fs"',
        "13 x 11 x 6 at 0.75 x 1.25 x 2.5 mm",
        "has a gap",
        "it cites these images 0.2109 ml, 90 voxels; superseded",
        "notes.txt is not a DICOM file",
    ):
        assert part in printed
    assert "75 voxels; superseded" not in printed


def test_it_says_what_a_model_would_use_or_lacks(tmp_path, inspect):
    write_study(phantom_study(1, sequences=("T1", "T2")), tmp_path / "fit")
    write_study(phantom_study(1, sequences=("T2",), segments=("Liver",)), tmp_path / "unfit")
    fit = inspect(tmp_path / "fit", "--model", MODEL, "--picture", tmp_path / "fit.png")
    assert 'It would take "Phantom lesion"' in fit
    assert coloured(Image.open(tmp_path / "fit.png"), 0).sum() > 500
    unfit = inspect(tmp_path / "unfit", "--model", MODEL)
    assert "It would not score this study. The model needs" in unfit
    assert 'the study has "Liver"' in unfit


def test_it_tries_out_a_sites_rules(tmp_path, inspect):
    save(series(sequence="T1-UNSTATED"), tmp_path / "study")
    (tmp_path / "rules.yaml").write_text("contrast:\n  - {is: yes, description: t1}\n")
    assert "axial T1C " in inspect(tmp_path / "study", "--rules", tmp_path / "rules.yaml")


def test_header_text_stays_text(tmp_path, inspect):
    save(series(SeriesDescription="[bold]a\x07b[/x]"), tmp_path)
    assert '"[bold]a b[/x]"' in inspect(tmp_path)


def test_a_folder_without_dicom_is_refused(tmp_path, inspect):
    assert "holds no CT or MR images" in inspect(tmp_path, status=1)
    assert "does not exist" in inspect(tmp_path / "nothing", status=1)


@pytest.mark.parametrize(("flips", "swap"), [((), False), ((0,), False), ((1,), True)])
def test_the_picture_is_the_radiologists_view_however_the_image_is_stored(flips, swap):
    # Towards the patient's right and front, which is the picture's left and top.
    mask = box(y=(0, 4), x=(0, 5))
    picture = draw_overlay(turned(noise(), flips, swap), [turned(mask, flips, swap)], size=220)
    rows, columns = np.nonzero(coloured(picture, 0))
    assert (rows.min(), rows.max()) == (0, 79)
    assert (columns.min(), columns.max()) == (32, 91)
