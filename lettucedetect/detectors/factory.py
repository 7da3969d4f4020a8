"""Build a detector from the name of its method."""

from typing import Any

from lettucedetect.detectors.base import BaseDetector

METHODS = ("transformer", "llm")


def make_detector(method: str, **kwargs: Any) -> BaseDetector:
    """Build a detector.

    Args:
        method: ``"transformer"`` or ``"llm"``.
        **kwargs: The arguments of `TransformerDetector` or `LLMDetector`, which are passed on unchanged.
    """
    # Each is imported only when it is wanted, so that the judge never loads torch.
    if method == "transformer":
        from lettucedetect.detectors.transformer import TransformerDetector

        return TransformerDetector(**kwargs)
    if method == "llm":
        from lettucedetect.detectors.llm import LLMDetector

        return LLMDetector(**kwargs)
    note = " (not provided by this rework)" if method == "rag_fact_checker" else ""
    raise ValueError(f"Unknown detector method: {method!r}{note}. Use one of: {', '.join(METHODS)}")
