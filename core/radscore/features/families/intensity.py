"""Statistics of the intensities (firstorder) and of their grey levels (histogram)."""

import math
from collections.abc import Collection

import numpy as np

from radscore.arrays import Floats
from radscore.features.region import EPSILON, Sample
from radscore.runtime.jit import summing_kernel

FIRST_ORDER = (
    "10Percentile",
    "90Percentile",
    "Energy",
    "Entropy",
    "InterquartileRange",
    "Kurtosis",
    "Maximum",
    "MeanAbsoluteDeviation",
    "Mean",
    "Median",
    "Minimum",
    "Range",
    "RobustMeanAbsoluteDeviation",
    "RootMeanSquared",
    "Skewness",
    "TotalEnergy",
    "Uniformity",
    "Variance",
)
HISTOGRAM = (
    *(name for name in FIRST_ORDER if name not in ("Energy", "RootMeanSquared", "TotalEnergy")),
    "CoefficientOfVariation",
    "MaximumGradient",
    "MaximumGradientLevel",
    "MedianAbsoluteDeviation",
    "MinimumGradient",
    "MinimumGradientLevel",
    "Mode",
    "QuartileCoefficientOfDispersion",
)


def first_order(sample: Sample, wanted: Collection[str]) -> dict[str, float]:
    values = sample.values
    total = float(values.sum())
    if math.isnan(total):
        values = values[~np.isnan(values)]
        total = float(values.sum())
    if not len(values):
        return dict.fromkeys(wanted, math.nan)
    result = _statistics(np.sort(values), total / len(values), sample)
    result["TotalEnergy"] = result["Energy"] * math.prod(sample.region.spacing)
    if "Entropy" in wanted or "Uniformity" in wanted:
        result |= _evenness(sample)
    return result


def histogram(sample: Sample, wanted: Collection[str]) -> dict[str, float]:
    counts = sample.levels().counts[1:]
    levels = np.arange(1.0, len(counts) + 1)
    ordered = np.repeat(levels, counts)
    result = _statistics(ordered, float(ordered.mean()), sample) | _evenness(sample)
    modes = levels[counts == counts.max()]
    gradient = np.array(np.gradient(counts)) if len(counts) > 1 else np.zeros(1)
    quartiles = _quantile(ordered, 0.25) + _quantile(ordered, 0.75)
    return result | {
        "CoefficientOfVariation": result["StandardDeviation"] / result["Mean"],
        "MaximumGradient": gradient.max(),
        "MaximumGradientLevel": levels[gradient.argmax()],
        "MedianAbsoluteDeviation": (abs(levels - result["Median"]) * counts).sum() / len(ordered),
        "MinimumGradient": gradient.min(),
        "MinimumGradientLevel": levels[gradient.argmin()],
        "Mode": modes[abs(modes - result["Mean"]).argmin()],
        "QuartileCoefficientOfDispersion": result["InterquartileRange"] / quartiles,
    }


def _evenness(sample: Sample) -> dict[str, float]:
    levels = sample.levels()
    shares = levels.counts[levels.present] / len(levels.own)
    return {
        "Entropy": -(shares * np.log2(shares + EPSILON)).sum(),
        "Uniformity": (shares * shares).sum(),
    }


def _statistics(ordered: Floats, mean: float, sample: Sample) -> dict[str, float]:
    shift = float(sample.settings.voxel_array_shift)
    absolute, second, third, fourth, energy = _moments(ordered, mean, shift)
    low, high = _quantile(ordered, 0.1), _quantile(ordered, 0.9)
    core = ordered[ordered.searchsorted(low) : ordered.searchsorted(high, "right")]
    robust = _moments(core, float(core.sum()) / len(core), 0.0)[0] if len(core) else math.nan
    varies = second * second > 0
    return {
        "10Percentile": low,
        "90Percentile": high,
        "Energy": energy * len(ordered),
        "InterquartileRange": _quantile(ordered, 0.75) - _quantile(ordered, 0.25),
        "Kurtosis": fourth / (second * second) - 3 * sample.settings.excess_kurtosis
        if varies
        else 0,
        "Maximum": ordered[-1],
        "MeanAbsoluteDeviation": absolute,
        "Mean": mean,
        "Median": _quantile(ordered, 0.5),
        "Minimum": ordered[0],
        "Range": ordered[-1] - ordered[0],
        "RobustMeanAbsoluteDeviation": robust,
        "RootMeanSquared": math.sqrt(energy),
        "Skewness": third / (second * math.sqrt(second)) if varies else 0,
        "StandardDeviation": math.sqrt(second),
        "Variance": second,
    }


def _quantile(ordered: Floats, share: float) -> float:
    """NumPy's linear quantile, to the last bit, without its cost per call."""
    position = (len(ordered) - 1) * share
    index = int(position)
    below, above = float(ordered[index]), float(ordered[min(index + 1, len(ordered) - 1)])
    fraction = position - index
    if fraction < 0.5:
        return below + (above - below) * fraction
    return above - (above - below) * (1 - fraction)


@summing_kernel
def _moments(values: Floats, mean: float, shift: float) -> tuple[float, float, float, float, float]:
    """The mean absolute deviation, central moments 2 to 4, and the mean shifted square."""
    absolute = second = third = fourth = energy = 0.0
    count = len(values)
    for k in range(count):
        deviation = values[k] - mean
        square = deviation * deviation
        absolute += abs(deviation)
        second += square
        third += square * deviation
        fourth += square * square
        energy += (values[k] + shift) * (values[k] + shift)
    return absolute / count, second / count, third / count, fourth / count, energy / count
