"""The logistic models: odds ratios, collinearity, and the nomogram."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator

from radscore.arrays import Floats
from radscore.model.bundle import RAD_SCORE
from radscore.model.estimate import UNKNOWN
from radscore_training.report.blocks import MINUS, Block, Chart, Column, Grid, show
from radscore_training.report.drawing import BLUE, GREY, WIDTH, chart, name_rows, panels, shorten
from radscore_training.report.findings import Findings, Regression, Term
from radscore_training.statistics.logistic import LogisticFit, fit_logistic
from radscore_training.statistics.nomogram import nomogram

_RISKS = np.array([0.5, 0.1, 0.9, 0.3, 0.7, 0.01, 0.99, 0.05, 0.95, 0.2, 0.8, 0.4, 0.6])


def main_regression(findings: Findings) -> Regression | None:
    """The main model, if it is a logistic regression with a finite fit."""
    for regression in findings.regressions:
        fit = regression.fit
        if regression.name == findings.main_model and fit and not fit.separated:
            return regression if fit.coefficients.any() else None
    return None


def regression_section(findings: Findings) -> Iterator[Block]:
    regressions = [regression for regression in findings.regressions if regression.terms]
    if regressions:
        yield _odds_ratios(regressions)
    if fitted := [(r, r.fit) for r in regressions if r.fit and not r.fit.separated]:
        yield _formulas(fitted)
    if (main := main_regression(findings)) and main.fit:
        if np.isfinite(main.fit.p_values).any():
            yield _forest(main, main.fit)
        yield _nomogram(main, main.fit)


def _spans(regression: Regression) -> Iterator[tuple[Term, slice]]:
    start = 0
    for term in regression.terms:
        yield term, slice(start, start + term.width)
        start += term.width


def _labels(term: Term) -> list[str]:
    if term.ordinal:
        return [f"{term.name}, per level ({', '.join(term.levels)})"]
    if term.levels:
        return [f"{term.name}: {level} against {term.levels[0]}" for level in term.levels[1:]]
    return [f"{term.name} ({term.unit}), per unit" if term.unit not in term.name else term.name]


def _all_labels(regression: Regression) -> list[str]:
    return [label for term in regression.terms for label in _labels(term)]


def _odds_ratios(regressions: Sequence[Regression]) -> Grid:
    rows = []
    for regression in regressions:
        alone: list[tuple[object, ...]] = []
        for _, span in _spans(regression):
            columns = regression.design[:, span]
            known = ~np.isnan(columns).any(axis=1)
            alone += _ratios(fit_logistic(columns[known], regression.outcomes[known]))
        together: list[tuple[object, ...]] = [(None, None, None)] * len(alone)
        if fit := regression.fit:
            together = [(*pair, vif) for pair, vif in zip(_ratios(fit), fit.vif(), strict=True)]
        for label, one, joint in zip(_all_labels(regression), alone, together, strict=True):
            rows.append([regression.name, label, *one, *joint])
    header = [Column("Model"), Column("Input")]
    for kind in ("Univariable", "Multivariable"):
        header += [Column(f"{kind} OR", "ratio", interval=True), Column(f"{kind} p", "p")]
    caption = (
        "In the training cohort, with Wald's 95% intervals and tests, which do not allow for "
        "selection. A dash marks an input that separates the classes or repeats others. A "
        "variance inflation factor (VIF) above 5 suggests collinearity."
    )
    if any(term.name == RAD_SCORE for it in regressions for term in it.terms):
        caption += " Each case's Rad-score is from the fold that held it out."
    for regression in regressions:
        if regression.fit and regression.fit.penalty:
            caption += f" {regression.name} has a {regression.fit.penalty} penalty."
    header.append(Column("VIF", "significant"))
    return Grid("odds-ratios", "Odds ratios", caption, header, rows, 1, len(rows))


def _ratios(fit: LogisticFit) -> list[tuple[object, ...]]:
    pairs = zip(fit.odds_ratios(), fit.p_values, strict=True)
    return [(UNKNOWN if np.isnan(p) else odds, p) for odds, p in pairs]


def _formulas(fitted: Sequence[tuple[Regression, LogisticFit]]) -> Grid:
    rows = []
    for regression, fit in fitted:
        labels = ["Intercept", *_all_labels(regression)]
        values = [fit.intercept, *fit.coefficients]
        parts = zip(labels, values, np.sqrt(np.diag(fit.covariance)), strict=True)
        rows += [[regression.name, *part] for part in parts]
    columns = [Column("Model"), Column("Input")]
    columns += [Column("Coefficient", "significant"), Column("Standard error", "significant")]
    caption = (
        "The logit of the probability is the intercept plus each coefficient times its input. "
        "The CSV has full precision."
    )
    return Grid("formulas", "Formulas of the logistic models", caption, columns, rows, 1)


def _forest(regression: Regression, fit: LogisticFit) -> Chart:
    pairs = zip(_all_labels(regression), fit.odds_ratios(), strict=True)
    known = [(label, odds) for label, odds in pairs if not np.isnan(odds.low)]
    figure, (axes,) = panels(height=0.7 + 0.26 * len(known), width=WIDTH)
    ends = np.clip([[odds.low, odds.value, odds.high] for _, odds in known], 1e-3, 1e3)
    axes.set_xscale("log")
    axes.hlines(range(len(known)), ends[:, 0], ends[:, 2], color=BLUE)
    axes.plot(ends[:, 1], range(len(known)), "s", ms=4, color=BLUE)
    axes.axvline(1, color=GREY, linewidth=0.6, linestyle=":")
    low, high = min(ends.min(), 0.5) / 1.2, max(ends.max(), 2) * 1.2
    steps = (1, 2, 5) if high / low < 1000 else (1,)
    ticks = [step * 10.0**power for power in range(-3, 4) for step in steps]
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set(xlim=(low, high), xlabel="Odds ratio")
    name_rows(axes, [label for label, _ in known])
    for row, (_, odds) in enumerate(known):
        beside = axes.get_yaxis_transform()
        axes.text(1.02, row, show(odds, "ratio"), transform=beside, va="center", size=7)
    caption = "Each is adjusted for the other inputs, with its 95% interval."
    return chart("odds-ratios", f"Odds ratios of {regression.name}", caption, figure)


@dataclass(frozen=True)
class _Scale:
    name: str
    labels: Sequence[str]
    effects: Floats


def _scales(regression: Regression, fit: LogisticFit) -> Iterator[_Scale]:
    for term, span in _spans(regression):
        weights = fit.coefficients[span]
        if not weights.any():
            continue
        if term.ordinal:
            yield _Scale(term.name, term.levels, weights * np.arange(len(term.levels)))
        elif term.levels:
            yield _Scale(term.name, term.levels, np.array([0, *weights]))
        else:
            values = np.append(regression.design[:, span], term.reach)
            locator = MaxNLocator(8, steps=[1, 2, 5, 10], integer=not (values % 1).any())
            ticks = np.asarray(locator.tick_values(values.min(), values.max()))
            labels = [f"{tick:zg}".replace("-", MINUS) for tick in ticks]
            name = f"{term.name} ({term.unit})" if term.unit else term.name
            yield _Scale(name, labels, weights * ticks)


def _nomogram(regression: Regression, fit: LogisticFit) -> Chart:
    scales = list(_scales(regression, fit))
    points = nomogram(fit.intercept, [scale.effects for scale in scales])
    names = ["Points", *(scale.name for scale in scales), "Total points", "Probability"]
    figure, (axes,) = panels(height=0.2 + 0.46 * len(names), width=WIDTH)
    tens = np.arange(0.0, 101, 10)
    _ruler(axes, 0, tens, [f"{ten:g}" for ten in tens])
    for row, (scale, places) in enumerate(zip(scales, points.points, strict=True), 1):
        _ruler(axes, row, places, scale.labels, every=True)
    most = sum(places.max() for places in points.points)
    totals = np.asarray(MaxNLocator(12, steps=[1, 2, 5, 10]).tick_values(0, most))
    _ruler(axes, len(names) - 2, 100 * totals / totals[-1], [f"{total:g}" for total in totals])
    places = 100 * points.total_for(_RISKS) / totals[-1]
    risks = _RISKS
    if ((places >= 0) & (places <= 100)).sum() < 3:
        # A weak model spans so little risk that round values miss its scale.
        logits = points.logit_at_zero + totals / points.points_per_logit
        risks, places = 1 / (1 + np.exp(-logits)), 100 * totals / totals[-1]
    on = (places >= 0) & (places <= 100)
    _ruler(axes, len(names) - 1, places[on], [f"{risk:.3g}" for risk in risks[on]])
    name_rows(axes, [shorten(name, 36) for name in names])
    axes.tick_params(axis="y", labelsize=8)
    axes.set(xlim=(-7, 106), xticks=[])
    axes.spines["bottom"].set_visible(False)
    caption = (
        "Read each input's points from the top scale, add them, and read the probability below "
        "that total."
    )
    return chart("nomogram", f"Nomogram of {regression.name}", caption, figure)


def _ruler(
    axes: Axes, row: int, places: Floats, labels: Sequence[str], every: bool = False
) -> None:
    """Labels go above the line where they fit, in the order given; with `every`, also below."""
    axes.plot([places.min(), places.max()], [row, row], color="black", linewidth=0.7)
    taken: dict[int, list[tuple[float, float]]] = {-1: [], 1: []} if every else {-1: []}
    order = [0, len(places) - 1, *range(1, len(places) - 1)] if every else range(len(places))
    for index in order:
        place, label = places[index], shorten(labels[index], 20)
        half = 0.55 * len(label) + 0.4
        for side, spans in taken.items():
            if all(abs(place - centre) > half + reach for centre, reach in spans):
                spans.append((place, half))
                axes.plot([place, place], [row, row + 0.1 * side], color="black", linewidth=0.7)
                align = "bottom" if side < 0 else "top"
                axes.text(place, row + 0.14 * side, label, ha="center", va=align, size=7)
                break
