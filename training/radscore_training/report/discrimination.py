"""How well the models tell the classes apart."""

from collections.abc import Iterator, Sequence

import numpy as np

from radscore.model import roc
from radscore_training.fitting.predictor import RADIOMICS
from radscore_training.report.blocks import MINUS, Block, Chart, Column, Grid, show
from radscore_training.report.drawing import (
    BLUE,
    RED,
    chart,
    line_style,
    shorten,
    split_panels,
    unit_square,
    wrap,
)
from radscore_training.report.findings import Findings, Split
from radscore_training.report.verdict import (
    has_both_classes,
    ordered_splits,
    split_auc,
    validated_splits,
)
from radscore_training.statistics.baseline import compare_numbers

TRAINING_CAVEAT = " Figures from the training cohort are optimistic."
_MEASURES = ("Sensitivity", "Specificity", "PPV", "NPV", "Accuracy")


def whole_models(findings: Findings) -> list[str]:
    """The main model and then its rivals, without the models of one sequence or region."""
    names = [findings.main_model, *(name for s in findings.splits for name in s.probabilities)]
    return [name for name in dict.fromkeys(names) if name not in findings.partial_models]


def confusion_of(findings: Findings, split: Split, model: str) -> roc.Confusion | None:
    threshold = split.thresholds.get(model, findings.thresholds.get(model))
    if threshold is None:
        return None
    return roc.confusion(split.outcomes, split.probabilities[model], threshold)


def discrimination_section(findings: Findings) -> Iterator[Block]:
    splits = ordered_splits(findings)
    mixed = [split for split in splits if has_both_classes(split)]
    models = whole_models(findings)
    everything = [*models, *findings.partial_models]
    caveat = TRAINING_CAVEAT if any(split.role == "training" for split in splits) else ""
    if mixed:
        yield _curves("roc", "ROC curves", mixed, models, caveat)
    if compared := [s for s in mixed if set(findings.partial_models) & set(s.probabilities)]:
        title = "ROC curves of single sequences and regions"
        # The signature on all of them shows what each one alone loses.
        shown = [*dict.fromkeys([findings.main_model, RADIOMICS]), *findings.partial_models]
        yield _curves("roc-partial", title, compared, shown, caveat)
    yield _aucs(findings, splits, everything, caveat)
    yield _confusions(findings, splits)
    yield _at_threshold(findings, splits, everything, caveat)
    if any(split.subgroups for split in validated_splits(findings)):
        yield _subgroups(findings)
    if mixed:
        yield from _distributions(findings, mixed, caveat)


def _curves(
    name: str, title: str, splits: Sequence[Split], models: Sequence[str], caveat: str
) -> Chart:
    side = 2.6 if len(splits) == 3 or len(splits) > 4 else 3.3
    figure, axes = split_panels(splits, side + 0.145 * len(models))
    for panel, split in zip(axes, splits, strict=True):
        lines, labels = [], []
        for index, model in enumerate(models):
            if model in split.probabilities:
                _, sensitivity, specificity = roc.roc_curve(
                    split.outcomes, split.probabilities[model]
                )
                lines += panel.plot(1 - specificity, sensitivity, **line_style(index))
                labels.append(f"{shorten(model, 20)}: {show(split_auc(split, model))}")
        unit_square(panel, f"1 {MINUS} specificity", "Sensitivity")
        panel.set_anchor("N")
        below = (0.45, -0.2 if side < 3 else -0.14)
        panel.legend(lines, labels, loc="upper center", bbox_to_anchor=below, labelspacing=0.3)
    return chart(name, title, f"With AUCs and DeLong's 95% intervals.{caveat}", figure)


def _aucs(findings: Findings, splits: Sequence[Split], models: Sequence[str], caveat: str) -> Grid:
    rows, main = [], findings.main_model
    for split in splits:
        for model in filter(split.probabilities.__contains__, models):
            row = [split.name, model, split_auc(split, model), None, None]
            if model != main:
                pair = split.probabilities[main], split.probabilities[model]
                test = roc.delong_test(split.outcomes, *pair, split.patients)
                row[3:] = test.estimate, test.p
            rows.append(row)
    columns = [Column("Cohort"), Column("Model"), Column("AUC", "decimal", interval=True)]
    if len(models) == 1:
        rows = [row[:3] for row in rows]
        return Grid("auc", "AUC", f"With DeLong's 95% intervals.{caveat}", columns, rows)
    columns += [Column(f"Gain of {main}", "decimal", interval=True), Column("p", "p")]
    caption = f"95% intervals and paired tests against {main}, not adjusted for multiplicity."
    return Grid("auc", "AUCs and DeLong tests", caption + caveat, columns, rows, 1, len(rows))


