"""Rigid registration between sequences, by mutual information."""

import numpy as np

from radscore.arrays import Floats, Mask
from radscore.errors import Refusal
from radscore.preprocess.coarse import coarse_copy, foreground
from radscore.preprocess.similarity import MutualInformation, probe
from radscore.volume import Volume

# Voxel size in millimetres, points sampled, and the first and last step in millimetres.
LEVELS = ((6.0, 10_000, 4.0, 0.05), (3.0, 20_000, 1.0, 0.02), (1.5, 50_000, 0.5, 0.005))
MAX_STEPS = 200
# What is left of the step each time that the way turns back.
RELAXATION = 0.7
JUDGED_AT_MM = 3.0
# Of the tissue in the image that shows less of it.
MIN_OVERLAP = 0.25
# Unrelated edges give a third, identical ones 1, and a patient's T1 and T2 about 0.8.
MIN_EDGE_AGREEMENT = 0.6


def find_motion(
    moving: Volume, fixed: Volume, max_shift_mm: float, max_rotation_degrees: float
) -> Floats:
    """The 4 x 4 rigid motion that takes a point of `moving` to the same anatomy in `fixed`."""
    pairs = {
        spacing_mm: (coarse_copy(fixed, spacing_mm), coarse_copy(moving, spacing_mm))
        for spacing_mm, *_ in LEVELS
    }
    judged = pairs[JUDGED_AT_MM]
    tissues = [foreground(image) for image in judged]
    if min(tissue.sum() for tissue in tissues) < 2:
        raise Refusal("Registration failed: one of the images is blank.")
    grid, indices = judged[0].grid, np.array(np.nonzero(tissues[0])[::-1], float)
    centre = grid.to_patient(indices.mean(axis=1))
    # A radian moves tissue by about its distance from the centre.
    radius = float(np.linalg.norm(indices.std(axis=1) * grid.spacing))
    to_moving = np.eye(4)
    for spacing_mm, samples, first, last in LEVELS:
        metric = MutualInformation(*pairs[spacing_mm], to_moving, samples)
        to_moving = _climb(metric, to_moving, centre, radius, first, last)
    _require_match(to_moving, *judged, tissues)

    rotation = to_moving[:3, :3]
    degrees = np.degrees(np.arccos(np.clip((np.trace(rotation) - 1) / 2, -1, 1)))
    shift = np.linalg.norm(rotation @ centre + to_moving[:3, 3] - centre)
    if shift > max_shift_mm or degrees > max_rotation_degrees:
        raise Refusal(
            f"Registration found a movement of {shift:.0f} mm and {degrees:.0f} degrees; "
            f"the limits are {max_shift_mm:g} mm and {max_rotation_degrees:g} degrees."
        )
    return np.linalg.inv(to_moving).astype(np.float64)


def _climb(
    metric: MutualInformation,
    motion: Floats,
    centre: Floats,
    radius: float,
    step: float,
    last_step: float,
) -> Floats:
    """Gradient ascent in steps of a set length."""
    per_mm = np.repeat([1 / radius, 1], 3)
    before = np.zeros(6)
    for _ in range(MAX_STEPS):
        way = metric.gradient(motion, centre) * per_mm
        if way @ before < 0:
            step *= RELAXATION
        if step < last_step or not way.any():
            break
        move = way * per_mm * (step / np.linalg.norm(way))
        pivot = motion[:3, :3] @ centre + motion[:3, 3]
        # Cayley's transform gives an exact rotation, which for a small turn is that turn.
        half = np.cross(np.eye(3), move[:3] / 2)
        change = np.eye(4)
        change[:3, :3] = np.linalg.solve(np.eye(3) - half, np.eye(3) + half)
        change[:3, 3] = pivot - change[:3, :3] @ pivot + move[3:]
        motion, before = change @ motion, way
    return motion


def _require_match(to_moving: Floats, fixed: Volume, moving: Volume, tissues: list[Mask]) -> None:
    """An optimiser stops somewhere on any two images, so judge the result by another measure."""
    grid = fixed.grid
    # In the middle of eight voxels, where a slope comes equally from all of them.
    indices = np.argwhere(tissues[0])[:, ::-1] + 0.5
    points = np.einsum("nj,ij->ni", indices, grid.steps, order="C") + grid.origin
    found = probe(fixed, points, np.eye(4)), probe(moving, points, to_moving)
    shared = np.isfinite(found[0][:, 0] + found[1][:, 0])
    smaller_ml = min(tissues[0].sum() * grid.voxel_ml, tissues[1].sum() * moving.grid.voxel_ml)
    if shared.sum() * grid.voxel_ml <= MIN_OVERLAP * smaller_ml:
        raise Refusal("Registration failed: the images hardly overlap.")
    to_index = np.linalg.inv(grid.steps), np.linalg.inv(moving.grid.steps) @ to_moving[:3, :3]
    first, second = (
        np.einsum("ni,ij->jn", own[shared, 1:], matrix, order="C")
        for own, matrix in zip(found, to_index, strict=True)
    )
    strength = np.sqrt((first**2).sum(axis=0) * (second**2).sum(axis=0))
    # The squared cosine, since an edge may be dark to bright on one sequence and not on the other.
    cosine = (first * second).sum(axis=0) / np.where(strength > 0, strength, 1)
    if (cosine**2 * strength).sum() <= MIN_EDGE_AGREEMENT * strength.sum():
        raise Refusal("Registration failed: the images' edges do not line up afterwards.")
