"""The figure that a study may claim, and the reasons to doubt it."""

from dataclasses import dataclass

from radscore.model.estimate import Estimate
from radscore.model.roc import auc_interval
from radscore_training.report.blocks import show
from radscore_training.report.findings import Findings, Split
from radscore_training.statistics.calibration import hosmer_lemeshow

# With fewer in the rarer class, a sensitivity or specificity of 80% is uncertain by 15 points.
FEW_EVENTS = 30
_BY_AUTHORITY = ("validation", "external", "cross-validation", "training")


@dataclass(frozen=True)
class Headline:
    split: Split
    auc: Estimate
    warnings: tuple[str, ...]


def ordered_splits(findings: Findings) -> list[Split]:
    """Those that hold cases: the headline's first, and the training cohort last."""
    filled = [split for split in findings.splits if len(split.outcomes)]
    return sorted(filled, key=lambda s: (not has_both_classes(s), _BY_AUTHORITY.index(s.role)))


def validated_splits(findings: Findings) -> list[Split]:
    return [split for split in ordered_splits(findings) if split.role != "training"]


def cohorts(findings: Findings) -> list[Split]:
    """Each case once: cross-validation repeats the training cohort."""
    trained = any(split.role == "training" for split in findings.splits)
    distinct = [s for s in findings.splits if not (trained and s.role == "cross-validation")]
    return sorted(distinct, key=lambda split: "training" not in split.role)


def has_both_classes(split: Split) -> bool:
    return bool(0 < split.outcomes.sum() < len(split.outcomes))


def split_auc(split: Split, model: str) -> Estimate:
    return auc_interval(split.outcomes, split.probabilities[model], split.patients)


def headline(findings: Findings) -> Headline:
    validated = validated_splits(findings)
    if not validated:
        raise ValueError("A report needs cases that the model was not fitted on.")
    warnings = []
    if findings.phantom:
        warnings.append("Trained on phantoms: this model says nothing about patients.")
    for split in validated:
        if split is validated[0] or split.role == "external":
            warnings += _doubts(split, findings.main_model)
    for split in findings.splits:
        if split.role == "training" and _rarer(split) < FEW_EVENTS:
            warnings.append(
                f"Too few events to train on: {_classes(split)}. Another sample would give "
                "another model."
            )
    return Headline(validated[0], split_auc(validated[0], findings.main_model), tuple(warnings))


def _doubts(split: Split, model: str) -> list[str]:
    if not has_both_classes(split):
        return [f"No AUC can be measured: {_classes(split)}."]
    auc, doubts = split_auc(split, model), []
    where = f"{split.name} gives an AUC of {show(auc)}"
    if auc.high < 0.5:
        doubts.append(
            f"The model is no better than chance, but worse: {where}. Do not use it, and check "
            "that the outcome is coded the right way round."
        )
    elif not auc.low > 0.5:
        doubts.append(
            f"The model is no better than chance, as far as these cases show: {where}, which does "
            "not rule out 0.5."
        )
    elif auc.value == 1:
        doubts.append(
            f"{split.name} is separated perfectly, which leaves no usable interval. Check that no "
            "input reveals the outcome."
        )
    if _rarer(split) < FEW_EVENTS:
        doubts.append(
            f"Too few events to validate on: {_classes(split)}. With fewer than {FEW_EVENTS} of "
            "either, every figure is rough and its interval may be too narrow."
        )
    if hosmer_lemeshow(split.outcomes, split.probabilities[model], fitted=False).p < 0.01:
        doubts.append(
            f"The probabilities do not match the observed frequencies in {split.name} "
            "(Hosmer-Lemeshow p < 0.01). See the calibration before reading them as risks."
        )
    return doubts


def _rarer(split: Split) -> int:
    return int(min(split.outcomes.sum(), (1 - split.outcomes).sum()))


def _classes(split: Split) -> str:
    positives = int(split.outcomes.sum())
    negatives = len(split.outcomes) - positives
    return f"{split.name} has {positives} positive and {negatives} negative cases"
