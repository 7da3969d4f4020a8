"""Pad, call the model once, strip. This is the only place that calls a model."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from lettucedetect import checks
from lettucedetect.engine.batching import group_by_length
from lettucedetect.engine.devices import upload
from lettucedetect.engine.rows import Row

Floats = NDArray[np.float32]

MAX_BATCH_TOKENS = 32_768
# Eager attention holds several (rows, heads, length, length) tensors. Rows longer than this are
# charged for the square: at the default budget that allows one row of 4,096 tokens, or 16 of 1,024.
_EAGER_LENGTH = 512
_OUT_OF_MEMORY = ("out of memory", "can't allocate memory", "not enough memory", "invalid buffer size")


class Batch(NamedTuple):
    """The tensors of one forward, and the rows that they were padded from."""

    input_ids: torch.Tensor
    attention_mask: torch.Tensor
    rows: Sequence[Row]


# A model is called with two tensors and nothing else, so that any spy or wrapper can stand in for it.
# The fast forward finds the lengths and kept positions here, with no need to read them off the device.
current_batch: ContextVar[Batch | None] = ContextVar("current_batch", default=None)


def pick_batch_size(batch_size: int | None, device: torch.device) -> int:
    """A GPU needs many short rows to be busy; there, `max_batch_tokens` is the limit that binds."""
    default = 256 if device.type == "cuda" else 16
    return checks.positive_int("batch_size", default if batch_size is None else batch_size)


@dataclass(frozen=True)
class Runner:
    """A model and its settings, as they stand for one call."""

    model: Any
    device: torch.device
    pad_id: int
    batch_size: int
    max_batch_tokens: int
    output: str = "logits"

    def __post_init__(self) -> None:
        checks.positive_int("batch_size", self.batch_size)
        checks.positive_int("max_batch_tokens", self.max_batch_tokens)

    def run(self, rows: Sequence[Row]) -> Iterator[tuple[int, Floats]]:
        """Yield each row's index and its output, (kept positions, width), longest row first."""
        eager = getattr(getattr(self.model, "config", None), "_attn_implementation", None) == "eager"
        max_area = self.max_batch_tokens * _EAGER_LENGTH if eager else float("inf")
        groups = group_by_length([len(row) for row in rows], self.batch_size, self.max_batch_tokens, max_area)
        # CUDA works on the next batch while the caller decodes this one.
        ahead = int(self.device.type == "cuda")
        started: deque[Callable[[], list[Floats]]] = deque()
        waiting = iter(groups)
        for group in groups:
            while len(started) <= ahead and (following := next(waiting, None)):
                started.append(self._start([rows[index] for index in following]))
            yield from zip(group, started.popleft()(), strict=True)

    @torch.inference_mode()
    def _start(self, rows: Sequence[Row]) -> Callable[[], list[Floats]]:
        """Run one batch, longest row first. Returns a function that waits for its outputs."""
        ids = np.full((len(rows), max(len(rows[0]), 1)), self.pad_id, np.int64)
        mask = np.zeros_like(ids)  # From the lengths: the pad id can occur in real text.
        for index, row in enumerate(rows):
            ids[index, : len(row)] = row.ids
            mask[index, : len(row)] = 1
        output = self._forward(Batch(upload(ids, self.device), upload(mask, self.device), rows))
        kept = output.flatten(0, 1)[upload(kept_positions(rows, ids.shape[1]), output.device)].float()
        host = kept.to("cpu", non_blocking=kept.is_cuda)
        copied = torch.cuda.current_stream(kept.device).record_event() if kept.is_cuda else None

        def finish() -> list[Floats]:
            if copied is not None:
                copied.synchronize()
            return np.split(host.numpy(), np.cumsum([len(row.keep) for row in rows[:-1]], dtype=int))

        return finish

    def _forward(self, batch: Batch) -> torch.Tensor:
        rows, length = batch.input_ids.shape
        token = current_batch.set(batch)
        try:
            result = self.model(input_ids=batch.input_ids, attention_mask=batch.attention_mask)
        except (RuntimeError, MemoryError) as error:
            known = isinstance(error, MemoryError | torch.OutOfMemoryError)
            if not known and not any(sign in str(error).lower() for sign in _OUT_OF_MEMORY):
                raise
            raise torch.OutOfMemoryError(
                f"out of memory on {self.device} with a batch of {rows} x {length} tokens: lower "
                f"batch_size (now {self.batch_size}) or max_batch_tokens (now {self.max_batch_tokens})"
                + (", or, as this row ran alone, the longest row allowed (max_length)" if rows == 1 else "")
            ) from error
        finally:
            current_batch.reset(token)
        output = result.get(self.output) if isinstance(result, dict) else getattr(result, self.output, None)
        if not isinstance(output, torch.Tensor) or output.shape[:-1] != (rows, length):
            found = tuple(output.shape) if isinstance(output, torch.Tensor) else type(output).__name__
            raise ValueError(
                f"the model must return .{self.output} of shape ({rows}, {length}, n), got {found}"
            )
        return output


def kept_positions(rows: Sequence[Row], width: int) -> NDArray[np.int64]:
    """Where the rows' kept tokens lie in a flattened batch that is padded to ``width``."""
    return np.concatenate(
        [i * width + np.arange(row.keep.start, row.keep.stop) for i, row in enumerate(rows)]
    )
