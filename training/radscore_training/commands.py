"""The commands train, evaluate and validate."""

from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter, validators

from radscore_training.options import Options

_CASES = Group("Cases (give one)", validator=validators.LimitedChoice(min=1, max=1))
Cohort = Annotated[
    Path | None,
    Parameter(group=_CASES, help="A CSV or XLSX file with a row and a folder per case."),
]
Features = Annotated[
    Path | None, Parameter(group=_CASES, help="A CSV or XLSX file with a column per feature.")
]
RecipeName = Annotated[str, Parameter(help="A built-in recipe, such as auto, or a YAML file.")]
Outcome = Annotated[str | None, Parameter(help="The column of outcomes, if it is not 'outcome'.")]
Id = Annotated[str | None, Parameter(help="The column that names the cases, if it is not 'id'.")]
Roi = Annotated[str | None, Parameter(help="The lesion's label in a cohort, with * as a wildcard.")]
Clinical = Annotated[tuple[str, ...], Parameter(help="A column to use as a clinical input.")]
Ignore = Annotated[tuple[str, ...], Parameter(help="A column to leave out.")]
Subgroup = Annotated[tuple[str, ...], Parameter(help="A column whose groups each get an AUC.")]
Combat = Annotated[bool, Parameter(help="Harmonise features between scanners.")]
Rules = Annotated[Path | None, Parameter(help="A YAML file with the site's own sequence rules.")]
Workers = Annotated[
    int | None,
    Parameter(help="How many cases to extract at once.", validator=validators.Number(gte=1)),
]
Seed = Annotated[
    int,
    Parameter(
        help="The same seed gives the same model.", validator=validators.Number(gte=0, lt=2**31)
    ),
]


def train(
    recipe: RecipeName,
    *,
    out: Path,
    cohort: Cohort = None,
    features: Features = None,
    outcome: Outcome = None,
    id: Id = None,
    roi: Roi = None,
    clinical: Clinical = (),
    ignore: Ignore = (),
    split: str | None = None,
    external: tuple[str, ...] = (),
    subgroup: Subgroup = (),
    combat: Combat = False,
    name: str | None = None,
    version: str | None = None,
    predicts: str | None = None,
    population: str | None = None,
    seed: Seed = 0,
    rules: Rules = None,
    workers: Workers = None,
    overwrite: bool = False,
) -> None:
    """Train and validate a model, and write its bundle and study report.

    Parameters
    ----------
    out
        The folder for the bundle (OUT/model), the report and the predictions.
    split
        In place of the recipe's: cross-validation, random, date, centre, or a column that marks
        rows as training, validation or external.
    external
        A centre to hold out for external validation.
    name
        The model's name, if not the recipe's.
    version
        The model's version, such as 2. By default it is a digest, which is new for each new model.
    predicts
        The outcome as reports name it, such as "lung metastasis".
    population
        The patients that the model is for, in words.
    overwrite
        Replace a model that is already in OUT.
    """
    from radscore_training import tasks

    options = Options(
        outcome=outcome,
        id=id,
        roi=roi,
        split=split,
        external=external,
        clinical=clinical,
        ignore=ignore,
        subgroups=subgroup,
        combat=combat,
        seed=seed,
        rules=rules,
        workers=workers,
    )
    naming = {"name": name, "version": version, "predicts": predicts, "population": population}
    tasks.train(recipe, cohort, features, options, naming, out, overwrite)


def evaluate(
    recipe: RecipeName,
    *,
    features: Path,
    out: Path,
    outcome: Outcome = None,
    id: Id = None,
    folds: str | None = None,
    clinical: Clinical = (),
    ignore: Ignore = (),
    combat: Combat = False,
    seed: Seed = 0,
) -> None:
    """Cross-validate a recipe on a feature table, and write out-of-fold probabilities.

    Parameters
    ----------
    features
        A CSV or XLSX file with a column per feature.
    out
        The CSV file for id, outcome, fold and probability.
    folds
        A column of fold numbers, in place of stratified folds.
    """
    from radscore_training import tasks

    options = Options(
        outcome, id, folds=folds, clinical=clinical, ignore=ignore, combat=combat, seed=seed
    )
    tasks.evaluate(recipe, features, options, out)


def validate(
    model: str,
    *,
    out: Path,
    cohort: Cohort = None,
    features: Features = None,
    outcome: Outcome = None,
    id: Id = None,
    roi: Roi = None,
    subgroup: Subgroup = (),
    formula: str | None = None,
    rules: Rules = None,
    workers: Workers = None,
) -> None:
    """Test a trained model, or a paper's published formulas, on new cases.

    Parameters
    ----------
    model
        A model's folder, or a recipe with published formulas (npc-node-response, gist-ki67).
    out
        The folder for the report and the predictions.
    formula
        The one published formula to test, if not all.
    """
    from radscore_training import tasks

    options = Options(outcome, id, roi, subgroups=subgroup, rules=rules, workers=workers)
    tasks.validate(model, formula, cohort, features, options, out)
