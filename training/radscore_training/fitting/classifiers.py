"""The classifiers that a recipe can name. Each class is one's settings, and fits it.

Their inputs are standardised. Libraries are imported when they are needed, as each takes a second.
"""

from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field, PositiveFloat

from radscore.arrays import Floats
from radscore.schema import Schema
from radscore_training.fitting import trees
from radscore_training.fitting.blend import fit_blend
from radscore_training.fitting.linear_svm import fit_linear_svm
from radscore_training.fitting.scorers import Linear, Neighbours, Pair, Scorer, tamed
from radscore_training.graph import Tensor, Values, squared_distances
from radscore_training.statistics.logistic import fit_firth, fit_logistic

Count = Annotated[int, Field(ge=1, le=5000)]
Share = Annotated[float, Field(gt=0, le=1)]


class Classifier(Schema):
    # The module that `fit` imports.
    library: ClassVar[str | None] = None

    def fit(self, x: Floats, y: Floats, seed: int) -> Scorer:
        raise NotImplementedError


class Logistic(Classifier):
    """By maximum likelihood or, where the classes separate, by Firth's method."""

    # The inverse of scikit-learn's C.
    ridge: float = Field(0.0, ge=0)

    def fit(self, x: Floats, y: Floats, seed: int) -> Linear:
        fit = fit_logistic(x, y, self.ridge)
        if fit.separated:
            fit = fit_firth(x, y)
        return Linear(fit.coefficients, fit.intercept, fit)


class Lda(Classifier):
    library = "sklearn.discriminant_analysis"
    shrinkage: float = Field(0.0, ge=0, le=1)

    def fit(self, x: Floats, y: Floats, seed: int) -> Scorer:
        from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

        lda = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=self.shrinkage).fit(x, y)
        return Linear(lda.coef_[0], float(lda.intercept_[0]))


class Svm(Classifier):
    library = "sklearn.svm"
    kernel: Literal["rbf", "linear"] = "rbf"
    c: PositiveFloat = 1.0
    # Divided by the number of inputs.
    gamma: PositiveFloat = 1.0

    def fit(self, x: Floats, y: Floats, seed: int) -> Scorer:
        if self.kernel == "linear":
            return fit_linear_svm(x, y, self.c)

        from sklearn.svm import SVC

        gamma = self.gamma / x.shape[1]
        svm = SVC(C=self.c, gamma=gamma, class_weight="balanced", max_iter=1_000_000).fit(x, y)

        def scores(x: Values) -> Values:
            likeness = np.exp(squared_distances(x, svm.support_vectors_) * -gamma)
            return likeness @ svm.dual_coef_[0] + svm.intercept_[0]

        return Pair(scores, scores)


class Knn(Classifier):
    neighbours: Count = 7

    def fit(self, x: Floats, y: Floats, seed: int) -> Scorer:
        return Neighbours(x, y, min(self.neighbours, max(len(y) // 2, 1)))


class NaiveBayes(Classifier):
    """Gaussian. Its log-odds count correlated inputs many times over, so they are tamed."""

    library = "sklearn.naive_bayes"
    # Added to every variance, as a share of the largest.
    smoothing: PositiveFloat = 1e-3

    def fit(self, x: Floats, y: Floats, seed: int) -> Scorer:
        from sklearn.naive_bayes import GaussianNB

        bayes = GaussianNB(var_smoothing=self.smoothing).fit(x, y)

        def scores(x: Floats) -> Values:
            return tamed(np.diff(bayes.predict_joint_log_proba(x))[:, 0])

        def log_density(x: Tensor, label: int) -> Values:
            offsets, variances = x - bayes.theta_[label], bayes.var_[label]
            constant = np.log(bayes.class_prior_[label]) - np.log(variances).sum() / 2
            return (offsets * offsets) @ (-0.5 / variances) + constant

        return Pair(scores, lambda x: tamed(log_density(x, 1) - log_density(x, 0)))


class Mlp(Classifier):
    """One hidden layer of rectified units."""

    library = "sklearn.neural_network"
    units: Count = 16
    alpha: PositiveFloat = 1.0

    def fit(self, x: Floats, y: Floats, seed: int) -> Scorer:
        from sklearn.neural_network import MLPClassifier

        net = MLPClassifier(
            (self.units,), solver="lbfgs", alpha=self.alpha, max_iter=100, random_state=seed
        ).fit(x, y)

        def logits(x: Values) -> Values:
            hidden = np.maximum(x @ net.coefs_[0] + net.intercepts_[0], 0)
            return hidden @ net.coefs_[1][:, 0] + net.intercepts_[1][0]

        return Pair(logits, logits)


class Forest(Classifier):
    library = "sklearn.tree"
    trees: Count = 200
    depth: Count | None = None
    leaf: Count = 1

    def fit(self, x: Floats, y: Floats, seed: int) -> Scorer:
        return trees.fit_forest(x, y, seed, self.trees, self.depth, self.leaf)


class Xgboost(Classifier):
    library = "xgboost"
    trees: Count = 100
    depth: int = Field(3, ge=1, le=12)
    rate: Share = 0.1
    subsample: Share = 0.8

    def fit(self, x: Floats, y: Floats, seed: int) -> Scorer:
        settings = {"max_depth": self.depth, "eta": self.rate, "subsample": self.subsample}
        return trees.fit_xgboost(x, y, self.trees, settings | {"seed": seed})


class Lightgbm(Classifier):
    library = "lightgbm"
    trees: Count = 100
    leaves: int = Field(7, ge=2, le=128)
    rate: Share = 0.05
    leaf: Count = 10

    def fit(self, x: Floats, y: Floats, seed: int) -> Scorer:
        settings = {"num_leaves": self.leaves, "eta": self.rate, "min_data_in_leaf": self.leaf}
        return trees.fit_lightgbm(x, y, self.trees, settings | {"seed": seed})


class Blend(Classifier):
    """For many more features than cases, with no selection and no tuning."""

    def fit(self, x: Floats, y: Floats, seed: int) -> Scorer:
        return fit_blend(x, y, seed)


class AsSelected(Classifier):
    """The weights that the last selection step gave the features: the signature fits nothing."""


# By the name in recipes, with the name in reports.
CLASSIFIERS: dict[str, tuple[type[Classifier], str]] = {
    "logistic": (Logistic, "logistic regression"),
    "lda": (Lda, "linear discriminant analysis"),
    "svm": (Svm, "support vector machine"),
    "knn": (Knn, "k-nearest neighbours"),
    "naive-bayes": (NaiveBayes, "Gaussian naive Bayes"),
    "mlp": (Mlp, "multilayer perceptron"),
    "forest": (Forest, "random forest"),
    "xgboost": (Xgboost, "XGBoost"),
    "lightgbm": (Lightgbm, "LightGBM"),
    "blend": (
        Blend,
        "mean of a linear and a radial kernel ridge model with relevance-weighted features",
    ),
    "lasso": (AsSelected, "weighted sum with the LASSO's coefficients"),
}
