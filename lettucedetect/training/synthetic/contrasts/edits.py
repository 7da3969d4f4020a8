"""Contrasts from the user's own sentences: one edit, made in the answer and in its evidence alike."""

import random
import re
from collections.abc import Callable, Iterator
from itertools import pairwise

from lettucedetect.training.synthetic.contrasts import lexicon
from lettucedetect.training.synthetic.contrasts.notation import OPEN, Contrast, fork
from lettucedetect.training.synthetic.facts import another_number
from lettucedetect.training.synthetic.prose import NAME, NUMBER, words_of

Edits = Iterator[tuple[str, str]]  # The evidence and the answer, with forks.

_AUXILIARY = re.compile(
    r"\b(is|are|was|were|can|will|should|could|would|must|(?:has|have|had)(?=(?: not|n't)? (?:been|\w+ed)\b)"
    r"|do(?=n't| not)|does(?=n't| not)|did(?=n't| not))( not|n't|not)? (?!not|never|no\b|only|also|n't)(\w+)"
)
_NEGATIVE = re.compile(r"(?i)\b(?:not|no|never|nor|neither|cannot|without|if|whether|unless)\b|n't|\?")
_SHORT = {"can": ["cannot", "can't"], "will": ["will not", "won't"], "must": ["must not"]}
_PHRASE = re.compile(
    r",? (?:in|on|at|for|after|during|because|which|who|to|from|by|with) [^,.;:()\"]{8,70}(?=[,.;])"
)
_NAMES = re.compile(rf"{NAME.pattern}(?: [A-Z][a-z]+)*")


def edited(evidence: str, answer: str, rng: random.Random) -> Contrast | None:
    """None if the sentence has no place for the kind of edit that was drawn."""
    kinds: dict[Callable[[str, str, random.Random], Edits], int] = {
        _negations: 3,
        _opposites: 4,
        _units: 5,
        _swaps: 6,
        _numbers: 1,
        _additions: 2,
    }
    (kind,) = rng.choices(list(kinds), list(kinds.values()))
    found = list(kind(evidence, answer, rng))
    if not found:
        return None
    evidence, answer = rng.choice(found)
    return Contrast(evidence, _reworded(answer, rng), is_written=False)


def _once(words: str, text: str) -> re.Match[str] | None:
    found = list(re.finditer(rf"(?<![\w'’.,-]){re.escape(words)}(?![\w'’-]|[.,]\d)", text))
    return found[0] if len(found) == 1 else None


def _put(found: re.Match[str], text: str) -> str:
    return found.string[: found.start()] + text + found.string[found.end() :]


def _negations(evidence: str, answer: str, rng: random.Random) -> Edits:
    def flipped(found: re.Match[str]) -> str:
        verb, is_negative, following = found.groups()
        other = (
            verb
            if is_negative
            else rng.choice(_SHORT.get(verb, [f"{verb} not", f"{verb} not", f"{verb}n't"]))
        )
        if other == "do":
            return _put(found, fork(found[0], following))
        return _put(found, fork(found[0], f"{other} {following}"))

    for claim in _AUXILIARY.finditer(answer):
        if _NEGATIVE.search(_put(claim, "")):  # A second negation, or a condition, may undo the first.
            continue
        alike = [
            m for m in _AUXILIARY.finditer(evidence) if m[3] == claim[3] and bool(m[2]) == bool(claim[2])
        ]
        if len(alike) == 1:
            yield flipped(alike[0]), flipped(claim)
        elif not alike and rng.random() < 0.25:
            yield evidence, flipped(claim)


def _opposites(evidence: str, answer: str, rng: random.Random) -> Edits:
    for word, (synonyms, opposites) in lexicon.relatives().items():
        if not (opposites and word in answer and (claim := _once(word, answer))):
            continue
        is_plain = word in ("with", "all", "most", "more", "over", "may", "first", "last", "after")
        if any(other in evidence for other in opposites) or (is_plain and rng.random() < 0.75):
            continue
        if source := _once(word, evidence):
            same = word if is_plain or rng.random() < 0.5 else rng.choice(synonyms)
            one_way = word in ("some", "may")
            if word not in ("all", "must"):
                yield (
                    _put(source, fork(word, rng.choice(opposites), one_way)),
                    _put(claim, fork(same, rng.choice(opposites), one_way)),
                )


def _units(evidence: str, answer: str, rng: random.Random) -> Edits:
    for found in re.finditer(r"(\d[\d,.]*|\b(?:two|three|four|five|six|ten|per))([ -]?)([A-Za-z]+)", answer):
        for units in map(str.split, lexicon.lines("units")):
            if found[3] in units and (source := _once(found[0], evidence)):
                other = rng.choice([unit for unit in units if unit != found[3]])
                both = found[1] + found[2] + fork(found[3], other)
                yield _put(source, both), _put(found, both)


def _swaps(evidence: str, answer: str, rng: random.Random) -> Edits:
    """Two names or two numbers change places, unless they are only items of a list."""
    for pattern in (_NAMES, NUMBER):
        shared = [m for m in pattern.finditer(answer) if _once(m[0], answer) and _once(m[0], evidence)]
        for first, second in pairwise(shared):
            between = answer[first.end() : second.start()]
            if len(between.split()) < 2 or (re.search(r"\b(and|or)\b", between) and pattern is _NAMES):
                continue
            if first[0] in second[0] or second[0] in first[0]:
                continue
            forks = {first[0]: fork(first[0], second[0]), second[0]: fork(second[0], first[0])}
            yield _replaced(evidence, forks), _replaced(answer, forks)


def _replaced(text: str, forks: dict[str, str]) -> str:
    for found in sorted(filter(None, (_once(old, text) for old in forks)), key=lambda m: -m.start()):
        text = text[: found.start()] + forks[found[0]] + text[found.end() :]
    return text


def _numbers(evidence: str, answer: str, rng: random.Random) -> Edits:
    for claim in NUMBER.finditer(answer):
        if (source := _once(claim[0], evidence)) and (other := another_number(claim[0], rng)) not in evidence:
            yield _put(source, fork(claim[0], other)), _put(claim, fork(claim[0], other))


def _additions(evidence: str, answer: str, rng: random.Random) -> Edits:
    """A phrase that the evidence has, or has lost."""
    for claim in _PHRASE.finditer(answer):
        if (at := evidence.find(claim[0])) > 20 and claim.start() > 20:
            before, after = evidence[:at], evidence[at + len(claim[0]) :]
            if len(words_of(claim[0]) - words_of(before + after)) >= 2:
                both = fork("", claim[0], one_way=True)
                yield before + both + after, _put(claim, both)


def _reworded(answer: str, rng: random.Random) -> str:
    """Some words before the edit give way to synonyms, so that a new word is not a mistake in itself."""
    before, mark, after = answer.partition(OPEN)
    plain = {word for row in lexicon.meanings("synonyms") for word in row.words}

    def other(found: re.Match[str]) -> str:
        synonyms = lexicon.relatives().get(found[0], [None])[0]
        chance = 0.4 if len(found[0]) > 5 else 0.0
        if found[0] in plain:
            chance = 0.5
        return rng.choice(synonyms) if synonyms and rng.random() < chance else found[0]

    return re.sub(r"\b[a-z]{3,}\b(?![-'])", other, before) + mark + after
