"""Times reading DICOM against SimpleITK, rt-utils and pydicom, and prints a Markdown table.

Usage: python benchmarks/reading.py [--peer-python PYTHON]

The first run unpacks the test data. rt-utils brings OpenCV, so it runs in an environment of its
own: the one that PYTHON belongs to, or else one that is made in the user's cache.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
from platformdirs import user_cache_path
from pydicom.uid import generate_uid
from real_data import data

from radscore.dicom.segments import read_segments
from radscore.dicom.study import read_folder
from radscore.phantom.study import phantom_study, write_study
from radscore.volume import Grid

CT_SLICES = 500
RT_UTILS = """
import sys, timeit, pydicom
from rt_utils import RTStruct
from rt_utils.image_helper import load_sorted_image_series

images = load_sorted_image_series(sys.argv[1])
def run():
    return RTStruct(images, pydicom.dcmread(sys.argv[2])).get_roi_mask_by_name(sys.argv[3])
print(min(timeit.repeat(run, number=1, repeat=7)))
"""


def best(*jobs, repeats):
    """Each job's shortest time. They take turns, so that a busy moment hits them alike."""
    times = [[] for _ in jobs]
    for _ in range(repeats):
        for job, own in zip(jobs, times, strict=True):
            start = time.perf_counter()
            job()
            own.append(time.perf_counter() - start)
    return [min(own) for own in times]


def write_ct(template, folder):
    """Repeats one real slice, with its header, along the normal."""
    image = pydicom.dcmread(template)
    x, y, _ = image.ImagePositionPatient
    for z in range(CT_SLICES):
        image.SOPInstanceUID = image.file_meta.MediaStorageSOPInstanceUID = generate_uid()
        image.ImagePositionPatient, image.InstanceNumber = [x, y, z], z + 1
        image.save_as(folder / f"{z}.dcm")


def series(title, folder):
    def ours():
        return read_folder(folder).stacks[0].load()

    def itk():
        reader = sitk.ImageSeriesReader()
        reader.SetFileNames(reader.GetGDCMSeriesFileNames(str(folder)))
        return reader.Execute()

    reference = itk()
    assert np.array_equal(ours().array, sitk.GetArrayViewFromImage(reference))
    del reference
    return title, "SimpleITK", *best(ours, itk, repeats=3)


def mask_job(images, file, label):
    (stack,) = read_folder(images).stacks
    return lambda: next(it for it in read_segments(file) if it.label == label).mask_on(stack)


def structure_set(title, images, file, label, python):
    printed = subprocess.check_output([python, "-c", RT_UTILS, images, file, label], text=True)
    return title, "rt-utils", *best(mask_job(images, file, label), repeats=7), float(printed)


def segmentation(title, images, file, label):
    def read_all():
        # pydicom puts off parsing a sequence of stated length until it is used.
        dataset = pydicom.dcmread(file)
        frames = dataset.PerFrameFunctionalGroupsSequence
        return dataset.pixel_array, [
            it.PlanePositionSequence[0].ImagePositionPatient for it in frames
        ]

    ours, parsed, decoded = best(
        mask_job(images, file, label),
        lambda: pydicom.dcmread(file),
        read_all,
        repeats=15,
    )
    return [
        (title, "pydicom `dcmread`", ours, parsed),
        (title, "the same, with pixels and frame positions", ours, decoded),
    ]


def peer_environment():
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


def measure(python, scratch):
    (scratch / "ct").mkdir()
    write_ct(data("dcmqi-seg") / "segmentations/ct-3slice/01.dcm", scratch / "ct")
    yield series(f"CT, {CT_SLICES} slices of 512 x 512", scratch / "ct")
    yield series("MR, 176 slices of 248 x 256", data("brain-t1c-t2-seg") / "3DAXT1postcontrast_MRI")
    yield series("MR, 40 slices of 512 x 512", data("sarcoma-t1-t2") / "MR_T1/image")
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
    *images, mask = phantom_study(1, grid=Grid((512, 512, 48), (0.2, 0.2, 0.5)))
    write_study(images, scratch / "phantom")
    (file,) = write_study([mask], scratch)
    yield from segmentation("SEG by highdicom", scratch / "phantom", file, "Phantom lesion")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peer-python", type=Path)
    options = parser.parse_args()
    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    python = options.peer_python or peer_environment()
    print("| Input | Peer | radscore (ms) | Peer (ms) | Times faster |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for title, peer, ours, theirs in measure(python, Path(scratch)):
            times = f"{ours * 1000:.1f} | {theirs * 1000:.1f} | {theirs / ours:.2g}"
            print(f"| {title} | {peer} | {times} |", flush=True)


if __name__ == "__main__":
    main()
