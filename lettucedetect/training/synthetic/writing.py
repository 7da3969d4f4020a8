"""Write text from patterns, and keep track of its wrong parts."""

import random
import re
import tomllib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from string import Template
from typing import Any, NamedTuple

from lettucedetect.inputs import Context, Example
from lettucedetect.training.pairs import Pair

_OPEN, _CLOSE = "\x02", "\x03"
_CHOICE = re.compile(r"\[([^\[\]]*)\]")


class Draft(NamedTuple):
    """Evidence, and an answer whose unsupported parts are `marked`."""

    evidence: str
    answer: str
    question: str | None = None


@cache
def phrases(name: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).parent.joinpath(f"{name}.toml").read_text("utf-8"))


def choose(patterns: str | Sequence[str], rng: random.Random) -> Template:
    """Take one of the patterns, and one side of each ``[this|that]`` in it."""
    text, found = patterns if isinstance(patterns, str) else rng.choice(patterns), 1
    while found:
        text, found = _CHOICE.subn(lambda choice: rng.choice(choice[1].split("|")), text)
    return Template(text)


def write(patterns: str | Sequence[str], rng: random.Random, /, **slots: object) -> str:
    return choose(patterns, rng).substitute(slots)


def marked(text: str, wrong: bool = True) -> str:
    return f"{_OPEN}{unmarked(text)}{_CLOSE}" if wrong else text


def unmarked(text: str) -> str:
    return text.replace(_OPEN, "").replace(_CLOSE, "")


def listed(items: Sequence[str], joiner: str, rng: random.Random) -> str:
    comma = "," if len(items) > 2 and rng.random() < 0.8 else ""
    return f"{', '.join(items[:-1])}{comma} {joiner} {items[-1]}" if len(items) > 1 else items[0]


def capitalised(text: str) -> str:
    at = 1 if text.startswith(_OPEN) else 0
    return text[:at] + text[at : at + 1].upper() + text[at + 1 :]


def finish(draft: Draft, rng: random.Random, framed: float = 0.7) -> Pair:
    """Turn the marks into spans. The share ``framed`` gets a user's frame or the template."""
    answer, spans = "", []
    for at, part in enumerate(re.split(f"[{_OPEN}{_CLOSE}]", draft.answer)):
        if at % 2 and part:
            spans.append((len(answer), len(answer) + len(part)))
        answer += part
    source: str | Context = draft.evidence
    if (roll := rng.random()) < framed / 2:
        source = Context([draft.evidence], draft.question)
    elif roll < framed:
        frames = phrases("facts")["frames"]["question" if draft.question else "plain"]
        source = write(frames, rng, evidence=draft.evidence, question=draft.question)
    return Pair(Example(source, answer), spans)
