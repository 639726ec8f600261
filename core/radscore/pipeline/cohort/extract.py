"""Extracts a whole cohort, in parallel. A case that fails is listed and stops nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from radscore.arrays import Floats
from radscore.dicom.rules import SequenceRules
from radscore.errors import Refusal
from radscore.model.recipe import Recipe
from radscore.pipeline.cohort.case import CaseJob, ExtractedCase, extract_case
from radscore.pipeline.cohort.narrow import misfit, narrowed, usual_images, with_lesion_segments
from radscore.pipeline.cohort.sources import READINGS, read_sources, source_columns
from radscore.pipeline.features import feature_columns
from radscore.runtime.cache import StepCache
from radscore.runtime.executor import run_each
from radscore.tables.read import read_table
from radscore.tables.table import Table

PHANTOM_SCANNER = "radscore Phantom"


@dataclass(frozen=True, eq=False)
class ExtractedCohort:
    # Narrowed to what the cohort showed.
    recipe: Recipe
    table: Table
    id_column: str
    # The columns of the table that are not clinical, because they name the case or its files.
    source_columns: set[str]
    columns: list[str]
    # These have an entry for each case that was extracted.
    rows: list[int]
    ids: list[str]
    values: Floats
    patients: list[str]
    scanners: list[str]
    volume_ml: list[float]
    diameter_mm: list[float]
    # Like `values`, with NaN in the rows of cases that were not read again.
    repeats: dict[str, Floats]
    left_out: list[tuple[str, str]]

    @property
    def phantom(self) -> bool:
        return PHANTOM_SCANNER in self.scanners


def extract_cohort(
    cohort_file: Path,
    recipe: Recipe,
    *,
    id_column: str | None = None,
    roi: str | None = None,
    rules: SequenceRules | None = None,
    workers: int | None = None,
) -> ExtractedCohort:
    recipe = with_lesion_segments(recipe, (roi,)) if roi else recipe
    columns = list(feature_columns(recipe.imaging))
    table = read_table(cohort_file)
    id_column = table.require(id_column or "id")
    sources = read_sources(table, cohort_file.parent, recipe.imaging, id_column)
    cache = StepCache.of_user()
    cache.prune()
    outcomes = _run([CaseJob(source, recipe, rules, cache) for source in sources], workers)

    cases = {n: it for n, it in outcomes.items() if isinstance(it, ExtractedCase)}
    reasons = {n: str(it) for n, it in outcomes.items() if isinstance(it, Refusal)}
    if not cases:
        first = "".join(f"\n  {sources[n].id}: {reasons[n]}" for n in list(reasons)[:5])
        raise Refusal(f"None of the {len(sources)} cases in {cohort_file} can be used.{first}")
    usual = usual_images([case.facts for case in cases.values()])
    for number, case in list(cases.items()):
        if reason := misfit(recipe, case.facts, usual):
            reasons[number] = reason
            del cases[number]

    facts = [case.facts for case in cases.values()]
    unread = np.full(len(columns), np.nan)
    return ExtractedCohort(
        recipe=narrowed(recipe, facts, usual),
        table=table,
        id_column=id_column,
        source_columns={id_column, *source_columns(table, recipe.imaging).values()},
        columns=columns,
        rows=[sources[number].row for number in cases],
        ids=[sources[number].id for number in cases],
        values=np.array([case.values for case in cases.values()]),
        patients=[it.patient_id for it in facts],
        scanners=[it.scanner for it in facts],
        volume_ml=[it.volume_ml for it in facts],
        diameter_mm=[case.diameter_mm for case in cases.values()],
        repeats={
            reading: np.array([case.repeats.get(reading, unread) for case in cases.values()])
            for reading in READINGS
            if any(reading in case.repeats for case in cases.values())
        },
        left_out=[(sources[number].id, reasons[number]) for number in sorted(reasons)],
    )


def _run(jobs: Sequence[CaseJob], workers: int | None) -> dict[int, ExtractedCase | Refusal]:
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, disable=not console.is_terminal) as progress:
        finished = progress.track(
            run_each(extract_case, jobs, workers), len(jobs), description="Extracting"
        )
        return dict(sorted(finished, key=lambda outcome: outcome[0]))
