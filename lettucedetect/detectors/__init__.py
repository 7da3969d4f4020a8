"""The detectors. Each loads on first use, so the LLM detector never imports torch."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lettucedetect.detectors.base import BaseDetector
from lettucedetect.detectors.factory import METHODS, make_detector

if TYPE_CHECKING:
    from lettucedetect.detectors.llm import LLMDetector
    from lettucedetect.detectors.transformer import TransformerDetector

__all__ = ["BaseDetector", "LLMDetector", "TransformerDetector", "make_detector"]


def __getattr__(name: str) -> Any:
    for module, detector in METHODS.items():
        if name == detector:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
