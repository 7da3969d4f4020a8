"""The best rate of plain matrix products that the device gives, for each precision."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from lettucedetect.engine.kernels import cpu
from lettucedetect.engine.kernels.int8 import Int8Linear
from lettucedetect.engine.kernels.lanes import for_each
from lettucedetect.engine.kernels.linear import onednn_product
from lettucedetect.engine.precision import DTYPES


def routes(weight: Tensor, precision: str, tokens: int) -> dict[str, Callable[[], Any]]:
    """Each way to this product, in torch or our kernels. Inputs are ready, and int8 ones quantised."""
    weight = weight.to(DTYPES[precision])
    x = torch.randn(tokens, weight.shape[1]).to(weight)
    if precision == "int8":
        layer = Int8Linear(weight, None)
        ways = {"oneDNN": partial(layer.unscaled, layer.quantise(x))}
        if cpu.has_compiler("avx512_vnni") and not (weight.shape[0] % 64 or weight.shape[1] % 64):
            from compiled_ceiling import compiled_route

            ways["compiled"] = compiled_route(weight, tokens)
        return ways
    ways = {"default": partial(F.linear, x, weight)}
    if weight.is_cpu and precision == "fp32" and torch.backends.mkldnn.is_available():
        packed = torch.ops.mkldnn._reorder_linear_weight(weight, tokens)
        ways["oneDNN"] = partial(onednn_product, x, weight)
        ways["oneDNN, packed"] = partial(torch.ops.mkldnn._linear_pointwise, x, packed, None, "none", [], "")
        if torch.backends.mkl.is_available():
            packed = torch.ops.mkl._mkl_reorder_linear_weight(weight, tokens)
            ways["MKL, packed"] = partial(torch.ops.mkl._mkl_linear, x, packed, weight, None, tokens)
    return ways


@torch.inference_mode()
def best_rate(weights: Sequence[Tensor], precision: str) -> float:
    """In operations a second, over all routes, with the cores sharing each product or taking one each."""
    device, best = weights[0].device, 0.0
    tokens = 1024 if device.type == "cpu" else 32_768
    layers = [routes(weight, precision, tokens) for weight in weights]
    for name in layers[0]:

        def work(_: int, name: str = name) -> None:
            [layer[name]() for layer in layers][-1][0, 0].item()

        for lanes in [1, torch.get_num_threads()] * 4:
            began = time.perf_counter()
            for_each(work, [1] * lanes, device)
            seconds = time.perf_counter() - began
            best = max(best, 2 * tokens * lanes * sum(weight.numel() for weight in weights) / seconds)
    return best
