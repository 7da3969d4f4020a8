"""Faster fp32 matrix products on AMD CPUs.

torch sends linear layers to MKL, which leaves an AMD core well short of its peak. The same product
written as a 1x1 convolution goes to oneDNN, which gets close, and needs no second copy of the weights.
"""

import platform
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

_FEW_TOKENS = 256
_MIN_WEIGHTS = 1 << 16


def fast_products() -> AbstractContextManager[Any]:
    """While it is open, this thread's large fp32 linear layers take the faster route, if there is one."""
    return _Convolving() if _is_amd() and torch.backends.mkldnn.is_available() else nullcontext()


@cache
def _is_amd() -> bool:
    with suppress(OSError), open("/proc/cpuinfo") as info:
        return "AuthenticAMD" in info.read(4096)
    return "AuthenticAMD" in platform.processor()


class _Convolving(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        return (_linear if func is F.linear else func)(*args, **(kwargs or {}))


def _linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    is_plain = (
        type(weight) is torch.nn.Parameter and input.is_cpu and input.dtype == weight.dtype == torch.float32
    )
    if not is_plain or weight.numel() < _MIN_WEIGHTS or not input.numel():
        return F.linear(input, weight, bias)
    x = input.reshape(-1, input.shape[-1]).contiguous()
    # oneDNN rearranges the filters at each call. With few tokens, it is cheaper to make those the filters.
    product = _convolve(weight, x).T.contiguous() if len(x) < _FEW_TOKENS else _convolve(x, weight)
    return (product if bias is None else product.add_(bias)).view(*input.shape[:-1], -1)


def _convolve(pixels: Tensor, filters: Tensor) -> Tensor:
    """``pixels @ filters.T``, through a channels-last image that is one pixel wide."""
    image = pixels[None, :, None].permute(0, 3, 1, 2)
    product = torch.mkldnn_convolution(image, filters[:, :, None, None], None, [0, 0], [1, 1], [1, 1], 1)
    return product.permute(0, 2, 3, 1).flatten(0, 2)
