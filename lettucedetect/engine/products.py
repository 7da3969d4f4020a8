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

_MIN_TOKENS = 256  # oneDNN rearranges the weights at each call, which fewer tokens don't pay back.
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
    if not is_plain or input.shape[:-1].numel() < _MIN_TOKENS or weight.numel() < _MIN_WEIGHTS:
        return F.linear(input, weight, bias)
    # A view as a channels-last image that is one pixel wide.
    image = input.flatten(0, -2).contiguous()[None, :, None].permute(0, 3, 1, 2)
    product = torch.mkldnn_convolution(image, weight[:, :, None, None], bias, [0, 0], [1, 1], [1, 1], 1)
    return product.permute(0, 2, 3, 1).reshape(*input.shape[:-1], -1)
