"""Keeps what a release stores, for test_snapshots.py to open in every later one.

Usage: python tests/released/snapshot.py COMMIT

It installs that commit apart, runs it on phantoms, and writes VERSION.tar.xz beside this file.
Run it at each release, with any new setting in site.yaml. A snapshot is never changed afterwards.
"""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

from pydantic import SecretStr
from pydantic_core import to_json

import radscore
from radscore.cli.main import main
from radscore.phantom.study import phantom_study, write_study
from radscore.tables.write import write_csv
from radscore.volume import Grid
from radscore_service.accounts.roles import UserRole
from radscore_service.accounts.tokens import create_token, list_tokens
from radscore_service.accounts.users import add_user, list_users
from radscore_service.clinical.keys import StudyKey
from radscore_service.config import SiteConfig
from radscore_service.listener import Listener
from radscore_service.peers.address import DicomDestination
from radscore_service.peers.dimse import association_with, store
from radscore_service.registry.outcomes import compare, import_outcomes
from radscore_service.registry.versions import install, shadow
from radscore_service.service import running
from radscore_service.site import open_site
from radscore_service.studies.actions import give_values
from radscore_service.studies.history import audit_trail
from radscore_service.studies.views import study_view
from radscore_service.studies.worklist import worklist

HERE = Path(__file__).parent
GRID = Grid((40, 40, 13), (1.6, 1.6, 3.2), (-31.2, -31.2, -19.2))
MODEL, USER = "phantom-demo", "grace"
RULES = """\
sequence: [{is: T2FS, description: stir, te: {min: 60}}]
contrast: [{is: false, station: MR2, unless: [{description: [post, gd]}]}]
ct_phase: [{is: VENOUS, protocol: abdomen routine}]
prefer: [{description: repeat}]
"""


def contents(folder):
    """All that the settings and the ledger say, as plain data."""
    config = SiteConfig.load(folder / "site.yaml")
    with open_site(config) as site:
        found = {
            "settings": config.model_dump(),
            "studies": [asdict(study_view(site, it.study_id)) for it in worklist(site)],
            "comparison": asdict(compare(site, MODEL)),
            "users": list(map(asdict, list_users(site))),
            "tokens": list(map(asdict, list_tokens(site))),
            "audit": list(map(asdict, audit_trail(site))),
        }
    found["secrets"] = {
        name: [it.get_secret_value() for _, it in peer if isinstance(it, SecretStr)]
        for name, peer in config.destinations.items()
    }
    return json.loads(to_json(found).decode().replace(f"{folder}/", ""))


@contextmanager
def on_loopback(folder, pacs_title="PACS"):
    """The folder's service, with stand-ins as its only peers, and the files that each receives."""
    received, peers = {"pacs": [], "research": []}, {}
    with ExitStack() as stack:
        for name, files in received.items():
            title = pacs_title if name == "pacs" else "PACS"
            listener = stack.enter_context(closing(Listener(title, ("127.0.0.1", 0), files.append)))
            address = {"ae_title": "PACS", "host": "127.0.0.1", "port": listener.port}
            peers[name] = DicomDestination(**address, picture=name == "pacs")
        config = SiteConfig.load(folder / "site.yaml", listen="127.0.0.1", port=0)
        alone = {"routes": config.routes[:1], "archive": None, "cluster": None}
        with running(config.model_copy(update=alone | {"destinations": peers})) as service:
            yield service, received


def send(service, datasets):
    peer = service.address.model_copy(update={"ae_title": "PHANTOM"})
    with association_with(peer, "SCANNER", [it.SOPClassUID for it in datasets]) as association:
        for dataset in datasets:
            store(association, dataset)


def settle(site, *states, reports, to=("pacs", "research")):
    """Waits until the studies' chains are in these states, and so many reports are delivered."""
    deadline = time.monotonic() + 120
    while True:
        idle = not site.spool.incoming()
        studies = sorted({it.study_id for it in worklist(site)})
        chains = [chain for it in studies for chain in study_view(site, it).chains]
        issued = [it for chain in chains for it in chain.reports]
        drawn = all(chain.reports[-1].has_picture for chain in chains if chain.reports)
        deliveries = [it for report in issued for it in report.deliveries]
        sent = all(it.delivered_at for it in deliveries if it.destination in to)
        found = (tuple(it.state for it in chains), len(issued), sent)
        if idle and drawn and found == (states, reports, True):
            return
        assert time.monotonic() < deadline, found
        time.sleep(0.05)


