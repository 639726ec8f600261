from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk

from radscore.dicom.study import read_folder
from radscore.errors import Refusal
from radscore.phantom.volumes import GRID, phantom_volumes
from radscore.preprocess.coarse import coarse_copy, foreground
from radscore.preprocess.orient import moved
from radscore.preprocess.register import find_motion
from radscore.volume import Grid, Volume
from support.imaging_cases import farthest_apart, rigid

SEQUENCES = ("T1C", "T2", "FLAIR", "DWI-1000", "ADC")
PHANTOM = phantom_volumes(2, sequences=SEQUENCES).images
LIMITS = 30, 20


def tissue_points(image):
    coarse = coarse_copy(image, 3)
    return coarse.grid.to_patient(np.argwhere(foreground(coarse))[:, ::-1])


@pytest.fixture(scope="module")
def pairs(real_data):
    """The T1 and the T2 of each patient."""
    studies = {name: read_folder(real_data(name)) for name in ("sarcoma-t1-t2", "brain-t1c-t2-seg")}
    return {
        name.split("-")[0]: [it.load() for it in sorted(study.stacks, key=lambda it: it.sequence)]
        for name, study in studies.items()
    }


@pytest.mark.parametrize("patient", ["sarcoma", "brain"])
def test_a_t2_moved_by_10_mm_and_10_degrees_lands_within_1_mm(pairs, patient):
    t1, t2 = pairs[patient]
    points, unmoved = tissue_points(t2), find_motion(t2, t1, *LIMITS)
    directions = np.random.default_rng(0).normal(size=(8, 2, 3))
    for turn, shift in 10 * directions / np.linalg.norm(directions, axis=2, keepdims=True):
        motion = rigid(turn, shift, points.mean(axis=0))
        found = find_motion(moved(t2, motion), t1, *LIMITS)
        assert farthest_apart(found @ motion, unmoved, points) < 1


@pytest.mark.parametrize("patient", ["sarcoma", "brain"])
def test_itks_mutual_information_is_highest_at_the_result(pairs, patient):
    found = find_motion(*pairs[patient][::-1], *LIMITS)
    t1, t2 = (coarse_copy(image, 4) for image in pairs[patient])
    centre = tissue_points(t1).mean(axis=0)
    method = sitk.ImageRegistrationMethod()
    method.SetMetricAsMattesMutualInformation(32)
    method.SetMetricUseFixedImageGradientFilter(False)
    method.SetMetricUseMovingImageGradientFilter(False)
    method.SetInterpolator(sitk.sitkLinear)
    # Away from the edge, so that the same voxels count after every nudge.
    fixed = t1.to_sitk()[3:-3, 3:-3, 3:-3]

    def information(nudge):
        motion = rigid(nudge[:3], nudge[3:], centre) @ found
        return -method.MetricEvaluate(fixed, moved(t2, motion).to_sitk())

    nudges = 2 * np.vstack([np.eye(6), -np.eye(6)])
    assert information(np.zeros(6)) > max(map(information, nudges))


@pytest.mark.parametrize("sequence", SEQUENCES[1:])
def test_a_known_motion_is_found_to_within_a_voxel_between_grids_and_contrasts(sequence):
    grid = Grid((56, 60, 18), (1.7, 1.6, 4.0), (-46.75, -47.2, -34.0))
    image = phantom_volumes(2, sequences=[sequence], grid=grid).images[sequence]
    motion = rigid((3, -5, 6), (5, -4, 3))
    found = find_motion(moved(image, motion), PHANTOM["T1C"], *LIMITS)
    assert farthest_apart(found @ motion, np.eye(4), tissue_points(image)) < min(grid.spacing)


def test_a_slab_is_registered_to_a_whole_head(pairs):
    t1, t2 = pairs["brain"]
    origin = tuple(t2.grid.to_patient((0, 0, 80)))
    slab = Volume(t2.array[80:120], replace(t2.grid, size=(*t2.grid.size[:2], 40), origin=origin))
    points = tissue_points(slab)
    motion = rigid((3, 2, -4), (4, -3, 5), points.mean(axis=0))
    found = find_motion(moved(slab, motion), t1, *LIMITS)
    assert farthest_apart(found @ motion, find_motion(t2, t1, *LIMITS), points) < 1


def test_one_bright_artefact_does_not_mislead_it():
    array = PHANTOM["T2"].array.copy()
    array[10:12, 30:32, 30:32] = 32000
    motion = rigid((0, 4, 4), (4, 0, -3))
    found = find_motion(moved(Volume(array, GRID), motion), PHANTOM["T1C"], *LIMITS)
    assert farthest_apart(found @ motion, np.eye(4), tissue_points(PHANTOM["T2"])) < 1


@pytest.mark.parametrize(
    ("moving", "cause"),
    [
        (Volume(np.zeros(GRID.shape), GRID), "blank"),
        (Volume(np.random.default_rng(0).random(GRID.shape), GRID), "do not line up"),
        (moved(PHANTOM["T2"], rigid(shift=(500, 0, 0))), "hardly overlap"),
        (Volume(PHANTOM["T2"].array[:1], replace(GRID, size=(72, 64, 1))), "hardly overlap"),
    ],
    ids=["blank", "noise", "far away", "one slice"],
)
def test_a_failure_is_caught(moving, cause):
    with pytest.raises(Refusal, match=cause):
        find_motion(moving, PHANTOM["T1C"], *LIMITS)


@pytest.mark.parametrize(("limits", "found"), [((5, 20), "8 mm"), ((30, 3), "6 degrees")])
def test_the_motion_is_bounded(limits, found):
    with pytest.raises(Refusal, match=f"movement of .*{found}"):
        find_motion(moved(PHANTOM["T2"], rigid((0, 0, 6), (8, 0, 0))), PHANTOM["T1C"], *limits)


def test_other_anatomy_and_a_fit_that_went_astray_are_caught(pairs):
    (thigh, _), (head, t2) = pairs["sarcoma"], pairs["brain"]
    middle = tissue_points(head).mean(axis=0)
    wrong = [moved(thigh, rigid(shift=middle - tissue_points(thigh).mean(axis=0)))]
    wrong += [moved(t2, rigid(turn, centre=middle)) for turn in 180 * np.eye(3)]
    for moving in wrong:
        with pytest.raises(Refusal, match="do not line up"):
            find_motion(moving, head, 1000, 180)
