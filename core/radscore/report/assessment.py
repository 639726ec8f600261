"""What a model made of a study: all that a report says."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from radscore.arrays import Floats
from radscore.case.case import Case, Lesion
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
    # By an image's name, the 4 x 4 matrix by which registration moved it.
    motion: Callable[[str], Floats] | None = field(default=None, compare=False)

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
        probability, threshold = decimals(score)
        return (
            f"{subject}{'IMAGING ONLY. ' * bool(finding.reason)}"
            f"Probability of {self.model.manifest.outcome.name}: {probability}, "
            f"{side_of(score)} the threshold of {threshold}. Class: {self.class_of(score)}. "
            f"{finding.reason or ''}"
        ).strip()

    def class_of(self, score: Score) -> str:
        outcome = self.model.manifest.outcome
        return outcome.positive if score.positive else outcome.negative


def side_of(score: Score) -> str:
    return "at or above" if score.positive else "below"


def decimals(score: Score) -> tuple[str, str]:
    """The probability and the threshold, with digits enough to tell them apart."""
    probability, threshold = score.probability, score.threshold
    digits = next((n for n in range(2, 18) if f"{probability:.{n}f}" != f"{threshold:.{n}f}"), 2)
    shown = f"{probability:.{digits}f}"
    # Rounding must not claim certainty.
    certain = {"0.00": "< 0.01", "1.00": "> 0.99"}
    return certain.get(shown, shown), f"{threshold:.{digits}f}"
