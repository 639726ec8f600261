"""Resampling, smoothing, clipping and z-scores, as a recipe's steps."""

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st

from radscore.errors import Refusal
from radscore.preprocess.coarse import coarse_copy
from radscore.volume import Grid, Volume
from support.dicom_writing import noise
from support.imaging_cases import prepared

GRID = Grid((21, 17, 9), (0.8, 1.3, 3.1))
NOISE = noise(grid=GRID)
GRIDS = st.builds(
    Grid,
    st.tuples(*[st.integers(4, 14)] * 3),
    st.tuples(*[st.integers(30, 400).map(lambda it: it / 100)] * 3),
)


@settings(max_examples=60)
@given(
    GRIDS,
    st.sampled_from([0.7, 1.0, 2.0]),
    st.sampled_from(["corner", "centre"]),
    st.sampled_from([("bspline", sitk.sitkBSpline), ("linear", sitk.sitkLinear)]),
)
def test_resampling_is_aligned_gives_itks_values_and_invents_no_voxel(grid, spacing, align, way):
    image = Volume(noise(grid=grid).array + 5000.0, grid)
    step = {"step": "resample", "spacing_mm": spacing, "align": align, "interpolator": way[0]}
    result = prepared(image, step)
    assert result.grid.spacing == (spacing,) * 3
    old, new = (
        it.to_patient([(-0.5,) * 3, np.subtract(it.size, 0.5)]) for it in (grid, result.grid)
    )
    anchors = (old[0], new[0]) if align == "corner" else (old.mean(axis=0), new.mean(axis=0))
    np.testing.assert_allclose(*anchors, atol=1e-9)
    assert np.abs(new - old).max() < spacing
    if min(old[1] - old[0]) > spacing / 2:
        expected = sitk.Resample(image.to_sitk(), result.to_sitk(), sitk.Transform(), way[1], -1)
        np.testing.assert_allclose(result.array, sitk.GetArrayFromImage(expected), rtol=1e-7)


def test_a_resampling_past_the_limit_is_refused_before_it_starts():
    wide = noise(grid=Grid((40, 40, 40), (10.0, 10.0, 10.0)))
    with pytest.raises(Refusal, match="64,000,000,000 voxels"):
        prepared(wide, {"step": "resample", "spacing_mm": 0.1})


def test_smoothing_is_in_millimetres_along_each_axis():
    grid = Grid((61, 41, 21), (0.5, 1.0, 2.0))
    point = np.zeros(grid.shape)
    point[10, 20, 30] = 1
    spread = prepared(Volume(point, grid), {"step": "smooth", "sigma_mm": 2.5}).array
    assert spread.sum() == pytest.approx(1)
    for axis, at in enumerate(np.indices(grid.shape)):
        away = (at - grid.shape[axis] // 2) * grid.spacing[2 - axis]
        assert np.sqrt((spread * away**2).sum()) == pytest.approx(2.5, rel=1e-3)


def test_smoothing_does_not_darken_the_edge():
    flat = Volume(np.full(GRID.shape, 7, np.int16), GRID)
    np.testing.assert_allclose(prepared(flat, {"step": "smooth", "sigma_mm": 2}).array, 7)


def test_clipping_maps_two_percentiles_to_the_ends_exactly():
    ramp = Volume(np.arange(1001).reshape(7, 11, 13), Grid((13, 11, 7), (1.0, 1.0, 1.0)))
    step = {"step": "clip", "percentiles": [10, 80], "scale_to": [-50, 300]}
    values = prepared(ramp, step).array.ravel()
    assert set(values[:101]) == {-50}
    assert set(values[800:]) == {300}
    np.testing.assert_allclose(values[100:801], np.arange(-50, 300.5, 0.5), atol=1e-12)


def test_the_z_score_is_that_of_itk_over_the_whole_image():
    expected = sitk.GetArrayFromImage(sitk.Normalize(NOISE.to_sitk()))
    result = prepared(NOISE, {"step": "zscore", "scale": 40})
    np.testing.assert_allclose(result.array, 40 * expected, atol=1e-9)


def test_a_z_score_for_mr_leaves_ct_alone():
    step = {"step": "zscore", "only_on": "MR"}
    np.testing.assert_array_equal(prepared(NOISE, step, modality="CT").array, NOISE.array)
    assert prepared(NOISE, step, modality="MR").array.mean() == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("step", ["clip", "zscore"])
def test_a_blank_image_cannot_be_scaled(step):
    with pytest.raises(Refusal, match="blank"):
        prepared(Volume(np.full(GRID.shape, 3), GRID), {"step": step})


@pytest.mark.parametrize("step", ["n4", "resample", "clip", "zscore"])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_values_that_are_not_numbers_are_refused(step, value):
    array = NOISE.array.astype(np.float32)
    array[0, 0, 0] = value
    with pytest.raises(Refusal, match="NaN or infinite"):
        prepared(Volume(array, GRID), {"step": step})


@pytest.mark.parametrize("step", ["n4", "resample", "clip", "zscore", "smooth"])
def test_the_stored_type_changes_nothing_and_the_source_is_left_as_it_was(step):
    step = {"step": step} | ({"sigma_mm": 1} if step == "smooth" else {})
    expected = prepared(NOISE, step).array
    for dtype in (np.uint16, np.float32, np.float64):
        source = NOISE.array.astype(dtype)
        np.testing.assert_array_equal(prepared(Volume(source, GRID), step).array, expected)
        np.testing.assert_array_equal(source, NOISE.array)


def test_a_coarse_copy_is_itks_block_mean():
    image = Volume(
        noise(grid=Grid((50, 41, 9), (0.8, 1.3, 3.1))).array * 1.0,
        Grid((50, 41, 9), (0.8, 1.3, 3.1), (5, 6, 7)),
    )
    coarse, expected = coarse_copy(image, 4), sitk.BinShrink(image.to_sitk(), (5, 3, 1))
    np.testing.assert_allclose(coarse.array, sitk.GetArrayFromImage(expected))
    np.testing.assert_allclose(coarse.grid.origin, expected.GetOrigin())
    np.testing.assert_allclose(coarse.grid.spacing, expected.GetSpacing())
