"""Times one library in its own environment, for features.py.

Usage: python features_worker.py LIBRARY < JOBS

JOBS is a JSON list of [image file, mask file, parameters]. For each it prints a line of JSON: the
shortest time with the images already in memory, what a call adds to the memory, and the number of
features.
"""

import json
import logging
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Sized
from typing import Any

from measure import calls

Extraction = Callable[[], Sized]
BUDGET_SECONDS = 1.0
SLOW_SECONDS = 5.0


def read(*paths: str) -> list[Any]:
    import SimpleITK as sitk

    return [sitk.ReadImage(path) for path in paths]


def radscore(image: str, mask: str, params: dict[str, Any]) -> Extraction:
    from radscore import extract

    image, mask = read(image, mask)
    return lambda: extract(image, mask, params)


def pyradiomics(image: str, mask: str, params: dict[str, Any]) -> Extraction:
    from radiomics.featureextractor import RadiomicsFeatureExtractor

    image, mask = read(image, mask)
    extractor = RadiomicsFeatureExtractor(params, additionalInfo=False)
    return lambda: extractor.execute(image, mask)


def flash(image: str, mask: str, params: dict[str, Any]) -> Extraction:
    from flash_radiomics import RadiomicsFeatureExtractor

    image, mask = read(image, mask)
    classes = ["shape", "firstorder", "glcm", "gldm", "glrlm", "glszm", "ngtdm"]
    params = params | {"featureClass": dict.fromkeys(classes)}
    extractor = RadiomicsFeatureExtractor(params, backend="cpu", additionalInfo=False)
    # It always writes its results to a file.
    folder = tempfile.TemporaryDirectory()
    return lambda: extractor.execute(
        image, mask, output_hdf5_path=f"{folder.name}/{time.time()}.h5"
    )


def pictologics(image: str, mask: str, params: dict[str, Any]) -> Extraction:
    from pictologics import RadiomicsPipeline, load_image

    image, mask = load_image(image), load_image(mask)
    families = ["intensity", "morphology", "glcm", "glrlm", "glszm", "ngtdm", "ngldm"]
    steps = {
        "resample": {"new_spacing": (1.0, 1.0, 1.0), "interpolation": "cubic"},
        "discretise": {"method": "FBS", "bin_width": 25.0, "min_val": 0.0},
        "extract_features": {
            "families": families,
            "include_spatial_intensity": False,
            "include_local_intensity": False,
        },
    }
    pipeline = RadiomicsPipeline()
    pipeline.add_config("run", [{"step": step, "params": own} for step, own in steps.items()])
    # It may still have code to compile.
    pipeline.run(image, mask, config_names=["run"])
    return lambda: pipeline.run(image, mask, config_names=["run"])["run"].dropna()


def library(name: str, job: list[Any]) -> dict[str, float]:
    run = globals()[name](*job)
    counts = []
    [cost] = calls(lambda: counts.append(len(run())), repeats=1)
    # The first run may load code, so it counts alone only if it is slow anyway.
    if cost.seconds < SLOW_SECONDS:
        [cost] = calls(run, repeats=1)
    if (repeats := round(BUDGET_SECONDS / cost.seconds)) > 1:
        [cost] = calls(run, repeats=repeats)
    return {"seconds": cost.seconds, "megabytes": cost.megabytes, "features": counts[0]}


def main() -> None:
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    for job in json.load(sys.stdin):
        print(json.dumps(library(sys.argv[1], job)), flush=True)


if __name__ == "__main__":
    main()
