"""Times what has no peer, through the command line and Python, at the usual size and ten times it.

Usage: python benchmarks/interfaces.py [start] [images] [calls] [cohorts] [recipes]

Commands are new processes with an empty step cache. Their memory is the largest process's peak.
"""

import argparse
import fnmatch
import os
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from preprocessing import write_model
from reading import best
from real_data import data

import radscore
from features import ONE_MM, work, write_cases
from radscore.dicom.study import read_folder
from radscore.model.recipe import BUILT_IN, load_recipe
from radscore.phantom.study import phantom_study, write_study
from radscore.phantom.volumes import GRID
from radscore.pipeline.features import feature_columns
from radscore.pipeline.score import assess
from radscore.report.chain import Link
from radscore.report.pdf import build_pdf
from radscore.report.picture import build_picture
from radscore.report.sr import build_report, encode
from radscore.tables.read import read_table
from radscore.tables.write import write_csv
from radscore.volume import Grid

DEMO = BUILT_IN / "phantom-demo/1"
SCALES = (1, 10)
# Each paper's number of patients.
PAPERS = {
    "hnscc-ki67": 351,
    "meningioma-ki67": 306,
    "npc-node-response": 145,
    "gist-ki67": 149,
    "cervical-node-metastasis": 124,
    "auto": 200,
}


def command(scratch, *words, runs=2, cold=True):
    environment = os.environ | {"RADSCORE_CACHE": str(scratch / "cache")}
    line, results = [Path(sys.executable).with_name("radscore"), *words], []
    for _ in range(runs):
        for old in ("out", "cache")[: 1 + cold]:
            shutil.rmtree(scratch / old, ignore_errors=True)
        results += work("command", [line], environment)
    return "{seconds:.2f} s, {megabytes:,.0f} MB".format(**min(results, key=lambda r: r["seconds"]))


def call(function):
    return f"{best(function, repeats=3)[0] * 1000:,.0f} ms"


def phantoms(scratch):
    """A routine matrix, and the same lesion among ten times the voxels."""
    for scale in SCALES:
        if not (folder := scratch / f"phantom-{scale}").exists():
            size = np.round(np.array([256, 256, 30]) * scale ** (1 / 3)).astype(int)
            grid = Grid(tuple(size.tolist()), GRID.spacing, tuple((1 - size) / 2 * GRID.spacing))
            write_study(phantom_study(7, grid=grid), folder)
        yield folder


def any_size_model(scratch):
    """The demo's own would refuse these phantoms as unlike its training cohort."""
    manifest, folder = radscore.load_model(DEMO).manifest, scratch / "model"
    features = " ".join(manifest.features)
    return folder if folder.exists() else write_model(manifest.imaging, features, folder)


def start(scratch):
    where = f"--data-dir={scratch / 'data'}"
    yield "`--help`", command(scratch, "--help", runs=5), ""
    yield "`models install`", command(scratch, "models", "install", DEMO, where), ""
    yield "`jobs list`", command(scratch, "jobs", "list", where), ""
    yield "`demo --once`", command(scratch, "demo", "--once"), ""
    cells = []
    for rows in (1000 * scale for scale in SCALES):
        values = ((f"{rows}-{n}", f"A{rows}-{n}", "T2") for n in range(rows))
        write_csv(table := scratch / "values.csv", ["patient id", "accession", "T stage"], values)
        cells.append(command(scratch, "clinical", "import", table, where, runs=1))
    yield "`clinical import`, 1,000 rows", *cells


def images(scratch):
    folders, out = list(phantoms(scratch)), f"--out={scratch / 'out'}"
    yield "`inspect`, 2 million voxels", *(command(scratch, "inspect", it) for it in folders)
    score = ("score", any_size_model(scratch), out)
    yield "`score`, with its picture", *(command(scratch, *score, it) for it in folders)
    ct = data("sarcoma-ct-mr") / "dicom/CT"
    extract = ("extract", ct / "image", ct / "mask")
    yield "`extract`, a real CT and RTSTRUCT", command(scratch, *extract), ""


