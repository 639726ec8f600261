"""What a study found, as raw material: the report computes every statistic from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from radscore.arrays import Floats
from radscore_training.statistics.logistic import LogisticFit

Role = Literal["training", "cross-validation", "validation", "external"]


@dataclass(frozen=True)
class Split:
    """A set of cases and what each model said of them. Every array has one entry per case.

    "training" holds the final models' scores of their own rows, "cross-validation" out-of-fold
    scores of the whole procedure, and the other roles cases that took no part in fitting.
    """

    name: str
    role: Role
    outcomes: Floats
    # By model name. A model may be absent from a split.
    probabilities: Mapping[str, Floats]
    rad_scores: Floats | None = None
    # For the baseline table: numbers (NaN if missing) or labels ("" if missing), by caption.
    variables: Mapping[str, Floats | Sequence[str]] = field(default_factory=dict)
    # A label per case, by the name of the variable that forms the subgroups.
    subgroups: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # Needed where a patient has several rows, so that intervals allow for it. Never printed.
    patients: Sequence[str] | None = None
    # In cross-validation: each case's threshold, by model, as its own fold chose it.
    thresholds: Mapping[str, Floats] = field(default_factory=dict)


@dataclass(frozen=True)
class Stage:
    """A step of feature selection, and how many features it kept."""

    name: str
    kept: int


@dataclass(frozen=True)
class LassoPath:
    penalties: Floats
    coefficients: Floats  # penalties x features
    chosen: float
    # Cross-validated loss at each penalty, with its standard error.
    loss: Floats | None = None
    loss_error: Floats | None = None
    loss_name: str = "Binomial deviance"


@dataclass(frozen=True)
class Signature:
    """The features behind the Rad-score."""

    features: Sequence[str]
    values: Floats  # training cases x features
    # Of a linear signature, on features standardised as (value - mean) / deviation.
    coefficients: Floats | None = None
    intercept: float = 0.0
    means: Floats | None = None
    deviations: Floats | None = None
    # The image or region of each feature, where the recipe has several.
    sources: Sequence[str] = ()
    # Where another classifier follows a LASSO: the weights that it selected the features by.
    lasso_weights: Floats | None = None
    # Orders the features where they have neither.
    relevance: Floats | None = None


@dataclass(frozen=True)
class Candidate:
    """A classifier that was tried, with its AUC in each fold within the training cohort."""

    name: str
    fold_aucs: Floats
    chosen: bool = False
    settings: str = ""
    purpose: str = "Signature"


@dataclass(frozen=True)
class Term:
    """An input of a regression: a number (one column), or a factor (a column per later level)."""

    name: str
    levels: Sequence[str] = ()
    unit: str = ""
    # A factor that entered as one column, coded 0, 1, 2 and so on.
    ordinal: bool = False
    # Values that a nomogram must reach, besides those that were fitted on.
    reach: Sequence[float] = ()

    @property
    def width(self) -> int:
        return len(self.levels) - 1 if self.levels and not self.ordinal else 1


@dataclass(frozen=True)
class Regression:
    """A logistic model on inputs in their own units, with the rows that it was fitted on."""

    name: str
    terms: Sequence[Term]
    design: Floats  # cases x columns, in the order of the terms, without an intercept
    outcomes: Floats
    # None for inputs that were only screened: they get univariable odds ratios alone.
    fit: LogisticFit | None = None


@dataclass(frozen=True)
class Contributions:
    """Shapley values: for each case, the baseline plus its row is the model's output."""

    name: str
    inputs: Sequence[str]
    values: Floats  # cases x inputs; levels as 0, 1, 2
    shapley: Floats  # cases x inputs
    baseline: float
    scale: Literal["probability", "log-odds", "Rad-score"] = "probability"
    cases: str = "training"
    # The names of the levels, by input, for those that are categories.
    levels: Mapping[str, Sequence[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class LearningCurve:
    sizes: Floats
    training_aucs: Floats  # sizes x folds
    held_out_aucs: Floats  # sizes x folds
    # What was refitted at each size, as a sentence.
    method: str = ""


@dataclass(frozen=True)
class Findings:
    name: str
    outcome: str
    # The model that the bundle deploys: a key of every split's probabilities.
    main_model: str
    # The headline comes from the first "validation" split, or else the first "external" one, or
    # else the "cross-validation" one.
    splits: Sequence[Split]
    # Frozen at training, by model name.
    thresholds: Mapping[str, float]
    version: str = ""
    population: str = ""
    positive: str = "positive"
    negative: str = "negative"
    phantom: bool = False
    # Models of one sequence or region. They get an ROC figure of their own and nothing else.
    partial_models: Sequence[str] = ()
    left_out: Sequence[tuple[str, str]] = ()  # id and reason
    methods: Sequence[str] = ()  # sentences, in the order of the recipe's steps
    notes: Sequence[str] = ()  # what the reader must know, shown under the headline
    stages: Sequence[Stage] = ()  # the first is all features
    iccs: Mapping[str, Floats] = field(default_factory=dict)  # per feature, by kind of reading
    icc_threshold: float | None = None
    lasso: LassoPath | None = None
    signature: Signature | None = None
    candidates: Sequence[Candidate] = ()
    # The one named as the main model also gets a nomogram.
    regressions: Sequence[Regression] = ()
    contributions: Sequence[Contributions] = ()
    learning_curve: LearningCurve | None = None
    seed: int = 0
