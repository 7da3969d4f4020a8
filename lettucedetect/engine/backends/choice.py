"""Which back end runs a model, and the state that the model must be in for it."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import torch
from transformers import PreTrainedModel

from lettucedetect.engine import models
from lettucedetect.engine.backends import Backend, bert, modernbert, privacy_filter
from lettucedetect.engine.backends.padded import Padded
from lettucedetect.engine.backends.read_once import ReadOnce
from lettucedetect.engine.precision import DTYPES


class Wanted(NamedTuple):
    """How a model is to run. ``output`` names the field of its result that is read."""

    device: torch.device
    precision: str
    attention: str | None
    fast: bool
    output: str

    def attention_of(self, model: PreTrainedModel) -> str:
        return self.attention or ("sdpa" if model._supports_sdpa else "eager")

    def dtypes_of(self, model: PreTrainedModel) -> models.Dtypes:
        """The default leaves a model that was given in another dtype as it is."""
        wanted = DTYPES[self.precision]
        if is_privacy_filter(model):
            return lambda name, stored: privacy_filter.weight_dtype(name, stored, wanted)
        return lambda _, stored: stored if self.precision == "fp32" else wanted

    def tuned(self, model: object) -> Callable[[Any, bool], Backend] | None:
        """The back end that knows this architecture, unless the stock code was asked for."""
        if not self.fast or self.attention == "eager" or not isinstance(model, PreTrainedModel):
            return None
        if type(model).__name__ == bert.ARCHITECTURE:
            fits = self.device.type == "cpu" and self.precision != "int8" and not model.config.is_decoder
            return bert.Bert if fits else None
        if is_privacy_filter(model):
            kind: Callable[[Any, bool], Backend] = privacy_filter.PrivacyFilter
            ropes = [model.config.rope_parameters]
        elif modernbert.ARCHITECTURES.get(type(model).__name__) == self.output:
            kind = ReadOnce if models.reads_once(model) else modernbert.ModernBert
            ropes = model.config.rope_parameters.values()
        else:
            return None
        # These rotations depend on the batch.
        return None if {"dynamic", "longrope"} & {rope["rope_type"] for rope in ropes} else kind


def is_privacy_filter(model: object) -> bool:
    return type(model).__name__ == privacy_filter.ARCHITECTURE


class Choice(NamedTuple):
    """The back end that runs the batches, and the stock call of the model as it is run."""

    backend: Backend
    padded: Padded

    @property
    def is_tuned(self) -> bool:
        return self.backend is not self.padded


class Chooser:
    """Keeps its last choice until the model or the settings change. A pickled one starts afresh."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._last: tuple[Hashable, Any, Choice] | None = None  # Holding the model keeps its id taken.

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Chooser, ()

    def __call__(self, model: Any, wanted: Wanted) -> Choice:
        look = models.Look(model)
        key = look.state, look.is_stock, look.is_watched, wanted
        with self._lock:
            if self._last is None or self._last[0] != key:
                self._last = None  # Let go of the old copies before making new ones.
                self._last = key, model, _choose(model, wanted, look)
            return self._last[2]


@torch.no_grad()
def _choose(model: Any, wanted: Wanted, look: models.Look) -> Choice:
    if look.is_stock:
        model = models.view(model, wanted.device, wanted.attention_of(model), wanted.dtypes_of(model))
    padded, kind = Padded(model, wanted.output), None if look.is_watched else wanted.tuned(model)
    return Choice(kind(model, wanted.precision == "int8") if kind else padded, padded)
