"""Radiomics features and scores from MR and CT."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from radscore.errors import Refusal

if TYPE_CHECKING:
    from radscore.pipeline.extract import extract
    from radscore.pipeline.selfcheck import load_model

# onnxruntime would otherwise report its use to its maker, from the moment that it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

__all__ = ["Refusal", "extract", "load_model"]

# Imported on first use, so that the command starts at once.
_HOMES = {"extract": "radscore.pipeline.extract", "load_model": "radscore.pipeline.selfcheck"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'radscore' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
