"""What the service's subcommands share."""

import getpass
import os
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from radscore.text import printable

if TYPE_CHECKING:
    from radscore_service.site import Site

ConfigFile = Annotated[Path | None, Parameter(env_var="RADSCORE_CONFIG")]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Where:
    """
    Parameters
    ----------
    config
        The service's site configuration.
    data_dir
        The service's data folder, in place of its configuration.
    """

    config: ConfigFile = None
    data_dir: Path | None = None

    def open(self, *, create: bool = False) -> AbstractContextManager["Site"]:
        from radscore_service.config import CONFIG_NOTE, SiteConfig
        from radscore_service.site import open_site

        config = SiteConfig.load(self.config, data_dir=self.data_dir)
        # A command must route and fetch as the service does.
        if not self.config and (note := config.data_dir / CONFIG_NOTE).is_file():
            config = SiteConfig.load(Path(os.fsdecode(note.read_bytes())), data_dir=config.data_dir)
        return open_site(config, create=create)


HERE = Where()


def who() -> str:
    """For the audit trail: the person, also behind 'sudo -u'."""
    try:
        return os.environ.get("SUDO_USER") or getpass.getuser()
    except (KeyError, OSError):
        return f"user {os.getuid()}"


def say(*lines: object) -> None:
    """Text from headers and tables must not steer the terminal."""

    for line in map(str, lines):
        print(" " * (len(line) - len(line.lstrip(" "))) + printable(line))


def say_taken_up(study: int) -> None:
    say(f"The service takes it up from here: see 'radscore jobs explain {study}'.")


def print_table(columns: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(printable(str(cell))) for cell in row))
    console = Console()
    if not console.is_terminal:
        console.width = 10_000
    console.print(table)
