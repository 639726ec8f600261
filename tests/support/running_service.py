"""The service in the test's own process, with a stand-in PACS, over real DICOM."""

import io
import queue
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass

from pydicom import dcmread
from pynetdicom import build_context

from radscore.cli.main import main
from radscore.report import codes
from radscore_service.config import SiteConfig
from radscore_service.listener import Listener
from radscore_service.peers.address import Peer
from radscore_service.peers.dimse import association_with, store
from radscore_service.service import Service, running
from radscore_service.studies.views import study_view
from radscore_service.studies.worklist import worklist


@dataclass
class RunningService:
    address: Peer
    config: SiteConfig
    received: queue.Queue
    service: Service

    def send(self, datasets, ae_title="SCANNER"):
        send(self.address, datasets, ae_title)

    def next_report(self, seconds=120):
        while True:
            dataset = dcmread(io.BytesIO(self.received.get(timeout=seconds)))
            if dataset.Modality == "SR":
                return dataset

    def view(self, dataset):
        """The study, once all that was sent is in the ledger."""
        site = self.service.site
        eventually(lambda: not site.spool.incoming())
        (study_id,) = {it.study_id for it in worklist(site, dataset.StudyInstanceUID)}
        return study_view(site, study_id)

    def settled(self, dataset, *states):
        """The study, once its chains are in these states and their reports delivered."""

        def reached():
            view = self.view(dataset)
            sent = (it for chain in view.chains for r in chain.reports for it in r.deliveries)
            found = tuple(chain.state for chain in view.chains)
            return found == states and (view.held or all(it.delivered_at for it in sent)) and view

        return eventually(reached, explain=lambda: self.view(dataset).chains)

    def held_by_pacs(self, dataset, modality="SR"):
        """What the PACS has for the study, in the order that it came."""
        objects = (dcmread(io.BytesIO(content)) for content in list(self.received.queue))
        own = [it for it in objects if it.StudyInstanceUID == dataset.StudyInstanceUID]
        return [it for it in own if it.Modality == modality]

    def command(self, *arguments):
        return main([*map(str, arguments), f"--data-dir={self.config.data_dir}"])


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
    kinds = {(it.SOPClassUID, it.file_meta.TransferSyntaxUID) for it in datasets}
    with association_with(address, ae_title, [build_context(*it) for it in kinds]) as association:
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


def probabilities(report, *kinds):
    """By default of both kinds: with clinical values, and imaging only."""
    kinds = kinds or (codes.PROBABILITY, codes.IMAGING_PROBABILITY)
    found = (item for code in kinds for item in items(report, code))
    return [item.MeasuredValueSequence[0].FloatingPointValue for item in found]


def results(report):
    return " ".join(item.TextValue for item in items(report, codes.RESULT))


def eventually(condition, seconds=60, explain=str):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"the condition never held: {explain()}"
        time.sleep(0.05)
    return result
