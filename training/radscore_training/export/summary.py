"""What a bundle keeps of its training cohort: typical cases and ranges, and no patient's row."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from radscore.arrays import Floats
from radscore.model.bundle import far_outside
from radscore.model.manifest import CohortSummary, TypicalCase
from radscore_training.cases import Cases
from radscore_training.fitting.predictor import FUSION, RADIOMICS, Predictor

TYPICAL_CASES = 16
MIN_AVERAGED = 3
LEAST_OUTLYING_SHARE = 0.1


def summarise(predictor: Predictor, cases: Cases) -> CohortSummary:
    preparation = predictor.signature.preparation
    values = cases.with_columns(preparation.features).values
    typical = _typical(predictor, cases)
    answers, fusion = predictor.predict(typical), predictor.fusion
    inputs = fusion.inputs if fusion else ()
    # A model is surer of the cases that it was fitted on than it will be of any new one.
    cross_fitted = predictor.signature.cross_fitted
    imaging = predictor.signature.calibration.apply(cross_fitted)
    fused = fusion.probabilities(cases, cross_fitted) if fusion else imaging
    rows = typical.with_columns(preparation.features).values
    return CohortSummary(
        typical=tuple(
            TypicalCase(
                features=rows[row].tolist(),
                clinical={each.name: clinical[each.name] for each in inputs},
                scanner=str(typical.scanners[row]) if preparation.combat else None,
                rad_score=answers.rad_scores[row],
                imaging_probability=answers.probabilities[RADIOMICS][row],
                probability=answers.probabilities[FUSION][row],
            )
            for row, clinical in enumerate(typical.clinical_rows())
        ),
        lowest=values.min(axis=0).tolist(),
        highest=values.max(axis=0).tolist(),
        outlying_share=_outlying_share(values),
        feature_deciles=_deciles(values),
        probability_deciles=_deciles(fused),
        imaging_probability_deciles=_deciles(imaging),
        clinical_deciles={i.name: _deciles(cases.clinical[i.name]) for i in inputs if not i.levels},
        level_shares={
            i.name: {level: float((cases.clinical[i.name] == level).mean()) for level in i.levels}
            for i in inputs
            if i.levels
        },
    )


def _deciles(values: Floats) -> Any:
    return np.quantile(values, np.arange(1, 10) / 10, axis=0).T.tolist()


def _typical(predictor: Predictor, cases: Cases) -> Cases:
    """Means of cases with like Rad-scores, with clinical values dealt out at random."""
    combat = predictor.signature.preparation.combat
    order = np.argsort(predictor.signature.cross_fitted, kind="stable")
    batches = [order[cases.scanners[order] == s] for s in combat.scanners] if combat else [order]
    groups = []
    for batch in batches:
        count = min(len(batch) * TYPICAL_CASES // len(cases), len(batch) // MIN_AVERAGED)
        groups += np.array_split(batch, max(count, 1))
    random = np.random.default_rng(0)

    def dealt(values: NDArray[Any]) -> NDArray[Any]:
        slices = np.array_split(np.sort(values), len(groups))
        numeric = values.dtype.kind == "f"
        return random.permutation([s.mean() if numeric else s[len(s) // 2] for s in slices])

    return replace(
        cases.take(np.array([group[0] for group in groups])),
        values=np.array([cases.values[group].mean(axis=0) for group in groups]),
        clinical={each.name: dealt(cases.clinical[each.name]) for each in cases.inputs},
    )


def _outlying_share(values: Floats) -> float:
    """The share of far-out features that 39 in 40 training cases stay within, when left out."""
    ordered = np.sort(values, axis=0)
    lowest = np.where(values == ordered[0], ordered[1], ordered[0])
    highest = np.where(values == ordered[-1], ordered[-2], ordered[-1])
    shares = far_outside(values, lowest, highest).mean(axis=1)
    return float(np.clip(np.quantile(shares, 0.975, method="lower"), LEAST_OUTLYING_SHARE, 0.5))
