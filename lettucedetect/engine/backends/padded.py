"""The stock call: any model, wrapper or spy gets two padded tensors, once for each batch."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lettucedetect.engine.backends import Batch
from lettucedetect.engine.devices import upload
from lettucedetect.engine.models import reads_once
from lettucedetect.engine.rows import kept_positions


@dataclass(frozen=True)
class Padded:
    """``output`` names the field of the model's result that is wanted."""

    model: Any
    output: str = "logits"

    def run(self, batch: Batch) -> Tensor:
        ids, mask = batch.padded()
        if reads_once(self.model):
            result = self.model(input_ids=ids, attention_mask=part_masks(self.model, batch))
        else:
            result = self.model(input_ids=ids, attention_mask=mask)
        output = result.get(self.output) if isinstance(result, dict) else getattr(result, self.output, None)
        if not isinstance(output, Tensor) or output.shape[:-1] != ids.shape:
            found = tuple(output.shape) if isinstance(output, Tensor) else type(output).__name__
            rows, length = ids.shape
            raise ValueError(
                f"the model must return .{self.output} of shape ({rows}, {length}, n), got {found}"
            )
        return output.flatten(0, 1)[upload(kept_positions(batch.rows, ids.shape[1]), output.device)]


def part_masks(model: Any, batch: Batch) -> dict[str, Tensor]:
    """For each kind of layer, an additive mask (rows, 1, length, length) that hides every later part."""
    positions = np.arange(batch.width)
    # The padding is one more part, so no real token sees it.
    numbers = [np.searchsorted([*row.breaks, len(row)], positions, side="right") for row in batch.rows]
    parts, places = upload(np.stack(numbers), batch.device), upload(positions, batch.device)
    is_later = parts[:, None, None, :] > parts[:, None, :, None]
    is_far = (places[:, None] - places).abs() > model.config.local_attention // 2
    dtype = getattr(model, "dtype", torch.float32)
    zero = torch.zeros((), dtype=dtype, device=batch.device)
    return {
        "full_attention": zero.masked_fill(is_later, torch.finfo(dtype).min),
        "sliding_attention": zero.masked_fill(is_later | is_far, torch.finfo(dtype).min),
    }
