"""Attention over packed rows: rows laid end to end with no padding, none seeing another.

Each class works out its indices and mask once, on the host, and is then called by many layers with
queries, keys and values of shape (tokens, heads, head size). It returns (queries, hidden size).
"""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from lettucedetect.engine.devices import upload

BLOCK = 32  # Queries a block. Smaller blocks waste fewer keys, until the kernel runs short of work.


class RowAttention:
    """Each row's ``queries`` against its own keys: all of them, or those within ``reach``."""

    def __init__(
        self, lengths: Sequence[int], queries: Sequence[range], reach: int | None, like: Tensor
    ) -> None:
        sizes = np.array(lengths)[:, None]
        starts = np.cumsum(sizes, axis=0) - sizes
        counts = np.array([len(wanted) for wanted in queries])[:, None]
        key_slots, query_slots = np.arange(sizes.max()), np.arange(counts.max())
        # Spare slots repeat a real token, so that no query is ever masked from every key.
        positions = np.minimum(
            np.array([wanted.start for wanted in queries])[:, None] + query_slots, sizes - 1
        )
        self.alone = queries[0] if len(lengths) == 1 else None
        self.keys = upload(starts + np.minimum(key_slots, sizes - 1), like.device)
        self.queries = upload(starts + positions, like.device)
        self.real = upload(np.flatnonzero(query_slots < counts), like.device)

        allowed = (key_slots < sizes)[:, None, None, :]
        if reach is not None and reach < sizes.max() - 1:
            allowed = allowed & (abs(positions[:, None, :, None] - key_slots) <= reach)
        self.mask = None if allowed.all() else _additive(upload(allowed, like.device), like)

    def __call__(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        if self.alone is not None:
            return _attend(query[None, self.alone.start : self.alone.stop], key[None], value[None], self.mask)
        query, key, value = _take(query, self.queries), _take(key, self.keys), _take(value, self.keys)
        return _attend(query, key, value, self.mask).index_select(0, self.real)


class BandAttention:
    """Local attention that computes only the band: each block of queries against the keys in reach."""

    def __init__(self, lengths: Sequence[int], reach: int, like: Tensor) -> None:
        self.reach, self.width, self.spare = reach, BLOCK + 2 * reach, -sum(lengths) % BLOCK
        owners = np.repeat(np.arange(len(lengths)), lengths)
        owner = upload(np.pad(owners, (reach, reach + self.spare), constant_values=-1), like.device)
        key_owner = owner.unfold(0, self.width, BLOCK)  # (blocks, width)
        same_row = key_owner[:, reach : reach + BLOCK, None] == key_owner[:, None, :]
        in_reach = torch.ones(BLOCK, self.width, dtype=torch.bool, device=like.device).triu().tril(2 * reach)
        self.mask = _additive((same_row & in_reach)[:, None], like)

    def __call__(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        blocks = F.pad(query, (0, 0, 0, 0, 0, self.spare)).unflatten(0, (-1, BLOCK))
        return _attend(blocks, self._around(key), self._around(value), self.mask)[: len(query)]

    def _around(self, tensor: Tensor) -> Tensor:
        """Overlapping views of one padded copy, (blocks, width, heads, head size)."""
        padded = F.pad(tensor, (0, 0, 0, 0, self.reach, self.reach + self.spare))
        return padded.unfold(0, self.width, BLOCK).permute(0, 3, 1, 2)


def attention_for(lengths: Sequence[int], reach: int | None, like: Tensor) -> RowAttention | BandAttention:
    """The cheaper way to attend from every token. ``like`` gives the device and dtype."""
    if reach is not None and max(lengths) > BLOCK + 2 * reach:
        return BandAttention(lengths, reach, like)
    return RowAttention(lengths, [range(length) for length in lengths], reach, like)


def _take(tensor: Tensor, index: Tensor) -> Tensor:
    return tensor.index_select(0, index.flatten()).unflatten(0, index.shape)


def _additive(allowed: Tensor, like: Tensor) -> Tensor:
    """Convert the mask once; SDPA would convert a boolean one again in every layer."""
    return like.new_zeros(allowed.shape).masked_fill_(~allowed, float("-inf"))


def _attend(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None) -> Tensor:
    """(groups, tokens, heads, head size) each, to (groups x queries, hidden size)."""
    output = F.scaled_dot_product_attention(
        query.transpose(1, 2), key.transpose(1, 2), value.transpose(1, 2), attn_mask=mask
    )
    return output.transpose(1, 2).flatten(2).flatten(0, 1)
