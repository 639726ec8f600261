"""Gabor, CoLlAGe and morphology, against other implementations and known answers."""

import itertools

import numpy as np
import pytest
from scipy import stats
from skimage.filters import gabor
from skimage.measure import regionprops

from radscore.features.engine import compute_features
from radscore.features.filters import collage
from radscore.features.filters.common import Source
from radscore.features.filters.table import FILTERS
from radscore.features.parameters import Parameters
from radscore.features.prepare import place
from radscore.features.region import Region
from radscore.features.settings import Settings
from radscore.volume import Grid, Volume
from support.feature_samples import random_case


def source(array, mask, spacing):
    placed = place(mask, Settings())
    region = Region(placed.inside, placed.box, spacing, 1)
    return Source(Volume(array, Grid(array.shape[::-1], spacing)), region, planar=False)


def filtered(kind, subject, setting):
    settings = Settings.from_data(setting, "test")
    images = (image() for image in FILTERS[kind].images(subject, settings))
    return dict(zip(FILTERS[kind].names(settings), images, strict=True))


@pytest.mark.parametrize(("axis", "mm", "bandwidth"), [(0, 1.0, 1), (1, 0.8, 2), (2, 2.0, 1.5)])
def test_gabor_equals_scikit_image(axis, mm, bandwidth):
    rng = np.random.default_rng(axis)
    array = rng.normal(100, 50, (14, 16, 18))
    mask = rng.random(array.shape) < 0.5
    setting = {"gaborWavelengths": [5], "gaborAngles": 6, "gaborBandwidth": bandwidth}
    ours = filtered("Gabor", source(array, mask, (mm,) * 3), setting | {"force2Ddimension": axis})
    assert list(ours) == [f"gabor-5-0-mm-{degrees}-deg" for degrees in range(0, 180, 30)]
    for values, degrees in zip(ours.values(), range(0, 180, 30), strict=True):
        planes = [
            np.hypot(*gabor(plane, mm / 5, np.radians(degrees), bandwidth))
            for plane in np.moveaxis(array, axis, 0)
        ]
        np.testing.assert_allclose(values, np.moveaxis(planes, 0, axis)[mask], rtol=1e-9)


def test_gabor_measures_in_millimetres_on_oblong_pixels():
    _, y, x = np.indices((2, 60, 120)) * np.array([3, 1, 0.5])[:, None, None, None]
    wave = 100 * np.cos(2 * np.pi * (x + y) / np.sqrt(2) / 8)
    mask = np.zeros(wave.shape, bool)
    mask[:, 25:35, 50:70] = True
    ours = filtered("Gabor", source(wave, mask, (0.5, 1.0, 3.0)), {"gaborWavelengths": [8]})
    np.testing.assert_allclose(ours["gabor-8-0-mm-45-deg"], 50, rtol=0.1)
    assert ours["gabor-8-0-mm-135-deg"].max() < 0.05 * 50


@pytest.mark.parametrize(("theta", "phi"), [(0, 0), (30, 0), (-70, 20), (45, -55), (85, 80)])
@pytest.mark.parametrize("sign", [1, -1])
def test_collage_finds_the_direction_of_a_ramp(theta, phi, sign):
    spacing = (0.7, 1.1, 2.5)
    z, y, x = np.indices((14, 14, 14)) * np.array(spacing[::-1])[:, None, None, None]
    a, b = np.radians([theta, phi])
    ramp = sign * (np.cos(b) * (np.cos(a) * x + np.sin(a) * y) + np.sin(b) * z)
    mask = np.pad(np.ones((2, 2, 2), bool), 6)
    settings = Settings.from_data({"collageBins": 36}, "test")
    bins = collage.orientations(source(ramp, mask, spacing), settings)
    assert [set(5 * angle.ravel().astype(int) - 90) for angle in bins] == [{theta}, {phi}]


