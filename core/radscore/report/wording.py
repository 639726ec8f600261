"""What the Structured Report and the picture both say, in the same words."""

from collections.abc import Iterator
from dataclasses import dataclass

from pydicom.sr.coding import Code

from radscore.case.case import Lesion
from radscore.model.imaging import Imaging
from radscore.report import codes
from radscore.report.assessment import Assessment, Finding
from radscore.report.chain import Link, Predecessor
from radscore.report.explanation import clinical_value
from radscore.report.feature_codes import title_of
from radscore.text import printable

WITHDRAWN, NOT_SCORED, IMAGING_ONLY = "WITHDRAWN", "NOT SCORED", "IMAGING ONLY"
REPLACES = "REPLACES"
CHANCE = " That is NO BETTER THAN CHANCE."


@dataclass(frozen=True)
class Flag:
    """What a reader must not miss."""

    kind: str
    title: str
    detail: str

    def __str__(self) -> str:
        return f"{self.title}. {self.detail}"


def flags(assessment: Assessment, link: Link) -> list[Flag]:
    """The gravest first."""
    found, earlier, findings = [], link.predecessor, assessment.findings
    current = {label_of(it.lesion) for it in findings if it.lesion and it.score}
    if earlier and earlier.scored and not assessment.scored:
        detail = f"The scores of report {earlier.number} no longer hold. Do not use them."
        found.append(Flag(WITHDRAWN, WITHDRAWN, detail))
    elif earlier and (dropped := [it for it in earlier.lesions if it not in current]):
        detail = f"Report {earlier.number}'s score for {', '.join(dropped)} no longer holds."
        found.append(Flag(WITHDRAWN, f"PARTLY {WITHDRAWN}", detail))

    for kind, detail in (
        (NOT_SCORED, "This is not a negative result."),
        (IMAGING_ONLY, "The probability rests on the images alone, without clinical values."),
    ):
        count = sum(it.status == kind.lower() for it in findings)
        if count:
            share = f"{count} OF {len(findings)} LESIONS " * (count < len(findings))
            found.append(Flag(kind, share + kind, detail))

    if earlier:
        detail = "Disregard all earlier reports of this model for this study."
        if "imaging only" in earlier.lesions.values():
            fused = any(it.score and it.score.clinical for it in findings)
            detail = f"That was imaging only{'; this one adds clinical values' * fused}. {detail}"
        if earlier.scored and assessment.scored and (changes := [*_changes(assessment, earlier)]):
            detail += f" This one has {' and '.join(changes)}."
        found.append(Flag(REPLACES, f"{REPLACES} REPORT {earlier.number}", detail))
    return found


def _changes(assessment: Assessment, earlier: Predecessor) -> Iterator[str]:
    """Those that the two reports prove. New content under an old UID is not among them."""
    model, scored = assessment.model, [it for it in assessment.findings if it.score]
    files = {it.file.uid for own in scored if own.lesion for it in own.lesion.segments.values()}
    if files - earlier.contour_files:
        yield "another contour file"
    if model.digest not in earlier.model:
        yield "another version of the model"
    elif earlier.clinical:
        scores = (it.score for it in scored if it.score)
        values = {clinical_value(model, it, name) for it in scores for name in it.clinical}
        if not all(any(old.startswith(f"{it} (") for old in earlier.clinical) for it in values):
            yield "other clinical values"


def label_of(lesion: Lesion) -> str:
    return printable(lesion.label) or f"Segment {next(iter(lesion.segments.values())).number}"


def clinical_values(assessment: Assessment, finding: Finding) -> Iterator[str]:
    if score := finding.score:
        for name in score.clinical:
            source = finding.clinical_sources.get(name, "source not recorded")
            yield f"{clinical_value(assessment.model, score, name)} ({source})"


def about_model(assessment: Assessment) -> Iterator[tuple[Code, str]]:
    model, manifest = assessment.model, assessment.model.manifest
    yield codes.MODEL, f"{manifest.name}, version {manifest.version}, SHA-256 {model.digest}"
    yield codes.POPULATION, manifest.scope.population or "not stated"
    yield codes.LIMITS, "; ".join(_limits(assessment)) or "not stated"
    # The figure must be that of the probability shown.
    statuses = {finding.status for finding in assessment.findings}
    validations = {}
    if "scored" in statuses or "imaging only" not in statuses:
        validations["AUC"] = manifest.validation
    if "imaging only" in statuses:
        validations["Imaging-only AUC"] = manifest.imaging_only.validation
    for subject, validation in validations.items():
        low, high = validation.interval
        words = (
            f"{subject} {validation.auc:.2f} (95% interval {low:.2f} to {high:.2f}) in "
            f"{validation.cases} cases, {validation.events} of them {manifest.outcome.positive}: "
            f"{validation.method}."
        )
        yield codes.VALIDATION, words + CHANCE * (not validation.better_than_chance)


def _limits(assessment: Assessment) -> Iterator[str]:
    manifest = assessment.model.manifest
    scope, imaging = manifest.scope, manifest.imaging or Imaging()
    if scope.modality:
        sequences = ", ".join(title_of(imaging, name) for name in imaging.images)
        yield (
            sequences if sequences.startswith(scope.modality) else f"{scope.modality} ({sequences})"
        )
    if scope.body_parts:
        yield ", ".join(scope.body_parts).lower()
    if volume := scope.lesion_volume_ml:
        yield f"lesions of {volume.min:g} to {volume.max:g} ml"
    if thickness := scope.slice_thickness_mm:
        yield f"slices of {thickness.min:g} to {thickness.max:g} mm"
    if imaging.lesions == "largest":
        yield "scores the largest lesion only"
    if manifest.scanners:
        yield f"scanners: {', '.join(manifest.scanners)}"
