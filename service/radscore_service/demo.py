"""The whole path on one machine: phantom studies in, and their reports out to a stand-in PACS."""

import io
import queue
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path

from pydicom import dcmread
from pydicom.dataset import Dataset

from radscore.errors import Refusal
from radscore.model.recipe import BUILT_IN
from radscore.phantom.study import phantom_study
from radscore.report.text import as_text
from radscore_service.accounts.roles import UserRole
from radscore_service.accounts.users import add_user
from radscore_service.clinical.keys import StudyKey
from radscore_service.config import DEFAULT_DESTINATION, SiteConfig
from radscore_service.listener import Listener
from radscore_service.peers.dimse import association_with, store
from radscore_service.service import Service, running
from radscore_service.studies.actions import give_values

DEMO_MODEL = BUILT_IN / "phantom-demo" / "1"
# Not among the seeds that the model was trained on.
SCORED, WAITING, REFUSED = 1000, 1001, 1002
PATIENCE_SECONDS = 300
USER = "demo"


def run_demo(once: bool, stop: threading.Event) -> None:
    received: queue.Queue[bytes] = queue.Queue()
    with (
        tempfile.TemporaryDirectory(prefix="radscore-demo-") as data_dir,
        closing(Listener("DEMO-PACS", ("127.0.0.1", 0), received.put)) as listener,
    ):
        pacs = f"DEMO-PACS@127.0.0.1:{listener.port}"
        settings = {
            "model": DEMO_MODEL,
            "data_dir": Path(data_dir),
            "port": 0,
            "destinations": {DEFAULT_DESTINATION: pacs},
            "clinical": {"wait_seconds": 3600},
            "quiet_seconds": 1,
            "reserve_gb": 0,
            "workers": 1,
        }
        with running(SiteConfig.from_data(settings, "The demo")) as service:
            print(f"The service listens as {service.address}, and reports to {pacs}.", flush=True)
            study = phantom_study(SCORED, positive=True)
            key = StudyKey(study[0].PatientID, study[0].StudyInstanceUID)
            give_values(service.site, "the demo", key, {"T stage": "T3"})
            _send(service, study, "with a T stage")
            if not _print_next_report(received, stop) and not stop.is_set():
                raise Refusal(f"No report came back within {PATIENCE_SECONDS} seconds.")
            if not once:
                _keep_running(service, received, stop)


def _keep_running(service: Service, received: queue.Queue[bytes], stop: threading.Event) -> None:
    # Loading it would slow a run that ends after its first report.
    from radscore_service.web.server import serving

    print()
    _send(service, phantom_study(WAITING), "with no T stage, so its report waits")
    _send(service, phantom_study(REFUSED, BodyPartExamined="KNEE"), "of the wrong body part")
    _print_next_report(received, stop)
    password = add_user(service.site, "the demo", USER, UserRole.ADMINISTRATOR, temporary=False)
    with serving(service) as console:
        print(f"\nOpen the console at {console}")
        print(f"Log in as {USER}, with the password {password}")
        print(f"Give PHANTOM-{WAITING} its T stage there, and its report appears here.")
        print(f"Send more studies to {service.address}, or press Ctrl-C.", flush=True)
        while not stop.is_set():
            _print_next_report(received, stop)


def _send(service: Service, study: list[Dataset], remark: str) -> None:
    classes = [dataset.SOPClassUID for dataset in study]
    with association_with(service.address, "DEMO-SCANNER", classes) as association:
        for dataset in study:
            store(association, dataset)
    print(f"Sent {study[0].PatientID}, {len(study) - 1} MR images and a SEG, {remark}.", flush=True)


def _print_next_report(received: queue.Queue[bytes], stop: threading.Event) -> bool:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline and not stop.wait(0.05):
        if not received.empty() and (sent := dcmread(io.BytesIO(received.get()))).Modality == "SR":
            print(f"\nThe PACS received:\n\n{as_text(sent)}", flush=True)
            return True
    return False
