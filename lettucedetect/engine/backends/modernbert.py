"""ModernBERT, from the weights that transformers loaded.

It gives the stock results for less work: no padding, only the band in local layers, and only the kept
tokens in the last layer. Gradients flow through `outputs`, and dropout is left out.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from lettucedetect.engine.backends import Batch, outputs_in_pieces
from lettucedetect.engine.backends.modernbert_layers import AnyLayer, Int8Layer, Layer, Rotation, norm
from lettucedetect.engine.devices import upload
from lettucedetect.engine.kernels import cpu
from lettucedetect.engine.kernels.attention import attention_for
from lettucedetect.engine.kernels.linear import Linear, linear_of
from lettucedetect.engine.rows import Ints, Row, kept_positions

ARCHITECTURES = {"ModernBertModel": "last_hidden_state", "ModernBertForTokenClassification": "logits"}


class ModernBert:
    """``linear`` says how to run each linear module, for training to add its adapters."""

    def __init__(
        self, model: Any, int8: bool = False, linear: Callable[[nn.Linear], Linear] = linear_of
    ) -> None:
        self.model, self.encoder, self.config = model, model.base_model, model.config
        self.reach = {"full_attention": None, "sliding_attention": self.config.local_attention // 2}
        self.layers: Sequence[AnyLayer] = (
            _int8_layers(self.encoder) if int8 else [Layer(layer, linear) for layer in self.encoder.layers]
        )

    def run(self, batch: Batch) -> Tensor:
        rows = [row for row in batch.rows if row.keep]
        return outputs_in_pieces(self.outputs, rows) if batch.device.type == "cpu" else self.outputs(rows)

    def outputs(self, rows: Sequence[Row]) -> Tensor:
        """The kept tokens' logits, or a bare encoder's last hidden states."""
        kinds, lengths = self.config.layer_types, list(map(len, rows))
        runs = [run for row in rows for run in _runs(row)]
        hidden, rotations, like = self.embed(np.concatenate([row.ids for row in rows]), np.concatenate(runs))
        together = {"full_attention": lengths, "sliding_attention": list(map(len, runs))}
        attentions = {
            kind: attention_for(together[kind], None, self.reach[kind], like) for kind in set(kinds[:-1])
        }
        for layer, kind in zip(self.layers[:-1], kinds, strict=False):
            hidden = layer.finish(hidden, attentions[kind](*layer.project(hidden, rotations[kind])), lengths)

        last, keeps = self.layers[-1], [row.keep for row in rows]
        kept = upload(kept_positions(rows), hidden.device)
        query, key, value = last.project(hidden, rotations[kinds[-1]])
        attended = attention_for(lengths, keeps, self.reach[kinds[-1]], like)(query[kept], key, value)
        return self.head(last.finish(hidden[kept], attended, list(map(len, keeps))))

    def embed(self, ids: Ints, positions: NDArray[np.int64]) -> tuple[Tensor, dict[str, Rotation], Tensor]:
        """The first hidden states, each kind of layer's rotation, and a tensor like one head of a query."""
        encoder = self.encoder
        device = encoder.final_norm.weight.device
        embedded = encoder.embeddings(upload(ids, device))
        places = upload(positions, device)[None]
        rotations = {
            kind: Rotation(*encoder.rotary_emb(embedded, places, kind))
            for kind in set(self.config.layer_types)
        }
        like = embedded.new_empty(encoder.layers[0].attn.head_dim, dtype=self.layers[0].attention_dtype)
        # The residual sum stays in fp32 at any precision.
        return embedded.to(torch.promote_types(embedded.dtype, torch.float32)), rotations, like

    def head(self, hidden: Tensor) -> Tensor:
        """The model's output, from the last layer's."""
        final_norm = self.encoder.final_norm
        hidden = norm(final_norm, hidden).to(final_norm.weight.dtype)
        return hidden if self.encoder is self.model else self.model.classifier(self.model.head(hidden))


def _int8_layers(encoder: Any) -> list[AnyLayer]:
    """The compiled kernels where they fit the CPU and the model, and otherwise torch's operations."""
    config = encoder.config
    can_compile = (
        cpu.has_compiler("avx512_vnni")
        and not cpu.has("amx_int8")  # oneDNN's products are faster there.
        and encoder.layers[0].attn.head_dim == 64
        and config.intermediate_size % 64 == 0
        and config.hidden_activation == "gelu"
        and not (config.attention_bias or config.mlp_bias or config.norm_bias)
        and all(weight.sum().isfinite() for weight in encoder.layers.parameters())  # Integers would hide NaN.
    )
    if not can_compile:
        return [Int8Layer(layer, is_first=not depth) for depth, layer in enumerate(encoder.layers)]
    from lettucedetect.engine.compiled.layer import CompiledLayer  # Numba is slow to import.

    return [CompiledLayer(layer, is_first=not depth) for depth, layer in enumerate(encoder.layers)]


def _runs(row: Row) -> list[NDArray[np.int64]]:
    """A row's positions, on each side of its gap. Local layers don't reach across it.

    The last layer takes no notice if it is a local one, which it is in no published ModernBERT.
    """
    if not row.gap:
        return [np.arange(len(row))]
    return [np.arange(row.breaks[0]), np.arange(row.breaks[0], len(row)) + row.gap]
