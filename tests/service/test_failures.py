"""What goes wrong stays with its own study or destination."""

import http.server
import threading

import pytest
from pynetdicom import AE, AllStoragePresentationContexts, evt

from radscore.errors import Refusal
from radscore_service.peers import dicomweb
from radscore_service.peers.address import WebDestination
from radscore_service.peers.dimse import PeerFailure
from radscore_service.scoring import worker
from support.failing_jobs import crash_on_second_contour
from support.manual import mentioned
from support.running_service import eventually, probabilities, results, running_service
from support.service_cases import DEMO_MODEL, new_study

IMAGING = "imaging only"


def test_a_job_that_keeps_failing_withdraws_the_score_and_fails_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(worker, "score", crash_on_second_contour)
    with running_service(DEMO_MODEL, tmp_path) as live:
        images, mask, redraw = new_study()
        live.send([*images, mask])
        study = live.settled(mask, IMAGING).id
        live.send([poison := redraw(reading=1)])
        others, other_mask, _ = new_study()
        live.send([*others, other_mask])
        live.settled(other_mask, IMAGING)
        assert "crashed" in live.settled(mask, "failed").chains[0].reason
        assert "WITHDRAWN" in results(live.held_by_pacs(mask)[1])
        live.command("jobs", "ignore", study, poison.SOPInstanceUID)
        live.settled(mask, IMAGING)
        first, _, last = map(probabilities, live.held_by_pacs(mask))
        assert first == last


def test_only_success_or_a_warning_counts_and_a_retry_sends_the_same_bytes(tmp_path):
    answers, received = [0xA700, 0xC001, 0xB000], []

    def on_store(event):
        received.append(event.encoded_dataset())
        return answers.pop(0)

    entity = AE("PICKY")
    entity.supported_contexts = AllStoragePresentationContexts
    pacs = entity.start_server(("127.0.0.1", 0), False, evt_handlers=[(evt.EVT_C_STORE, on_store)])
    address = f"PICKY@127.0.0.1:{pacs.server_address[1]}"
    try:
        destinations = {"pacs": {"address": address, "picture": False}}
        with running_service(DEMO_MODEL, tmp_path, destinations=destinations) as live:
            images, mask, _ = new_study()
            live.send([*images, mask])
            (delivery,) = live.settled(mask, IMAGING).chains[0].reports[0].deliveries
    finally:
        pacs.shutdown()
    assert delivery.attempts == 3
    assert received == received[:1] * 3


def test_a_held_study_holds_its_outbox(tmp_path):
    images, mask, _ = new_study()
    with running_service(DEMO_MODEL, tmp_path, destinations={}) as live:
        live.send([*images, mask])
        eventually(lambda: live.view(mask).chains[0].reports)
        images[0].PatientBirthDate, images[1].PatientBirthDate = "19500505", "19600606"
        live.send(images[:2])
        study = live.settled(mask, "held")
    others, other_mask, _ = new_study()
    with running_service(DEMO_MODEL, tmp_path) as live:
        live.send([*others, other_mask])
        live.settled(other_mask, IMAGING)
        assert live.held_by_pacs(mask) == []
        live.command("jobs", "confirm", study.id, study.identities[-1].id)
        live.settled(mask, IMAGING)
        assert live.held_by_pacs(mask)[-1].PatientBirthDate == "19600606"


def test_only_a_destination_that_is_gone_can_be_given_up(tmp_path, capsys):
    images, mask, _ = new_study()
    with running_service(DEMO_MODEL, tmp_path, destinations={}) as live:
        live.send([*images, mask])
        eventually(lambda: live.view(mask).chains[0].reports)
    (config := tmp_path / "site.yaml").write_text("destinations: {pacs: PACS@127.0.0.1:1}")
    abandon = mentioned("docs/administrators.md", "jobs abandon NAME", "pacs")
    assert live.command(*abandon, f"--config={config}") == 1
    assert "still configured" in capsys.readouterr().err
    assert [live.command(*abandon) for _ in range(2)] == [0, 1]


def test_a_log_in_page_is_no_delivery():
    class LogIn(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"<html>Please log in</html>")

    with http.server.HTTPServer(("127.0.0.1", 0), LogIn) as server:
        threading.Thread(target=server.handle_request).start()
        target = WebDestination(address=f"http://127.0.0.1:{server.server_port}/web")
        with dicomweb.client_for(target, None) as client, pytest.raises(PeerFailure, match="200"):
            dicomweb.stow(client, "1.2.3", b"DICM")


def test_a_backup_of_a_running_service_continues_its_chains(tmp_path):
    images, mask, redraw = new_study()
    with running_service(DEMO_MODEL, tmp_path) as live:
        live.send([*images, mask])
        live.settled(mask, IMAGING)
        with pytest.raises(Refusal, match="Another radscore"), running_service(None, tmp_path):
            pass
        (tmp_path / "restored").mkdir()
        assert live.command("backup", tmp_path / "restored" / "service") == 0
        (first,) = live.held_by_pacs(mask)
    with running_service(DEMO_MODEL, tmp_path / "restored") as live:
        live.send([redraw(reading=1)])
        live.settled(mask, IMAGING)
        second = live.held_by_pacs(mask)[-1]
    assert (second.SeriesInstanceUID, second.InstanceNumber) == (first.SeriesInstanceUID, 2)
