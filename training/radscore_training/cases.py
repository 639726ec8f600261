"""The rows that a study learns from or is judged on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from radscore.arrays import Floats, Mask
from radscore.model.clinical import ClinicalInput, ClinicalValue

Rows = NDArray[np.intp]
Labels = NDArray[np.str_]


@dataclass(frozen=True)
class Cases:
    """Every array has a row per case."""

    ids: Labels
    outcomes: Floats
    # Rows of one patient share a number, and are never parted.
    patients: Rows
    columns: Sequence[str]
    values: Floats
    inputs: Sequence[ClinicalInput] = ()
    # Parsed values by input, with "" or NaN where one is missing.
    clinical: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    # Like `values`, by kind of repeat reading; NaN where a case was not read again.
    repeats: Mapping[str, Floats] = field(default_factory=dict)
    # Each case's "scanner", "centre", "split", "fold", and its "row" and "id" in the table.
    labels: Mapping[str, Labels] = field(default_factory=dict)
    subgroups: Mapping[str, Labels] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def scanners(self) -> Labels:
        return self.labels.get("scanner", np.full(len(self), ""))

    @property
    def rarer_class(self) -> int:
        """How many patients the smaller class has."""
        return min(len(set(self.patients[self.outcomes == outcome])) for outcome in (0, 1))

    def clinical_rows(self) -> list[dict[str, ClinicalValue]]:
        columns = {name: column.tolist() for name, column in self.clinical.items()}
        return [{name: columns[name][row] for name in columns} for row in range(len(self))]

    def take(self, rows: Rows | Mask) -> Self:
        def each(arrays: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
            return {name: array[rows] for name, array in arrays.items()}

        return replace(
            self,
            ids=self.ids[rows],
            outcomes=self.outcomes[rows],
            patients=self.patients[rows],
            values=self.values[rows],
            clinical=each(self.clinical),
            repeats=each(self.repeats),
            labels=each(self.labels),
            subgroups=each(self.subgroups),
        )

    def with_columns(self, names: Sequence[str]) -> Self:
        place = {name: index for index, name in enumerate(self.columns)}
        kept = [place[name] for name in names]
        return replace(
            self,
            columns=list(names),
            values=self.values[:, kept],
            repeats={kind: values[:, kept] for kind, values in self.repeats.items()},
        )
