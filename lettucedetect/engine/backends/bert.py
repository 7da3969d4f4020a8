"""BERT on a CPU, from the weights that transformers loaded, with no padding and with the fastest products."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lettucedetect.engine.backends import Batch, outputs_in_pieces
from lettucedetect.engine.kernels.attention import attention_for
from lettucedetect.engine.kernels.linear import linear_of
from lettucedetect.engine.rows import Row, kept_positions

ARCHITECTURE = "BertForTokenClassification"


class Bert:
    """It has no int8."""

    def __init__(self, model: Any, int8: bool = False) -> None:
        self.model = model

    def run(self, batch: Batch) -> Tensor:
        return outputs_in_pieces(self._outputs, [row for row in batch.rows if row.keep])

    def _outputs(self, rows: Sequence[Row]) -> Tensor:
        lengths, config = list(map(len, rows)), self.model.config
        ids = torch.from_numpy(np.concatenate([row.ids for row in rows]))
        positions = torch.cat([torch.arange(length) for length in lengths])
        hidden = self.model.bert.embeddings(ids[None], position_ids=positions[None])[0]

        heads = config.num_attention_heads, config.hidden_size // config.num_attention_heads
        attend = attention_for(lengths, None, None, hidden.new_empty(heads[1]))
        for layer in self.model.bert.encoder.layer:
            attention, mlp = layer.attention.self, layer.intermediate
            projections = attention.query, attention.key, attention.value
            attended = attend(*(linear_of(module)(hidden).unflatten(1, heads) for module in projections))
            hidden = _added(layer.attention.output, attended, hidden)
            hidden = _added(layer.output, mlp.intermediate_act_fn(linear_of(mlp.dense)(hidden)), hidden)
        return self.model.classifier(hidden[kept_positions(rows)])


def _added(output: Any, x: Tensor, residual: Tensor) -> Tensor:
    return output.LayerNorm(linear_of(output.dense)(x).add_(residual))
