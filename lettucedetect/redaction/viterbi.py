"""The best legal path of tags, for many texts at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lettucedetect.engine.rows import Floats


class Moves(NamedTuple):
    """The scores for starting on a tag, for going from one to another (to, from), and for ending.

    An illegal move scores minus infinity.
    """

    start: NDArray[np.float64]
    step: NDArray[np.float64]
    end: NDArray[np.float64]


def viterbi(scores: Sequence[Floats], moves: Moves) -> list[NDArray[np.intp]]:
    """Each text's tags, from its finite scores of shape (tokens, tags), with at least one token.

    Texts are taken longest first, so those still going at any step are a prefix, and nothing is padded.
    """
    if not scores:
        return []
    lengths = np.array([len(text) for text in scores])
    stops, order = np.cumsum(lengths), np.argsort(-lengths)
    flat, firsts = np.concatenate(scores), (stops - lengths)[order]
    going = np.searchsorted(-lengths[order], -np.arange(lengths.max()))  # How many texts have a token there.

    best = moves.start + flat[firsts]
    came_from = np.zeros(flat.shape, np.int16)
    for step, count in enumerate(going[1:], 1):
        ways, at = best[:count, None, :] + moves.step, firsts[:count] + step
        came_from[at] = ways.argmax(axis=2)
        best[:count] = ways.max(axis=2) + flat[at]

    path, tags = np.empty(len(flat), np.intp), (best + moves.end).argmax(axis=1)
    for step, count in reversed(list(enumerate(going))):
        at = firsts[:count] + step
        path[at] = tags[:count]
        tags[:count] = came_from[at, tags[:count]]
    return np.split(path, stops[:-1])
