"""The manifest of a model bundle. Released bundles stay readable, so fields are only added."""

from typing import Annotated, Self

from pydantic import Field, StringConstraints, model_validator

from radscore.model.clinical import ClinicalInput, ClinicalValue
from radscore.model.imaging import Imaging
from radscore.model.recipe import ModelName, Outcome
from radscore.model.scope import Scope
from radscore.schema import Schema

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
CHECKSUMS = "SHA256SUMS"
SIGNATURE = "signature.onnx"
FUSION = "fusion.onnx"
COHORT = "cohort.json"
PHANTOM = "phantom.npz"
CARD = "model-card.md"
# How far a probability may be from the one that training computed.
TOLERANCE = 1e-6

Version = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9._+-]{0,31}$")]
Probability = Annotated[float, Field(ge=0, le=1)]


class Validation(Schema):
    """How the model did on cases that taught it nothing."""

    method: str
    auc: Probability
    # DeLong's 95% interval.
    interval: tuple[Probability, Probability]
    cases: int
    events: int

    @property
    def better_than_chance(self) -> bool:
        return self.interval[0] > 0.5


class ImagingOnly(Schema):
    """What goes with the probability that uses no clinical values."""

    threshold: Probability
    validation: Validation


class PhantomCase(Schema):
    """What the images in phantom.npz must give."""

    features: dict[str, float]
    # The imaging-only probability, on the first of the model's scanners if it has any.
    probability: Probability


class Provenance(Schema):
    recipe: str
    seed: int
    cases: int
    events: int
    software: dict[str, str]


class Manifest(Schema):
    format_version: int = FORMAT_VERSION
    name: ModelName
    version: Version
    description: str = ""
    outcome: Outcome
    scope: Scope
    # None if the features came from a table of unknown settings: it then scores tables alone.
    imaging: Imaging | None
    features: tuple[str, ...] = Field(min_length=1)
    clinical: tuple[ClinicalInput, ...] = ()
    # The scanners that ComBat was fitted on. With none, the scanner does not matter.
    scanners: tuple[str, ...] = ()
    # Trained on phantoms.
    phantom: bool = False
    threshold: Probability
    validation: Validation
    imaging_only: ImagingOnly
    training: Provenance
    phantom_case: PhantomCase | None = None

    @model_validator(mode="after")
    def _checkable(self) -> Self:
        if (self.imaging is None) != (self.phantom_case is None):
            raise ValueError("imaging and phantom_case go together")
        return self


class TypicalCase(Schema):
    """A made-up case, with the answers of the fitted model: none is a patient's own row."""

    features: tuple[float, ...]
    clinical: dict[str, ClinicalValue]
    scanner: str | None
    rad_score: float
    imaging_probability: Probability
    probability: Probability


class CohortSummary(Schema):
    """What the training cohort was like, by the order of the manifest's features."""

    # They check the graphs at loading, and are the background of Shapley values.
    typical: tuple[TypicalCase, ...] = Field(min_length=1)
    lowest: tuple[float, ...]
    highest: tuple[float, ...]
    # The share of features that may be far outside that range.
    outlying_share: Probability
    # For watching drift: the nine inner deciles of each feature, of the training cases'
    # cross-fitted probabilities, and of each clinical number; and each level's share.
    feature_deciles: tuple[tuple[float, ...], ...] = ()
    probability_deciles: tuple[float, ...] = ()
    imaging_probability_deciles: tuple[float, ...] = ()
    clinical_deciles: dict[str, tuple[float, ...]] = {}
    level_shares: dict[str, dict[str, float]] = {}

    def describes(self, manifest: Manifest) -> bool:
        def fits(wanted: ClinicalInput, value: ClinicalValue | None) -> bool:
            return value in wanted.levels if wanted.levels else isinstance(value, float)

        rows = [self.lowest, self.highest, *(case.features for case in self.typical)]
        return (
            all(len(row) == len(manifest.features) for row in rows)
            and all(
                fits(i, c.clinical.get(i.name)) for i in manifest.clinical for c in self.typical
            )
            and set(manifest.scanners) <= {case.scanner for case in self.typical}
        )
