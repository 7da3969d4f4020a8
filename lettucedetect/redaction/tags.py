"""A model's BIOES or BIO tags: which may follow which, and the entities that they spell."""

import math
import re
from collections.abc import Callable, Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from lettucedetect.redaction.viterbi import Moves

Tag = tuple[str, str]  # The letter and the category.


class TagSet:
    def __init__(self, id2label: Mapping[int, str]) -> None:
        names = [id2label[key] for key in sorted(id2label, key=int)]
        odd = [name for name in names if not re.fullmatch("O|[BIES][-_].+", name)]
        if odd or "O" not in names or len(names) < 2:
            raise ValueError(
                "redaction needs BIOES or BIO tags, such as O, B-PER and I-PER; "
                f"the model has {', '.join((odd or names)[:5])}"
            )
        self.tags: list[Tag] = [(name[0], name[2:]) for name in names]
        self.categories = sorted({category for _, category in self.tags if category})
        self.is_bio = all(letter in "BIO" for letter, _ in self.tags)
        self._tagged = np.array([name != "O" for name in names])

    def moves(self, biases: Mapping[str, float]) -> Moves:
        def score(before: Tag, after: Tag) -> float:
            move = self._move(before, after)
            return -math.inf if move is None else biases[move]

        outside = ("O", "")
        return Moves(
            np.array([0.0 if self._move(outside, tag) else -math.inf for tag in self.tags]),
            np.array([[score(before, after) for before in self.tags] for after in self.tags]),
            np.array([0.0 if self._move(tag, outside) else -math.inf for tag in self.tags]),
        )

    def _move(self, before: Tag, after: Tag) -> str | None:
        """The name of the move's bias, or None if it is illegal."""
        if _continues(before, after):
            return "inside_to_continue" if after[0] == "I" else "inside_to_end"
        # BIO models also open entities with I. Forbidding that would leave such tokens in clear.
        if not self.is_bio and (before[0] in "BI" or after[0] in "IE"):
            return None
        if before[0] == "O":
            return "background_stay" if after[0] == "O" else "background_to_start"
        return "end_to_background" if after[0] == "O" else "end_to_start"

    def entities(
        self, path: NDArray[np.intp], word_at: Callable[[int], tuple[int, int]]
    ) -> Iterator[tuple[str, int, int]]:
        """Each entity's category, first token and last token. No tagged token is left out.

        ``word_at`` gives the first and last token of a token's word. Under BIO a word goes whole, with
        the tag of its first tagged piece.
        """
        current, start, end = None, 0, -1
        for token in np.flatnonzero(self._tagged[path]).tolist():
            if token <= end:
                continue
            first, last = word_at(token) if self.is_bio else (token, token)
            tag = self.tags[path[token]]
            if not (current and first == end + 1 and _continues(current, tag)):
                if current:
                    yield current[1], start, end
                start = first
            current, end = tag, last
        if current:
            yield current[1], start, end


def _continues(before: Tag, after: Tag) -> bool:
    return before[0] in "BI" and after[0] in "IE" and before[1] == after[1]
