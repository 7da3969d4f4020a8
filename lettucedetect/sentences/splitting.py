"""Where a text's sentences, list items and table rows lie."""

import re
from collections.abc import Iterator

import sentencex

from lettucedetect import checks

Place = tuple[int, int]

_LINE_START = r"[ \t]*(?:[a-z][.)] |\w+(?: \d+)?:)"  # A lettered item, or a label such as "passage 2:".
# A line, with those that it wraps onto.
_BLOCK = re.compile(rf"[^\r\n]+(?:(?<=[^\W\d]|,)\r?\n(?!{_LINE_START})(?=[a-zà-ÿ])[^\r\n]+)*")
_MARKER = re.compile(r"\s*(?:(?:[-*+•>]|#+|\(?(?:\d{1,3}|[a-z])[.)])\s+)*")
_ROW = re.compile(r"\s*\|.*\|\s*$")
_RUN = re.compile(r".{1000}.*?。(?=\w)|.+")  # The library's time grows with the square of unspaced text.
_CLOSING = re.compile(r"(?<=\S)[*_`]+(?=\s)")  # Of markup, as in "**Done.** Next".
_BEFORE_A_NUMBER = re.compile(r"(?i)\b(?:approx|ca|est|max|min|avg|incl|ext|tel|ref)\.\s*$")
# How a text may go on: in a number, a word, a new sentence, a quotation, a bracket or a table row.
_SEQUELS = ("5 x", "com x", "The x", "Xy x", 'x" x', "x” x", "x) x", "x」x", "x |")


def split(text: str, lang: str = "en") -> list[Place]:
    """In order and without their surrounding whitespace. Together they hold all else."""
    return [
        trimmed(text, block.start() + start, block.start() + end)
        for block in _BLOCK.finditer(checks.encodable(text))
        if not block[0].isspace()
        for start, end in _in_block(block[0], "zh" if lang == "cn" else lang)
    ]


def finished(text: str, lang: str = "en") -> list[Place]:
    """Those places of a growing text that will stay as they are, however it goes on."""
    places = [place for place in split(text, lang) if place[1] < len(text)]
    for sequel in _SEQUELS:
        if places:
            later = zip(places, split(text + sequel, lang), strict=False)
            places = places[: next((at for at, (old, new) in enumerate(later) if old != new), None)]
    return places


def trimmed(text: str, start: int, end: int) -> Place:
    part = text[start:end]
    start += len(part) - len(part.lstrip())
    return start, start + len(part.strip())


def _in_block(block: str, lang: str) -> Iterator[Place]:
    start, at = 0, len(_MARKER.findall(block)[0])
    flat = re.sub(r"\s", " ", block)
    runs = [] if _ROW.match(block) else _RUN.findall(flat, at)
    for piece in (piece for run in runs for piece in sentencex.segment(lang, run)):
        begins = flat.find(piece.strip(), at)
        is_glued = not re.search(r"\w", piece) or (
            piece.lstrip()[:1].isdigit() and _BEFORE_A_NUMBER.search(flat, max(begins - 12, 0), begins)
        )
        if begins >= at and not is_glued and at > start and _MARKER.fullmatch(flat, start, begins) is None:
            cut = closing.end() if (closing := _CLOSING.match(flat, begins)) else begins
            yield start, cut
            start = cut
        at = max(at, begins + len(piece.strip()))
    yield start, len(block)
