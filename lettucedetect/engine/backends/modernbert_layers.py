"""One layer of ModernBERT on either side of its attention, in floating point and in int8."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Protocol

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn
from transformers.models.modernbert.modeling_modernbert import ModernBertEncoderLayer

from lettucedetect.engine.kernels import cpu, int8
from lettucedetect.engine.kernels.int8 import Int8Linear
from lettucedetect.engine.kernels.linear import Linear, in_blocks, linear, linear_of
from lettucedetect.engine.kernels.rotary import rotate_halves, rotate_pairs_

_SLICE = 1024  # A long row's MLP runs on about this many tokens at a time on a CPU, to stay in cache.


class Rotation:
    """The angles of packed tokens, shaped to turn (tokens, 2, heads, head size)."""

    def __init__(self, cos: Tensor, sin: Tensor) -> None:
        self.cos, self.sin = cos[0, :, None, None], sin[0, :, None, None].chunk(2, -1)[0]

    @cached_property
    def turns(self) -> Tensor:
        return torch.complex(self.cos.chunk(2, -1)[0].float(), self.sin.float())

    @cached_property
    def arrays(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """The factors of a head and of its swapped halves, each (tokens, head size)."""
        sin = self.sin[:, 0, 0].numpy()
        return np.ascontiguousarray(self.cos[:, 0, 0].numpy()), np.concatenate([-sin, sin], 1)


def norm(module: nn.Module, hidden: Tensor) -> Tensor:
    """Normalise before rounding: a few channels of the residual sum are too large for half precision."""
    if not isinstance(module, nn.LayerNorm):
        return hidden
    bias = None if module.bias is None else module.bias.to(hidden.dtype)
    return F.layer_norm(hidden, module.normalized_shape, module.weight.to(hidden.dtype), bias, module.eps)


class AnyLayer(Protocol):
    """What a back end asks of a layer. ``attention_dtype`` is that of its queries, keys and values."""

    attention_dtype: torch.dtype

    def project(self, hidden: Tensor, rotation: Rotation) -> tuple[Tensor, ...]:
        """The queries, keys and values, each (tokens, heads, head size)."""

    def finish(self, hidden: Tensor, attended: Tensor, lengths: Sequence[int]) -> Tensor:
        """The residual sum after attention's output and the MLP."""


class Layer:
    """In the weights' own floating-point format."""

    def __init__(self, layer: ModernBertEncoderLayer, linear: Callable[[nn.Linear], Linear]) -> None:
        self.layer, self.attention_dtype = layer, layer.mlp_norm.weight.dtype
        modules = layer.attn.Wqkv, layer.attn.Wo, layer.mlp.Wi, layer.mlp.Wo
        self.qkv, self.out, self.up, self.down = map(linear, modules)

    def project(self, hidden: Tensor, rotation: Rotation) -> tuple[Tensor, ...]:
        qkv = self.qkv(norm(self.layer.attn_norm, hidden).to(self.attention_dtype))
        qkv = qkv.view(len(hidden), 3, -1, self.layer.attn.head_dim)
        return *rotate_halves(qkv[:, :2], rotation.cos, rotation.sin).unbind(1), qkv[:, 2]

    def finish(self, hidden: Tensor, attended: Tensor, lengths: Sequence[int]) -> Tensor:
        return _in_slices(self._finish, hidden, attended, lengths)

    def _finish(self, hidden: Tensor, attended: Tensor, lengths: Sequence[int]) -> Tensor:
        hidden = hidden + self.out(attended)
        value, gate = self.up(norm(self.layer.mlp_norm, hidden).to(self.attention_dtype)).chunk(2, -1)
        return hidden + self.down(self.layer.mlp.act(value).mul_(gate))


