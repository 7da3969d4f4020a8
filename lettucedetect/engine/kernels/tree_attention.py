"""Attention over trees of parts, in which each part sees itself and the parts before it."""

from collections.abc import Mapping, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from lettucedetect.engine.kernels.attention import Attention, attention_for
from lettucedetect.engine.trees import Node

_LONG_BRANCH = 256  # From this many tokens, computing only the band is cheaper than masking the rest.


class TreeAttention:
    """Works out what each node sees once, and is then called by every layer of one kind.

    Args:
        nodes: The parts whose tokens ask, in the order of the queries. Roots come first.
        reach: How far a token sees to each side, or None in a global layer.
        like: Gives the device, the dtype and the head size.
    """

    def __init__(self, nodes: Sequence[Node], reach: int | None, like: Tensor) -> None:
        if like.is_cpu and like.is_floating_point():
            # A call for each part keeps its keys in cache, and its last bits the same in any company.
            groups = [[node] for node in nodes]
        else:
            groups = [[node for node in nodes if not node.parent], [node for node in nodes if node.parent]]
        self._groups = [_Group(group, reach, like) for group in groups if group]

    def __call__(self, query: Tensor, keys: Mapping[Node, Tensor], values: Mapping[Node, Tensor]) -> Tensor:
        """From queries (tokens, heads, head size) and each part's keys and values, (tokens, hidden size)."""
        queries = query.split([group.queries for group in self._groups])
        return torch.cat(
            [
                group.attend(asking, group.gather(keys), group.gather(values))
                for group, asking in zip(self._groups, queries, strict=True)
            ]
        )


class _Group:
    """Nodes that go through one call of a kernel."""

    def __init__(self, nodes: Sequence[Node], reach: int | None, like: Tensor) -> None:
        seen = [_seen_by(node, reach) for node in nodes]
        lengths = [sum(count for _, count in parts) for parts in seen]
        asking = [range(length - len(node.ids), length) for node, length in zip(nodes, lengths, strict=True)]
        self.queries = sum(map(len, asking))
        self._seen = [part for parts in seen for part in parts]
        self._unasked = 0
        if (
            like.is_floating_point()
            and reach is not None
            and len(nodes) == 1
            and self.queries >= _LONG_BRANCH
        ):
            self._unasked = asking[0].start
        asks_all = self._unasked + self.queries == sum(lengths)
        self._attention: Attention = attention_for(lengths, None if asks_all else asking, reach, like)

    def gather(self, tensors: Mapping[Node, Tensor]) -> Tensor:
        """The keys or the values that the nodes see, end to end."""
        parts = []
        for node, count in self._seen:
            whole = tensors[node]
            parts.append(whole if count == len(whole) else whole[-count:])
        return parts[0] if len(parts) == 1 else torch.cat(parts)

    def attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        if not self._unasked:
            return self._attention(query, key, value)
        # The band needs a query for each key, so the earlier parts' keys get queries of zeros.
        return self._attention(F.pad(query, (0, 0, 0, 0, self._unasked, 0)), key, value)[self._unasked :]


def _seen_by(node: Node, reach: int | None) -> list[tuple[Node, int]]:
    """The parts in a node's sight, each with the number of its last tokens that are."""
    first = 0 if reach is None else node.start - reach
    return [(part, part.stop - max(part.start, first)) for part in node.lineage() if part.stop > first]
