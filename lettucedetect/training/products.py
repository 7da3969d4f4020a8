"""A linear layer's product for training, in fp32 or rounded to go faster. What learns stays in fp32."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from lettucedetect.engine.kernels.int8 import MASSIVE, Int8Linear
from lettucedetect.engine.kernels.linear import Linear, linear, linear_of


def product_of(module: nn.Linear, precision: str) -> Linear:
    """The module's call in ``precision``. A weight that learns can't be run in int8, and stays in fp32."""
    is_frozen = not module.weight.requires_grad
    if precision == "bf16":
        # A frozen weight is rounded once. Autocast would do that again for every batch.
        return partial(_in_bf16, module.weight.bfloat16() if is_frozen else module.weight, module.bias)
    if precision == "int8" and is_frozen:
        return _FrozenInt8(module)
    return linear_of(module)


def _in_bf16(weight: Tensor, bias: Tensor | None, x: Tensor) -> Tensor:
    product = linear(x.bfloat16(), weight.bfloat16()).float()
    return product if bias is None else product + bias


class _FrozenInt8:
    """A frozen layer whose product and whose input's gradient are both taken in int8."""

    def __init__(self, module: nn.Linear) -> None:
        self.exact = linear_of(module)
        self.forward = Int8Linear(module.weight, module.bias)
        self.backward = Int8Linear(module.weight.T.contiguous(), None)

    def __call__(self, x: Tensor) -> Tensor:
        return _Int8Product.apply(x, self)


class _Int8Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, layer: _FrozenInt8) -> Tensor:
        context.layer = layer
        codes = layer.forward.quantise(x)
        product = layer.forward.product(codes)
        # All tokens attend to the few sinks, so an error in one spreads everywhere. They are redone in fp32.
        sinks = (codes.scale[:, 0] > MASSIVE * codes.scale.median()).nonzero()[:, 0]
        if len(sinks):
            product[sinks] = layer.exact(x[sinks])
        return product

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return context.layer.backward(gradient), None
