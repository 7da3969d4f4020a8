"""Build a detector from the name of its method."""

from importlib import import_module
from typing import Any

from lettucedetect.detectors.base import BaseDetector

METHODS = {"transformer": "TransformerDetector", "llm": "LLMDetector"}


def make_detector(method: str, **kwargs: Any) -> BaseDetector:
    """Build the detector for ``method``, passing ``kwargs`` on unchanged."""
    if method not in METHODS:
        note = " (not provided by this rework)" if method == "rag_fact_checker" else ""
        raise ValueError(f"Unknown detector method: {method!r}{note}. Use one of: {', '.join(METHODS)}")
    return getattr(import_module(f"{__package__}.{method}"), METHODS[method])(**kwargs)
