"""The stock call: any model, wrapper or spy gets two padded tensors, once for each batch."""

from dataclasses import dataclass

from torch import Tensor

from lettucedetect.engine.backends import Batch
from lettucedetect.engine.devices import upload
from lettucedetect.engine.models import Model
from lettucedetect.engine.rows import kept_positions


@dataclass(frozen=True)
class Padded:
    """``output`` names the field of the model's result that is wanted."""

    model: Model
    output: str = "logits"

    def run(self, batch: Batch) -> Tensor:
        ids, mask = batch.padded()
        result = self.model(input_ids=ids, attention_mask=mask)
        output = result.get(self.output) if isinstance(result, dict) else getattr(result, self.output, None)
        if not isinstance(output, Tensor) or output.shape[:-1] != ids.shape:
            found = tuple(output.shape) if isinstance(output, Tensor) else type(output).__name__
            rows, length = ids.shape
            raise ValueError(
                f"the model must return .{self.output} of shape ({rows}, {length}, n), got {found}"
            )
        return output.flatten(0, 1)[upload(kept_positions(batch.rows, ids.shape[1]), output.device)]
