"""A ModernBERT that was trained to read its passages once, for all the answers that share them.

It gives what the stock model gives under the masks of `padded.part_masks`.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from lettucedetect.engine.backends import PIECE_TOKENS, Batch
from lettucedetect.engine.backends.modernbert import ModernBert
from lettucedetect.engine.devices import upload
from lettucedetect.engine.kernels.lanes import map_pieces
from lettucedetect.engine.kernels.tree_attention import TreeAttention
from lettucedetect.engine.memory import Reading
from lettucedetect.engine.rows import Row
from lettucedetect.engine.trees import Node, Tree, trees_of


class ReadOnce(ModernBert):
    """Runs each distinct part of its rows once, and none that a row's memory already holds."""

    def run(self, batch: Batch) -> Tensor:
        rows = [row for row in batch.rows if row.keep]
        trees = trees_of(rows)
        remembered = [node for tree in trees for node in tree.nodes if node.memories]
        for node in remembered:
            recalled = (memory.recall(self, node.path) for memory in node.memories)
            node.reading = next(filter(None, recalled), None)

        def read(piece: Sequence[int]) -> dict[int, Tensor]:
            return self._read([trees[at] for at in piece], rows)

        outputs: dict[int, Tensor] = {}
        if batch.device.type == "cpu":
            for _, of_piece in map_pieces(read, [tree.unread_tokens for tree in trees], PIECE_TOKENS):
                outputs.update(of_piece)
        else:
            outputs = read(range(len(trees)))
        for node in remembered:
            for memory in node.memories:
                if node.reading:
                    memory.keep(self, node.path, node.reading)
        return torch.cat([outputs[index] for index in range(len(rows))])

    def outputs(self, rows: Sequence[Row]) -> Tensor:
        outputs = self._read(trees_of(rows), rows)
        return torch.cat([outputs[index] for index in range(len(rows))])

    def _read(self, trees: Sequence[Tree], rows: Sequence[Row]) -> dict[int, Tensor]:
        """The kept tokens' outputs for each row of the trees. Nodes that have memories get a reading."""
        nodes = [node for tree in trees for node in tree.nodes]
        known = {node: node.reading for node in nodes if node.reading}
        unread = sorted((node for node in nodes if node not in known), key=lambda node: bool(node.parent))
        ends = {index: node for tree in trees for index, node in tree.ends.items()}
        answers = sorted(dict.fromkeys(ends.values()), key=lambda node: bool(node.parent))
        lengths = [len(node.ids) for node in unread]
        recorded = {node: Reading(len(node.ids), []) for node in unread if node.memories}

        hidden, rotations, like = self.embed(
            np.concatenate([node.ids for node in unread]),
            np.concatenate([np.arange(node.start, node.stop) for node in unread]),
        )
        kinds = self.config.layer_types
        attentions = {kind: TreeAttention(unread, self.reach[kind], like) for kind in set(kinds[:-1])}
        for depth, (layer, kind) in enumerate(zip(self.layers, kinds, strict=True)):
            query, key, value = layer.project(hidden, rotations[kind])
            keys = dict(zip(unread, key.split(lengths), strict=True))
            values = dict(zip(unread, value.split(lengths), strict=True))
            for node, reading in known.items():
                keys[node], values[node] = reading.layers[depth]
            for node, reading in recorded.items():
                first = -(self.reach[kind] or len(node.ids))
                reading.layers.append((keys[node][first:].clone(), values[node][first:].clone()))

            if depth < len(kinds) - 1:
                hidden = layer.finish(hidden, attentions[kind](query, keys, values), lengths)
            else:  # Nothing reads the last layer's output for passages and questions.
                kept = upload(_places(answers, unread), hidden.device)
                attended = TreeAttention(answers, self.reach[kind], like)(query[kept], keys, values)
                lengths = [len(node.ids) for node in answers]
                hidden = layer.finish(hidden[kept], attended, lengths)

        for node, reading in recorded.items():
            node.reading = reading
        by_answer = dict(zip(answers, self.head(hidden).split(lengths), strict=True))
        outputs = {}
        for index, node in ends.items():
            row = rows[index]
            before = len(row) - len(node.ids)
            outputs[index] = by_answer[node][row.keep.start - before : row.keep.stop - before]
        return outputs


def _places(wanted: Sequence[Node], nodes: Sequence[Node]) -> np.ndarray:
    """Where the wanted nodes' tokens lie when ``nodes`` are laid end to end."""
    stops = dict(zip(nodes, np.cumsum([len(node.ids) for node in nodes]), strict=True))
    return np.concatenate([np.arange(stops[node] - len(node.ids), stops[node]) for node in wanted])
