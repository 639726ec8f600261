"""Compiles the kernels that the built-in recipes use, so that no patient's report waits for it."""

from dataclasses import replace

import numpy as np

from radscore.model.imaging import Imaging
from radscore.model.recipe import BUILT_IN, load_recipe
from radscore.phantom.volumes import phantom_volumes
from radscore.pipeline.features import Extractor
from radscore.pipeline.prepare import Scan
from radscore.runtime.cache import StepCache
from radscore.volume import Grid

GRID = Grid((40, 40, 13), (1.6, 1.6, 3.2))
# A kernel is compiled for each type of voxel that it meets.
VOXEL_TYPES = (np.int16, np.uint16, np.int32, np.float32, np.float64)


def extract_from_phantom(imaging: Imaging, voxel_type: type) -> None:
    phantom = phantom_volumes(0, grid=GRID)
    image = phantom.images["T1"]
    scan = Scan(replace(image, array=image.array.astype(voxel_type)), "MR")
    extractor = Extractor(imaging, dict.fromkeys(imaging.images, scan), StepCache())
    extractor.features(dict.fromkeys(imaging.drawn(), phantom.lesion))


if __name__ == "__main__":
    for recipe in sorted(BUILT_IN.glob("*.yaml")):
        for voxel_type in VOXEL_TYPES:
            extract_from_phantom(load_recipe(recipe.stem).imaging, voxel_type)
