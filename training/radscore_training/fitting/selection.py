"""The feature selection steps that a recipe can name. Each keeps at least one feature."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Literal

import numpy as np
from pydantic import Field
from scipy.stats import rankdata

from radscore.arrays import Floats, Mask
from radscore.schema import Schema
from radscore_training.cases import Rows
from radscore_training.fitting.classifiers import Share
from radscore_training.fitting.folds import fold_numbers
from radscore_training.fitting.lasso import Lasso, fit_lasso
from radscore_training.fitting.scorers import Linear, Scaler
from radscore_training.statistics.reliability import icc
from radscore_training.statistics.stepwise import stepwise_aic
from radscore_training.statistics.univariate import anova_p, mann_whitney_p

Most = Annotated[int, Field(ge=1)]

MIN_REPEATS = 5
# Each round of stepwise selection refits every smaller model, so its input must be small.
MAX_STEPWISE_FEATURES = 30


@dataclass(frozen=True)
class Pool:
    """The features still in the running, on training rows. None is constant."""

    raw: Floats
    outcomes: Floats
    patients: Rows
    repeats: Mapping[str, Floats]
    seed: int

    @property
    def standard(self) -> Floats:
        return np.asarray(Scaler.fit(self.raw).apply(self.raw))

    @property
    def relevance(self) -> Floats:
        """The size of each feature's correlation with the outcome."""
        outcomes = (self.outcomes - self.outcomes.mean()) / self.outcomes.std()
        return np.asarray(np.abs(outcomes @ self.standard) / len(outcomes))


@dataclass(frozen=True)
class Choice:
    """What a step kept, as places in its pool, with what the report shows of it."""

    kept: Rows
    note: str | None = None
    skipped: bool = False
    iccs: Mapping[str, Floats] = field(default_factory=dict)
    lasso: tuple[Lasso, int] | None = None
    # On the kept features, standardised.
    weights: Linear | None = None


class Selector(Schema):
    def choose(self, pool: Pool) -> Choice:
        raise NotImplementedError

    @property
    def label(self) -> str:
        raise NotImplementedError

    @property
    def method(self) -> str:
        """What it keeps, to follow "Features were kept" in the report's methods."""
        raise NotImplementedError

    def _passing(self, passed: Mask, merit: Floats) -> Choice:
        if passed.any():
            return Choice(np.flatnonzero(passed))
        note = f"No feature passed the step '{self.label}', so the nearest one was kept."
        return Choice(np.array([np.nan_to_num(merit, nan=-np.inf).argmax()]), note)


class Icc(Selector):
    step: Literal["icc"]
    # With none, the ICCs are only reported.
    above: Share | None = None

    @property
    def label(self) -> str:
        return f"ICC > {self.above:g}" if self.above else "ICC (reported only)"

    @property
    def method(self) -> str:
        if self.above is None:
            return "whatever their ICC(2,1) between repeat readings, which is reported"
        return f"if their ICC(2,1) was above {self.above:g} in each kind of repeat reading"

    def choose(self, pool: Pool) -> Choice:
        everything = np.arange(pool.raw.shape[1])
        iccs = {
            kind: icc(pool.raw, again)
            for kind, again in pool.repeats.items()
            if np.isfinite(again).any(axis=1).sum() >= MIN_REPEATS
        }
        if not iccs:
            note = (
                f"The training cohort has no repeat readings (or fewer than {MIN_REPEATS}), so "
                "the reproducibility of features was not assessed."
            )
            return Choice(everything, note, skipped=True)
        if self.above is None:
            return Choice(everything, iccs=iccs)
        worst = np.min(list(iccs.values()), axis=0)
        choice = self._passing(worst > self.above, worst)
        return Choice(choice.kept, choice.note, iccs=iccs)


class Variance(Selector):
    """On the values as extracted: after z-scoring, every variance would be 1."""

    step: Literal["variance"]
    above: float = Field(ge=0)

    @property
    def label(self) -> str:
        return f"Variance > {self.above:g}"

    @property
    def method(self) -> str:
        return f"if their variance before standardisation was above {self.above:g}"

    def choose(self, pool: Pool) -> Choice:
        variances = pool.raw.var(axis=0)
        return self._passing(variances > self.above, variances)


class Univariate(Selector):
    step: Literal["anova", "mann-whitney"]
    p_below: Share = 0.05
    at_most: Most | None = None

    @property
    def label(self) -> str:
        return f"{'ANOVA' if self.step == 'anova' else 'Mann-Whitney'} p < {self.p_below:g}"

    @property
    def method(self) -> str:
        limit = f" (at most {self.at_most})" if self.at_most else ""
        return f"if they differed between the classes at {self.label}{limit}"

    def choose(self, pool: Pool) -> Choice:
        p = (anova_p if self.step == "anova" else mann_whitney_p)(pool.raw, pool.outcomes)
        place = np.argsort(np.argsort(p, kind="stable"))
        return self._passing((p < self.p_below) & (place < (self.at_most or len(p))), -p)


