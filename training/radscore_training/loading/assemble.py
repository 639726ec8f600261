"""Joins features, outcomes, clinical values and labels into cases."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from radscore.arrays import Mask
from radscore.errors import Refusal
from radscore.model.recipe import Recipe
from radscore.text import plain
from radscore_training.cases import Cases, Labels, Rows
from radscore_training.loading.clinical import Clinical, one_spelling
from radscore_training.loading.sources import Source, read_outcomes

# With fewer features, two patients may well have the same values.
_FEATURES_THAT_IDENTIFY = 20


@dataclass
class Account:
    """What the user must be told: cases left out with their reasons, and notes."""

    left_out: list[tuple[str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def without(self, cases: Cases, unfit: Mask, reason: str) -> Cases:
        if not unfit.any():
            return cases
        self.left_out += [(case, reason) for case in cases.ids[unfit].tolist()]
        return cases.take(~unfit)


def assemble(source: Source, clinical: Clinical, recipe: Recipe, account: Account) -> Cases:
    """The cases that have an outcome and features, ordered by id so that row order is nothing."""
    table, named, rows = source.table, source.roles.named, list(source.rows)

    def labels_of(column: str) -> Labels:
        return np.array(one_spelling(table.labels(column)))[rows]

    roles = ("centre", "scanner", "split", "fold")
    labels = {role: labels_of(named[role]) for role in roles if role in named}
    if source.scanners is not None:
        labels["scanner"] = np.array(one_spelling(source.scanners))
    labels |= {"row": np.array(rows).astype(str), "id": np.array(source.ids)}
    # A case with no id goes by its row in messages, and is a patient of its own.
    ids = [c or f"row {table.row_numbers[r]}" for c, r in zip(source.ids, rows, strict=True)]
    cases = Cases(
        ids=np.array(ids),
        outcomes=read_outcomes(table, source.roles, recipe)[rows],
        patients=np.arange(len(rows)),
        columns=list(source.columns),
        values=source.values,
        inputs=clinical.inputs,
        clinical=clinical.values,
        repeats=source.repeats,
        labels=labels,
        subgroups={column: labels_of(column) for column in source.roles.subgroups},
    )
    _refuse_repeated_rows(source)
    order = np.array(sorted(range(len(rows)), key=lambda row: _id_key(ids[row])), np.intp)
    cases.patients[order] = _patients(source, order)
    cases = cases.take(order)
    account.left_out += source.left_out
    account.notes += clinical.notes
    if shared := len(cases) - len(set(cases.patients)):
        account.notes.append(
            f"{len(cases)} rows belong to {len(cases) - shared} patients. "
            "Each patient's rows were kept on one side of every split."
        )
    cases = account.without(cases, np.isnan(cases.outcomes), "no outcome")
    known = np.isfinite(cases.values)
    sparse = 2 * known.sum(axis=1) < max(known.any(axis=0).sum(), 1)
    return account.without(cases, sparse, "most features have no value")


def table_rows(cases: Cases) -> Rows:
    return cases.labels["row"].astype(np.intp)


def _id_key(text: str) -> tuple[str, ...]:
    """Alike for ids that a spreadsheet or a typist may have made of one, and sorts 2 before 10."""
    return tuple(
        part.lstrip("0").zfill(24) if part.isdigit() else part
        for part in re.split(r"(\d+)", plain(text))
    )


def _patients(source: Source, order: Rows) -> Rows:
    """Rows are one patient's if they share an id, a patient's identifier or all their features."""
    named = source.roles.named
    ties: list[Sequence[Hashable]] = [[_id_key(case) if case else None for case in source.ids]]
    stated = [""] * len(order)
    if "patient" in named and named["patient"] != named.get("id"):
        column = source.table.labels(named["patient"])
        stated = [column[row] for row in source.rows]
    ties.append([_id_key(patient) if patient else None for patient in stated])
    if source.patients is not None:
        # An anonymiser may give everyone one ID, so the user's column prevails where it is whole.
        in_doubt = {own for own, given in zip(source.patients, stated, strict=True) if not given}
        ties.append([_id_key(own) if own and own in in_doubt else None for own in source.patients])
    # Given folds are for comparing with other tools, which take like rows for different cases.
    if len(source.columns) >= _FEATURES_THAT_IDENTIFY and "fold" not in named:
        ties.append([row.tobytes() if np.isfinite(row).any() else None for row in source.values])
    links = [(place, place) for place in range(len(order))]
    for keys in ties:
        first: dict[Hashable, int] = {}
        links += [
            (place, first.setdefault(keys[row], place))
            for place, row in enumerate(order)
            if keys[row] is not None
        ]
    graph = coo_array((np.ones(len(links)), tuple(np.transpose(links))), (len(order),) * 2)
    return np.asarray(connected_components(graph, directed=False)[1], np.intp)


def _refuse_repeated_rows(source: Source) -> None:
    seen: set[Hashable] = set()
    for row, case, values in zip(source.rows, source.ids, source.values, strict=True):
        if (key := (plain(case), values.tobytes())) in seen:
            cell = source.table.cell(row, source.roles.named.get("id", source.roles.outcome))
            raise Refusal(f"{cell}: an earlier row has this id and these features. Delete one.")
        seen.add(key)
