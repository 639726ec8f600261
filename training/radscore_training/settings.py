"""The training half of a recipe."""

from typing import Literal, Self

from pydantic import Field, model_validator

from radscore.model.recipe import Recipe
from radscore.schema import Schema
from radscore_training.fitting.classifiers import Share
from radscore_training.fitting.search import Search
from radscore_training.fitting.selection import LassoStep, Step

SplitMethod = Literal["cross-validation", "random", "date", "centre"]


class Split(Schema):
    method: SplitMethod = "cross-validation"
    # Of the patients, in a random or by-date split.
    validation_share: float = Field(0.3, ge=0.05, le=0.7)
    folds: int = Field(5, ge=2, le=100)
    # Also holds out whole centres, where the cohort names more than one.
    external_centres: bool = False


class SignatureSettings(Search):
    # "steadiest-fold" deploys a fold's model: see `signature.steadiest`.
    final: Literal["refit", "steadiest-fold"] = "refit"


class FusionSettings(Search):
    # A clinical input must have a univariable p below this.
    p_below: Share | None = None
    stepwise: bool = False
    # An input leaves if its VIF is above this and its p above 0.05.
    max_vif: float | None = Field(None, gt=1)


class Formula(Schema):
    """A published Rad-score on z-scored features, and the fusion that was printed with it."""

    intercept: float
    weights: dict[str, float] = Field(min_length=1)
    # Log-odds: by "intercept", "rad_score" and the names of clinical inputs.
    fusion: dict[str, float] = {}
    fusion_threshold: float = Field(0.5, gt=0, lt=1)


class Training(Schema):
    split: Split = Split()
    harmonise: Literal["combat"] | None = None
    selection: tuple[Step, ...] = ()
    signature: SignatureSettings = SignatureSettings(classifiers={"blend": {}})
    fusion: FusionSettings = FusionSettings()
    # Takes the table's other columns as clinical inputs too.
    any_clinical: bool = False
    # Also fits a signature on each image alone, or on each region alone.
    compare: tuple[Literal["images", "regions"], ...] = ()
    # Columns whose groups get their own AUC in the report.
    subgroups: tuple[str, ...] = ()
    formulas: dict[str, Formula] = {}

    @classmethod
    def of(cls, recipe: Recipe) -> Self:
        return cls.from_data(recipe.training, f"The training section of {recipe.name}")

    @model_validator(mode="after")
    def _weights_have_a_source(self) -> Self:
        ends_in_lasso = self.selection and isinstance(self.selection[-1], LassoStep)
        if "lasso" in self.signature.classifiers and not ends_in_lasso:
            raise ValueError("the classifier 'lasso' needs 'lasso' as the last selection step")
        if "lasso" in self.fusion.classifiers:
            raise ValueError("'lasso' is a classifier for the signature alone")
        return self
