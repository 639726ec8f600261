"""Whether the probabilities can be believed, and whether acting on them would help."""

from collections.abc import Iterator, Sequence

import numpy as np

from radscore.model.estimate import proportion
from radscore_training.report.blocks import Block, Chart, Column, Grid, show
from radscore_training.report.discrimination import whole_models
from radscore_training.report.drawing import (
    BLUE,
    GREY,
    RED,
    chart,
    line_style,
    panels,
    shorten,
    split_panels,
    unit_square,
)
from radscore_training.report.findings import Findings, Regression, Split
from radscore_training.report.regression import main_regression
from radscore_training.report.verdict import has_both_classes, ordered_splits
from radscore_training.statistics import calibration, usefulness

RESAMPLES = 500
_AXES = ("Predicted probability", "Observed frequency")


def usefulness_section(findings: Findings) -> Iterator[Block]:
    splits = [split for split in ordered_splits(findings) if has_both_classes(split)]
    validated = [split for split in splits if split.role != "training"]
    if not validated:
        return
    models = whole_models(findings)
    yield _calibration_curves(findings, validated)
    main = main_regression(findings)
    if main and main.fit and main.fit.penalty != "ridge":
        yield _corrected_calibration(main, main.fit.penalty == "Firth", findings.seed)
    yield _calibration_table(splits, models)
    yield _decision_curves(validated, models)
    if len(models) > 1:
        yield _reclassification(findings, validated, models[1:])


