"""The base of every validated YAML or JSON document: recipes, rules, manifests, configuration."""

from pathlib import Path
from typing import Any, Self

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from radscore.errors import Refusal

MAX_DOCUMENT_BYTES = 1_000_000


class Schema(BaseModel):
    """Immutable, and refuses unknown keys so that a misspelt setting is never ignored."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def from_data(cls, data: object, source: str | Path) -> Self:
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            raise Refusal(f"{source}: {_explain(error)}") from None

    @classmethod
    def from_yaml(cls, path: Path) -> Self:
        return cls.from_data(read_yaml(path), path)


class _PlainLoader(yaml.SafeLoader):
    """Refuses a key given twice, where YAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"'{key.value}' is given twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def read_yaml(path: Path) -> Any:
    try:
        if path.stat().st_size > MAX_DOCUMENT_BYTES:
            raise Refusal(f"{path} is over the limit of {MAX_DOCUMENT_BYTES:,} bytes.")
        with path.open("rb") as file:
            return yaml.load(file, _PlainLoader)
    except OSError as error:
        raise Refusal(f"Cannot read {path}: {error.strerror}.") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise Refusal(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None


def _explain(error: ValidationError) -> str:
    problems = []
    for problem in error.errors():
        where = ".".join(str(part) for part in problem["loc"])
        what = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            what = "unknown setting"
        problems.append(f"{where}: {what}" if where else what)
    return "; ".join(problems)
