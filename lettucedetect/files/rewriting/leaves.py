"""A record, and the decoded texts inside it."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple

from lettucedetect.files.columns import key_of
from lettucedetect.files.delimited import Layout, Row

Trail = tuple[str, ...]  # The column and keys that lead to a value.

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[\]{},]|[^\s\[\]{},:"]+', re.DOTALL)
_JSON_CHARACTER = re.compile(r"\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|\\u\w{4}|\\.|.", re.DOTALL)
_CELL_CHARACTER = re.compile(r'""|.', re.DOTALL)
# Such a key or header names a field. Any other may be data, as in a map from people to their scores.
IDENTIFIER = re.compile(r"[a-z_$@][\w$]*(?:[.-][\w$]+)*|", re.ASCII)


class Leaf(NamedTuple):
    """A decoded text, and its place in the record: ``raw_at`` maps offsets, and ``encode`` writes a new text.

    Leaves with one ``owner`` are the keys of one object, and must stay distinct.
    """

    text: str
    raw_at: Callable[[int], int]
    encode: Callable[[str], str] = str
    owner: int | None = None


class Fields:
    """Columns or dotted paths. With none named, everything is selected."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = {key_of(name): name for name in names}
        self.unmatched = dict(self._names)

    def __bool__(self) -> bool:
        return bool(self._names)

    def select(self, trail: Trail) -> bool:
        """Whether the value there is named, or lies inside one that is. A list's items have its path."""
        path = ".".join(map(key_of, trail))
        hits = [name for name in self._names if f"{path}.".startswith(f"{name}.")]
        for name in hits:
            self.unmatched.pop(name, None)
        return bool(hits) or not self._names

    def reach(self, trail: Trail) -> bool:
        """Whether anything that is selected can lie there or below."""
        path = ".".join(map(key_of, trail))
        return self.select(trail) or any(name.startswith(f"{path}.") for name in self._names)


def plain(text: str, start: int = 0) -> Leaf:
    return Leaf(text, start.__add__)


def is_json(text: str) -> bool:
    """One value, or several in a row."""
    decoder, space = json.JSONDecoder(parse_int=str, strict=False), re.compile(r"\s*")
    at = start = len(text) - len(text.lstrip("\ufeff \t\r\n"))
    with suppress(ValueError, RecursionError):
        while at < len(text):
            gap = space.match(text, decoder.raw_decode(text, at)[1])
            at = gap.end() if gap else len(text)
    return start < at == len(text)


def json_leaves(raw: str, fields: Fields, base: Trail = ()) -> Iterator[Leaf]:
    """The selected strings of valid JSON. A number counts only where a field names it."""
    owners: list[int | None] = []  # Where each open object starts; None for a list.
    trails, previous = [base], ""
    for token in _TOKEN.finditer(raw):
        mark, is_key = token[0][0], previous in ("{", ",") and bool(owners) and owners[-1] is not None
        if mark in "[{":
            owners.append(token.start() if mark == "{" else None)
            trails.append(trails[-1])
        elif mark in "]}":
            del owners[-1], trails[-1]
        elif mark == '"' and is_key:
            key = _string(token)._replace(owner=owners[-1])
            if fields.select(trails[-2]) and not IDENTIFIER.fullmatch(key.text):
                yield key
            trails[-1] = (*trails[-2], key.text)
            fields.select(trails[-1])
        elif mark == '"':
            yield from opened(_string(token), fields, trails[-1])
        elif mark in "-0123456789" and fields and fields.select(trails[-1]):
            yield Leaf(token[0], token.start().__add__, json.dumps)
        previous = mark


def cell_leaves(row: Row, layout: Layout) -> Iterator[Leaf]:
    """One for each cell."""
    at = 0
    for cell in row.cells:
        while layout.spaced and not row.is_literal and row.raw.startswith(" ", at):
            at += 1
        if row.raw.startswith('"', at) and not row.is_literal:
            end = at + 1 + len(cell) + cell.count('"')
            yield Leaf(
                cell, _offsets(_CELL_CHARACTER, row.raw, at + 1, end), lambda new: new.replace('"', '""')
            )
            at = end + 2
        else:
            yield Leaf(cell, at.__add__, str if row.is_literal else partial(_as_cell, layout.delimiter))
            at += len(cell) + 1


def opened(leaf: Leaf, fields: Fields, trail: Trail) -> Iterator[Leaf]:
    """The leaf if it is selected or, where its text is JSON in turn, the selected strings inside that."""
    if not (
        fields.reach(trail)
        and leaf.text.lstrip().startswith(("{", "["))
        and '"' in leaf.text
        and is_json(leaf.text)
    ):
        yield from [leaf] * fields.select(trail)
        return
    for inner in json_leaves(leaf.text, fields, trail):
        yield _inside(leaf, inner)


def rewritten(raw: str, leaves: Sequence[Leaf], texts: Sequence[str]) -> str:
    """The record with new texts for its leaves. Whatever is unchanged stays byte for byte."""
    parts, at = [], 0
    uses = Counter((leaf.owner, leaf.text) for leaf in leaves if leaf.owner is not None)
    for leaf, text in zip(leaves, texts, strict=True):
        if text != leaf.text:
            if leaf.owner is not None:
                uses[leaf.owner, text] += 1
                text += f" {uses[leaf.owner, text]}" * (uses[leaf.owner, text] > 1)
            parts += [raw[at : leaf.raw_at(0)], leaf.encode(text)]
            at = leaf.raw_at(len(leaf.text))
    return "".join([*parts, raw[at:]])


def _inside(outer: Leaf, inner: Leaf) -> Leaf:
    owner = None if inner.owner is None else outer.raw_at(inner.owner)
    return Leaf(
        inner.text,
        lambda at: outer.raw_at(inner.raw_at(at)),
        lambda new: outer.encode(inner.encode(new)),
        owner,
    )


def _string(token: re.Match[str]) -> Leaf:
    text, start = json.loads(token[0], strict=False), token.start() + 1
    raw_at = (
        _offsets(_JSON_CHARACTER, token.string, start, token.end() - 1) if "\\" in token[0] else start.__add__
    )
    # Escapes are used where the string had nothing but ASCII, or has half a character.
    is_escaped = token[0].isascii() or bool(re.search("[\ud800-\udfff]", text))
    return Leaf(text, raw_at, lambda new: json.dumps(new, ensure_ascii=is_escaped)[1:-1])


def _offsets(character: re.Pattern[str], raw: str, start: int, end: int) -> Callable[[int], int]:
    starts = cache(lambda: [*(found.start() for found in character.finditer(raw, start, end)), end])
    return lambda at: starts()[at]


def _as_cell(delimiter: str, text: str) -> str:
    needs_quotes = text.startswith('"') or any(mark in text for mark in (delimiter, "\n", "\r"))
    return '"' + text.replace('"', '""') + '"' if needs_quotes else text
