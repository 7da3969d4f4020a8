"""Hide parts of a text from a rule, without moving the rest."""

import re
from collections.abc import Iterable

from lettucedetect.sentences.splitting import Place

_HIDDEN = "\0"
_FENCED = re.compile(r"(?ms)^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)")
_INLINE = re.compile(r"`[^`\n]+`")
_LIST_NUMBER = re.compile(r"(?m)^[ \t#*]{0,12}\(?[0-9]{1,3}[.)](?=[\s*])")


def without(text: str, places: Iterable[Place]) -> str:
    """Return a text of the same length, in which the places hold a character that no rule matches."""
    parts, done = [], 0
    for start, end in sorted(places):
        start = max(start, done)
        if start < end:
            parts += [text[done:start], _HIDDEN * (end - start)]
            done = end
    return "".join(parts) + text[done:]


def without_code_blocks(text: str) -> str:
    """Hide fenced blocks. One that is not closed yet, as in a stream, runs to the end."""
    return without(text, (block.span() for block in _FENCED.finditer(text)))


def without_inline_code(text: str) -> str:
    """Hide what stands between backticks."""
    return without(text, (code.span() for code in _INLINE.finditer(text)))


def without_list_numbers(text: str) -> str:
    """Hide the numbers of a list's items, which are no figures."""
    return without(text, (number.span() for number in _LIST_NUMBER.finditer(text)))
