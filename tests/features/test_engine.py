"""What holds whatever pyradiomics does: subsets, repeatability, limits and refusals."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from radscore import Refusal
from radscore.features import engine
from radscore.features.engine import compute_features
from radscore.features.families.table import OF_IMAGE
from radscore.features.parameters import Parameters
from radscore.volume import Grid, Volume
from support.feature_cases import TYPES_851, TYPES_1688
from support.feature_samples import random_case, random_params


def compute(image, mask, setting=None, types=None, **options):
    parameters = Parameters.from_params({"setting": setting, "imageType": types})
    return compute_features(image, mask, parameters, **options)


def changed(volume, array):
    return Volume(array, volume.grid)


@pytest.fixture
def case():
    image, mask = random_case(np.random.default_rng(4), "ball", "smooth", "int16")
    grid = Grid(image.grid.size, (1.0, 1.0, 2.0))
    return Volume(image.array, grid), Volume(mask.array, grid)


@settings(max_examples=60)
@given(st.integers(0, 2**32))
def test_any_subset_on_any_number_of_threads_equals_the_full_run(seed):
    rng = np.random.default_rng(seed)
    (image, mask), params = random_case(rng), random_params(rng)
    params["featureClass"] |= {"histogram": None, "morphology": None}
    params["imageType"] |= {"Gabor": {"gaborAngles": 1}} if seed % 2 else {"CoLlAGe": {}}
    parameters = Parameters.from_params(params)
    try:
        full = compute_features(image, mask, parameters, threads=1, skip_thin=True)
    except Refusal:
        assume(False)
    for count in (1, 5, 60):
        wanted = rng.choice(list(full), count).tolist()
        part = compute_features(image, mask, parameters, wanted, threads=rng.integers(1, 5).item())
        np.testing.assert_equal(part, {name: full[name] for name in wanted})


def test_each_feature_alone_equals_the_full_run(case):
    classes = dict.fromkeys((*OF_IMAGE, "shape", "morphology"))
    parameters = Parameters.from_params({"featureClass": classes})
    for name, value in compute_features(*case, parameters).items():
        assert compute_features(*case, parameters, [name]) == {name: value}


def test_only_what_is_wanted_is_computed(case, monkeypatch):
    def fail(*arguments):
        raise AssertionError("not needed")

    monkeypatch.setitem(OF_IMAGE, "glszm", replace(OF_IMAGE["glszm"], compute=fail))
    monkeypatch.setitem(engine.FILTERS, "LBP3D", replace(engine.FILTERS["LBP3D"], images=fail))
    assert len(compute(*case, types=TYPES_1688, wanted=["wavelet-LLH_glcm_Idn"])) == 1
    with pytest.raises(Refusal, match="do not give wavelet-LLH_glcm_Idn"):
        compute(*case, wanted=["wavelet-LLH_glcm_Idn"])


def test_the_layout_in_memory_changes_nothing_and_inputs_stay_as_they_were(case):
    image, mask = changed(case[0], case[0].array.astype(float)), case[1]
    before = image.array.copy()
    for setting in ({}, {"resampledPixelSpacing": [1.3] * 3}):
        expected = compute(image, mask, setting, TYPES_1688)
        turned = [changed(it, np.asfortranarray(it.array)) for it in (image, mask)]
        np.testing.assert_equal(compute(*turned, setting, TYPES_1688), expected)
    np.testing.assert_equal(image.array, before)


def test_a_distant_bright_voxel_scales_square_unless_it_is_cropped_away(case):
    image, mask = case
    bright = image.array.copy()
    bright[0, 0, 0] = 5000
    name = "square_firstorder_Mean"
    for setting, same in (({}, False), ({"preCrop": True, "padDistance": 0}, True)):
        a, b = (
            compute(it, mask, setting, {"Square": {}}) for it in (image, changed(image, bright))
        )
        assert (a[name] == b[name]) == same


def test_normalising_covers_the_whole_image_even_with_cropping(case):
    image, mask = case
    values = compute(image, mask, {"normalize": True, "preCrop": True, "padDistance": 0})
    score = (image.array[mask.array].mean() - image.array.mean()) / image.array.std(ddof=1)
    assert values["original_firstorder_Mean"] == pytest.approx(score)


def test_too_few_grey_levels_give_placeholders_or_a_refusal(case):
    image, mask = case
    flat = changed(image, np.full_like(image.array, 7))
    values = compute(flat, mask)
    names = ("glcm_Correlation", "glcm_MCC", "ngtdm_Coarseness")
    assert [values[f"original_{name}"] for name in names] == [1, 1, 1e6]
    with pytest.raises(Refusal, match="is 2, outside the greyLevelRange of 8 to 128"):
        compute(image, mask, {"normalize": True, "greyLevelRange": [8, 128]})
    assert compute(image, mask, {"greyLevelRange": [8, 128]}) == compute(image, mask)


def test_integers_near_their_limit_are_binned_like_any_others(case):
    image, mask = case
    shift = (32767 - image.array.max()) // 25 * 25
    high, low = compute(changed(image, image.array + shift), mask), compute(image, mask)
    assert all(high[name] == low[name] for name in low if "firstorder" not in name)


def test_no_tolerance_pairs_a_mask_with_the_wrong_voxels(case):
    image, mask = case
    moved = Volume(mask.array, replace(mask.grid, origin=(1.0, 0.0, 0.0)))
    with pytest.raises(Refusal, match="not on the image's grid"):
        compute(image, moved, {"geometryTolerance": 1000})
    rolled = changed(mask, np.roll(mask.array, 1, axis=2))
    assert compute(image, moved, {"correctMask": True}) == compute(image, rolled)
    far = Volume(mask.array, replace(mask.grid, origin=(500.0, 0.0, 0.0)))
    with pytest.raises(Refusal, match="reaches outside the image"):
        compute(image, far, {"correctMask": True})


@pytest.mark.parametrize(
    ("where", "words"),
    [(np.s_[:0], "is empty"), (np.s_[2, 3, 4], "a single voxel"), (np.s_[2, 3], "a line")],
)
def test_tiny_regions_are_refused(case, where, words):
    image, mask = case
    tiny = np.zeros_like(mask.array)
    tiny[where] = True
    with pytest.raises(Refusal, match=words):
        compute(image, changed(mask, tiny))


def test_an_image_too_thin_for_log_is_refused_or_reported(case, caplog):
    types = {"Original": {}, "LoG": {"sigma": [60]}}
    with pytest.raises(Refusal, match="LoG with sigma 60 mm needs"):
        compute(*case, types=types)
    assert len(compute(*case, types=types, skip_thin=True)) == 107
    assert "left out" in caplog.text


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("setting", [{}, {"resampledPixelSpacing": [1.5] * 3}, {"normalize": True}])
def test_values_that_are_not_finite_are_refused(case, value, setting):
    image, mask = case
    array = image.array.astype(float)
    array[tuple(np.argwhere(mask.array)[0])] = value
    with pytest.raises(Refusal, match="NaN"):
        compute(changed(image, array), mask, setting, TYPES_851)


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ({"resampledPixelSpacing": [0.01] * 3}, "over the limit of 150,000,000"),
        ({"resampledPixelSpacing": [1e-300] * 3}, "over the limit of 150,000,000"),
        ({"binWidth": 0.001}, "over the limit of 8,192"),
        ({"binCount": 10_000}, "less than or equal to 8192"),
    ],
)
def test_limits_refuse_before_memory_is_taken(case, setting, words):
    compute(*case)
    tracemalloc.start()
    try:
        with pytest.raises(Refusal, match=words):
            compute(*case, setting)
        assert tracemalloc.get_traced_memory()[1] < 5e6
    finally:
        tracemalloc.stop()


def test_an_image_over_the_limit_is_refused():
    huge = Volume(np.broadcast_to(True, (1000,) * 3), Grid((1000,) * 3, (1.0,) * 3))
    with pytest.raises(Refusal, match="over the limit of 600,000,000"):
        compute(huge, huge)
