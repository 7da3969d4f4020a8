"""One layer of ModernBERT on either side of its attention."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from transformers.models.modernbert.modeling_modernbert import ModernBertEncoderLayer

from lettucedetect.engine.backends.modernbert_layers import Rotation
from lettucedetect.engine.compiled.attention import HEAD, VALUE_LENGTH
from lettucedetect.engine.compiled.products import (
    LENGTH,
    ROWS,
    TINY,
    Array,
    Tile,
    Weights,
    empty,
    multiply,
    packed,
    quantise,
    result,
    tile_for,
)
from lettucedetect.engine.compiled.vectors import (
    LANES,
    Vector,
    absolute,
    exp2,
    filled,
    fma,
    inlined,
    kernel,
    largest,
    load,
    maximum,
    minimum,
    store,
    swap_halves,
    total,
)
from lettucedetect.engine.kernels.lanes import share

_TILE = 192  # The most tokens that go through the weights together. They stay in the second-level cache.
# A token whose largest activation is this many times the usual one is an attention sink. All tokens attend
# to the few sinks, so an error in one would spread everywhere. Theirs is a 16-bit product.
_MASSIVE = 50


class CompiledLayer:
    """Every later layer magnifies the error of the first one's attention, so that has 16-bit products."""

    attention_dtype = torch.int16

    def __init__(self, layer: ModernBertEncoderLayer, is_first: bool) -> None:
        attn, mlp, dtype = layer.attn, layer.mlp, torch.int16 if is_first else torch.int8
        self._qkv, self._out = packed(attn.Wqkv.weight, dtype), packed(attn.Wo.weight, dtype)
        # Each panel of values is followed by that of their gates.
        up = mlp.Wi.weight.unflatten(0, (2, -1, LANES)).transpose(0, 1).flatten(0, 2)
        self._up = packed(up, torch.int8)
        self._down, self._down_for_sinks = (
            packed(mlp.Wo.weight, torch.int8),
            packed(mlp.Wo.weight, torch.int16),
        )
        self._attn_gains, self._mlp_gains = _gains(layer.attn_norm), _gains(layer.mlp_norm)
        self._epsilon = layer.mlp_norm.eps
        values, gates = (mlp.Wi.weight * layer.mlp_norm.weight).norm(dim=1).chunk(2)
        self._massive = _MASSIVE * float((values * gates).mean())

    def project(self, hidden: Tensor, rotation: Rotation) -> tuple[Tensor, ...]:
        """The queries, keys and values, as `IntegerAttention` takes them."""
        tokens, width = hidden.shape
        states, (cos, sin) = hidden.numpy(), rotation.arrays
        qkv = empty(3 * tokens, width // LANES * HEAD, np.int16)

        def work(start: int, stop: int) -> None:
            tile, normed = tile_for(self._qkv, _TILE), empty(1, width)
            for first, last in _tiles(start, stop):
                _normalise(states[first:last], self._attn_gains, self._epsilon, normed, tile)
                _project(tile, self._qkv, cos[first:last], sin[first:last], qkv, first)

        share(work, tokens, ROWS)
        return torch.from_numpy(qkv).view(3, tokens, -1, HEAD).unbind()

    def finish(self, hidden: Tensor, attended: Tensor, lengths: object) -> Tensor:
        """Add attention's output and the MLP's to ``hidden``, in place."""
        states, heads = hidden.numpy(), attended.numpy()

        def work(start: int, stop: int) -> None:
            out, up, down = (tile_for(weights, _TILE) for weights in (self._out, self._up, self._down))
            normed, inner = empty(1, states.shape[1]), empty(_TILE, down.codes.shape[1])
            peaks = empty(_TILE, 1)
            for first, last in _tiles(start, stop):
                part, count = states[first:last], last - first
                _add_product(heads[first:last], self._out, out, part)
                _normalise(part, self._mlp_gains, self._epsilon, normed, up)
                _geglu(up, self._up, inner[:count], peaks)
                if len(sinks := np.flatnonzero(peaks[:count] > self._massive)):
                    sums = part[sinks]
                    _add_product(
                        inner[sinks], self._down_for_sinks, tile_for(self._down_for_sinks, count), sums
                    )
                    part[sinks], inner[sinks] = sums, 0
                _add_product(inner[:count], self._down, down, part)

        share(work, len(states), ROWS)
        return hidden


def _gains(norm: nn.Module) -> Array:
    """A norm's weights, (1, width). The first layer has no norm before its attention, and so none."""
    return norm.weight.detach().clone()[None].numpy() if isinstance(norm, nn.LayerNorm) else empty(1, 0)


def _tiles(start: int, stop: int) -> list[tuple[int, int]]:
    """Tiles of about one size, each of whole blocks but for the last."""
    size = math.ceil((stop - start) / math.ceil((stop - start) / _TILE))
    size += -size % ROWS
    return [(first, min(first + size, stop)) for first in range(start, stop, size)]


@kernel
def _normalise(hidden: Array, gains: Array, epsilon: float, normed: Array, tile: Tile) -> None:
    """Put each token's layer norm into the tile."""
    width = hidden.shape[1]
    for token in range(len(hidden)):
        sums = squares = filled(0.0)
        for column in range(0, width, LANES):
            sums = sums + load(hidden, token, column)
        mean = total(sums) / width
        for column in range(0, width, LANES):
            centred = load(hidden, token, column) - mean
            squares = fma(centred, centred, squares)
        factor = 1 / math.sqrt(total(squares) / width + epsilon)
        for column in range(0, width, LANES):
            x = load(hidden, token, column)
            store(normed, 0, column, (x - mean) * factor * load(gains, 0, column) if gains.size else x)
        quantise(normed, 0, tile, token)


@kernel
def _project(tile: Tile, weights: Weights, cos: Array, sin: Array, qkv: Array, first: int) -> None:
    """Write the tile's rotated heads from token ``first`` on. ``qkv`` has all queries, keys, then values."""
    heads, scales = qkv.shape[1] // HEAD, qkv.view(np.float32)
    for kind in range(3):
        length = VALUE_LENGTH if kind == 2 else LENGTH
        for head in range(heads):
            output = (kind * heads + head) * LANES
            multiply(tile, len(cos), weights, output, 0)
            for token in range(len(cos)):
                x, row = result(tile, token, weights, output, 0), kind * (len(qkv) // 3) + first + token
                scale = math.sqrt(total(x * x)) / length + TINY
                if kind < 2:
                    x = fma(x, load(cos, token, 0), swap_halves(x) * load(sin, token, 0))
                store(qkv, row, head * HEAD, x * (1 / scale))
                scales[row, (head * HEAD + LANES) // 2] = scale


@kernel
def _add_product(inputs: Array, weights: Weights, tile: Tile, hidden: Array) -> None:
    """``hidden += inputs @ weights.T``. The inputs are overwritten."""
    for token in range(len(inputs)):
        quantise(inputs, token, tile, token)
    for output in range(0, hidden.shape[1], LANES):
        multiply(tile, len(inputs), weights, output, 0)
        for token in range(len(inputs)):
            store(
                hidden, token, output, load(hidden, token, output) + result(tile, token, weights, output, 0)
            )


@kernel
def _geglu(tile: Tile, weights: Weights, inner: Array, peaks: Array) -> None:
    """The MLP's activations for the tile's tokens, and each token's largest."""
    for column in range(0, inner.shape[1], LANES):
        for side in range(2):
            multiply(tile, len(inner), weights, 2 * column + side * LANES, side)
        for token in range(len(inner)):
            value = result(tile, token, weights, 2 * column, 0)
            store(inner, token, column, _gelu(value) * result(tile, token, weights, 2 * column + LANES, 1))
    for token in range(len(inner)):
        peak = filled(0.0)
        for column in range(0, inner.shape[1], LANES):
            peak = maximum(peak, absolute(load(inner, token, column)))
        peaks[token, 0] = largest(peak)


@inlined
def _gelu(x: Vector) -> Vector:
    """The sigmoid of a fitted polynomial stands in for the normal distribution, to within 6e-5."""
    square = minimum(x * x, 49.0)
    power = x * fma(fma(square, 0.00101426, -0.10677574), square, -2.30112133)
    return x / (exp2(minimum(power, 60.0)) + 1.0)
