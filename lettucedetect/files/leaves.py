"""Take a string that may hold JSON apart into texts, and put changes back so that the JSON stays valid.

Each character of the string is either structure that was parsed here (brackets, quotes, commas, colons,
white space, true, false and null) or part of a leaf. Nothing is skipped because of how it looks.
"""

import json
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import Literal, NamedTuple

from lettucedetect.files.json_scan import ESCAPE, Token, Trail, scan, skip_space, unescaped

_MAX_DEPTH = 16  # Each level doubles the backslashes, so no real data comes near this.
_SURROGATE = re.compile("[\ud800-\udfff]")
_LINE = re.compile(r"[^\n]+")
_JSON_AMID_PROSE = re.compile(
    r"""
      \{\s*+"                                       # An object.
    | (?<![\w\])]) (?:\[\s*+){1,8} (?:\{\s*+)? "    # An array, but not a subscript such as row["name"].
    | (?<!\\) " [\[{]{1,8} \s*+ \\"                 # Either of them, written into a string.
    """,
    re.VERBOSE,
)


class Edit(NamedTuple):
    """A stretch of a text, and what takes its place."""

    start: int
    end: int
    new: str


class Leaf(NamedTuple):
    """A decoded text inside a string.

    Attributes:
        text: The text, with all escapes around it decoded.
        kind: "key" for an object's key, "number" for a JSON number, and "text" for all else.
        trail: The keys that lead to it. For a key, those that lead to its object.
        offset_of: Turns an offset in ``text`` into one in the string.
        depth: How many times it is escaped in the string.
        container: For a key, where its object starts. The keys of one object must stay distinct.
    """

    text: str
    kind: Literal["text", "number", "key"]
    trail: Trail
    offset_of: Callable[[int], int]
    depth: int = 0
    container: int | None = None

    @property
    def names(self) -> Trail:
        """The names that say what the text is. A key is not described by the keys above it."""
        return () if self.kind == "key" else self.trail


def as_one_leaf(string: str, trail: Trail = ()) -> Leaf:
    """The string as it is written, with no JSON looked for."""
    return Leaf(string, "text", trail, lambda offset: offset)


def take_apart(string: str, trail: Trail = ()) -> list[Leaf]:
    """The texts of a string that is prose, JSON, or prose with JSON in it, at any depth of escaping.

    A backslash in prose is ambiguous: "pay\\n41" has an escape, and "C:\\nancy" has none. So a line of prose
    that may have escapes comes twice, as it is written and decoded.

    Args:
        string: Any string. A blank one has no leaves.
        trail: The header or keys that the string stands under.
    """
    return list(_leaves_in(as_one_leaf(string, trail)))


def take_json_apart(string: str) -> list[Leaf]:
    """The texts of a JSON value, or of several objects and arrays in a row. Anything else is a ValueError."""
    whole = as_one_leaf(string)
    leaves: list[Leaf] = []
    at = first = skip_space(string, 1 if string.startswith("\ufeff") else 0)
    while at < len(string):
        value = scan(string, at, ())
        following = skip_space(string, value.end)
        # Numbers in a row are no separate values: they may be the groups of a card number.
        is_alone = at == first and following == len(string)
        if not value.is_whole or not (is_alone or string[at] in "{["):
            raise ValueError(f"not valid JSON (at character {value.stopped_at + 1})")
        leaves.extend(_leaves_of_tokens(whole, value.tokens))
        at = following
    return leaves


def part_of(leaf: Leaf, start: int, end: int) -> Leaf:
    """A stretch of a leaf, as a leaf of its own."""

    def offset_of(offset: int) -> int:
        return leaf.offset_of(start + offset)

    return Leaf(leaf.text[start:end], leaf.kind, leaf.trail, offset_of, leaf.depth)


def put_back(
    string: str, leaves: Sequence[Leaf], edits: Iterable[Sequence[Edit]], ascii_only: bool | None = None
) -> str:
    """The string with its leaves edited. All that no edit covers stays as it was written.

    New text is escaped for its depth, a changed number becomes a JSON string, and keys of one object that
    would become equal get a number.

    Args:
        string: The string that was taken apart.
        leaves: Its leaves, or some of them.
        edits: For each leaf, its edits in order, with offsets in the leaf's text.
        ascii_only: Write other characters into JSON as escapes. By default, only if the string does so.
    """
    if ascii_only is None:
        ascii_only = string.isascii() and "\\u" in string
    keys: Counter[tuple[int | None, str]] = Counter()
    keys.update((leaf.container, leaf.text) for leaf in leaves if leaf.container is not None)
    placed = []
    for leaf, leaf_edits in zip(leaves, edits, strict=True):
        if not leaf_edits:
            continue
        if leaf.kind == "number":
            leaf_edits = [Edit(0, len(leaf.text), f'"{_escaped(edited(leaf.text, leaf_edits), ascii_only)}"')]
        elif leaf.container is not None:
            leaf_edits = [*leaf_edits, *_number_for_repeated_key(leaf, leaf_edits, keys)]
        for start, end, new in leaf_edits:
            for _ in range(leaf.depth):
                new = _escaped(new, ascii_only)
            placed.append(Edit(leaf.offset_of(start), leaf.offset_of(end), new))
    return edited(string, without_overlaps(placed))


