"""Attention over packed rows: rows laid end to end with no padding, none seeing another.

Each class works out its indices and mask once, on the host, and is then called by many layers with
queries, keys and values of shape (tokens, heads, head size). It returns (queries, hidden size).
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from lettucedetect.engine.devices import upload
from lettucedetect.engine.kernels import varlen
from lettucedetect.engine.kernels.sdpa import kernel_for

Attention = Callable[[Tensor, Tensor, Tensor], Tensor]

BLOCK = 32  # Queries a block. Smaller blocks waste fewer keys, until the kernel runs short of work.


def attention_for(
    lengths: Sequence[int], queries: Sequence[range] | None, reach: int | None, like: Tensor
) -> Attention:
    """The cheapest way for each row's ``queries``, or all its tokens, to attend to its keys in ``reach``.

    ``like`` gives the device, the dtype and the head size.
    """
    wanted = [range(length) for length in lengths] if queries is None else queries
    if reach is not None and reach >= max(lengths) - 1:
        reach = None
    if like.dtype == torch.int16:
        from lettucedetect.engine.compiled.attention import IntegerAttention  # Numba is slow to import.

        return IntegerAttention(lengths, wanted, reach)
    if like.is_cpu and len(lengths) > 1 and not torch.is_grad_enabled():
        return RowByRow(lengths, queries, reach, like)
    if (reach is None or queries is None) and (kernel := varlen.kernel_for(like, reach)):
        return varlen.VarlenAttention(kernel, lengths, list(map(len, wanted)), like.device)
    if reach is not None and queries is None and max(lengths) > BLOCK + 2 * reach:
        return BandAttention(lengths, reach, like)
    return PaddedAttention(lengths, wanted, reach, like)


class RowByRow:
    """A CPU gains nothing from batching attention, and so a row's last bits are the same in any company."""

    def __init__(
        self, lengths: Sequence[int], queries: Sequence[range] | None, reach: int | None, like: Tensor
    ) -> None:
        self.lengths, self.counts = lengths, lengths if queries is None else list(map(len, queries))
        self.rows = [
            attention_for([length], queries and [queries[at]], reach, like)
            for at, length in enumerate(lengths)
        ]

    def __call__(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        parts = zip(query.split(self.counts), key.split(self.lengths), value.split(self.lengths), strict=True)
        return torch.cat([attend(*row) for attend, row in zip(self.rows, parts, strict=True)])


class PaddedAttention:
    """Every query against every key of its row. Several rows are gathered into one padded call."""

    def __init__(
        self, lengths: Sequence[int], queries: Sequence[range], reach: int | None, like: Tensor
    ) -> None:
        sizes, counts = np.array(lengths)[:, None], np.array([len(wanted) for wanted in queries])[:, None]
        self.kernel, self.is_alone = kernel_for(like), len(lengths) == 1
        self.keys, self.queries = upload(_slots(sizes), like.device), upload(_slots(counts), like.device)
        self.real = upload(np.flatnonzero(np.arange(counts.max()) < counts), like.device)

        key_slots = np.arange(sizes.max())
        allowed = (key_slots < sizes)[:, None, None, :]
        if reach is not None:
            firsts = np.array([wanted.start for wanted in queries])[:, None]
            positions = np.minimum(firsts + np.arange(counts.max()), sizes - 1)
            allowed = allowed & (abs(positions[:, None, :, None] - key_slots) <= reach)
        self.mask = None if allowed.all() else additive(upload(allowed, like.device), like)

    def __call__(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        if self.is_alone:
            return self.kernel(query[None], key[None], value[None], self.mask)
        query, key, value = _take(query, self.queries), _take(key, self.keys), _take(value, self.keys)
        return self.kernel(query, key, value, self.mask).index_select(0, self.real)


class BandAttention:
    """Local attention that computes only the band: each block of queries against the keys in reach."""

    def __init__(self, lengths: Sequence[int], reach: int, like: Tensor) -> None:
        self.reach, self.width, self.spare = reach, BLOCK + 2 * reach, -sum(lengths) % BLOCK
        owners = np.pad(
            np.repeat(np.arange(len(lengths)), lengths), (reach, reach + self.spare), constant_values=-1
        )
        self.mask = additive(band(upload(owners, like.device), reach, self.width)[:, None], like)
        self.kernel = kernel_for(like)

    def __call__(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        blocks = F.pad(query, (0, 0, 0, 0, 0, self.spare)).unflatten(0, (-1, BLOCK))
        return self.kernel(blocks, self._around(key), self._around(value), self.mask)[: len(query)]

    def _around(self, tensor: Tensor) -> Tensor:
        """Overlapping views of one padded copy, (blocks, width, heads, head size)."""
        padded = F.pad(tensor, (0, 0, 0, 0, self.reach, self.reach + self.spare))
        return padded.unfold(0, self.width, BLOCK).permute(0, 3, 1, 2)


def band(owners: Tensor, reach: int, width: int) -> Tensor:
    """Which keys each query sees, (blocks, BLOCK, width). ``owners`` has the keys' rows from -reach on."""
    keys = owners.unfold(0, width, BLOCK)
    in_reach = torch.ones(BLOCK, width, dtype=torch.bool, device=owners.device).triu().tril(2 * reach)
    return (keys[:, reach : reach + BLOCK, None] == keys[:, None, :]) & in_reach


def additive(allowed: Tensor, like: Tensor) -> Tensor:
    """Convert the mask once; SDPA would convert a boolean one again in every layer."""
    return like.new_zeros(allowed.shape).masked_fill_(~allowed, float("-inf"))


def _slots(sizes: NDArray[np.int64]) -> NDArray[np.int64]:
    """Each row's tokens, (rows, longest). Spare slots repeat a real token."""
    return np.cumsum(sizes, axis=0) - sizes + np.minimum(np.arange(sizes.max()), sizes - 1)


def _take(tensor: Tensor, index: Tensor) -> Tensor:
    return tensor.index_select(0, index.flatten()).unflatten(0, index.shape)
