"""Times N4, registration and whole studies against SimpleITK, and prints a Markdown table.

Usage: python benchmarks/preprocessing.py [steps] [meningioma] [warm]

The first run unpacks the test data. Both sides may use every core.
"""

import argparse
import fnmatch
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import preprocessing_itk as itk
from reading import best
from real_data import data

from radscore.dicom.study import files_under, read_folder, read_studies
from radscore.model.bundle import checksums, open_bundle
from radscore.model.imaging import Imaging
from radscore.model.recipe import BUILT_IN, load_recipe
from radscore.phantom.images import image_series
from radscore.phantom.masks import segmentation
from radscore.phantom.study import SCANNED, study_attributes, write_study
from radscore.phantom.volumes import phantom_volumes
from radscore.pipeline.ahead import prepare_ahead
from radscore.pipeline.features import feature_columns
from radscore.pipeline.score import assess
from radscore.pipeline.selfcheck import load_model, reference_case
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


def steps(scratch):
    for title, (archive, sequence) in PAIRS.items():
        stacks = sorted(read_folder(data(archive)).stacks, key=lambda it: it.sequence != sequence)
        yield from steps_on(title, *(stack.load() for stack in stacks))


def steps_on(title, t1, t2):
    images = [Volume(it.array.astype(np.float32), it.grid).to_sitk() for it in (t1, t2)]

    def n4():
        return remove_field(t1, fit_log_field(t1, 4.0, [50] * 4), 4.0)

    def register():
        return find_motion(t2, t1, 30, 20)

    yield f"N4, {title} T1", *best(n4, lambda: itk.n4(images[0]), repeats=2)
    yield f"Registration, {title} T2", *best(register, lambda: itk.register(*images), repeats=3)


def write_head(folder):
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


def write_model(imaging, patterns, folder):
    """The demo's classifier on these features: its score means nothing, but takes the same work."""
    demo = open_bundle(BUILT_IN / "phantom-demo/1")
    features = [fnmatch.filter(feature_columns(imaging), it)[0] for it in patterns.split()]
    features = (features * 3)[: len(demo.manifest.features)]
    manifest = demo.manifest.model_copy(update={"imaging": imaging, "features": tuple(features)})
    case = reference_case(imaging, features)
    probability = replace(demo, manifest=manifest).score(case.features).probability
    document = manifest.model_dump(mode="json") | {
        "scope": {"modality": "MR"},
        "phantom_case": {"features": case.features, "probability": probability},
    }
    files = {
        "manifest.json": json.dumps(document).encode(),
        "cohort.json": json.dumps(demo.cohort.model_dump() | {"outlying_share": 1}).encode(),
        **{path.name: path.read_bytes() for path in demo.path.glob("*.onnx")},
        "phantom.npz": case.archive,
    }
    folder.mkdir()
    for name, content in (files | {"SHA256SUMS": checksums(files)}).items():
        (folder / name).write_bytes(content)
    return folder


def meningioma(scratch):
    """Each side is a new process. radscore also computes features and writes its report."""
    study, out = scratch / "head", scratch / "out"
    write_head(study)
    model = write_model(load_recipe("meningioma-ki67").imaging, MENINGIOMA_FEATURES, scratch / "m")

    def score():
        shutil.rmtree(scratch / "cache/steps", ignore_errors=True)
        command = [sys.executable, "-m", "radscore.cli", "score", model, study, "--out", out]
        environment = os.environ | {"RADSCORE_CACHE": str(scratch / "cache")}
        subprocess.run(command, env=environment, check=True, stdout=subprocess.DEVNULL)
        assert json.loads((out / "result.json").read_text())[0]["probability"] is not None

    def script():
        folders = [study / name for name in HEAD_PROTOCOL]
        subprocess.check_output([sys.executable, itk.__file__, *folders])

    # The first run may compile kernels, as it does once after installation.
    yield (
        "Meningioma, seven sequences, from cold",
        *best(score, repeats=2),
        *best(script, repeats=1),
    )


def warm(scratch):
    """What is left to do when a contour comes after its images. It has no peer."""
    changes = {
        "images": {"t1": {"sequence": "T1-UNSTATED"}, "t2": {"sequence": "T2FS"}},
        "regions": {"lesion": {"segments": ["GTV_Mass"]}},
    }
    imaging = Imaging(**load_recipe("hnscc-ki67").imaging.model_dump() | changes)
    model = load_model(write_model(imaging, SARCOMA_FEATURES, scratch / "sarcoma"))
    files, times = files_under(data("sarcoma-t1-t2")), []
    for run in range(3):
        cache = StepCache(scratch / f"ahead-{run}")
        prepare_ahead(read_studies(files)[0], model.manifest.scope, imaging, cache, lambda: False)
        start = time.perf_counter()
        (finding,) = assess(model, read_studies(files)[0], cache=cache).findings
        times.append(time.perf_counter() - start)
        assert finding.score, finding.reason
    yield "Sarcoma, two sequences, from contour to score", min(times), None


def main():
    parts = {part.__name__: part for part in (steps, meningioma, warm)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=list(parts))
    options = parser.parse_args()
    print("| Job | radscore (s) | SimpleITK (s) | Times faster |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.parts:
            for title, ours, theirs in parts[name](Path(scratch)):
                peer = f"{theirs:.2f} | {theirs / ours:.1f}" if theirs else " | "
                print(f"| {title} | {ours:.2f} | {peer} |", flush=True)


if __name__ == "__main__":
    main()
