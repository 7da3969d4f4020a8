"""Rows that begin alike, as trees of parts. No tensors.

A model that reads once takes a row as passages, question and answer. Each part sees only itself and the
parts before it, so rows with the same passages can share one reading of them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from lettucedetect.engine.batching import group_by_length
from lettucedetect.engine.memory import Memory, Path, Reading
from lettucedetect.engine.rows import Ints, Row


@dataclass(eq=False)
class Node:
    """One part, for all the rows that share it.

    ``start`` is the position of its first token, and ``reading`` is set if a memory already holds it.
    """

    ids: Ints
    start: int
    path: Path
    parent: "Node | None"
    memories: list[Memory] = field(default_factory=list)
    reading: Reading | None = None

    @property
    def stop(self) -> int:
        return self.start + len(self.ids)

    def lineage(self) -> list["Node"]:
        """The parts that it sees, from the root to itself."""
        return [self] if self.parent is None else [*self.parent.lineage(), self]


@dataclass
class Tree:
    """The parts of rows with the same passages. ``ends`` has the last part of each row, by its index."""

    nodes: list[Node]
    ends: dict[int, Node]

    @property
    def unread_tokens(self) -> int:
        return sum(len(node.ids) for node in self.nodes if node.reading is None)


def families(rows: Sequence[Row]) -> list[list[int]]:
    """The rows' indices, grouped by their first part."""
    members: dict[tuple[bytes, int], list[int]] = {}
    for index, row in enumerate(rows):
        members.setdefault((row.split()[0].tobytes(), row.gap), []).append(index)
    return list(members.values())


def trees_of(rows: Sequence[Row]) -> list[Tree]:
    """One tree for each family of rows."""
    trees = []
    for family in families(rows):
        nodes: dict[tuple[Path, bool], Node] = {}
        ends = {}
        for index in family:
            row, parent = rows[index], None
            parts = row.split()
            for depth, ids in enumerate(parts):
                is_last = depth == len(parts) - 1
                path = (*parent.path, ids.tobytes()) if parent else (ids.tobytes(),)
                start = parent.stop if parent else 0
                if depth == 1:
                    start += row.gap
                parent = nodes.setdefault((path, is_last), Node(ids, start, path, parent))
                memory = row.memory
                if memory and not is_last and depth < memory.parts and memory not in parent.memories:
                    parent.memories.append(memory)
                if is_last:
                    ends[index] = parent
        trees.append(Tree(list(nodes.values()), ends))
    return trees


def shared_batches(
    rows: Sequence[Row], max_rows: int, max_tokens: int, max_area: float
) -> Iterator[tuple[list[int], list[Row]]]:
    """Batches that keep each family together, as the rows' indices and the rows to run.

    A family that needs several batches gets a memory, which goes with the last of them.
    """
    lengths = np.array([len(row) for row in rows])

    def grouped(indices: list[int]) -> list[list[int]]:
        return group_by_length(lengths[indices].tolist(), max_rows, max_tokens, max_area)

    batch: list[int] = []
    for family in sorted(families(rows), key=lambda family: -lengths[family].max()):
        if batch and len(grouped(batch + family)) > 1:
            yield batch, [rows[index] for index in batch]
            batch = []
        groups = grouped(family)
        if len(groups) == 1:
            batch = batch + family
            continue
        memory = Memory(parts=1)
        for group in groups:
            indices = [family[at] for at in group]
            yield indices, [replace(rows[index], memory=rows[index].memory or memory) for index in indices]
    if batch:
        yield batch, [rows[index] for index in batch]
