"""Find further occurrences of many values in a text, in time that is linear in the text."""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from lettucedetect.redaction.characters import LETTER_OR_DIGIT, UNSPACED, narrowed
from lettucedetect.redaction.results import Place

# A word, or one other character. Matching by these pieces finds whole words only, whatever the spacing.
# An underscore counts as a space, as it does in a file's name.
_PIECE = re.compile(rf"(?:{LETTER_OR_DIGIT}|[\u0300-\u036f])+|[^\s_]")
# A longer value is looked up in overlapping parts, which bounds the work at each position of a text.
_MAX_PIECES = 16

_COMMON = re.compile(
    r"the|an|and|or|but|of|to|in|on|at|by|for|from|with|as|if|so|is|am|are|was|be|do|no|not|yes|ok|okay|hi|hey"
    r"|hello|dear|thanks|please|it|he|she|we|you|they|me|my|us|our|your|his|her|this|that|here|there|what|who"
    r"|mr|mrs|ms|dr|today|tomorrow|yesterday|now|true|false|none|null|nan|na|n/a|unknown|default|test|user"
    r"|assistant|system|admin|customer|name|text|content|password|secret|token|(?:19|20)\d\d|\d{1,3}",
    re.IGNORECASE,
)
_VERB_AND_NAME = re.compile("will|may|can|mark|bill|grant", re.IGNORECASE)
_AFTER_A_VERB = re.compile(r" (?:I|you|we|he|she|it|they|me|us|my|your|the|this|that|there)\b")
_SENTENCE_START = re.compile(r"(?:\A|[.!?\n\"“])\s*\Z")
_UNSPACED_WORD = re.compile(rf"[{UNSPACED}]{{2}}")


class _Value(NamedTuple):
    label: str
    score: float
    is_lower_case: bool


class ExactValues:
    """Values that are found wherever they stand as whole words, in the same case."""

    def __init__(self) -> None:
        self._values: dict[tuple[str, ...], _Value] = {}
        self._lengths: dict[str, set[int]] = {}  # The values' numbers of pieces, by their first piece.

    def add(self, value: str, label: str, score: float = 1.0) -> None:
        """Look for this value from now on, unless it is too slight. A value keeps its first label."""
        value = narrowed(value).strip()
        if not self._is_worth_finding(value):
            return
        pieces = tuple(self._folded(piece) for piece in _PIECE.findall(value))
        about = _Value(label, score, value.islower())
        last_start = max(len(pieces) - _MAX_PIECES, 0)
        for start in [*range(0, last_start, _MAX_PIECES - 1), last_start]:
            part = pieces[start : start + _MAX_PIECES]
            self._values.setdefault(part, about)
            self._lengths.setdefault(part[0], set()).add(len(part))

    def places_in(self, text: str) -> Iterator[Place]:
        """Yield each occurrence of each value. Occurrences may overlap."""
        if not self._values:
            return
        matches = list(_PIECE.finditer(narrowed(text)))
        pieces = tuple(self._folded(match[0]) for match in matches)
        for first, piece in enumerate(pieces):
            for length in self._lengths.get(piece, ()):
                if first + length > len(pieces):
                    continue
                value = self._values.get(pieces[first : first + length])
                if value and (length > 1 or self._means(value, matches[first])):
                    yield Place(
                        value.label, matches[first].start(), matches[first + length - 1].end(), value.score
                    )

    def _folded(self, piece: str) -> str:
        return piece

    def _is_worth_finding(self, value: str) -> bool:
        return len(value) > 1 and any(map(str.isalnum, value))

    def _means(self, value: _Value, word: re.Match[str]) -> bool:
        """Whether a single word that is spelt like a value stands for that value."""
        return True


class KnownValues(ExactValues):
    """Values from other texts, which are found in any case.

    One wrong value would spoil every later text, so short and common ones are left to the model.
    """

    def _folded(self, piece: str) -> str:
        return unicodedata.normalize("NFD", piece.casefold())

    def _is_worth_finding(self, value: str) -> bool:
        bare = value.strip(".,;:!?\"'()")
        if _COMMON.fullmatch(bare):
            return False
        size = sum(map(str.isalnum, bare))
        is_short_name = bare.isalpha() and (bare.istitle() or bool(_UNSPACED_WORD.fullmatch(bare)))
        return size > 2 or (size == 2 and is_short_name)

    def _means(self, value: _Value, word: re.Match[str]) -> bool:
        if word[0].islower() and not value.is_lower_case:  # The name Field is not the word "field".
            return False
        if not _VERB_AND_NAME.fullmatch(word[0]):
            return True
        before = word.string[max(word.start() - 8, 0) : word.start()]
        is_verb = _SENTENCE_START.search(before) and _AFTER_A_VERB.match(word.string, word.end())
        return not is_verb
