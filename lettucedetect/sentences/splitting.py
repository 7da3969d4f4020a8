"""Find where a text's sentences, list items, table rows and lines of code lie.

A whole text and a streamed one go through the same scanner, which reads from left to right and waits whenever
a decision depends on characters that have not come yet. The same characters therefore give the same pieces,
however they arrive. Every look ahead is bounded, so the time is linear in the text.
"""

import re
from contextlib import suppress
from copy import copy
from typing import Literal, NamedTuple

import sentencex

from lettucedetect import checks

Place = tuple[int, int]
Kind = Literal["prose", "row", "fence", "code"]

_WIDE_STOPS = "。！？｡"  # These need no space after them.
_STOPS = ".!?…‼⁇⁈⁉．।॥؟۔።։" + _WIDE_STOPS
_PAIRS = {
    **{'"': '"', "'": "'", "`": "`", "“": "”", "‘": "’", "„": "“”", "‚": "‘’", "«": "»", "»": "«"},
    **{"(": ")", "[": "]", "（": "）", "「": "」", "『": "』", "《": "》"},
}
_AMBIGUOUS_OPENERS = "\"'‘»"  # Each can also be an apostrophe, an inch sign or a closing quote.
_CLOSERS = "”’»)\\]」』）》`"
_SUPERSCRIPTS = "⁰¹²³⁴-⁹"

_NEWLINE = re.compile(r"[\r\n]")
_MARK = re.compile(rf"(?!\.[a-z0-9])[\r\n{_STOPS}{re.escape(''.join(_PAIRS))}]")
_LAST_STOP = re.compile(rf"""[{_STOPS}]+[\s*_"'“{_CLOSERS}]*\Z""")
_QUOTED = re.compile(rf"""["'“«{_CLOSERS}]""")
_LATIN = re.compile(r"[0-9A-Za-zÀ-ž]")
_WRAPPABLE = re.compile(r"[^\W\d]|,")
_LABEL = re.compile(r"[a-z][.)] |\w+(?: \d+)?:")  # A lettered item, or a label such as "passage 2:".
_FENCE = re.compile(r"[\s>]*(`{3,}+(?!.*`)|~{3,})(.*)")
_MARKERS_ONLY = re.compile(r"[\W_]*+(?:(?:\d{1,3}|[a-z])[.)][\W_]*+)*")  # Such as "1." or "## **2.".
_BEFORE_A_NUMBER = re.compile(r"(?i)\b(?:approx|ca|est|max|min|avg|incl|ext|tel|ref)\.\Z")
_SOURCE = r"(?:passage|source|doc(?:ument)?|ref(?:erence)?|context|pasaje|brano|fragment|段落)s?"
_NUMBERS = rf"\d+(?:[\s,;&，、–-]+(?:and\s)?(?:{_SOURCE}\s?|\^)?\d+)*"
_CITATION = re.compile(
    rf"""[,\s]*(?:
        [\[【](?:\^[\w-]+|{_NUMBERS}(?:†[^\]】]*)?)[\]】](?:\((?:https?:|\#)[^)\s]*\))?
        | [\[(（](?:see\s|from\s|source:\s)?{_SOURCE}:?\s?\#?{_NUMBERS}\.?[\])）]
        | [{_SUPERSCRIPTS}]+(?:[,˒⁻][{_SUPERSCRIPTS}]+)*
    )""",
    re.VERBOSE | re.IGNORECASE,
)

# The patterns for `Splitter._peek`. Each matches anywhere, and takes all that might still matter.
_INDENT = re.compile(r"[ \t>]{0,40}(?:`{1,3}|~{1,3})?")
_LINE_BREAK = re.compile(r"\r?\n?")
_LINE_OPENING = re.compile(r"(?:[a-zà-ÿ]\w{0,40}(?: \d{0,9}|[.)])?)?")
_ENCLOSED = {
    opener: re.compile(rf"(?:[^{re.escape(closers)}\r\n]|(?<=\w)['’](?=\w)){{0,500}}")
    for opener, closers in _PAIRS.items()
}
_ANY = re.compile(r".?")
_ENDING = re.compile(rf"""(?:[{_STOPS}{_CLOSERS}*_]|["'“«](?!\w)){{0,20}}""")
_MAYBE_CITATION = re.compile(
    rf"""(?:(?<=\]),)?[ \u00a0]{{0,3}}(?:
        [\[(【（][^\])】）\r\n]{{0,80}}(?:[\])】）](?:\([^)\s]{{0,300}}\)?)?)?
        | [{_SUPERSCRIPTS}][{_SUPERSCRIPTS},˒⁻]{{0,20}}
    )?""",
    re.VERBOSE,
)
_GAP = re.compile(r"[^\w\r\n]{0,40}")
_WORD = re.compile(r"[\w@]{0,30}")

