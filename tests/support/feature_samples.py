"""Seeded random images, regions and parameters, weighted towards the awkward."""

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from radscore.volume import Grid, Volume

PIXEL_TYPES = ("uint8", "int16", "uint16", "int32", "float32", "float64")
REGIONS = ("blob", "blob", "ball", "edge", "slice", "tiny", "speckle", "line")
TEXTURES = ("smooth", "smooth", "noise", "coarse", "plateau", "flat")


def pick(rng, options):
    return options[rng.integers(len(options))]


def random_case(rng, region=None, texture=None, dtype=None):
    shape = tuple(rng.integers([5, 8, 8], [12, 24, 24]).tolist())
    spacing = pick(rng, [(1.0, 1.0, 1.0), (0.5, 0.5, 3.0), (0.78125, 0.78125, 6.5), None, None])
    rotation = pick(rng, [np.eye(3), np.diag([-1.0, -1, 1]), np.eye(3)[[2, 0, 1]], None])
    if rotation is None:
        rotation = Rotation.random(rng=rng).as_matrix()
    grid = Grid(
        shape[::-1],
        spacing or tuple(rng.uniform(0.6, 3, 3).tolist()),
        tuple(rng.uniform(-200, 200, 3).tolist()),
        tuple(rotation.ravel().tolist()),
    )
    image = _image(rng, shape, texture or pick(rng, TEXTURES), dtype or pick(rng, PIXEL_TYPES))
    return Volume(image, grid), Volume(_mask(rng, shape, region or pick(rng, REGIONS)), grid)


def _image(rng, shape, texture, dtype):
    values = rng.normal(size=shape)
    if texture != "noise":
        values = ndimage.gaussian_filter(values, 1)
    values = values / values.std() * 60 + 100
    if texture == "coarse":
        values = np.round(values / 50) * 50
    elif texture == "plateau":
        values = values.clip(pick(rng, [0, 75]), 150)
    elif texture == "flat":
        values[:] = pick(rng, [100, 37.3])
        values[0, 0, 0] = 200
    if not dtype.startswith("float"):
        values = values.clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    return values.astype(dtype)


def _mask(rng, shape, region):
    mask = np.zeros(shape, bool)
    inner = (slice(1, -1),) * 3
    field = ndimage.gaussian_filter(rng.normal(size=shape), 1.5)
    if region == "blob":
        mask[inner] = field[inner] > np.median(field[inner])
    elif region == "ball":
        z, y, x = np.meshgrid(*(np.linspace(-1, 1, n) for n in shape), indexing="ij")
        mask = z * z + y * y + x * x < 0.6
    elif region == "edge":
        mask = field > np.quantile(field, 0.2)
    elif region == "slice":
        axis = pick(rng, [0, 0, 1, 2])
        plane = field.swapaxes(0, axis)[2]
        mask.swapaxes(0, axis)[2] = plane > np.median(plane)
    elif region == "tiny":
        mask[2:4, 3:5, 3:6] = rng.random((2, 2, 3)) < 0.6
    elif region == "speckle":
        mask = rng.random(shape) < pick(rng, [0.03, 0.4])
    else:
        mask[2, 3, 1:-1] = True
    return mask


def random_params(rng):
    def sometimes(chance, **options):
        return {key: pick(rng, v) for key, v in options.items()} if rng.random() < chance else {}

    setting = {
        **sometimes(0.5, binWidth=[5, 10, 7.3]),
        **sometimes(0.2, binCount=[1, 8, 32]),
        **sometimes(0.2, normalize=[True], normalizeScale=[100, 50]),
        **sometimes(0.2, removeOutliers=[2, 3]),
        **sometimes(0.5, resampledPixelSpacing=[[1, 1, 1], [2, 2, 2], [1.5, 1.5, 0], [1.3, 1, 2]]),
        **sometimes(0.3, interpolator=["sitkLinear", "sitkNearestNeighbor", "sitkGaussian"]),
        **sometimes(0.3, padDistance=[0, 2, 10]),
        **sometimes(0.3, preCrop=[True]),
        **sometimes(0.2, distances=[[2], [1, 2], [1, 3]]),
        **sometimes(0.3, force2D=[True], force2Ddimension=[0, 1, 2]),
        **sometimes(0.2, weightingNorm=["euclidean", "manhattan", "infinity", "no_weighting"]),
        **sometimes(0.2, symmetricalGLCM=[False]),
        **sometimes(0.2, gldm_a=[1, 3]),
        **sometimes(0.2, voxelArrayShift=[300]),
        **sometimes(0.3, minimumROIDimensions=[1, 1, 3]),
        **sometimes(0.1, minimumROISize=[8]),
        **sometimes(0.1, resegmentRange=[[50], [20, 180]], resegmentShape=[True, False]),
        **sometimes(0.05, resegmentRange=[[-1.5, 2]], resegmentMode=["sigma"]),
        **sometimes(0.05, resegmentRange=[[0.3]], resegmentMode=["relative"]),
    }
    image_types = {
        "Original": sometimes(0.2, binWidth=[3]),
        "Wavelet": {
            **sometimes(0.5, wavelet=["haar", "db3", "sym8", "bior1.3"]),
            **sometimes(0.2, level=[2]),
            **sometimes(0.2, start_level=[1]),
        },
        "LoG": {"sigma": pick(rng, [[1.0], [2, 3.5]])},
        "Square": {},
        "SquareRoot": {},
        "Logarithm": {},
        "Exponential": {},
        "Gradient": sometimes(0.3, gradientUseSpacing=[False]),
        "LBP2D": {
            **sometimes(0.5, lbp2DMethod=["default", "ror", "var"]),
            **sometimes(0.3, lbp2DRadius=[1.5, 2], lbp2DSamples=[4, 7]),
        },
        "LBP3D": {
            **sometimes(0.3, lbp3DLevels=[3]),
            **sometimes(0.3, lbp3DIcosphereRadius=[1.5, 2], lbp3DIcosphereSubdivision=[0, 1, 2]),
        },
    }
    chosen = rng.choice(list(image_types), 2, replace=False).tolist()
    classes = ["shape", "firstorder", "glcm", "gldm", "glrlm", "glszm", "ngtdm"]
    return {
        "setting": setting,
        "imageType": {name: image_types[name] for name in chosen},
        "featureClass": dict.fromkeys(classes),
    }
