"""Chooses among classifiers and their settings by cross-validation."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from radscore.arrays import Floats
from radscore.errors import Refusal
from radscore.model.roc import auc
from radscore.schema import Schema
from radscore_training.cases import Rows
from radscore_training.fitting.classifiers import CLASSIFIERS, AsSelected, Classifier
from radscore_training.fitting.folds import Fold, each, make_folds
from radscore_training.fitting.scorers import Linear, Scorer

MAX_GRID = 1000
Setting = int | float | str | None


class Range(Schema):
    """Searched on a logarithmic scale, in whole numbers if the setting takes only those."""

    low: float = Field(gt=0)
    high: float = Field(gt=0)


Space = dict[str, Setting | list[Setting] | Range]


class Search(Schema):
    """Classifiers by name. Each setting is one value, a list to try, or a range to search."""

    classifiers: dict[str, Space] = Field({"logistic": {}}, min_length=1)
    search: Literal["grid", "bayesian"] = "grid"
    # Of the Bayesian search, for each classifier.
    trials: int = Field(20, ge=1, le=1000)
    folds: int = Field(5, ge=2, le=100)
    # Given these, each fold's model is tuned within its own training rows.
    tuning_folds: int | None = Field(None, ge=2, le=100)

    def import_libraries(self) -> None:
        """Before any thread needs them: two threads that import scikit-learn at once deadlock."""
        libraries = [CLASSIFIERS[name][0].library for name in self.classifiers]
        for library in filter(None, [*libraries, "optuna" if self.search == "bayesian" else None]):
            try:
                import_module(library)
            except OSError as error:
                raise Refusal(
                    f"{library} cannot load a system library ({error}). "
                    "On Debian, install the package libgomp1."
                ) from None

    @model_validator(mode="after")
    def _spaces_hold(self) -> Self:
        for name, space in self.classifiers.items():
            if name not in CLASSIFIERS:
                raise ValueError(f"'{name}' is none of the classifiers: {', '.join(CLASSIFIERS)}")
            for key, values in space.items():
                if isinstance(values, Range) and self.search == "grid":
                    raise ValueError(f"{name}.{key} is a range, which needs 'search: bayesian'")
                if values == [] or (isinstance(values, Range) and values.low >= values.high):
                    raise ValueError(f"{name}.{key} holds no value to try")
                for value in _listed(values):
                    try:
                        CLASSIFIERS[name][0].from_data({key: value}, name)
                    except Refusal as refusal:
                        raise ValueError(str(refusal)) from None
            if np.prod([len(_listed(values)) for values in space.values()]) > MAX_GRID:
                raise ValueError(f"the grid of {name} is over the limit of {MAX_GRID} points")
        return self


@dataclass(frozen=True)
class Task:
    """Standardised training rows and, in a fold, the rows that are held out."""

    x: Floats
    y: Floats
    patients: Rows
    held_x: Floats
    held_y: Floats
    # From the last selection step, if it gives any.
    weights: Linear | None = None

    def within(self, fold: Fold) -> "Task":
        train, held = fold
        return Task(self.x[train], self.y[train], self.patients[train], self.x[held], self.y[held])

    def fit(self, classifier: Classifier, seed: int) -> Scorer:
        if isinstance(classifier, AsSelected):
            assert self.weights is not None
            return self.weights
        return classifier.fit(self.x, self.y, seed)


@dataclass(frozen=True)
class Trial:
    """One classifier over all folds. Each list has an entry per fold."""

    name: str
    classifiers: list[Classifier]
    scorers: list[Scorer]
    held_scores: list[Floats]
    aucs: Floats

    @classmethod
    def run(cls, name: str, chosen: list[Classifier], tasks: Sequence[Task], seed: int) -> "Trial":
        scorers = [task.fit(one, seed) for task, one in zip(tasks, chosen, strict=True)]
        scores = [scorer.scores(task.held_x) for task, scorer in zip(tasks, scorers, strict=True)]
        aucs = [auc(task.held_y, held) for task, held in zip(tasks, scores, strict=True)]
        return cls(name, chosen, scorers, scores, np.nan_to_num(aucs, nan=0.5))

    @property
    def merit(self) -> float:
        """Rounded, so that the earlier of two equals wins."""
        return round(float(self.aucs.mean()), 10)

    def cross_fitted(self, folds: Sequence[Fold]) -> Floats:
        """Each training row's score by the model that did not see it."""
        rows = np.concatenate([held for _, held in folds])
        return np.asarray(np.concatenate(self.held_scores)[np.argsort(rows)])


def compare(search: Search, tasks: Sequence[Task], seed: int) -> list[Trial]:
    """Each classifier at its best settings."""

    def best_of(name: str) -> Trial:
        if search.tuning_folds is None:
            return _tune(search, name, tasks, seed)
        tuned = each(lambda task: _tune_within(search, name, task, seed), tasks)
        return Trial.run(name, tuned, tasks, seed)

    # A grid's points share the threads out more evenly than classifiers do.
    apart = search.search == "bayesian" and len(search.classifiers) > 1
    return each(best_of, search.classifiers) if apart else list(map(best_of, search.classifiers))


def best(trials: Sequence[Trial]) -> Trial:
    return max(trials, key=lambda trial: trial.merit)


def final_classifier(search: Search, trial: Trial, task: Task, seed: int) -> Classifier:
    """The settings to fit on all training rows."""
    if search.tuning_folds is None:
        return trial.classifiers[0]
    return _tune_within(search, trial.name, task, seed)


def _tune_within(search: Search, name: str, task: Task, seed: int) -> Classifier:
    if CLASSIFIERS[name][0] is AsSelected:
        return AsSelected()
    folds = make_folds(task.y, task.patients, search.tuning_folds or search.folds, seed)
    return _tune(search, name, [task.within(fold) for fold in folds], seed).classifiers[0]


def _tune(search: Search, name: str, tasks: Sequence[Task], seed: int) -> Trial:
    kind, space = CLASSIFIERS[name][0], search.classifiers[name]

    def run(settings: dict[str, Any]) -> Trial:
        return Trial.run(name, [kind(**settings)] * len(tasks), tasks, seed)

    grid = list(itertools.product(*map(_listed, space.values())))
    if search.search == "grid" or len(grid) == 1:
        return best(each(run, [dict(zip(space, point, strict=True)) for point in grid]))

    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=max(search.trials // 3, 1))
    study = optuna.create_study(direction="maximize", sampler=sampler)
    leader: list[Trial] = []
    for _ in range(search.trials):
        asked = study.ask()
        trial = run({key: _suggest(asked, kind, key, values) for key, values in space.items()})
        study.tell(asked, trial.merit)
        leader = [best([*leader, trial])]
    return leader[0]


def _suggest(asked: Any, kind: type[Classifier], key: str, values: object) -> Any:
    if not isinstance(values, Range):
        return asked.suggest_categorical(key, _listed(values))
    if kind.model_fields[key].annotation is float:
        return asked.suggest_float(key, values.low, values.high, log=True)
    return asked.suggest_int(key, int(values.low), int(values.high), log=True)


def _listed(values: object) -> list[Any]:
    if isinstance(values, Range):
        return [values.low, values.high]
    return values if isinstance(values, list) else [values]
