"""Divides cases into a training cohort and those held out, never parting a patient's rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from radscore.arrays import Mask
from radscore.errors import Refusal
from radscore.text import plain
from radscore_training.cases import Cases, Labels, Rows
from radscore_training.fitting.folds import shuffled_patients
from radscore_training.loading.assemble import Account, table_rows
from radscore_training.loading.sources import Source
from radscore_training.options import Options
from radscore_training.settings import Split

_SIDES = {
    "training": ("training", "train", "discovery", "development"),
    "validation": ("validation", "valid", "val", "test", "testing", "replication", "internal"),
    "external": ("external",),
}


@dataclass(frozen=True)
class HeldOut:
    name: str
    role: Literal["validation", "external"]
    # How it was chosen, to follow "validated on".
    method: str
    cases: Cases


def split_cases(
    cases: Cases, source: Source, split: Split, options: Options, account: Account
) -> tuple[Cases, list[HeldOut]]:
    """With nothing held out, the procedure is to be cross-validated."""
    if "split" in cases.labels:
        if options.external:
            raise Refusal(
                f"The column '{source.roles.named['split']}' already splits the cases. Mark the "
                "centre's rows as external there, or choose a method with --split."
            )
        return _as_marked(cases, source, account)
    method = options.split or split.method
    held = []
    by_recipe = split.external_centres and not options.split
    centres = set(cases.labels.get("centre", [])) - {""}
    if options.external or method == "centre" or (by_recipe and len(centres) > 1):
        cases, external = _by_centre(cases, source, options.external, account)
        held.append(external)
    if method == "date" and "date" not in source.roles.named:
        if options.split:
            raise Refusal(f"{source.table.source} has no column 'date' to split by.")
        account.notes.append("The table has no column 'date', so the split is random.")
        method = "random"
    share = split.validation_share
    if method == "date":
        cases, later, how = _by_date(cases, source, share, account)
    elif method == "random":
        later = _at_random(cases, share, options.seed)
        how = f"a random {share:.0%} of the patients, stratified by outcome"
    else:
        return cases, held
    return cases.take(~later), [HeldOut("Validation", "validation", how, cases.take(later)), *held]


def given_folds(cases: Cases, source: Source) -> Rows:
    """The fold numbers of the user's column."""
    column = source.roles.named["fold"]
    rows = table_rows(cases)
    numbers = source.table.numbers(column)[rows]
    if len(wrong := rows[numbers != numbers.round()]):
        raise Refusal(f"{source.table.cell(wrong.min(), column)}: a fold must be a whole number.")
    if len(set(numbers)) < 2:
        raise Refusal(f"{source.table.source}: the column '{column}' must name two or more folds.")
    _refuse_parted(cases, numbers.astype(str), source, column)
    return numbers.astype(np.intp)


def _at_random(cases: Cases, share: float, seed: int) -> Mask:
    patient_of, *classes = shuffled_patients(cases.outcomes, cases.patients, seed)
    chosen = [patients[: round(share * len(patients))] for patients in classes]
    return np.isin(patient_of, np.concatenate(chosen))


def _by_date(
    cases: Cases, source: Source, share: float, account: Account
) -> tuple[Cases, Mask, str]:
    """A patient counts from their first date, and one day's patients stay together."""
    dates = np.array(source.table.dates(source.roles.named["date"]), "datetime64[D]")
    cases = account.without(cases, np.isnat(dates[table_rows(cases)]), "no date to split by")
    dates = dates[table_rows(cases)]
    first = {patient: dates[cases.patients == patient].min() for patient in set(cases.patients)}
    ordered = sorted(first.values())
    if len(set(ordered)) < 2:
        raise Refusal(f"{source.table.source}: a split by date needs different dates.")
    start = ordered[min(round((1 - share) * len(ordered)), len(ordered) - 1)]
    later = np.array([first[patient] >= start for patient in cases.patients])
    return cases, later, f"the patients first scanned in {str(start)[:7]} or later (split by date)"


def _by_centre(
    cases: Cases, source: Source, named: Sequence[str], account: Account
) -> tuple[Cases, HeldOut]:
    """Holds out the named centres, or else the smallest, up to a quarter of the cases."""
    if "centre" not in cases.labels:
        raise Refusal(f"{source.table.source} has no column 'centre' to split by.")
    cases = account.without(cases, cases.labels["centre"] == "", "no centre to split by")
    sizes = Counter(cases.labels["centre"].tolist())
    spelt = {plain(centre): centre for centre in sizes}
    if unknown := [name for name in named if plain(name) not in spelt]:
        raise Refusal(f"'{unknown[0]}' is none of the centres: {', '.join(sorted(sizes))}.")
    chosen = [spelt[plain(name)] for name in named]
    if not chosen:
        by_size = sorted(sizes, key=lambda centre: (-sizes[centre], plain(centre)))[::-1]
        totals = np.cumsum([sizes[centre] for centre in by_size])
        chosen = by_size[: max(1, (totals <= len(cases) / 4).sum())]
    if set(chosen) == set(sizes):
        raise Refusal("Holding out every centre leaves nothing to train on.")
    external = np.isin(cases.labels["centre"], chosen)
    # A patient seen at both kinds of centre is external throughout.
    external = np.isin(cases.patients, cases.patients[external])
    how = f"the external centre{'s' * (len(chosen) > 1)} {', '.join(sorted(chosen))}"
    return cases.take(~external), HeldOut("External", "external", how, cases.take(external))


def _as_marked(cases: Cases, source: Source, account: Account) -> tuple[Cases, list[HeldOut]]:
    column = source.roles.named["split"]
    cases = account.without(cases, cases.labels["split"] == "", f"no value for {column}")
    side_of = {word: side for side, words in _SIDES.items() for word in words}
    sides = np.array([side_of.get(plain(label), "") for label in cases.labels["split"]])
    if len(wrong := table_rows(cases)[sides == ""]):
        cell = source.table.cell(wrong.min(), column)
        raise Refusal(f"{cell}: write training, validation or external.")
    _refuse_parted(cases, sides, source, column)
    roles: tuple[Literal["validation", "external"], ...] = ("validation", "external")
    held = [
        HeldOut(role.capitalize(), role, f"the rows marked {role}", cases.take(sides == role))
        for role in roles
        if role in sides
    ]
    return cases.take(sides == "training"), held


def _refuse_parted(cases: Cases, sides: Labels, source: Source, column: str) -> None:
    first: dict[int, int] = {}
    for place, patient in enumerate(cases.patients.tolist()):
        if sides[other := first.setdefault(patient, place)] != sides[place]:
            rows = table_rows(cases)
            raise Refusal(
                f"{source.table.cell(rows[place], column)}: row "
                f"{source.table.row_numbers[rows[other]]} is the same patient (by ID, or by equal "
                "features), with another value. One patient cannot be on both sides of a split."
            )
