"""Find where the keys, strings and numbers of JSON stand in a text, even if the JSON breaks off."""

import json
import re
from typing import Literal, NamedTuple

Trail = tuple[str, ...]  # The header and the keys that lead to a value, outermost first.

MAX_NESTING = 200

_SPACE = re.compile(r"[ \t\r\n]*")
_STRING = re.compile(r'"(?:[^"\\]++|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*+"')
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?")
_CONSTANT = re.compile(r"true|false|null|NaN|-?Infinity")
ESCAPE = re.compile(
    r'\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|\\u[0-9a-fA-F]{4}|\\["\\/bfnrt]'
)


class Token(NamedTuple):
    """A key, a string or a number. Its offsets leave the quotes out."""

    kind: Literal["key", "string", "number"]
    start: int
    end: int
    trail: Trail
    container: int  # Where the object or array that holds it starts.


class Scan(NamedTuple):
    """What was read of one JSON value.

    Attributes:
        tokens: Those that stand before ``end``.
        end: Where the value ends. If it breaks off, where its last complete item ends.
        stopped_at: Where the reading stopped, which is past ``end`` only if the value breaks off.
        is_whole: Whether the value is complete and valid.
    """

    tokens: list[Token]
    end: int
    stopped_at: int
    is_whole: bool


def scan(text: str, start: int, trail: Trail) -> Scan:
    """Read the JSON value that begins at ``start``, as far as it is valid."""
    scanner = _Scanner(text, start)
    try:
        scanner.read_value(trail, start, 0)
    except _NotJsonError:
        tokens = [token for token in scanner.tokens if token.end < scanner.complete_to]
        return Scan(tokens, scanner.complete_to, scanner.at, is_whole=False)
    return Scan(scanner.tokens, scanner.at, scanner.at, is_whole=True)


def skip_space(text: str, at: int) -> int:
    """The first offset from ``at`` on that holds no white space."""
    space = _SPACE.match(text, at)
    return space.end() if space else at


def unescaped(text: str) -> str:
    """The text with its JSON escapes decoded. A backslash that starts no escape stays."""
    return ESCAPE.sub(lambda escape: json.loads(f'"{escape[0]}"'), text)


class _NotJsonError(Exception):
    pass


class _Scanner:
    """A recursive-descent reader. Python's own gives no offsets, and nothing of a value that breaks off."""

    def __init__(self, text: str, start: int) -> None:
        self.text = text
        self.at = start
        self.complete_to = start
        self.tokens: list[Token] = []

    def read_value(self, trail: Trail, container: int, nesting: int) -> None:
        self.at = start = skip_space(self.text, self.at)
        if self.text.startswith(("{", "["), start) and nesting < MAX_NESTING:
            self._read_items(trail, nesting + 1)
        elif self._take(_STRING):
            self.tokens.append(Token("string", start + 1, self.at - 1, trail, container))
        elif self._take(_NUMBER):
            self.tokens.append(Token("number", start, self.at, trail, container))
        elif not self._take(_CONSTANT):
            raise _NotJsonError

    def _read_items(self, trail: Trail, nesting: int) -> None:
        container = self.at
        is_object = self.text[container] == "{"
        closer = "}" if is_object else "]"
        self.at += 1
        is_closed = self._take_mark(closer)
        while not is_closed:
            item_trail = (*trail, self._read_key(trail, container)) if is_object else trail
            self.read_value(item_trail, container, nesting)
            is_closed = self._take_mark(closer)
            if not is_closed and not self._take_mark(","):
                raise _NotJsonError
            # Only the mark after an item shows that it is complete: 4111 may go on as 4111 1111.
            self.complete_to = self.at

    def _read_key(self, trail: Trail, container: int) -> str:
        self.at = start = skip_space(self.text, self.at)
        if not self._take(_STRING):
            raise _NotJsonError
        key = Token("key", start + 1, self.at - 1, trail, container)
        self.tokens.append(key)
        if not self._take_mark(":"):
            raise _NotJsonError
        return unescaped(self.text[key.start : key.end])

    def _take(self, pattern: re.Pattern[str]) -> bool:
        match = pattern.match(self.text, self.at)
        if match:
            self.at = match.end()
        return match is not None

    def _take_mark(self, mark: str) -> bool:
        self.at = skip_space(self.text, self.at)
        is_there = self.text.startswith(mark, self.at)
        if is_there:
            self.at += 1
        return is_there
