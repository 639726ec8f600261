"""A lesion's measurement group: TID 1411 where it can cite a segment, or else TID 1501."""

from collections.abc import Callable, Iterator, Sequence

from pydicom import config, uid
from pydicom.sr.coding import Code

from radscore.case.case import Case, Lesion
from radscore.dicom.segment import Segment
from radscore.model.bundle import Score
from radscore.report import codes, items
from radscore.report.assessment import Assessment, Finding
from radscore.report.chain import uid_for
from radscore.report.explanation import (
    in_words,
    probability_parts,
    rad_score_parts,
    typical_rad_score,
)
from radscore.report.feature_codes import features_of
from radscore.report.packing import Attributes
from radscore.report.wording import clinical_values, label_of

Number = Callable[[Code, float, Code, Sequence[Attributes]], Attributes]


def measurement_group(
    assessment: Assessment, case: Case, finding: Finding, number: Number
) -> Attributes:
    lesion, score = finding.lesion, finding.score
    assert lesion is not None
    assert score is not None
    first, label = next(iter(lesion.segments.values())), label_of(lesion)
    own_uid = first.tracking_uid or ""
    tracking_uid = own_uid if _is_uid(own_uid) else uid_for(assessment.study.uid, label)
    content = [
        items.text(codes.TRACKING_ID, label, items.CONTEXT),
        items.identifier(codes.TRACKING_UID, tracking_uid, items.CONTEXT),
        *_result(assessment, finding, score, number),
        number(codes.VOLUME, lesion.volume_ml, codes.MILLILITRE, ()),
    ]
    if finding.diameter_mm is not None:
        content.append(number(codes.DIAMETER, finding.diameter_mm, codes.MILLIMETRE, ()))
    content += _explanation(assessment, finding, score)
    content += _origin(case, lesion)
    for feature in features_of(assessment.model):
        named = feature.code.meaning == feature.column
        name = () if named else [items.text(codes.FEATURE_NAME, feature.column, items.MODIFIER)]
        content.append(number(feature.code, finding.features[feature.column], feature.unit, name))
    return items.container(codes.GROUP, content, "1411" if _is_citable(first) else "1501")


def _result(
    assessment: Assessment, finding: Finding, score: Score, number: Number
) -> Iterator[Attributes]:
    manifest = assessment.model.manifest
    algorithm = [
        items.text(codes.ALGORITHM, manifest.name, items.MODIFIER),
        items.text(codes.ALGORITHM_VERSION, manifest.version, items.MODIFIER),
    ]
    yield items.text(codes.STATUS, finding.status)
    yield items.text(codes.OUTCOME, manifest.outcome.name)
    # A program that looks for the model's probability must not find the lesser one.
    probability = codes.IMAGING_PROBABILITY if finding.reason else codes.PROBABILITY
    yield number(probability, score.probability, codes.ZERO_TO_ONE, algorithm)
    yield number(codes.THRESHOLD, score.threshold, codes.ZERO_TO_ONE, ())
    yield items.text(codes.CLASS, assessment.class_of(score))
    yield number(codes.RAD_SCORE, score.rad_score, codes.ARBITRARY, algorithm)


def _explanation(assessment: Assessment, finding: Finding, score: Score) -> Iterator[Attributes]:
    for value in clinical_values(assessment, finding):
        yield items.text(codes.CLINICAL_VALUE, value)
    parts = probability_parts(assessment.model, score)
    yield items.text(codes.PROBABILITY_PARTS, in_words(score.baseline, parts))
    parts = rad_score_parts(assessment, finding)
    yield items.text(codes.RAD_SCORE_PARTS, in_words(typical_rad_score(score, parts), parts))


def _origin(case: Case, lesion: Lesion) -> Iterator[Attributes]:
    """The segments and series, in words and then as references."""
    for image, stack in case.stacks.items():
        drawn = [it.name for (_, on), it in lesion.segments.items() if on == image]
        how = f"with {' and '.join(drawn)}" if drawn else "with the contour carried over"
        yield items.text(codes.MEASURED_ON, f"{stack.name}, taken for {stack.sequence}, {how}")
    (_, first_image), first = next(iter(lesion.segments.items()))
    for segment in dict.fromkeys(lesion.segments.values()):
        if _is_citable(segment):
            name = codes.SEGMENT if segment is first else codes.CONTOUR
            yield items.reference(
                name, segment.file.instance, ReferencedSegmentNumber=segment.number
            )
        else:
            yield items.reference(codes.CONTOUR, segment.file.instance, "COMPOSITE")
    for image, stack in case.stacks.items():
        source = image == first_image and _is_citable(first)
        yield items.identifier(codes.SEGMENT_SERIES if source else codes.SERIES, stack.series_uid)


def _is_citable(segment: Segment) -> bool:
    """An RTSTRUCT is not an image, and readers older than label maps reject one as an image."""
    return segment.file.instance.sop_class == uid.SegmentationStorage


def _is_uid(text: str) -> bool:
    return bool(text) and uid.UID(text, config.IGNORE).is_valid
