"""Reports over time: the newest report in the PACS is always the true one."""

import re
import time
from datetime import datetime
from itertools import pairwise

import pytest

from radscore.report.text import as_text
from radscore_service.studies.retention import purge
from support.manual import mentioned
from support.running_service import eventually, probabilities, results, running_service
from support.service_cases import DEMO_MODEL, cold_probability, edited, new_study, transcoded

IMAGING = "imaging only"


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    with running_service(DEMO_MODEL, tmp_path_factory.mktemp("chains"), wait_seconds=1.5) as it:
        yield it


def scored(live):
    images, mask, redraw = new_study()
    live.send([*images, mask])
    return images, mask, redraw, live.settled(mask, IMAGING).id


def assert_unbroken(reports):
    assert [it.InstanceNumber for it in reports] == list(range(1, len(reports) + 1))
    assert len({it.SeriesInstanceUID for it in reports}) == 1
    assert "PredecessorDocumentsSequence" not in reports[0]
    for earlier, later in pairwise(reports):
        (series,) = later.PredecessorDocumentsSequence[0].ReferencedSeriesSequence
        assert series.ReferencedSOPSequence[0].ReferencedSOPInstanceUID == earlier.SOPInstanceUID


def test_the_mask_may_come_first_and_each_image_on_its_own(live, tmp_path):
    images, mask, _ = new_study()
    for dataset in [mask, *reversed(images)]:
        live.send([dataset])
    live.settled(mask, IMAGING)
    assert probabilities(live.held_by_pacs(mask)[-1]) == [
        cold_probability([*images, mask], tmp_path)
    ]
    (picture, *_) = eventually(lambda: live.held_by_pacs(mask, "OT"))
    assert picture.PatientID == mask.PatientID


def test_images_alone_get_no_report_and_say_why(live):
    images, mask, _ = new_study()
    live.send(images)
    (chain,) = live.settled(mask, "waiting").chains
    assert (chain.reason, chain.reports) == ("No contour has arrived.", [])
    assert chain.survey["stacks"][0]["taken_for"] == "axial T1"


def test_a_mask_that_is_corrected_and_reverted_gives_three_reports(live):
    _, mask, redraw, _ = scored(live)
    for changes in ({"reading": 1}, {"created": datetime(2020, 2, 1)}):
        live.send([redraw(**changes)])
        live.settled(mask, IMAGING)
    reports = live.held_by_pacs(mask)
    assert_unbroken(reports)
    first, second, third = map(probabilities, reports)
    assert first == third != second


def test_an_older_mask_that_comes_late_changes_nothing(live, capsys):
    images, mask, redraw = new_study()
    live.send([*images, redraw(reading=1)])
    live.settled(mask, IMAGING)
    live.send([mask])
    live.command("jobs", "explain", live.settled(mask, IMAGING).id)
    assert len(live.held_by_pacs(mask)) == 1
    (older,) = (it for it in capsys.readouterr().out.splitlines() if "saved before" in it)
    assert "(used)" not in older


def test_known_objects_and_our_own_start_nothing(live):
    images, mask, _, _ = scored(live)
    ours = [*live.held_by_pacs(mask), *eventually(lambda: live.held_by_pacs(mask, "OT"))]
    for again in ([*images, mask], transcoded([*images, mask]), ours):
        live.send(again)
        view = live.settled(mask, IMAGING)
    assert len(live.held_by_pacs(mask)) == 1
    assert [it.modality for it in view.series] == ["MR", "SEG"]


def test_a_missing_slice_is_awaited_then_answered_and_mended_when_it_comes(live, tmp_path):
    images, mask, _ = new_study()
    live.send([*images[:12], *images[13:], mask])
    live.settled(mask, "not scored")
    live.send([images[12]])
    live.settled(mask, IMAGING)
    refused, mended = reports = live.held_by_pacs(mask)
    assert_unbroken(reports)
    assert "NOT SCORED" in results(refused)
    assert not probabilities(refused)
    assert probabilities(mended) == [cold_probability([*images, mask], tmp_path)]


