"""An assessment as a DICOM Structured Report, by template TID 1500."""

import io
from collections.abc import Iterator
from importlib.metadata import version
from typing import Literal

from highdicom import sr
from highdicom.coding_schemes import CodingSchemeIdentificationItem
from pydicom import uid
from pydicom.dataset import Dataset
from pydicom.sr.coding import Code

from radscore.case.select import Case, Lesion
from radscore.model.bundle import Score
from radscore.report import codes
from radscore.report.assessment import Assessment, Finding
from radscore.report.chain import Link, new_uid, uid_for
from radscore.report.identity import file_under, placeholder, reference_to
from radscore.report.text import printable

# After the scanner's own series.
SERIES_NUMBER = 9000

Group = (
    sr.MeasurementsAndQualitativeEvaluations | sr.VolumetricROIMeasurementsAndQualitativeEvaluations
)

_CONTAINS = sr.RelationshipTypeValues.CONTAINS
_DEVICE = sr.CodedConcept("121007", "DCM", "Device")


SrClass = Literal["comprehensive", "enhanced", "comprehensive-3d", "basic-text"]
SR_CLASSES: dict[SrClass, uid.UID] = {
    "comprehensive": uid.ComprehensiveSRStorage,
    "enhanced": uid.EnhancedSRStorage,
    "comprehensive-3d": uid.Comprehensive3DSRStorage,
    "basic-text": uid.BasicTextSRStorage,
}


def build_report(
    assessment: Assessment, link: Link, sr_class: SrClass = "comprehensive"
) -> Dataset:
    study, manifest = assessment.study, assessment.model.manifest
    report = sr.ComprehensiveSR(
        evidence=[placeholder(study), *map(reference_to, _sources(assessment))],
        content=_content(assessment, link),
        series_instance_uid=link.series_uid,
        series_number=SERIES_NUMBER,
        sop_instance_uid=new_uid(),
        instance_number=link.number,
        manufacturer="radscore",
        manufacturer_model_name="radscore",
        software_versions=version("radscore"),
        series_description=f"radscore {manifest.name}",
        is_complete=True,
        previous_versions=_predecessors(assessment, link),
        coding_schemes=[
            CodingSchemeIdentificationItem(
                codes.PRIVATE_SCHEME, name="radscore", responsible_organization="radscore"
            )
        ],
    )
    report.SOPClassUID = report.file_meta.MediaStorageSOPClassUID = SR_CLASSES[sr_class]
    file_under(report, study)
    return report


def encode(report: Dataset) -> bytes:
    content = io.BytesIO()
    report.save_as(content, enforce_file_format=True)
    return content.getvalue()


def _sources(assessment: Assessment) -> Iterator[Dataset]:
    if case := assessment.case:
        for stack in case.stacks.values():
            yield from stack.headers
        for lesion in case.lesions:
            yield from (segment.header for segment in lesion.segments.values())
    else:
        yield from (segment.header for segment in assessment.study.segments)


def _predecessors(assessment: Assessment, link: Link) -> list[Dataset] | None:
    if link.predecessor is None:
        return None
    earlier = placeholder(assessment.study)
    earlier.SeriesInstanceUID = link.series_uid
    earlier.SOPClassUID = link.predecessor.sop_class_uid
    earlier.SOPInstanceUID = link.predecessor.sop_instance_uid
    return [earlier]


def _content(assessment: Assessment, link: Link) -> Dataset:
    case = assessment.case
    groups = [
        _group(assessment, case, finding, finding.lesion, finding.score)
        for finding in assessment.findings
        if case and finding.lesion and finding.score
    ]
    observer = sr.DeviceObserverIdentifyingAttributes(uid=uid_for("observer"), name="radscore")
    # highdicom insists on a measurement group, where the template lets words alone do.
    stand_in = sr.MeasurementsAndQualitativeEvaluations(sr.TrackingIdentifier(new_uid(), "none"))
    modality = assessment.study.source.fields.text("Modality")
    root: Dataset = sr.MeasurementReport(
        sr.ObservationContext(observer_device_context=sr.ObserverContext(_DEVICE, observer)),
        procedure_reported=codes.PROCEDURES.get(modality, codes.ANY_PROCEDURE),
        imaging_measurements=groups or [stand_in],
    )[0]
    summary = sr.ContainerContentItem(
        codes.EVALUATIONS, is_content_continuous=False, relationship_type=_CONTAINS
    )
    summary.ContentSequence = sr.ContentSequence(
        [_text(*line) for line in _summary(assessment, link)]
    )
    *context, measurements = root.ContentSequence
    root.ContentSequence = [*context, summary, *([measurements] if groups else [])]
    root.ContinuityOfContent = measurements.ContinuityOfContent = "SEPARATE"
    return root


