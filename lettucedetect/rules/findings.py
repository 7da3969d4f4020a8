"""What the rules conclude about an answer. All places are character offsets into the answer."""

from dataclasses import dataclass, field
from typing import NamedTuple

from lettucedetect.inputs import Example
from lettucedetect.sentences.splitting import Place


class Flag(NamedTuple):
    """A stretch of the answer that a rule finds wrong."""

    start: int
    end: int
    rule: str
    confidence: float = 1.0


class Clearing(NamedTuple):
    """A stretch of the answer that a rule finds right, with the working if it is a figure."""

    start: int
    end: int
    working: str = ""


class Doubt(NamedTuple):
    """A citation that only the model can judge, by reading the claim against the cited passages alone.

    The answer of ``example`` is the text at ``claim``.
    """

    marker: Place
    claim: Place
    example: Example


@dataclass
class Findings:
    """Everything that the rules found in one answer."""

    flags: list[Flag] = field(default_factory=list)
    clearings: list[Clearing] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)
