"""The base of every validated YAML or JSON document: recipes, rules, manifests, configuration."""

import re
from pathlib import Path
from typing import Annotated, Any, BinaryIO, Self

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, StringConstraints, ValidationError

from radscore.errors import Refusal

MAX_DOCUMENT_BYTES = 1_000_000
MAX_VALUES = 20_000
MAX_DEPTH = 30
MAX_PROBLEMS = 10


def _as_texts(value: object) -> object:
    values = [value] if isinstance(value, str | int) else value
    return [str(it) if type(it) is int else it for it in values] if type(values) is list else values


# Lets a list of texts be written as one text alone, and whole numbers go without quotation marks.
TEXTS = BeforeValidator(_as_texts)
SequenceName = Annotated[str, StringConstraints(to_upper=True, pattern=r"^[A-Za-z0-9-]{1,32}$")]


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
    """Refuses a key given twice, where YAML would silently keep the last, and runaway aliases."""

    def __init__(self, stream: BinaryIO) -> None:
        super().__init__(stream)
        # With aliases written out: the size so far, and each finished node's size and depth.
        self._size = 0
        self._measures: dict[yaml.Node, tuple[int, int]] = {}

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        is_alias, before = self.check_event(yaml.AliasEvent), self._size
        node = super().compose_node(parent, index)
        if is_alias:
            if node not in self._measures:
                raise _at(node, "an alias is inside its own anchor")
            self._size += self._measures[node][0]
        else:
            self._size += 1 + (len(node.value) // 100 if isinstance(node, yaml.ScalarNode) else 0)
            depth = max((self._measures[it][1] + 1 for it in _children(node)), default=0)
            if depth > MAX_DEPTH:
                raise _at(node, f"it is nested over {MAX_DEPTH} deep")
            self._measures[node] = self._size - before, depth
            _refuse_repeated_keys(node)
        if self._size > MAX_VALUES:
            raise _at(node, f"with its aliases written out, it has over {MAX_VALUES:,} values")
        return node

    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        """YAML 1.1 would read 0104 as octal and 2:30 as 150. As text, they keep their meaning."""
        tag: str = super().resolve(kind, value, implicit)
        if tag.endswith((":int", ":float")) and re.search(r":|^[-+]?0[0-9_]+$", value or ""):
            return self.DEFAULT_SCALAR_TAG
        return tag


def _children(node: yaml.Node) -> list[yaml.Node]:
    if isinstance(node, yaml.MappingNode):
        return [part for pair in node.value for part in pair]
    return list(node.value) if isinstance(node, yaml.SequenceNode) else []


def _refuse_repeated_keys(node: yaml.Node) -> None:
    seen = set()
    for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
        if isinstance(key, yaml.ScalarNode):
            if key.value in seen:
                raise _at(key, f"'{key.value}' is given twice")
            seen.add(key.value)


def _at(node: yaml.Node, problem: str) -> yaml.YAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


def read_yaml(path: Path) -> Any:
    try:
        if path.stat().st_size > MAX_DOCUMENT_BYTES:
            raise Refusal(f"{path} is over the limit of {MAX_DOCUMENT_BYTES:,} bytes.")
        with path.open("rb") as file:
            return yaml.load(file, _PlainLoader)
    except OSError as error:
        raise Refusal(f"Cannot read {path}: {error.strerror}.") from None
    except RecursionError:
        raise Refusal(f"{path} is not valid YAML: it is nested over {MAX_DEPTH} deep") from None
    except (AttributeError, LookupError, OverflowError):
        raise Refusal(f"{path} is not valid YAML: a value does not fit its !! tag.") from None
    except (yaml.YAMLError, ValueError) as error:
        raise Refusal(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None


def _explain(error: ValidationError) -> str:
    problems = []
    for problem in error.errors()[:MAX_PROBLEMS]:
        where = ".".join(str(part) for part in problem["loc"])
        what = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            what = "unknown setting"
        elif problem["type"] in ("model_type", "model_attributes_type", "dict_type"):
            what = "expected settings, written as 'name: value'"
        elif problem["type"] == "tuple_type":
            what = "expected a list, written as [a, b]"
        problems.append(f"{where}: {what}" if where else what)
    return "; ".join(problems)
