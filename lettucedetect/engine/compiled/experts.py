"""Experts' products for a few tokens, which cost only what it takes to read the weights."""

import torch
from torch import Tensor

from lettucedetect.engine.compiled.products import Array
from lettucedetect.engine.compiled.vectors import LANES, fma, kernel, load, store
from lettucedetect.engine.kernels.lanes import share


def expert_products(x: Tensor, experts: Tensor, weights: Tensor, biases: Tensor) -> Tensor:
    """Each row of ``x`` through its own expert, in fp32.

    ``experts`` is sorted. ``weights`` is (experts, inputs, outputs) in bf16, and is widened in the registers.
    """
    output = biases[experts].float()
    bits = weights.detach().flatten(0, 1).view(torch.uint16).numpy()
    inputs, numbers, sums = x.contiguous().numpy(), experts.numpy(), output.numpy()
    share(lambda start, stop: _add(inputs[start:stop], numbers[start:stop], bits, sums[start:stop]), len(x))
    return output


@kernel
def _add(x: Array, experts: Array, weights: Array, sums: Array) -> None:
    """Read each expert once from end to end, four lines at a time."""
    inputs, first = x.shape[1], 0
    for stop in range(1, len(x) + 1):
        if stop < len(x) and experts[stop] == experts[first]:
            continue
        for at in range(0, inputs, 4):
            line = experts[first] * inputs + at
            for column in range(0, sums.shape[1], LANES):
                a, b = load(weights, line, column), load(weights, line + 1, column)
                c, d = load(weights, line + 2, column), load(weights, line + 3, column)
                for token in range(first, stop):
                    pair = fma(b, x[token, at + 1], fma(a, x[token, at], load(sums, token, column)))
                    store(sums, token, column, fma(d, x[token, at + 3], fma(c, x[token, at + 2], pair)))
        first = stop
