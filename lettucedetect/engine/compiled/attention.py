"""Attention in 16-bit integers, which VNNI multiplies twice as fast as floats, and more exactly than bf16.

A head of a token is 66 int16: its 64 values, and then their scale as one float. No sum can overflow, since
queries and keys have the length `LENGTH`, values have `VALUE_LENGTH`, and a query's weights add up to
`_WEIGHTS` at most.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from lettucedetect.engine.compiled.products import LENGTH, ROWS, TINY, Array, empty, multiply_block
from lettucedetect.engine.compiled.vectors import (
    LANES,
    between,
    exp2,
    filled,
    inlined,
    kernel,
    largest,
    load,
    maximum,
    store,
    total,
)
from lettucedetect.engine.kernels.lanes import share

HEAD = LANES + 2
VALUE_LENGTH = 4000.0

_PAIRS = LANES // 2  # The words of a head. Its scale is the next word.
_WEIGHTS = 500_000.0
_SCORE_SCALE = math.log2(math.e) / math.sqrt(LANES)
_HIDDEN = -1e30  # The score of a key that is out of reach.
_EVERYWHERE = 1 << 30


class _Head(NamedTuple):
    """Room for one head of one row, and for six of its queries."""

    keys: Array  # Panels of 64 keys.
    values: Array  # One panel. A word holds a channel of two neighbouring tokens.
    scales: Array  # The keys' and the values'.
    queries: Array
    scores: Array
    weights: Array
    factors: Array  # What turns each query's sums into its output.


class IntegerAttention:
    """Each row's ``queries`` attend to its keys in ``reach``. The threads share the heads."""

    def __init__(self, lengths: Sequence[int], queries: Sequence[range], reach: int | None) -> None:
        rows = [(length, asking.start, len(asking)) for length, asking in zip(lengths, queries, strict=True)]
        self._rows, self._reach = np.array(rows), _EVERYWHERE if reach is None else reach
        self._width = max(lengths) + -max(lengths) % LANES

    def __call__(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        tokens, heads, _ = query.shape
        output = empty(tokens, heads * LANES)
        arrays = [tensor.flatten(1).contiguous().numpy() for tensor in (query, key, value)]

        def work(first: int, stop: int) -> None:
            _attend(*arrays, self._rows, self._reach, first, stop, self._room(), output)

        share(work, heads)
        return torch.from_numpy(output)

    def _room(self) -> _Head:
        width, short = self._width, np.int16
        return _Head(
            keys=empty(width // 2, 2 * LANES, short),
            values=empty(width // 2, 2 * LANES, short),
            scales=empty(2, width),
            queries=empty(ROWS, LANES, short),
            scores=empty(ROWS, width),
            weights=empty(ROWS, width, short),
            factors=empty(ROWS, 1),
        )


@kernel
def _attend(
    query: Array,
    key: Array,
    value: Array,
    rows: Array,
    reach: int,
    first: int,
    stop: int,
    room: _Head,
    out: Array,
) -> None:
    """Heads ``first`` to ``stop``. ``rows`` has each row's keys, its first query's place and its queries."""
    query_scales = query.view(np.float32)
    first_key = first_query = 0
    for row in range(len(rows)):
        keys, place, queries = rows[row, 0], rows[row, 1], rows[row, 2]
        for head in range(first, stop):
            _lay_out(key[first_key : first_key + keys], value[first_key : first_key + keys], head, room)
            for done in range(0, queries, ROWS):
                token, count, position = first_query + done, min(ROWS, queries - done), place + done
                low, high = max(0, position - reach), min(keys, position + count + reach)
                left = low - low % LANES
                for at in range(count):
                    for channel in range(LANES):
                        room.queries[at, channel] = query[token + at, np.uintp(head * HEAD + channel)]
                for column in range(left, high, LANES):
                    multiply_block(room.queries, 0, 0, _PAIRS, room.keys, column // 2, room.scores, column)
                for at in range(count):
                    scale = query_scales[token + at, head * (_PAIRS + 1) + _PAIRS] * _SCORE_SCALE
                    seen = max(0, position + at - reach), min(keys, position + at + reach + 1)
                    _softmax(room, at, scale, left, high, seen[0], seen[1])
                multiply_block(room.weights, 0, low // 2, (high + 1) // 2, room.values, 0, room.scores, 0)
                for at in range(count):
                    store(out, token + at, head * LANES, load(room.scores, at, 0) * room.factors[at, 0])
        first_key, first_query = first_key + keys, first_query + queries


@inlined
def _lay_out(key: Array, value: Array, head: int, room: _Head) -> None:
    """Copy one head's keys and values into panels."""
    key_words, panels = key.view(np.int32), room.keys.view(np.int32)
    key_scales, value_scales = key.view(np.float32), value.view(np.float32)
    word = np.uintp(head * (_PAIRS + 1))
    for token in range(len(key)):
        line, lane = np.uintp(token // LANES * _PAIRS), np.uintp(token % LANES)
        for pair in range(np.uintp(_PAIRS)):
            panels[line + pair, lane] = key_words[token, word + pair]
        room.scales[0, token] = key_scales[token, word + np.uintp(_PAIRS)]
        room.scales[1, token] = value_scales[token, word + np.uintp(_PAIRS)]
    pairs, start = room.values.view(np.int32), np.uintp(head * HEAD)
    for token in range(0, len(key), 2):
        second = min(token + 1, len(key) - 1)
        for channel in range(np.uintp(LANES)):
            low, high = value[token, start + channel], value[second, start + channel]
            pairs[token // 2, channel] = (low & 0xFFFF) | (high << 16)
    for token in range(len(key), len(key) + -len(key) % LANES):
        room.scales[0, token] = room.scales[1, token] = 0


@inlined
def _softmax(room: _Head, query: int, scale: float, left: int, right: int, first: int, stop: int) -> None:
    """Turn a query's sums from ``left`` to ``right`` into weights. It sees the keys ``first`` to ``stop``."""
    peak = filled(_HIDDEN)
    for column in range(left, right, LANES):
        scores = load(room.scores, query, column) * load(room.scales, 0, column) * scale
        if column < first or column + LANES > stop:
            scores = between(scores, first - column, stop - column, _HIDDEN)
        store(room.scores, query, column, scores)
        peak = maximum(peak, scores)
    top = largest(peak)

    shares = weights = peak = filled(0.0)
    for column in range(left, right, LANES):
        share = exp2(load(room.scores, query, column) - top)
        weight = share * load(room.scales, 1, column)
        store(room.scores, query, column, weight)
        shares, weights, peak = shares + share, weights + weight, maximum(peak, weight)

    step = max(largest(peak) / LENGTH, total(weights) / _WEIGHTS) + TINY
    room.factors[query, 0] = step / total(shares)
    for column in range(left, right, LANES):
        store(room.weights, query, column, load(room.scores, query, column) * (1 / step))
