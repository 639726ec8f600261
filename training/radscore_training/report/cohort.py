"""Who was studied: the flow of cases, and the baseline tables."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from radscore.arrays import Floats
from radscore_training.report.blocks import DASH, Block, Chart, Column, Grid, counted, show
from radscore_training.report.drawing import WIDTH, chart, panels, wrap
from radscore_training.report.findings import Findings, Split
from radscore_training.report.verdict import cohorts
from radscore_training.statistics.baseline import compare_counts, compare_numbers, looks_normal

_CAPTION = (
    "Numbers are mean ± standard deviation where both groups pass the Shapiro-Wilk test, and "
    "otherwise median (quartiles). Categories are counts (per cent of known values). The tests "
    "treat cases as independent, and are not adjusted for multiplicity."
)
_Values = Floats | Sequence[str]


def cohort_section(findings: Findings) -> Iterator[Block]:
    parts = cohorts(findings)
    yield _flow(findings, parts)
    if findings.left_out:
        yield Grid(
            "left-out",
            "Cases left out",
            "This table names cases by their IDs: remove it before sharing the report.",
            [Column("ID"), Column("Reason")],
            findings.left_out,
            shown=len(findings.left_out),
        )
    described = [split for split in parts if split.variables]
    if described:
        yield _by_outcome(findings, described)
    if len(described) > 1:
        yield _by_cohort(findings, described)


def _flow(findings: Findings, parts: Sequence[Split]) -> Chart:
    rows = [parts[start : start + 4] for start in range(0, len(parts), 4)]
    depth = 1.75 + 0.95 * len(rows)
    figure, (axes,) = panels(height=depth, width=WIDTH)
    axes.set(xlim=(0, 1), ylim=(depth, 0))
    axes.set_axis_off()
    frame = {"boxstyle": "square,pad=0.7", "facecolor": "white", "linewidth": 0.7}

    def box(x: float, y: float, *lines: str, top: bool = False) -> None:
        align = "top" if top else "center"
        axes.text(x, y, "\n".join(lines), ha="center", va=align, bbox=frame, linespacing=1.4)

    def line(xs: Sequence[float], ys: Sequence[float]) -> None:
        axes.plot(xs, ys, color="black", linewidth=0.7)

    analysed = sum(len(split.outcomes) for split in parts)
    box(0.5, 0.2, f"{counted(analysed + len(findings.left_out), 'case')} listed")
    line([0.5, 0.5], [0.2, 0.65 + 0.95 * len(rows)])
    line([0.5, 0.75], [0.7, 0.7])
    box(0.75, 0.7, f"{len(findings.left_out):,} left out")
    box(0.5, 1.2, f"{counted(analysed, 'case')} analysed")
    for level, row in enumerate(rows):
        y = 1.6 + 0.95 * level
        # Several rows keep to four places, which leaves the middle free for the stem.
        places = (np.arange(len(row)) + 0.5) / (len(row) if len(rows) == 1 else 4)
        line([places[0], max(places[-1], 0.5)], [y, y])
        for x, split in zip(places, row, strict=True):
            line([x, x], [y, y + 0.3])
            size = counted(len(split.outcomes), "case")
            if split.patients is not None and len(set(split.patients)) < len(split.outcomes):
                size += f" of {counted(len(set(split.patients)), 'patient')}"
            share = f" ({split.outcomes.mean():.0%})" if len(split.outcomes) else ""
            events = f"{split.outcomes.sum():,.0f} positive{share}"
            box(x, y + 0.25, wrap(split.name, 24), size, events, top=True)
    caption = f"Outcome: {findings.outcome}."
    if findings.positive != "positive":
        caption += f" Positive means {findings.positive}."
    return chart("cohort-flow", "Flow of cases", caption, figure)


def _by_outcome(findings: Findings, parts: Sequence[Split]) -> Grid:
    rows = []
    for split in parts:
        classes = [split.outcomes == 0, split.outcomes == 1]
        rows.append([split.name, "Cases", "", *(f"{c.sum():,}" for c in classes), None, ""])
        for name, values in split.variables.items():
            groups = [np.asarray(values)[members] for members in classes]
            rows += [[split.name, name, *row] for row in _compare(*groups)]
    names = ("Cohort", "Variable", "Level", findings.negative, findings.positive)
    columns = [*map(Column, names), Column("p", "p"), Column("Test")]
    return Grid("baseline", "Baseline by outcome", _CAPTION, columns, rows, 2, len(rows))


def _by_cohort(findings: Findings, parts: Sequence[Split]) -> Grid:
    first, classes, rows = parts[0], (findings.positive, findings.negative), []
    for split in parts[1:]:
        sizes = (f"{len(part.outcomes):,}" for part in (first, split))
        rows.append([split.name, "Cases", "", *sizes, None, ""])
        outcomes = (np.where(part.outcomes, *classes) for part in (first, split))
        rows += [[split.name, "Outcome", *row] for row in _compare(*outcomes)]
        for name, values in split.variables.items():
            if name in first.variables:
                rows += [[split.name, name, *r] for r in _compare(first.variables[name], values)]
    names = ("Cohort", "Variable", "Level", first.name, "This cohort")
    columns = [*map(Column, names), Column("p", "p"), Column("Test")]
    title = f"Baseline of each cohort against {first.name}"
    return Grid("baseline-by-cohort", title, _CAPTION, columns, rows, 2, len(rows))


def _compare(first: _Values | Any, second: _Values | Any) -> list[list[Any]]:
    """Rows of level, both summaries, p and test."""
    groups = [np.asarray(first), np.asarray(second)]
    if all(group.dtype.kind in "fiu" for group in groups):
        known = [group[~np.isnan(group)] for group in groups]
        normal = all(map(looks_normal, known))
        test = compare_numbers(known[0], known[1], normal)
        rows: list[list[Any]] = [["", *(_summary(values, normal) for values in known)]]
    else:
        known = [group[group != ""] for group in (group.astype(str) for group in groups)]
        counts = [Counter(group.tolist()) for group in known]
        levels = sorted(counts[0] | counts[1])
        test = compare_counts(*([count[level] for level in levels] for count in counts))
        rows = [
            [level, *(f"{n[level]} ({n[level] / n.total():.1%})" if n else DASH for n in counts)]
            for level in levels
        ]
    missing = [len(group) - len(values) for group, values in zip(groups, known, strict=True)]
    if any(missing):
        rows.append(["missing", *map(str, missing)])
    return [row + ([None, ""] if i else [test.p, test.method]) for i, row in enumerate(rows)]


def _summary(values: Floats, normal: bool) -> str:
    if not len(values):
        return DASH
    if normal:
        return f"{show(values.mean(), 'significant')} ± {show(values.std(ddof=1), 'significant')}"
    low, median, high = (show(q, "significant") for q in np.percentile(values, [25, 50, 75]))
    return f"{median} ({low}, {high})"
