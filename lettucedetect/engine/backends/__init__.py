"""A back end turns one batch into outputs. The engine calls it, and training does for gradients."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from lettucedetect.engine.devices import upload
from lettucedetect.engine.kernels.lanes import map_pieces
from lettucedetect.engine.rows import Row

# Short rows are packed to this size on a CPU: enough for full-speed matrix products, and still in cache.
PIECE_TOKENS = 1024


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


def outputs_in_pieces(outputs: Callable[[list[Row]], Tensor], rows: Sequence[Row]) -> Tensor:
    """What ``outputs(rows)`` gives, from pieces of the rows that are spread over the CPU's cores."""
    pieces = map_pieces(lambda piece: outputs([rows[at] for at in piece]), list(map(len, rows)), PIECE_TOKENS)
    by_row: dict[int, Tensor] = {}
    for piece, output in pieces:
        by_row.update(zip(piece, output.split([len(rows[at].keep) for at in piece]), strict=True))
    return torch.cat([by_row[at] for at in range(len(rows))])
