"""The whole fitted procedure, and the models that it is compared with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from radscore.arrays import Floats
from radscore.model.roc import youden_threshold
from radscore_training.cases import Cases
from radscore_training.fitting.folds import repeatable
from radscore_training.fitting.fusion import Fusion, fit_fusion
from radscore_training.fitting.search import best
from radscore_training.fitting.signature import Signature, fit_signature
from radscore_training.settings import Training

FUSION, RADIOMICS, CLINICAL = "Fusion", "Radiomics", "Clinical"


@dataclass(frozen=True)
class Predictions:
    rad_scores: Floats
    # By model. Where no clinical input earned a place, the fusion is the radiomics model.
    probabilities: dict[str, Floats]


@dataclass(frozen=True)
class Predictor:
    signature: Signature
    fusion: Fusion | None
    clinical: Fusion | None
    # Signatures on one image or region.
    partial: dict[str, Signature]
    thresholds: dict[str, float]

    @property
    def main_model(self) -> str:
        return FUSION if self.fusion else RADIOMICS

    def predict(self, cases: Cases) -> Predictions:
        with repeatable():
            rad_scores = self.signature.rad_scores(cases)
            imaging = self.signature.calibration.apply(rad_scores)
            found = {FUSION: imaging, RADIOMICS: imaging}
            if self.fusion:
                found[FUSION] = self.fusion.probabilities(cases, rad_scores)
            if self.clinical:
                found[CLINICAL] = self.clinical.probabilities(cases, None)
            found |= {name: part.probabilities(cases) for name, part in self.partial.items()}
        return Predictions(rad_scores, found)


@dataclass(frozen=True)
class Procedure:
    """All that is fixed before any outcome is seen."""

    settings: Training
    seed: int
    # The scanners to harmonise; none without ComBat.
    scanners: tuple[str, ...]
    # The columns of each image or region that gets a signature of its own.
    parts: Mapping[str, Sequence[str]]

    def __post_init__(self) -> None:
        self.settings.signature.import_libraries()
        self.settings.fusion.import_libraries()

    def fit(self, cases: Cases) -> Predictor:
        with repeatable():
            return self._fit(cases)

    def _fit(self, cases: Cases) -> Predictor:
        settings, seed = self.settings, self.seed
        signature = fit_signature(cases, settings, self.scanners, seed)
        fusion = fit_fusion(cases, signature.cross_fitted, settings.fusion, seed)
        clinical = fit_fusion(cases, None, settings.fusion, seed)
        winner = best(signature.trials).name
        search = settings.signature.model_copy(
            update={"classifiers": {winner: settings.signature.classifiers[winner]}}
        )
        alone = settings.model_copy(update={"signature": search})
        partial = {
            name: fit_signature(cases.with_columns(columns), alone, self.scanners, seed)
            for name, columns in self.parts.items()
        }
        thresholds = {
            name: youden_threshold(cases.outcomes, each.calibration.apply(each.cross_fitted))
            for name, each in {RADIOMICS: signature, **partial}.items()
        }
        thresholds[FUSION] = fusion.threshold if fusion else thresholds[RADIOMICS]
        if clinical:
            thresholds[CLINICAL] = clinical.threshold
        return Predictor(signature, fusion, clinical, partial, thresholds)
