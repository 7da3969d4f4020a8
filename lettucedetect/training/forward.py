"""A batch's logits with gradients: by the fast forward where it fits, and in the precision asked for."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from lettucedetect import checks
from lettucedetect.engine.backends import Batch
from lettucedetect.engine.backends.choice import Wanted
from lettucedetect.engine.backends.modernbert import ModernBert
from lettucedetect.engine.backends.padded import Padded
from lettucedetect.engine.backends.read_once import ReadOnce
from lettucedetect.engine.kernels.linear import Linear
from lettucedetect.engine.precision import check_precision, fastest
from lettucedetect.engine.rows import Row
from lettucedetect.training.products import product_of

PRECISIONS = ("auto", "fp32", "bf16", "int8")
_DROPOUTS = ("attention_dropout", "embedding_dropout", "mlp_dropout", "classifier_dropout")


def training_precision(precision: str, device: torch.device) -> str:
    """Check the choice, and settle what "auto" means on this device."""
    check_precision(checks.one_of("precision", precision, PRECISIONS), device)
    if precision != "auto":
        return precision
    return "bf16" if fastest(device, has_int8=False) == "bf16" else "fp32"


def fast_backend(model: PreTrainedModel) -> type[ModernBert] | None:
    """The back end that can train this model. It leaves out dropout, so a model with any gets none."""
    backend = Wanted(torch.device("cpu"), "fp32", None, True, "logits").tuned(model)
    if backend not in (ModernBert, ReadOnce) or any(getattr(model.config, name) for name in _DROPOUTS):
        return None
    return ReadOnce if backend is ReadOnce else ModernBert


class Forward:
    """The weights that learn stay in fp32. ``precision`` only says how the matrix products are rounded."""

    def __init__(self, model: Any, pad_id: int, device: torch.device, precision: str) -> None:
        self._model = model.get_base_model() if hasattr(model, "peft_config") else model
        self._pad_id, self._device, self._precision = pad_id, device, precision
        backend = fast_backend(self._model)
        self.fast = backend(self._model, linear=self._adapted) if backend else None

    def __call__(self, rows: list[Row]) -> Tensor:
        if self.fast:
            return self.fast.outputs(rows)
        with torch.autocast(self._device.type, torch.bfloat16, enabled=self._precision == "bf16"):
            return Padded(self._model).run(Batch(rows, self._pad_id, self._device))

    def _adapted(self, module: Any) -> Linear:
        """A linear layer by the device's fastest route, with peft's low-rank update if it has one."""
        if isinstance(module, nn.Linear):
            # Every later layer magnifies the error of the first one's attention, so that is not quantised.
            is_first = any(module is part for part in self._model.base_model.layers[0].attn.modules())
            return product_of(module, "fp32" if is_first and self._precision == "int8" else self._precision)
        if not hasattr(module, "lora_A"):
            return module
        base, scale = self._adapted(module.base_layer), module.scaling["default"]
        drop, down, up = (parts["default"] for parts in (module.lora_dropout, module.lora_A, module.lora_B))
        return lambda x: base(x).addmm_(down(drop(x)), up.weight.T, alpha=scale)
