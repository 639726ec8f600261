"""Times N4, registration and whole studies against SimpleITK, and prints a Markdown table.

Usage: python benchmarks/preprocessing.py [steps] [meningioma] [warm]

The first run unpacks the test data. Both sides may use every core. A call's memory is what it adds
to the process, and a command's is its whole peak.
"""

import json
import shutil
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import preprocessing_itk as itk
from inputs import write_model
from measure import RADSCORE, Cost, calls, command
from parts import Row, compared, run_parts
from real_data import data

from radscore.dicom.study import files_under, read_folder, read_studies
from radscore.model.imaging import Imaging
from radscore.model.recipe import load_recipe
from radscore.phantom.images import image_series
from radscore.phantom.masks import segmentation
from radscore.phantom.study import SCANNED, study_attributes, write_study
from radscore.phantom.volumes import phantom_volumes
from radscore.pipeline.ahead import prepare_ahead
from radscore.pipeline.score import assess
from radscore.pipeline.selfcheck import load_model
from radscore.preprocess.bias import fit_log_field, remove_field
from radscore.preprocess.register import find_motion
from radscore.runtime.cache import StepCache
from radscore.volume import Grid, Volume

PAIRS = {"sarcoma": ("sarcoma-t1-t2", "T1-UNSTATED"), "brain": ("brain-t1c-t2-seg", "T1C")}
_DIFFUSION = (128, 128, 30), (1.8, 1.8, 5.0), (-2, 3, 1)
# Matrix, spacing, and how many millimetres the patient had moved.
HEAD_PROTOCOL = {
    "T1C": ((256, 256, 176), (0.94, 0.94, 1.0), (0, 0, 0)),
    "T1": ((256, 256, 176), (0.94, 0.94, 1.0), (2, -1, 1)),
    "T2": ((512, 512, 30), (0.45, 0.45, 5.0), (-1, 2, 3)),
    "FLAIR": ((320, 320, 30), (0.72, 0.72, 5.0), (1, 1, -2)),
    **dict.fromkeys(("DWI-0", "DWI-1000", "ADC"), _DIFFUSION),
}
# Every image, both regions and each filter of the recipe.
MENINGIOMA_FEATURES = """
t1c_tumour_original_shape_Sphericity t1c_tumour_original_glcm_Contrast
t1_tumour_original_glszm_ZoneEntropy t1_oedema_original_firstorder_Skewness
t2_tumour_lbp-2D_firstorder_Variance t2_oedema_original_glrlm_RunEntropy
flair_oedema_original_ngtdm_Busyness flair_tumour_gabor*_firstorder_Mean
b0_tumour_original_glcm_Imc1 b1000_tumour_collage*_firstorder_Mean
adc_tumour_original_firstorder_10Percentile adc_oedema_original_histogram_*
"""
SARCOMA_FEATURES = """
t1_original_shape_Sphericity t1_wavelet-LLH_glcm_MaximumProbability
t1_wavelet-HHL_glszm_ZoneEntropy t1_square_firstorder_Skewness t1_gradient_glrlm_RunEntropy
t1_exponential_gldm_DependenceVariance t2_wavelet-HLH_firstorder_Mean
t2_wavelet-LHH_ngtdm_Busyness t2_logarithm_glcm_Imc1 t2_lbp-2D_firstorder_Variance
t2_wavelet-LLL_glszm_SmallAreaEmphasis t2_squareroot_glcm_Contrast t2_original_firstorder_Median
"""


def steps(scratch: Path) -> Iterator[Row]:
    for title, (archive, sequence) in PAIRS.items():
        stacks = sorted(read_folder(data(archive)).stacks, key=lambda it: it.sequence != sequence)
        yield from steps_on(title, *(stack.load() for stack in stacks))


def steps_on(title: str, t1: Volume, t2: Volume) -> Iterator[Row]:
    images = [Volume(it.array.astype(np.float32), it.grid).to_sitk() for it in (t1, t2)]

    def n4() -> object:
        return remove_field(t1, fit_log_field(t1, 4.0, [50] * 4), 4.0)

    def register() -> object:
        return find_motion(t2, t1, 30, 20)

    yield compared(f"N4, {title} T1", *calls(n4, lambda: itk.n4(images[0]), repeats=2))
    yield compared(f"Registration, {title} T2", *calls(register, lambda: itk.register(*images)))


def write_head(folder: Path) -> None:
    """The phantom at twice its size, which is that of a head with a tumour of about 45 ml."""
    for number, (name, (size, spacing, shift)) in enumerate(HEAD_PROTOCOL.items(), 1):
        small = phantom_volumes(1, sequences=[name], grid=Grid(size, tuple(np.divide(spacing, 2))))
        grid = Grid(size, spacing, tuple(shift - np.subtract(size, 1) * spacing / 2))
        series = image_series(
            replace(small.images[name], grid=grid), name, study_attributes(1), number
        )
        write_study(series, folder / name)
        drawn = {"T1C": {"Tumour": small.lesion}, "FLAIR": {"Oedema": small.oedema}}.get(name, {})
        for label, mask in drawn.items():
            write_study([segmentation({label: replace(mask, grid=grid)}, series, SCANNED)], folder)


def meningioma(scratch: Path) -> Iterator[Row]:
    """Each side is a new process. radscore also computes features and writes its report."""
    study, out = scratch / "head", scratch / "out"
    write_head(study)
    model = write_model(load_recipe("meningioma-ki67").imaging, MENINGIOMA_FEATURES, scratch / "m")

    def score() -> Cost:
        shutil.rmtree(scratch / "cache/steps", ignore_errors=True)
        line = [RADSCORE, "score", model, study, "--out", out]
        cost = command(line, {"RADSCORE_CACHE": str(scratch / "cache")})
        assert json.loads((out / "result.json").read_text())[0]["probability"] is not None
        return cost

    # The first run may compile kernels, as it does once after installation.
    ours = min(score(), score())
    theirs = command([sys.executable, itk.__file__, *(study / name for name in HEAD_PROTOCOL)])
    yield compared("Meningioma, seven sequences, from cold", ours, theirs)


def warm(scratch: Path) -> Iterator[Row]:
    """What is left to do when a contour comes after its images. It has no peer."""
    changes = {
        "images": {"t1": {"sequence": "T1-UNSTATED"}, "t2": {"sequence": "T2FS"}},
        "regions": {"lesion": {"segments": ["GTV_Mass"]}},
    }
    imaging = Imaging(**load_recipe("hnscc-ki67").imaging.model_dump() | changes)
    model = load_model(write_model(imaging, SARCOMA_FEATURES, scratch / "sarcoma"))
    files = files_under(data("sarcoma-t1-t2"))
    caches = [StepCache(scratch / f"ahead-{run}") for run in range(3)]
    for cache in caches:
        prepare_ahead(read_studies(files)[0], model.manifest.scope, imaging, cache, lambda: False)

    def score() -> None:
        (finding,) = assess(model, read_studies(files)[0], cache=caches.pop()).findings
        assert finding.score, finding.reason

    yield "Sarcoma, two sequences, from contour to score", *calls(score, repeats=len(caches))


if __name__ == "__main__":
    run_parts(steps, meningioma, warm, head=("Job", "radscore", "SimpleITK", "Times as fast"))
