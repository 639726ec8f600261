"""From a study's images and a lesion's masks to features, for training and scoring alike."""

from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from typing import Self

import numpy as np

from radscore.arrays import Floats
from radscore.case.case import Case
from radscore.errors import Refusal, naming
from radscore.features.engine import ENGINE_VERSION, compute_features
from radscore.features.families.mesh import diameters
from radscore.features.parameters import Parameters
from radscore.model.imaging import Imaging
from radscore.model.steps import Register
from radscore.pipeline.prepare import PREPROCESSING_VERSION, Prepared, Scan, prepare, stages
from radscore.preprocess.orient import moved, to_own_frame
from radscore.preprocess.regions import carry, cropped, relocated, require_data_under, ring
from radscore.runtime.cache import StepCache, digest_of
from radscore.runtime.cores import usable_cores
from radscore.volume import Volume

# By region and image, each on the grid of the image that it was drawn on.
Masks = Mapping[tuple[str, str], Volume]

_CODE_VERSION = (version("radscore"), ENGINE_VERSION, PREPROCESSING_VERSION)


def feature_columns(imaging: Imaging) -> dict[str, tuple[str, str, str]]:
    """Every column that a recipe yields, with its image, region and feature."""
    names = Parameters.from_params(imaging.features).names
    return {
        imaging.prefix(image, region) + name: (image, region, name)
        for image in imaging.images
        for region in imaging.regions
        for name in names
    }


def largest_diameter_mm(mask: Volume) -> float:
    own, _ = to_own_frame(cropped(mask))
    return diameters(np.pad(own.array, 1), np.array(own.grid.spacing[::-1]))[-1]


class Extractor:
    """Prepares each image of a study once, and only if a wanted feature needs it."""

    def __init__(
        self,
        imaging: Imaging,
        scans: Mapping[str, Scan],
        cache: StepCache,
        threads: int | None = None,
    ) -> None:
        self._imaging = imaging
        self._scans = scans
        self._cache = cache
        self._threads = threads or usable_cores()
        self._parameters = Parameters.from_params(imaging.features)
        self._columns = feature_columns(imaging)
        self._prepared: dict[str, Prepared] = {}

    @classmethod
    def from_case(
        cls, imaging: Imaging, case: Case, cache: StepCache, threads: int | None = None
    ) -> Self:
        scans = {
            name: Scan(case.images[name], stack.modality, stack.frame_of_reference_uid)
            for name, stack in case.stacks.items()
        }
        return cls(imaging, scans, cache, threads)

    def features(self, masks: Masks, wanted: Collection[str] | None = None) -> dict[str, float]:
        known = self._columns
        if unknown := [column for column in wanted or () if column not in known]:
            raise Refusal(f"The imaging settings give no feature named {unknown[0]}.")
        columns = known if wanted is None else {column: known[column] for column in wanted}
        key = digest_of(
            _CODE_VERSION,
            self._imaging.model_dump_json(include={"features", "engine"}),
            [self._source(name) for name in self._imaging.images],
            {n: r.model_dump(exclude={"segments"}) for n, r in self._imaging.regions.items()},
            sorted((place, mask.digest) for place, mask in masks.items()),
            list(columns.values()),
        )
        values = self._cache.fetch(key, lambda: np.array(self._compute(masks, columns)))
        return dict(zip(columns, values.tolist(), strict=True))

    def motion(self, name: str) -> Floats:
        """From the image's own patient space to where registration puts it, as a 4 x 4 matrix."""
        steps = self._imaging.steps_of(name)
        registered = [number for number, step in enumerate(steps) if isinstance(step, Register)]
        if not registered:
            return np.eye(4)
        *_, state = (
            [self._prepared[name]]
            if name in self._prepared
            else stages(name, self._scans, steps[: registered[0] + 1], self._cache)
        )
        return np.asarray(state.placement @ np.linalg.inv(self._scans[name].start.placement))

    def _source(self, name: str) -> tuple[object, ...]:
        scan = self._scans[name]
        steps = [step.model_dump() for step in self._imaging.steps_of(name)]
        return name, scan.volume.digest, scan.modality, scan.frame_of_reference, steps

    def _compute(self, masks: Masks, columns: Mapping[str, tuple[str, str, str]]) -> list[float]:
        needed: dict[tuple[str, str], list[str]] = {}
        for image, region, name in columns.values():
            needed.setdefault((image, region), []).append(name)
        self._prepare({name for place in needed for name in (place[0], self._drawn_on(*place))})
        values = {
            place: self._region_features(masks, *place, names) for place, names in needed.items()
        }
        return [values[image, region][name] for image, region, name in columns.values()]

    def _prepare(self, names: Collection[str]) -> None:
        def run(name: str) -> Prepared:
            with naming(f"Image {name}" if len(self._scans) > 1 else None):
                return prepare(name, self._scans, self._imaging.steps_of(name), self._cache)

        missing = sorted(set(names) - set(self._prepared))
        with ThreadPoolExecutor(self._threads) as pool:
            self._prepared.update(zip(missing, pool.map(run, missing), strict=True))

    def _drawn_on(self, image: str, region: str) -> str:
        regions = self._imaging.regions
        return regions[regions[region].around or region].drawn_on or image

    def _region_features(
        self, masks: Masks, image: str, region: str, names: list[str]
    ) -> dict[str, float]:
        imaging = self._imaging
        with naming(f"Region {region} on {image}" if imaging.prefix(image, region) else None):
            mask = self._mask(masks, image, region)
            if mask is None or not mask.array.any():
                if imaging.regions[imaging.regions[region].around or region].optional:
                    return dict.fromkeys(names, 0.0)
                raise Refusal("The region is too small: no voxel is left after resampling.")
            prepared = self._prepared[image].image
            values = compute_features(
                prepared, mask, self._parameters, names, imaging.engine, self._threads
            )
            if undefined := [name for name in names if not np.isfinite(values.get(name, np.nan))]:
                raise Refusal(f"{undefined[0]} is undefined: the region is too small or too flat.")
        return values

    def _mask(self, masks: Masks, image: str, region: str) -> Volume | None:
        spec = self._imaging.regions[region]
        if spec.around and spec.ring_mm:
            inner = self._mask(masks, image, spec.around)
            return inner and ring(inner, spec.ring_mm)
        drawn_on = self._drawn_on(image, region)
        if (region, drawn_on) not in masks:
            return None
        mask, _ = to_own_frame(masks[region, drawn_on])
        source, target = self._prepared[drawn_on], self._prepared[image]
        if drawn_on != image:
            if source.frame_of_reference != target.frame_of_reference:
                raise Refusal(
                    f"It was drawn on {drawn_on}, which has another frame of reference, "
                    "and the recipe does not register the two."
                )
            motion = np.linalg.inv(target.placement) @ source.placement
            require_data_under(moved(mask, motion), target.source)
            mask = relocated(mask, motion)
        return carry(mask, target.image.grid)
