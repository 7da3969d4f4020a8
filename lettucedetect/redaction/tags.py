"""A model's BIOES or BIO tags: which may follow which, and the entities that they spell."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lettucedetect.engine.rows import Floats
from lettucedetect.redaction.viterbi import Moves


class Tag(NamedTuple):
    """A tag such as B-PER. The tag O has no category."""

    letter: str
    category: str


class Entity(NamedTuple):
    """A run of tagged tokens, and the mean probability that the model gives them for its category."""

    category: str
    first: int
    last: int
    score: float


_OUTSIDE = Tag("O", "")


class TagSet:
    """The tags that a model's config names, in the order of the model's scores."""

    def __init__(self, id2label: Mapping[int, str]) -> None:
        names = [id2label[key] for key in sorted(id2label, key=int)]
        odd = [name for name in names if not re.fullmatch("O|[BIES][-_].+", name)]
        if odd or "O" not in names or len(names) < 2:
            raise ValueError(
                "redaction needs BIOES or BIO tags, such as O, B-PER and I-PER; "
                f"the model has {', '.join((odd or names)[:5])}"
            )
        self.tags = [Tag(name[0], name[2:]) for name in names]
        self.categories = sorted({tag.category for tag in self.tags if tag.category})
        self.is_bio = all(tag.letter in "BIO" for tag in self.tags)
        self._tagged = np.array([tag != _OUTSIDE for tag in self.tags])
        self._columns = {
            category: np.array([tag.category == category for tag in self.tags])
            for category in self.categories
        }

    def moves(self, biases: Mapping[str, float]) -> Moves:
        """Score each move from one tag to the next with its bias, and rule out the illegal ones."""

        def score(before: Tag, after: Tag) -> float:
            move = self._move(before, after)
            return -math.inf if move is None else biases[move]

        return Moves(
            np.array([0.0 if self._move(_OUTSIDE, tag) else -math.inf for tag in self.tags]),
            np.array([[score(before, after) for before in self.tags] for after in self.tags]),
            np.array([0.0 if self._move(tag, _OUTSIDE) else -math.inf for tag in self.tags]),
        )

    def _move(self, before: Tag, after: Tag) -> str | None:
        """Name the bias of a move, or return None if the move is illegal."""
        if _continues(before, after):
            return "inside_to_continue" if after.letter == "I" else "inside_to_end"
        # BIO models also open entities with I. Forbidding that would leave such tokens in clear.
        if not self.is_bio and (before.letter in "BI" or after.letter in "IE"):
            return None
        if before == _OUTSIDE:
            return "background_stay" if after == _OUTSIDE else "background_to_start"
        return "end_to_background" if after == _OUTSIDE else "end_to_start"

    def entities(
        self, path: NDArray[np.intp], scores: Floats, word_at: Callable[[int], tuple[int, int]]
    ) -> Iterator[Entity]:
        """Group a text's tagged tokens into entities. No tagged token is left out.

        Args:
            path: The tag of each token.
            scores: The log-probabilities, of shape (tokens, tags).
            word_at: Gives the first and last token of a token's word. Under BIO a word goes whole, with the
                tag of its first tagged piece.
        """

        def entity(category: str, first: int, last: int) -> Entity:
            probabilities = np.exp(scores[first : last + 1, self._columns[category]]).sum(axis=1)
            return Entity(category, first, last, round(float(probabilities.mean()), 3))

        current, start, end = None, 0, -1
        for token in np.flatnonzero(self._tagged[path]).tolist():
            if token <= end:
                continue
            first, last = word_at(token) if self.is_bio else (token, token)
            tag = self.tags[path[token]]
            if not (current and first == end + 1 and _continues(current, tag)):
                if current:
                    yield entity(current.category, start, end)
                start = first
            current, end = tag, last
        if current:
            yield entity(current.category, start, end)


def _continues(before: Tag, after: Tag) -> bool:
    return before.letter in "BI" and after.letter in "IE" and before.category == after.category
