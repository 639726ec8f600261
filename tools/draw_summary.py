"""Draws docs/images/summary.png: the demo's model on a phantom."""

import tempfile
from pathlib import Path

from PIL import Image

from radscore.dicom.study import read_folder
from radscore.model.bundle import open_bundle
from radscore.model.clinical import Given
from radscore.phantom.study import phantom_study, write_study
from radscore.pipeline.score import assess
from radscore.report.chain import Link
from radscore.report.picture import draw_page

ROOT = Path(__file__).parents[1]
PICTURE = ROOT / "docs" / "images" / "summary.png"
# Not one of the training cohort's.
SEED = 1001


def draw() -> None:
    model = open_bundle(ROOT / "models" / "phantom-demo" / "1")
    with tempfile.TemporaryDirectory() as folder:
        write_study(phantom_study(SEED, positive=True), Path(folder))
        clinical = {"t_stage": Given("T2", "entered in the console")}
        page = draw_page(assess(model, read_folder(folder), clinical), Link())
    page.quantize(256, Image.Quantize.MAXCOVERAGE).save(PICTURE, optimize=True)


if __name__ == "__main__":
    draw()