def haralick(window, bins):
    matrix = np.zeros((bins, bins))
    for cell, other in itertools.permutations(np.ndindex(window.shape), 2):
        if max(abs(a - b) for a, b in zip(cell, other, strict=True)) == 1:
            matrix[window[cell], window[other]] += 1
    p = matrix / matrix.sum()
    i, j = np.indices(p.shape)

    def entropy(shares):
        return stats.entropy(shares.ravel(), base=2)

    def variance(values):
        return (p * (values - (p * values).sum()) ** 2).sum()

    mean, margin = (p * i).sum(), p.sum(axis=0)
    information = entropy(np.outer(margin, margin)) - entropy(p)
    varies = window.min() < window.max()
    return [
        (p * p).sum(),
        (p * (i - j) ** 2).sum(),
        (p * (i - mean) * (j - mean)).sum() / variance(i) if varies else 1,
        variance(i),
        (p / (1 + (i - j) ** 2)).sum(),
        (p * (i + j)).sum(),
        variance(i + j),
        entropy(np.bincount((i + j).ravel(), p.ravel())),
        entropy(p),
        variance(abs(i - j)),
        entropy(np.bincount(abs(i - j).ravel(), p.ravel())),
        -information / entropy(margin) if varies else 0,
        np.sqrt(1 - np.exp(-2 * max(information, 0))),
    ]


@pytest.mark.parametrize(("flat", "radius", "reach"), [(False, 1, 1), (True, 2, 2), (False, 2, 1)])
def test_collage_equals_a_plain_version(flat, radius, reach):
    image, _ = random_case(np.random.default_rng(5), "ball", "smooth", "float64")
    array, spacing, bins = image.array, (0.8, 1.0, 2.0), 16
    mask = np.zeros(array.shape, bool)
    mask[1:3, :3, 2:7] = np.random.default_rng(0).random((2, 3, 5)) < 0.8
    setting = {"collageGradientRadius": radius, "collageWindowRadius": reach, "collageBins": bins}
    ours = filtered("CoLlAGe", source(array, mask, spacing), setting | {"force2D": flat})

    gradients = np.stack(np.gradient(np.pad(array, 6, "symmetric"), *spacing[::-1])[::-1], axis=-1)
    gradients[..., 2] *= not flat

    def around(voxel, size):
        sizes = (0 if flat else size, size, size)
        return tuple(slice(at - n, at + n + 1) for at, n in zip(voxel, sizes, strict=True))

    angles = np.zeros((2, *gradients.shape[:3]), int)
    for voxel in itertools.product(range(5, 10), range(4, 11), range(6, 15)):
        x, y, z = np.linalg.svd(gradients[around(voxel, radius)].reshape(-1, 3))[2][0]
        turned = np.array([np.arctan(y / x), np.arctan(np.sign(x) * z / np.hypot(x, y))])
        angles[:, *voxel] = np.rint((turned / np.pi + 0.5) * bins) % bins
    plain = [
        [value for angle in angles[: 2 - flat] for value in haralick(angle[around(v, reach)], bins)]
        for v in np.argwhere(mask) + 6
    ]
    np.testing.assert_allclose(list(ours.values()), np.transpose(plain), rtol=1e-8, atol=1e-9)


def test_eccentricity_and_extent():
    z, y, x = np.indices((31, 61, 101)) - np.array([15, 30, 50])[:, None, None, None]
    # Half-axes of 25, 20 and 15 mm.
    mask = (x * 0.5 / 25) ** 2 + (y / 20) ** 2 + (z / 15) ** 2 < 1
    volume = Volume(mask, Grid(mask.shape[::-1], (0.5, 1.0, 1.0)))
    parameters = Parameters.from_params({"featureClass": {"morphology": None}})
    assert compute_features(volume, volume, parameters) == {
        "original_morphology_Eccentricity": pytest.approx(0.8, abs=0.003),
        "original_morphology_Extent": pytest.approx(regionprops(mask.astype(int))[0].extent),
    }