def _train(recipe, number, scratch):
    rows = []
    for seed in range(24 * number, 24 * number + 24):
        write_study(phantom_study(seed, positive=seed % 2 == 1, grid=GRID), scratch / str(seed))
        outcome = int((seed % 2 == 1) != (seed % 7 == 0))
        rows.append([seed, seed, outcome, f"T{1 + outcome + seed % 3}"])
    write_csv(cohort := scratch / "cohort.csv", ["id", "path", "outcome", "t_stage"], rows)
    options = [f"--cohort={cohort}", f"--version={number}", f"--out={scratch / f'v{number}'}"]
    assert main(["train", str(recipe), *options]) == 0
    return scratch / f"v{number}" / "model"


def _fill(folder, source, scratch):
    first, second = (_train(source / "tools" / f"{MODEL}.yaml", it, scratch) for it in (1, 2))
    shutil.copytree(first, folder / "bundle")
    shutil.copy(HERE / "site.yaml", folder)
    (folder / "rules.yaml").write_text(RULES)
    (folder / "clinical").mkdir()
    assert SiteConfig.load(folder / "site.yaml").model_fields_set == set(SiteConfig.model_fields)

    def study(seed, reading=0):
        return phantom_study(seed, grid=GRID, reading=reading, PatientName=f"Phäntom^{seed}")

    scored, (*images, late) = study(101), study(102)
    # The PACS rejects its calls, so a report and its picture stay in the outbox.
    with on_loopback(folder, pacs_title="RENAMED") as (service, _):
        site = service.site
        password = add_user(site, "admin", USER, UserRole.PHYSICIST, temporary=False)
        token = create_token(site, "admin", USER, "Tumour board", days=3650)
        install(site, USER, second)
        shadow(site, USER, MODEL, "2")
        for it, stage in ((scored[0], "T2"), (late, "T3")):
            give_values(site, USER, StudyKey(it.PatientID, it.StudyInstanceUID), {"T stage": stage})
        send(service, scored + images)
        settle(site, "scored", "scored", "waiting", "waiting", reports=1, to=["research"])
        columns = ["patient id", "accession number", "outcome"]
        write_csv(scratch / "outcomes.csv", columns, [["PHANTOM-101", "P101", 1]])
        import_outcomes(site, USER, MODEL, scratch / "outcomes.csv")
    site.spool.store(write_study([late], scratch / "late")[0].read_bytes())

    # What the test sends is kept too, since a later release may draw other phantoms.
    write_study(scored, folder / "sent")
    write_study(study(101, reading=1)[-1:], folder / "next")
    write_study([*scored[:-1], study(101, reading=1)[-1]], scratch / "next")
    write_study([*images, late], scratch / "late")
    probabilities = {}
    for name, stage in (("next", "T2"), ("late", "T3")):
        words = [folder / "bundle", scratch / name, f"--set=t_stage={stage}", f"--out={scratch}"]
        assert main(["score", *map(str, words)]) == 0
        probabilities[name] = json.loads((scratch / "result.json").read_text())[0]["probability"]
    expected = {"password": password, "token": token, "made_at": time.time()}
    expected |= {"probabilities": probabilities, "contents": contents(folder)}
    (folder / "expected.json").write_text(json.dumps(expected, indent=1))


def _ownerless(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def _write(scratch):
    assert Path(radscore.__file__).is_relative_to(scratch)
    (folder := scratch / "site").mkdir()
    _fill(folder, scratch / "source", scratch)
    files = (it for it in folder.rglob("*") if it.is_file())
    assert [it for it in files if bytes(scratch) in it.read_bytes()] == []
    with tarfile.open(HERE / f"{version('radscore')}.tar.xz", "x:xz") as archive:
        archive.add(folder, ".", filter=_ownerless)


def _run_as(commit):
    with tempfile.TemporaryDirectory() as scratch:
        source, installed = Path(scratch, "source"), Path(scratch, "installed")
        export = ["git", "archive", f"--output={source}.tar", commit]
        subprocess.run(export, cwd=HERE.parents[1], check=True)
        shutil.unpack_archive(f"{source}.tar", source)
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
        subprocess.run([*pip, "--no-build-isolation", "--target", installed, source], check=True)
        own = {"PYTHONPATH": str(installed), "RADSCORE_CACHE": f"{scratch}/cache"}
        command = [sys.executable, __file__, "--in", scratch]
        subprocess.run(command, env=os.environ | own, check=True)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--in", folder]:
            _write(Path(folder))
        case [commit]:
            _run_as(commit)
        case _:
            sys.exit(__doc__)
