"""Finds the subcommands and turns their outcome into an exit status."""

import gc
import sys
from collections.abc import Sequence
from importlib.metadata import entry_points, version

from cyclopts import App, CycloptsError, Parameter

from radscore.errors import Refusal, WrongUsage

DONE, REFUSED, WRONG_USAGE, INTERRUPTED = 0, 1, 2, 130
CORE_COMMANDS = ("extract", "score", "inspect")


def build_app() -> App:
    app = App(
        name="radscore",
        help="Radiomics scores from MR and CT, delivered to the PACS. For research use only.",
        version=lambda: version("radscore"),
        default_parameter=Parameter(negative=()),
        result_action="return_value",
    )
    for name in CORE_COMMANDS:
        app.command(f"radscore.cli.{name}:{name}", name=name)
    for entry in entry_points(group="radscore.commands"):
        app.command(entry.value, name=entry.name)
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    app, words = build_app(), sys.argv[1:] if arguments is None else arguments
    if not words or words[0] in app.help_flags:
        # A command's description is in its module, which otherwise loads only when it runs.
        app.resolved_commands()
    try:
        app(words, exit_on_error=False)
    except CycloptsError:
        return WRONG_USAGE
    except (Refusal, OSError) as refusal:
        print(f"radscore: {refusal}", file=sys.stderr)
        return WRONG_USAGE if isinstance(refusal, WrongUsage) else REFUSED
    except KeyboardInterrupt:
        return INTERRUPTED
    return DONE


def run() -> int:
    """`main`, as the whole of a process."""
    # Searching the libraries' objects for garbage, as they load and at the end, takes a fifth of
    # a short command's time.
    gc.set_threshold(20_000)
    try:
        return main()
    finally:
        gc.freeze()
