"""The compiled kernels' int8 products with nothing around them, for ceiling.py."""

from collections.abc import Callable

import torch
from torch import Tensor

from lettucedetect.engine.compiled.products import Array, Tile, Weights, multiply, packed, tile_for
from lettucedetect.engine.compiled.vectors import LANES, kernel

TILE = 128


@kernel
def products(tile: Tile, weights: Weights, tiles: int) -> Array:
    for _ in range(tiles):
        for output in range(0, weights.scales.shape[1], LANES):
            multiply(tile, TILE, weights, output, 0)
    return tile.sums


def compiled_route(weight: Tensor, tokens: int) -> Callable[[], Array]:
    weights = packed(weight, torch.int8)
    return lambda: products(tile_for(weights, TILE), weights, tokens // TILE)
