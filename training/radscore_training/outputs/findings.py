"""Gathers what a study found into the report's raw material."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from radscore.arrays import Floats
from radscore.errors import Refusal
from radscore.model.bundle import RAD_SCORE, Model, imaging_of
from radscore.model.clinical import ClinicalInput
from radscore_training.cases import Cases
from radscore_training.fitting.classifiers import CLASSIFIERS, Logistic
from radscore_training.fitting.fusion import Fusion, design
from radscore_training.fitting.predictor import CLINICAL, FUSION, RADIOMICS
from radscore_training.fitting.scorers import Linear
from radscore_training.fitting.search import Trial, best
from radscore_training.fitting.selection import Icc
from radscore_training.outputs.explain import contributions, learning_curve
from radscore_training.outputs.methods import described
from radscore_training.report import findings as report
from radscore_training.study import Scored, Study


def study_findings(study: Study, model: Model, methods: Sequence[str]) -> report.Findings:
    predictor, manifest = study.predictor, model.manifest
    preparation, steps = predictor.signature.preparation, study.procedure.settings.selection
    models = [
        *[FUSION] * bool(predictor.fusion),
        RADIOMICS,
        *[CLINICAL] * bool(predictor.clinical),
        *predictor.partial,
    ]
    stages = [report.Stage("All features", len(study.source.columns))]
    if preparation.varying < stages[0].kept:
        stages.append(report.Stage("Complete and not constant", preparation.varying))
    stages += [
        report.Stage(step.label, len(choice.kept))
        for step, choice in zip(steps, preparation.choices, strict=True)
        if not choice.skipped
    ]
    fusion_trials = predictor.fusion.trials if predictor.fusion else []
    return report.Findings(
        name=manifest.name,
        outcome=manifest.outcome.name,
        main_model=predictor.main_model,
        splits=[split_of(scored, models) for scored in (study.training, *study.validated)],
        thresholds={name: predictor.thresholds[name] for name in models},
        version=manifest.version,
        population=manifest.scope.population or "",
        positive=manifest.outcome.positive,
        negative=manifest.outcome.negative,
        phantom=manifest.phantom,
        partial_models=list(predictor.partial),
        left_out=study.account.left_out,
        methods=methods,
        notes=_notes(study, model),
        stages=stages,
        iccs={
            kind.replace("_", " ").capitalize(): iccs
            for choice in preparation.choices
            for kind, iccs in choice.iccs.items()
        },
        icc_threshold=next((step.above for step in steps if isinstance(step, Icc)), None),
        lasso=_lasso(study),
        signature=_signature(study),
        candidates=[
            *_candidates(predictor.signature.trials, "Signature"),
            *_candidates(fusion_trials, "Fusion"),
        ],
        regressions=_regressions(study),
        contributions=contributions(model, study.training.cases, "training"),
        learning_curve=learning_curve(study),
        seed=study.procedure.seed,
    )


def split_of(scored: Scored, models: Collection[str]) -> report.Split:
    cases = scored.cases
    variables: dict[str, Floats | Sequence[str]] = {}
    for each in cases.inputs:
        values = cases.clinical[each.name]
        named = each.unit is None or each.unit in each.name
        variables[each.name if named else f"{each.name} ({each.unit})"] = (
            values.tolist() if each.levels else values
        )
    subgroups = {name: labels.tolist() for name, labels in cases.subgroups.items()}
    repeated = len(set(cases.patients)) < len(cases)
    return report.Split(
        name=scored.name,
        role=scored.role,
        outcomes=cases.outcomes,
        probabilities={name: scored.predictions.probabilities[name] for name in models},
        rad_scores=scored.predictions.rad_scores,
        variables=subgroups | variables,
        subgroups=subgroups,
        patients=cases.patients.astype(str).tolist() if repeated else None,
        thresholds={name: own for name, own in scored.thresholds.items() if name in models},
    )


def _notes(study: Study, model: Model) -> list[str]:
    predictor = study.predictor
    notes = [*study.account.notes]
    notes += [choice.note for choice in predictor.signature.preparation.choices if choice.note]
    try:
        imaging_of(model)
    except Refusal as refusal:
        notes.append(str(refusal))
    scorer = predictor.fusion.scorer if predictor.fusion else None
    if isinstance(scorer, Linear) and scorer.coefficients[0] <= 0:
        notes.append("The Rad-score adds nothing to the clinical inputs: its weight is negative.")
    return notes


def _lasso(study: Study) -> report.LassoPath | None:
    paths = [c.lasso for c in study.predictor.signature.preparation.choices if c.lasso]
    if not paths:
        return None
    lasso, place = paths[-1]
    return report.LassoPath(
        penalties=lasso.penalties,
        coefficients=lasso.coefficients[:, lasso.coefficients.any(axis=0)],
        chosen=float(lasso.penalties[place]),
        loss=lasso.loss,
        loss_error=lasso.loss_error,
    )


def _signature(study: Study) -> report.Signature:
    signature, cases = study.predictor.signature, study.training.cases
    preparation, imaging = signature.preparation, (study.source.recipe or study.recipe).imaging
    prefixes = {imaging.prefix(i, r) for i in imaging.images for r in imaging.regions} - {""}
    sources = [
        next((p.replace("_", " ").strip() for p in prefixes if name.startswith(p)), "")
        for name in preparation.features
    ]
    linear = signature.scorer if isinstance(signature.scorer, Linear) else None
    selected_by = preparation.choices[-1].weights if preparation.choices else None
    scaler, standard = preparation.scaler, preparation.apply(cases)
    return report.Signature(
        features=preparation.features,
        values=standard * scaler.deviations + scaler.means,
        coefficients=linear.coefficients if linear else None,
        intercept=linear.intercept if linear else 0.0,
        means=scaler.means,
        deviations=scaler.deviations,
        sources=sources if all(sources) else (),
        lasso_weights=selected_by.coefficients if selected_by and not linear else None,
        relevance=np.abs(cases.outcomes @ standard),
    )


def _candidates(trials: Sequence[Trial], purpose: str) -> list[report.Candidate]:
    if len(trials) < 2:
        return []
    titles = [CLASSIFIERS[trial.name][1] for trial in trials]
    return [
        report.Candidate(
            name=title if title.startswith("k-") else title[0].upper() + title[1:],
            fold_aucs=trial.aucs,
            chosen=trial is best(trials),
            settings=described(trial.classifiers[0]) if len(set(trial.classifiers)) == 1 else "",
            purpose=purpose,
        )
        for trial, title in zip(trials, titles, strict=True)
    ]


def _regressions(study: Study) -> list[report.Regression]:
    predictor, cases = study.predictor, study.training.cases
    rad_scores = predictor.signature.cross_fitted
    found = []
    if cases.inputs:
        x = design(cases.inputs, cases, rad_scores)
        found.append(report.Regression("Candidates", _terms(cases.inputs, True), x, cases.outcomes))
    if predictor.clinical:
        found.append(_regression(CLINICAL, predictor.clinical, cases, None))
    if predictor.fusion:
        fusion = _regression(FUSION, predictor.fusion, cases, rad_scores)
        # It was fitted on cross-fitted Rad-scores, and is read with the final signature's.
        final = np.concatenate(
            [s.predictions.rad_scores for s in (study.training, *study.validated)]
        )
        rad_score = report.Term(RAD_SCORE, reach=(final.min(), final.max()))
        found.append(replace(fusion, terms=[rad_score, *fusion.terms[1:]]))
    return found


def _regression(
    name: str, fusion: Fusion, cases: Cases, rad_scores: Floats | None
) -> report.Regression:
    """The model itself in its inputs' own units or, if it is not logistic, a logistic companion."""
    x, classifier = design(fusion.inputs, cases, rad_scores), fusion.classifier
    if not isinstance(classifier, Logistic):
        name, classifier = (
            f"Logistic regression on the inputs of the {name.lower()} model",
            Logistic(),
        )
    fit = classifier.fit(x, cases.outcomes, 0).fit
    terms = _terms(fusion.inputs, rad_scores is not None)
    return report.Regression(name, terms, np.asarray(x), cases.outcomes, fit)


def _terms(inputs: Sequence[ClinicalInput], with_rad_score: bool) -> list[report.Term]:
    clinical = [report.Term(i.name, i.levels, i.unit or "", i.ordered) for i in inputs]
    return [report.Term(RAD_SCORE)] * with_rad_score + clinical
