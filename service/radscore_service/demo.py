"""The whole path on one machine: a phantom study in, and its report out to a stand-in PACS."""

import io
import queue
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path

from pydicom import dcmread

from radscore.errors import Refusal
from radscore.model.recipe import BUILT_IN
from radscore.phantom.study import phantom_study
from radscore.report.text import as_text
from radscore_service.config import DEFAULT_DESTINATION, Peer, SiteConfig
from radscore_service.listener import Listener
from radscore_service.sender import association_with, store
from radscore_service.service import running

DEMO_MODEL = BUILT_IN / "phantom-demo" / "1"
# Not among the seeds that the model was trained on.
DEMO_SEED = 1000
PATIENCE_SECONDS = 300


def run_demo(once: bool, stop: threading.Event) -> None:
    received: queue.Queue[bytes] = queue.Queue()
    with (
        tempfile.TemporaryDirectory(prefix="radscore-demo-") as data_dir,
        closing(Listener("DEMO-PACS", ("127.0.0.1", 0), received.put)) as listener,
    ):
        pacs = Peer(ae_title="DEMO-PACS", host="127.0.0.1", port=listener.port)
        config = SiteConfig(
            model=DEMO_MODEL,
            data_dir=Path(data_dir),
            port=0,
            destinations={DEFAULT_DESTINATION: pacs},
            quiet_seconds=1,
            workers=1,
        )
        with running(config) as service:
            print(f"The service listens as {service}, and reports to {pacs}.", flush=True)
            study = phantom_study(DEMO_SEED, positive=True)
            classes = [dataset.SOPClassUID for dataset in study]
            with association_with(service, "DEMO-SCANNER", classes) as association:
                for dataset in study:
                    store(association, dataset)
            print(f"Sent a phantom study: {len(study) - 1} MR images and a SEG.", flush=True)

            if _print_next_report(received, stop, PATIENCE_SECONDS):
                if not once:
                    print(f"\nSend more studies to {service}, or press Ctrl-C.", flush=True)
                while not once and not stop.is_set():
                    _print_next_report(received, stop, PATIENCE_SECONDS)
            elif not stop.is_set():
                raise Refusal(f"No report came back within {PATIENCE_SECONDS} seconds.")


def _print_next_report(received: queue.Queue[bytes], stop: threading.Event, seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while received.empty():
        if stop.wait(0.05) or time.monotonic() > deadline:
            return False
    print(f"\nThe PACS received:\n\n{as_text(dcmread(io.BytesIO(received.get())))}", flush=True)
    return True
