"""The service in the test's own process, with a stand-in PACS, over real DICOM."""

import io
import queue
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass

from pydicom import dcmread

from radscore.report import codes
from radscore_service.config import SiteConfig
from radscore_service.listener import Listener
from radscore_service.peers.address import Peer
from radscore_service.peers.dimse import association_with, store
from radscore_service.service import Service, running


@dataclass
class RunningService:
    address: Peer
    config: SiteConfig
    received: queue.Queue
    service: Service

    def send(self, datasets):
        send(self.address, datasets)

    def next_report(self, seconds=120):
        while True:
            dataset = dcmread(io.BytesIO(self.received.get(timeout=seconds)))
            if dataset.Modality == "SR":
                return dataset


@contextmanager
def running_service(model, folder, **settings):
    received = queue.Queue()
    with closing(Listener("PACS", ("127.0.0.1", 0), received.put)) as pacs:
        defaults = {
            "model": model,
            "data_dir": folder / "service",
            "port": 0,
            "destinations": {"pacs": f"PACS@127.0.0.1:{pacs.port}"},
            "quiet_seconds": 0.3,
            "clinical": {"wait_seconds": 0},
            "reserve_gb": 0,
            "workers": 1,
        }
        config = SiteConfig.from_data(defaults | settings, "test")
        with running(config) as service:
            yield RunningService(service.address, config, received, service)


def send(address, datasets, ae_title="SCANNER"):
    with association_with(address, ae_title, [it.SOPClassUID for it in datasets]) as association:
        for dataset in datasets:
            store(association, dataset)


def items(report, code):
    for item in report.get("ContentSequence", []):
        if (
            "ConceptNameCodeSequence" in item
            and item.ConceptNameCodeSequence[0].CodeValue == code.value
        ):
            yield item
        yield from items(item, code)


def probabilities(report, code=codes.PROBABILITY):
    return [item.MeasuredValueSequence[0].FloatingPointValue for item in items(report, code)]


def results(report):
    return " ".join(item.TextValue for item in items(report, codes.RESULT))


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return result
