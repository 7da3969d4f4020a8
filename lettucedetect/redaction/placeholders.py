"""Recognise numbered placeholders, as they were written and as LLMs alter them."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

import regex

EXACT = re.compile(r"<(?P<name>[A-Z0-9_]{0,200})_(?P<number>[0-9]{1,18})>")
LITERAL = "literal"  # The label of text that only looks like a placeholder.
USUAL_NAMES = (
    *("PRIVATE_PERSON", "PRIVATE_ADDRESS", "PRIVATE_EMAIL", "PRIVATE_PHONE", "PRIVATE_URL", "PRIVATE_DATE"),
    *("ACCOUNT_NUMBER", "SECRET", "IP_ADDRESS", "LITERAL", "REDACTED"),
)
CONTEXT = 16  # No pattern here looks further back than this many characters.

# In C:\Users\<PRIVATE_PERSON_1>, the backslash is no escape.
_OPEN = r"(?:<|＜|\\<(?![A-Z0-9_]+>)|(?i:&(?:amp;)?lt;|&#0?60;|&#x3c;|%3c|\\u003c))"
_CLOSE = r"(?:>|＞|\\>|(?i:&(?:amp;)?gt;|&#0?62;|&#x3e;|%3e|\\u003e))"
_UNDERSCORE = r"(?:\\{0,2}_|&#95;|(?i:&#x5f;|&lowbar;|%5f))"
_SEPARATOR = rf"(?:{_UNDERSCORE}|[ -])"
_NUMBER = r"(?P<number>[0-9]{1,18})"
# Without brackets, a placeholder must not be part of a longer identifier.
_STARTS_A_WORD = rf"(?:(?<![A-Za-z0-9](?:\\?_)?)|(?<={_CLOSE}(?:\\?_)?))"
_MORE_OF_A_WORD = r"(?:\\?_)?[A-Za-z0-9]"
_ANY_SEPARATOR = re.compile(_SEPARATOR)


class Mention(NamedTuple):
    """A stretch of a text that reads as a placeholder, and that placeholder as a vault writes it."""

    placeholder: str
    start: int
    end: int


def name_of(label: str) -> str:
    """Spell a label as it stands in a placeholder."""
    return re.sub(r"[^A-Z0-9]", "_", label.upper())


class Spellings:
    """The ways to write the placeholders that have these names.

    The exact form counts under any name. Another case, escapes and entities count under these names and the
    usual ones. Lost brackets count only under these names, and only in capitals unless the name starts with
    PRIVATE, since ``account_number_1`` is an everyday identifier.
    """

    def __init__(self, names: Iterable[str]) -> None:
        names = [name for name in names if name[:1].isalpha()]
        bracketed = "|".join(name.replace("_", _SEPARATOR) for name in dict.fromkeys([*names, *USUAL_NAMES]))
        finished = [EXACT.pattern, rf"{_OPEN}(?P<name>(?i:{bracketed})){_SEPARATOR}{_NUMBER}{_CLOSE}"]
        unfinished = list(finished)
        if names:
            bare = "|".join(map(_bare_spelling, names))
            start = rf"(?:{_OPEN}|{_STARTS_A_WORD})(?P<name>{bare}){_UNDERSCORE}{_NUMBER}"
            finished.append(rf"{start}(?:{_CLOSE}|(?!{_MORE_OF_A_WORD}))")
            unfinished.append(rf"{start}(?:{_CLOSE}|{_MORE_OF_A_WORD})")
        self._finished = regex.compile("|".join(finished), regex.ASCII)
        # This never matches whole, so a partial search finds just where the text ends too soon to tell.
        self._unfinished = regex.compile(rf"(?:{'|'.join(unfinished)})(?<![\s\S])", regex.ASCII)

    def mentions(self, text: str, start: int = 0) -> Iterator[Mention]:
        """Yield all that reads as a placeholder in the text, from ``start`` on."""
        for match in self._finished.finditer(text, start):
            name = _ANY_SEPARATOR.sub("_", match["name"]).upper()
            yield Mention(f"<{name}_{match['number']}>", *match.span())

    def settled(self, text: str, start: int) -> tuple[list[Mention], int]:
        """For a text that may go on, return the mentions that are certain, and where the doubt begins."""
        mentions = []
        doubt = self._doubt_from(text, start)
        for mention in self.mentions(text, start):
            if mention.start >= doubt:
                break
            mentions.append(mention)
            if mention.end > doubt:
                doubt = self._doubt_from(text, mention.end)
        return mentions, doubt

    def _doubt_from(self, text: str, start: int) -> int:
        match = self._unfinished.search(text, start, partial=True)
        return match.start() if match else len(text)


@lru_cache(maxsize=64)
def spellings_of(names: frozenset[str]) -> Spellings:
    """Return the spellings of these names, which take some milliseconds to prepare the first time."""
    return Spellings(sorted(names))


def _bare_spelling(name: str) -> str:
    spelling = name.replace("_", _UNDERSCORE)
    return f"(?i:{spelling})" if name.startswith("PRIVATE_") else spelling
