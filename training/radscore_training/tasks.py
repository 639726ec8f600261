"""What the commands do: checks where they will write, runs the study, and says what it found."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from radscore.errors import Refusal
from radscore.model.bundle import open_bundle
from radscore.model.manifest import MANIFEST
from radscore.model.recipe import BUILT_IN, load_recipe
from radscore.model.roc import auc, auc_interval
from radscore.text import listed, printable
from radscore_training.export.bundle import Naming, write_bundle
from radscore_training.fitting.predictor import FUSION
from radscore_training.formulas import validate_formulas
from radscore_training.options import Options
from radscore_training.outputs.findings import study_findings
from radscore_training.outputs.methods import methods
from radscore_training.outputs.predictions import (
    PREDICTIONS,
    write_predictions,
    write_study_predictions,
)
from radscore_training.report.findings import Findings
from radscore_training.statistics.calibration import brier
from radscore_training.study import read_source, run_evaluation, run_study
from radscore_training.validation import validate_model


def train(
    recipe_name: str,
    cohort: Path | None,
    features: Path | None,
    options: Options,
    naming: Mapping[str, str | None],
    out: Path,
    overwrite: bool,
) -> None:
    recipe, names = load_recipe(recipe_name), Naming.from_data(naming, "The options")
    bundle = out / "model"
    if bundle.exists() and not (bundle / MANIFEST).is_file():
        raise Refusal(f"{bundle} is there already, and is not a model. Choose another --out.")
    if bundle.exists() and not overwrite:
        raise Refusal(f"{bundle} holds a model. Choose another --out, or add --overwrite.")
    _check_target(out / PREDICTIONS, cohort, features)
    study = run_study(recipe, read_source(recipe, options, cohort, features), options)
    sentences = methods(study)
    write_bundle(study, names, sentences, bundle)
    write_study_predictions(study, out)
    _report(study_findings(study, open_bundle(bundle), sentences), out)
    print(f"Model: {bundle}")


def evaluate(recipe_name: str, features: Path, options: Options, out: Path) -> None:
    recipe = load_recipe(recipe_name)
    _check_target(out, features)
    scored, account = run_evaluation(recipe, read_source(recipe, options, None, features), options)
    probabilities, folds = scored.predictions.probabilities[FUSION], np.asarray(scored.folds)
    out.parent.mkdir(parents=True, exist_ok=True)
    write_predictions(out, [(scored, {"fold": folds, "probability": probabilities})])
    _tell(account.notes, account.left_out)
    outcomes = scored.cases.outcomes
    pooled = auc_interval(outcomes, probabilities, scored.cases.patients.astype(str).tolist())
    by_fold = np.array([auc(outcomes[folds == n], probabilities[folds == n]) for n in set(folds)])
    mean = f", mean of folds {by_fold.mean():.3f}" if np.isfinite(by_fold).all() else ""
    print(
        f"AUC {pooled.value:.3f} (95% CI {pooled.low:.3f} to {pooled.high:.3f}){mean}, Brier score "
        f"{brier(outcomes, probabilities):.3f}, in {len(outcomes)} cases: {scored.method}."
    )


def validate(
    model: str,
    formula: str | None,
    cohort: Path | None,
    features: Path | None,
    options: Options,
    out: Path,
) -> None:
    _check_target(out / PREDICTIONS, cohort, features)
    if (out / "model" / MANIFEST).exists() or (out / MANIFEST).exists():
        raise Refusal(f"{out} holds a model or its own report. Choose another --out.")
    is_recipe = Path(model).is_file() or model in {path.stem for path in BUILT_IN.glob("*.yaml")}
    if is_recipe and not (Path(model) / MANIFEST).is_file():
        scored, findings = validate_formulas(load_recipe(model), formula, options, cohort, features)
    elif formula:
        raise Refusal("--formula goes with a recipe's name, and not with a trained model.")
    else:
        from radscore.pipeline.selfcheck import load_model

        scored, findings = validate_model(load_model(model), options, cohort, features)
    found = scored.predictions
    columns = {
        "probability": found.probabilities[findings.main_model],
        "rad_score": found.rad_scores,
    }
    columns |= {n: found.probabilities[n] for n in findings.thresholds if n != findings.main_model}
    out.mkdir(parents=True, exist_ok=True)
    write_predictions(out / PREDICTIONS, [(scored, columns)])
    _report(findings, out)


def _check_target(target: Path, *inputs: Path | None) -> None:
    """Before the work, so that hours of it do not end in a file that cannot be written."""
    if target.resolve() in [path.resolve() for path in inputs if path]:
        raise Refusal(f"Writing {target} would replace the input. Choose another --out.")
    if target.is_dir() or not next(p for p in target.resolve().parents if p.exists()).is_dir():
        raise Refusal(f"Cannot write the file {target}. Choose another --out.")


def _report(findings: Findings, out: Path) -> None:
    from radscore_training.report.verdict import headline
    from radscore_training.report.write import write_report

    verdict = headline(findings)
    _tell(findings.notes, findings.left_out)
    found, split = verdict.auc, verdict.split
    print(
        f"{findings.name} {findings.version}: AUC {found.value:.3f} (95% CI {found.low:.3f} to "
        f"{found.high:.3f}) in {len(split.outcomes)} cases, {int(split.outcomes.sum())} positive "
        f"({split.name.lower()})."
    )
    for warning in verdict.warnings:
        print(warning)
    print(f"Report: {write_report(findings, out)}")


def _tell(notes: Sequence[str], left_out: Sequence[tuple[str, str]]) -> None:
    by_reason: dict[str, list[str]] = {}
    for case, reason in left_out:
        by_reason.setdefault(reason.rstrip("."), []).append(case)
    for reason, cases in by_reason.items():
        print(printable(f"Left out {len(cases)} ({reason}): {listed(cases, 50)}"), file=sys.stderr)
    for note in notes:
        print(printable(note), file=sys.stderr)
