"""Take a sentence out of markdown, and leave the lists, tables, fences and emphasis around it intact."""

import re

from lettucedetect.serving.excerpts import Segment

_MARKUP = re.compile(r"[\s|:=*_`~+>#-]*")
_FENCE = re.compile(r"[\s>]*(?:`+|~+)")
_LANGUAGE = re.compile(r" ?[\w+#.-]{0,20}")
_QUOTE_MARKERS = re.compile(r"(?:>[ \t]*)*")
_LINE_MARKERS = re.compile(r"(?:>[ \t]*|(?:[-*+•]|#{1,6}|\d{1,9}[.)]|\[[ xX]\]|\[\^\w{1,20}\]:)[ \t]+)*")
_CELL_BORDER = re.compile(r"(?<!\\)\|")
_EMPHASIS = re.compile(r"(?<!\\)(?:\*+|_+|~~)")
_NOT_EMPHASIS = re.compile(r"`[^`]*`|https?://[^\s*]+")


def is_markup(segment: Segment) -> bool:
    """Whether the segment claims nothing, such as a table's rule, or a fence that names a language."""
    fence = _FENCE.match(segment.text) if segment.kind == "fence" else None
    if fence:
        return _LANGUAGE.fullmatch(segment.text, fence.end()) is not None
    return _MARKUP.fullmatch(segment.text) is not None


def withheld(segment: Segment, notice: str) -> str:
    """The segment's text with ``notice`` in place of its words, and the markup that its neighbours need."""
    text = segment.text
    if segment.kind == "fence":
        return _prefix(_FENCE, text)
    if segment.kind == "code":
        return _prefix(_QUOTE_MARKERS, text) + notice
    starts_line = segment.start == len(segment.gap) or "\n" in segment.gap or "\r" in segment.gap
    markers = _prefix(_LINE_MARKERS, text) if starts_line else ""
    words = text.removeprefix(markers)
    if segment.kind == "row" or " | " in words:
        return markers + _in_each_cell(words, notice)
    return markers + _with_open_emphasis(words, notice)


def _prefix(pattern: re.Pattern[str], text: str) -> str:
    match = pattern.match(text)
    return match[0] if match else ""


def _in_each_cell(row: str, notice: str) -> str:
    """A table ends at a header that has lost a cell, so every cell stays."""
    escaped = notice.replace("|", r"\|")
    return "|".join(f" {escaped} " if cell else "" for cell in _CELL_BORDER.split(row)).strip()


def _with_open_emphasis(sentence: str, notice: str) -> str:
    """Keep the marks of emphasis that began in an earlier sentence, or that ends in a later one."""
    words = _NOT_EMPHASIS.sub("x", sentence)
    opened, closed = "", ""
    for mark in _EMPHASIS.finditer(words):
        before = words[mark.start() - 1 : mark.start()] or " "
        after = words[mark.end() : mark.end() + 1] or " "
        # As in CommonMark, a mark needs text on its inner side, and a space or punctuation on its outer one.
        can_open = not after.isspace() and not before.isalnum()
        can_close = not before.isspace() and not after.isalnum()
        if can_close and opened.endswith(mark[0]):
            opened = opened.removesuffix(mark[0])
        elif can_close and (after.isspace() or not can_open):
            closed += mark[0]
        elif can_open:
            opened += mark[0]
    if opened and closed:
        return f"{notice}{closed} {opened}{notice}"
    return f"{opened}{notice}{closed}"