def test_a_wrong_label_gets_an_answer_that_names_it(live):
    images, mask, _ = new_study(segments=["Liver"])
    live.send([*images, mask])
    live.settled(mask, "not scored")
    (report,) = live.held_by_pacs(mask)
    assert '"Liver"' in results(report)


def test_a_damaged_contour_with_no_images_gets_an_answer(live):
    _, mask, _ = new_study()
    mask.PixelData = mask.PixelData[:100]
    live.send([mask])
    live.settled(mask, "not scored")
    assert "cannot be read" in results(live.held_by_pacs(mask)[0])


def test_deleting_the_lesion_withdraws_the_score(live):
    images, mask, redraw = new_study(segments=["Phantom lesion", "Oedema"])
    live.send([*images, mask])
    live.settled(mask, IMAGING)
    live.send([redraw(segments=["Oedema"], reading=1)])
    live.settled(mask, "not scored")
    assert "WITHDRAWN" in results(live.held_by_pacs(mask)[1])


def test_a_correction_under_another_label_withdraws_the_score_until_it_is_ruled_out(live):
    _, mask, redraw, study = scored(live)
    renamed = redraw(segments=["Segment 1"], reading=1)
    live.send([renamed])
    live.settled(mask, "not scored")
    assert live.command("jobs", "ignore", study, renamed.SOPInstanceUID) == 0
    live.settled(mask, IMAGING)
    first, doubted, again = live.held_by_pacs(mask)
    assert "WITHDRAWN" in results(doubted)
    assert "may be a correction" in results(doubted)
    assert probabilities(again) == probabilities(first)


def test_a_tie_between_masks_needs_a_person(live):
    _, mask, redraw, study = scored(live)
    rival = redraw(reading=1, created=datetime(2020, 1, 1, 10))
    live.send([rival])
    live.settled(mask, "not scored")
    assert live.command("jobs", "ignore", study, "1.2.3") == 1
    words = mentioned(
        "docs/administrators.md", "jobs ignore STUDY UID", study, rival.SOPInstanceUID
    )
    assert live.command(*words) == 0
    live.settled(mask, IMAGING)
    first, tie, chosen = live.held_by_pacs(mask)
    assert "A person has to choose" in results(tie)
    assert probabilities(chosen) == probabilities(first)


def test_clinical_values_replace_the_report_each_time_they_change(live, tmp_path):
    images, mask, _, study = scored(live)
    for value, state in (("T1", "scored"), ("t1", "scored"), ("4", "scored"), ("", IMAGING)):
        assert live.command("clinical", "set", study, f"T stage={value}") == 0
        live.settled(mask, state)
    assert live.command("clinical", "set", study, "T stage=T9") == 1
    alone, low, high, cleared = map(probabilities, live.held_by_pacs(mask))
    assert high == [cold_probability([*images, mask], tmp_path, "--set=t_stage=T4")]
    assert low < high
    assert cleared == alone


def test_a_withdrawal_outlasts_a_new_contour_until_a_rescore(live, capsys):
    _, mask, redraw, study = scored(live)
    assert live.command("jobs", "withdraw", study, "--reason=Wrong side") == 0
    live.settled(mask, "withdrawn")
    live.send([redraw(reading=1)])
    live.settled(mask, "withdrawn")
    assert live.command("jobs", "rescore", study) == 0
    live.settled(mask, IMAGING)
    reports = live.held_by_pacs(mask)
    assert_unbroken(reports)
    assert [len(probabilities(it)) for it in reports] == [1, 0, 0, 1]
    assert "Wrong side" in results(reports[1])
    assert live.command("jobs", "explain", study) == 0
    assert "withdrew Wrong side" in capsys.readouterr().out


def test_a_report_says_what_has_changed_since_the_one_before(live):
    _, mask, redraw, study = scored(live)
    for stage in ("T1", "T2"):
        live.command("clinical", "set", study, f"T stage={stage}")
        live.settled(mask, "scored")
    live.send([redraw(reading=1)])
    live.settled(mask, "scored")
    said = [
        re.findall("This one has (.*?)[.]", " ".join(as_text(it).split()))
        for it in live.held_by_pacs(mask)
    ]
    assert said == [[], [], ["other clinical values"], ["another contour file"]]


