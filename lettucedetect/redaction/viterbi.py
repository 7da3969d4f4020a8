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
    """Choose each text's tags from its finite scores, of shape (tokens, tags). No text may be empty.

    Texts are taken longest first, so those still going at any step are a prefix, and nothing is padded.
    """
    if not scores:
        return []
    lengths = np.array([len(text) for text in scores])
    stops = np.cumsum(lengths)
    order = np.argsort(-lengths)
    flat = np.concatenate(scores)
    firsts = (stops - lengths)[order]
    going = np.searchsorted(-lengths[order], -np.arange(lengths.max()))  # How many texts have a token there.

    best = moves.start + flat[firsts]
    came_from = np.zeros(flat.shape, np.int16)
    for step, count in enumerate(going[1:], 1):
        ways = best[:count, None, :] + moves.step
        at = firsts[:count] + step
        came_from[at] = ways.argmax(axis=2)
        best[:count] = ways.max(axis=2) + flat[at]

    path = np.empty(len(flat), np.intp)
    tags = (best + moves.end).argmax(axis=1)
    for step, count in reversed(list(enumerate(going))):
        at = firsts[:count] + step
        path[at] = tags[:count]
        tags[:count] = came_from[at, tags[:count]]
    return np.split(path, stops[:-1])
