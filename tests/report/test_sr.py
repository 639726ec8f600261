"""What the Structured Report says."""

import io
from dataclasses import replace

import highdicom
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import dcmread
from pydicom.sr.codedict import codes as standard

from radscore.dicom.files import read_instance
from radscore.errors import Refusal
from radscore.model.bundle import Score
from radscore.pipeline.score import assess, not_scored
from radscore.report import codes
from radscore.report.assessment import decimals
from radscore.report.chain import Link
from radscore.report.explanation import rad_score_parts
from radscore.report.items import container, number, text
from radscore.report.packing import to_dataset
from radscore.report.picture import build_picture
from radscore.report.sr import build_report, encode, predecessor_of
from radscore.report.sr_classes import SR_CLASSES
from radscore.report.text import as_text
from radscore.text import printable
from support.dicom_writing import box, change, read, save, seg, series
from support.report_cases import after, worked_model
from support.running_service import items, results


def sent(assessment, link, *sr_class):
    return dcmread(io.BytesIO(encode(build_report(assessment, link, *sr_class))))


def texts(report, code):
    return [item.TextValue for item in items(report, code)]


@pytest.mark.parametrize("sr_class", ["comprehensive", "enhanced", "comprehensive-3d"])
def test_highdicom_reads_back_the_same_values(kinds, sr_class):
    names = kinds if sr_class == "comprehensive" else ("scored", "rtstruct", "withdrawn")
    for assessment, link in (kinds[name] for name in names):
        report = highdicom.sr.srread(io.BytesIO(encode(build_report(assessment, link, sr_class))))
        assert report.SOPClassUID == SR_CLASSES[sr_class]
        assert isinstance(report.content, highdicom.sr.MeasurementReport)
        assert all(assessment.describe(it) in results(report) for it in assessment.findings)
        groups = [
            *report.content.get_volumetric_roi_measurement_groups(),
            *report.content.get_image_measurement_groups(),
        ]
        scored = [it for it in assessment.findings if it.score]
        for group, finding in zip(groups, scored, strict=True):
            assert group.tracking_identifier == finding.lesion.label
            values = [(it.name, it.value, it.unit.value) for it in group.get_measurements()]
            probability = codes.IMAGING_PROBABILITY if finding.reason else codes.PROBABILITY
            assert values[:5] == [
                (probability, finding.score.probability, "{0:1}"),
                (codes.THRESHOLD, finding.score.threshold, "{0:1}"),
                (codes.RAD_SCORE, finding.score.rad_score, "[arb'U]"),
                (codes.VOLUME, finding.lesion.volume_ml, "ml"),
                (codes.DIAMETER, finding.diameter_mm, "mm"),
            ]
            features = [finding.features[it] for it in assessment.model.manifest.features]
            assert [value for _, value, _ in values[5:]] == features


def test_basic_text_has_the_numbers_in_words(kinds):
    assessment, link = kinds["scored"]
    report = sent(assessment, link, "basic-text")
    assert "NUM" not in {element.value for element in report.iterall() if element.VR == "CS"}
    assert as_text(report) == as_text(sent(assessment, link))
    assert texts(report, codes.VOLUME) == [f"{assessment.findings[0].lesion.volume_ml:.6g} ml"]


def test_the_result_comes_first_and_the_rest_is_there(kinds):
    assessment, link = kinds["scored"]
    report, (finding,) = sent(assessment, link), assessment.findings
    lines = as_text(report).splitlines()
    assert lines[2].startswith("  Result: Lesion: Probability of Ki-67 of 50% or more: 0.70, at or")
    said, validation = " ".join(" ".join(lines).split()), assessment.model.manifest.validation
    for expected in (
        "threshold of 0.45. Class: high.",
        "For research use only",
        "trained on phantoms",
        f"worked, version 1, SHA-256 {assessment.model.digest}",
        "population: Made-up lesions",
        f"AUC {validation.auc:.2f} (95% interval {validation.interval[0]:.2f} to",
        f"in {validation.cases} cases",
        "T stage: T3-T4 (entered by a reader)",
        "Psa: 6.5 ng/ml (from the lab's file)",
        "From a typical 0.50: T stage: T3-T4, up 0.21; Psa: 6.5 ng/ml, down 0.07; Images",
        "Rad-score: From a typical 0.00: Texture, up 0.63; Size and shape, down 0.35",
        'series 1 "T1 pre-contrast", taken for T1, with "Lesion" in SEG "Contours"',
        f"original_shape_Sphericity: {finding.features['original_shape_Sphericity']:.6g}",
    ):
        assert expected in said
    assert report.VerificationFlag == "UNVERIFIED"
    assert "CompletionFlagDescription" not in report


