"""The hnscc recipe on 351 cases by 3,376 features, against the same procedure in scikit-learn.

    python benchmarks/training.py

Each run is a new process that reads the same CSV file and may use every core. scikit-learn only
fits and validates, so radscore is timed doing that, and also as the whole command, with its bundle
and report. scikit-learn shares each fold's selection between classifiers as radscore does, and
tries 25 LASSO penalties where radscore has 100.
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from measure import command

CASES, PER_IMAGE, EXTERNAL = 351, 1688, 71
IMAGES = ("t2fs", "t1c")


def write_table(path: Path) -> None:
    """Skewed features in correlated families, as radiomics has them, with a moderate signal."""
    from radscore.tables.write import write_csv

    random = np.random.default_rng(0)
    causes = random.normal(size=(CASES, 60))
    width = 2 * PER_IMAGE
    values = causes[:, random.integers(0, 60, width)] + causes[:, random.integers(0, 60, width)] / 2
    values += random.normal(size=(CASES, width)) * random.uniform(0.1, 1, width)
    values = np.exp(values / 3) * 10 ** random.uniform(-1, 4, width)
    flags = random.integers(0, 2, (CASES, 4))
    logits = causes[:, :6] @ [1.2, -1, 0.8, 0.6, -0.5, 0.4] + flags[:, 2:] @ [1.2, 1] - 1.3
    columns = {
        "id": range(CASES),
        "outcome": (random.logistic(size=CASES) < logits).astype(int),
        "centre": ["B"] * EXTERNAL + ["A"] * (CASES - EXTERNAL),
        "age": random.integers(35, 85, CASES),
        "sex": np.array(["female", "male"])[flags[:, 0]],
        "smoking": np.array(["no", "yes"])[flags[:, 1]],
        "t_stage": np.array(["T1-T2", "T3-T4"])[flags[:, 2]],
        "node_status": np.array(["negative", "positive"])[flags[:, 3]],
    }
    names = [f"{image}_original_glcm_F{n}" for image in IMAGES for n in range(PER_IMAGE)]
    write_csv(path, [*columns, *names], zip(*columns.values(), *values.T, strict=True))


def plain_classifiers() -> list[Any]:
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.naive_bayes import GaussianNB
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.svm import SVC
    from xgboost import XGBClassifier

    return [
        *(LogisticRegression(C=c) for c in (0.1, 1, 10)),
        *(LinearDiscriminantAnalysis(solver="lsqr", shrinkage=s) for s in (0.5, 0.1, 0)),
        *(SVC(C=c, gamma=g, class_weight="balanced") for c in (0.1, 1, 10) for g in (0.1, 0.3, 1)),
        GaussianNB(),
        *(KNeighborsClassifier(k) for k in (15, 9, 5)),
        *(RandomForestClassifier(100, max_depth=depth, random_state=0) for depth in (3, 6)),
        *(
            XGBClassifier(max_depth=depth, learning_rate=rate, subsample=0.8, n_jobs=1)
            for depth in (2, 4)
            for rate in (0.03, 0.1)
        ),
    ]


def plain_fold(
    x: np.ndarray, y: np.ndarray, train: np.ndarray, held_x: np.ndarray, classifiers: list[Any]
) -> list[np.ndarray]:
    """Selects once, and gives each classifier's scores of the held-out rows."""
    import warnings

    from sklearn.base import clone
    from sklearn.feature_selection import SelectFpr, SelectFromModel, VarianceThreshold
    from sklearn.linear_model import LogisticRegressionCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    warnings.simplefilter("ignore")
    screen = make_pipeline(VarianceThreshold(0.8), StandardScaler(), SelectFpr(alpha=0.05))
    z, y = screen.fit_transform(x[train], y[train]), y[train]
    strengths = np.geomspace(1, 100, 25) / np.abs((y - y.mean()) @ z).max()
    lasso = LogisticRegressionCV(
        Cs=strengths, cv=10, l1_ratios=[1], solver="liblinear", scoring="neg_log_loss"
    )
    select = SelectFromModel(lasso, threshold=1e-9).fit(z, y)
    z, held = select.transform(z), select.transform(screen.transform(held_x))
    scores = []
    for classifier in map(clone, classifiers):
        if isinstance(classifier, SVC):
            classifier.set_params(gamma=classifier.gamma / z.shape[1])
            scores.append(classifier.fit(z, y).decision_function(held))
        else:
            scores.append(classifier.fit(z, y).predict_proba(held)[:, 1])
    return scores


