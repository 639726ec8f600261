"""The phantom case that a bundle carries, to show that this machine computes what training did."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from radscore.errors import Refusal
from radscore.model.bundle import Model, open_bundle
from radscore.model.imaging import Imaging
from radscore.model.manifest import PHANTOM, TOLERANCE
from radscore.model.steps import Register
from radscore.pipeline.features import Extractor
from radscore.pipeline.prepare import Scan
from radscore.runtime.cache import StepCache
from radscore.volume import Grid, Volume


@dataclass(frozen=True)
class ReferenceCase:
    archive: bytes
    features: dict[str, float]


def reference_case(imaging: Imaging, features: Sequence[str]) -> ReferenceCase:
    grid = Grid((36, 32, 24), (1.1, 1.3, 1.7))
    z, y, x = np.indices(grid.shape)
    radius = np.sqrt(((x - 17.2) / 9) ** 2 + ((y - 15.6) / 7) ** 2 + ((z - 11.3) / 5) ** 2)
    # Soft-tissue Hounsfield units, which any resegmentation keeps, under a gentle bias field.
    texture = np.random.default_rng(0).normal(np.where(radius < 1, 110, 60), 25)
    archive = io.BytesIO()
    np.savez_compressed(
        archive,
        image=(texture * (0.9 + x / 180)).astype(np.float32),
        mask=radius < 1,
        spacing=grid.spacing,
    )
    return ReferenceCase(archive.getvalue(), _features_of(archive.getvalue(), imaging, features))


def load_model(path: str | Path) -> Model:
    """Opens a model bundle, and refuses it unless its phantom case scores as it did in training."""
    model = open_bundle(path)
    manifest, expected = model.manifest, model.manifest.phantom_case
    if manifest.imaging is None or expected is None:
        return model
    found = _features_of((model.path / PHANTOM).read_bytes(), manifest.imaging, manifest.features)
    probability = model.score(found, None, next(iter(manifest.scanners), None)).probability
    differing = [
        name
        for name, value in found.items()
        if not np.isclose(value, expected.features.get(name, np.nan), TOLERANCE, 1e-9)
    ]
    if differing or abs(probability - expected.probability) > TOLERANCE:
        trained_with = ", ".join(f"{n} {v}" for n, v in manifest.training.software.items())
        raise Refusal(
            f"The model in {path} fails its self-check: on its phantom case, "
            f"{differing[0] if differing else 'the probability'} is not what it was in training. "
            f"Install the versions that it was trained with ({trained_with}), or train it again."
        )
    return model


def _features_of(archive: bytes, imaging: Imaging, features: Sequence[str]) -> dict[str, float]:
    stored = np.load(io.BytesIO(archive))
    grid = Grid(stored["image"].shape[::-1], tuple(stored["spacing"].tolist()))
    scans = dict.fromkeys(imaging.images, Scan(Volume(stored["image"], grid)))
    masks = dict.fromkeys(imaging.drawn(), Volume(stored["mask"], grid))
    # One image stands for every sequence, so there is nothing to register.
    images = {
        name: spec.model_copy(
            update={"steps": tuple(s for s in imaging.steps_of(name) if type(s) is not Register)}
        )
        for name, spec in imaging.images.items()
    }
    unregistered = imaging.model_copy(update={"images": images})
    return Extractor(unregistered, scans, StepCache()).features(masks, features)
