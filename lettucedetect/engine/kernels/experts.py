"""A mixture of experts: the (token, expert) pairs are sorted, so that each expert's weights are read once."""

from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from lettucedetect.engine.kernels import cpu
from lettucedetect.engine.kernels.int8 import Codes, Int8Linear
from lettucedetect.engine.kernels.lanes import for_each
from lettucedetect.engine.kernels.linear import linear

Gate = Callable[[Tensor], Tensor]
Apply = Callable[[int, Tensor], Tensor]  # An expert's number and its tokens' numbers, to their outputs.

_TILE = 768  # The most tokens in one product on a CPU.
_FEW_TOKENS = 256  # Up to here, a widened copy of an expert would cost more than its products.
_STEP = 8  # oneDNN builds a kernel for each new shape, so its products are filled up to a multiple of this.


class Stack(NamedTuple):
    """One linear layer of every expert: weights (experts, inputs, outputs) and biases (experts, outputs)."""

    weights: Tensor
    biases: Tensor

    def __call__(self, number: int, x: Tensor) -> Tensor:
        return linear(x, self.weights[number].to(x.dtype).T, self.biases[number].to(x.dtype))


class Experts(NamedTuple):
    """Two layers with ``gate`` between them. An expert's weights are cast to the input's dtype as it runs."""

    up: Stack
    gate: Gate
    down: Stack

    def __call__(self, x: Tensor, chosen: Tensor, shares: Tensor) -> Tensor:
        """Each token's sum over its ``chosen`` experts, weighted by ``shares``; both are (tokens, k)."""
        if len(x) <= _FEW_TOKENS and self._can_compile(x):
            return self._for_few(x, chosen, shares)

        def apply(number: int, tokens: Tensor) -> Tensor:
            return self.down(number, self.gate(self.up(number, x.index_select(0, tokens))))

        is_onednn = x.is_cpu and (x.dtype != torch.float32 or cpu.is_amd())
        return _mix(apply, x.shape[1], chosen, shares, _STEP if is_onednn else 1)

    def _can_compile(self, x: Tensor) -> bool:
        stacks = self.up.weights, self.down.weights
        return (
            x.is_cpu
            and x.dtype == torch.float32
            and cpu.has_compiler("avx2")
            and all(stack.dtype == torch.bfloat16 and stack.is_contiguous() for stack in stacks)
            and all(stack.shape[1] % 64 == stack.shape[2] % 64 == 0 for stack in stacks)
        )

    def _for_few(self, x: Tensor, chosen: Tensor, shares: Tensor) -> Tensor:
        from lettucedetect.engine.compiled.experts import expert_products  # Numba is slow to import.

        experts, order = chosen.flatten().sort(stable=True)
        inner = self.gate(expert_products(x[order // chosen.shape[1]], experts, *self.up))
        return _summed(expert_products(inner, experts, *self.down), order, shares)


class Int8Experts:
    def __init__(self, up: Stack, gate: Gate, down: Stack) -> None:
        self.up, self.gate, self.down = _quantised(up), gate, _quantised(down)

    def __call__(self, x: Tensor, chosen: Tensor, shares: Tensor) -> Tensor:
        codes = self.up[0].quantise(x)  # Once for all of a token's experts.

        def apply(number: int, tokens: Tensor) -> Tensor:
            selected = Codes(*(part.index_select(0, tokens) for part in codes))
            return self.down[number](self.gate(self.up[number].product(selected)))

        return _mix(apply, x.shape[1], chosen, shares, _STEP)


def _mix(apply: Apply, width: int, chosen: Tensor, shares: Tensor, step: int) -> Tensor:
    order = chosen.flatten().argsort(stable=True)
    counts = torch.bincount(chosen.flatten()).tolist()  # The one place where a GPU is waited for.
    outputs = shares.new_empty(len(order), width)
    tokens, places = (order // chosen.shape[1]).split(counts), outputs.split(counts)
    used, tile = (
        [number for number, count in enumerate(counts) if count],
        _TILE if order.is_cpu else len(order),
    )

    def work(at: int) -> None:
        number = used[at]
        for part, place in zip(tokens[number].split(tile), places[number].split(tile), strict=True):
            spare = -len(part) % step
            place.copy_(apply(number, F.pad(part, (0, spare)) if spare else part)[: len(part)])

    for_each(work, [counts[number] + _STEP for number in used], order.device)
    return _summed(outputs, order, shares)


def _summed(outputs: Tensor, order: Tensor, shares: Tensor) -> Tensor:
    """Each token's weighted sum, from outputs that are in the experts' ``order``."""
    return F.embedding_bag(order.argsort().view_as(shares), outputs, mode="sum", per_sample_weights=shares)


def _quantised(stack: Stack) -> dict[int, Int8Linear]:
    layers = {}

    def quantise(number: int) -> None:
        layers[number] = Int8Linear(stack.weights[number].T, stack.biases[number])

    for_each(quantise, [1] * len(stack.weights), stack.weights.device)
    return layers
