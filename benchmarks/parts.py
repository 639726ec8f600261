"""Runs the parts of a benchmark that its command line names, and prints a Markdown table."""

import argparse
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import wraps
from pathlib import Path

from measure import Cost

Row = tuple[object, ...]
SCALES = (1, 10)
AT_TWO_SIZES = ("Job", "Usual size", "Ten times")
# On a real disk, which /tmp may not be.
SCRATCH = "/var/tmp"


def table_row(cells: Iterable[object]) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def table_head(titles: Sequence[str]) -> str:
    return f"{table_row(titles)}\n|---|{'--:|' * (len(titles) - 1)}"


def compared(title: str, ours: Cost, theirs: Cost) -> Row:
    return title, ours, theirs, f"{theirs.seconds / ours.seconds:.2f}"


def by_job(part: Callable[..., Iterable[tuple[str, object]]]) -> Callable[..., Iterator[Row]]:
    """Runs a part at each scale, and sets each job's results side by side under its first title."""

    @wraps(part)
    def rows(scratch: Path, *options: str) -> Iterator[Row]:
        runs = [list(part(scratch, scale, *options)) for scale in SCALES]
        for same in zip(*runs, strict=True):
            yield same[0][0], *(result for _, result in same)

    return rows


def run_parts(*parts: Callable[..., Iterable[Row]], head: Sequence[str] = AT_TWO_SIZES) -> None:
    """Each part is given the scratch folder, and whatever follows a colon after its name."""
    named = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(
        description=sys.modules["__main__"].__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("parts", nargs="*", default=list(named))
    chosen = [it.split(":") for it in parser.parse_args().parts]
    if unknown := {name for name, *_ in chosen} - set(named):
        parser.error(f"'{min(unknown)}' is not one of: {', '.join(named)}")
    print(table_head(head))
    with tempfile.TemporaryDirectory(dir=SCRATCH) as scratch:
        for name, *options in chosen:
            for row in named[name](Path(scratch), *options):
                print(table_row([*row, *[""] * (len(head) - len(row))]), flush=True)
