"""Run the steps with transformers' Trainer, which keeps the optimiser, the schedule and the checkpoints."""

import math
import shutil
import sys
import time
from collections.abc import Sequence
from operator import itemgetter
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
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

from lettucedetect.engine.backends import Batch
from lettucedetect.engine.backends.choice import Wanted
from lettucedetect.engine.backends.modernbert import ModernBert
from lettucedetect.engine.backends.padded import Padded
from lettucedetect.engine.kernels.lanes import map_pieces
from lettucedetect.engine.kernels.linear import Linear, linear_of
from lettucedetect.engine.models import Model
from lettucedetect.schema import Json
from lettucedetect.training.steps import Step, size

_CLASS_WEIGHTS = (1.0, 2.0)  # Unsupported tokens are the rare ones.
_SAVE_SECONDS = 120
_COMPLETE = "complete"  # A kill can tear a checkpoint at any of its files.


def fit(
    model: Model,
    steps: Sequence[Step],
    pad_id: int,
    folder: Path,
    rate: float,
    seed: int,
    device: torch.device,
    progress: bool,
) -> None:
    """Train in place, from the last whole checkpoint in ``folder`` if there is one."""
    arguments = _OneDevice(
        str(folder),
        per_device_train_batch_size=1,
        num_train_epochs=1,
        train_sampling_strategy="sequential",
        learning_rate=rate,
        warmup_steps=math.ceil(0.03 * len(steps)),
        adam_beta2=0.98,
        seed=seed,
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
        trainer.pad_id = pad_id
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
    pad_id: int

    def training_step(self, model: Model, inputs: Json, num_items_in_batch: object = None) -> Tensor:
        step: Step = inputs["step"]
        inner = model.get_base_model() if hasattr(model, "peft_config") else model
        device = self.args.device
        fast = ModernBert(inner, linear=_adapted) if _is_fast(inner, device) else None
        model.train()

        def work(piece: list[int]) -> Tensor:
            batch = step[piece[0]]
            rows = [row for row, _ in batch]
            logits = fast.outputs(rows) if fast else Padded(inner).run(Batch(rows, self.pad_id, device))
            labels = torch.from_numpy(np.concatenate([labels for _, labels in batch])).to(logits.device)
            loss = F.cross_entropy(logits, labels, logits.new_tensor(_CLASS_WEIGHTS)) / len(step)
            loss.backward()
            return loss.detach()

        if fast and device.type == "cpu":
            losses = [loss for _, loss in map_pieces(work, list(map(size, step)), 1)]
        else:
            losses = [work([at]) for at in range(len(step))]
        loss = torch.stack(losses).sum()
        if not loss.isfinite():
            raise RuntimeError(f"training diverged at step {self.state.global_step}; lower the learning rate")
        return loss


def _is_fast(model: Model, device: torch.device) -> bool:
    kinds = ("attention", "embedding", "mlp", "classifier")
    is_known = Wanted(device, "fp32", None, True, "logits").tuned(model) is ModernBert
    return is_known and not any(getattr(model.config, f"{kind}_dropout") for kind in kinds)


def _adapted(module: Model) -> Linear:
    """A linear layer by the device's fastest route, with peft's low-rank update if it has one."""
    if isinstance(module, torch.nn.Linear):
        return linear_of(module)
    if not hasattr(module, "lora_A"):
        return module
    base, scale = linear_of(module.base_layer), module.scaling["default"]
    drop, down, up = (parts["default"] for parts in (module.lora_dropout, module.lora_A, module.lora_B))
    return lambda x: base(x) + up(down(drop(x))) * scale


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
        logs: Json | None = None,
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
