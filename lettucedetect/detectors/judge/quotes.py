"""Turn a judge's quotes into spans of the answer, and spans into scored words."""

import re
from collections.abc import Iterable, Sequence
from typing import cast

from lettucedetect.detectors.judge.reply import Item
from lettucedetect.schema import Span, Token

_BEFORE, _AFTER = r"(?<!\w)(?<!\d[.,])", r"(?!\w)(?![.,]\d)"  # The 5 of 1950 or of 3.5 does not stand alone.


def locate(answer: str, items: Iterable[Item]) -> tuple[list[Span], int]:
    """Return a span for each quote, in the reply's order, and how many quotes are not in the answer."""
    spans: list[Span] = []
    lost = 0
    for item in items:
        if item.get("is_hallucination") is False or not item["text"].strip():
            continue
        places = _occurrences(answer, item["text"])
        if not places:
            lost += 1
            continue
        free = (place for place in places if not _overlapping(spans, *place))
        start, end = next(free, places[0])
        extras = {name: value for name, value in item.items() if name not in ("text", "is_hallucination")}
        spans.append(cast(Span, {"start": start, "end": end, "text": answer[start:end], **extras}))
    return spans, lost


def _occurrences(answer: str, quote: str) -> list[tuple[int, int]]:
    """Find the quote. A match that stands alone wins, and then one with the same case and spacing."""
    exact = re.escape(quote)
    characters = map(re.escape, "".join(quote.split()))
    loose = "(?i:" + r"\s*".join(characters) + ")"
    before = _BEFORE if quote[0].isalnum() else ""
    after = _AFTER if quote[-1].isalnum() else ""
    for pattern in (before + exact + after, before + loose + after, exact, loose):
        if places := [match.span() for match in re.finditer(pattern, answer)]:
            return places
    return []


def _overlapping(spans: Iterable[Span], start: int, end: int) -> list[Span]:
    return [span for span in spans if span["start"] < end and start < span["end"]]


def disjoint(answer: str, spans: Iterable[Span]) -> list[Span]:
    """Sort the spans and join those that overlap. The more confident one gives the other fields."""
    joined: list[Span] = []
    for span in sorted(spans, key=lambda span: span["start"]):
        if joined and span["start"] < joined[-1]["end"]:
            previous = joined.pop()
            start, end = previous["start"], max(previous["end"], span["end"])
            best = max(previous, span, key=lambda span: span.get("confidence", 1.0))
            span = {**best, "start": start, "end": end, "text": answer[start:end]}
        joined.append(span)
    return joined


def to_words(answer: str, spans: Sequence[Span]) -> list[Token]:
    """Score each whitespace-separated word of the answer by the spans that touch it."""
    words: list[Token] = []
    for word in re.finditer(r"\S+", answer):
        hits = [span.get("confidence", 0.9) for span in _overlapping(spans, *word.span())]
        words.append({"token": word[0], "pred": int(bool(hits)), "prob": max(hits, default=0.1)})
    return words
