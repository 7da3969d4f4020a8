"""Attention on CUDA straight over packed rows, by the two kernels that SDPA itself uses."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import cast

import numpy as np
import torch
from torch import Tensor
from torch.nn.attention.varlen import varlen_attn

from lettucedetect.engine.devices import upload

# Where each row's queries start, where its keys start, and the longest run of each.
Bounds = tuple[Tensor, Tensor, int, int]
Kernel = Callable[[Tensor, Tensor, Tensor, Bounds], Tensor]


def kernel_for(like: Tensor, reach: int | None) -> Kernel | None:
    """Flash attention where the card and dtype have it. The efficient kernel has no band."""
    if like.is_cpu or torch.is_grad_enabled() or torch.version.hip or like.shape[-1] % 8:
        return None
    cuda, probe = torch.backends.cuda, like.new_empty(1, 1, 8, like.shape[-1])
    asked = cuda.SDPAParams(probe, probe, probe, None, 0.0, False, False)
    with torch.cuda.device_of(like):  # torch answers for the current card, wherever the tensors are.
        if cuda.can_use_flash_attention(asked):
            return partial(_flash, reach=-1 if reach is None else reach)
        return _efficient if reach is None and cuda.can_use_efficient_attention(asked) else None


class VarlenAttention:
    def __init__(
        self, kernel: Kernel, lengths: Sequence[int], queries: Sequence[int], device: torch.device
    ) -> None:
        starts = [upload(np.cumsum([0, *counts], dtype=np.int32), device) for counts in (queries, lengths)]
        self.kernel, self.bounds = kernel, (starts[0], starts[1], max(queries), max(lengths))

    def __call__(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        return self.kernel(query, key, value, self.bounds).flatten(1)


def _flash(query: Tensor, key: Tensor, value: Tensor, bounds: Bounds, reach: int) -> Tensor:
    return cast(Tensor, varlen_attn(query, key, value, *bounds, window_size=(reach, reach)))


def _efficient(query: Tensor, key: Tensor, value: Tensor, bounds: Bounds) -> Tensor:
    """torch has no public call for this kernel on packed rows, and it is the only one that takes fp32."""
    return torch.ops.aten._efficient_attention_forward(
        query[None], key[None], value[None], None, *bounds, 0.0, 0
    )[0][0]
