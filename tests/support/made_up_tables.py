"""Feature tables with a known signal, and short ways to train on them."""

import csv

import numpy as np
import yaml

from radscore.cli.main import main
from radscore.model.recipe import load_recipe
from radscore_training.options import Options
from radscore_training.study import read_source, run_study

PAPERS = (
    "hnscc-ki67",
    "meningioma-ki67",
    "npc-node-response",
    "gist-ki67",
    "cervical-node-metastasis",
)


def made_up_table(cases=80, features=30, signal=1.2, seed=0):
    """Columns by name. The first three features carry the signal; scales differ widely."""
    random = np.random.default_rng(seed)
    outcomes = random.permutation(np.arange(cases) % 5 < 2).astype(int)
    values = random.normal(size=(cases, features))
    values[:, :3] += signal * outcomes[:, None]
    values = (values + 5) * 10.0 ** (np.arange(features) % 5 + 0.3)
    table = {"id": [f"{case + 1:04}" for case in range(cases)], "outcome": outcomes.tolist()}
    return table | {f"original_glcm_F{n}": values[:, n].tolist() for n in range(features)}


def with_clinical(table, seed=0):
    random = np.random.default_rng(seed + 1)
    outcomes = np.array(table["outcome"])
    stage = np.clip((random.normal(0.6, 0.8, len(outcomes)) + outcomes).round(), 0, 2).astype(int)
    return table | {
        "age": (random.normal(55, 8, len(outcomes)) + 8 * outcomes).round().tolist(),
        "stage": np.array(["I", "II", "III"])[stage].tolist(),
    }


def write_table(table, path):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([list(table), *zip(*table.values(), strict=True)])
    return path


def read_columns(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        header, *rows = csv.reader(file)
    return dict(zip(header, map(list, zip(*rows, strict=True)), strict=True))


def write_recipe(path, **parts):
    path.write_text(yaml.safe_dump({"name": "trial", **parts}, sort_keys=False))
    return path


def study_of(recipe, table, folder, **options):
    """Fits and validates, without the bundle and the report."""
    recipe, options = load_recipe(recipe), Options(**options)
    path = write_table(table, folder / "table.csv") if isinstance(table, dict) else table
    return run_study(recipe, read_source(recipe, options, None, path), options)


def bundle_of(study, folder):
    from radscore.model.bundle import open_bundle
    from radscore_training.export.bundle import Naming, write_bundle

    write_bundle(study, Naming(), [], folder)
    return open_bundle(folder)


def run(*arguments):
    return main([str(argument) for argument in arguments])
