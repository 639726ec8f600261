"""What drives the predictions, by Shapley values (SHAP)."""

from collections.abc import Iterator

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import MaxNLocator
from scipy.stats import rankdata

from radscore.arrays import Floats
from radscore.model.roc import auc, youden_threshold
from radscore_training.cases import Rows
from radscore_training.report.blocks import Block, Chart, Column, Grid, show
from radscore_training.report.drawing import (
    BLUE,
    GREY,
    RED,
    WIDTH,
    chart,
    name_rows,
    panels,
    shorten,
    wrap,
)
from radscore_training.report.findings import Contributions, Findings

_MOST_INPUTS = 12
_MOST_DOTS = 500
_SHADES = 9


def explanation_section(findings: Findings) -> Iterator[Block]:
    # With a single input there is nothing to apportion.
    explained = [c for c in findings.contributions if len(c.inputs) > 1 and len(c.shapley)]
    for number, given in enumerate(explained, 1):
        suffix = f"-{number}" if number > 1 else ""
        importance = abs(given.shapley).mean(axis=0)
        order = np.argsort(-importance, kind="stable")
        turns = {int(index): _turning_point(given, index) for index in order[:_MOST_INPUTS]}
        yield _summary(f"shap{suffix}", given, order[:_MOST_INPUTS], importance)
        if number == 1:
            yield _dependence(given, order[:6], turns)
            yield _cases(given)
        rows = [[given.inputs[i], importance[i], *turns.get(i, (None, ""))] for i in order]
        columns = [Column("Input"), Column("Mean absolute contribution", "significant")]
        columns += [Column("Turning point", "significant"), Column("Raises the risk")]
        caption = (
            f"On the {given.scale} scale. For the strongest inputs, a turning point is given if it "
            "tells the sign of the contribution in 90% of cases. It describes the model, and is "
            "no validated cut-off."
        )
        title = f"Contributions to {given.name}"
        yield Grid(f"shap{suffix}", title, caption, columns, rows, shown=_MOST_INPUTS)


def _turning_point(given: Contributions, index: int) -> tuple[float | None, str]:
    """The value at which an input turns from lowering the risk to raising it."""
    known = ~np.isnan(given.values[:, index])
    values, raises = given.values[known, index], given.shapley[known, index] > 0
    if raises.all() or not raises.any() or given.inputs[index] in given.levels:
        return None, ""
    sign = 1 if auc(raises, values) >= 0.5 else -1
    cut = youden_threshold(raises, sign * values)
    if np.mean((sign * values >= cut) == raises) < 0.9:
        return None, ""
    return sign * cut, "above it" if sign > 0 else "below it"


def _drawn_cases(given: Contributions) -> Rows:
    return np.random.default_rng(0).permutation(len(given.shapley))[:_MOST_DOTS]


def _swarm(values: Floats) -> Floats:
    """Offsets that stack like values to either side of a line."""
    bins = np.round(60 * values / (abs(values).max() or 1))
    order = np.argsort(bins, kind="stable")
    layers = np.empty(len(values))
    layers[order] = np.arange(len(values)) - np.searchsorted(bins[order], bins[order])
    return np.asarray(np.ceil(layers / 2) * (-1) ** layers * 0.7 / max(layers.max(), 12))


def _summary(name: str, given: Contributions, top: Rows, importance: Floats) -> Chart:
    figure, _ = panels(height=0.8 + 0.27 * len(top), width=WIDTH)
    figure.clear()
    swarm, bars = figure.subplots(1, 2, width_ratios=(5, 2))
    cases = _drawn_cases(given)
    x = given.shapley[np.ix_(cases, top)]
    y = np.column_stack([row + _swarm(column) for row, column in enumerate(x.T)])
    ranks = rankdata(given.values[np.ix_(cases, top)], axis=0, nan_policy="omit")
    ranks -= np.fmin.reduce(ranks)
    shades = np.round((_SHADES - 1) * ranks / np.fmax(np.fmax.reduce(ranks), 1))
    colours = LinearSegmentedColormap.from_list("value", [BLUE, "#b9b0b4", RED])
    # A line of markers for each shade makes a far smaller file than a colour for each dot.
    layers = [(shades == shade, colours(shade / (_SHADES - 1))) for shade in range(_SHADES)]
    for members, colour in [(np.isnan(shades), "black"), *layers]:
        swarm.plot(x[members], y[members], "o", ms=2.4, mew=0, color=colour)
    swarm.axvline(0, color=GREY, linewidth=0.6, zorder=0)
    swarm.set_xlabel(f"Contribution ({given.scale})")
    swarm.xaxis.set_major_locator(MaxNLocator(5))
    name_rows(swarm, [shorten(given.inputs[index], 60) for index in top])
    bars.barh(range(len(top)), importance[top], 0.6, color=GREY)
    bars.set(ylim=swarm.get_ylim(), yticks=[], xlabel="Mean absolute")
    bars.xaxis.set_major_locator(MaxNLocator(2))
    scale = figure.colorbar(ScalarMappable(cmap=colours), ax=bars, ticks=[0, 1], fraction=0.08)
    scale.set_ticklabels(["Low", "High"])
    scale.set_label("Value", labelpad=-12)
    caption = f"A dot for each of {len(cases):,} {given.cases} cases, coloured by the input's rank."
    if len(top) < len(given.inputs):
        caption += f" Only the strongest {len(top)} of {len(given.inputs):,} inputs are drawn."
    return chart(name, f"SHAP values of {given.name}", caption, figure)


