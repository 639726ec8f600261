"""The commands that give the service clinical values."""

from pathlib import Path

from cyclopts import App

from radscore.errors import WrongUsage
from radscore_service.commands.common import HERE, Where, say, say_taken_up, who

clinical = App(name="clinical", help="Give the service the clinical values that its models take.")


@clinical.command(name="import")
def import_table(file: Path, /, *, where: Where = HERE) -> None:
    """Import a CSV or XLSX file, with a row for each study and a column for each value.

    Parameters
    ----------
    file
        Its columns 'patient id' and 'accession number', 'study date' or 'study uid' name the study.
    """
    from radscore_service.clinical.tables import import_values

    with where.open() as site:
        say(import_values(site, who(), file))


@clinical.command(name="set")
def set_values(study: int, /, *values: str, where: Where = HERE) -> None:
    """Give one study's values, each as NAME=VALUE. NAME= clears one.

    Parameters
    ----------
    study
        The number in the first column of 'radscore jobs list', and never a patient's ID.
    """
    from radscore_service.studies.actions import give_values

    pairs = [value.partition("=") for value in values]
    given = {name: value for name, equals, value in pairs if equals}
    if not values or len(given) < len(values):
        raise WrongUsage("Give each value once, as NAME=VALUE.")
    with where.open() as site:
        give_values(site, who(), study, given)
    say_taken_up(study)
