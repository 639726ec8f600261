import numpy as np
import pytest
import SimpleITK as sitk

from radscore.dicom.study import read_folder
from radscore.errors import Refusal
from radscore.phantom.volumes import GRID, phantom_volumes
from radscore.preprocess.bias import fit_log_field, n4
from radscore.preprocess.coarse import coarse_copy, foreground
from radscore.volume import Grid, Volume
from support.imaging_cases import ball, prepared

T1 = phantom_volumes(3).images["T1"]
N4 = {"step": "n4"}


def itk_log_field(image, tissue, iterations):
    corrector = sitk.N4BiasFieldCorrectionImageFilter()
    corrector.SetMaximumNumberOfIterations(iterations)
    corrector.Execute(image.to_sitk(), Volume(tissue, image.grid).to_sitk())
    return sitk.GetArrayFromImage(corrector.GetLogBiasFieldAsImage(image.to_sitk()))


@pytest.mark.parametrize("source", ["sarcoma-t1-t2/MR_T1", "brain-t1c-t2-seg/3DAXT2SPACE_MRI"])
def test_the_field_is_that_of_itk(real_data, source):
    archive, series = source.split("/")
    image = coarse_copy(read_folder(real_data(archive) / series).stacks[0].load(), 8)
    tissue = foreground(image) & (image.array > 0)
    expected = itk_log_field(image, tissue, [50] * 4)
    assert np.ptp(expected[tissue]) > 0.3
    assert np.abs(n4(image.array, tissue, [50] * 4) - expected)[tissue].max() < 0.002


def test_a_known_field_is_removed_and_brightness_is_kept():
    grid = Grid((61, 53, 30), (2.0, 2.5, 4.0))
    body, core = (ball(grid, (60, 65, 58), radius).array for radius in (55, 25))
    z, y, x = np.indices(grid.shape)
    biased = (400.0 * body + 400 * core) * np.exp((x - 30) / 120 - (y - 26) / 150 + (z - 15) / 100)
    corrected = prepared(Volume(biased, grid), N4).array
    shell = body & ~core
    assert biased[shell].std() / biased[shell].mean() > 0.13
    assert corrected[shell].std() / corrected[shell].mean() < 0.03
    assert corrected[core].mean() / corrected[shell].mean() == pytest.approx(2, rel=0.05)
    assert corrected[shell].mean() == pytest.approx(400, rel=0.02)


def test_negative_values_take_no_part_in_the_fit():
    shifted = Volume(T1.array - 300.0, GRID)
    corrected = prepared(shifted, N4).array
    np.testing.assert_array_equal(np.sign(corrected), np.sign(shifted.array))
    fat = shifted.array > 400
    assert 0.6 < (corrected[fat] / shifted.array[fat]).min() < 1
    assert 1 < (corrected[fat] / shifted.array[fat]).max() < 1.6


def test_one_fit_leaves_nothing_behind_for_the_next():
    first = fit_log_field(T1, 4, [20, 20])
    fit_log_field(phantom_volumes(4).images["T1"], 4, [20, 20])
    np.testing.assert_array_equal(fit_log_field(T1, 4, [20, 20]), first)


def test_the_scanners_gain_does_not_change_the_field():
    brighter = Volume(T1.array * 37.0, GRID)
    np.testing.assert_allclose(prepared(brighter, N4).array, 37 * prepared(T1, N4).array, 1e-8)


@pytest.mark.parametrize(
    "array", [np.zeros(GRID.shape), -1.0 - T1.array], ids=["blank", "negative"]
)
def test_an_image_without_positive_tissue_is_refused(array):
    with pytest.raises(Refusal, match="too little tissue"):
        prepared(Volume(array, GRID), N4)


@pytest.mark.parametrize("slope", [np.nan, 10])
def test_a_field_that_is_not_finite_and_bounded_is_refused(monkeypatch, slope):
    def runaway(array, *_):
        return slope * np.linspace(0, 1, array.size).reshape(array.shape)

    monkeypatch.setattr("radscore.preprocess.bias.n4", runaway)
    with pytest.raises(Refusal, match="not plausible"):
        prepared(T1, N4)


def test_a_single_slice_is_corrected():
    grid = Grid((72, 64, 1), GRID.spacing)
    corrected = prepared(Volume(T1.array[12:13], grid), N4).array
    assert np.corrcoef(corrected.ravel(), T1.array[12].ravel())[0, 1] > 0.95
