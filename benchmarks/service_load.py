"""Many senders, many studies, and a long ledger, with the demo's model and phantom studies."""

import hashlib
import shutil
import sqlite3
import statistics
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

from measure import Cost, Meter
from servers import PHANTOM_SITE, hospital_in

from radscore.dicom.files import read_instance
from radscore.phantom.study import phantom_study, write_study
from radscore_service.ledger.database import FILE_NAME
from radscore_service.ledger.tables import Base
from soak.hospital import Hospital

SENDERS = 32
LEDGER_STUDIES = 100_000
TIMED_STUDIES = 40


def new_study(folder: Path, seed: int) -> tuple[str, list[Path]]:
    datasets = phantom_study(seed, mask="rtstruct" if seed % 2 else "seg")
    return datasets[0].StudyInstanceUID, write_study(datasets, folder / str(seed))


def contents(paths: Iterable[Path]) -> set[bytes]:
    """Without the file's meta information, which a receiver writes anew."""
    return {hashlib.sha256(it.read_bytes()[read_instance(it).start :]).digest() for it in paths}


def senders_and_memory(folder: Path, studies: int) -> Iterator[str]:
    sent: set[bytes] = set()
    usage = []
    with (
        hospital_in(folder, **PHANTOM_SITE) as live,
        ThreadPoolExecutor(SENDERS) as senders,
        Meter(live.service.process.pid) as meter,
    ):
        for first in range(0, studies, SENDERS):
            wave = dict(new_study(folder / "sent", first + it) for it in range(SENDERS))
            acknowledged = list(senders.map(live.send, wave.values()))
            assert acknowledged == list(map(len, wave.values())), "a sender was turned away"
            sent |= contents(path for paths in wave.values() for path in paths)
            for uid in wave:
                live.await_report(uid)
            live.await_idle()
            shutil.rmtree(folder / "sent")
            service, workers = live.service.process, live.service.workers()
            # Less the libraries' pages, which the system drops at will: that would hide a leak.
            held = [it.memory_info() for it in (service, *workers)]
            memory = [(it.rss - it.shared) / 1e6 for it in held]
            usage.append((first + SENDERS, memory[0], max(memory[1:]), service.num_fds()))
        kept = contents((live.service.data_dir / "spool" / "studies").rglob("*.dcm"))
        reports = len(live.pacs.find(Modality="SR"))
    assert kept == sent, "an object was lost or changed"
    assert reports == usage[-1][0]

    yield (
        f"{SENDERS} senders at once: {len(sent):,} objects sent, {len(kept):,} kept byte for byte, "
        f"and {reports:,} reports in Orthanc. "
        f"The service and its workers peaked at {meter.total.megabytes:,.0f} MB.\n"
    )
    yield "| After studies | Service, MB | Largest worker, MB | Open files |\n|--:|--:|--:|--:|"
    for place in sorted({0, *(len(usage) * it // 8 - 1 for it in (1, 2, 4, 6, 8))} - {-1}):
        yield "| {:,} | {:.0f} | {:.0f} | {} |".format(*usage[place])


def lengthen(ledger: Path) -> None:
    """Repeats every row of the ledger's only study, under new keys and UIDs."""
    shared = {"model_versions"}
    with closing(sqlite3.connect(ledger, timeout=60)) as database, database:
        # The service may still be writing, which would end a transaction that began by reading.
        database.execute("BEGIN IMMEDIATE")
        database.execute("CREATE TEMP TABLE copies (n INTEGER PRIMARY KEY)")
        database.executemany("INSERT INTO copies VALUES (?)", zip(range(1, LEDGER_STUDIES)))
        tables = [
            it for it in Base.metadata.sorted_tables if "id" in it.c and it.name not in shared
        ]
        step = {t.name: database.execute(f"SELECT max(id) FROM {t}").fetchone()[0] for t in tables}
        for table in (it for it in tables if step[it.name]):
            values = []
            for column in table.columns:
                target = next((it.column.table.name for it in column.foreign_keys), None)
                if offset := step.get(table.name if column.primary_key else target):
                    values.append(f"{column} + n * {offset}")
                elif column.name in ("uid", "patient_id", "accession", "sop_instance_uid"):
                    values.append(f"{column} || '.' || n")
                else:
                    values.append(f'"{column.name}"' if column.name != "compressed" else "x''")
            names = ", ".join(f'"{it.name}"' for it in table.columns)
            rows = f"SELECT {', '.join(values)} FROM copies CROSS JOIN {table}"
            database.execute(f"INSERT INTO {table} ({names}) {rows}")
        assert database.execute("SELECT count(*) FROM chains").fetchone() == (LEDGER_STUDIES,)


def contour_to_report(live: Hospital, uid: str, paths: list[Path]) -> tuple[Cost, float]:
    """The wait, and milliseconds of the processor in the service's own process."""
    *images, mask = paths
    before = sum(live.service.process.cpu_times()[:2])
    assert live.send(images) == len(images)
    live.await_intake()
    live.await_idle()
    with Meter(live.service.process.pid) as meter:
        assert live.send([mask]) == 1
        live.await_report(uid)
    live.await_idle()
    return meter.total, 1000 * (sum(live.service.process.cpu_times()[:2]) - before)


def long_ledger(folder: Path) -> Iterator[str]:
    with ExitStack() as stack:
        sites = {}
        for size in (1, LEDGER_STUDIES):
            site = hospital_in(
                folder / str(size), retrieve="get", quiet_seconds=0.1, **PHANTOM_SITE
            )
            sites[size] = stack.enter_context(site)
            contour_to_report(sites[size], *new_study(folder / "sent", 0))
        lengthen(sites[LEDGER_STUDIES].service.data_dir / FILE_NAME)
        times: dict[int, list[tuple[Cost, float]]] = {size: [] for size in sites}
        for seed in range(1, TIMED_STUDIES + 1):
            study = new_study(folder / "sent", seed)
            for size, live in sites.items():
                times[size].append(contour_to_report(live, *study))
    yield f"Median of {TIMED_STUDIES} studies, in turn.\n"
    yield "| Studies in the ledger | Contour to report | Service's processor time, ms |"
    yield "|--:|--:|--:|"
    for size, own_times in times.items():
        waited, used = map(statistics.median_low, zip(*own_times, strict=True))
        yield f"| {size:,} | {waited} | {used:.0f} |"