def test_the_parts_of_the_rad_score_are_those_worked_by_hand(kinds):
    assessment, _ = kinds["scored"]
    (finding,) = assessment.findings
    value = {name.split("_")[-1]: it for name, it in finding.features.items()}
    assert dict(rad_score_parts(assessment, finding)) == pytest.approx(
        {
            "Size and shape": -2 * (value["Sphericity"] - 0.7),
            "Intensity": 0.2 * value["Skewness"],
            "Texture": 0.5 * (value["JointEntropy"] - 5),
        }
    )


@pytest.mark.parametrize(
    ("kind", "header", "first", "history"),
    [
        ("imaging only", "IMAGING ONLY", "Lesion: IMAGING ONLY. Probability", None),
        ("not scored", "NOT SCORED", "NOT SCORED. The model needs T2", None),
        ("no images", "NOT SCORED", "NOT SCORED. The study has no CT or MR images", None),
        ("one of two not scored", "NOT SCORED", "1 OF 2 LESIONS NOT SCORED", None),
        ("replacing", "REPLACES", "Lesion: Probability", "REPLACES REPORT 1. Disregard"),
        ("replacing imaging only", "REPLACES", "Lesion: Prob", "was imaging only; this one adds"),
        ("withdrawn", "WITHDRAWN, NOT SCORED, REPLACES", "WITHDRAWN. The scores of", "REPLACES"),
        ("not scored again", "NOT SCORED, REPLACES", "NOT SCORED.", "REPLACES REPORT 1"),
        (
            "lesion dropped",
            "WITHDRAWN, REPLACES",
            "PARTLY WITHDRAWN. Report 1's score for Node 02 no longer holds.",
            "REPLACES REPORT 1",
        ),
    ],
)
def test_what_must_not_be_missed_is_at_the_top(kinds, kind, header, first, history):
    assessment, link = kinds[kind]
    report = sent(assessment, link)
    assert report.CompletionFlagDescription == header
    assert texts(report, codes.RESULT)[0].startswith(first)
    assert [history in it for it in texts(report, codes.HISTORY)] == [True] * bool(history)
    assert len(list(items(report, codes.GROUP))) == sum(
        bool(it.score) for it in assessment.findings
    )


def test_an_imaging_only_report_has_its_own_probability_and_auc(kinds):
    assessment, link = kinds["imaging only"]
    report = sent(assessment, link)
    assert not list(items(report, codes.PROBABILITY))
    (validation,) = texts(report, codes.VALIDATION)
    auc = assessment.model.manifest.imaging_only.validation.auc
    assert validation.startswith(f"Imaging-only AUC {auc:.2f}")


def test_a_model_no_better_than_chance_says_so(kinds):
    assessment, link = kinds["scored"]
    manifest = assessment.model.manifest
    poor = manifest.validation.model_copy(update={"auc": 0.6, "interval": (0.45, 0.75)})
    model = replace(assessment.model, manifest=manifest.model_copy(update={"validation": poor}))
    assert "NO BETTER THAN CHANCE" in as_text(sent(replace(assessment, model=model), link))


def test_a_report_names_its_predecessor_and_keeps_lesions_apart_in_any_script(kinds):
    assessment, link = kinds["other scripts"]
    first = build_report(assessment, link)
    earlier = predecessor_of(encode(first))
    assert earlier.lesions == {it.lesion.label: "scored" for it in assessment.findings}
    second = sent(assessment, Link(link.series_uid, earlier))
    assert (second.SeriesInstanceUID, second.InstanceNumber) == (first.SeriesInstanceUID, 2)
    (cited,) = second.PredecessorDocumentsSequence[0].ReferencedSeriesSequence
    assert cited.ReferencedSOPSequence[0].ReferencedSOPInstanceUID == first.SOPInstanceUID
    assert "WITHDRAWN" not in results(second)
    assert not after(*kinds["withdrawn"]).predecessor.scored


@pytest.mark.parametrize("kind", ["scored", "rtstruct", "label map", "two sequences"])
def test_it_cites_the_segments_and_every_image(kinds, kind):
    assessment, link = kinds[kind]
    report, case = sent(assessment, link), assessment.case
    segments = [it for lesion in case.lesions for it in lesion.segments.values()]
    cited = [*items(report, codes.SEGMENT), *items(report, codes.CONTOUR)]
    numbered = kind in ("scored", "two sequences")
    assert [
        (it.ReferencedSOPInstanceUID, it.get("ReferencedSegmentNumber"))
        for it in (item.ReferencedSOPSequence[0] for item in cited)
    ] == [(it.file.uid, it.number if numbered else None) for it in segments]
    series_cited = [*items(report, codes.SEGMENT_SERIES), *items(report, codes.SERIES)]
    assert {it.UID for it in series_cited} == {it.series_uid for it in case.stacks.values()}
    (evidence,) = report.CurrentRequestedProcedureEvidenceSequence
    assert {
        it.ReferencedSOPInstanceUID
        for own in evidence.ReferencedSeriesSequence
        for it in own.ReferencedSOPSequence
    } == {segments[0].file.uid} | {f.instance.uid for s in case.stacks.values() for f in s.slices}


