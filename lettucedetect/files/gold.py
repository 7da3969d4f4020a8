"""Labels as people have them: offsets, quoted text, or one verdict on the whole answer."""

import re
from collections import Counter
from collections.abc import Mapping
from numbers import Real
from typing import NamedTuple

from lettucedetect import checks
from lettucedetect.files.sheets import Cell, labels_in

_VERDICTS = dict.fromkeys(("true", "yes", "1", "1.0"), True) | dict.fromkeys(
    ("false", "no", "0", "0.0"), False
)


class Gold(NamedTuple):
    """The (start, end) of what is unsupported. A verdict ``is_whole``: it says whether, and not where."""

    spans: list[tuple[int, int]]
    is_whole: bool = False


class JudgeFailed(ValueError):
    """The judge whose results are the labels gave a row an error."""


def read_gold(labels: object, answer: str, is_whole: bool = False) -> Gold:
    """Read an answer's labels in any of their forms. Those that don't fit raise TypeError or ValueError."""
    if isinstance(labels, str | Real):
        written = str(labels).strip()
        verdict = _VERDICTS.get(written.casefold())
        if verdict is not None:
            return Gold([(0, len(answer))] if verdict else [], is_whole=True)
        if not isinstance(labels, str):
            raise ValueError(f"a label for the whole answer is true or false, or 1 or 0, got {labels!r}")
        listed = labels_in(written)
        is_parsed = isinstance(listed, list | tuple | Mapping) and written not in answer
        labels = listed if is_parsed or written == "[]" else [written]
    label_list = list(checks.ordered("the labels", labels))
    quotes = Counter(quote for quote in map(_quote, label_list) if quote is not None)
    spans = _offsets([label for label in label_list if _quote(label) is None], answer)
    for quote, times in quotes.items():
        spans += _places(quote, times, answer)
    return Gold(spans, is_whole)


def _quote(label: object) -> str | None:
    """The text that a label quotes, or None if it has offsets."""
    if isinstance(label, Mapping) and label.get("start") is None and label.get("end") is None:
        label = label.get("text")
    return label.strip() if isinstance(label, str) else None


def _offsets(labels: list[object], answer: str) -> list[tuple[int, int]]:
    """Labels count a cell's characters as it was saved, before CRLF became LF."""
    if not isinstance(answer, Cell):
        return checks.gold_spans(labels, answer)
    spans = checks.gold_spans(labels, answer + "\r" * len(answer.dropped))
    return [(answer.offset(start), answer.offset(end)) for start, end in spans]


def _places(quote: str, times: int, answer: str) -> list[tuple[int, int]]:
    """Find a quote that was labelled that many times.

    Whole words come first, so that "not" is not found in "another".
    """
    pattern = r"\s+".join(map(re.escape, quote.split()))
    matches = [*re.finditer(rf"(?<!\w){pattern}(?!\w)", answer)] or [*re.finditer(pattern, answer)]
    if not quote or not matches:
        raise ValueError(
            f"the label {quote[:60]!r} is not in the answer; a label is a quotation from it, "
            "its start and end, or true or false"
        )
    if len(matches) > times:
        raise ValueError(
            f"the label {quote[:60]!r} is in the answer {len(matches)} times; quote more, or give offsets"
        )
    return [match.span() for match in matches]
