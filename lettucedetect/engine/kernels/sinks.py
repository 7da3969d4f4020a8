"""Banded attention with grouped heads, and a learnt sink for each head that takes weight but adds nothing."""

import torch
from torch import Tensor

from lettucedetect.engine.kernels.attention import BLOCK, additive, band
from lettucedetect.engine.kernels.linear import matmul


class SinkAttention:
    """Attends from one stretch of packed tokens, a whole number of blocks, to the keys around it.

    ``owners`` has each key's row, and ``keys`` says which of them lie from ``reach`` before the stretch
    to ``reach + 1`` after it.
    """

    def __init__(self, owners: Tensor, keys: slice, reach: int, like: Tensor) -> None:
        self.keys, self.width = keys, BLOCK + 2 * reach + 1  # The sink takes the place of the last key.
        self.mask = additive(band(owners[keys], reach, self.width)[:, :, None], like)

    def __call__(self, query: Tensor, key: Tensor, value: Tensor, sinks: Tensor) -> Tensor:
        """Scaled ``query`` (tokens, heads, head size) against (key heads, all keys, head size) each."""
        groups = query.unflatten(1, (len(key), -1))
        output = torch.empty_like(groups)
        for head, sink in enumerate(sinks.view(len(key), -1)):
            # The heads that share these keys are stacked as more queries.
            stacked = groups[:, head].reshape(len(self.mask), -1, query.shape[-1])
            scores = matmul(stacked, key[head, self.keys].unfold(0, self.width, BLOCK)).float()
            scores.unflatten(1, (BLOCK, -1)).add_(self.mask)[..., -1] = sink
            weights = scores.softmax(-1).to(value.dtype)
            values = value[head, self.keys].unfold(0, self.width, BLOCK).mT
            output[:, head] = matmul(weights[..., :-1], values[:, :-1]).view(output[:, head].shape)
        return output.flatten(1)