def _calibration_curves(findings: Findings, splits: Sequence[Split]) -> Chart:
    figure, axes = split_panels(splits, 2.6 if len(splits) == 3 or len(splits) > 4 else 3.2)
    for panel, split in zip(axes, splits, strict=True):
        outcomes, risks = split.outcomes, split.probabilities[findings.main_model]
        at = calibration.curve_range(risks)
        samples = calibration.resamples(len(risks), RESAMPLES, findings.seed, split.patients)
        band = np.clip(calibration.calibration_band(outcomes, risks, at, samples), 0, 1)
        panel.fill_between(at, *band, color=RED, alpha=0.15, linewidth=0)
        panel.plot(at, np.clip(calibration.smooth(outcomes, risks, at), 0, 1), color=RED)
        groups = calibration.risk_groups(outcomes, risks, int(np.clip(len(risks) // 20, 3, 10)))
        shares = list(map(proportion, groups.observed, groups.sizes))
        centres = groups.expected / groups.sizes
        lows, highs = [share.low for share in shares], [share.high for share in shares]
        panel.vlines(centres, lows, highs, color="#444444", linewidth=0.6)
        panel.plot(centres, [share.value for share in shares], "o", ms=3, color="#444444")
        for edge in (0, 1):
            rug = np.unique(risks[outcomes == edge].round(3))
            panel.plot(rug, np.full(len(rug), edge), "|", ms=4, mew=0.4, color=GREY)
        unit_square(panel, *_AXES)
    caption = (
        f"{findings.main_model}, on cases that it was not fitted on. The line is a lowess curve, "
        f"with a 95% band from {RESAMPLES} bootstrap samples. Dots are groups of like size with "
        "exact 95% intervals. Ticks mark the positive cases (top) and the negative ones."
    )
    return chart("calibration", "Calibration", caption, figure)


def _corrected_calibration(regression: Regression, firth: bool, seed: int) -> Chart:
    samples = calibration.resamples(len(regression.outcomes), RESAMPLES, seed)
    curve = calibration.bootstrap_calibration(
        regression.design, regression.outcomes, samples, firth
    )
    figure, (axes,) = panels(height=3.2)
    axes.plot(curve.predicted, np.clip(curve.apparent, 0, 1), "--", color=BLUE, label="Apparent")
    axes.plot(curve.predicted, np.clip(curve.corrected, 0, 1), color=RED, label="Bias-corrected")
    unit_square(axes, *_AXES)
    axes.legend(loc="upper left")
    caption = (
        f"{regression.name} was refitted on {RESAMPLES} bootstrap samples of its training rows. "
        "Its inputs were held fixed, so the correction does not cover their selection."
    )
    return chart("calibration-bootstrap", "Bootstrap calibration in training", caption, figure)


def _calibration_table(splits: Sequence[Split], models: Sequence[str]) -> Grid:
    rows = []
    for split in splits:
        for model in filter(split.probabilities.__contains__, models):
            pair = split.outcomes, split.probabilities[model]
            test = calibration.hosmer_lemeshow(*pair, fitted=split.role == "training")
            line = calibration.calibration_line(*pair)
            brier = calibration.brier(*pair)
            statistic = test.statistic if test.degrees else np.nan
            rows.append([split.name, model, brier, *line, statistic, test.degrees, test.p])
    columns = [Column("Cohort"), Column("Model"), Column("Brier score", "decimal")]
    columns += [Column(name, "decimal", interval=True) for name in ("Intercept", "Slope")]
    columns += [Column("Hosmer-Lemeshow", "significant"), Column("df", "count"), Column("p", "p")]
    caption = (
        "The intercept and slope, fitted together on the logit, are ideally 0 and 1. The "
        "Hosmer-Lemeshow test has up to ten groups, and two degrees of freedom fewer in training; "
        "in a small cohort a high p does not show good calibration."
    )
    return Grid("calibration", "Measures of calibration", caption, columns, rows, 1, len(rows))


def _decision_curves(splits: Sequence[Split], models: Sequence[str]) -> Chart:
    thresholds = np.arange(1, 100) / 100
    figure, axes = split_panels(splits, 2.9)
    legend = {}
    for panel, split in zip(axes, splits, strict=True):
        strategies = [
            (model, split.probabilities[model], line_style(index))
            for index, model in enumerate(models)
            if model in split.probabilities
        ]
        ones = np.ones(len(split.outcomes))
        strategies.append(("Treat all", ones, {"color": GREY, "linewidth": 0.8}))
        strategies.append(("Treat none", 0 * ones, {"color": "black", "linewidth": 0.8}))
        for name, risks, style in strategies:
            benefit = usefulness.net_benefit(split.outcomes, risks, thresholds)
            (legend[shorten(name, 30)],) = panel.plot(thresholds, benefit, **style)
        top = split.outcomes.mean()
        panel.set(xlim=(0, 1), ylim=(-0.2 * top, 1.08 * top))
        panel.set(xlabel="Threshold probability", ylabel="Net benefit")
    columns = min(len(legend), 3 if len(splits) == 1 else 6)
    figure.legend(list(legend.values()), list(legend), loc="outside lower center", ncols=columns)
    caption = (
        "Net benefit of treating the cases at or above each threshold. A model helps where its "
        "curve lies above both treating all and treating none."
    )
    return chart("decision-curves", "Decision curves", caption, figure)


def _reclassification(findings: Findings, splits: Sequence[Split], rivals: Sequence[str]) -> Grid:
    rows, cut = [], findings.thresholds[findings.main_model]
    for split in splits:
        new = split.probabilities[findings.main_model]
        for rival in filter(split.probabilities.__contains__, rivals):
            given = split.outcomes, split.probabilities[rival], new
            gains = {
                "Continuous NRI": usefulness.continuous_nri(*given),
                "Categorical NRI": usefulness.categorical_nri(*given, [cut]),
                "IDI": usefulness.idi(*given),
            }
            rows += [[split.name, rival, name, g.estimate, g.p] for name, g in gains.items()]
    columns = [*map(Column, ("Cohort", "Against", "Measure"))]
    columns += [Column("Improvement", "decimal", interval=True), Column("p", "p")]
    caption = (
        "Net reclassification improvement (NRI) and integrated discrimination improvement (IDI), "
        f"with 95% intervals. The categorical NRI has two categories, cut at {show(cut)}."
    )
    title = f"Reclassification by {findings.main_model}"
    return Grid("reclassification", title, caption, columns, rows, 2, len(rows))
