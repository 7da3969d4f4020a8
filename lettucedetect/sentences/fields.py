"""Cut a passage into what can be shown as evidence: its sentences, and the fields of its JSON."""

import re
from collections.abc import Generator, Iterator
from typing import NamedTuple

from lettucedetect.sentences.splitting import split

_OBJECT = re.compile(r"""\{\s*(?:"[^"\n]{1,200}"|'[^'\n]{1,200}')\s*:""")
_TOKEN = re.compile(r"""[\s,]*("(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|[{}\[\]]|[\w.+-]+)(\s*:)?""")
_PROSE = 120  # A longer value is cut into sentences.


class Piece(NamedTuple):
    """A stretch of a passage. ``under`` names the objects that a field lies in."""

    start: int
    end: int
    under: str = ""


def pieces(passage: str, lang: str) -> Iterator[Piece]:
    """Yield a passage's pieces. An object may be JSON or Python, stand amid prose, or be cut short."""
    at = 0
    while opening := _OBJECT.search(passage, at):
        yield from _prose(passage, at, opening.start(), lang)
        at = yield from _fields(passage, opening.start(), lang)
    yield from _prose(passage, at, len(passage), lang)


def _prose(text: str, start: int, end: int, lang: str) -> Iterator[Piece]:
    return (Piece(start + first, start + last) for first, last in split(text[start:end], lang))


def _fields(text: str, at: int, lang: str) -> Generator[Piece, None, int]:
    """Yield the fields of the object that opens at a place, and return where it ends."""
    path: list[str] = []
    key = None
    while token := _TOKEN.match(text, at):
        at, (start, end) = token.end(), token.span(1)
        if token[2]:
            key = token
            continue
        if token[1] in ("{", "["):
            path.append(key[1] if key else "")
        elif token[1] in ("}", "]"):
            path.pop()
        elif end - start > _PROSE:
            yield from _prose(text, start + 1, end - 1, lang)
        else:
            yield Piece(key.start(1) if key else start, end, " ".join(path[-2:]))
        key = None
        if not path:
            break
    return at
