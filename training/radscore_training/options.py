"""What the user said about a table's columns, beyond what their names say."""

from dataclasses import dataclass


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