class Spearman(Selector):
    """Of features that are this alike, the one most correlated with the outcome stays."""

    step: Literal["spearman"]
    above: Share = 0.9

    @property
    def label(self) -> str:
        return f"Spearman correlation at most {self.above:g}"

    @property
    def method(self) -> str:
        return f"unless a more relevant one had a Spearman correlation above {self.above:g} with it"

    def choose(self, pool: Pool) -> Choice:
        ranks = rankdata(pool.raw, axis=0)
        ranks = Scaler.fit(ranks).apply(ranks)
        waiting = np.argsort(-np.abs(pool.outcomes @ ranks).round(9), kind="stable")
        ranks = np.ascontiguousarray(ranks.T) / np.sqrt(len(ranks))
        kept: list[int] = []
        # In blocks, since one matrix of all pairs could take gigabytes.
        while len(waiting):
            block, waiting = waiting[:256], waiting[256:]
            alike = np.abs(ranks[block] @ ranks[block].T) > self.above
            chosen: list[int] = []
            for place in range(len(block)):
                if not alike[place, chosen].any():
                    chosen.append(place)
            kept.extend(block[chosen])
            nearest = np.abs(ranks[waiting] @ ranks[block[chosen]].T).max(axis=1)
            waiting = waiting[nearest <= self.above]
        return Choice(np.sort(kept))


class Mrmr(Selector):
    step: Literal["mrmr"]
    keep: Most

    @property
    def label(self) -> str:
        return f"mRMR, best {self.keep}"

    @property
    def method(self) -> str:
        return f"if among the first {self.keep} by minimum redundancy and maximum relevance"

    def choose(self, pool: Pool) -> Choice:
        return Choice(np.sort(mrmr(pool.standard, pool.relevance, self.keep)))


def mrmr(standard: Floats, relevance: Floats, count: int) -> Rows:
    """Relevance less mean redundancy, both as the mutual information that a correlation implies."""

    def information(correlation: Floats) -> Floats:
        return np.asarray(-np.log1p(-np.minimum(correlation**2, 1 - 1e-9)) / 2)

    gain, redundancy = information(relevance), np.zeros(len(relevance))
    chosen: list[int] = []
    while len(chosen) < min(count, len(gain)):
        merit = gain - redundancy / max(len(chosen), 1)
        merit[chosen] = -np.inf
        chosen.append(int(merit.round(12).argmax()))
        redundancy += information(standard[:, chosen[-1]] @ standard / len(standard))
    return np.array(chosen)


class LassoStep(Selector):
    step: Literal["lasso"]
    folds: int = Field(10, ge=2, le=100)
    penalty: Literal["min", "1se"] = "min"

    @property
    def label(self) -> str:
        return "LASSO"

    @property
    def method(self) -> str:
        rule = "the minimum" if self.penalty == "min" else "one standard error above the minimum"
        return (
            f"if a binomial LASSO gave them a weight, at the penalty whose {self.folds}-fold "
            f"cross-validated deviance was {rule}"
        )

    def choose(self, pool: Pool) -> Choice:
        folds = fold_numbers(pool.outcomes, pool.patients, self.folds, pool.seed)
        lasso = fit_lasso(pool.standard, pool.outcomes, folds)
        place, note = lasso.choose(self.penalty), None
        # Rounding can leave a speck of weight on the twin of a chosen feature.
        weighted = np.abs(lasso.coefficients) > 1e-9
        if not weighted[place].any():
            place = int(weighted.any(axis=1).argmax())
            note = "The LASSO found no feature worth a weight, so the first to enter was kept."
        kept = np.flatnonzero(weighted[place]) if weighted.any() else np.array([0])
        weights = Linear(lasso.coefficients[place, kept], float(lasso.intercepts[place]))
        return Choice(kept, note, lasso=(lasso, place), weights=weights)


class Stepwise(Selector):
    step: Literal["stepwise"]
    direction: Literal["backward", "both", "forward"] = "backward"

    @property
    def label(self) -> str:
        return "Stepwise AIC"

    @property
    def method(self) -> str:
        way = "bidirectional" if self.direction == "both" else self.direction
        return f"if they stayed in a logistic regression under {way} stepwise selection by AIC"

    def choose(self, pool: Pool) -> Choice:
        relevance = pool.relevance
        # Where classes separate, many models tie, and the earliest feature leaves: the weakest.
        tried = np.argsort(relevance, kind="stable")[-MAX_STEPWISE_FEATURES:]
        kept = tried[stepwise_aic(pool.standard[:, tried], pool.outcomes, direction=self.direction)]
        if len(kept) and len(tried) < len(relevance):
            note = f"Stepwise AIC began from the {len(tried)} most relevant features."
            return Choice(np.sort(kept), note)
        return self._passing(np.isin(np.arange(len(relevance)), kept), relevance)


Step = Annotated[
    Icc | Variance | Univariate | Spearman | Mrmr | LassoStep | Stepwise,
    Field(discriminator="step"),
]
