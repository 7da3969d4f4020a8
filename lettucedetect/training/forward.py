"""A batch's logits with gradients: by the fast forward where it fits, and in bf16 where that is faster."""

from functools import partial

import torch
from torch import Tensor

from lettucedetect import checks
from lettucedetect.engine.backends import Batch
from lettucedetect.engine.backends.choice import Wanted
from lettucedetect.engine.backends.modernbert import Gap, ModernBert
from lettucedetect.engine.backends.padded import Padded
from lettucedetect.engine.kernels.linear import Linear, linear, linear_of
from lettucedetect.engine.models import Model
from lettucedetect.engine.precision import check_precision, fastest
from lettucedetect.engine.rows import Row
from lettucedetect.training.steps import Distant


def wants_bf16(precision: str, device: torch.device) -> bool:
    check_precision(checks.one_of("precision", precision, ("auto", "fp32", "bf16")), device)
    return (fastest(device, has_int8=False) if precision == "auto" else precision) == "bf16"


class Forward:
    """The weights that learn stay in fp32. With ``bf16``, only the matrix products are rounded."""

    def __init__(self, model: Model, pad_id: int, device: torch.device, bf16: bool) -> None:
        self._model = model.get_base_model() if hasattr(model, "peft_config") else model
        self._pad_id, self._device, self._bf16 = pad_id, device, bf16
        kinds = ("attention", "embedding", "mlp", "classifier")
        is_known = Wanted(device, "fp32", None, True, "logits").tuned(self._model) is ModernBert
        is_fast = is_known and not any(getattr(self._model.config, f"{kind}_dropout") for kind in kinds)
        self.fast = ModernBert(self._model, linear=self._adapted) if is_fast else None

    def __call__(self, rows: list[Row]) -> Tensor:
        if self.fast:
            # The separator stays beside the answer, as it does after a long context.
            gaps = [Gap(row.keep.start - 1, row.gap) if isinstance(row, Distant) else None for row in rows]
            return self.fast.outputs(rows, gaps)
        with torch.autocast(self._device.type, torch.bfloat16, enabled=self._bf16):
            return Padded(self._model).run(Batch(rows, self._pad_id, self._device))

    def _adapted(self, module: Model) -> Linear:
        """A linear layer by the device's fastest route, with peft's low-rank update if it has one."""
        if isinstance(module, torch.nn.Linear):
            return _rounded(module) if self._bf16 else linear_of(module)
        if not hasattr(module, "lora_A"):
            return module
        base, scale = self._adapted(module.base_layer), module.scaling["default"]
        drop, down, up = (parts["default"] for parts in (module.lora_dropout, module.lora_A, module.lora_B))
        return lambda x: torch.addmm(base(x), down(drop(x)), up.weight.T, alpha=scale)


def _rounded(module: torch.nn.Linear) -> Linear:
    """A frozen weight is rounded once. Autocast would do that again for every batch."""
    return partial(
        _in_bf16, module.weight if module.weight.requires_grad else module.weight.bfloat16(), module.bias
    )


def _in_bf16(weight: Tensor, bias: Tensor | None, x: Tensor) -> Tensor:
    product = linear(x.bfloat16(), weight.bfloat16()).float()
    return product if bias is None else product + bias
