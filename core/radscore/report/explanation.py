"""What pushed a lesion's score up or down, the strongest first."""

import numpy as np

from radscore.model.bundle import RAD_SCORE, Model, Score
from radscore.model.clinical import spoken
from radscore.report.assessment import Assessment, Finding
from radscore.report.feature_codes import features_of

Parts = list[tuple[str, float]]

# Rows that the model may be asked about: exact for up to six kinds of feature.
_BUDGET = 1024


def probability_parts(model: Model, score: Score) -> Parts:
    """They add up to the probability less that of a typical case."""
    names = {name: clinical_value(model, score, name) for name in score.clinical}
    names[RAD_SCORE] = "Images (Rad-score)"
    return _strongest_first([(names[name], part) for name, part in score.contributions.items()])


def rad_score_parts(assessment: Assessment, finding: Finding) -> Parts:
    """Shapley values of whole kinds of feature, which say more to a reader than single ones."""
    model, case = assessment.model, assessment.case
    kinds, players = np.unique([it.kind for it in features_of(model)], return_inverse=True)
    parts = model.rad_score_shares(
        finding.features, case.scanner if case else None, players, _BUDGET
    )
    return _strongest_first(list(zip(kinds.tolist(), parts.tolist(), strict=True)))


def typical_rad_score(score: Score, parts: Parts) -> float:
    return score.rad_score - sum(part for _, part in parts)


def clinical_value(model: Model, score: Score, name: str) -> str:
    """Such as "Age: 61 years"."""
    value = score.clinical[name]
    unit = next(it.unit for it in model.manifest.clinical if it.name == name)
    shown = value if isinstance(value, str) else f"{value:g} {unit or ''}".strip()
    return f"{spoken(name)}: {shown}"


def signed(part: float) -> str:
    return f"{part:+.2f}".replace("-", "\N{MINUS SIGN}") if round(part, 2) else "0.00"


def in_words(typical: float, parts: Parts) -> str:
    def effect(part: float) -> str:
        return f"{'up' if part > 0 else 'down'} {abs(part):.2f}" if round(part, 2) else "no change"

    effects = "; ".join(f"{name}, {effect(part)}" for name, part in parts)
    return f"From a typical {typical:z.2f}: {effects}."


def _strongest_first(parts: Parts) -> Parts:
    return sorted(parts, key=lambda part: -abs(part[1]))
