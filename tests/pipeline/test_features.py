"""The path from images and masks to features, which training and scoring share."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from radscore.errors import Refusal
from radscore.phantom.volumes import GRID, phantom_volumes
from radscore.preprocess.orient import moved
from radscore.runtime.cache import StepCache
from radscore.volume import Grid, Volume
from support.dicom_writing import turned
from support.imaging_cases import ball, extractor, farthest_apart, rigid

PHANTOM = phantom_volumes(5, sequences=("T1", "T2"))
T1, T2 = PHANTOM.images.values()
EVERY_STEP = [
    {"step": "register", "to": "t1"},
    {"step": "resample", "spacing_mm": 2},
    {"step": "smooth", "sigma_mm": 0.5},
    {"step": "n4", "iterations": [10, 10]},
    {"step": "clip"},
    {"step": "zscore"},
]
CARRIED = {"lesion": {"drawn_on": "t1"}}
WITH_RING = CARRIED | {"rim": {"around": "lesion", "ring_mm": 3}}
MASKS = {("lesion", "t1"): PHANTOM.lesion}
MOTION = rigid((2, -4, 5), (6, -5, 3))
AXES = st.tuples(st.sets(st.integers(0, 2)).map(tuple), st.booleans())


def every_step(t1=T1, t2=None, masks=MASKS, wanted=None, steps=EVERY_STEP, **options):
    images = {"t1": t1, "t2": t2 or moved(T2, MOTION)}
    return extractor(images, steps=steps, regions=WITH_RING, **options).features(masks, wanted)


@pytest.fixture(scope="module")
def cold():
    return every_step()


def test_columns_name_their_image_and_region(cold):
    assert len(cold) == 2 * 2 * 11
    assert "t2_rim_wavelet-LLH_firstorder_Skewness" in cold
    alone = extractor({"t1": T1}).features(MASKS)
    assert alone["original_firstorder_Mean"] == pytest.approx(T1.array[PHANTOM.lesion.array].mean())


def test_a_subset_equals_the_same_features_of_a_full_run(cold):
    wanted = ["t2_rim_original_glcm_Contrast", "t1_lesion_wavelet-HLL_firstorder_Skewness"]
    assert every_step(wanted=wanted) == {name: cold[name] for name in wanted}
    with pytest.raises(Refusal, match="no feature named t3_"):
        every_step(wanted=["t3_lesion_original_glcm_Contrast"])


def test_an_image_that_no_wanted_feature_needs_is_not_prepared(cold):
    wanted = "t1_lesion_original_glcm_Contrast"
    blank = Volume(np.zeros(GRID.shape), GRID)
    assert every_step(t2=blank, wanted=[wanted]) == {wanted: cold[wanted]}
    with pytest.raises(Refusal, match="Image t2: Registration failed"):
        every_step(t2=blank)


@pytest.mark.parametrize("threads", [1, 5])
def test_every_run_and_thread_count_gives_the_same_bits(cold, threads):
    code = f"from pipeline.test_features import *; print(every_step(threads={threads}))"
    names = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS")
    environment = os.environ | dict.fromkeys(names, str(threads))
    environment["PYTHONPATH"] = os.pathsep.join(sys.path)
    assert (
        subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
        == f"{cold}\n"
    )


@settings(max_examples=6)
@given(AXES, AXES)
def test_how_the_images_were_stored_never_moves_a_feature(cold, first, second):
    masks = {("lesion", "t1"): turned(PHANTOM.lesion, *first)}
    found = every_step(turned(T1, *first), turned(moved(T2, MOTION), *second), masks)
    assert found == pytest.approx(cold, rel=1e-9)


@settings(max_examples=20)
@given(AXES, st.integers(0, 1000))
def test_rounding_in_headers_never_tips_a_voxel_between_series_planned_together(axes, seed):
    """At twice the spacing, every new centre lies exactly between two voxels."""
    grid = Grid((36, 32, 24), (1.0, 1.0, 1.0), (-17.5, -15.5, -11.5))
    phantom, tilt = phantom_volumes(5, grid=grid), rigid((11, 7, -13), (30, -80, 200))
    image, mask = moved(phantom.images["T1"], tilt), moved(phantom.lesion, tilt)
    rounding = rigid(*np.random.default_rng(seed).uniform(-1e-5, 1e-5, (2, 3)), tilt[:3, 3])
    images = {"t1": image, "t2": turned(moved(image, rounding), *axes)}
    steps = [{"step": "resample", "spacing_mm": 2}]
    found = extractor(images, steps=steps, regions=CARRIED).features({("lesion", "t1"): mask})
    values = list(found.values())
    assert values[:11] == values[11:]


def test_a_warm_cache_equals_a_cold_one(cold, tmp_path, monkeypatch):
    cache = StepCache(tmp_path)
    assert every_step(cache=cache) == cold
    monkeypatch.setattr("radscore.preprocess.bias.fit_log_field", None)
    monkeypatch.setattr("radscore.preprocess.register.find_motion", None)
    wanted = list(cold)[::3]
    assert every_step(cache=cache, wanted=wanted) == {name: cold[name] for name in wanted}
    monkeypatch.setattr("radscore.pipeline.features.compute_features", None)
    assert every_step(cache=cache) == cold


def test_whatever_changes_is_not_taken_from_the_cache(cold, tmp_path):
    cache = StepCache(tmp_path)
    every_step(cache=cache)
    for change in (
        {"t1": Volume(T1.array[:, :, ::-1] // 9 + T1.array, GRID)},
        {"t2": Volume(T2.array + T1.array // 4, GRID)},
        {"masks": {("lesion", "t1"): PHANTOM.oedema}},
        {"steps": [*EVERY_STEP[:3], {"step": "n4", "iterations": [3]}, *EVERY_STEP[4:]]},
        {"features": {"featureClass": {"glcm": ["Contrast"]}, "setting": {"binWidth": 5}}},
    ):
        assert every_step(cache=cache, **change) == every_step(**change) != cold
    with pytest.raises(Refusal, match="limits are 1 mm"):
        every_step(cache=cache, steps=[EVERY_STEP[0] | {"max_shift_mm": 1}, *EVERY_STEP[1:]])


def test_a_damaged_or_unwritable_cache_costs_only_time(cold, tmp_path):
    every_step(cache=StepCache(tmp_path))
    for number, entry in enumerate(sorted(tmp_path.iterdir())):
        content = bytearray(entry.read_bytes())
        content[250] ^= 0xFF
        entry.write_bytes(content if number % 2 else content[:100])
    assert every_step(cache=StepCache(tmp_path)) == cold
    assert every_step(cache=StepCache(entry / "under a file")) == cold


def test_pruning_keeps_what_was_used_lately(tmp_path):
    cache = StepCache(tmp_path)
    for key in ("used", "forgotten"):
        cache.fetch(key, lambda: np.ones(1))
        os.utime(tmp_path / f"{key}.npz", (0, 0))
    cache.fetch("used", None)
    cache.prune()
    assert [path.stem for path in tmp_path.iterdir()] == ["used"]


def test_registration_brings_a_carried_mask_back_onto_its_lesion():
    images, mean = {"t1": T1, "t2": moved(T2, MOTION)}, "t2_original_firstorder_Mean"
    expected = T2.array[PHANTOM.lesion.array].mean()
    registered = extractor(images, regions=CARRIED, steps=EVERY_STEP[:1], frames={"t2": "1.2"})
    points = GRID.to_patient(np.argwhere(PHANTOM.lesion.array)[:, ::-1])
    assert farthest_apart(registered.motion("t2") @ MOTION, np.eye(4), points) < 0.5
    np.testing.assert_array_equal(registered.motion("t1"), np.eye(4))
    assert registered.features(MASKS)[mean] == pytest.approx(expected, rel=1e-3)
    as_it_lies = extractor(images, regions=CARRIED).features(MASKS)
    assert as_it_lies[mean] != pytest.approx(expected, rel=0.02)


def test_a_mask_is_carried_to_a_series_on_another_grid():
    grid = Grid((50, 45, 40), (1.0, 1.1, 0.9), (-17.0, -29.0, -18.0))
    points = grid.to_patient(np.indices(grid.shape)[::-1].transpose(1, 2, 3, 0))
    ramp = Volume(points @ [3.0, 2.0, 1.0], grid)
    found = extractor({"t1": T1, "t2": ramp}, regions=CARRIED).features(MASKS)
    middle = GRID.to_patient(np.argwhere(PHANTOM.lesion.array).mean(axis=0)[::-1])
    assert found["t2_original_firstorder_Mean"] == pytest.approx(middle @ [3, 2, 1], abs=0.5)
    volume = found["t1_original_shape_VoxelVolume"]
    assert found["t2_original_shape_VoxelVolume"] == pytest.approx(volume, rel=0.05)


@pytest.mark.parametrize(
    ("t2", "frame", "cause"),
    [
        (T2, "1.2", "another frame of reference"),
        (Volume(T2.array[:13], replace(GRID, size=(72, 64, 13))), None, "outside the image's"),
        (Volume(T2.array * (np.arange(24) != 12)[:, None, None], GRID), None, "blank"),
    ],
    ids=["unrelated", "too short", "a blank slice"],
)
def test_a_mask_is_never_carried_onto_no_data(t2, frame, cause):
    with pytest.raises(Refusal, match=f"Region lesion on t2: .*{cause}"):
        extractor({"t1": T1, "t2": t2}, regions=CARRIED, frames={"t2": frame}).features(MASKS)


def test_a_ring_is_measured_in_millimetres_after_resampling():
    steps, masks = [{"step": "resample"}], {("lesion", "t1"): ball(GRID, (0, 0, 0), 12)}
    found = extractor({"t1": T1}, steps=steps, regions=WITH_RING).features(masks)
    shell = 4 / 3 * np.pi * (15**3 - 12**3)
    assert found["rim_original_shape_VoxelVolume"] == pytest.approx(shell, rel=0.1)


def test_an_optional_region_that_is_absent_or_empty_is_all_zero():
    regions = {
        "lesion": {"segments": "lesion"},
        "oedema": {"segments": "oedema", "optional": True},
        "rim": {"around": "oedema", "ring_mm": 3},
    }
    features = extractor({"t1": T1}, regions=regions).features
    empty = Volume(np.zeros(GRID.shape, bool), GRID)
    present, absent = features(MASKS | {("oedema", "t1"): PHANTOM.oedema}), features(MASKS)
    assert features(MASKS | {("oedema", "t1"): empty}) == absent
    assert all(present.values())
    assert absent == {name: it * name.startswith("lesion") for name, it in present.items()}
    with pytest.raises(Refusal, match="Region lesion on t1: The region is too small"):
        features({("lesion", "t1"): empty})
