"""Builds ONNX graphs in float64, with NumPy's notation.

The stock converters work in float32 and get several of our models wrong, so each model writes
its own few lines of graph, and export compares them with the fitted model.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from radscore.arrays import Floats

ML = "ai.onnx.ml"
# Version 5 of the ML operators is the first whose trees give float64.
OPSETS = {"": 17, ML: 5}
IR_VERSION = 10
_UFUNCS = {
    "add": "Add",
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "matmul": "MatMul",
    "absolute": "Abs",
    "sign": "Sign",
    "sqrt": "Sqrt",
    "exp": "Exp",
    "log": "Log",
    "maximum": "Max",
    "minimum": "Min",
    "less_equal": "LessOrEqual",
}


@dataclass
class Graph:
    inputs: list[ValueInfoProto] = field(default_factory=list)
    nodes: list[NodeProto] = field(default_factory=list)
    constants: list[TensorProto] = field(default_factory=list)

    def matrix(self, name: str, columns: int) -> "Tensor":
        self.inputs.append(helper.make_tensor_value_info(name, TensorProto.DOUBLE, ["n", columns]))
        return Tensor(self, name)

    def indices(self, name: str) -> "Tensor":
        self.inputs.append(helper.make_tensor_value_info(name, TensorProto.INT64, ["n"]))
        return Tensor(self, name)

    def node(
        self, operator: str, *inputs: "Tensor | ArrayLike", outputs: int = 1, **attributes: Any
    ) -> "Tensor":
        """Adds an operator and gives its first output. Other inputs become constants."""
        names = [x.name if isinstance(x, Tensor) else self._constant(x) for x in inputs]
        results = [f"n{len(self.nodes)}_{place}" for place in range(outputs)]
        self.nodes.append(helper.make_node(operator, names, results, **attributes))
        return Tensor(self, results[0])

    def finish(self, name: str, **outputs: "Tensor") -> bytes:
        """The ONNX file, whose outputs each hold one number per row."""
        named = [helper.make_node("Identity", [x.name], [label]) for label, x in outputs.items()]
        shapes = [helper.make_tensor_value_info(x, TensorProto.DOUBLE, ["n"]) for x in outputs]
        model = helper.make_model(
            helper.make_graph([*self.nodes, *named], name, self.inputs, shapes, self.constants),
            opset_imports=[helper.make_opsetid(*opset) for opset in OPSETS.items()],
            ir_version=IR_VERSION,
            producer_name="radscore",
        )
        return bytes(model.SerializeToString())

    def _constant(self, value: ArrayLike) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"c{len(self.constants)}"))
        return str(self.constants[-1].name)


@dataclass(frozen=True, eq=False)
class Tensor(np.lib.mixins.NDArrayOperatorsMixin):
    """A value in a graph. Arithmetic on it adds nodes, so one formula serves NumPy and ONNX."""

    graph: Graph
    name: str

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **_: Any) -> "Tensor":
        operands = (x if isinstance(x, Tensor) else np.asarray(x, np.float64) for x in inputs)
        return self.graph.node(_UFUNCS[ufunc.__name__], *operands)

    def sum(self, axis: int, keepdims: bool = False) -> "Tensor":
        return self.graph.node(
            "ReduceSum", self, np.array([axis], np.int64), keepdims=int(keepdims)
        )

    def take(self, indices: ArrayLike, axis: int) -> "Tensor":
        return self.graph.node("Gather", self, np.asarray(indices, np.int64), axis=axis)

    def astype(self, dtype: type) -> "Tensor":
        return self.graph.node("Cast", self, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


# A NumPy array or a Tensor, for formulas that serve both.
Values = Any


def sigmoid(x: Values) -> Values:
    return 1 / (1 + np.exp(np.minimum(0 - x, 700)))


def squared_distances(x: Values, points: Floats) -> Values:
    return (x * x).sum(axis=1, keepdims=True) - 2 * (x @ points.T) + (points**2).sum(axis=1)