_MOST_CITATIONS = 20
_LONGEST_MARKERS = 40


class Piece(NamedTuple):
    """A stretch of a text, without the whitespace around it.

    Attributes:
        start: Its first character's offset in the whole text.
        end: The offset after its last character.
        kind: ``"prose"`` for a sentence, ``"row"`` for a table's row, ``"fence"`` for the line that opens a
            block of code, and ``"code"`` for each later line of that block, the closing one included.
    """

    start: int
    end: int
    kind: Kind


def pieces(text: str, lang: str = "en") -> list[Piece]:
    """Split a whole text. The pieces are in order, and together hold all of it but whitespace."""
    splitter = Splitter(lang)
    return splitter.feed(text) + splitter.close()


def split(text: str, lang: str = "en") -> list[Place]:
    """The start and end of each of a text's `pieces`."""
    return [(piece.start, piece.end) for piece in pieces(text, lang)]


def trimmed(text: str, start: int, end: int) -> Place:
    """Narrow a stretch of the text so that it has no whitespace at either edge."""
    part = text[start:end]
    start += len(part) - len(part.lstrip())
    return start, start + len(part.strip())


class _Undecided(Exception):
    """The next step depends on text that has not come yet."""


class Splitter:
    """Splits a text that comes a little at a time.

    Args:
        lang: The language whose abbreviations apply.
    """

    def __init__(self, lang: str = "en") -> None:
        self._lang = "zh" if lang == "cn" else lang
        self._text = ""
        self._dropped = 0  # How many characters came before `_text`.
        self._start = 0  # Where the unfinished piece starts in `_text`.
        self._at = 0  # How far `_text` has been scanned.
        self._kind: Kind | None = None  # The current line's, once its first characters have shown it.
        self._fence = ""  # The backticks or tildes that opened the current block of code.
        self._is_closed = False

    def feed(self, text: str) -> list[Piece]:
        """Add to the text, and return the pieces that are now complete whatever follows."""
        self._text = self._text[self._start :] + checks.encodable(text)
        self._dropped += self._start
        self._at -= self._start
        self._start = 0
        return self._scan()

    def close(self) -> list[Piece]:
        """End the text, and return its remaining pieces."""
        self._is_closed = True
        return self._scan() + self._cut(len(self._text))

    def pause(self) -> list[Piece]:
        """Return a sentence that has its stop and a space, and only waits in case a citation follows."""
        if not self._text.endswith(" "):
            return []
        first, *others = (copy(self).feed(word) for word in ("x ", "5 ", "Xy "))
        if not first or any(other != first for other in others):
            return []
        self._at = first[0].end - self._dropped
        return self._cut(self._at)

    def _scan(self) -> list[Piece]:
        complete: list[Piece] = []
        with suppress(_Undecided):
            while self._at < len(self._text):
                complete += self._step()
        return complete

    def _step(self) -> list[Piece]:
        """Move past the next character that could end a piece. A step that is undecided is later repeated."""
        if self._kind is None:
            self._kind = self._kind_of_line()
        mark = (_MARK if self._kind == "prose" else _NEWLINE).search(self._text, self._at)
        if mark is None:
            self._at = len(self._text)
            return []
        self._at = mark.start()
        if mark[0] in "\r\n":
            return self._pass_line_break()
        if mark[0] in _PAIRS:
            return self._pass_opener(mark[0])
        return self._pass_stop(self._at, self._at)

    def _kind_of_line(self) -> Kind:
        if self._fence:
            return "code"
        indent = self._peek(_INDENT, self._at)
        if indent[0].endswith(("```", "~~~")):
            return "fence"
        return "row" if self._text.startswith("|", indent.end()) else "prose"

    def _pass_line_break(self) -> list[Piece]:
        """A line ends its piece, unless it stops at a word or a comma and wraps onto a lower-case word."""
        if self._kind == "prose" and _WRAPPABLE.match(self._before(self._at, 1)):
            line_break = self._peek(_LINE_BREAK, self._at)
            opening = self._peek(_LINE_OPENING, line_break.end())
            if opening[0] and not _LABEL.match(self._text, opening.start(), opening.end() + 1):
                self._at = line_break.end()
                return []
        self._at += 1
        line = self._cut(self._at)
        self._kind = None
        return line

    def _pass_opener(self, opener: str) -> list[Piece]:
        """No sentence ends inside quotes or brackets that close on their line, but one may end with them."""
        is_ambiguous = opener in _AMBIGUOUS_OPENERS
        if is_ambiguous and _LATIN.match(self._before(self._at, 1)):
            self._at += 1
            return []
        enclosed = self._peek(_ENCLOSED[opener], self._at + 1)
        closer = self._peek(_ANY, enclosed.end())  # What follows it tells a quote from an apostrophe.
        if not closer[0] or closer[0] not in _PAIRS[opener] or (is_ambiguous and enclosed[0][:1].isspace()):
            self._at += 1
            return []
        if stop := _LAST_STOP.search(self._text, max(enclosed.start(), enclosed.end() - 8), enclosed.end()):
            return self._pass_stop(stop.start(), closer.end())
        self._at = closer.end()
        return []

    def _pass_stop(self, stop: int, after: int) -> list[Piece]:
        """Pass the stops, closing marks and citations from ``after`` on, and cut if a sentence ends there."""
        marks_end = end = self._peek(_ENDING, after).end()
        for _ in range(_MOST_CITATIONS):
            citation = _CITATION.match(self._text, end, self._peek(_MAYBE_CITATION, end).end())
            if citation is None:
                break
            end = self._peek(_ENDING, citation.end()).end()
        is_end = self._is_end(stop, marks_end, end)
        self._at = end
        return self._cut(end) if is_end else []

    def _is_end(self, stop: int, marks_end: int, end: int) -> bool:
        """Whether a sentence ends at ``end``. Its marks start at ``stop``, its citations at ``marks_end``."""
        gap = self._peek(_GAP, end)
        following = self._text[gap.end() : gap.end() + 1]
        if following in ("", "\r", "\n") or gap[0].lstrip().startswith(tuple(_STOPS)):
            return False  # What has no word of its own, such as an emoji, stays with the sentence.
        is_short = marks_end - self._start <= _LONGEST_MARKERS
        if is_short and _MARKERS_ONLY.fullmatch(self._text, self._start, marks_end):
            return False
        marks = self._text[stop:marks_end]
        if marks[0] in _WIDE_STOPS:
            return True

        is_spaced, is_cited = gap[0][:1].isspace(), end > marks_end
        looks_new = not following.islower() and not following.isdigit()
        if _QUOTED.search(marks):
            return looks_new and is_spaced
        last_words = " ".join((self._before(stop, 40) + marks.rstrip("*_")).split()[-2:])
        if is_spaced and self._breaks(f"{last_words} ", "x") and self._breaks(f"{last_words} ", "5"):
            return True  # It is no abbreviation, so there is no need to wait for the rest of the next word.
        if is_cited:
            return looks_new and (is_spaced or not gap[0])
        word = self._peek(_WORD, gap.end())[0]
        if is_spaced:
            return self._breaks(f"{last_words} ", word)
        # A space is often lost between sentences, but "ASP.NET", URLs and addresses must stay whole.
        is_address = "@" in word or any(sign in last_words.split()[-1] for sign in "/@")
        is_word = word[1:2].islower() or not following.isascii()
        return looks_new and is_word and not gap[0] and not is_address and self._breaks(last_words, word)

    def _breaks(self, before: str, word: str) -> bool:
        """Whether the language's rules start a new sentence at this word."""
        if word[:1].isdigit() and _BEFORE_A_NUMBER.search(before.rstrip()):
            return False
        return list(sentencex.segment(self._lang, before + word))[-1].strip() == word

    def _cut(self, end: int) -> list[Piece]:
        """Finish the current piece at ``end``. There is none if it is only whitespace."""
        first, last = trimmed(self._text, self._start, end)
        self._start = end
        if first == last:
            return []
        kind = self._kind or "prose"
        fence = _FENCE.match(self._text, first, last) if kind in ("fence", "code") else None
        if kind == "fence" and fence:
            self._fence = fence[1]
        elif kind == "fence":  # The backticks close on the same line.
            kind = "prose"
        elif fence and fence[1].startswith(self._fence) and not fence[2]:
            self._fence = ""
        return [Piece(self._dropped + first, self._dropped + last, kind)]

    def _before(self, at: int, count: int) -> str:
        """Up to ``count`` characters of the current piece that come before ``at``."""
        return self._text[max(self._start, at - count) : at]

    def _peek(self, pattern: re.Pattern[str], at: int) -> re.Match[str]:
        """Match ahead. A match that reaches the end of an open text might still grow, so it has to wait."""
        match = pattern.match(self._text, at)
        if match is None or (match.end() == len(self._text) and not self._is_closed):
            raise _Undecided
        return match
