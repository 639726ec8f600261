"""Computes the features that are asked for, and only the filters and matrices that they need."""

import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, Literal

import numpy as np

from radscore.errors import Refusal
from radscore.features.families.shape import Outline
from radscore.features.families.table import OF_IMAGE, OF_MASK
from radscore.features.filters.common import Filtered, ImageTooThin, Source
from radscore.features.filters.table import FILTERS
from radscore.features.parameters import Parameters
from radscore.features.prepare import lay_out, resegment
from radscore.features.region import Once, Region, Sample
from radscore.features.settings import ImageSettings
from radscore.runtime.cores import usable_cores
from radscore.volume import Volume

# Changes whenever a feature's value may.
ENGINE_VERSION = "1"


# The wanted features of each class.
_Wanted = dict[str, set[str]]
_Task = Callable[[], dict[str, float]]

_log = logging.getLogger(__name__)


def compute_features(
    image: Volume,
    mask: Volume,
    parameters: Parameters,
    wanted: Collection[str] | None = None,
    engine: Literal["radscore", "pyradiomics"] = "radscore",
    threads: int | None = None,
    *,
    skip_thin: bool = False,
) -> dict[str, float]:
    """The wanted features, or all, in the parameters' order; NaN where one is undefined.

    An image too thin for a filter is refused or, with `skip_thin`, goes without its features.
    """
    known = parameters.names
    chosen = known if wanted is None else set(wanted)
    if unknown := [name for name in chosen if name not in known]:
        raise Refusal(f"The feature parameters do not give {', '.join(sorted(unknown)[:5])}.")
    names = [name for name in known if name in chosen]
    if engine == "pyradiomics":
        from radscore.features.reference import compute_with_pyradiomics

        return compute_with_pyradiomics(image, mask, parameters, names)
    values = _compute(image, mask, parameters, names, threads or usable_cores(), skip_thin)
    return {name: values[name] for name in names if name in values}


def _compute(
    image: Volume,
    mask: Volume,
    parameters: Parameters,
    names: list[str],
    threads: int,
    skip_thin: bool,
) -> dict[str, float]:
    of_mask: _Wanted = defaultdict(set)
    of_images: dict[str, _Wanted] = defaultdict(lambda: defaultdict(set))
    for name in names:
        image_name, family, feature = parameters.names[name]
        (of_mask if family in OF_MASK else of_images[image_name])[family].add(feature)
    settings = parameters.settings
    layout = lay_out(image, mask, settings)
    pool = ThreadPoolExecutor(threads)
    try:
        futures: list[Future[dict[str, float]]] = []
        needs_image = of_images or settings.resegment_range
        pixels = pool.submit(layout.image if needs_image else lambda: np.empty(0))
        placed = pool.submit(layout.mask).result()
        inside = placed.inside
        if settings.resegment_range:
            placed, inside = resegment(pixels.result(), placed, settings)
        spacing = np.array(layout.grid.spacing[::-1])
        outline = Outline(inside, spacing, settings.force_2d_dimension, settings.sample_covariance)
        futures += [
            pool.submit(
                _describe, OF_MASK[family].compute, lambda: outline, "original", family, features
            )
            for family, features in of_mask.items()
        ]
        if of_images:
            border = max(max(kind.settings.distances) for kind in parameters.image_types)
            region = Region(placed.inside, placed.box, layout.grid.spacing, border)
            source = Source(Volume(pixels.result(), layout.grid), region, parameters.planar)
            split = len(of_images) < 2 * threads
            futures += map(pool.submit, _tasks(source, parameters, of_images, split))
        return _gather(futures, skip_thin)
    finally:
        pool.shutdown(cancel_futures=True)


def _tasks(
    source: Source, parameters: Parameters, wanted: dict[str, _Wanted], split: bool
) -> Iterator[_Task]:
    """One for each image or, when those are too few to keep the threads busy, for each class."""
    for kind in parameters.image_types:
        names = kind.images
        if not any(name in wanted for name in names):
            continue
        for name, filtered in zip(
            names, FILTERS[kind.name].images(source, kind.settings), strict=True
        ):
            if name in wanted:
                sample = Once(partial(_sample, filtered, source.region, kind.settings))
                steps: list[_Task] = [
                    partial(_describe, OF_IMAGE[family].compute, sample, name, family, features)
                    for family, features in wanted[name].items()
                ]
                yield from steps if split else [partial(_in_turn, steps)]


def _sample(filtered: Filtered, region: Region, settings: ImageSettings) -> Sample:
    return Sample(filtered(), region, settings)


def _in_turn(steps: list[_Task]) -> dict[str, float]:
    return {name: value for step in steps for name, value in step().items()}


def _describe(
    compute: Callable[[Any, Collection[str]], dict[str, float]],
    subject: Callable[[], Sample | Outline],
    image: str,
    family: str,
    features: set[str],
) -> dict[str, float]:
    try:
        values = compute(subject(), features)
    except ImageTooThin:
        raise
    except Refusal as refusal:
        raise Refusal(f"Image '{image}': {refusal}") from None
    return {f"{image}_{family}_{feature}": float(values[feature]) for feature in features}


def _gather(futures: list[Future[dict[str, float]]], skip_thin: bool) -> dict[str, float]:
    values: dict[str, float] = {}
    skipped: dict[str, None] = {}
    for future in futures:
        try:
            values |= future.result()
        except ImageTooThin as reason:
            if not skip_thin:
                raise
            skipped[str(reason)] = None
    for message in skipped:
        _log.warning("%s Its features are left out.", message)
    return values
