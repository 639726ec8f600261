"""A bundle's ONNX graphs, run on many rows at once."""

from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnxruntime.capi import onnxruntime_pybind11_state as errors

from radscore.arrays import Floats

# onnxruntime's errors share no base class.
ERRORS = (
    errors.Fail,
    errors.InvalidArgument,
    errors.InvalidGraph,
    errors.InvalidProtobuf,
    errors.NotImplemented,
    errors.RuntimeException,
)


class Graphs:
    """The signature (features to Rad-score) and, with clinical inputs, the fusion."""

    def __init__(self, signature: bytes, fusion: bytes | None) -> None:
        self._signature = _session(signature)
        self._fusion = None if fusion is None else _session(fusion)

    def signature(self, features: Floats, scanners: NDArray[np.int64]) -> tuple[Floats, Floats]:
        """Rad-scores and imaging-only probabilities. Scanners are places in the manifest's list."""
        rad_score, probability = self._signature.run(
            ["rad_score", "probability"], {"features": features, "scanner": scanners}
        )
        return rad_score, probability

    def fusion(self, inputs: Floats) -> Floats:
        """Probabilities from rows of a Rad-score and the encoded clinical values."""
        assert self._fusion is not None
        return np.asarray(self._fusion.run(["probability"], {"inputs": inputs})[0])

    def run(
        self, features: Floats, scanners: NDArray[np.int64], clinical: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """Rad-scores, imaging-only probabilities and the model's own probabilities."""
        rad_score, imaging = self.signature(features, scanners)
        if self._fusion is None:
            return rad_score, imaging, imaging
        return rad_score, imaging, self.fusion(np.column_stack([rad_score, clinical]))


def _session(graph: bytes) -> Any:
    options = onnxruntime.SessionOptions()
    # One thread and no rewriting, so that a sum is always taken in the same order.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4  # Its errors are raised too.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
