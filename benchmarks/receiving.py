"""Times receiving CT from dcmtk's storescu, `radscore serve` against Orthanc, as a Markdown table.

Usage: python benchmarks/receiving.py [--scratch FOLDER] [--rounds N]

Both sync each image to disk before they acknowledge it, so the scratch folder must be on a real
disk. Orthanc also indexes it first, which radscore does meanwhile: the last column includes that.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil
import pydicom
from pydicom.uid import generate_uid
from real_data import data

from radscore_service.config import SiteConfig
from radscore_service.demo import DEMO_MODEL

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.orthanc import free_port, orthanc

TEMPLATE = "segmentations/ct-3slice/01.dcm"
QUIET_SECONDS = SiteConfig().quiet_seconds
# The title, the number of senders, the images that each sends, and whether they use Nagle's delay.
LOADS = (
    ("1 sender, 500 images", 1, 500, False),
    ("32 senders, 16 images each", 32, 16, False),
    ("1 sender with Nagle's algorithm, 100 images", 1, 100, True),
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
    # How many images it has stored and indexed.
    count: Callable[[], int]


def program(name: str) -> str:
    """Not pynetdicom's scripts of the same names as dcmtk's."""
    path = shutil.which(name, path=f"/usr/local/bin:/opt/homebrew/bin:/usr/sbin:{os.defpath}")
    return path or sys.exit(f"This needs the program {name}.")


@contextmanager
def serving(folder: Path) -> Iterator[Receiver]:
    port = free_port()
    folder.mkdir()
    (config := folder / "site.yaml").write_text(f"port: {port}\ndata_dir: data\nweb: {{port: 0}}")
    command = [Path(sys.executable).with_name("radscore"), "serve", f"--config={config}"]
    echo = [program("echoscu"), "-aec", "RADSCORE", "127.0.0.1", str(port)]
    studies = folder / "data" / "spool" / "studies"
    log = folder / "log"
    with (
        log.open("w") as file,
        subprocess.Popen([*command, f"--model={DEMO_MODEL}"], stderr=file) as service,
    ):
        try:
            while subprocess.run(echo, capture_output=True, check=False).returncode:
                if service.poll() is not None:
                    sys.exit(f"radscore serve did not start: {log.read_text()}")
                time.sleep(0.2)
            yield Receiver("RADSCORE", port, lambda: sum(len(it[2]) for it in os.walk(studies)))
        finally:
            service.terminate()


def write_series(template: Path, folder: Path, images: int) -> None:
    """A new study that repeats one real slice, with its header."""
    folder.mkdir(parents=True)
    image = pydicom.dcmread(template)
    assert (image.Rows, image.Columns, image.BitsAllocated) == (512, 512, 16)
    image.StudyInstanceUID, image.SeriesInstanceUID = generate_uid(), generate_uid()
    x, y, _ = image.ImagePositionPatient
    for z in range(images):
        image.SOPInstanceUID = image.file_meta.MediaStorageSOPInstanceUID = generate_uid()
        image.ImagePositionPatient, image.InstanceNumber = [x, y, z], z + 1
        image.save_as(folder / f"{z}.dcm")


def settle() -> None:
    """Waits out the work that radscore starts after its quiet period, which would slow Orthanc."""
    time.sleep(QUIET_SECONDS + 0.5)
    children = psutil.Process().children(recursive=True)
    while sum([it.cpu_percent(0.1) for it in children]) > 30:
        pass


def send(receiver: Receiver, folders: list[Path], images: int, nagle: bool) -> tuple[float, float]:
    """Images a second: until the last is acknowledged, and until the last is indexed."""
    expected = receiver.count() + images
    command = [program("storescu"), "+sd", "-aec", receiver.ae_title, "127.0.0.1"]
    environment = os.environ | {"TCP_NODELAY": "0" if nagle else "1"}
    os.sync()
    start = time.perf_counter()
    senders = [
        subprocess.Popen([*command, str(receiver.port), it], env=environment) for it in folders
    ]
    if any([sender.wait() for sender in senders]):  # noqa: C419 - all must end
        sys.exit(f"storescu failed to send to {receiver.ae_title}.")
    acknowledged = time.perf_counter() - start
    while receiver.count() != expected:
        if time.perf_counter() - start > 120:
            sys.exit(f"{receiver.ae_title} holds {receiver.count()} images of {expected}.")
        time.sleep(0.05)
    return images / acknowledged, images / (time.perf_counter() - start)


def measure(template: Path, scratch: Path, rounds: int) -> Iterator[str]:
    # dcmtk, and so Orthanc, otherwise waits for delayed acknowledgements.
    os.environ["TCP_NODELAY"] = "1"
    with orthanc(program, scratch / "orthanc", **ORTHANC) as pacs, serving(scratch / "ours") as us:
        them = Receiver("ORTHANC", pacs.port, lambda: pacs.get("/statistics")["CountInstances"])
        for title, senders, each, nagle in LOADS:
            ours, indexed, theirs = [], [], []
            for _ in range(rounds):
                folders = [scratch / "sent" / str(number) for number in range(senders)]
                for folder in folders:
                    write_series(template, folder, each)
                settle()
                theirs.append(send(them, folders, senders * each, nagle)[0])
                first, second = send(us, folders, senders * each, nagle)
                ours.append(first)
                indexed.append(second)
                shutil.rmtree(scratch / "sent")
            our_rate, their_rate = statistics.median(ours), statistics.median(theirs)
            yield (
                f"| {title} | {our_rate:.0f} | {their_rate:.0f} | {our_rate / their_rate:.1f} "
                f"| {statistics.median(indexed):.0f} |"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scratch", type=Path, default="/var/tmp")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.scratch) as scratch:
        rows = list(measure(data("dcmqi-seg") / TEMPLATE, Path(scratch), options.rounds))
    print(f"Images a second, median of {options.rounds}.\n")
    print("| 512 x 512 CT | radscore | Orthanc | Times as fast | radscore, until indexed |")
    print("|---|--:|--:|--:|--:|", *rows, sep="\n")


if __name__ == "__main__":
    main()