def test_standard_codes_are_the_standards_and_private_ones_are_declared(kinds):
    schemes = {"DCM": standard.DCM, "SCT": standard.SCT, "IBSI": standard.IBSI}
    known = {name: {it.value for it in all_.concepts.values()} for name, all_ in schemes.items()}
    meanings = {(it.value, it.meaning.casefold()) for it in standard.DCM.concepts.values()}
    for code in (it for it in vars(codes).values() if isinstance(it, type(codes.RESULT))):
        assert code.value in known.get(code.scheme_designator, [code.value])
        assert code.scheme_designator != "DCM" or (code.value, code.meaning.casefold()) in meanings
    (declared,) = sent(*kinds["scored"]).CodingSchemeIdentificationSequence
    assert declared.CodingSchemeDesignator == codes.RESULT.scheme_designator


def test_invalid_values_are_left_out_and_the_identity_is_kept(kinds):
    assessment, link = kinds["odd headers"]
    for made in (sent(assessment, link), build_picture(assessment, link)):
        assert (made.StudyID, made.StudyTime, made.PatientSex) == ("", "", "")
        assert "StudyDescription" not in made
        assert (made.AccessionNumber, made.IssuerOfPatientID) == ("P0", "Hospital")
        assert made.IssuerOfPatientIDQualifiersSequence[0].UniversalEntityID == "1.2.3"
        assert made.IssuerOfAccessionNumberSequence[0].UniversalEntityID == "1.2.3"


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("charset", "name", "declared"),
    [
        ("ISO_IR 100", "Müller^Jürgen", "ISO_IR 100"),
        ("ISO IR 100", "Müller^Jürgen", "ISO_IR 100"),
        (None, "Müller^Jürgen", "ISO_IR 100"),
        ("ISO_IR 126", "Διονυσιος", "ISO_IR 192"),
        ("ISO_IR 144", "Иванов^Иван", "ISO_IR 192"),
        (["", "ISO 2022 IR 87"], "Yamada^Tarou=山田^太郎=やまだ^たろう", "ISO_IR 192"),
        ("GB18030", "Wang^XiaoDong=王^小东", "ISO_IR 192"),
    ],
)
def test_the_patient_survives_a_round_trip(tmp_path, charset, name, declared):
    identity = {"PatientName": name, "AccessionNumber": "longer than DICOM allows"}
    images = [change(it, SpecificCharacterSet=charset, **identity) for it in series()]
    report = sent(assess(worked_model(), read(images, tmp_path)), Link())
    assert {keyword: str(report.get(keyword)) for keyword in identity} == identity
    assert report.SpecificCharacterSet == declared


@pytest.mark.parametrize("kept", [-1, 1500, 700])
def test_a_study_of_one_damaged_contour_can_be_answered(kinds, tmp_path, kept):
    (path,) = save([seg(box(), series())], tmp_path)
    path.write_bytes(path.read_bytes()[:kept])
    study, instance = kinds["no images"][0].study, read_instance(path)
    assert instance.damage
    mask_file = replace(study.mask_files[0], instance=instance)
    study = replace(study, segments=(), mask_files=(mask_file,), source=instance)
    assessment = not_scored(worked_model(), study, Refusal(instance.damage))
    report = sent(assessment, Link())
    assert "cannot be read" in results(report)
    assert (
        report.StudyInstanceUID == build_picture(assessment, Link()).StudyInstanceUID == study.uid
    )


@given(st.floats(0, 1), st.floats(0.02, 0.98))
def test_rounding_never_puts_a_probability_on_the_wrong_side(probability, threshold):
    score = Score(probability, threshold, 0, False, {}, {}, 0.5)
    shown, limit = (float(it.lstrip("<> ")) for it in decimals(score))
    assert (shown >= limit) == score.positive
    assert 0 < shown < 1


@given(st.floats(allow_nan=False, allow_infinity=False), st.text(max_size=30))
def test_pydicom_reads_any_number_and_text_that_was_packed(value, words):
    content = [number(codes.VOLUME, value, codes.MILLILITRE, ()), text(codes.RESULT, words)]
    uids = {"SOPClassUID": "1.2.3", "SOPInstanceUID": "1.2.34"}
    packed = encode(to_dataset(uids | container(codes.REPORT, content)))
    measurement, line = dcmread(io.BytesIO(packed)).ContentSequence
    (measured,) = measurement.MeasuredValueSequence
    assert measured.FloatingPointValue == value
    assert len(str(measured.NumericValue)) <= 16
    assert measured.NumericValue == pytest.approx(value, rel=1e-5)
    assert line.TextValue == (printable(words) or "not stated")
