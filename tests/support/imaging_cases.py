"""Small volumes and recipes for the tests of preprocessing and of the imaging path."""

import numpy as np
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from radscore.model.imaging import Imaging
from radscore.pipeline.features import Extractor
from radscore.pipeline.prepare import Scan, prepare
from radscore.runtime.cache import StepCache
from radscore.volume import Grid, Volume

# The middle of the phantom, around its lesion.
SMALL = Grid((40, 38, 13), (1.6, 1.7, 3.2), (-31.2, -31.45, -19.2))
FEW_FEATURES = {
    "imageType": {"Original": {}, "Wavelet": {"featureClass": {"firstorder": ["Skewness"]}}},
    "featureClass": {"shape": ["VoxelVolume"], "firstorder": ["Mean"], "glcm": ["Contrast"]},
}


def prepared(volume, *steps, modality="MR", cache=None):
    scans = {"image": Scan(volume, modality)}
    return prepare("image", scans, Imaging(steps=steps).steps, cache or StepCache()).image


def extractor(images, cache=None, threads=None, frames=None, **imaging):
    """`images` are volumes by the names of their sequences, in lower case."""
    imaging.setdefault("features", FEW_FEATURES)
    spec = Imaging(images={name: {"sequence": name} for name in images}, **imaging)
    scans = {name: Scan(it, "MR", (frames or {}).get(name)) for name, it in images.items()}
    return Extractor(spec, scans, cache or StepCache(), threads)


def rigid(degrees=(0, 0, 0), shift=(0, 0, 0), centre=(0, 0, 0)):
    motion = np.eye(4)
    motion[:3, :3] = Rotation.from_rotvec(degrees, degrees=True).as_matrix()
    motion[:3, 3] = np.add(centre, shift) - motion[:3, :3] @ centre
    return motion


def farthest_apart(first, second, points):
    """In millimetres, the most by which two motions disagree on any of the points."""
    return np.linalg.norm(
        np.einsum("ij,nj->ni", first - second, np.insert(points, 3, 1, 1)), axis=1
    ).max()


def ball(grid, centre, radius):
    points = grid.to_patient(np.indices(grid.shape)[::-1].transpose(1, 2, 3, 0))
    return Volume(np.linalg.norm(points - centre, axis=-1) <= radius, grid)


def write_image(volume, path, *names):
    """`names` are those of the labels 1, 2 and so on, as 3D Slicer writes them."""
    image = volume.to_sitk()
    for number, name in enumerate(names):
        image.SetMetaData(f"Segment{number}_Name", name)
        image.SetMetaData(f"Segment{number}_LabelValue", str(number + 1))
    sitk.WriteImage(image, path)
    return path
