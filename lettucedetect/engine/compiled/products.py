"""Matrix products in integers, 6 tokens by 64 outputs at a time.

As in `kernels.int8`, inputs and weights are rotated by a Hadamard matrix, and each token and each output has
its own scale. In 8 bits the largest value sets the scale. In 16 bits the vector's length does, since two
vectors of length `LENGTH` have a dot product that fits in 32 bits.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import DTypeLike, NDArray
from torch import Tensor

from lettucedetect.engine.compiled.vectors import (
    LANES,
    Vector,
    absolute,
    add_products,
    empty_sums,
    filled,
    fma,
    hadamard,
    inlined,
    largest,
    load,
    maximum,
    prefetch,
    store,
    total,
)
from lettucedetect.engine.kernels.int8 import rotate

Array = NDArray[Any]

ROWS = 6  # Their sums fill 24 of the 32 registers.
LENGTH = 32_000.0
TINY = 1e-20


class Weights(NamedTuple):
    """A linear layer in panels of 64 outputs. A line holds one word for each output of its panel."""

    lines: Array
    scales: Array  # (1, outputs)
    offsets: Array  # (1, outputs). They undo the 128 that makes 8-bit inputs unsigned.


class Tile(NamedTuple):
    """Room for a few tokens' quantised inputs, their scales, and their sums for two panels."""

    codes: Array
    scales: Array
    sums: Array


def empty(rows: int, columns: int, dtype: DTypeLike = np.float32) -> Array:
    """An array that begins at a cache line. torch's do too, but making one hands Python's lock over."""
    space = np.empty(rows * columns * np.dtype(dtype).itemsize + 64, np.uint8)
    return np.ndarray((rows, columns), dtype, space, -space.ctypes.data % 64)


def packed(weight: Tensor, dtype: torch.dtype) -> Weights:
    """Quantise (outputs, inputs) to ``torch.int8`` or ``torch.int16``."""
    rotated = rotate(weight.detach().float(), LANES)
    steps = rotated.abs().amax(1) / 127 if dtype == torch.int8 else rotated.norm(dim=1) / LENGTH
    codes = rotated.div_(steps.clamp_min_(TINY)[:, None]).round_()
    scales = steps[None] / math.sqrt(LANES)
    offsets = -128 * codes.sum(1) * scales if dtype == torch.int8 else torch.zeros_like(scales)
    words = codes.to(dtype).view(torch.int32).unflatten(0, (-1, LANES)).mT.contiguous()
    return Weights(words.view(dtype).flatten(0, 1).numpy(), scales.numpy(), offsets.numpy())


def tile_for(weights: Weights, tokens: int) -> Tile:
    """Room for that many tokens' products with the weights."""
    rows, dtype = tokens + -tokens % ROWS, np.uint8 if weights.lines.itemsize == 1 else np.int16
    inputs = weights.lines.size // weights.scales.size
    return Tile(empty(rows, inputs, dtype), empty(rows, 1), empty(rows, 2 * LANES))


@inlined
def multiply_block(
    left: Array, row: int, start: int, stop: int, right: Array, line: int, out: Array, column: int
) -> None:
    """Six rows of ``left``, from word ``start`` to ``stop``, times the panel that begins at ``line``."""
    a = b = c = d = e = f = empty_sums()
    for step in range(start, stop):
        a = add_products(a, left, row, step, right, line + step)
        b = add_products(b, left, row + 1, step, right, line + step)
        c = add_products(c, left, row + 2, step, right, line + step)
        d = add_products(d, left, row + 3, step, right, line + step)
        e = add_products(e, left, row + 4, step, right, line + step)
        f = add_products(f, left, row + 5, step, right, line + step)
    store(out, row, column, a)
    store(out, row + 1, column, b)
    store(out, row + 2, column, c)
    store(out, row + 3, column, d)
    store(out, row + 4, column, e)
    store(out, row + 5, column, f)


@inlined
def quantise(values: Array, row: int, tile: Tile, token: int) -> None:
    """Make ``values[row]`` the tile's token. That row is overwritten."""
    peak = squares = filled(0.0)
    for column in range(0, values.shape[1], LANES):
        rotated = hadamard(load(values, row, column))
        store(values, row, column, rotated)
        peak, squares = maximum(peak, absolute(rotated)), fma(rotated, rotated, squares)
    if tile.codes.itemsize == 1:
        scale, zero = largest(peak) / 127 + TINY, 128.0
    else:
        scale, zero = math.sqrt(total(squares)) / LENGTH + TINY, 0.0
    tile.scales[token, 0] = scale
    for column in range(0, values.shape[1], LANES):
        store(tile.codes, token, column, fma(load(values, row, column), 1 / scale, zero))


@inlined
def multiply(tile: Tile, tokens: int, weights: Weights, output: int, side: int) -> None:
    """Sum the products for 64 outputs from ``output`` on, into one of the tile's two sides."""
    steps, lines = tile.codes.shape[1] * tile.codes.itemsize // 4, weights.lines
    line, blocks = output // LANES * steps, (tokens + ROWS - 1) // ROWS
    for block in range(blocks):
        # The next panel comes from memory meanwhile, a little with each block.
        for ahead in range(steps * block // blocks, steps * (block + 1) // blocks):
            for column in range(0, lines.shape[1], lines.shape[1] // 4):
                prefetch(lines, line + steps + ahead, column)
        multiply_block(tile.codes, block * ROWS, 0, steps, lines, line, tile.sums, side * LANES)


@inlined
def result(tile: Tile, token: int, weights: Weights, output: int, side: int) -> Vector:
    """One token's 64 outputs, from the sums that `multiply` left."""
    sums = load(tile.sums, token, side * LANES)
    return (
        fma(sums, load(weights.scales, 0, output), load(weights.offsets, 0, output)) * tile.scales[token, 0]
    )