class Int8Layer:
    """Rounding magnifies a difference in the last bit, so no sum here depends on a row's neighbours."""

    def __init__(self, layer: ModernBertEncoderLayer, is_first: bool) -> None:
        attn, mlp = layer.attn, layer.mlp
        self.layer, self.up, self.down = layer, _quantised(mlp.Wi), _quantised(mlp.Wo)
        self.attention_dtype = torch.float32 if cpu.emulates(torch.bfloat16) else torch.bfloat16
        block = math.gcd(attn.head_dim, 2 * int8.BLOCK)

        def arranged(outputs: Tensor) -> Tensor:
            """Pair the channels that turn together. Attention only mixes values, so rotating their
            weights rotates its output at no cost."""
            query_key, value = outputs.float().split(2 * attn.Wo.in_features, -1)
            paired = query_key.unflatten(-1, (-1, 2, attn.head_dim // 2)).mT.flatten(-3)
            return torch.cat([paired, int8.rotate(value, block)], -1)

        bias = None if attn.Wqkv.bias is None else arranged(attn.Wqkv.bias)
        qkv, out = arranged(attn.Wqkv.weight.T).T.contiguous(), int8.rotate(attn.Wo.weight.float(), block)
        self.qkv: Linear
        self.add_out: Callable[[Tensor, Tensor], Tensor]
        if is_first:  # Every later layer magnifies this one's error, so its attention is not quantised.
            self.qkv = partial(in_blocks, partial(linear, weight=qkv, bias=bias), size=128)
            exact = partial(linear, weight=out, bias=attn.Wo.bias)
            self.add_out = lambda hidden, attended: hidden + in_blocks(exact, attended.float(), 128)
        else:
            self.qkv, self.add_out = Int8Linear(qkv, bias), Int8Linear(out, attn.Wo.bias, False).added_to

    def project(self, hidden: Tensor, rotation: Rotation) -> tuple[Tensor, ...]:
        qkv = self.qkv(norm(self.layer.attn_norm, hidden)).view(len(hidden), 3, -1, self.layer.attn.head_dim)
        rotate_pairs_(qkv[:, :2], rotation.turns)
        return qkv.to(self.attention_dtype).unbind(1)

    def finish(self, hidden: Tensor, attended: Tensor, lengths: Sequence[int]) -> Tensor:
        return _in_slices(self._finish, hidden, attended, lengths)

    def _finish(self, hidden: Tensor, attended: Tensor, lengths: Sequence[int]) -> Tensor:
        hidden, mlp = self.add_out(hidden, attended), self.layer.mlp
        value, gate = self.up(norm(self.layer.mlp_norm, hidden)).chunk(2, -1)
        inner = mlp.act(value).mul_(gate)
        output = self.down.added_to(hidden, inner)
        # All tokens attend to the few sinks, so an error in one spreads everywhere. They are redone in fp32.
        sizes = int8.largest(inner)[:, 0]
        usual = torch.cat([row.median().expand_as(row) for row in sizes.split(lengths)])
        if len(sinks := (sizes > int8.MASSIVE * usual).nonzero()[:, 0]):
            output[sinks] = hidden[sinks] + in_blocks(linear_of(mlp.Wo), inner[sinks], 16)
        return output


def _quantised(module: nn.Linear) -> Int8Linear:
    return Int8Linear(module.weight, module.bias)


def _in_slices(
    finish: Callable[[Tensor, Tensor, Sequence[int]], Tensor],
    hidden: Tensor,
    attended: Tensor,
    lengths: Sequence[int],
) -> Tensor:
    """Call ``finish`` on a slice at a time. Where a row is cut depends on its own length alone."""
    if len(hidden) <= _SLICE or not hidden.is_cpu:
        return finish(hidden, attended, lengths)
    slices: list[list[int]] = [[]]
    for length in lengths:
        size = math.ceil(length / math.ceil(length / _SLICE))
        for start in range(0, length, size):
            stretch = min(size, length - start)
            if sum(slices[-1]) + stretch > _SLICE:
                slices.append([])
            slices[-1].append(stretch)
    sizes = list(map(sum, slices))
    return torch.cat(list(map(finish, hidden.split(sizes), attended.split(sizes), slices)))
