"""Times reading DICOM against SimpleITK, rt-utils and pydicom, and prints a Markdown table.

Usage: python benchmarks/reading.py [images] [contours]

The first run unpacks the test data. rt-utils brings OpenCV, so it runs in an environment of its
own, in the user's cache. Memory is what a call adds to its process.
"""

import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
from inputs import write_ct
from measure import Cost, calls
from parts import Row, compared, run_parts
from platformdirs import user_cache_path
from real_data import data

from radscore.dicom.segments import read_segments
from radscore.dicom.study import read_folder
from radscore.phantom.study import phantom_study, write_study
from radscore.volume import Grid, Volume

CT_SLICES = 500
RT_UTILS = """
import sys, pydicom
from measure import calls
from rt_utils import RTStruct
from rt_utils.image_helper import load_sorted_image_series

images = load_sorted_image_series(sys.argv[1])
def run():
    return RTStruct(images, pydicom.dcmread(sys.argv[2])).get_roi_mask_by_name(sys.argv[3])
[cost] = calls(run, repeats=7)
print([cost.seconds, cost.megabytes])
"""


def series(title: str, folder: Path) -> Row:
    def ours() -> Volume:
        return read_folder(folder).stacks[0].load()

    def itk() -> sitk.Image:
        reader = sitk.ImageSeriesReader()
        reader.SetFileNames(reader.GetGDCMSeriesFileNames(str(folder)))
        return reader.Execute()

    reference = itk()
    assert np.array_equal(ours().array, sitk.GetArrayViewFromImage(reference))
    del reference
    return compared(f"{title}; SimpleITK", *calls(ours, itk))


def mask_job(images: Path, file: Path, label: str) -> Callable[[], object]:
    (stack,) = read_folder(images).stacks
    return lambda: next(it for it in read_segments(file) if it.label == label).mask_on(stack)


def structure_set(title: str, images: Path, file: Path, label: str, python: Path) -> Row:
    line = [python, "-c", RT_UTILS, images, file, label]
    theirs = Cost(*json.loads(subprocess.check_output(line, cwd=Path(__file__).parent)))
    [ours] = calls(mask_job(images, file, label), repeats=7)
    return compared(f"{title}; rt-utils", ours, theirs)


def segmentation(title: str, images: Path, file: Path, label: str) -> list[Row]:
    def read_all() -> object:
        # pydicom puts off parsing a sequence of stated length until it is used.
        dataset = pydicom.dcmread(file)
        frames = dataset.PerFrameFunctionalGroupsSequence
        return dataset.pixel_array, [
            it.PlanePositionSequence[0].ImagePositionPatient for it in frames
        ]

    ours, parsed, decoded = calls(
        mask_job(images, file, label),
        lambda: pydicom.dcmread(file),
        read_all,
        repeats=15,
    )
    return [
        compared(f"{title}; pydicom `dcmread`", ours, parsed),
        compared(f"{title}; the same, with pixels and frame positions", ours, decoded),
    ]


def peer_environment() -> Path:
    python = user_cache_path("radscore-peers") / "rt-utils" / "bin" / "python"
    if not python.exists():
        subprocess.check_call([sys.executable, "-m", "venv", python.parents[1]])
    install = [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    # It asks for an OpenCV that needs a display's libraries.
    subprocess.check_call([*install, "--no-deps", "rt-utils==1.2.7"])
    subprocess.check_call(
        [*install, "pydicom", "opencv-python-headless"], stderr=subprocess.DEVNULL
    )
    return python


def images(scratch: Path) -> Iterator[Row]:
    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    yield series(f"CT, {CT_SLICES} slices of 512 x 512", write_ct(scratch / "ct", CT_SLICES))
    yield series("MR, 176 slices of 248 x 256", data("brain-t1c-t2-seg") / "3DAXT1postcontrast_MRI")
    yield series("MR, 40 slices of 512 x 512", data("sarcoma-t1-t2") / "MR_T1/image")


def contours(scratch: Path) -> Iterator[Row]:
    python = peer_environment()
    for name, label in (("MR_T1", "GTV_Mass"), ("MR_T2", "GTV_Edema")):
        own = data("sarcoma-t1-t2") / name
        title = f"RTSTRUCT, sarcoma {label}"
        yield structure_set(title, own / "image", own / "mask/1-1.dcm", label, python)
    prostate = data("prostate-adc-seg")
    yield from segmentation("SEG, prostate", prostate / "ADC", prostate / "seg/1-1.dcm", "Lesion")
    brain = data("brain-t1c-t2-seg")
    yield from segmentation(
        "SEG, glioma", brain / "3DAXT1postcontrast_MRI", brain / "Tumor_segmentation.dcm", "Glioma"
    )
    *slices, mask = phantom_study(1, grid=Grid((512, 512, 48), (0.2, 0.2, 0.5)))
    write_study(slices, scratch / "phantom")
    (file,) = write_study([mask], scratch)
    yield from segmentation("SEG by highdicom", scratch / "phantom", file, "Phantom lesion")


if __name__ == "__main__":
    run_parts(images, contours, head=("Input; peer", "radscore", "Peer", "Times as fast"))