def _summary(assessment: Assessment, link: Link) -> Iterator[tuple[Code, str]]:
    earlier = link.predecessor
    if earlier and earlier.scored and not assessment.scored:
        yield codes.RESULT, f"WITHDRAWN. The scores of report {earlier.number} no longer hold."
    for finding in assessment.findings:
        yield codes.RESULT, assessment.describe(finding)
    if earlier:
        yield codes.HISTORY, f"REPLACES report {earlier.number} of this series, and all its scores."
    for notice in assessment.notices:
        yield codes.NOTICE, notice
    model, manifest = assessment.model, assessment.model.manifest
    yield codes.MODEL, f"{manifest.name}, version {manifest.version}, SHA-256 {model.digest}"
    yield codes.POPULATION, manifest.scope.population or "not stated"
    statuses = {finding.status for finding in assessment.findings}
    for status, subject, validation in (
        ("scored", "AUC", manifest.validation),
        ("imaging only", "Imaging-only AUC", manifest.imaging_only.validation),
    ):
        if status in statuses:
            low, high = validation.interval
            yield (
                codes.VALIDATION,
                f"{subject} {validation.auc:.2f} (95% interval {low:.2f} to {high:.2f}) on "
                f"{validation.cases} cases, by {validation.method}."
                + " That is NO BETTER THAN CHANCE."
                * (not validation.better_than_chance),
            )


def _group(
    assessment: Assessment, case: Case, finding: Finding, lesion: Lesion, score: Score
) -> Group:
    manifest = assessment.model.manifest
    algorithm = sr.AlgorithmIdentification(name=manifest.name, version=manifest.version)
    probability = codes.IMAGING_PROBABILITY if finding.reason else codes.PROBABILITY
    measurements = [
        sr.Measurement(probability, score.probability, codes.NO_UNITS, algorithm_id=algorithm),
        sr.Measurement(codes.THRESHOLD, score.threshold, codes.NO_UNITS, algorithm_id=algorithm),
        sr.Measurement(codes.RAD_SCORE, score.rad_score, codes.NO_UNITS, algorithm_id=algorithm),
        sr.Measurement(codes.VOLUME, float(lesion.volume_ml), codes.MILLILITRE),
    ]
    if finding.diameter_mm is not None:
        measurements.append(sr.Measurement(codes.DIAMETER, finding.diameter_mm, codes.MILLIMETRE))

    (_, image), segment = next(iter(lesion.segments.items()))
    tracking = sr.TrackingIdentifier(
        segment.tracking_uid or uid_for(assessment.study.uid, lesion.label),
        printable(lesion.label) or f"Segment {segment.number}",
    )
    source = segment.header
    group: Group
    if segment.file.kind == "SEG":
        reference = sr.ReferencedSegment(
            source.SOPClassUID,
            source.SOPInstanceUID,
            segment.number,
            source_series=sr.SourceSeriesForSegmentation(case.stacks[image].series_uid),
        )
        group = sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
            tracking, referenced_segment=reference, measurements=measurements
        )
    else:
        # A volumetric group cannot cite an RTSTRUCT, which is listed as evidence instead.
        group = sr.MeasurementsAndQualitativeEvaluations(tracking, measurements=measurements)

    items = group[0].ContentSequence
    group[0].ContinuityOfContent = "SEPARATE"
    for (_, image), segment in lesion.segments.items():
        items.append(_text(codes.MEASURED_ON, f"{segment.name}, on {case.stacks[image].name}"))
    units = {wanted.name: wanted.unit or "" for wanted in manifest.clinical}
    for name, value in score.clinical.items():
        shown = value if isinstance(value, str) else f"{value:g}"
        items.append(_text(codes.CLINICAL_VALUE, f"{name}: {shown} {units[name]}"))
    return group


def _text(name: Code, text: str) -> sr.TextContentItem:
    return sr.TextContentItem(name, printable(text), _CONTAINS)