def calls(scratch):
    yield "`radscore.load_model`", call(lambda: radscore.load_model(DEMO)), ""
    model = radscore.load_model(any_size_model(scratch))
    found = [assess(model, read_folder(it)) for it in phantoms(scratch)]
    for title, build in {"SR": build_report, "Picture": build_picture, "PDF": build_pdf}.items():
        yield title, *(call(lambda it=it, build=build: encode(build(it, Link()))) for it in found)
    files = write_cases(scratch)["sarcoma"]
    for name in ("Gabor", "CoLlAGe"):
        cells = []
        for scale in SCALES:
            setting = ONE_MM | {"resampledPixelSpacing": [(10 / scale) ** (1 / 3)] * 3}
            params = {"setting": setting, "imageType": {name: {}}}
            cells.append(call(partial(radscore.extract, *files, params)))
        yield f"`radscore.extract`, {name}, 36,500 voxels", *cells


def cohorts(scratch):
    source, cohort = data("sarcoma-cohort"), scratch / "cohort.csv"
    labels = read_table(source / "labels.csv")
    cases = zip(labels.text("patient_id"), labels.text("lung_metastasis"), strict=True)
    rows = [(patient, source / "dicom" / patient, outcome) for patient, outcome in cases]
    write_csv(cohort, ["id", "path", "outcome"], rows)
    extract = ("extract", f"--cohort={cohort}", "--recipe=auto", f"--out={scratch / 'table.csv'}")
    yield "`extract --cohort`, 51 real patients", command(scratch, *extract, runs=1), ""
    yield "The same again, from the cache", command(scratch, *extract, cold=False), ""
    train = ("train", "auto", f"--cohort={cohort}", f"--out={scratch / 'out'}")
    yield "`train auto --cohort`, the same patients", command(scratch, *train, runs=1), ""
    model = (scratch / "out").rename(scratch / "study") / "model"
    validate = ("validate", model, f"--cohort={cohort}", f"--out={scratch / 'out'}")
    yield "`validate`, the same patients", command(scratch, *validate, runs=1), ""


def write_table(recipe, cases, path):
    """The recipe's own columns, in correlated families, with a moderate signal."""
    random, names = np.random.default_rng(1), feature_columns(recipe.imaging)
    causes = random.normal(size=(cases, 40))
    values = causes[:, random.integers(0, 40, len(names))] + random.normal(size=(cases, len(names)))
    values = np.exp(values / 3) * 10 ** random.uniform(0, 3, len(names))
    columns = {
        "id": range(cases),
        "outcome": (random.logistic(size=cases) < causes[:, :4].sum(axis=1)).astype(int),
        "date": np.datetime64("2015-01-01") + np.arange(cases),
        "skull_base": random.choice(["no", "yes"], cases),
    }
    for it in recipe.clinical:
        columns[it.name] = random.choice(it.levels or np.arange(20, 80), cases)
    write_csv(path, [*columns, *names], zip(*columns.values(), *values.T, strict=True))
    return len(names)


def recipes(scratch, pattern="*"):
    table, out = scratch / "made-up.csv", f"--out={scratch / 'out'}"
    for name in fnmatch.filter(PAPERS, pattern):
        cells = []
        for scale in SCALES:
            width = write_table(load_recipe(name), PAPERS[name] * scale, table)
            cells.append(command(scratch, "train", name, f"--features={table}", out, runs=1))
        yield f"`train {name}` with its report, {PAPERS[name]} x {width:,}", *cells


def main():
    parts = {part.__name__: part for part in (start, images, calls, cohorts, recipes)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=list(parts), help="also recipes:NAME")
    print("| Job | Usual size | Ten times |\n|---|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        for name, *options in (it.split(":") for it in parser.parse_args().parts):
            for row in parts[name](Path(scratch), *options):
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
