"""What a table's columns are for, going by their names."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import get_args

from radscore.errors import Refusal
from radscore.model.clinical import MASK_COLUMNS
from radscore.model.recipe import Outcome
from radscore.tables.table import NOT_MEASURED, PATIENT_COLUMNS, Table
from radscore.text import name_key
from radscore_training.options import Options
from radscore_training.settings import SplitMethod

OUTCOME_NAMES = ("outcome", "target", "label")
_NAMES = {
    "id": ("id", "case id", "caseid", "case", *PATIENT_COLUMNS, "image"),
    "patient": PATIENT_COLUMNS,
    "date": ("date", "study date", "studydate", "scan date"),
    "centre": ("centre", "center", "institution", "hospital"),
    "scanner": ("scanner",),
    "split": ("split",),
}
# These describe the study or the person, and never enter a model unless they are asked for.
_BOOKKEEPING = {
    *(name for names in _NAMES.values() for name in names),
    *OUTCOME_NAMES,
    *map(name_key, MASK_COLUMNS.values()),
    *("fold", "folds", "cohort", "set", "path", "mask", "roi", "region", "reader", "name"),
    *("accession", "index", "comment", "comments", "note", "notes"),
}


@dataclass(frozen=True)
class Roles:
    outcome: str
    # By "id", "patient", "date", "centre", "scanner", "split" and "fold", where there is one.
    named: dict[str, str]
    subgroups: list[str]
    # The columns that may be features or clinical inputs.
    free: list[str]


def require(table: Table, name: str) -> str:
    return table.find_any(name) or table.require(name)


def find_roles(
    table: Table, options: Options, outcome: Outcome | None, subgroups: Iterable[str] = ()
) -> Roles:
    own_name = [outcome.name] if outcome else []
    outcome_column = (
        require(table, options.outcome)
        if options.outcome
        else table.find_any(OUTCOME_NAMES[0], *own_name, *OUTCOME_NAMES[1:])
    )
    if outcome_column is None:
        raise Refusal(
            f"{table.source} has no column 'outcome'. {table.column_hint} Name one with --outcome."
        )
    named = {role: column for role, names in _NAMES.items() if (column := table.find_any(*names))}
    if options.split in get_args(SplitMethod):
        named.pop("split", None)
    elif options.split:
        if not table.find_any(options.split):
            raise Refusal(
                f"--split takes {', '.join(get_args(SplitMethod))} or a column's name, and "
                f"{table.source} has no column '{options.split}'."
            )
        named["split"] = require(table, options.split)
    for role, given in (("id", options.id), ("fold", options.folds)):
        if given:
            named[role] = require(table, given)
    groups = [require(table, name) for name in options.subgroups]
    groups += [column for name in subgroups if (column := table.find_any(name))]
    taken = {outcome_column, *named.values(), *(require(table, name) for name in options.ignore)}
    free = [
        column
        for column in table.columns
        if column not in taken
        and name_key(column) not in _BOOKKEEPING
        and not NOT_MEASURED.match(column)
    ]
    return Roles(outcome_column, named, list(dict.fromkeys(groups)), free)