def edited(text: str, edits: Iterable[Edit]) -> str:
    """The text with the edits made. They are in order and don't overlap."""
    parts = []
    at = 0
    for start, end, new in edits:
        parts += [text[at:start], new]
        at = end
    return "".join([*parts, text[at:]])


def without_overlaps(edits: Iterable[Edit]) -> list[Edit]:
    """Settle what two readings of one line found, so that all that either of them covers stays covered."""
    kept = []
    covered_to = 0
    for start, end, new in sorted(edits, key=lambda edit: (edit.start, -edit.end)):
        if end > covered_to or start == covered_to:
            kept.append(Edit(max(start, covered_to), end, new))
            covered_to = end
    return kept


def _leaves_in(leaf: Leaf) -> Iterator[Leaf]:
    """Split a text into its JSON and the prose around that."""
    text = leaf.text
    start = skip_space(text, 0)
    # A sentence in quotation marks is prose, unless an escape shows it to be a JSON string.
    if text.startswith(("{", "["), start) or (text.startswith('"', start) and "\\" in text):
        value = scan(text, start, leaf.trail)
        if value.is_whole and skip_space(text, value.end) == len(text):
            yield from _leaves_of_tokens(leaf, value.tokens)
            return

    prose_from = search_from = 0
    while opening := _JSON_AMID_PROSE.search(text, search_from):
        value = scan(text, opening.start(), leaf.trail)
        if value.tokens:
            yield from _readings_of_prose(part_of(leaf, prose_from, opening.start()))
            yield from _leaves_of_tokens(leaf, value.tokens)
            prose_from = value.end
        search_from = max(value.stopped_at, opening.start() + 1)
    yield from _readings_of_prose(part_of(leaf, prose_from, len(text)) if prose_from else leaf)


def _readings_of_prose(leaf: Leaf) -> Iterator[Leaf]:
    if leaf.text.strip():
        yield leaf
    if "\\" in leaf.text:
        for line in _LINE.finditer(leaf.text):
            if ESCAPE.search(line[0]):
                yield from _leaves_in(_decoded(part_of(leaf, line.start(), line.end())))


def _leaves_of_tokens(outer: Leaf, tokens: Iterable[Token]) -> Iterator[Leaf]:
    for token in tokens:
        leaf = part_of(outer, token.start, token.end)._replace(trail=token.trail)
        if token.kind == "number":
            yield leaf._replace(kind="number")
        elif token.kind == "string":
            yield from _leaves_in(_decoded(leaf))
        else:
            key = _decoded(leaf)._replace(kind="key")
            yield key._replace(container=outer.offset_of(token.container))
            # A key can hold escapes and JSON like any other string.
            yield from (inner for inner in _leaves_in(key) if inner is not key)


def _decoded(leaf: Leaf) -> Leaf:
    """The leaf with one level of escapes undone."""
    if leaf.depth == _MAX_DEPTH:
        raise ValueError(f"a text is escaped more than {_MAX_DEPTH} times over")
    if "\\" not in leaf.text:
        return leaf._replace(depth=leaf.depth + 1)

    @cache  # Most texts are never edited, and so never need this.
    def escapes() -> tuple[list[int], list[int]]:
        """Each escape's offset in the decoded text, and how many characters decoding had saved by then."""
        offsets, saved = [], [0]
        for escape in ESCAPE.finditer(leaf.text):
            offsets.append(escape.start() - saved[-1])
            saved.append(saved[-1] + len(escape[0]) - 1)
        return offsets, saved

    def offset_of(offset: int) -> int:
        offsets, saved = escapes()
        return leaf.offset_of(offset + saved[bisect_left(offsets, offset)])

    return Leaf(unescaped(leaf.text), leaf.kind, leaf.trail, offset_of, leaf.depth + 1)


def _escaped(text: str, ascii_only: bool) -> str:
    # Half of a surrogate pair can be written only as an escape.
    return json.dumps(text, ensure_ascii=ascii_only or bool(_SURROGATE.search(text)))[1:-1]


def _number_for_repeated_key(
    key: Leaf, edits: Sequence[Edit], keys: Counter[tuple[int | None, str]]
) -> list[Edit]:
    """An edit that numbers the key if its object already has one like it. It is added to ``keys``."""
    new = edited(key.text, edits)
    keys[key.container, new] += 1
    uses = keys[key.container, new]
    if uses == 1 or new == key.text:
        return []
    return [Edit(len(key.text), len(key.text), f" {uses}")]
