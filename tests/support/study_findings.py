"""The findings of a small made-up study, with every part that a report can show."""

import numpy as np
from scipy.special import expit

from radscore.model.roc import youden_threshold
from radscore_training.report import findings as f
from radscore_training.statistics.logistic import fit_logistic

STAGES = ("I", "II", "III")
FEATURES = [
    f"T2FS_wavelet-{band}_glszm_SmallAreaLowGrayLevelEmphasis"
    for band in ("LLH", "LHL", "LHH", "HLL", "HLH", "HHL")
]
WEIGHTS = np.array([0.9, -0.6, 0.4, 0.3, -0.2, 0.1])


def scored_split(outcomes, probabilities, role="validation", name="Validation", **parts):
    probabilities = {"Fusion": np.asarray(probabilities, float)}
    return f.Split(name, role, np.asarray(outcomes, float), probabilities, **parts)


def bare_findings(*splits, **parts):
    return f.Findings("study", "Ki-67", "Fusion", splits, {"Fusion": 0.5}, **parts)


def full_findings(seed=0, sizes=(200, 90, 70)):
    random, total = np.random.default_rng(seed), sum(sizes)
    x = random.normal(size=(total, 6)) + 0.5 * random.normal(size=(total, 1))
    volume, stage = np.exp(random.normal(3, 0.5, total)), random.integers(3, size=total)
    design = np.column_stack([x @ WEIGHTS, volume, stage == 1, stage == 2])
    y = (random.random(total) < expit(design @ [1, 0.04, 0.5, 1.2] - 1.6)).astype(float)
    train, *held_out = np.split(np.arange(total), np.cumsum(sizes)[:-1])
    inputs = {"Fusion": design, "Radiomics": design[:, :1], "Clinical": design[:, 1:]}
    inputs |= {"T2FS alone": x[:, :3], "T1C alone": x[:, 3:]}
    fits = {name: fit_logistic(values[train], y[train]) for name, values in inputs.items()}
    risks = {name: fit.probabilities(inputs[name]) for name, fit in fits.items()}

    def split(name, role, rows):
        stages = [STAGES[level] for level in stage[rows]]
        return f.Split(
            name,
            role,
            y[rows],
            {model: values[rows] for model, values in risks.items()},
            rad_scores=design[rows, 0],
            variables={"Volume (ml)": volume[rows], "Stage": stages},
            subgroups={"Stage": stages},
        )

    terms = [f.Term("Rad-score"), f.Term("Volume", unit="ml"), f.Term("Stage", STAGES)]
    effects = (design[train] - design[train].mean(axis=0)) * fits["Fusion"].coefficients
    penalties = np.geomspace(1, 0.01, 30)
    path = np.sign(WEIGHTS) * np.maximum(abs(WEIGHTS) - penalties[:, None], 0)
    return f.Findings(
        name="study",
        version="1",
        population="Adults with a made-up tumour",
        outcome="Ki-67",
        positive="high Ki-67",
        negative="low Ki-67",
        main_model="Fusion",
        splits=[
            split("Training", "training", train),
            split("Validation", "validation", held_out[0]),
            split("External", "external", held_out[1]),
        ],
        thresholds={name: youden_threshold(y[train], p[train]) for name, p in risks.items()},
        partial_models=["T2FS alone", "T1C alone"],
        left_out=[("007", "no outcome")],
        methods=["Features were selected by LASSO."],
        notes=["The cohort has no readings by a second reader."],
        stages=[f.Stage("All features", 851), f.Stage("LASSO", 6)],
        iccs={"Same reader": random.beta(6, 1, 851)},
        icc_threshold=0.75,
        lasso=f.LassoPath(penalties, path, 0.15, 1 + np.log(penalties / 0.15) ** 2 / 20),
        signature=f.Signature(
            FEATURES, x[train], WEIGHTS, 0.0, np.zeros(6), np.ones(6), ["T2FS"] * 4 + ["T1C"] * 2
        ),
        candidates=[
            f.Candidate(name, random.uniform(0.7, 0.9, 5), name == "SVM", "C = 1")
            for name in ("SVM", "KNN", "Random forest")
        ],
        regressions=[
            f.Regression("Clinical", terms[1:], design[train, 1:], y[train], fits["Clinical"]),
            f.Regression("Fusion", terms, design[train], y[train], fits["Fusion"]),
        ],
        contributions=[
            f.Contributions(
                "Fusion",
                [term.name for term in terms],
                np.column_stack([design[:, :2], stage])[train],
                np.column_stack([effects[:, :2], effects[:, 2:].sum(axis=1)]),
                float(fits["Fusion"].logits(design[train]).mean()),
                "log-odds",
                levels={"Stage": STAGES},
            ),
            f.Contributions("the Rad-score", FEATURES, x, x * WEIGHTS, 0.0, "Rad-score"),
        ],
        learning_curve=f.LearningCurve(
            np.array([40, 80, 160.0]),
            random.uniform(0.85, 0.9, (3, 5)),
            random.uniform(0.7, 0.85, (3, 5)),
        ),
    )
