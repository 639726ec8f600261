"""The soak's judge finds each thing that can be wrong with what a PACS holds."""

import copy
from dataclasses import replace

import pytest

from radscore.dicom.study import read_studies
from radscore.phantom.study import write_study
from radscore.pipeline.score import assess
from radscore.pipeline.selfcheck import load_model
from radscore.report import codes
from radscore.report.chain import Link
from radscore.report.sr import build_report, encode, predecessor_of
from soak.judge import Judge, Truth
from support.orthanc import orthanc
from support.running_service import items
from support.service_cases import DEMO_MODEL, edited, new_study, variant_of_demo


class Case:
    """A contour and its correction, with the two reports that are right for them."""

    def __init__(self, folder):
        images, mask, redraw = new_study()
        files = write_study([*images, mask, redraw(reading=1)], folder)
        self.uid = mask.StudyInstanceUID
        self.truth = Truth(mask.PatientID, str(mask.PatientName), tuple(files), most_scores=2)
        self.first = self.report(files[:-1], Link())
        self.link = Link(self.first.SeriesInstanceUID, predecessor_of(encode(self.first)))
        self.second = self.report(files, self.link)
        self.other_version = variant_of_demo(folder / "other", version="2")

    def report(self, files, link, model=DEMO_MODEL):
        return build_report(assess(load_model(model), read_studies(files)[0]), link)

    def with_another_feature_value(self):
        report = copy.deepcopy(self.second)
        (group,) = items(report, codes.GROUP)
        group.ContentSequence[-1].MeasuredValueSequence[0].FloatingPointValue *= 1 + 1e-12
        return report


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    return Case(tmp_path_factory.mktemp("judged"))


@pytest.fixture(scope="module")
def verdict(program, case, tmp_path_factory):
    def of(reports, truth=case.truth):
        for patient in pacs.get("/patients"):
            pacs.http.delete(f"/patients/{patient}")
        pacs.upload(reports)
        judge = Judge(pacs, {"1": DEMO_MODEL})
        return " ".join(judge.faults(judge.reports(case.uid), truth))

    with orthanc(program, tmp_path_factory.mktemp("pacs"), Plugins=[]) as pacs:
        yield of


def test_the_right_chain_passes(case, verdict):
    assert verdict([case.first, case.second]) == ""


def test_a_lost_report(case, verdict):
    assert verdict([]) == "it has no report"
    assert "names a predecessor" in verdict([case.second])


def test_a_stale_or_slightly_wrong_head(case, verdict):
    assert "its head says" in verdict([case.first])
    assert "other numbers" in verdict([case.first, case.with_another_feature_value()])
    withdrawn = replace(case.truth, instead="withdrew the score")
    assert "its head says" in verdict([case.first, case.second], withdrawn)


def test_reports_out_of_order(case, verdict):
    assert "order [2, 1]" in verdict([case.second, case.first])


def test_a_fork_and_a_second_chain(case, verdict):
    fork = case.report(case.truth.files, case.link)
    assert "does not name the one before" in verdict([case.first, case.second, fork])
    assert "several series" in verdict([case.first, case.report(case.truth.files, Link())])


def test_a_report_too_many(case, verdict):
    again = replace(case.link, predecessor=predecessor_of(encode(case.second)))
    chain = [case.first, case.second, case.report(case.truth.files, again)]
    assert verdict(chain) == "it has 3 scores for 2 different inputs"
    assert "must have none" in verdict([case.first], None)


def test_a_change_of_version_that_nobody_asked_for(case, verdict):
    head = case.report(case.truth.files, case.link, case.other_version)
    assert verdict([case.first, head]) == "its head is of version 2, not 1"


def test_a_score_under_another_patient(case, verdict):
    chains = [case.first, case.second, *edited([case.first], PatientID="WRONG")]
    assert "never confirmed" in verdict(chains)
    assert "still stands" in verdict(chains, replace(case.truth, former_ids={"WRONG"}))
    assert "names" in verdict(chains[:2], replace(case.truth, patient_name="Other^Name"))
