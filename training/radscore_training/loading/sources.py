"""Feature values and the table beside them, from a cohort's images or from a feature table."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from radscore.arrays import Floats
from radscore.errors import Refusal
from radscore.model.clinical import MASK_COLUMNS
from radscore.model.recipe import Recipe
from radscore.tables.read import read_table
from radscore.tables.table import Table
from radscore.text import name_key
from radscore_training.loading.columns import Roles, find_roles
from radscore_training.options import Options

_FEATURE_NAME = re.compile(r"_(shape(2d)?|firstorder|glcm|glrlm|glszm|gldm|ngtdm)_", re.IGNORECASE)
_ALWAYS_CLINICAL = ("age", "sex", "gender")
# Beside pyradiomics' columns, up to this many numeric ones are clinical; more are other features.
MAX_UNNAMED_CLINICAL = 12


@dataclass(frozen=True)
class Source:
    """`ids`, `values` and the like have an entry for each of the table's `rows`."""

    table: Table
    roles: Roles
    rows: Sequence[int]
    # "" where a row has none.
    ids: Sequence[str]
    columns: Sequence[str]
    values: Floats
    # The table's columns that may be clinical inputs.
    others: Sequence[str]
    # The settings that made the features, if radscore made them.
    recipe: Recipe | None = None
    phantom: bool = False
    # By "volume" and "diameter".
    mask_sizes: Mapping[str, Floats] = field(default_factory=dict)
    repeats: Mapping[str, Floats] = field(default_factory=dict)
    # From the images' headers.
    patients: Sequence[str] | None = None
    scanners: Sequence[str] | None = None
    left_out: Sequence[tuple[str, str]] = ()


def read_cohort(path: Path, recipe: Recipe, options: Options, subgroups: Sequence[str]) -> Source:
    from radscore.dicom.rules import SequenceRules
    from radscore.pipeline.cohort.extract import extract_cohort

    table = read_table(path)
    roles = find_roles(table, options, recipe.outcome, subgroups)
    # A slip in the outcomes is better found before the hours that extraction may take.
    read_outcomes(table, roles, recipe)
    cohort = extract_cohort(
        path,
        recipe,
        id_column=roles.named.get("id"),
        roi=options.roi,
        rules=SequenceRules.from_yaml(options.rules) if options.rules else None,
        workers=options.workers,
    )
    return Source(
        table=table,
        roles=roles,
        rows=cohort.rows,
        ids=cohort.ids,
        columns=cohort.columns,
        values=cohort.values,
        others=[column for column in roles.free if column not in cohort.source_columns],
        recipe=cohort.recipe,
        phantom=cohort.phantom,
        mask_sizes={
            "volume": np.asarray(cohort.volume_ml, float),
            "diameter": np.asarray(cohort.diameter_mm, float),
        },
        repeats={str(kind): values for kind, values in cohort.repeats.items()},
        patients=cohort.patients,
        scanners=cohort.scanners,
        left_out=cohort.left_out,
    )


def read_features(
    path: Path,
    recipe: Recipe,
    options: Options,
    subgroups: Sequence[str],
    wanted: Sequence[str] | None = None,
) -> Source:
    """Given `wanted`, those are the features, and the table must have them."""
    from radscore.pipeline.cohort.feature_table import read_record

    table = read_table(path)
    roles = find_roles(table, options, recipe.outcome, subgroups)
    record = read_record(path, table)
    numbered = [str(row + 1) for row in range(len(table))]
    ids = table.text(roles.named["id"]) if "id" in roles.named else numbered
    if record and len(set(ids) & set(record.patients)) < len(ids):
        raise Refusal(
            f"{table.source}: an ID is repeated or was not extracted. Give the --id that its "
            "features were extracted with."
        )
    if wanted is not None:
        columns = list(wanted)
    elif record:
        free = set(roles.free)
        columns = [name for name in record.columns if table.find(name) in free]
    else:
        clinical = [*options.clinical, *(each.name for each in recipe.clinical), *subgroups]
        columns = _feature_columns(table, roles, [*clinical, *options.subgroups])
    if not columns:
        raise Refusal(f"{table.source} has no columns of numbers to use as features.")
    repeats = {}
    if record and wanted is None:
        place = {name: index for index, name in enumerate(record.columns)}
        absent = np.full(len(place), np.nan)
        for kind, by_id in record.repeats.items():
            again = np.array([by_id.get(case, absent) for case in ids], float)
            repeats[str(kind)] = again[:, [place[name] for name in columns]]
    features = {table.require(name) for name in columns}
    return Source(
        table=table,
        roles=roles,
        rows=range(len(table)),
        ids=ids,
        columns=columns,
        values=table.matrix(columns),
        others=[column for column in roles.free if column not in features],
        recipe=record.recipe if record else None,
        phantom=bool(record and record.phantom),
        mask_sizes={
            size: table.numbers(name) for size, name in MASK_COLUMNS.items() if table.find(name)
        },
        repeats=repeats,
        patients=[record.patients[case] for case in ids] if record else None,
        scanners=[record.scanners[case] for case in ids] if record else None,
    )


def read_outcomes(table: Table, roles: Roles, recipe: Recipe) -> Floats:
    words = (recipe.outcome.positive, recipe.outcome.negative) if recipe.outcome else ()
    return table.outcomes(roles.outcome, *words)


def _feature_columns(table: Table, roles: Roles, clinical: Sequence[str]) -> list[str]:
    declared = {table.find_any(name) for name in clinical}
    numeric = [
        column
        for column in roles.free
        if column not in declared
        and name_key(column) not in _ALWAYS_CLINICAL
        and table.is_numeric(column)
    ]
    by_name = [column for column in numeric if _FEATURE_NAME.search(column)]
    return by_name if by_name and len(numeric) - len(by_name) <= MAX_UNNAMED_CLINICAL else numeric