def test_a_resend_repeats_the_same_reports_in_order(live):
    _, mask, redraw, study = scored(live)
    live.send([redraw(reading=1)])
    live.settled(mask, IMAGING)
    assert live.command("jobs", "resend", study) == 0
    live.settled(mask, IMAGING)
    reports = live.held_by_pacs(mask)
    assert reports[2:] == reports[:2]


def test_another_patient_id_holds_the_study_until_it_is_confirmed(live):
    images, mask, _, study = scored(live)
    corrected = edited([*images, mask], PatientID="RIGHT-1", PatientName="Right^One")
    live.send(corrected)
    view = live.settled(mask, "held")
    assert len(live.held_by_pacs(mask)) == 1
    right = next(it for it in view.identities if it.name == "Right^One")
    words = mentioned("docs/administrators.md", "jobs confirm STUDY IDENTITY", study, right.id)
    assert live.command(*words) == 0
    live.settled(mask, "withdrawn", IMAGING)
    reports = live.held_by_pacs(mask)
    old = [it for it in reports if it.PatientID == mask.PatientID]
    (new,) = (it for it in reports if it.PatientID == "RIGHT-1")
    assert_unbroken(old)
    assert "WITHDRAWN" in results(old[1])
    assert (new.InstanceNumber, new.PatientName) == (1, "Right^One")
    assert probabilities(new) == probabilities(old[0])


def test_half_a_series_under_the_confirmed_identity_is_not_scored(live):
    images, mask, _, study = scored(live)
    live.send(edited([*images[:-2], mask], PatientID="RIGHT-2"))
    right = next(it for it in live.settled(mask, "held").identities if it.patient_id == "RIGHT-2")
    live.command("jobs", "confirm", study, right.id)
    assert (
        "only some of its images" in live.settled(mask, "withdrawn", "not scored").chains[1].reason
    )


def test_a_corrected_name_continues_the_chain(live):
    images, mask, _, study = scored(live)
    live.send(edited(images[:3], PatientName="Müller^Zoë"))
    live.command("jobs", "confirm", study, live.settled(mask, "held").identities[-1].id)
    live.settled(mask, IMAGING)
    first, second = reports = live.held_by_pacs(mask)
    assert_unbroken(reports)
    assert second.PatientName == "Müller^Zoë"
    assert probabilities(second) == probabilities(first)


def test_retention_deletes_pixels_and_keeps_the_chain(live):
    images, mask, redraw, study = scored(live)
    lonely, unsent_mask, _ = new_study()
    live.send(lonely)
    live.settled(unsent_mask, "waiting")
    eventually(lambda: live.held_by_pacs(mask, "OT"))
    live.settled(mask, IMAGING)
    site = live.service.site
    assert purge(site, time.time() + 89 * 86400) == 0
    assert purge(site, time.time() + 91 * 86400) >= 2
    assert len(list(site.spool.folder_of(study).iterdir())) == 1
    live.settled(unsent_mask, "expired")

    # Nothing new: the score stands, though it could not be computed again.
    live.send(transcoded([*images[:5], mask]))
    live.settled(mask, IMAGING)
    assert len(live.held_by_pacs(mask)) == 1
    live.send([redraw(reading=1)])
    assert "send it again" in live.settled(mask, "not scored").chains[0].reason
    live.send(images)
    live.settled(mask, IMAGING)
    assert_unbroken(reports := live.held_by_pacs(mask))
    assert len(reports) == 3


def test_no_file_name_says_who_the_patient_is_and_no_file_is_open_to_others(live):
    _, mask, _, _ = scored(live)
    for path in live.config.data_dir.rglob("*"):
        assert "PHANTOM" not in path.name
        assert mask.StudyInstanceUID not in path.name
        assert not path.stat().st_mode & 0o077 or not path.stat().st_size
