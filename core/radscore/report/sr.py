"""An assessment as a DICOM Structured Report, by template TID 1500."""

import io
from collections.abc import Iterator

from pydicom import dcmread
from pydicom.dataset import Dataset
from pydicom.sr.coding import Code

from radscore.case.case import Case
from radscore.dicom.files import Instance
from radscore.report import codes, items
from radscore.report.assessment import Assessment
from radscore.report.chain import Link, Predecessor, uid_for
from radscore.report.identity import MAKER, SERIES_NUMBER, new_object
from radscore.report.measurements import Number, measurement_group
from radscore.report.overlay import largest_slice
from radscore.report.packing import Attributes, to_dataset
from radscore.report.sr_classes import SR_CLASSES, SrClass
from radscore.report.text import children
from radscore.report.wording import REPLACES, WITHDRAWN, Flag, about_model, flags

_PRIVATE_SCHEME = {
    "CodingSchemeDesignator": codes.PRIVATE_SCHEME,
    "CodingSchemeName": "Concepts of radscore's reports",
    "CodingSchemeResponsibleOrganization": MAKER,
}


def build_report(
    assessment: Assessment, link: Link, sr_class: SrClass = "comprehensive"
) -> Dataset:
    study, raised = assessment.study, flags(assessment, link)
    number = items.number_in_words if sr_class == "basic-text" else items.number
    content = list(_content(assessment, raised, number))
    report = {
        **new_object(study, SR_CLASSES[sr_class]),
        "Modality": "SR",
        "SeriesInstanceUID": link.series_uid,
        "SeriesNumber": SERIES_NUMBER,
        "SeriesDescription": f"{MAKER} {assessment.model.manifest.name}",
        "InstanceNumber": link.number,
        "CompletionFlag": "COMPLETE",
        # Viewers show this above the content.
        "CompletionFlagDescription": ", ".join(flag.kind for flag in raised) or None,
        "VerificationFlag": "UNVERIFIED",
        "ReferencedPerformedProcedureStepSequence": [],
        "PerformedProcedureCodeSequence": [],
        "CodingSchemeIdentificationSequence": [_PRIVATE_SCHEME],
        "CurrentRequestedProcedureEvidenceSequence": _in_study(study.uid, _evidence(assessment)),
        **items.container(codes.REPORT, content, "1500", relationship=None),
    }
    if earlier := link.predecessor:
        cited = {
            "ReferencedSOPClassUID": earlier.sop_class_uid,
            "ReferencedSOPInstanceUID": earlier.sop_instance_uid,
        }
        report["PredecessorDocumentsSequence"] = _in_study(study.uid, {link.series_uid: [cited]})
    return to_dataset(report)


def encode(dataset: Dataset) -> bytes:
    content = io.BytesIO()
    dataset.save_as(content, enforce_file_format=True)
    return content.getvalue()


def predecessor_of(content: bytes) -> Predecessor:
    """What the next report of a chain needs to know about this encoded one."""
    report = dcmread(io.BytesIO(content))
    groups = [it for own in children(report, codes.MEASUREMENTS) for it in own.ContentSequence]
    lesions = {
        next(children(group, codes.TRACKING_ID)).TextValue: (
            next(children(group, codes.STATUS)).TextValue
        )
        for group in groups
    }

    def named(*names: Code) -> Iterator[Dataset]:
        return (it for group in groups for name in names for it in children(group, name))

    return Predecessor(
        *(report.SOPClassUID, report.SOPInstanceUID, int(report.InstanceNumber)),
        scored=bool(lesions),
        lesions=lesions,
        model=next(children(next(children(report, codes.EVALUATIONS)), codes.MODEL)).TextValue,
        clinical=frozenset(it.TextValue for it in named(codes.CLINICAL_VALUE)),
        contour_files=frozenset(
            it.ReferencedSOPSequence[0].ReferencedSOPInstanceUID
            for it in named(codes.SEGMENT, codes.CONTOUR)
        ),
    )


def _content(assessment: Assessment, raised: list[Flag], number: Number) -> Iterator[Attributes]:
    modality = assessment.study.source.fields.text("Modality")
    yield items.code(codes.LANGUAGE, codes.ENGLISH)
    yield items.code(codes.OBSERVER_TYPE, codes.DEVICE, items.CONTEXT)
    yield items.identifier(codes.DEVICE_UID, uid_for("observer"), items.CONTEXT)
    yield items.text(codes.DEVICE_NAME, MAKER, items.CONTEXT)
    yield items.code(codes.PROCEDURE, codes.PROCEDURES.get(modality, codes.ANY_PROCEDURE))
    summary = [items.text(*line) for line in _summary(assessment, raised)]
    yield items.container(codes.EVALUATIONS, summary)
    if (case := assessment.case) and assessment.scored:
        scored = [finding for finding in assessment.findings if finding.score]
        groups = [measurement_group(assessment, case, finding, number) for finding in scored]
        yield items.container(codes.MEASUREMENTS, groups)
        yield items.container(codes.IMAGE_LIBRARY, list(_key_images(case)))


def _summary(assessment: Assessment, raised: list[Flag]) -> Iterator[tuple[Code, str]]:
    several = len(assessment.findings) > 1
    for flag in raised:
        # A single result says for itself that it is imaging only, or that there is none.
        if flag.kind == WITHDRAWN or (several and flag.kind != REPLACES):
            yield codes.RESULT, str(flag)
    for finding in assessment.findings:
        yield codes.RESULT, assessment.describe(finding)
    yield from ((codes.HISTORY, str(flag)) for flag in raised if flag.kind == REPLACES)
    yield from ((codes.NOTICE, notice) for notice in assessment.notices)
    yield from about_model(assessment)


def _key_images(case: Case) -> Iterator[Attributes]:
    """For each image, the slices where the contours are largest."""
    for image, stack in case.stacks.items():
        masks = [m for it in case.lesions for (_, on), m in it.masks.items() if on == image]
        entries = []
        for z in sorted({largest_slice(mask) for mask in masks}):
            frame = stack.slices[z]
            within = frame.index + 1 if frame.instance.frame_count > 1 else None
            entries.append(
                items.reference(codes.SOURCE, frame.instance, ReferencedFrameNumber=within)
            )
        if entries:
            yield items.container(codes.IMAGE_GROUP, entries)


def _evidence(assessment: Assessment) -> dict[str, list[Attributes]]:
    """What was measured, by series, or else the contour files that were refused."""
    used: list[Instance] = [file.instance for file in assessment.study.mask_files]
    if case := assessment.case:
        used = [frame.instance for stack in case.stacks.values() for frame in stack.slices]
        used += [it.file.instance for lesion in case.lesions for it in lesion.segments.values()]
    by_series: dict[str, list[Attributes]] = {}
    for instance in {it.uid: it for it in used}.values():
        # A damaged file may end before its identifiers.
        if instance.uid and (series_uid := instance.fields.text("SeriesInstanceUID")):
            by_series.setdefault(series_uid, []).append(items.citation(instance))
    return by_series


def _in_study(study_uid: str, by_series: dict[str, list[Attributes]]) -> list[Attributes] | None:
    series = [{"SeriesInstanceUID": k, "ReferencedSOPSequence": v} for k, v in by_series.items()]
    return [{"StudyInstanceUID": study_uid, "ReferencedSeriesSequence": series}] if series else None