def _confusions(findings: Findings, splits: Sequence[Split]) -> Chart:
    figure, axes = split_panels(splits, 2.3)
    for panel, split in zip(axes, splits, strict=True):
        found = confusion_of(findings, split, findings.main_model)
        if found is None:
            raise ValueError("The main model needs a threshold.")
        counts = np.array(
            [
                [found.true_positives, found.false_negatives],
                [found.false_positives, found.true_negatives],
            ]
        )
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        panel.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1.15, edgecolor="white")
        measures = found.measures()
        for (row, column), count in np.ndenumerate(counts):
            style = {"ha": "center", "color": "white" if shares[row, column] > 0.6 else "black"}
            panel.text(column + 0.5, row + 0.5, f"{count:,}", style, size=12)
            if row == column:
                share = show(measures[_MEASURES[row]], "percent")
                panel.text(column + 0.5, row + 0.72, share, style, size=6)
        panel.set_xticks([0.5, 1.5], ["Positive", "Negative"])
        panel.set_yticks([0.5, 1.5], ["Positive", "Negative"], rotation=90, va="center")
        panel.set(xlabel="Predicted", ylabel="Observed", ylim=(2, 0), aspect="equal")
        panel.tick_params(length=0)
        panel.spines[:].set_visible(False)
    caption = (
        f"{findings.main_model}, with sensitivity and specificity and their exact 95% intervals. "
        + _threshold_rule(findings, splits)
    )
    return chart("confusion", "Confusion matrices", caption, figure)


def _threshold_rule(findings: Findings, splits: Sequence[Split]) -> str:
    rule = "A case is positive at or above the threshold that was frozen at training"
    if any(findings.main_model in split.thresholds for split in splits):
        rule += "; in cross-validation, that of its own fold"
    return f"{rule}."


def _at_threshold(
    findings: Findings, splits: Sequence[Split], models: Sequence[str], caveat: str
) -> Grid:
    rows = []
    for split in splits:
        for model in filter(split.probabilities.__contains__, models):
            if found := confusion_of(findings, split, model):
                threshold = "by fold" if model in split.thresholds else findings.thresholds[model]
                rows.append([split.name, model, threshold, *found.measures().values()])
    columns = [Column("Cohort"), Column("Model"), Column("Threshold", "decimal")]
    columns += [Column(name, "percent", interval=True) for name in _MEASURES]
    caption = (
        f"{_threshold_rule(findings, splits)} The 95% intervals are exact (Clopper-Pearson) for "
        f"independent cases. Predictive values hold only at the cohort's prevalence.{caveat}"
    )
    title = "Performance at the threshold"
    return Grid("performance", title, caption, columns, rows, 1, len(rows))


def _subgroups(findings: Findings) -> Grid:
    rows = []
    for split in validated_splits(findings):
        for variable, labels in split.subgroups.items():
            for label in sorted(set(labels)):
                members = np.asarray(labels) == label
                outcomes = split.outcomes[members]
                scores = split.probabilities[findings.main_model][members]
                patients = None if split.patients is None else np.asarray(split.patients)[members]
                auc = roc.auc_interval(outcomes, scores, None if patients is None else [*patients])
                counts = len(outcomes), int(outcomes.sum())
                rows.append([split.name, variable, label or "missing", *counts, auc])
    columns = [*map(Column, ("Cohort", "Variable", "Subgroup"))]
    columns += [Column("Cases", "count"), Column("Positive", "count")]
    columns += [Column("AUC", "decimal", interval=True)]
    caption = f"{findings.main_model}, with DeLong's 95% intervals. Small subgroups prove little."
    return Grid("subgroups", "AUC in subgroups", caption, columns, rows, 2, len(rows))


def _distributions(findings: Findings, splits: Sequence[Split], caveat: str) -> Iterator[Block]:
    scored = [(split, split.rad_scores) for split in splits if split.rad_scores is not None]
    what = "Rad-score" if scored else "Probability"
    scored = scored or [(split, split.probabilities[findings.main_model]) for split in splits]
    figure, axes = split_panels([split for split, _ in scored], 2.4)
    random, rows = np.random.default_rng(0), []
    for panel, (split, scores) in zip(axes, scored, strict=True):
        groups = [scores[split.outcomes == outcome] for outcome in (0, 1)]
        for place, (group, colour) in enumerate(zip(groups, (BLUE, RED), strict=True)):
            jitter = place + random.uniform(-0.2, 0.2, len(group))
            panel.plot(jitter, group, "o", ms=2.6, mew=0, alpha=0.55, color=colour)
        panel.boxplot(
            groups, positions=[0, 1], widths=0.55, showfliers=False, medianprops={"color": "black"}
        )
        panel.set_xticks([0, 1], [wrap(findings.negative, 18), wrap(findings.positive, 18)])
        panel.set_ylabel(what)
        if panel is not axes[0]:
            panel.sharey(axes[0])
        p = compare_numbers(groups[0], groups[1], normal=False).p
        for name, group in zip((findings.negative, findings.positive), groups, strict=True):
            quartiles = np.percentile(group, [50, 25, 75])
            rows.append(
                [split.name, name, len(group), *quartiles, p if group is groups[0] else None]
            )
    axes[0].autoscale(axis="y")
    title = f"{what} by outcome"
    caption = "Boxes span the quartiles, and whiskers reach up to 1.5 times as far again."
    yield chart("rad-score", title, caption + caveat, figure)
    columns = [Column("Cohort"), Column("Outcome"), Column("Cases", "count")]
    columns += [Column(name, "decimal") for name in ("Median", "Lower quartile", "Upper quartile")]
    yield Grid("rad-score", title, "Mann-Whitney test.", [*columns, Column("p", "p")], rows, 1)
