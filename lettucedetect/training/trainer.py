"""Run the steps with transformers' Trainer, which keeps the optimiser, the schedule and the checkpoints."""

import math
import shutil
import sys
import time
from collections.abc import Sequence
from operator import itemgetter
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from tqdm.auto import tqdm
from transformers import (
    PrinterCallback,
    Trainer,
    TrainerCallback,
    TrainerControl,
    TrainerState,
    TrainingArguments,
)

from lettucedetect.engine.kernels.lanes import map_pieces
from lettucedetect.engine.models import reads_once
from lettucedetect.training.forward import Forward
from lettucedetect.training.loss import summed_loss
from lettucedetect.training.settings import Settings
from lettucedetect.training.steps import Step, size

_SAVE_SECONDS = 120
_COMPLETE = "complete"  # A kill can tear a checkpoint at any of its files.


def fit(
    model: torch.nn.Module,
    steps: Sequence[Step],
    pad_id: int,
    folder: Path,
    settings: Settings,
    device: torch.device,
    precision: str,
    progress: bool,
) -> None:
    """Train in place, from the last whole checkpoint in ``folder`` if there is one."""
    arguments = _OneDevice(
        str(folder),
        per_device_train_batch_size=1,
        num_train_epochs=1,
        train_sampling_strategy="sequential",
        learning_rate=settings.learning_rate,
        warmup_steps=math.ceil(0.03 * len(steps)),
        adam_beta2=0.98,
        seed=settings.seed,
        use_cpu=device.type == "cpu",
        save_strategy="no",
        logging_steps=20,
        disable_tqdm=True,
        report_to="none",
        remove_unused_columns=False,
        dataloader_pin_memory=False,
        label_names=[],
    )
    saved = [mark.parent for mark in folder.glob(f"checkpoint-*/{_COMPLETE}")]
    last = max(saved, key=_number, default=None)
    done = _number(last) if last else 0
    pace = {"smoothing": 0, "mininterval": 0.1 if sys.stderr.isatty() else 60, "maxinterval": 120}
    with tqdm(total=len(steps), initial=done, unit="step", disable=not progress, **pace) as bar:
        trainer = _StepTrainer(model, arguments, itemgetter(0), [{"step": step} for step in steps])
        trainer.forward = Forward(model, pad_id, trainer.args.device, precision)
        trainer.remove_callback(PrinterCallback)
        trainer.add_callback(_Watcher(bar))
        trainer.train(str(last) if last else None)


def _number(checkpoint: Path) -> int:
    return int(checkpoint.name.rpartition("-")[2])


class _OneDevice(TrainingArguments):
    @property
    def n_gpu(self) -> int:
        """Trainer would otherwise deal each step out over every GPU."""
        return min(super().n_gpu, 1)


class _StepTrainer(Trainer):
    forward: Forward

    def training_step(
        self, model: torch.nn.Module, inputs: dict[str, Any], num_items_in_batch: object = None
    ) -> Tensor:
        step: Step = inputs["step"]
        sizes = [size(batch, reads_once(model)) for batch in step]
        model.train()

        def work(piece: list[int]) -> Tensor:
            batch = step[piece[0]]
            loss = summed_loss(self.forward([row for row, _ in batch]), batch) / sum(sizes)
            loss.backward()
            return loss.detach()

        if self.forward.fast and self.args.device.type == "cpu":
            losses = [loss for _, loss in map_pieces(work, sizes, 1)]
        else:
            losses = [work([at]) for at in range(len(step))]
        loss = torch.stack(losses).sum()
        if not loss.isfinite():
            raise RuntimeError(f"training diverged at step {self.state.global_step}; lower the learning rate")
        return loss


class _Watcher(TrainerCallback):
    """Shows progress, and asks for a checkpoint by the clock, since a step can take any time."""

    def __init__(self, bar: tqdm) -> None:
        self.bar, self.saved_at = bar, -math.inf

    def on_step_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object
    ) -> None:
        self.bar.update()
        is_last = state.global_step == state.max_steps
        control.should_save = is_last or time.monotonic() - self.saved_at > _SAVE_SECONDS

    def on_log(
        self,
        args: TrainingArguments,
        state: TrainerState,
        control: TrainerControl,
        logs: dict[str, Any] | None = None,
        **_: object,
    ) -> None:
        if logs and "loss" in logs:
            self.bar.set_postfix(loss=f"{logs['loss']:.3f}", refresh=False)

    def on_save(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object
    ) -> None:
        newest = Path(str(args.output_dir), f"checkpoint-{state.global_step}")
        (newest / _COMPLETE).touch()
        for older in set(newest.parent.glob("checkpoint-*")) - {newest}:
            shutil.rmtree(older)
        self.saved_at = time.monotonic()
