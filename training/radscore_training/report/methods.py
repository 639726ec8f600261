"""The paragraph on statistics, which names only what the report holds."""

from collections.abc import Collection
from importlib.metadata import version

from radscore_training.report.findings import Findings
from radscore_training.report.usefulness import RESAMPLES

_BY_BLOCK = {
    "baseline": "Numbers were compared by Welch's t test or the Mann-Whitney test, and categories "
    "by the chi-squared test, with Yates' correction for two levels, or by Fisher's test where "
    "fewer than five cases were expected.",
    "auc": "Discrimination was measured by the area under the ROC curve (AUC), with DeLong's "
    "intervals.",
    "reclassification": "Models were compared by DeLong's test, by the continuous and the "
    "categorical net reclassification improvement, and by the integrated discrimination "
    "improvement.",
    "performance": "Sensitivity, specificity and predictive values at the threshold fixed in "
    "training have exact binomial intervals.",
    "odds-ratios": "Odds ratios have Wald intervals, and collinearity was checked by variance "
    "inflation factors.",
    "calibration": f"Calibration was assessed by lowess curves with {RESAMPLES} bootstrap samples, "
    "the calibration slope, the Brier score and the Hosmer-Lemeshow test.",
    "decision-curves": "Clinical usefulness was assessed by decision curves.",
    "shap": "Predictions were explained by Shapley values (SHAP).",
}


def statistics_paragraph(findings: Findings, blocks: Collection[str]) -> str:
    sentences = [sentence for block, sentence in _BY_BLOCK.items() if block in blocks]
    if any(
        s.patients is not None and len(set(s.patients)) < len(s.patients) for s in findings.splits
    ):
        sentences.append(
            "Some patients gave several cases: AUC intervals and tests (by Obuchowski's method) "
            "and calibration bands allow for that, and the other statistics do not."
        )
    if any(split.role == "cross-validation" for split in findings.splits):
        sentences.append(
            "Cross-validated figures pool the held-out predictions of all folds. Their intervals "
            "treat those predictions as independent, and so may be too narrow."
        )
    sentences.append(
        "Intervals are 95% and tests two-sided, without adjustment for multiplicity. The analysis "
        f"used radscore {version('radscore')}."
    )
    return " ".join(sentences)
