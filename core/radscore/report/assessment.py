"""What a model made of a study: all that a report says."""

from dataclasses import dataclass, field
from typing import Literal

from radscore.case.select import Case, Lesion
from radscore.dicom.study import Study
from radscore.model.bundle import Model, Score

Status = Literal["scored", "imaging only", "not scored"]

RESEARCH_USE = "For research use only. Not for diagnosis or treatment decisions."
PHANTOM_MODEL = "This model was trained on phantoms. Its scores say nothing about patients."


@dataclass(frozen=True)
class Finding:
    """One lesion's outcome or, with no lesion, the whole study's."""

    lesion: Lesion | None = None
    score: Score | None = None
    # Why there is no score, or why it rests on the images alone.
    reason: str | None = None
    diameter_mm: float | None = None
    features: dict[str, float] = field(default_factory=dict)
    # Where each clinical value came from, in words, by the input's name.
    clinical_sources: dict[str, str] = field(default_factory=dict)

    @property
    def status(self) -> Status:
        if self.score is None:
            return "not scored"
        return "imaging only" if self.reason else "scored"


@dataclass(frozen=True)
class Assessment:
    model: Model
    study: Study
    case: Case | None
    findings: tuple[Finding, ...]
    # Equal for equal inputs, however they were encoded.
    inputs: str
    # More data may yet lift the refusal.
    incomplete: bool = False

    @property
    def scored(self) -> bool:
        return any(finding.score for finding in self.findings)

    @property
    def reason(self) -> str:
        return " ".join(dict.fromkeys(f.reason for f in self.findings if f.reason))

    @property
    def notices(self) -> list[str]:
        return [PHANTOM_MODEL] * self.model.manifest.phantom + [RESEARCH_USE]

    def describe(self, finding: Finding) -> str:
        """The result in a sentence or two."""
        subject = f"{finding.lesion.label}: " if finding.lesion else ""
        if (score := finding.score) is None:
            return f"{subject}NOT SCORED. {finding.reason}"
        outcome = self.model.manifest.outcome
        side, verdict = (
            ("at or above", outcome.positive) if score.positive else ("below", outcome.negative)
        )
        # Enough digits that the probability never looks equal to a threshold that it is below.
        digits = next(
            (n for n in range(2, 7) if round(score.probability, n) != round(score.threshold, n)), 2
        )
        return (
            f"{subject}{'IMAGING ONLY. ' * bool(finding.reason)}"
            f"Probability of {outcome.name} {score.probability:.{digits}f}, "
            f"{side} the threshold of {score.threshold:.{digits}f}: {verdict}. "
            f"{finding.reason or ''}"
        ).strip()
