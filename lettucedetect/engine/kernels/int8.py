"""int8 linear layers for a CPU, with no calibration data.

A few channels of an encoder's activations are far larger than the rest, and would use up an int8's
range. Multiplying inputs and weights by the same block Hadamard matrix spreads them out, and leaves
the product as it was. Each token has its own scale and the sums are exact, so a token's result does
not depend on the tokens beside it.
"""

import math
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

BLOCK = 32  # Larger blocks cost more and were no more accurate.
MASSIVE = 20  # A token this many times larger than its row's median is an attention sink.

# A float this large has no fraction, so adding it rounds, and leaves the value + 128 in the lowest byte.
_ROUNDER = 1.5 * 2**23 + 128


class Codes(NamedTuple):
    """Quantised tokens: bytes (tokens, inputs) around 128, and each token's scale (tokens, 1)."""

    values: Tensor
    scale: Tensor


class Int8Linear:
    """``x @ weight.T + bias`` with a scale for each output channel and for each token."""

    def __init__(self, weight: Tensor, bias: Tensor | None, rotate_input: bool = True) -> None:
        self._block = math.gcd(weight.shape[1], BLOCK) if rotate_input else 1
        self.bias, self._zeros = None if bias is None else bias.float(), _zeros(len(weight))
        columns = (_hadamard(self._block) @ weight.T.float().unflatten(0, (-1, self._block))).flatten(0, 1)
        # Without VNNI, the CPU adds two neighbouring products in 16 bits. Bounding each pair of weights
        # by 128 rules out overflow, and costs less accuracy than the usual 7-bit activations.
        pairs = columns[:-1:2] + columns[1::2]
        extremes = torch.stack([columns.amax(0), columns.amin(0), pairs.amax(0), pairs.amin(0)])
        self._scales = extremes.abs_().amax(0).clamp_min_(1e-20).div_(127)
        values = columns.div_(self._scales).round_().to(torch.int8).T.contiguous()  # Packing ignores strides.
        self._packed = torch.ops.onednn.qlinear_prepack(values, None)

    def __call__(self, x: Tensor) -> Tensor:
        return self.product(self.quantise(x))

    def quantise(self, x: Tensor) -> Codes:
        """The codes serve every layer that has this input width."""
        rotated = rotate(x.float(), self._block)
        scale = largest(rotated).clamp_min_(1e-20).div_(127)
        scaled = torch.mul(rotated, scale.reciprocal(), out=None if rotated is x else rotated)
        return Codes(scaled.add_(_ROUNDER).view(torch.int32).to(torch.uint8), scale)

    def product(self, codes: Codes) -> Tensor:
        product = self.unscaled(codes).mul_(codes.scale)
        return product if self.bias is None else product.add_(self.bias)

    def added_to(self, total: Tensor, x: Tensor) -> Tensor:
        """``total + self(x)``, in one pass less."""
        codes = self.quantise(x)
        product = self.unscaled(codes)
        torch.addcmul(total, product, codes.scale, out=product)
        return product if self.bias is None else product.add_(self.bias)

    def unscaled(self, codes: Codes) -> Tensor:
        weights = self._packed, self._scales, self._zeros
        return torch.ops.onednn.qlinear_pointwise(
            codes.values, 1.0, 128, *weights, None, 1.0, 0, torch.float32, "none", [], ""
        )


def largest(x: Tensor) -> Tensor:
    """Each token's largest magnitude, (tokens, 1)."""
    return torch.maximum(x.amax(1, keepdim=True), x.amin(1, keepdim=True).neg_())


def rotate(x: Tensor, block: int) -> Tensor:
    return x if block == 1 else (x.reshape(-1, block) @ _hadamard(block)).view(x.shape)


@cache
def _zeros(size: int) -> Tensor:
    return torch.zeros(size, dtype=torch.long)


@cache
def _hadamard(size: int) -> Tensor:
    if size == 1:
        return torch.ones(1, 1)
    return torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]) / math.sqrt(2), _hadamard(size // 2))


def has_kernel() -> bool:
    """Run the product most likely to overflow: the kernel must exist, and be exact."""
    try:
        product = Int8Linear(torch.tensor([1.0, 0.0]).repeat(16, 32), None, False)(torch.ones(8, 64))
    except (AttributeError, RuntimeError):
        return False
    return torch.allclose(product, torch.full((8, 16), 32.0))
