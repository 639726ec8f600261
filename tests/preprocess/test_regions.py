import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import KDTree

from radscore.errors import Refusal
from radscore.preprocess.orient import moved, to_own_frame
from radscore.preprocess.regions import carry, require_data_under, ring
from radscore.volume import Grid, Volume
from support.dicom_writing import assert_same, noise, turned
from support.imaging_cases import ball, rigid

GRID = Grid((30, 26, 14), (0.8, 1.1, 2.0), (-11.6, -13.75, -13.0))


@settings(max_examples=40)
@given(seed=st.integers(0, 10**6), oblique=st.booleans())
def test_a_carried_mask_is_itks_nearest_neighbour(seed, oblique):
    random = np.random.default_rng(seed)
    mask = ball(GRID, random.uniform(-10, 10, 3), random.uniform(0.5, 9))
    other = Grid((25, 31, 12), tuple(random.uniform(0.5, 3, 3)), tuple(random.uniform(-25, -5, 3)))
    target = moved(noise(grid=other), rigid(random.uniform(-40, 40, 3) * oblique))
    expected = sitk.Resample(
        mask.to_sitk(), target.to_sitk(), sitk.Transform(), sitk.sitkNearestNeighbor
    )
    np.testing.assert_array_equal(carry(mask, target.grid).array, sitk.GetArrayFromImage(expected))


@pytest.mark.parametrize("centre", [(0, 0, 0), (-11, 12, 12)], ids=["inside", "at a corner"])
@pytest.mark.parametrize("width", [1.0, 2.0, 4.5])
def test_a_ring_holds_the_voxels_within_its_millimetres(centre, width):
    mask = ball(GRID, centre, 5)
    points = GRID.to_patient(np.argwhere(np.ones(GRID.shape))[:, ::-1])
    distances = KDTree(points[mask.array.ravel()]).query(points)[0].reshape(GRID.shape)
    expected = (distances > 0) & (distances <= width + 1e-9)
    np.testing.assert_array_equal(ring(mask, width).array, expected)


def test_necrosis_left_out_of_a_contour_is_not_in_its_ring():
    solid, necrosis = ball(GRID, (0, 0, 0), 8), ball(GRID, (0, 0, 0), 3)
    hollow = Volume(solid.array & ~necrosis.array, GRID)
    np.testing.assert_array_equal(ring(hollow, 2).array, ring(solid, 2).array)


def test_a_mask_needs_real_data_under_all_of_it():
    image, mask = noise(grid=GRID), ball(GRID, (0, 0, 0), 6)
    require_data_under(mask, image)
    with pytest.raises(Refusal, match=r"50% of it lies outside"):
        require_data_under(moved(mask, rigid(shift=(12, 0, 0))), image)
    for axis in range(3):
        array = image.array.copy()
        array.swapaxes(0, axis)[0] = 0
        require_data_under(mask, Volume(array, GRID))
        array.swapaxes(0, axis)[GRID.shape[axis] // 2] = 0
        with pytest.raises(Refusal, match="blank"):
            require_data_under(mask, Volume(array, GRID))


@given(flips=st.sets(st.integers(0, 2)), swap=st.booleans(), turn=st.sampled_from([0, 25, 80, 170]))
@settings(max_examples=40)
def test_every_way_of_storing_a_volume_has_one_own_frame(flips, swap, turn):
    volume = moved(noise(grid=GRID), rigid((turn, 7, -4), (5, 6, 7)))
    own, placement = to_own_frame(turned(volume, tuple(flips), swap))
    assert own.digest == to_own_frame(volume)[0].digest
    assert_same(moved(own, placement), volume)
