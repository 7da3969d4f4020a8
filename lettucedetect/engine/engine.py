"""Load a model, prepare it and run rows through it."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from transformers import PreTrainedModel

from lettucedetect import checks
from lettucedetect.engine import devices, loading, models, precision, turns
from lettucedetect.engine.backends import Backend, Batch, privacy_filter
from lettucedetect.engine.backends.choice import Choice, Chooser, Wanted, is_privacy_filter
from lettucedetect.engine.backends.read_once import ReadOnce
from lettucedetect.engine.batching import group_by_length
from lettucedetect.engine.rows import Floats, Row
from lettucedetect.engine.trees import shared_batches

MAX_BATCH_TOKENS = 32_768
# Eager attention holds several (rows, heads, length, length) tensors. Rows longer than this are
# charged for the square: at the default budget that allows one row of 4,096 tokens, or 16 of 1,024.
_EAGER_LENGTH = 512
_OUT_OF_MEMORY = ("out of memory", "can't allocate memory", "not enough memory", "invalid buffer size")


@dataclass(frozen=True)
class Engine:
    """A model and its settings. Make one without a model, so that a bad setting fails first, then `load`
    or `adopt` one. ``output`` names the field of the model's result that is wanted, and ``is_automatic``
    says that nobody asked for the device by name."""

    device: torch.device
    precision: str = "fp32"
    attn_implementation: str | None = None
    fast: bool = True
    batch_size: int | None = None
    max_batch_tokens: int = MAX_BATCH_TOKENS
    output: str = "logits"
    is_automatic: bool = False
    model: Any = None
    _choose: Chooser = field(default_factory=Chooser, repr=False)

    def __post_init__(self) -> None:
        if self.batch_size is not None:
            checks.positive_int("batch_size", self.batch_size)
        checks.positive_int("max_batch_tokens", self.max_batch_tokens)
        if self.attn_implementation not in (None, "sdpa", "eager"):
            raise ValueError(
                f"attn_implementation must be 'sdpa' or 'eager', got {self.attn_implementation!r}: other "
                "kernels treat padding their own way or need half precision, so batches could differ from "
                "single calls"
            )
        if self.model is None:
            precision.check_precision(self.precision, self.device)
        else:
            checks.one_of("precision", self.precision, precision.CHOICES)

    def load(self, saved: loading.Checkpoint, loader: loading.Loader, as_stored: bool = False) -> "Engine":
        """With ``as_stored``, a back end that can run on half-precision weights gets them unwidened."""
        return self._or_on_cpu(lambda engine: engine._load(saved, loader, as_stored))

    def adopt(self, model: Any) -> "Engine":
        """Settle what was left open, and prepare the model. One of transformers' own is never changed."""
        return self._or_on_cpu(lambda engine: engine._adopt(model))

    def _or_on_cpu(self, prepare: Callable[["Engine"], "Engine"]) -> "Engine":
        """A device that was chosen automatically gives way to the CPU if the model does not run on it."""
        try:
            return prepare(self)
        except RuntimeError as error:
            if self.device.type == "cpu" or not self.is_automatic:
                raise
            devices.warn_of_fallback(self.device, error)
        return prepare(replace(self, device=torch.device("cpu")))

    def _load(self, saved: loading.Checkpoint, loader: loading.Loader, as_stored: bool) -> "Engine":
        is_unwidened = as_stored and saved.model_type(loader) in (privacy_filter.MODEL_TYPE, None)
        dtype = "auto" if is_unwidened else torch.float32
        model, untrained, is_ours = saved.model(loader, self.attn_implementation, dtype)
        # Only a pooler may be missing, since no token's output goes through it.
        needed = {name for name in untrained if not name.startswith("pooler.")}
        loading.refuse_untrained(saved.name, needed, saved.advice)
        if is_ours:
            wanted = replace(self, model=model)._wanted()
            models.convert(model, self.device, wanted.attention_of(model), wanted.dtypes_of(model))
        return self._adopt(model)

    def _adopt(self, model: Any) -> "Engine":
        engine = replace(self, model=model)
        wanted, look = engine._wanted(), models.Look(model)
        if wanted.precision == "int8" and look.is_stock and not wanted.tuned(model):
            raise ValueError(
                "precision='int8' needs the fast path: ModernBERT or privacy-filter, with fast=True and "
                "without attn_implementation='eager'"
            )
        if not look.is_stock:
            _prepare_stand_in(model, wanted)
        choice = engine._choice()
        if self.device.type in devices.UNPROVEN and not look.is_watched:
            engine._compare_with_cpu()
        # A GPU needs many short rows to be busy, and so do experts.
        if choice.is_tuned and is_privacy_filter(model):
            default_rows = privacy_filter.BATCH_ROWS
        else:
            default_rows = 256 if self.device.type == "cuda" else 16
        return replace(engine, precision=wanted.precision, batch_size=int(self.batch_size or default_rows))

    @property
    def shares_readings(self) -> bool:
        """Whether rows with the same passages cost one reading of them. The stock call reads each anew."""
        return isinstance(self._choice().backend, ReadOnce)

    def as_run(self) -> tuple[Any, str]:
        """The model with its weights as they are run, and the precision that it really gets."""
        choice, asked = self._choice(), self._wanted().precision
        return choice.padded.model, "fp32" if asked == "int8" and not choice.is_tuned else asked

    def run(self, rows: Sequence[Row], pad_id: int) -> Iterator[tuple[int, Floats]]:
        """Yield each row's index and its output, (kept positions, width), longest rows first."""
        choice = self._choice()
        # CUDA works on the next batch while the caller decodes this one.
        ahead = 1 if self.device.type == "cuda" else 0
        started: deque[tuple[list[int], Callable[[], list[Floats]]]] = deque()
        for number, (indices, members) in enumerate(self._batches(choice, rows)):
            turns.current().before_batch()
            batch = Batch(members, pad_id, self.device)
            started.append((indices, self._start(choice, batch, is_first=number == 0)))
            if len(started) > ahead:
                indices, wait = started.popleft()
                yield from zip(indices, wait(), strict=True)
        for indices, wait in started:
            yield from zip(indices, wait(), strict=True)

    def _batches(self, choice: Choice, rows: Sequence[Row]) -> Iterator[tuple[list[int], list[Row]]]:
        """Each batch's rows, with their indices."""
        max_rows = self.batch_size or len(rows)
        max_tokens = int(min(self.max_batch_tokens, turns.current().max_batch_tokens))
        max_area = self.max_batch_tokens * _EAGER_LENGTH if self._holds_squares(choice) else float("inf")
        if isinstance(choice.backend, ReadOnce):
            yield from shared_batches(rows, max_rows, max_tokens, max_area)
            return
        for indices in group_by_length(list(map(len, rows)), max_rows, max_tokens, max_area):
            yield indices, [rows[index] for index in indices]

    def _holds_squares(self, choice: Choice) -> bool:
        """Whether a batch's memory grows with the square of its rows' length."""
        if choice.is_tuned and is_privacy_filter(self.model):  # Its attention is a band of our own.
            return False
        if devices.may_lack_fused_attention(self.device):
            return True
        config = getattr(choice.padded.model, "config", None)
        return not choice.is_tuned and getattr(config, "_attn_implementation", None) == "eager"

    def _wanted(self) -> Wanted:
        wanted = Wanted(self.device, self.precision, self.attn_implementation, self.fast, self.output)
        if self.precision != "auto":
            return wanted
        if not isinstance(self.model, PreTrainedModel):
            return wanted._replace(precision="fp32")
        in_int8 = wanted._replace(precision="int8")
        has_int8 = bool(in_int8.tuned(self.model)) and not models.Look(self.model).is_watched
        return wanted._replace(precision=precision.fastest(self.device, has_int8))

    def _choice(self) -> Choice:
        with devices.using(self.device):
            return self._choose(self.model, self._wanted())

    @torch.inference_mode()
    def _start(self, choice: Choice, batch: Batch, is_first: bool) -> Callable[[], list[Floats]]:
        """Run one batch. Returns a function that waits for its outputs."""
        counts = [len(row.keep) for row in batch.rows]
        with devices.using(self.device):
            kept = self._forward(choice.backend if any(counts) else choice.padded, batch)
            host = kept.float().to("cpu", non_blocking=kept.is_cuda)
            devices.after_batch(self.device)
        copied = torch.cuda.current_stream(kept.device).record_event() if kept.is_cuda else None
        asked = self._wanted().precision if is_first and not choice.is_tuned else "fp32"
        if asked == "int8" or (asked != "fp32" and kept.dtype != precision.DTYPES[asked]):
            cause = "a hook, wrapper or stand-in must see the model's own call"
            checks.warn(
                RuntimeWarning(f"precision={asked!r} was not used: {cause}, which ran in {kept.dtype}")
            )

        def finish() -> list[Floats]:
            if copied is not None:
                copied.synchronize()
            return np.split(host.numpy(), np.cumsum(counts[:-1], dtype=int))

        return finish

    def _forward(self, backend: Backend, batch: Batch) -> torch.Tensor:
        try:
            return backend.run(batch)
        except (RuntimeError, MemoryError) as error:
            known = isinstance(error, MemoryError | torch.OutOfMemoryError)
            if not known and not any(sign in str(error).lower() for sign in _OUT_OF_MEMORY):
                raise
            rows, length = len(batch.rows), max(map(len, batch.rows))
            raise torch.OutOfMemoryError(
                f"out of memory on {self.device} with a batch of {rows} x {length} tokens: lower "
                f"batch_size (now {self.batch_size}) or max_batch_tokens (now {self.max_batch_tokens})"
                + (", or, as this row ran alone, the longest row allowed (max_length)" if rows == 1 else "")
            ) from error

    def _compare_with_cpu(self) -> None:
        """Refuse a device whose kernels get one small batch wrong. The longer row spans a local window."""
        ids = np.arange(loading.usable_length(self.model, 200), dtype=np.int32) % self.model.config.vocab_size
        rows = []
        for length in len(ids), 9, 5:
            breaks = length // 4, length // 2
            rows.append(Row((ids[:length],), range(breaks[1], length), breaks))
        on_cpu = replace(self, device=torch.device("cpu"), _choose=Chooser())
        here = np.concatenate([output for _, output in self.run(rows, 0)])
        expected = np.concatenate([output for _, output in on_cpu.run(rows, 0)])
        allowed = 0.01 if self._wanted().precision == "fp32" else 0.2
        if not np.linalg.norm(here - expected) <= allowed * np.linalg.norm(expected):
            raise RuntimeError(
                f"this model's results on {self.device} differ from the CPU's; use device='cpu'"
            )


def _prepare_stand_in(model: Any, wanted: Wanted) -> None:
    """A wrapper or a spy may keep state, so it is moved in place: no view can stand in for it."""
    if hasattr(model, "to"):
        model.to(wanted.device)
    if hasattr(model, "eval"):
        model.eval()
    attention = model.config._attn_implementation if isinstance(model, PreTrainedModel) else None
    if attention and attention not in ([wanted.attention] if wanted.attention else ["sdpa", "eager"]):
        checks.warn(RuntimeWarning(f"this model is called as it is, with its {attention} attention"))


class EngineOwner:
    """Shows an engine's settings as plain attributes, which users assign and patch. Each call reads them."""

    def _take_engine(self, engine: Engine) -> None:
        self._prepared = engine
        self.model, self.device, self.precision = engine.model, engine.device, engine.precision
        self.batch_size, self.max_batch_tokens = engine.batch_size, engine.max_batch_tokens

    def _engine(self, batch_size: int | None = None) -> Engine:
        return replace(
            self._prepared,
            model=self.model,
            device=torch.device(self.device),
            precision=self.precision,
            batch_size=self.batch_size if batch_size is None else batch_size,
            max_batch_tokens=self.max_batch_tokens,
        )
