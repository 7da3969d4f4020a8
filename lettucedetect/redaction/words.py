"""Between a text's characters and its tokens, so that a name is read whole and goes whole."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

from lettucedetect.engine.rows import Ints, whole_characters
from lettucedetect.redaction.results import Place

_UNUSUAL = re.compile(r"[^\w\x00-\x7f]")
_COLOUR = re.compile(r"\x1b\[[\d;]*[A-Za-z]")


def without_colours(text: str) -> str:
    """A terminal's colour code ends in a letter, which would join the name after it."""
    return _COLOUR.sub(lambda code: " " * len(code[0]), text)


def without_symbols(text: str) -> str:
    """WordPiece reads a word with one unknown character as one unknown token, so an emoji would hide the name
    that it touches. A space stands in for each symbol, and offsets hold."""

    def blank(found: re.Match[str]) -> str:
        kind, is_joiner = (
            unicodedata.category(found[0]),
            "\ufe00" <= found[0] <= "\ufe0f" or found[0] == "\u20e3",
        )
        return " " if is_joiner or kind.startswith("S") or kind == "Cn" else found[0]

    return _UNUSUAL.sub(blank, text)


def word_at(text: str, offsets: Ints, words: Sequence[int | None], token: int) -> tuple[int, int]:
    """The first and last token of a token's word. Some tokenizers don't split, so whitespace ends one too."""

    def joined(after: int) -> bool:
        seam = text[offsets[after - 1, 1] : offsets[after, 0] + 1]
        return words[after - 1] == words[after] and not any(map(str.isspace, seam))

    first = last = token
    while first > 0 and joined(first):
        first -= 1
    while last + 1 < len(words) and joined(last + 1):
        last += 1
    return first, last


def places_of(
    text: str, offsets: Ints, entities: Iterable[tuple[str, int, int]], trim: bool
) -> Iterator[Place]:
    """Entities as disjoint stretches of whole characters. A shared character goes to the first."""
    taken = 0
    for label, first, last in entities:
        start, end = int(offsets[first, 0]), int(offsets[first : last + 1, 1].max())
        if start >= end:
            continue
        start, end = whole_characters(text, start, end)
        start = max(start, taken)
        if trim:
            found = text[start:end]
            start, end = end - len(found.lstrip()), start + len(found.rstrip())
        if start < end:
            yield Place(label, start, end)
            taken = end
