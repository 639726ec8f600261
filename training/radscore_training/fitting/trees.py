"""Forests and boosted trees. They are fitted and served on the same float32 rounding of inputs."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import numpy_helper

from radscore.arrays import Floats
from radscore_training.cases import Rows
from radscore_training.fitting.scorers import Pair, Scorer, vote_log_odds
from radscore_training.graph import ML, Tensor, Values

_AT_MOST, _BELOW = 0, 1


@dataclass(frozen=True)
class Tree:
    """By node, the root first. A leaf has no left child, which is written as -1."""

    feature: Rows
    threshold: Floats
    left: Rows
    right: Rows
    value: Floats


def fit_forest(x: Floats, y: Floats, seed: int, trees: int, depth: int | None, leaf: int) -> Scorer:
    """Breiman's forest from scikit-learn's trees, whose own forest spends longer on upkeep."""
    import sklearn
    from sklearn.tree import DecisionTreeRegressor

    random = np.random.RandomState(seed)
    rounded = _rounded(x)
    grown = []
    with sklearn.config_context(skip_parameter_validation=True):
        for _ in range(trees):
            draws = np.bincount(random.randint(len(y), size=len(y)), minlength=len(y))
            # On outcomes of 0 and 1, squared error picks the same splits as Gini's index.
            tree = DecisionTreeRegressor(
                max_depth=depth, min_samples_leaf=leaf, max_features="sqrt", random_state=random
            )
            grown.append(tree.fit(rounded, y, draws.astype(float), check_input=False).tree_)

    def scores(x: Floats) -> Values:
        rounded = _rounded(x)
        return vote_log_odds(sum(tree.predict(rounded).ravel() for tree in grown) / trees)

    def graph(x: Tensor) -> Values:
        plain = [
            Tree(t.feature, t.threshold, t.children_left, t.children_right, t.value.ravel())
            for t in grown
        ]
        return vote_log_odds(_sum_of_trees(x, plain, _AT_MOST) / trees)

    return Pair(scores, graph)


def fit_xgboost(x: Floats, y: Floats, rounds: int, settings: dict[str, Any]) -> Scorer:
    import xgboost

    fixed = {"objective": "binary:logistic", "base_score": 0.5, "nthread": 1, "max_bin": 64}
    booster = xgboost.train(settings | fixed, xgboost.DMatrix(_rounded(x), y, nthread=1), rounds)
    trees = []
    for tree in json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"][
        "trees"
    ]:
        # A leaf's value stands where a branch has its threshold.
        numbers = np.array(tree["split_conditions"], np.float32).astype(float)
        features, left, right = (
            np.array(tree[key]) for key in ("split_indices", "left_children", "right_children")
        )
        trees.append(Tree(features, numbers, left, right, numbers))

    def scores(x: Floats) -> Values:
        # XGBoost finds the leaves; its own sum, in float32, would use up most of our tolerance.
        leaves = booster.predict(xgboost.DMatrix(_rounded(x), nthread=1), pred_leaf=True)
        by_tree = leaves.reshape(len(x), -1).astype(int).T
        return sum(tree.value[leaf] for tree, leaf in zip(trees, by_tree, strict=True))

    return Pair(scores, lambda x: _sum_of_trees(x, trees, _BELOW))


def fit_lightgbm(x: Floats, y: Floats, rounds: int, settings: dict[str, Any]) -> Scorer:
    import lightgbm

    fixed = {
        "objective": "binary",
        "num_threads": 1,
        "deterministic": True,
        "force_col_wise": True,
        "feature_pre_filter": False,
        "use_missing": False,
        "verbosity": -1,
    }
    booster = lightgbm.train(settings | fixed, lightgbm.Dataset(_rounded(x), y), rounds)

    def scores(x: Floats) -> Floats:
        return np.asarray(booster.predict(_rounded(x), raw_score=True, num_threads=1))

    def graph(x: Tensor) -> Values:
        roots = [tree["tree_structure"] for tree in booster.dump_model()["tree_info"]]
        return _sum_of_trees(x, [_lightgbm_tree(root) for root in roots], _AT_MOST)

    return Pair(scores, graph)


def _lightgbm_tree(root: dict[str, Any]) -> Tree:
    nodes = list(_descendants(root))
    place = {id(node): index for index, node in enumerate(nodes)}
    return Tree(
        feature=np.array([node.get("split_feature", 0) for node in nodes]),
        threshold=np.array([node.get("threshold", 0) for node in nodes], float),
        left=np.array([place.get(id(node.get("left_child")), -1) for node in nodes]),
        right=np.array([place.get(id(node.get("right_child")), -1) for node in nodes]),
        value=np.array([node.get("leaf_value", 0) for node in nodes], float),
    )


def _descendants(node: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield node
    if "left_child" in node:
        yield from _descendants(node["left_child"])
        yield from _descendants(node["right_child"])


def _rounded(x: Floats) -> Values:
    return np.ascontiguousarray(x, np.float32)


def _sum_of_trees(x: Tensor, trees: Sequence[Tree], mode: int) -> Values:
    # ONNX has no tree without a branch, so those are added as a constant.
    constant = sum(float(tree.value[0]) for tree in trees if tree.left[0] < 0)
    trees = [tree for tree in trees if tree.left[0] >= 0]
    if not trees:
        return (x * 0).sum(axis=1) + constant
    roots = np.cumsum([0, *(len(tree.left) for tree in trees[:-1])])
    offsets = np.repeat(roots, [len(tree.left) for tree in trees])
    feature, threshold, left, right, value = (
        np.concatenate([getattr(tree, part) for tree in trees])
        for part in ("feature", "threshold", "left", "right", "value")
    )
    leaf = left < 0
    # Branches and leaves are numbered apart.
    number = np.where(leaf, np.cumsum(leaf), np.cumsum(~leaf)) - 1
    left, right = (left + offsets)[~leaf], (right + offsets)[~leaf]
    total = x.graph.node(
        "TreeEnsemble",
        x.astype(np.float32).astype(np.float64),
        domain=ML,
        n_targets=1,
        tree_roots=number[roots].tolist(),
        nodes_featureids=feature[~leaf].tolist(),
        nodes_splits=numpy_helper.from_array(threshold[~leaf]),
        nodes_modes=numpy_helper.from_array(np.full(len(left), mode, np.uint8)),
        nodes_truenodeids=number[left].tolist(),
        nodes_trueleafs=leaf[left].astype(int).tolist(),
        nodes_falsenodeids=number[right].tolist(),
        nodes_falseleafs=leaf[right].astype(int).tolist(),
        leaf_targetids=[0] * int(leaf.sum()),
        leaf_weights=numpy_helper.from_array(value[leaf]),
    )
    return total.sum(axis=1) + constant
