"""The starter's int8 training step, with all that lies between its products fused in C++.

It does the arithmetic of `train --precision int8` in less time. It needs g++ and a CPU with AVX-512 VNNI,
and it knows only ModernBERT's heads of 64 and adapters of rank 16, so it is no part of the package.
"""

import ctypes
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from lettucedetect.engine.backends.modernbert import ModernBert
from lettucedetect.engine.kernels.int8 import MASSIVE, Codes, Int8Linear
from lettucedetect.engine.rows import Row
from lettucedetect.engine.trees import trees_of

_EVERYWHERE = 1 << 30  # A global layer's reach.


@cache
def _library() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        built, source = Path(folder, "fused.so"), Path(__file__).with_suffix(".cpp")
        flags = ["-O3", "-march=native", "-std=c++17", "-shared", "-fPIC"]
        subprocess.run(["g++", *flags, source, "-o", built], check=True)
        return ctypes.CDLL(str(built))


def _call(name: str, *arguments: Tensor | int | None) -> None:
    """Tensors go as pointers, and must be contiguous."""
    values = [value.data_ptr() if isinstance(value, Tensor) else value or 0 for value in arguments]
    _library()[name](*map(ctypes.c_long, values))


def _quantised(x: Tensor, *adapter: Tensor | None) -> Codes:
    codes = Codes(torch.empty(x.shape, dtype=torch.uint8), torch.empty(len(x)))
    _call("before", *x.shape, x, *codes, *adapter)
    return codes


class _Linear:
    """A frozen weight in int8, with its adapter if it has one."""

    def __init__(self, module: Any) -> None:
        self.weight, self.down, self.up = module.weight, None, None
        if hasattr(module, "lora_A"):
            self.down, self.up = module.lora_A["default"].weight, module.lora_B["default"].weight
            if len(self.down) != 16 or module.scaling["default"] != 1:
                raise ValueError("the fused step needs an adapter whose rank and alpha are 16")
            self.backward = Int8Linear(self.weight.T.contiguous(), None)
        self.forward = Int8Linear(self.weight, None)

    def __call__(self, x: Tensor) -> Tensor:
        return _Product.apply(x, self.down, self.up, self)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, down: Tensor | None, up: Tensor | None, layer: _Linear) -> Tensor:
        low = torch.empty(len(x), 16)
        codes = _quantised(x, None if down is None else down.T.contiguous(), low, None, None)
        y = layer.forward.unscaled(codes)
        sinks = (codes.scale > MASSIVE * codes.scale.median()).nonzero()[:, 0]
        if len(sinks):
            y[sinks], codes.scale[sinks] = nn.functional.linear(x[sinks], layer.weight), 1
        _call("after", *y.shape, y, codes.scale, None if up is None else up.T.contiguous(), low, None, None)
        context.layer = layer
        context.save_for_backward(x, low)
        return y

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        (x, low), layer, gradient = context.saved_tensors, context.layer, gradient.contiguous()
        back, of_down, of_up = (
            torch.empty_like(low),
            torch.zeros(16, x.shape[1]),
            torch.zeros(16, len(layer.up)),
        )
        codes = _quantised(gradient, layer.up, back, low, of_up)
        of_x = layer.backward.unscaled(codes)
        _call("after", *x.shape, of_x, codes.scale, layer.down, back, x, of_down)
        return of_x, of_down, of_up.T, None


class _Geglu(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor) -> Tensor:
        context.save_for_backward(x)
        output = torch.empty(len(x), x.shape[1] // 2)
        _call("geglu", *output.shape, x, None, output)
        return output

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        (x,) = context.saved_tensors
        of_x = torch.empty_like(x)
        _call("geglu", *gradient.shape, x, gradient.contiguous(), of_x)
        return of_x


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, qkv: Tensor, layout: tuple[Tensor | int, ...]) -> Tensor:
        context.layout = layout
        context.save_for_backward(qkv)
        output = torch.empty(len(qkv), qkv.shape[1] // 3)
        _call("attend", len(qkv), output.shape[1] // 64, qkv, *layout, None, output)
        return output

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        (qkv,) = context.saved_tensors
        of_qkv = torch.empty_like(qkv)
        _call(
            "attend", len(qkv), gradient.shape[1] // 64, qkv, *context.layout, gradient.contiguous(), of_qkv
        )
        return of_qkv, None


class FusedForward:
    """Takes the place of `lettucedetect.training.forward.Forward`, for a model that reads once."""

    def __init__(self, model: Any, pad_id: int, device: torch.device, precision: str) -> None:
        _library()
        self.fast = ModernBert(model.get_base_model())
        self._products: list[list[Any]] = []
        for depth, layer in enumerate(self.fast.encoder.layers):
            attention = [layer.attn.Wqkv, layer.attn.Wo]
            if depth:  # The first layer's attention is not quantised.
                attention = list(map(_Linear, attention))
            self._products.append([*attention, _Linear(layer.mlp.Wi), _Linear(layer.mlp.Wo)])

    def __call__(self, rows: list[Row]) -> Tensor:
        trees = trees_of(rows)
        nodes = [node for tree in trees for node in tree.nodes]
        numbers = {node: number for number, node in enumerate(nodes)}
        offsets = np.cumsum([0, *(len(node.ids) for node in nodes)]).tolist()
        table = torch.tensor(
            [
                [offsets[numbers[node]], len(node.ids), node.start, numbers.get(node.parent, -1)]
                for node in nodes
            ]
        )
        ends = {index: offsets[numbers[node] + 1] for tree in trees for index, node in tree.ends.items()}
        kept = [ends[index] - len(row) + at for index, row in enumerate(rows) for at in row.keep]

        hidden, rotations, _ = self.fast.embed(
            np.concatenate([node.ids for node in nodes]),
            np.concatenate([np.arange(node.start, node.stop) for node in nodes]),
        )
        layouts = {
            kind: (
                rotation.cos.contiguous(),
                torch.cat([rotation.sin, rotation.sin], -1),
                len(nodes),
                table,
                self.fast.reach[kind] or _EVERYWHERE,
            )
            for kind, rotation in rotations.items()
        }
        layers = self.fast.encoder.layers
        for layer, kind, (qkv, out, up, down) in zip(
            layers, self.fast.config.layer_types, self._products, strict=True
        ):
            attended = _Attention.apply(qkv(layer.attn_norm(hidden)), layouts[kind])
            if layer is layers[-1]:
                hidden, attended = hidden[kept], attended[kept]
            hidden = out(attended).add_(hidden)
            hidden = down(_Geglu.apply(up(layer.mlp_norm(hidden)))).add_(hidden)
        return self.fast.head(hidden)
