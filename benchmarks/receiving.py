"""Times receiving CT from dcmtk's storescu, `radscore serve` against Orthanc, as a Markdown table.

Usage: python benchmarks/receiving.py [usual] [tenfold]

Both sync each image to disk before they acknowledge it, and Orthanc also indexes it first, which
radscore does meanwhile. Each figure is the median of 3, or of one round at ten times the images.
Memory is the receiver's peak until all is indexed, and radscore's includes its workers.
"""

import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil
from inputs import write_ct
from measure import Meter
from parts import SCALES, Row, run_parts
from servers import PHANTOM_SITE, QUIET_SECONDS, hospital_in, program

from support.orthanc import orthanc

# The title, the number of senders, the images that each sends, and whether they use Nagle's delay.
LOADS = (
    ("1 sender", 1, 500, False),
    ("32 senders", 32, 16, False),
    ("1 sender with Nagle's algorithm", 1, 100, True),
)
# Orthanc at its best: the longest PDUs that it takes, and a thread for each sender.
ORTHANC = {
    "SyncStorageArea": True,
    "MaximumPduLength": 131072,
    "DicomThreadsCount": 32,
    "Plugins": [],
}


@dataclass(frozen=True)
class Receiver:
    ae_title: str
    port: int
    pid: int
    # How many images it has stored and indexed.
    count: Callable[[], int]


def settle() -> None:
    """Waits out the work that radscore starts after its quiet period, which would slow Orthanc."""
    time.sleep(QUIET_SECONDS + 0.5)
    children = psutil.Process().children(recursive=True)
    while sum([it.cpu_percent(0.1) for it in children]) > 30:
        pass


def send(
    receiver: Receiver, folders: list[Path], images: int, nagle: bool
) -> tuple[float, float, float]:
    """Images a second until the last is acknowledged, and until it is indexed; and peak memory."""
    expected = receiver.count() + images
    command = [program("storescu"), "+sd", "-aec", receiver.ae_title, "127.0.0.1"]
    environment = os.environ | {"TCP_NODELAY": "0" if nagle else "1"}
    os.sync()
    with Meter(receiver.pid) as meter:
        start = time.perf_counter()
        senders = [
            subprocess.Popen([*command, str(receiver.port), it], env=environment) for it in folders
        ]
        if any([sender.wait() for sender in senders]):  # noqa: C419 - all must end
            sys.exit(f"storescu failed to send to {receiver.ae_title}.")
        acknowledged = time.perf_counter() - start
        while receiver.count() != expected:
            if time.perf_counter() - start > 600:
                sys.exit(f"{receiver.ae_title} holds {receiver.count()} images of {expected}.")
            time.sleep(0.05)
    return images / acknowledged, images / meter.total.seconds, meter.total.megabytes


def rates(scratch: Path, scale: int, rounds: int) -> Iterator[Row]:
    folder = scratch / str(scale)
    # Inside the hospital, dcmtk and Orthanc do not wait for delayed acknowledgements.
    with (
        hospital_in(folder, **PHANTOM_SITE, destinations={}) as live,
        orthanc(program, folder / "peer", **ORTHANC) as pacs,
    ):
        service, studies = live.service, live.service.data_dir / "spool" / "studies"
        us = Receiver(
            "RADSCORE",
            service.port,
            service.process.pid,
            lambda: sum(len(it[2]) for it in os.walk(studies)),
        )
        peer = max(psutil.Process().children(), key=psutil.Process.create_time)
        them = Receiver(
            "ORTHANC", pacs.port, peer.pid, lambda: pacs.get("/statistics")["CountInstances"]
        )
        for title, senders, each, nagle in LOADS:
            images, results = senders * each * scale, []
            for _ in range(rounds):
                sent = [write_ct(folder / "sent" / str(it), each * scale) for it in range(senders)]
                settle()
                results.append((*send(them, sent, images, nagle), *send(us, sent, images, nagle)))
                shutil.rmtree(folder / "sent")
            theirs, _, their_peak, ours, indexed, peak = map(
                statistics.median, zip(*results, strict=True)
            )
            cells = f"{ours:.0f}, {peak:,.0f} MB", f"{theirs:.0f}, {their_peak:,.0f} MB"
            yield f"{title}, {images:,} images", *cells, f"{ours / theirs:.1f}", f"{indexed:.0f}"
    shutil.rmtree(folder)


def usual(scratch: Path) -> Iterator[Row]:
    return rates(scratch, SCALES[0], rounds=3)


def tenfold(scratch: Path) -> Iterator[Row]:
    return rates(scratch, SCALES[1], rounds=1)


if __name__ == "__main__":
    titles = ("radscore", "Orthanc", "Times as fast", "radscore, until indexed")
    run_parts(usual, tenfold, head=("512 x 512 CT, images a second", *titles))
