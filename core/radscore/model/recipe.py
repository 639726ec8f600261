"""A recipe: one method from study to model, as a YAML file."""

import re
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator

from radscore.errors import Refusal
from radscore.model.clinical import ClinicalInput
from radscore.model.imaging import Imaging
from radscore.model.scope import Scope
from radscore.schema import Schema

BUILT_IN = Path(str(files("radscore_models")))


def _plain_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,47}", name):
        raise ValueError("use up to 48 letters, digits, dots and hyphens, and no spaces")
    return name


ModelName = Annotated[str, AfterValidator(_plain_name)]


class Outcome(Schema):
    """What is predicted, and its two classes in words."""

    name: str
    positive: str = "positive"
    negative: str = "negative"


class Recipe(Schema):
    name: ModelName
    description: str = ""
    outcome: Outcome | None = None
    scope: Scope = Scope()
    imaging: Imaging = Imaging()
    clinical: tuple[ClinicalInput, ...] = ()
    # Checked by the training package, which alone knows selectors and classifiers.
    training: dict[str, Any] = {}


def load_recipe(name_or_file: str | Path) -> Recipe:
    built_in = {path.stem: path for path in sorted(BUILT_IN.glob("*.yaml"))}
    path = built_in.get(str(name_or_file), Path(name_or_file))
    if not path.is_file():
        raise Refusal(f"'{name_or_file}' is neither a file nor one of: {', '.join(built_in)}.")
    return Recipe.from_yaml(path)