def plain_signature(
    x: np.ndarray, y: np.ndarray, train: np.ndarray, held: np.ndarray, classifiers: list[Any]
) -> tuple[Any, np.ndarray, np.ndarray]:
    from joblib import Parallel, delayed
    from sklearn.metrics import roc_auc_score
    from sklearn.model_selection import StratifiedKFold

    folds = list(StratifiedKFold(5, shuffle=True, random_state=0).split(train, y[train]))
    by_fold = Parallel(n_jobs=-1)(
        delayed(plain_fold)(x, y, train[a], x[train[b]], classifiers) for a, b in folds
    )
    aucs = [
        [roc_auc_score(y[train[b]], scores) for scores in fold]
        for (_, b), fold in zip(folds, by_fold, strict=True)
    ]
    best = np.mean(aucs, axis=0).argmax()
    cross_fitted = np.empty(len(train))
    for (_, b), fold in zip(folds, by_fold, strict=True):
        cross_fitted[b] = fold[best]
    final = plain_fold(x, y, train, x[held], [classifiers[best]])[0]
    return classifiers[best], cross_fitted, final


def plain_scikit_learn(path: str) -> None:
    import csv

    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import roc_auc_score
    from sklearn.model_selection import train_test_split

    with Path(path).open(newline="") as file:
        rows = list(csv.reader(file))[1:]
    y, x = np.array([int(row[1]) for row in rows]), np.array([row[8:] for row in rows], float)
    flags = np.array([[row[6] == "T3-T4", row[7] == "positive"] for row in rows])
    main = np.arange(EXTERNAL, CASES)
    train, held = train_test_split(main, test_size=0.3, stratify=y[main], random_state=0)
    classifiers = plain_classifiers()
    winner, cross_fitted, final = plain_signature(x, y, train, held, classifiers)
    for part in np.hsplit(x, len(IMAGES)):
        plain_signature(part, y, train, held, [c for c in classifiers if type(c) is type(winner)])
    fusion = LogisticRegression(C=np.inf).fit(
        np.column_stack([cross_fitted, flags[train]]), y[train]
    )
    fused = fusion.decision_function(np.column_stack([final, flags[held]]))
    print(f"AUC {roc_auc_score(y[held], fused):.3f}")


def radscore_fitting(path: str) -> None:
    from radscore.model.recipe import load_recipe
    from radscore.model.roc import auc
    from radscore_training.options import Options
    from radscore_training.study import read_source, run_study

    recipe, options = load_recipe("hnscc-ki67"), Options()
    held = run_study(recipe, read_source(recipe, options, None, Path(path)), options).validated[0]
    print(f"AUC {auc(held.cases.outcomes, held.predictions.probabilities['Fusion']):.3f}")


def timed(*line: object) -> tuple[float, float, str]:
    """Seconds, the peak memory in MB with any workers', and the AUC that it printed."""
    cost = command(line)
    return cost.seconds, cost.megabytes, cost.said.split("AUC ")[1][:5]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "table.csv")
        write_table(table)
        train = [sys.executable, "-m", "radscore.cli", "train", "hnscc-ki67", "--features", table]
        # The first run of a new installation compiles the LASSO.
        timed(sys.executable, __file__, "radscore", table)
        ours, theirs = (timed(sys.executable, __file__, side, table) for side in SIDES)
        whole = timed(*train, "--out", Path(folder, "study"))
    print("| | Seconds | Peak MB | Validation AUC |\n|---|---|---|---|")
    for name, (seconds, memory, auc) in {
        "scikit-learn, fitting and validating": theirs,
        "radscore, fitting and validating": ours,
        "radscore train, with bundle and report too": whole,
    }.items():
        print(f"| {name} | {seconds:.1f} | {memory:.0f} | {auc} |")
    print(
        f"\nradscore is {theirs[0] / ours[0]:.1f} times as fast at the same work, and "
        f"{theirs[0] / whole[0]:.1f} times with its bundle and report."
    )


SIDES = {"radscore": radscore_fitting, "scikit-learn": plain_scikit_learn}


if __name__ == "__main__":
    SIDES[sys.argv[1]](sys.argv[2]) if sys.argv[1:] else main()
