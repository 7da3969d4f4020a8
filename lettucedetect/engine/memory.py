"""What is kept of passages between one batch and the next. This module does not import torch."""

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from torch import Tensor

Path = tuple[bytes, ...]  # The token ids of a part, after those of the parts before it.

_MAX_TOKENS = 16_384  # ModernBERT-base keeps 50 kB a token in fp32. The rest is read again at each check.


class Reading(NamedTuple):
    """A part's keys and values in each layer. A local layer has only those of the last tokens."""

    tokens: int
    layers: list[tuple["Tensor", "Tensor"]]


class Memory:
    """Holds a model's reading of passages, so that later rows cost only their answers.

    It stands for users' text, so it lives no longer than one call or one stream. Only a model that reads
    its passages once fills it.

    Args:
        parts: How many of a row's first parts are kept: 1 for the passages, and 2 for the question too.
    """

    def __init__(self, parts: int = 2) -> None:
        self.parts = parts
        self._reader: object = None
        self._readings: dict[Path, Reading] = {}
        self._room = _MAX_TOKENS

    def recall(self, reader: object, path: Path) -> Reading | None:
        """The reading that this back end made of a part, if it is here."""
        return self._readings.get(path) if reader is self._reader else None

    def keep(self, reader: object, path: Path, reading: Reading) -> None:
        """Store a reading if there is room. Those that another back end made are dropped."""
        if reader is not self._reader:
            self._reader, self._readings = reader, {}
        if sum(kept.tokens for kept in self._readings.values()) + reading.tokens <= self._room:
            self._readings[path] = reading

    def forget(self) -> None:
        """Drop all readings, and keep no more."""
        self._room, self._readings = 0, {}
