"""Writes a study's predictor as a bundle, once the bundle has shown that it scores the same."""

import hashlib
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

import numpy as np

from radscore.errors import Refusal
from radscore.model import manifest as layout
from radscore.model.bundle import checksums, open_bundle
from radscore.model.clinical import ClinicalInput, encode_clinical
from radscore.model.graphs import Graphs
from radscore.model.manifest import ImagingOnly, Manifest, PhantomCase, Provenance, Validation
from radscore.model.recipe import ModelName, Outcome
from radscore.model.roc import auc_interval
from radscore.model.scope import Scope
from radscore.schema import Schema
from radscore.text import name_key
from radscore_training.cases import Cases
from radscore_training.export.card import model_card
from radscore_training.export.graphs import fusion_graph, signature_graph
from radscore_training.export.summary import summarise
from radscore_training.fitting.predictor import FUSION, RADIOMICS, Predictor
from radscore_training.loading.columns import OUTCOME_NAMES
from radscore_training.study import Scored, Study


class Naming(Schema):
    """What the user calls the model. The recipe and the model's content supply the rest."""

    name: ModelName | None = None
    version: layout.Version | None = None
    population: str | None = None
    predicts: str | None = None


@dataclass(frozen=True)
class Exported:
    signature: bytes
    fusion: bytes | None
    graphs: Graphs


def export_graphs(predictor: Predictor, cases: Cases) -> Exported:
    """Refuses unless ONNX agrees with the fitted model on these cases and on blends of them."""
    signature = signature_graph(predictor.signature)
    fusion = fusion_graph(predictor.fusion) if predictor.fusion else None
    graphs = Graphs(signature, fusion)
    shares = np.random.default_rng(0).uniform(-0.2, 1.2, (len(cases), 1))
    fresh = replace(cases, values=shares * cases.values + (1 - shares) * cases.values[::-1])
    preparation = predictor.signature.preparation
    for tried in (cases, fresh):
        combat = preparation.combat
        _, imaging, fused = graphs.run(
            tried.with_columns(preparation.features).values,
            (combat.places(tried.scanners) if combat else np.zeros(len(tried))).astype(np.int64),
            encode_clinical(_inputs(predictor), tried.clinical_rows()),
        )
        fitted = predictor.predict(tried).probabilities
        error = np.abs([imaging - fitted[RADIOMICS], fused - fitted[FUSION]]).max()
        if not error <= layout.TOLERANCE:
            raise Refusal(
                f"The ONNX export differs from the fitted model by {error:.2g}, over the limit of "
                f"{layout.TOLERANCE:g}, so no model was written. This is a fault in radscore."
            )
    return Exported(signature, fusion, graphs)


def write_bundle(study: Study, naming: Naming, methods: Sequence[str], folder: Path) -> None:
    """`folder` appears whole or not at all, and replaces any bundle that is there."""
    exported = export_graphs(study.predictor, study.training.cases)
    files = {layout.SIGNATURE: exported.signature}
    if exported.fusion:
        files[layout.FUSION] = exported.fusion
    summary = summarise(study.predictor, study.training.cases)
    files[layout.COHORT] = summary.model_dump_json().encode()
    phantom_case = None
    if made_by := study.source.recipe:
        from radscore.pipeline.selfcheck import reference_case

        features = study.predictor.signature.preparation.features
        case = reference_case(made_by.imaging, features)
        row = np.array([[case.features[name] for name in features]])
        probability = exported.graphs.signature(row, np.zeros(1, np.int64))[1][0]
        phantom_case = PhantomCase(features=case.features, probability=probability)
        files[layout.PHANTOM] = case.archive
    manifest = _manifest(study, naming, phantom_case)
    if naming.version is None:
        # Of every file, since bundles that differ at all may not share a name and version.
        content = hashlib.sha256(checksums(files | _documents(manifest, methods)))
        manifest = manifest.model_copy(update={"version": content.hexdigest()[:8]})
    files |= _documents(manifest, methods)
    files[layout.CHECKSUMS] = checksums(files)

    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
        draft = Path(scratch, "model")
        draft.mkdir()
        for name, content_bytes in files.items():
            (draft / name).write_bytes(content_bytes)
        open_bundle(draft)
        if folder.exists():
            shutil.move(folder, Path(scratch, "replaced"))
        draft.rename(folder)


def _documents(manifest: Manifest, methods: Sequence[str]) -> dict[str, bytes]:
    return {
        layout.MANIFEST: manifest.model_dump_json(indent=1).encode() + b"\n",
        layout.CARD: model_card(manifest, methods).encode(),
    }


def _manifest(study: Study, naming: Naming, phantom_case: PhantomCase | None) -> Manifest:
    recipe, made_by, predictor = study.recipe, study.source.recipe, study.predictor
    column = study.source.roles.outcome
    outcome = recipe.outcome or Outcome(name=column)
    # An outcome of the user's own borrows only the recipe's method, and none of its claims.
    borrowed = name_key(column) not in (*OUTCOME_NAMES, name_key(outcome.name))
    if borrowed or naming.predicts:
        outcome = Outcome(name=naming.predicts or column)
    scope = made_by.scope if made_by else Scope() if borrowed else recipe.scope
    if borrowed and scope.population == recipe.scope.population:
        scope = scope.model_copy(update={"population": None})
    if naming.population:
        scope = scope.model_copy(update={"population": naming.population})
    cases, headline = study.training.cases, study.validated[0]
    return Manifest(
        name=naming.name or recipe.name,
        version=naming.version or "0",
        description="" if borrowed or naming.predicts else recipe.description,
        outcome=outcome,
        scope=scope,
        imaging=made_by.imaging if made_by else None,
        features=tuple(predictor.signature.preparation.features),
        clinical=_inputs(predictor),
        scanners=study.procedure.scanners,
        phantom=study.source.phantom,
        threshold=predictor.thresholds[FUSION],
        validation=_validation(headline, predictor.main_model),
        imaging_only=ImagingOnly(
            threshold=predictor.thresholds[RADIOMICS], validation=_validation(headline, RADIOMICS)
        ),
        training=Provenance(
            recipe=recipe.name,
            seed=study.procedure.seed,
            cases=len(cases),
            events=int(cases.outcomes.sum()),
            software={name: version(name) for name in ("radscore", "numpy", "scikit-learn")},
        ),
        phantom_case=phantom_case,
    )


def _inputs(predictor: Predictor) -> tuple[ClinicalInput, ...]:
    return predictor.fusion.inputs if predictor.fusion else ()


def _validation(scored: Scored, model: str) -> Validation:
    cases = scored.cases
    patients = cases.patients.astype(str).tolist()
    found = auc_interval(cases.outcomes, scored.predictions.probabilities[model], patients)
    return Validation(
        method=scored.method,
        auc=found.value,
        interval=(found.low, found.high),
        cases=len(cases),
        events=int(cases.outcomes.sum()),
    )
