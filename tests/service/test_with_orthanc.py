"""Delivery, retrieval and TLS against a real PACS."""

import time

import pytest
from sqlalchemy import select

from radscore_service import health
from radscore_service.ledger.tables import Chain
from radscore_service.peers.address import Peer
from radscore_service.peers.archive import ArchiveLink
from radscore_service.peers.diagnosis import diagnose, peers_of
from support.certificates import make_authority
from support.orthanc import orthanc, tls_settings
from support.running_service import eventually, probabilities, running_service
from support.service_cases import DEMO_MODEL, cold_probability, new_study

IMAGING = "imaging only"


@pytest.mark.parametrize("retrieve", ["get", "move"])
def test_a_mask_alone_brings_its_series_from_the_archive(program, tmp_path, retrieve):
    with orthanc(program, tmp_path / "pacs") as pacs:
        archive = {"address": pacs.address, "retrieve": retrieve}
        with running_service(DEMO_MODEL, tmp_path, archive=archive) as live:
            pacs.knows(live.address)
            images, mask, _ = new_study(sequences=["T1", "T2"])
            pacs.upload(images)
            live.send([mask])
            view = live.settled(mask, IMAGING)
            assert [(it.modality, it.objects) for it in view.series] == [("SEG", 1), ("MR", 24)]

            # End slices leave no gap: only the archive's count shows that they are missing.
            images, mask, _ = new_study(mask="rtstruct")
            pacs.upload(images)
            live.send([*images[:-1], mask])
            live.settled(mask, IMAGING)
            (report,) = live.held_by_pacs(mask)
            assert probabilities(report) == [cold_probability([*images, mask], tmp_path)]


@pytest.mark.parametrize("growing", [False, True])
def test_fetched_images_skip_the_quiet_period_unless_the_archive_is_still_receiving(
    program, tmp_path, monkeypatch, growing
):
    (*images, last), mask, _ = new_study()
    retrieve = ArchiveLink.retrieve

    def retrieve_and_grow(link, *uids):
        retrieve(link, *uids)
        pacs.upload([last])

    monkeypatch.setattr(ArchiveLink, "retrieve", retrieve_and_grow)
    with orthanc(program, tmp_path / "pacs") as pacs:
        pacs.upload(images if growing else [*images, last])
        with running_service(DEMO_MODEL, tmp_path, archive=pacs.address, quiet_seconds=600) as live:
            live.send([mask])
            eventually(lambda: "fetched" in [it.action for it in live.view(mask).history])
            with live.service.site.ledger.read() as session:
                due_at = session.scalar(select(Chain.due_at))
    assert (due_at > time.time()) is growing


def test_a_series_that_the_archive_will_not_complete_is_not_scored(program, tmp_path):
    with orthanc(program, tmp_path / "pacs") as pacs:
        # It does not know where to move to.
        archive = {"address": pacs.address, "retrieve": "move"}
        with running_service(DEMO_MODEL, tmp_path, archive=archive, wait_seconds=1) as live:
            images, mask, _ = new_study()
            pacs.upload(images)
            live.send([*images[:-1], mask])
            view = live.settled(mask, "not scored")
            assert "the archive has 24 of its images, and only 23" in view.chains[0].reason
            live.send(images[-1:])
            live.settled(mask, IMAGING)


def test_reports_wait_out_an_outage_and_a_restart_and_arrive_in_order(
    program, tmp_path, monkeypatch
):
    with orthanc(program, tmp_path / "a") as pacs, orthanc(program, tmp_path / "b") as web:
        destinations = {
            "pacs": {"address": pacs.address, "picture": False},
            "web": {"address": f"{web.url}/dicom-web/", "pdf": True},
        }
        images, mask, redraw = new_study()
        pacs.stop()
        with running_service(DEMO_MODEL, tmp_path, destinations=destinations) as live:
            problems = [diagnose(live.config, it) for it in peers_of(live.config)]
            assert [bool(it) for it in problems] == [True, False]
            for number, sent in enumerate(([*images, mask], [redraw(reading=1)]), 1):
                live.send(sent)
                eventually(lambda number=number: len(web.find(Modality="DOC")) == number)
            assert [len(web.find(Modality=it)) for it in ("SR", "OT")] == [2, 2]
            monkeypatch.setattr(health, "STUCK_SECONDS", 0)
            assert "2 object(s) for 'pacs'" in live.service.status().problems[0]
        pacs.start()
        with running_service(DEMO_MODEL, tmp_path, destinations=destinations) as live:
            live.settled(mask, IMAGING)
            assert live.service.status().problems == []
        assert pacs.datasets() == web.datasets(Modality="SR")
        stored = [it for it in pacs.get("/changes")["Changes"] if it["ChangeType"] == "NewInstance"]
        numbers = [pacs.get(it["Path"])["MainDicomTags"]["InstanceNumber"] for it in stored]
        assert numbers == ["1", "2"]


def test_tls_in_both_directions(program, tmp_path):
    keys = make_authority(program("openssl"), tmp_path / "keys", "pacs", "radscore")
    stranger = make_authority(program("openssl"), tmp_path / "other", "radscore")["radscore"]
    secured = tls_settings(keys["pacs"])
    with orthanc(program, tmp_path / "pacs", **secured) as pacs:
        destinations = {"pacs": {"address": pacs.address, "tls": True}}
        settings = {"destinations": destinations, "tls": keys["radscore"]}
        with running_service(DEMO_MODEL, tmp_path, **settings) as live:
            images, mask, _ = new_study()
            pacs.knows(live.address, UseDicomTls=True)
            pacs.send(pacs.upload([*images, mask]))
            eventually(lambda: pacs.find(Modality="SR"))

            (peer,) = peers_of(live.config)
            assert diagnose(live.config, peer) is None
            distrustful = live.config.tls.model_copy(update={"trusted": stranger["trusted"]})
            assert "is not accepted" in diagnose(
                live.config.model_copy(update={"tls": distrustful}), peer
            )
            plain = Peer.model_validate(str(live.address))
            assert diagnose(live.config, type(peer)("ourselves", plain))
