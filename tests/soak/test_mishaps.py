"""Mishaps too rare for the soak to meet. None may leave a stale head or hold up another study."""

import errno
import logging
import time

import pytest

from radscore_service import intake
from radscore_service.scoring import conclude, plan
from radscore_service.studies.actions import retry
from radscore_service.studies.retention import purge
from radscore_service.tasks import Task
from support.orthanc import orthanc
from support.running_service import eventually, probabilities, results, running_service
from support.service_cases import DEMO_MODEL, cold_probability, new_study

IMAGING = "imaging only"


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    with running_service(DEMO_MODEL, tmp_path_factory.mktemp("mishaps"), wait_seconds=0.5) as it:
        yield it


def retire(live, mask):
    def gone():
        purge(live.service.site, time.time() + 91 * 86400)
        return live.view(mask).images_deleted_at

    eventually(gone)


def test_a_late_slice_counts_though_another_series_has_lost_its_pixels(live, tmp_path):
    images, mask, _ = new_study(sequences=["T1", "T2"])
    live.send([*images[:23], *images[24:], mask])
    live.settled(mask, IMAGING)
    retire(live, mask)
    live.send(images[:24])
    live.settled(mask, IMAGING)
    assert probabilities(live.held_by_pacs(mask)[-1]) == [
        cold_probability([*images, mask], tmp_path)
    ]


def test_a_late_slice_of_a_series_that_has_lost_its_pixels_withdraws_the_score(live):
    images, mask, _ = new_study()
    live.send([*images[:-1], mask])
    live.settled(mask, IMAGING)
    retire(live, mask)
    live.send(images[-1:])
    assert "send it again" in live.settled(mask, "not scored").chains[0].reason


def test_a_score_is_withdrawn_when_the_archive_turns_out_to_have_more_images(program, tmp_path):
    with orthanc(program, tmp_path / "pacs", Plugins=[]) as pacs:
        # It does not know where to move to.
        archive = {"address": pacs.address, "retrieve": "move"}
        with running_service(DEMO_MODEL, tmp_path, archive=archive, wait_seconds=0.5) as live:
            images, mask, _ = new_study()
            live.send([*images[:-1], mask])
            study = live.settled(mask, IMAGING).id
            pacs.upload(images)
            retry(live.service.site, "a person", study)
            assert "the archive has 24" in live.settled(mask, "not scored").chains[0].reason


def test_a_lone_contour_on_the_wrong_modality_is_told_so(program, tmp_path):
    with (
        orthanc(program, tmp_path / "pacs", Plugins=[]) as pacs,
        running_service(DEMO_MODEL, tmp_path, archive=pacs.address, wait_seconds=5) as live,
    ):
        images, mask, _ = new_study(sequences=["CT-PLAIN"])
        pacs.upload(images)
        live.send([mask])
        assert "is CT" in live.settled(mask, "not scored").chains[0].reason


def test_a_lost_contour_file_is_not_replaced_by_an_older_one_and_can_be_sent_again(live):
    images, mask, redraw = new_study()
    live.send([*images, mask, newer := redraw(reading=1)])
    study = live.settled(mask, IMAGING).id
    max(live.service.site.spool.folder_of(study).iterdir()).unlink()
    live.command("jobs", "retry", study)
    live.settled(mask, "failed")
    live.send([newer])
    live.settled(mask, IMAGING)
    first, lost, mended = live.held_by_pacs(mask)
    assert "WITHDRAWN" in results(lost)
    assert "Send the study again" in results(lost)
    assert probabilities(mended) == probabilities(first)


def test_an_object_is_not_given_up_because_the_service_is_short_of_files(live, monkeypatch):
    digest, failures = intake._digest, [OSError(errno.EMFILE, "Too many open files")]

    def short_of_files(instance):
        if failures:
            raise failures.pop()
        return digest(instance)

    images, mask, _ = new_study()
    live.send(images)
    live.view(mask)
    monkeypatch.setattr(intake, "_digest", short_of_files)
    live.send([mask])
    eventually(lambda: live.held_by_pacs(mask), 20)
    assert not failures


@pytest.mark.parametrize(
    ("owner", "step", "study_of"),
    [
        (intake, "_learn_facts", lambda study, *_: study),
        (plan, "values_for", lambda _, study, *__: study),
        (conclude, "conclude", lambda _, chain, *__: chain.study),
    ],
)
def test_an_internal_error_stays_with_its_study(live, monkeypatch, owner, step, study_of):
    cursed, cursed_mask, _ = new_study()
    usual = getattr(owner, step)

    def failing(*arguments):
        if study_of(*arguments).uid == cursed_mask.StudyInstanceUID:
            raise KeyError(step)
        return usual(*arguments)

    monkeypatch.setattr(owner, step, failing)
    images, mask, _ = new_study()
    live.send([*cursed, cursed_mask, *images, mask])
    eventually(lambda: live.held_by_pacs(mask), 20)
    if owner is not intake:
        assert "internal error" in live.settled(cursed_mask, "failed").chains[0].reason


def test_a_picture_that_cannot_be_drawn_does_not_keep_the_images_for_ever(live, monkeypatch):
    monkeypatch.setattr(conclude, "add_pictures", None)
    monkeypatch.setattr(conclude, "PICTURE_PATIENCE_SECONDS", 0)
    images, mask, _ = new_study()
    live.send([*images, mask])
    live.settled(mask, IMAGING)
    retire(live, mask)
    assert not live.held_by_pacs(mask, "OT")


def test_a_task_misses_no_call_and_logs_a_lasting_error_once_without_its_words(caplog):
    runs = []

    def step():
        runs.append(time.monotonic())
        if len(runs) > 20:
            raise ValueError(patient)

    patient = "Doe^Jane"
    with caplog.at_level(logging.ERROR), Task("Counting", step, 3600) as task:
        for count in range(1, 24):
            eventually(lambda count=count: len(runs) == count, 10)
            task.wake()
    (record,) = caplog.records
    assert "ValueError" in record.getMessage()
    assert patient not in caplog.text
