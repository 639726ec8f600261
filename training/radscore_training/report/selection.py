"""How the model came about: selection, the signature, the choice of classifier."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from radscore.arrays import Floats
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
)
from radscore_training.report.findings import (
    Candidate,
    Findings,
    LassoPath,
    LearningCurve,
    Signature,
)
from radscore_training.statistics.univariate import spearman

_MOST_FEATURES = 25


def selection_section(findings: Findings) -> Iterator[Block]:
    if findings.stages:
        yield Grid(
            "selection",
            "Features after each step",
            "In the final model, which was selected on the training cohort alone.",
            [Column("Step"), Column("Features", "count")],
            [(stage.name, stage.kept) for stage in findings.stages],
        )
    if findings.iccs:
        yield from _reproducibility(findings)
    if findings.lasso:
        yield _lasso(findings.lasso)
    if findings.signature and len(findings.signature.features):
        yield from _signature(findings.signature)
    if findings.candidates:
        yield from _candidates(findings.candidates)
    if findings.learning_curve:
        yield _learning_curve(findings.learning_curve)


def _reproducibility(findings: Findings) -> Iterator[Block]:
    figure, axes = panels(len(findings.iccs), 2.2)
    rows, threshold = [], findings.icc_threshold
    for panel, (reading, values) in zip(axes, findings.iccs.items(), strict=True):
        known = values[~np.isnan(values)]
        counts, edges = np.histogram(np.clip(known, 0, 1), 40, (0, 1))
        panel.stairs(counts, edges, fill=True, color=BLUE)
        panel.set(title=reading, xlabel="ICC", ylabel="Features")
        if threshold is not None:
            panel.axvline(threshold, color=RED, linestyle="--")
        quartiles = np.percentile(known, [50, 25, 75]) if len(known) else [np.nan] * 3
        rows.append([reading, len(known), *quartiles])
    caption = "ICC(2,1), absolute agreement, on the training cases that were read again."
    marked = "" if threshold is None else f" The dashed line is the threshold, {threshold:g}."
    title = "Reproducibility of the features"
    yield chart("icc", title, f"{caption} Negative values are drawn at 0.{marked}", figure)
    columns = [Column("Reading"), Column("Features", "count")]
    columns += [Column(name, "decimal") for name in ("Median", "Lower quartile", "Upper quartile")]
    yield Grid("icc", title, f"{caption} Constant features have none.", columns, rows)


def _lasso(path: LassoPath) -> Chart:
    figure, axes = panels(1 if path.loss is None else 2)
    x = np.log(path.penalties)
    used = path.coefficients[:, path.coefficients.any(axis=0)]
    kept = used[abs(path.penalties - path.chosen).argmin()] != 0
    for members, colour in ((~kept, "#c4c4c4"), (kept, BLUE)):
        # One broken line draws far quicker than hundreds.
        lines = np.vstack([used[:, members], np.full(members.sum(), np.nan)])
        axes[0].plot(
            np.tile([*x, np.nan], members.sum()), lines.T.ravel(), color=colour, linewidth=0.7
        )
    axes[0].set_ylabel("Coefficient")
    caption = f"The dashed line is the chosen penalty, λ = {show(path.chosen, 'significant')}. "
    caption += "Features that have a coefficient there are blue."
    if path.loss is not None:
        axes[1].errorbar(
            x, path.loss, path.loss_error, fmt="o", ms=2, color=RED, ecolor="#c4c4c4", lw=0.6
        )
        axes[1].set_ylabel(path.loss_name)
        caption += " On the right, the cross-validated loss with its standard error."
    for panel in axes:
        panel.axvline(np.log(path.chosen), color="black", linestyle="--", linewidth=0.7)
        panel.set_xlabel("ln λ")
    return chart("lasso-path", "LASSO path", caption, figure)


def _signature(signature: Signature) -> Iterator[Block]:
    linear, total = signature.coefficients is not None, len(signature.features)
    weights = signature.coefficients if linear else signature.lasso_weights
    strengths = signature.relevance if weights is None else abs(weights)
    order = np.arange(total) if strengths is None else np.argsort(-strengths, kind="stable")
    top = order[:_MOST_FEATURES]
    names = [signature.features[index] for index in top]
    which = "first" if strengths is None else "strongest"
    part = f" Only the {which} {len(top)} of {total:,} are drawn." if len(top) < total else ""
    if weights is not None:
        figure, (axes,) = panels(height=0.7 + 0.17 * len(top), width=WIDTH)
        axes.barh(range(len(top)), weights[top], color=np.where(weights[top] > 0, RED, BLUE))
        axes.axvline(0, color="black", linewidth=0.6)
        axes.set_xlabel("Coefficient")
        name_rows(axes, names)
        whose, meaning = (
            ("signature", "Orange raises the Rad-score.")
            if linear
            else ("LASSO", "They chose the features; the classifier weighs them its own way.")
        )
        caption = f"Per standard deviation of each feature. {meaning}{part}"
        yield chart("coefficients", f"Coefficients of the {whose}", caption, figure)
    yield _formula(signature, order.tolist())
    if len(set(signature.sources)) > 1:
        columns = [Column("Source"), Column("Features", "count")]
        rows = Counter(signature.sources).most_common()
        yield Grid("feature-sources", "Features of the signature by source", "", columns, rows)
    if len(top) > 1 and len(signature.values) > 2:
        yield _correlations(names, signature.values[:, top], part)


def _formula(signature: Signature, order: Sequence[int]) -> Grid:
    parts = {
        "Coefficient": signature.coefficients,
        "LASSO coefficient": signature.lasso_weights,
        "Mean": signature.means,
        "Standard deviation": signature.deviations,
    }
    given = {name: values for name, values in parts.items() if values is not None}
    rows: list[list[object]] = [
        [signature.features[index], *(values[index] for values in given.values())]
        for index in order
    ]
    caption = "The classifier is not linear, so the signature has no formula."
    if signature.relevance is not None and signature.lasso_weights is None:
        caption += " Features are in the order of their correlation with the outcome."
    if signature.coefficients is not None:
        rows.insert(0, ["Intercept", signature.intercept, *[None] * (len(given) - 1)])
        caption = (
            "The Rad-score is the intercept plus, for each feature, the coefficient times (value "
            "less mean) over the standard deviation. The CSV has full precision."
        )
    columns = [Column("Feature"), *(Column(name, "significant") for name in given)]
    return Grid("signature", "The signature", caption, columns, rows, shown=40)


def _correlations(names: Sequence[str], values: Floats, part: str) -> Chart:
    count = len(names)
    known = np.where(np.isnan(values), np.nanmedian(values, axis=0), values)
    matrix = spearman(known)
    side = min(0.3 * count + 0.6, 3.4)
    labels = [f"{shorten(name, 62)} ({number})" for number, name in enumerate(names, 1)]
    width = min(WIDTH, side + 1 + 0.055 * max(map(len, labels)))
    figure, (axes,) = panels(height=side + 0.2, width=width)
    image = axes.imshow(matrix, cmap="RdBu_r", vmin=-1, vmax=1, interpolation="none")
    axes.set_xticks(range(count), map(str, range(1, count + 1)), fontsize=6)
    axes.set_yticks(range(count), labels, fontsize=6.5)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    scale = axes.inset_axes((1.04, 0, 0.13 / side, 1))
    figure.colorbar(image, scale, ticks=[-1, 0, 1], label="Spearman's rho")
    if count <= 10:
        for (row, column), value in np.ndenumerate(matrix):
            colour = "white" if abs(value) > 0.6 else "black"
            axes.text(column, row, f"{value:z.2f}", ha="center", va="center", size=6, color=colour)
    caption = f"Rank correlations in the training cohort.{part}"
    return chart("correlations", "Correlation of the signature's features", caption, figure)


def _candidates(candidates: Sequence[Candidate]) -> Iterator[Block]:
    purposes = list(dict.fromkeys(candidate.purpose for candidate in candidates))
    tallest = max(Counter(candidate.purpose for candidate in candidates).values())
    figure, axes = panels(len(purposes), 0.9 + 0.24 * tallest, 2, WIDTH if purposes[1:] else 5)
    rows = []
    for panel, purpose in zip(axes, purposes, strict=True):
        rivals = [candidate for candidate in candidates if candidate.purpose == purpose]
        rivals.sort(key=lambda candidate: -np.nanmean(candidate.fold_aucs))
        for row, rival in enumerate(rivals):
            folds = rival.fold_aucs[~np.isnan(rival.fold_aucs)]
            panel.plot(folds, np.full(len(folds), row), "o", ms=2.5, color=GREY, alpha=0.6, mew=0)
            panel.plot(folds.mean(), row, "D", ms=5, color=RED if rival.chosen else BLUE)
            spread = folds.std(ddof=1) if len(folds) > 1 else np.nan
            chosen = "yes" if rival.chosen else ""
            rows.append([purpose, rival.name, folds.mean(), spread, chosen, rival.settings])
        name_rows(panel, [rival.name for rival in rivals])
        panel.set(title=purpose, xlabel="AUC")
    title = "Comparison of classifiers"
    caption = (
        "Cross-validated within the training cohort. These figures served to choose, so they are "
        "optimistic and are no validation."
    )
    marks = "Dots are folds and diamonds their means; the chosen classifier is orange."
    yield chart("classifiers", title, f"{marks} {caption}", figure)
    columns = [Column("Purpose"), Column("Classifier"), Column("Mean AUC", "decimal")]
    columns += [Column("SD", "decimal"), Column("Chosen"), Column("Settings")]
    yield Grid("classifiers", title, caption, columns, rows, grouped=1)


def _learning_curve(curve: LearningCurve) -> Chart:
    figure, (axes,) = panels(width=4.4)
    for label, aucs, colour, dashes in (
        ("Cases fitted on", curve.training_aucs, BLUE, "--"),
        ("Cases held out", curve.held_out_aucs, RED, "-"),
    ):
        known = np.ma.masked_invalid(aucs)
        mean, spread = known.mean(axis=1), known.std(axis=1)
        axes.plot(curve.sizes, mean, dashes, marker="o", ms=3, color=colour, label=label)
        top = np.minimum(mean + spread, 1)
        axes.fill_between(curve.sizes, mean - spread, top, color=colour, alpha=0.13, linewidth=0)
    axes.axhline(0.5, color=GREY, linewidth=0.6, linestyle=":")
    axes.set(xlabel="Training cases", ylabel="AUC")
    figure.legend(loc="outside upper center", ncols=2)
    caption = f"Mean and standard deviation over folds. {curve.method}"
    return chart("learning-curve", "Learning curve", caption.strip(), figure)
