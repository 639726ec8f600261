"""`auto` against the usual ANOVA, LASSO and SVM chain, on public radiomics tables.

    python benchmarks/training_auto.py [FOLDER [TABLE ...]]

FOLDER holds other CSV files with the columns ID and Target. Both methods get the same five folds.
"""

import csv
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from real_data import data
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_selection import SelectFromModel, SelectKBest, VarianceThreshold
from sklearn.linear_model import LassoCV
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from radscore.cli.main import main as radscore
from radscore.tables.read import read_table

Folds = list[tuple[np.ndarray, np.ndarray]]
# These five played no part in choosing auto's settings.
HELD_BACK = {"Fusco2022", "LNDb", "WORC-CRLM", "WORC-Lipo", "Zhang2024B"}


class SomeFromModel(SelectFromModel):
    """Keeps every feature if the LASSO keeps none."""

    def _get_support_mask(self) -> np.ndarray:
        mask = super()._get_support_mask()
        return mask if mask.any() else ~mask


def usual_chain(x: np.ndarray, y: np.ndarray, folds: Folds) -> np.ndarray:
    chain = make_pipeline(
        VarianceThreshold(),
        StandardScaler(),
        SelectKBest(k=50),
        SomeFromModel(LassoCV(alphas=30, eps=0.01, cv=5)),
        CalibratedClassifierCV(SVC(), ensemble=False),
    )
    return cross_val_predict(chain, x, y, cv=folds, method="predict_proba")[:, 1]


def auto(path: Path, folds: Folds) -> np.ndarray:
    number = {row: fold for fold, (_, held) in enumerate(folds) for row in held}
    with tempfile.TemporaryDirectory() as folder, path.open(newline="") as file:
        header, *rows = csv.reader(file)
        table, out = Path(folder, "table.csv"), Path(folder, "out.csv")
        with table.open("w", newline="") as copy:
            csv.writer(copy).writerows(
                [[*header, "fold"], *([*row, number[place]] for place, row in enumerate(rows))]
            )
        stdout, sys.stdout = sys.stdout, sys.stderr
        radscore(["evaluate", "auto", f"--features={table}", "--folds=fold", f"--out={out}"])
        sys.stdout = stdout
        return read_table(out).numbers("probability")


def measure(path: Path) -> np.ndarray:
    table = read_table(path)
    y = table.outcomes("Target")
    x = table.matrix([column for column in table.columns if column not in ("ID", "Target")])
    folds = list(StratifiedKFold(5, shuffle=True, random_state=0).split(x, y))
    figures = [
        (
            np.mean([roc_auc_score(y[held], found[held]) for _, held in folds]),
            roc_auc_score(y, found),
            brier_score_loss(y, found),
        )
        for found in (auto(path, folds), usual_chain(x, y, folds))
    ]
    return np.transpose(figures).ravel()


def main(folder: str | Path | None = None, *names: str) -> None:
    folder = folder or data("feature-tables")
    warnings.simplefilter("ignore")
    paths = [path for path in sorted(Path(folder).glob("*.csv")) if "clinical" not in path.name]
    results = {path.stem: measure(path) for path in paths if not names or path.stem in names}
    groups = {
        "Development": [name for name in results if name not in HELD_BACK],
        "Held back": [name for name in results if name in HELD_BACK],
        "WORC": [name for name in results if name.startswith("WORC")],
        "All": list(results),
    }
    means = {
        f"**{group} ({len(members)})**": np.mean([results[name] for name in members], axis=0)
        for group, members in groups.items()
        if members
    }
    print(
        "| Table | Mean fold AUC, auto | chain | Pooled AUC, auto | chain | Brier, auto | chain |"
    )
    print("|---|---|---|---|---|---|---|")
    for name, figures in (results | means).items():
        print(f"| {name} | {' | '.join(f'{figure:.3f}' for figure in figures)} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
