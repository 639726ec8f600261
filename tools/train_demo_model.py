"""Trains the demo's model on phantoms, and puts it under models/. Run it as 'make demo-model'."""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

from radscore.cli.main import main
from radscore.phantom.study import phantom_study, write_study
from radscore.tables.write import write_csv

RECIPE = Path(__file__).with_name("phantom-demo.yaml")
BUNDLE = Path(__file__).parents[1] / "models" / "phantom-demo" / "1"
CASES = 120
# Outcomes that disagree with the planted texture keep the probabilities away from 0 and 1.
MISLABELLED = 0.15
# The chances of T1 to T4, without and with the outcome.
STAGES = ((0.4, 0.3, 0.2, 0.1), (0.1, 0.2, 0.3, 0.4))


def write_cohort(folder: Path) -> Path:
    random = np.random.default_rng(0)
    rows = []
    for seed in range(CASES):
        textured = bool(seed % 2)
        write_study(phantom_study(seed, positive=textured), folder / str(seed))
        outcome = int(textured != (random.random() < MISLABELLED))
        rows.append([seed, seed, outcome, f"T{1 + random.choice(4, p=STAGES[outcome])}"])
    write_csv(folder / "cohort.csv", ["id", "path", "outcome", "t_stage"], rows)
    return folder / "cohort.csv"


def train() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch) / "out"
        cohort = write_cohort(Path(scratch))
        status = main(
            ["train", str(RECIPE), f"--cohort={cohort}", f"--version={BUNDLE.name}", f"--out={out}"]
        )
        if status == 0:
            shutil.rmtree(BUNDLE, ignore_errors=True)
            shutil.copytree(out / "model", BUNDLE)
    return status


if __name__ == "__main__":
    sys.exit(train())