def _dependence(
    given: Contributions, top: Rows, turns: dict[int, tuple[float | None, str]]
) -> Chart:
    figure, axes = panels(len(top), 2.0)
    cases = _drawn_cases(given)
    for panel, index in zip(axes, top, strict=True):
        values, shapley = given.values[cases, index], given.shapley[cases, index]
        for members, colour in ((shapley > 0, RED), (shapley <= 0, BLUE)):
            panel.plot(values[members], shapley[members], "o", ms=2.4, mew=0, color=colour)
        panel.axhline(0, color=GREY, linewidth=0.6, zorder=0)
        panel.set_xlabel(wrap(given.inputs[index], 38), size=7)
        panel.locator_params(nbins=4)
        if levels := given.levels.get(given.inputs[index]):
            panel.set_xticks(range(len(levels)), [shorten(level, 14) for level in levels])
            panel.set_xlim(-0.5, len(levels) - 0.5)
        elif (cut := turns[index][0]) is not None:
            panel.axvline(cut, color="black", linewidth=0.7, linestyle="--")
    figure.supylabel(f"Contribution ({given.scale})", size=8)
    caption = "Each input's contribution against its value. Dashed lines mark turning points."
    return chart("shap-dependence", f"Risk thresholds of {given.name}", caption, figure)


def _cases(given: Contributions) -> Chart:
    outputs = given.baseline + given.shapley.sum(axis=1)
    shown = min(len(given.inputs), 7)
    figure, axes = panels(2, 0.85 + 0.19 * (shown + 1), across=1, width=WIDTH)
    axes[1].sharex(axes[0])
    extremes = (("Highest", outputs.argmax()), ("Lowest", outputs.argmin()))
    for panel, (which, case) in zip(axes, extremes, strict=True):
        order = np.argsort(-abs(given.shapley[case]), kind="stable")
        steps = given.shapley[case, order[:shown]].tolist()
        names = [_input_and_value(given, case, index) for index in order[:shown]]
        if len(order) > shown:
            steps.append(given.shapley[case, order[shown:]].sum())
            names.append("All others")
        starts = given.baseline + np.cumsum([0, *steps[:-1]])
        colours = [RED if step > 0 else BLUE for step in steps]
        bars = panel.barh(range(len(steps)), steps, 0.65, starts, color=colours)
        panel.bar_label(bars, [show(step) for step in steps], padding=2, size=6.5)
        panel.axvline(given.baseline, color=GREY, linewidth=0.6, linestyle=":")
        panel.use_sticky_edges = False
        panel.margins(x=0.12)
        name_rows(panel, names)
        panel.set_title(f"{which} prediction: {show(outputs[case])}")
    axes[1].set_xlabel(given.scale[0].upper() + given.scale[1:])
    caption = (
        f"From the baseline of {show(given.baseline)} (dotted), each input moves the prediction "
        f"by its contribution. Both are {given.cases} cases."
    )
    return chart("shap-cases", f"Two cases explained by {given.name}", caption, figure)


def _input_and_value(given: Contributions, case: np.intp, index: int) -> str:
    name, value = given.inputs[index], given.values[case, index]
    levels = given.levels.get(name)
    shown = levels[int(value)] if levels and not np.isnan(value) else show(value, "significant")
    return f"{shorten(name, 58)} = {shown}"
