"""int8 linear layers for the fast forward on a CPU, with no calibration data.

A few channels of an encoder's activations are far larger than the rest, and would use up an int8's
range. Multiplying inputs and weights by the same block Hadamard matrix spreads them out, and leaves
the product as it was.
"""

import math
from functools import cache, partial
from types import SimpleNamespace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

_BLOCK = 32  # Larger blocks cost more and were no more accurate.
_MASSIVE = 20  # A token this many times larger than its row's median is an attention sink.


class Int8Linear:
    """``x @ weight.T + bias`` with a scale for each output channel and for each token."""

    def __init__(self, weight: Tensor, bias: Tensor | None, rotate_input: bool = True) -> None:
        self._block = math.gcd(weight.shape[1], _BLOCK) if rotate_input else 1
        self._bias = bias
        weight = _rotate(weight, self._block)
        # Without VNNI, the CPU adds two neighbouring products in 16 bits. Bounding each pair of weights
        # by 128 rules out overflow, and costs less accuracy than the usual 7-bit activations.
        pairs = F.pad(weight, (0, weight.shape[1] % 2)).unflatten(1, (-1, 2)).sum(-1)
        self._scales = torch.maximum(weight.abs().amax(1), pairs.abs().amax(1)).clamp_min(1e-20) / 127
        self._zeros = torch.zeros(len(weight), dtype=torch.long)
        self._packed = torch.ops.onednn.qlinear_prepack(
            (weight / self._scales[:, None]).round().to(torch.int8), None
        )

    def __call__(self, x: Tensor) -> Tensor:
        x = _rotate(x, self._block)
        scale = _largest(x).clamp_min_(1e-20).div_(127)
        # The casts truncate, so the extra half rounds. Going through int32 is the vectorised route.
        codes = x.div(scale).add_(128.5).int().to(torch.uint8)
        product = torch.ops.onednn.qlinear_pointwise(
            codes,
            1.0,
            128,
            self._packed,
            self._scales,
            self._zeros,
            None,
            1.0,
            0,
            torch.float32,
            "none",
            [],
            "",
        ).mul_(scale)
        return product if self._bias is None else product.add_(self._bias)


@torch.no_grad()
def quantise(encoder: Any) -> Any:
    """A stand-in for a ModernBERT encoder, for one row at a time. The encoder stays as it is."""
    _check_kernel()
    layers = [
        SimpleNamespace(
            attn_norm=layer.attn_norm,
            attn=_attention(layer.attn),
            mlp_norm=layer.mlp_norm,
            mlp=partial(_mlp, layer.mlp, _of(layer.mlp.Wi), _of(layer.mlp.Wo)),
        )
        for layer in encoder.layers
    ]
    layers[0].attn = encoder.layers[0].attn  # Every later layer magnifies the first one's error.
    return SimpleNamespace(
        embeddings=encoder.embeddings,
        rotary_emb=encoder.rotary_emb,
        layers=layers,
        final_norm=encoder.final_norm,
    )


def _of(linear: Any) -> Int8Linear:
    return Int8Linear(linear.weight, linear.bias)


def _attention(attn: Any) -> Any:
    """Attention only mixes values, so rotating their weights rotates its output at no cost."""
    block, size = math.gcd(attn.head_dim, 2 * _BLOCK), attn.Wo.in_features

    def rotate_values(tensor: Tensor) -> Tensor:
        return torch.cat([tensor[..., :-size], _rotate(tensor[..., -size:], block)], -1)

    bias = None if attn.Wqkv.bias is None else rotate_values(attn.Wqkv.bias)
    return SimpleNamespace(
        Wqkv=Int8Linear(rotate_values(attn.Wqkv.weight.T).T.contiguous(), bias),
        Wo=Int8Linear(_rotate(attn.Wo.weight, block), attn.Wo.bias, rotate_input=False),
    )


def _mlp(mlp: Any, up: Int8Linear, down: Int8Linear, x: Tensor) -> Tensor:
    value, gate = up(x).chunk(2, -1)
    inner = mlp.act(value).mul_(gate)
    output = down(inner)
    # All tokens attend to the few sinks, so an error in one spreads everywhere. They are redone in fp32.
    sizes = _largest(inner)[:, 0]
    if len(sinks := (sizes > _MASSIVE * sizes.median()).nonzero()[:, 0]):
        exact = inner[sinks] @ mlp.Wo.weight.T
        output[sinks] = exact if mlp.Wo.bias is None else exact + mlp.Wo.bias
    return output


def _largest(x: Tensor) -> Tensor:
    return torch.maximum(x.amax(1, keepdim=True), x.amin(1, keepdim=True).neg_())


def _rotate(x: Tensor, block: int) -> Tensor:
    return x if block == 1 else (x.reshape(-1, block) @ _hadamard(block)).view(x.shape)


@cache
def _hadamard(size: int) -> Tensor:
    if size == 1:
        return torch.ones(1, 1)
    return torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]) / math.sqrt(2), _hadamard(size // 2))


def _check_kernel() -> None:
    """Run the product most likely to overflow: the kernel must exist, and be exact."""
    weight = torch.tensor([1.0, 0.0]).repeat(16, 32)
    try:
        product = Int8Linear(weight, None, rotate_input=False)(torch.ones(8, 64))
        torch.testing.assert_close(product, torch.full((8, 16), 32.0))
    except (AssertionError, AttributeError, RuntimeError) as error:
        raise ValueError(
            "precision='int8' needs oneDNN's int8 kernel, which this CPU or build of torch lacks; use 'fp32'"
        ) from error
