"""The model card: what a bundle is for and how well it does, for a person to read."""

from collections.abc import Sequence

from radscore.model.clinical import ClinicalInput
from radscore.model.manifest import Manifest, Validation
from radscore.model.scope import Limits
from radscore_training.outputs.methods import sequence_name


def model_card(manifest: Manifest, methods: Sequence[str]) -> str:
    scope, imaging = manifest.scope, manifest.imaging
    warnings = ["For research use only."]
    if manifest.phantom:
        warnings.append("Trained on phantoms: its scores say nothing about a patient.")
    if not manifest.validation.better_than_chance:
        warnings.append("Its validation does not show it to be better than chance.")
    if imaging is None:
        warnings.append("It was trained on a table of unknown settings, and cannot score images.")
    facts = {
        "Predicts": manifest.outcome.name,
        "Population": scope.population,
        "Modality": scope.modality,
        "Body parts": ", ".join(scope.body_parts),
        "Sequences": imaging and ", ".join(map(sequence_name, imaging.images.values())),
        "Segments": imaging and ", ".join(s for r in imaging.regions.values() for s in r.segments),
        "Lesion volume": _range(scope.lesion_volume_ml, "ml"),
        "Slice thickness": _range(scope.slice_thickness_mm, "mm"),
        "Scanners": ", ".join(manifest.scanners),
        "Features": len(manifest.features),
        "Clinical inputs": "; ".join(map(_input, manifest.clinical)),
        "Training cohort": f"{manifest.training.cases} cases, {manifest.training.events} positive",
        "Validation": _validation(manifest.validation),
        "Threshold": f"{manifest.threshold:.3f}",
    }
    if manifest.clinical:
        facts["Imaging only"] = (
            f"{_validation(manifest.imaging_only.validation)}; "
            f"threshold {manifest.imaging_only.threshold:.3f}"
        )
    parts = [
        f"# {manifest.name}, version {manifest.version}",
        manifest.description,
        " ".join(warnings),
        "\n".join(f"- {name}: {fact}" for name, fact in facts.items() if fact),
        "## Method",
        " ".join(methods),
    ]
    return "\n\n".join(filter(None, parts)).replace("<", "\\<") + "\n"


def _range(limits: Limits | None, unit: str) -> str | None:
    return f"{limits.min:.4g} to {limits.max:.5g} {unit}".strip() if limits else None


def _input(each: ClinicalInput) -> str:
    if each.from_mask:
        return f"{each.name} (the mask's {each.from_mask})"
    detail = ", ".join(each.levels) or _range(each.limits, each.unit or "") or each.unit
    return f"{each.name} ({detail})" if detail else each.name


def _validation(validation: Validation) -> str:
    low, high = validation.interval
    return (
        f"AUC {validation.auc:.3f} (95% CI {low:.3f} to {high:.3f}) in {validation.cases} cases, "
        f"{validation.events} positive: {validation.method}"
    )
