"""Choose the text that each check of a growing answer reads: its new sentences, and a bounded look back."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from lettucedetect.sentences.splitting import Kind, Piece, Place, Splitter
from lettucedetect.serving.deltas import State

_NEW_CHARS = 4000  # More new text than this takes several checks, so that each one is quick.
_LOOK_BACK_CHARS = 1000
_RECALLED_CHARS = 500  # Of sentences further back that the new ones depend on.

_NUMBER = re.compile(r"\d+(?:[.,:]\d+)*")


class Segment(NamedTuple):
    """A piece of the answer, with the whitespace before it. In order, the segments spell the answer.

    Attributes:
        gap: The whitespace since the previous segment.
        text: The sentence, table row or line of code.
        start: The offset of ``text`` in the whole answer.
        kind: Which of those it is.
        head: The index of the segment that opens its table or block of code, or else its own.
    """

    gap: str
    text: str
    start: int
    kind: Kind
    head: int

    @property
    def size(self) -> int:
        """Its characters, with those of its gap."""
        return len(self.gap) + len(self.text)


class Excerpt(NamedTuple):
    """One check.

    Attributes:
        text: What it reads.
        segments: Those that it judges.
        places: Where they are in ``text``.
        far_chars: How much of the start of ``text`` only the rules need.
    """

    text: str
    segments: Sequence[Segment]
    places: Sequence[Place]
    far_chars: int


class Transcript:
    """The answer so far.

    Args:
        lang: The language by whose rules it is split.
    """

    def __init__(self, lang: str) -> None:
        self.rest = ""  # The text after the last complete segment.
        self._rest_start = 0
        self._splitter = Splitter(lang)
        self._segments: list[Segment] = []
        self._first_mentions: dict[str, int] = {}  # The index of the first sentence that has each number.

    def add(self, text: str, state: State) -> list[Excerpt]:
        """Add text, and return the checks that cover the segments that are now complete."""
        pieces = self._splitter.feed(text)
        if state == "finished":
            pieces += self._splitter.close()
        elif state in ("paused", "failed"):
            pieces += self._splitter.pause()
        first = len(self._segments)
        self.rest += text
        self._cut(pieces)

        excerpts, size = [], 0
        for index in range(first, len(self._segments)):
            size += self._segments[index].size
            is_last = index == len(self._segments) - 1
            if is_last or size + self._segments[index + 1].size > _NEW_CHARS:
                # With its last whitespace, a short answer that comes whole is read as `predict` reads it.
                ending = self.rest[:_LOOK_BACK_CHARS] if is_last and state == "finished" else ""
                excerpts.append(self._excerpt(first, index + 1, ending))
                first, size = index + 1, 0
        return excerpts

    def _cut(self, pieces: Sequence[Piece]) -> None:
        """Move these pieces from `rest` to the segments."""
        taken = 0
        for piece in pieces:
            start, end = piece.start - self._rest_start, piece.end - self._rest_start
            gap, text, index = self.rest[taken:start], self.rest[start:end], len(self._segments)
            head = self._segments[-1].head if self._continues_block(piece.kind, gap) else index
            self._segments.append(Segment(gap, text, piece.start, piece.kind, head))
            if piece.kind == "prose":
                for number in _NUMBER.findall(text):
                    self._first_mentions.setdefault(number, index)
            taken = end
        self.rest = self.rest[taken:]
        self._rest_start += taken

    def _continues_block(self, kind: Kind, gap: str) -> bool:
        follows_a_row = bool(self._segments) and self._segments[-1].kind == "row" and gap.count("\n") < 2
        return kind == "code" or (kind == "row" and follows_a_row)

    def _excerpt(self, first: int, stop: int, ending: str) -> Excerpt:
        """The check of the segments from ``first`` up to ``stop``."""
        oldest, size = first, 0
        while oldest > 0 and size + self._segments[oldest - 1].size <= _LOOK_BACK_CHARS:
            oldest -= 1
            size += self._segments[oldest].size

        new = self._segments[first:stop]
        parts = [self._segments[index].text + "\n" for index in self._recalled(new, oldest)]
        # Without its header a row's cells mean nothing, and without its fence code would be read as prose.
        head = self._segments[oldest].head
        if head < oldest:
            parts.append(self._segments[head].text[:_RECALLED_CHARS] + "\n")
        places, at = [], sum(map(len, parts))
        for index in range(oldest, stop):
            segment = self._segments[index]
            parts.append(segment.text if index == oldest > 0 else segment.gap + segment.text)
            at += len(parts[-1])
            if index >= first:
                places.append((at - len(segment.text), at))
        # A sentence that begins a line may depend on a heading, or on the words that open its list.
        far_chars = 0
        if first - 1 > oldest and new[0].kind == "prose" and "\n" not in new[0].gap:
            far_chars = places[0][0] - len(new[0].gap) - len(self._segments[first - 1].text)
        return Excerpt("".join(parts) + ending, new, places, far_chars)

    def _recalled(self, new: Sequence[Segment], oldest: int) -> list[int]:
        """The sentences before ``oldest`` that first gave the new ones' numbers, perhaps with working."""
        numbers = {number for segment in new for number in _NUMBER.findall(segment.text)}
        mentions = {self._first_mentions.get(number, oldest) for number in numbers}
        recalled, room = [], _RECALLED_CHARS
        for index in sorted(mentions, reverse=True):
            if index < oldest and len(self._segments[index].text) <= room:
                recalled.append(index)
                room -= len(self._segments[index].text)
        return sorted(recalled)
