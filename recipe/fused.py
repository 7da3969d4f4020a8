"""The starter's int8 training step, with its products and all that lies between them fused in C++.

It does the arithmetic of `train --precision int8` in less time, with 7-bit inputs where there is no VNNI.
It needs g++ and AVX2, and it knows only ModernBERT's heads of 64 and adapters of rank 16, so it is no part
of the package.
"""

import ctypes
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lettucedetect.engine.backends.modernbert import ModernBert
from lettucedetect.engine.compiled.products import Weights, packed
from lettucedetect.engine.kernels.int8 import MASSIVE, Codes
from lettucedetect.engine.kernels.linear import linear, linear_of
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
    getattr(_library(), name)(*map(ctypes.c_long, values))


def _quantised(x: Tensor, *adapter: Tensor | None) -> Codes:
    codes = Codes(torch.empty(len(x) + 5, x.shape[1], dtype=torch.uint8), torch.empty(len(x)))
    _call("quantise", *x.shape, x, *codes, *adapter)
    return codes


def _multiplied(codes: Codes, weights: Weights, low: Tensor, factor: Tensor | None) -> Tensor:
    y = torch.empty(len(codes.scale), weights.scales.size)
    steps = codes.values.shape[1] // 4
    _call("multiply", *y.shape, steps, *codes, *(array.ctypes.data for array in weights), y, low, factor)
    return y


class _Linear:
    """A frozen weight in int8, with its adapter if it has one. Only the MLP's output meets the sinks."""

    def __init__(self, module: Any, meets_sinks: bool = False) -> None:
        self.weight, self.meets_sinks, self.down, self.up = module.weight, meets_sinks, None, None
        if hasattr(module, "lora_A"):
            self.down, self.up = module.lora_A["default"].weight, module.lora_B["default"].weight
            if len(self.down) != 16 or module.scaling["default"] != 1:
                raise ValueError("the fused step needs an adapter whose rank and alpha are 16")
            self.backward = packed(self.weight.T.contiguous(), torch.int8)
        self.forward = packed(self.weight, torch.int8)

    def __call__(self, x: Tensor) -> Tensor:
        return _Product.apply(x, self.down, self.up, self)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, down: Tensor | None, up: Tensor | None, layer: _Linear) -> Tensor:
        low = torch.empty(len(x), 16)
        codes = _quantised(x, None if down is None else down.T.contiguous(), low, None, None)
        y = _multiplied(codes, layer.forward, low, None if up is None else up.T.contiguous())
        if layer.meets_sinks and len(sinks := (codes.scale > MASSIVE * codes.scale.median()).nonzero()[:, 0]):
            y[sinks] = linear(x[sinks], layer.weight, None)
            if up is not None:
                y[sinks] += low[sinks] @ up.T
        context.layer = layer
        context.save_for_backward(x, low)
        return y

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        (x, low), layer, gradient = context.saved_tensors, context.layer, gradient.contiguous()
        back, of_down, of_up = (
            torch.empty_like(low),
            torch.zeros_like(layer.down),
            torch.zeros(16, len(layer.up)),
        )
        codes = _quantised(gradient, layer.up, back, low, of_up)
        _call("accumulate", *x.shape, back, x, of_down)
        return _multiplied(codes, layer.backward, back, layer.down), of_down, of_up.T, None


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
            kind = _Linear if depth else linear_of  # The first layer's attention is not quantised.
            attention = kind(layer.attn.Wqkv), kind(layer.attn.Wo)
            self._products.append(
                [*attention, _Linear(layer.mlp.Wi), _Linear(layer.mlp.Wo, meets_sinks=True)]
            )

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
