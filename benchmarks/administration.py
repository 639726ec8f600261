"""Times the commands that work on a running service's data, at the usual size and at ten times it.

Usage: python benchmarks/administration.py [ledger] [spool]

ledger  With 10,000 studies in the ledger, and tables of 1,000 rows.
spool   With 10 phantom studies and their files.

Each is a new process, run once. The watched folder's memory is what it adds to the service's.
"""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from crowded_site import FORMER, STUDIES, CrowdedSite, crowded_site
from measure import RADSCORE, Cost, Meter, command
from parts import by_job, run_parts
from servers import PHANTOM_SITE, hospital_in
from service_load import new_study

from radscore.tables.write import write_csv
from soak.hospital import Hospital
from support.running_service import eventually
from support.service_cases import MODEL, variant_of_demo

KEYS = ["patient id", "accession"]


def radscore(live: Hospital, *words: object) -> Cost:
    return command([RADSCORE, *words, f"--config={live.service.config}"])


def watched(site: CrowdedSite, rows: range) -> Cost:
    service, done = site.live.service, f"A clinical table gave {len(rows)} new"
    cells = ((f"WATCHED-{n}", f"W{n}", "T2") for n in rows)
    write_csv(site.watched / "values.csv", [*KEYS, "T stage"], cells)
    with Meter(service.process.pid) as meter:
        eventually(lambda: any(done in it for it in service.log))
    return meter.added


@by_job
def ledger(scratch: Path, scale: int) -> Iterator[tuple[str, Cost]]:
    folder, rows = scratch / f"ledger-{scale}", range(1, 1000 * scale + 1)
    with crowded_site(folder, STUDIES * scale) as site:
        values, outcomes = folder / "values.csv", folder / "outcomes.csv"
        write_csv(values, [*KEYS, "T stage"], ((f"LATER-{n}", f"L{n}", "T2") for n in rows))
        write_csv(outcomes, [*KEYS, "outcome"], ((f"MADE-{n}", f"A{n}", n % 2) for n in rows))
        site.owe_every_report()
        for name, arguments in {
            "jobs abandon": [FORMER],
            "check": [],
            "jobs list": [],
            "jobs list --search": ["nobody"],
            "jobs explain": [1],
            "jobs resend": [1],
            "jobs retry": [1],
            "jobs withdraw": [1, "--reason=To time it"],
            "jobs rescore": [1],
            "jobs confirm": [1, 1],
            "jobs ignore": [1],
            "clinical set": [1, "T stage=T3"],
            "clinical import": [values],
            "models list": [],
            "models show": [MODEL],
            "models drift": [MODEL],
            "models outcomes": [MODEL, outcomes],
            "models compare": [MODEL],
            "models install": [variant_of_demo(folder / "3", version="3")],
            "models unshadow": [MODEL],
            "models shadow": [MODEL, 3],
            "models promote": [MODEL, 3, "--override=To time it"],
            "models rollback": [MODEL],
            "users add": ["ada"],
            "users list": [],
            "users reset": ["ada"],
            "users role": ["ada", "physicist"],
            "users token": ["ada", "--label=To time it"],
            "users tokens": [],
            "users revoke": [site.new_token(site.name)],
            "users disable": ["ada"],
            "users enable": ["ada"],
            "audit --last": [len(rows), f"--out={folder / 'audit.csv'}"],
            "backup": [folder / "backup"],
        }.items():
            yield f"`{name}`", radscore(site.live, *name.split(), *arguments)
        yield "A table in `clinical.folder`, from saved to imported", watched(site, rows)
        site.live.service.stop()
        with Meter(os.getpid()) as meter:
            site.live.service.start()
            site.live.service.await_listening()
        yield "`serve`, until it listens", meter.added


@by_job
def spool(scratch: Path, scale: int) -> Iterator[tuple[str, Cost]]:
    folder, seeds = scratch / f"spool-{scale}", range(10 * scale)
    with hospital_in(folder, **PHANTOM_SITE) as live:
        studies = dict(map(partial(new_study, folder / "sent"), seeds))
        live.send([path for paths in studies.values() for path in paths])
        for uid in studies:
            live.await_report(uid)
        live.await_idle()
        outcomes = folder / "outcomes.csv"
        write_csv(outcomes, [*KEYS, "outcome"], ((f"PHANTOM-{n}", f"P{n}", n % 2) for n in seeds))
        radscore(live, "models", "outcomes", MODEL, outcomes)
        export = radscore(live, "models", "export", MODEL, f"--out={folder / 'known'}")
        assert len(list(folder.glob("known/study-*"))) == len(seeds), export.said
        yield f"`models export`, {len(seeds)} studies", export
        yield "`backup`, the same studies", radscore(live, "backup", folder / "backup")


if __name__ == "__main__":
    run_parts(ledger, spool)
