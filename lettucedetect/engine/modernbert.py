"""A faster forward for ModernBERT, over the modules that transformers loaded.

It gives the stock results for less work: no padding, only the band in local layers, and only the
kept tokens in the last layer. It takes over for the runner's batches alone; any other call of the
model is the stock one.
"""

from collections.abc import Sequence
from functools import partial, update_wrapper
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers.modeling_outputs import BaseModelOutput, TokenClassifierOutput

from lettucedetect.engine.attention import RowAttention, attention_for
from lettucedetect.engine.devices import upload
from lettucedetect.engine.lanes import map_pieces
from lettucedetect.engine.products import fast_products
from lettucedetect.engine.rows import Row
from lettucedetect.engine.runner import current_batch, kept_positions

# Short rows are packed to this size on a CPU: enough for full-speed matrix products, and still in cache.
PIECE_TOKENS = 1024


def supports(model: Any) -> bool:
    """Whether this is transformers' own ModernBERT, with rotations that don't depend on the batch."""
    kind = type(model)
    return (
        kind.__module__.startswith("transformers.models.")
        and kind.__name__ in ("ModernBertModel", "ModernBertForTokenClassification")
        and not {"dynamic", "longrope"}
        & {rope["rope_type"] for rope in model.config.rope_parameters.values()}
    )


def install(model: Any, encoder: Any = None, piece_tokens: int = PIECE_TOKENS) -> None:
    """Route the runner's batches through the fast forward. ``encoder`` stands in for the model's own."""
    forward = partial(_forward, model, encoder, piece_tokens)
    model.forward = update_wrapper(forward, type(model).forward.__get__(model))


def uninstall(model: Any) -> None:
    if getattr(vars(model).get("forward"), "func", None) is _forward:
        del model.forward


def _forward(model: Any, encoder: Any, piece_tokens: int, /, *args: Any, **kwargs: Any) -> Any:
    batch = current_batch.get()
    if (
        batch is None
        or len(args) + len(kwargs) != 2
        or kwargs.get("input_ids") is not batch.input_ids
        or kwargs.get("attention_mask") is not batch.attention_mask
        or not all(row.keep for row in batch.rows)
        or _needs_stock(model)
    ):
        return type(model).forward(model, *args, **kwargs)

    input_ids, rows = batch.input_ids, batch.rows
    is_classifier = model.base_model is not model

    @torch.inference_mode()
    def work(piece: list[int]) -> Tensor:
        return outputs(model, [rows[index] for index in piece], encoder)

    if input_ids.device.type == "cpu":
        done = map_pieces(work, [len(row) for row in rows], piece_tokens)
    else:
        everything = list(range(len(rows)))
        done = [(everything, work(everything))]

    width = input_ids.shape[1]
    padded = done[0][1].new_zeros(len(rows) * width, done[0][1].shape[-1])
    places = np.split(kept_positions(rows, width), np.cumsum([len(row.keep) for row in rows]))
    for piece, output in done:
        padded[upload(np.concatenate([places[index] for index in piece]), padded.device)] = output
    result: Any = padded.unflatten(0, input_ids.shape)
    return (
        TokenClassifierOutput(logits=result) if is_classifier else BaseModelOutput(last_hidden_state=result)
    )


def outputs(model: Any, rows: Sequence[Row], encoder: Any = None) -> Tensor:
    """The kept tokens' logits, or a bare encoder's hidden states. Gradients flow, and dropout is left out."""
    with fast_products():
        hidden = encode(encoder or model.base_model, model.config, rows)
        return hidden if model.base_model is model else model.classifier(model.head(hidden))


def encode(encoder: Any, config: Any, rows: Sequence[Row]) -> Tensor:
    """The last hidden states of the rows' kept tokens, end to end: (kept tokens, hidden size)."""
    device = encoder.embeddings.tok_embeddings.weight.device
    lengths = [len(row) for row in rows]
    ids = upload(np.concatenate([row.ids for row in rows]), device)
    positions = upload(np.concatenate([np.arange(length) for length in lengths]), device)
    starts = np.cumsum([0, *lengths[:-1]])
    kept = upload(
        np.concatenate([at + np.array(row.keep) for at, row in zip(starts, rows, strict=True)]), device
    )

    embedded = encoder.embeddings(ids)
    dtype, hidden = embedded.dtype, embedded.float()  # The residual sum stays in fp32 at any precision.
    kinds = config.layer_types
    reach = {"full_attention": None, "sliding_attention": config.local_attention // 2}
    rotations = {kind: encoder.rotary_emb(embedded, positions[None], kind) for kind in set(kinds)}
    shared = {kind: attention_for(lengths, reach[kind], embedded) for kind in set(kinds[:-1])}
    last = RowAttention(lengths, [row.keep for row in rows], reach[kinds[-1]], embedded)
    attentions = [*(shared[kind] for kind in kinds[:-1]), last]

    for layer, kind, attend in zip(encoder.layers, kinds, attentions, strict=True):
        qkv = layer.attn.Wqkv(layer.attn_norm(hidden.to(dtype))).view(
            len(ids), 3, config.num_attention_heads, -1
        )
        query, key = _rotate(qkv[:, :2], *rotations[kind]).unbind(1)
        if attend is last:
            hidden = hidden[kept]
        hidden = hidden + layer.attn.Wo(attend(query, key, qkv[:, 2]))
        hidden = hidden + layer.mlp(layer.mlp_norm(hidden.to(dtype)))
    return encoder.final_norm(hidden.to(dtype))


def _rotate(tensor: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Rotary embedding of (tokens, 2, heads, head size); ``cos`` and ``sin`` are (1, tokens, head size)."""
    half = tensor.shape[-1] // 2
    sin = sin[0, :, None, None, :half]
    rotated = tensor * cos[0, :, None, None]
    rotated[..., :half].addcmul_(tensor[..., half:], sin, value=-1)
    rotated[..., half:].addcmul_(tensor[..., :half], sin)
    return rotated


def _needs_stock(model: Any) -> bool:
    """Whether the caller has since asked for something that `encode` would pass over."""
    encoder = model.base_model
    bypassed = [encoder, *encoder.layers, *(layer.attn for layer in encoder.layers)]
    hooks = [
        hook
        for module in bypassed
        if module is not model
        for hook in (*module._forward_hooks.values(), *module._forward_pre_hooks.values())
    ]
    return (
        model.training
        or model.config._attn_implementation != "sdpa"
        # transformers leaves idle hooks behind once hidden states have been asked for.
        or any(not getattr(hook, "__module__", "").startswith("transformers.") for hook in hooks)
    )
