"""Which columns are clinical inputs, of what type, and their values."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from radscore.arrays import Mask
from radscore.errors import Refusal, naming
from radscore.model.clinical import SYNONYMS, ClinicalInput
from radscore.tables.table import Table
from radscore.text import listed, name_key, plain
from radscore_training.loading.columns import require
from radscore_training.loading.sources import Source

MAX_LEVELS = 12
MAX_INPUTS = 40
_IN_HEADERS = {"age": "years", "weight": "kg"}
_IDENTIFYING = re.compile(r"\b(id|uid|date|name|dob|birth|accession)\b")
_UNIT = re.compile(r".+[(\[]\s*([^()\[\]]{1,16}?)\s*[)\]]")


@dataclass
class Clinical:
    inputs: list[ClinicalInput] = field(default_factory=list)
    # By input and row of the source, with "" or NaN where a value is missing.
    values: dict[str, NDArray[Any]] = field(default_factory=dict)
    # The inputs that nobody asked for by name.
    unasked: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)

    def add(self, wanted: ClinicalInput, values: NDArray[Any]) -> None:
        self.inputs.append(wanted)
        self.values[wanted.name] = values


def read_clinical(
    source: Source, declared: Sequence[ClinicalInput], named: Sequence[str], any_other: bool
) -> Clinical:
    """The declared inputs that the source has, the named columns, and perhaps all the others."""
    table, found = source.table, Clinical()
    used: set[str | None] = {source.roles.outcome}
    absent = []
    for wanted in declared:
        column = table.find_any(wanted.name)
        used.add(column)
        if wanted.from_mask and wanted.from_mask in source.mask_sizes:
            found.add(wanted, source.mask_sizes[wanted.from_mask])
            if column:
                found.notes.append(
                    f"{wanted.name} is declared to come from the mask, so the column '{column}' "
                    "was not used."
                )
        elif column and (column in source.others or column in source.roles.named.values()):
            wanted = wanted.model_copy(update={"from_mask": None})
            found.add(wanted, _read(source, wanted, column))
        else:
            absent.append(wanted.name)
    if absent:
        found.notes.append(
            f"The table has no column for {', '.join(absent)}, so the model does without."
        )
    asked = [require(table, name) for name in named]
    passed_over = []
    for column in dict.fromkeys([*asked, *source.others]):
        if column in used:
            continue
        welcome = any_other and not named and not _IDENTIFYING.search(name_key(column))
        typed = _infer(table, column) if welcome or column in asked else None
        if typed:
            found.add(typed, _read(source, typed, column))
            found.unasked |= {column} - set(asked)
            if source.recipe and not typed.levels and (unit := _IN_HEADERS.get(name_key(column))):
                found.notes.append(
                    f"The column '{column}' names no unit, so the model will not take it from the "
                    f"images' headers. For that, call it '{column} ({unit})'."
                )
        elif column in asked:
            raise Refusal(
                f"{table.source}: the clinical column '{column}' must hold numbers, or from 2 to "
                f"{MAX_LEVELS} different labels."
            )
        elif column not in source.roles.subgroups:
            passed_over.append(column)
    if passed_over:
        found.notes.append(f"These columns were not used: {listed(passed_over)}.")
    if len(found.inputs) > MAX_INPUTS:
        raise Refusal(
            f"{table.source} has {len(found.inputs)} clinical columns, over the limit of "
            f"{MAX_INPUTS}. Name those to use with --clinical."
        )
    return found


def is_missing(values: NDArray[Any]) -> Mask:
    return np.asarray(values == "" if values.dtype.kind == "U" else np.isnan(values))


def one_spelling(labels: Sequence[str]) -> list[str]:
    """The labels, spelt alike where only letter case, spaces or a closing point differ."""
    keys = {
        label: plain(unicodedata.normalize("NFKC", label)).rstrip(".,;") for label in set(labels)
    }
    spellings = {keys[label]: label for label in sorted(keys, reverse=True)}
    return [spellings[keys[label]] for label in labels]


def _infer(table: Table, column: str) -> ClinicalInput | None:
    labels = sorted(set(one_spelling(table.labels(column))) - {""}, key=plain)
    for pair in SYNONYMS:
        if labels and all(plain(label) in pair[0] + pair[1] for label in labels):
            return ClinicalInput(name=column, levels=(pair[0][0], pair[1][0]))
    if table.is_numeric(column):
        if set(np.nan_to_num(table.numbers(column))) == {0, 1}:
            return ClinicalInput(name=column, levels=("no", "yes"))
        unit = _UNIT.fullmatch(column)
        return ClinicalInput(name=column, unit=unit[1] if unit else None)
    if 2 <= len(labels) <= min(MAX_LEVELS, len(table) // 2):
        return ClinicalInput(name=column, levels=tuple(labels))
    return None


def _read(source: Source, wanted: ClinicalInput, column: str) -> NDArray[Any]:
    table = source.table
    cells: Sequence[Any] = table.labels(column) if wanted.levels else table.numbers(column).tolist()
    # "None" may be a level as well as a spelling of no value.
    if wanted.levels:
        levels = set(map(plain, wanted.levels))
        text = table.text(column)
        cells = [t if plain(t) in levels else cell for t, cell in zip(text, cells, strict=True)]
    values = []
    for row in source.rows:
        cell = cells[row]
        with naming(table.cell(row, column)):
            values.append(cell if cell == "" or cell != cell else wanted.parse(cell))
    return np.array(values, str if wanted.levels else float)
