"""Every recipe's cross-validated AUC on a real table with shuffled outcomes: it should be 0.5.

python benchmarks/training_leak.py [SHUFFLES [RECIPE ...]]
"""

import sys
from dataclasses import replace

import numpy as np
from real_data import data

from radscore.model.recipe import BUILT_IN, Recipe, load_recipe
from radscore.model.roc import auc
from radscore_training.loading.sources import Source
from radscore_training.options import Options
from radscore_training.study import read_source, run_evaluation


def shuffled_auc(recipe: Recipe, source: Source, seed: int) -> float:
    # Shuffling the rows of features against the table is to shuffle the outcomes.
    values = np.random.default_rng(seed).permutation(source.values)
    scored, _ = run_evaluation(recipe, replace(source, values=values), Options(seed=seed))
    return auc(scored.cases.outcomes, scored.predictions.probabilities["Fusion"])


def main(shuffles: str = "8", *names: str) -> None:
    table = data("feature-tables") / "Song2020.csv"
    print("| Recipe | Mean AUC | Standard error |\n|---|---|---|")
    for name in names or sorted(path.stem for path in BUILT_IN.glob("*.yaml")):
        recipe = load_recipe(name)
        source = read_source(recipe, Options(), None, table)
        aucs = [shuffled_auc(recipe, source, seed) for seed in range(int(shuffles))]
        error = np.std(aucs, ddof=1) / np.sqrt(len(aucs))
        print(f"| {name} | {np.mean(aucs):.3f} | {error:.3f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
