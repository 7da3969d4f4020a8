"""A back end turns one batch into outputs. The engine calls it, and training does for gradients."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from lettucedetect.engine.devices import upload
from lettucedetect.engine.rows import Row


class Batch(NamedTuple):
    """Rows that run together. Only a back end that wants padded tensors pays for them."""

    rows: Sequence[Row]
    pad_id: int
    device: torch.device

    @property
    def width(self) -> int:
        """The padded length. On MPS, SDPA misreads the layout that models give it for 8 queries or fewer."""
        return max(9 if self.device.type == "mps" else 1, *map(len, self.rows))

    def padded(self) -> tuple[Tensor, Tensor]:
        """The right-padded ids and their mask."""
        ids = np.full((len(self.rows), self.width), self.pad_id, np.int64)
        mask = np.zeros_like(ids)  # From the lengths: the pad id can occur in real text.
        for index, row in enumerate(self.rows):
            ids[index, : len(row)] = row.ids
            mask[index, : len(row)] = 1
        return upload(ids, self.device), upload(mask, self.device)


class Backend(Protocol):
    def run(self, batch: Batch) -> Tensor:
        """The kept tokens' outputs, end to end: (kept tokens, width)."""
