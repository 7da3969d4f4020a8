"""The facade: one class for every detection method."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar, overload

from lettucedetect.detectors.base import BaseDetector
from lettucedetect.detectors.factory import make_detector
from lettucedetect.detectors.pipeline import Pipeline

P = ParamSpec("P")
T = TypeVar("T")

# The detectors' attributes that are read at each call.
_SETTINGS = {"model", "tokenizer", "typer", "device", "precision", "threshold", "max_length", "max_chars"}
_SETTINGS |= {"batch_size", "max_batch_tokens", "lang", "templates", "overflow", "chunk_merge", "progress"}
_SETTINGS |= {"client", "temperature", "min_confidence", "verify", "max_workers", "on_error", "rules"}


@overload
def _forwarded(method: Callable[Concatenate[BaseDetector, P], T]) -> Callable[Concatenate[Any, P], T]: ...
@overload
def _forwarded(method: T) -> T: ...
def _forwarded(method: Any) -> Any:
    """A method with that signature, which calls the detector's as 0.2.3 does: by position up to
    ``min_confidence``. A detector written for 0.2.3 lacks the later arguments, so only those given go."""
    signature = inspect.signature(method)

    @wraps(method)
    def call(*args: object, **kwargs: object) -> object:
        (bound := signature.bind(*args, **kwargs)).apply_defaults()
        given, split = list(bound.arguments.items()), list(bound.arguments).index("min_confidence")
        facade, *placed = (value for _, value in given[:split])
        named = {key: value for key, value in given[split:] if value is not None or key == "min_confidence"}
        return getattr(facade.detector, method.__name__)(*placed, **named)

    return call


class HallucinationDetector:
    """Finds the spans of answers that their sources don't support.

    Args:
        method: ``"transformer"`` or ``"llm"``.
        **kwargs: The arguments of `TransformerDetector` or `LLMDetector`.

    Attributes:
        detector: The detector that does the work. Its settings, such as ``threshold``, can be set here too.
    """

    predict = _forwarded(Pipeline.predict)
    predict_prompt = _forwarded(Pipeline.predict_prompt)
    predict_prompt_batch = _forwarded(Pipeline.predict_prompt_batch)
    predict_batch = _forwarded(Pipeline.predict_batch)
    score_prompt_batch = _forwarded(Pipeline.score_prompt_batch)
    score_batch = _forwarded(Pipeline.score_batch)

    def __init__(self, method: str = "transformer", **kwargs: Any) -> None:
        self.detector: Any = make_detector(method, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.detector, name) if name in _SETTINGS else super().__getattribute__(name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self.detector, name, value) if self._passes_on(name) else super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        delattr(self.detector, name) if self._passes_on(name) else super().__delattr__(name)

    def _passes_on(self, name: str) -> bool:
        """A subclass keeps what it defines itself, or sets before there is a detector."""
        is_own = name in vars(self) or hasattr(type(self), name) or "detector" not in vars(self)
        return name in _SETTINGS and not is_own
