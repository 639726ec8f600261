"""What the user said on the command line about how to read and split the cases."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Options:
    outcome: str | None = None
    id: str | None = None
    roi: str | None = None
    folds: str | None = None
    # A method of splitting, or a column that says which rows are for validation.
    split: str | None = None
    external: tuple[str, ...] = ()
    clinical: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    subgroups: tuple[str, ...] = ()
    combat: bool = False
    seed: int = 0
    # For extracting a cohort.
    rules: Path | None = None
    workers: int | None = None
