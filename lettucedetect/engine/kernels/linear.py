"""Floating-point matrix products, each by the route that is fastest on the device."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lettucedetect.engine.kernels import cpu

Linear = Callable[[Tensor], Tensor]

_FEW_TOKENS = 256
_MIN_WEIGHTS = 1 << 16
_MANY_INPUTS = 2048


def linear_of(module: nn.Linear) -> Linear:
    return partial(linear, weight=module.weight, bias=module.bias)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """``x @ weight.T + bias``, for ``x`` of shape (tokens, inputs)."""
    if not x.is_cpu or type(weight) not in (Tensor, nn.Parameter):
        return F.linear(x, weight, bias)
    if cpu.emulates(x.dtype):  # The same sums as torch's own emulation, in a fraction of the time.
        return linear(x.float(), weight.float(), None if bias is None else bias.float()).to(x.dtype)
    # torch sends fp32 to MKL, which leaves an AMD core well short of its peak. oneDNN gets close.
    if x.dtype == torch.float32 and weight.numel() >= _MIN_WEIGHTS and len(x) and cpu.is_amd():
        # With AVX2 alone, oneDNN takes three times as long on so many inputs for some numbers of tokens.
        if x.shape[1] > _MANY_INPUTS and not cpu.has("avx512_f"):
            return F.linear(x, weight, bias)
        if weight.is_contiguous():
            product = onednn_product(x.contiguous(), weight)
            return product if bias is None else product.add_(bias)
        # A convolution would first transpose such a weight. This has no gradient, and needs AVX-512 to win.
        if cpu.has("avx512_f") and len(x) >= _FEW_TOKENS // 4 and not torch.is_grad_enabled():
            return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
    return F.linear(x, weight, bias)


def onednn_product(x: Tensor, weight: Tensor) -> Tensor:
    """``x @ weight.T`` as a 1x1 convolution, which needs no second copy of the weights."""
    # oneDNN rearranges the filters at each call. With few tokens, it is cheaper to make those the filters.
    return _convolve(weight, x).T.contiguous() if len(x) < _FEW_TOKENS else _convolve(x, weight)


def matmul(left: Tensor, right: Tensor) -> Tensor:
    if left.is_cpu and cpu.emulates(left.dtype):
        return (left.float() @ right.float()).to(left.dtype)
    return left @ right


def in_blocks(product: Linear, x: Tensor, size: int) -> Tensor:
    """Apply ``product`` to exactly ``size`` tokens at a time.

    The order of a product's sums follows its shape, so this makes a token's last bits its own.
    """
    blocks = F.pad(x, (0, 0, 0, -len(x) % size)).split(size)
    return torch.cat([product(block) for block in blocks])[: len(x)]


def _convolve(pixels: Tensor, filters: Tensor) -> Tensor:
    """``pixels @ filters.T``, through a channels-last image that is one pixel wide."""
    image = pixels[None, :, None].permute(0, 3, 1, 2)
    product = torch.mkldnn_convolution(image, filters[:, :, None, None], None, [0, 0], [1, 1], [1, 1], 1)
    return product.permute(0, 2, 3, 1).flatten(0, 2)
