"""openai/privacy-filter, from the weights that transformers loaded.

A token costs little arithmetic, but a batch reads nearly all of the experts' weights. So the rows are laid
end to end and go through each layer together, and the experts stay in bf16, as they lie in the file.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from lettucedetect.engine.backends import Batch
from lettucedetect.engine.devices import upload
from lettucedetect.engine.kernels.attention import BLOCK
from lettucedetect.engine.kernels.experts import Experts, Int8Experts, Stack
from lettucedetect.engine.kernels.lanes import for_each
from lettucedetect.engine.kernels.linear import linear
from lettucedetect.engine.kernels.rotary import rotate_pairs_
from lettucedetect.engine.kernels.sinks import SinkAttention
from lettucedetect.engine.models import page_out
from lettucedetect.engine.rows import Row, kept_positions

ARCHITECTURE = "OpenAIPrivacyFilterForTokenClassification"
MODEL_TYPE = "openai_privacy_filter"
BATCH_ROWS = 2048  # So many that max_batch_tokens is the limit that binds.

_STRETCH, _GPU_STRETCH = 256, 8192  # Tokens that attend at a time.
_EXPERT_TOKENS = 12_288  # The most that go to the experts at once on a CPU; each holds 10 kB meanwhile.


def weight_dtype(name: str, stored: torch.dtype, wanted: torch.dtype) -> torch.dtype:
    """Rounding a sink or the router changes whole decisions. Widening an expert would only cost memory."""
    if name.endswith(".sinks") or ".router." in name:
        return torch.float32
    return stored if ".experts." in name and stored.itemsize <= wanted.itemsize else wanted


class Stretch(NamedTuple):
    """Some of a batch's packed tokens, and how they attend."""

    tokens: slice
    attend: SinkAttention


class PrivacyFilter:
    def __init__(self, model: Any, int8: bool = False) -> None:
        self.model, self.encoder, self.config = model, model.model, model.config
        self.dtype, self.reach = model.score.weight.dtype, model.config.sliding_window
        self.experts = [_experts(layer.mlp.experts, int8) for layer in self.encoder.layers]

    def run(self, batch: Batch) -> Tensor:
        lengths, device = list(map(len, batch.rows)), batch.device
        count, spare = sum(lengths), (0, -sum(lengths) % BLOCK)
        ids = upload(np.pad(np.concatenate([row.ids for row in batch.rows]), spare), device)
        positions = upload(np.pad(np.concatenate([np.arange(length) for length in lengths]), spare), device)
        hidden = self.encoder.embed_tokens(ids).float()  # The residual sum stays in fp32 at any precision.
        # Turning both queries and keys by this also gives attention's scale.
        turns = torch.complex(*self.encoder.rotary_emb(hidden, positions[None]))[0, :, None]
        turns *= self.config.head_dim**-0.25

        stretches = self._stretches(batch.rows, hidden)
        for layer, experts in zip(self.encoder.layers, self.experts, strict=True):
            self._attend(layer, hidden, turns, stretches)
            for part in hidden[:count].chunk(-(-count // _EXPERT_TOKENS) if hidden.is_cpu else 1):
                part += self._mix(layer, experts, part)
        kept = hidden[upload(kept_positions(batch.rows), device)]
        return self.model.score(_norm(self.encoder.norm, kept).to(self.dtype))

    def _stretches(self, rows: Sequence[Row], hidden: Tensor) -> list[Stretch]:
        lengths = np.array(list(map(len, rows)))
        owners, margin = np.repeat(np.arange(len(rows)), lengths), self.reach
        padded = np.pad(owners, (margin, len(hidden) - len(owners) + margin + 1), constant_values=-1)
        keys, size = upload(padded, hidden.device), _STRETCH if hidden.is_cpu else _GPU_STRETCH
        found = []
        for start in range(0, len(hidden), size):
            stop = min(start + size, len(hidden))
            # Short rows need a narrow band. Steps of 8 keep the shapes few.
            reach = min(self.reach, -(-int(lengths[owners[start:stop]].max()) // 8) * 8)
            around = slice(margin + start - reach, margin + stop + reach + 1)
            found.append(Stretch(slice(start, stop), SinkAttention(keys, around, reach, hidden)))
        return found

    def _attend(self, layer: Any, hidden: Tensor, turns: Tensor, stretches: Sequence[Stretch]) -> None:
        """Add attention's output to ``hidden``: first all keys and values, then each stretch's queries."""
        attn, size, margin = layer.self_attn, self.config.head_dim, self.reach
        shape = (2, self.config.num_key_value_heads, len(hidden) + 2 * margin + 1, size)
        key, value = hidden.new_zeros(shape, dtype=self.dtype)
        normed = torch.empty_like(hidden, dtype=self.dtype)

        def heads(module: Any, tokens: slice) -> Tensor:
            return linear(normed[tokens], module.weight, module.bias).unflatten(1, (-1, size))

        def store(at: int) -> None:
            tokens = stretches[at].tokens
            normed[tokens] = _norm(layer.input_layernorm, hidden[tokens])
            place = slice(margin + tokens.start, margin + tokens.stop)
            key[:, place] = rotate_pairs_(heads(attn.k_proj, tokens).float(), turns[tokens]).transpose(0, 1)
            value[:, place] = heads(attn.v_proj, tokens).transpose(0, 1)

        def read(at: int) -> None:
            tokens, attend = stretches[at]
            query = rotate_pairs_(heads(attn.q_proj, tokens).float(), turns[tokens]).to(self.dtype)
            hidden[tokens] += linear(
                attend(query, key, value, attn.sinks), attn.o_proj.weight, attn.o_proj.bias
            )

        for step in (store, read):
            for_each(step, [tokens.stop - tokens.start for tokens, _ in stretches], hidden.device)

    def _mix(self, layer: Any, experts: Experts | Int8Experts, hidden: Tensor) -> Tensor:
        x, router = _norm(layer.post_attention_layernorm, hidden), layer.mlp.router
        scores, chosen = linear(x, router.weight, router.bias).topk(self.config.num_experts_per_tok)
        return experts(x.to(self.dtype), chosen, scores.softmax(1))


def _experts(module: Any, int8: bool) -> Experts | Int8Experts:
    up, down = (
        Stack(module.gate_up_proj, module.gate_up_proj_bias),
        Stack(module.down_proj, module.down_proj_bias),
    )
    gate = partial(_gate, alpha=module.alpha, limit=module.limit)
    if not int8:
        return Experts(up, gate, down)
    quantised = Int8Experts(up, gate, down)
    page_out(up.weights)
    page_out(down.weights)
    return quantised


def _gate(both: Tensor, alpha: float, limit: float) -> Tensor:
    """The clamped SwiGLU. It works in place on ``both``."""
    gate, up = both.clamp_(max=limit).chunk(2, 1)
    return (gate * alpha).sigmoid_().mul_(gate).mul_(up.clamp_(min=-limit).add_(1))


def _norm(module: Any, x: Tensor) -> Tensor:
    mean_square = torch.linalg.vector_norm(x, dim=1, keepdim=True).square_().div_(x.shape[1])
    return (x * mean_square.add_(module.variance_epsilon).rsqrt_()).mul_(module.weight)
