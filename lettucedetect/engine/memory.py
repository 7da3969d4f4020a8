"""What a stream keeps of its passages between checks. This module does not import torch."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lettucedetect.engine.backends.read_once import Reading


class Memory:
    """Holds a model's reading of one stream's passages, so that each check costs only the answer.

    It stands for users' text, so it lives no longer than its stream. Only a model that reads once fills it.
    """

    def __init__(self) -> None:
        self.reader: object = None  # The back end that made the readings. No other can use them.
        self.readings: dict[tuple[bytes, ...], Reading] = {}
