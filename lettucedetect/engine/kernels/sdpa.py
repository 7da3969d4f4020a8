"""``softmax(q @ k.T / sqrt(head size) + mask) @ v``, by two routes.

Each takes (groups, tokens, heads, head size) and an additive mask (groups, 1, queries or 1, keys), and
returns (groups x queries, hidden size).
"""

from collections.abc import Callable
from itertools import product

import torch
import torch.nn.functional as F
from torch import Tensor

from lettucedetect.engine.kernels import cpu
from lettucedetect.engine.kernels.linear import matmul

Kernel = Callable[[Tensor, Tensor, Tensor, Tensor | None], Tensor]

_TILE_QUERIES = 800
_TILE_SCORES = 1 << 20


def kernel_for(like: Tensor) -> Kernel:
    """torch's fused CPU kernel gains from bf16 only with AMX, while plain products go to oneDNN."""
    return tiled if like.is_cpu and like.dtype == torch.bfloat16 and not cpu.has("amx_bf16") else fused


def fused(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None) -> Tensor:
    if query.is_cpu and cpu.emulates(query.dtype):
        wide = None if mask is None else mask.float()
        return fused(query.float(), key.float(), value.float(), wide).to(query.dtype)
    query, key, value = (tensor.transpose(1, 2) for tensor in (query, key, value))
    if query.is_mps:  # Its kernel for a few queries misreads any other layout (pytorch/pytorch#181133).
        query, key, value = query.contiguous(), key.contiguous(), value.contiguous()
    output = F.scaled_dot_product_attention(query, key, value, attn_mask=mask)
    return output.transpose(1, 2).flatten(2).flatten(0, 1)


def tiled(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None) -> Tensor:
    """Two plain products, on as many scores at a time as stay in cache."""
    groups, queries, heads, size = query.shape
    output = query.new_empty(query.shape)
    query, key, value = (tensor.transpose(1, 2).contiguous() for tensor in (query * size**-0.5, key, value))
    if mask is not None:
        mask = mask.expand(groups, 1, queries, -1)
    matrices = _TILE_SCORES // (min(queries, _TILE_QUERIES) * key.shape[2])
    tiles = _cuts(groups, matrices // heads), _cuts(heads, matrices), _cuts(queries, _TILE_QUERIES)
    for group, head, part in product(*tiles):
        scores = matmul(query[group, head, part], key[group, head].mT)
        if mask is not None:
            scores += mask[group, :, part]
        output[group, part, head] = matmul(scores.softmax(-1), value[group, head]).transpose(1, 2)
    return output.flatten(2).flatten(0, 1)


def _cuts(length: int, most: int) -> list[slice]:
    count = -(-length // max(most, 1))
    size = -(-length // count)
    return [slice(start, start + size) for start in range(0, length, size)]
