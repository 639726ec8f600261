"""Times a physicist's commands, at the usual size and at ten times it.

Usage: python benchmarks/commands.py [start] [images] [cohorts] [tables] [recipes[:NAME]]

Each is a new process, with an empty step cache unless the row says otherwise. Its memory includes
that of its workers.
"""

import fnmatch
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from inputs import PAPERS, any_size_model, phantoms, write_table
from measure import RADSCORE, Cost, command
from parts import Row, by_job, run_parts
from real_data import data

from radscore.tables.read import read_table
from radscore.tables.write import write_csv


def radscore(scratch: Path, *words: object, runs: int = 1, cold: bool = True) -> Cost:
    costs = []
    for _ in range(runs):
        for old in ("out", "cache")[: 1 + cold]:
            shutil.rmtree(scratch / old, ignore_errors=True)
        costs.append(command([RADSCORE, *words], {"RADSCORE_CACHE": str(scratch / "cache")}))
    return min(costs)


def start(scratch: Path) -> Iterator[Row]:
    yield "`--help`", radscore(scratch, "--help", runs=5)
    yield "`init`", radscore(scratch, "init", scratch / "site.yaml")
    yield "`demo --once`", radscore(scratch, "demo", "--once", runs=2)


def images(scratch: Path) -> Iterator[Row]:
    model, out = any_size_model(scratch), f"--out={scratch / 'out'}"
    for title, words in {
        "`inspect`, 2 million voxels": ["inspect"],
        "`inspect --picture`": ["inspect", f"--picture={scratch / 'contours.png'}"],
        "`score`, with its picture": ["score", model, out],
    }.items():
        yield title, *(radscore(scratch, *words, it, runs=2) for it in phantoms(scratch))
    made_up = phantoms(scratch, finer=True, sequences=("CT-VENOUS",), mask="rtstruct")
    for title, folders in {
        "`extract`, a real CT and RTSTRUCT": [data("sarcoma-ct-mr") / "dicom/CT"],
        "`extract`, CT and RTSTRUCT of 2 million voxels": made_up,
    }.items():
        pairs = ((it / "image", it / "mask") for it in folders)
        yield title, *(radscore(scratch, "extract", *it, runs=2) for it in pairs)


def write_cohort(folder: Path, copies: int) -> Path:
    """Each copy of a patient has another ID, another's outcome, and one other voxel in a slice."""
    source, rows = data("sarcoma-cohort"), []
    labels = read_table(source / "labels.csv")
    for copy in range(copies):
        outcomes = np.roll(labels.text("lung_metastasis"), copy)
        for patient, outcome in zip(labels.text("patient_id"), outcomes, strict=True):
            # As long as the ID that it replaces, so that the files stay valid.
            name = f"{copy:03}{patient[3:]}"
            (folder / name).mkdir(parents=True)
            for number, path in enumerate(sorted((source / "dicom" / patient).rglob("*.dcm"))):
                content = bytearray(path.read_bytes().replace(patient.encode(), name.encode()))
                if path.parent.name == "image":
                    content[-2] ^= copy
                (folder / name / f"{number}.dcm").write_bytes(content)
            rows.append((name, name, outcome))
    write_csv(folder / "cohort.csv", ["id", "path", "outcome"], rows)
    return folder / "cohort.csv"


@by_job
def cohorts(scratch: Path, scale: int) -> Iterator[tuple[str, Cost]]:
    cohort = f"--cohort={write_cohort(scratch / f'cohort-{scale}', scale)}"
    table, study = scratch / f"table-{scale}.csv", scratch / f"study-{scale}"
    extract = ("extract", cohort, "--recipe=auto", f"--out={table}")
    yield "`extract --cohort`, 51 real patients", radscore(scratch, *extract)
    assert len(read_table(table).text("id")) == 51 * scale, "a case was left out"
    for title, words in {
        "The same again": extract,
        "`train auto --cohort`": ("train", "auto", cohort, f"--out={study}"),
        "`validate --cohort`": ("validate", study / "model", cohort, f"--out={scratch / 'out'}"),
    }.items():
        yield f"{title}, with the cache kept", radscore(scratch, *words, cold=False)


@by_job
def tables(scratch: Path, scale: int) -> Iterator[tuple[str, Cost]]:
    table, study = scratch / "made-up.csv", scratch / f"auto-{scale}"
    size, features = write_table("auto", scale, table), f"--features={table}"
    for title, (*words, out) in {
        f"`train auto` with its report, {size}": ("train", "auto", study),
        "`evaluate auto`, the same table": ("evaluate", "auto", scratch / "folds.csv"),
        "`validate --features`, the same table": ("validate", study / "model", scratch / "out"),
    }.items():
        yield title, radscore(scratch, *words, features, f"--out={out}")


@by_job
def recipes(scratch: Path, scale: int, pattern: str = "*") -> Iterator[tuple[str, Cost]]:
    table = scratch / "made-up.csv"
    where = (f"--features={table}", f"--out={scratch / 'out'}")
    for name in fnmatch.filter([it for it in PAPERS if it != "auto"], pattern):
        size = write_table(name, scale, table)
        cost = radscore(scratch, "train", name, *where)
        yield f"`train {name}` with its report, {size}", cost
        if name == "gist-ki67":
            cost = radscore(scratch, "validate", name, *where)
            yield f"`validate {name}`, its published formula", cost


if __name__ == "__main__":
    run_parts(start, images, cohorts, tables, recipes)
