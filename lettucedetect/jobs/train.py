"""Train a detector on a file of labelled answers."""

import hashlib
import os
import random
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import torch
from transformers import set_seed

from lettucedetect import checks
from lettucedetect.detectors.chunking import Chunker
from lettucedetect.detectors.prompt_utils import Folder, Formatter
from lettucedetect.detectors.transformer import TransformerDetector
from lettucedetect.engine.devices import pick_device
from lettucedetect.engine.rows import encoder_for
from lettucedetect.files.answers import AnswerFile
from lettucedetect.files.streams import Source
from lettucedetect.schema import Json, RowWarning
from lettucedetect.training import steps
from lettucedetect.training.folder import ModelFolder
from lettucedetect.training.pairs import Pair, hold_out
from lettucedetect.training.synthetic import make_pairs
from lettucedetect.training.validation import validate

_MAX_LENGTH = 4096  # The detector's default, at which validation runs even if training rows are shorter.
_SHOWN = 10


@dataclass(frozen=True)
class TrainingResult:
    """The chosen threshold, the validation figures at it, and the rows on each side."""

    threshold: float
    example_f1: float
    span_f1: float
    training_rows: int
    validation_rows: int


def train_file(
    source: Source,
    output: Source,
    *,
    base: Source = "starter",
    full: bool = False,
    synthetic: int = 0,
    listings: bool = False,
    epochs: int = 3,
    learning_rate: float | None = None,
    step_tokens: int = 1000,
    validation: float = 0.15,
    seed: int = 0,
    max_length: int = _MAX_LENGTH,
    lang: str = "en",
    templates: Folder = None,
    device: str | torch.device | None = None,
    columns: Mapping[str, str | None] | None = None,
    group_by: str | None = None,
    split: str | None = None,
    encoding: str | None = None,
    resume: bool = False,
    overwrite: bool = False,
    progress: bool = False,
) -> TrainingResult:
    """`lettucedetect train`, from Python: fit ``base`` to the labels in ``source``.

    The folder ``output`` then loads as ``model_path``. ``columns`` maps roles (prompt, context, question,
    answer, labels) to column names, and the other options are the command's flags.
    """
    checks.extra("peft", "train")
    from lettucedetect.training.trainer import fit
    from lettucedetect.training.weights import Learner

    rate = (3e-5 if full else 8e-4) if learning_rate is None else learning_rate
    settings: Json = {
        "full": bool(full),
        "synthetic": checks.whole_number("synthetic", synthetic),
        "epochs": checks.positive_int("epochs", epochs),
        "learning_rate": checks.positive_number("learning_rate", rate),
        "step_tokens": checks.positive_int("step_tokens", step_tokens),
        "validation": checks.probability("validation", validation),
        "seed": checks.whole_number("seed", seed),
        "max_length": checks.positive_int("max_length", max_length),
        "lang": lang,
    }
    if validation in (0, 1):
        raise ValueError(f"validation must leave rows on both sides, got {validation!r}")
    device, formatter = pick_device(device), Formatter(lang, templates)
    if device.index:
        raise ValueError(
            f"training uses the first GPU; choose another with CUDA_VISIBLE_DEVICES, not {device}"
        )
    folder = ModelFolder(Path(output), resume, overwrite)
    settings["listings"] = bool(synthetic and listings) or folder.resumed.get("listings", False)
    roles = {**(columns or {}), "group": group_by}
    pairs = _read(AnswerFile(source, roles, split, encoding, ("source", "labels")))
    rng = random.Random(settings["seed"])
    training, held_out = hold_out(pairs, validation, rng)

    set_seed(settings["seed"])
    learner = Learner(base, full)
    if any(os.path.realpath(output) == os.path.realpath(used) for used in learner.reads):
        raise ValueError(f"{output} is the base model, which is never overwritten")
    chunker = Chunker(encoder_for(learner.tokenizer), min(max_length, learner.max_positions), formatter)
    real, too_long = steps.label(training, chunker)
    if not any(labels.any() for _, labels in real):
        raise ValueError(f"no training row with a labelled span fits in {chunker.max_length} tokens")
    if too_long:
        cause = f"left out of training, since it has more than {chunker.max_length} tokens"
        checks.warn(RowWarning(cause, [pair.row for pair in too_long]))
    made, _ = steps.label(make_pairs(training, synthetic, rng, settings["listings"]), chunker)
    plan = steps.plan(real, made, epochs, step_tokens, rng)

    run = settings | {"base": learner.digest, "input": _digest(pairs), "plan": steps.digest(plan)}
    if folder.is_finished:
        folder.check_same_run(run)
        return TrainingResult(folder.record["threshold"] or 0.5, **folder.record["validation"])
    with folder.start(run):
        fit(learner.model, plan, chunker.encoder.pad_id, folder.work, rate, int(seed), device, progress)
        stored = learner.save(folder.draft)
        # The figures come from the saved files, by the route that users take.
        length = max(max_length, _MAX_LENGTH)
        detector = TransformerDetector(folder.draft, length, device, lang, templates=templates)
        detector.progress = progress
        threshold, scores = validate(detector, held_out)
        figures: Json = scores | {"training_rows": len(real), "validation_rows": len(held_out)}
        learner.store_threshold(folder.draft, threshold)
        folder.publish({"threshold": threshold, "validation": figures, "run": run, **stored})
    return TrainingResult(threshold, **figures)


def _read(answers: AnswerFile) -> list[Pair]:
    """Every row, or one error for all the bad ones."""
    pairs, errors = [], []
    for item in answers:
        try:
            spans = [(start, end) for start, end in item.gold() if start < end]
            pairs.append(Pair(item.example(checks.MAX_CHARS), spans, item.given_group, item.row))
        except (TypeError, ValueError) as error:
            errors.append(f"{item.name}: {error}")
    if errors:
        more = [f"and {len(errors) - _SHOWN:,} more"] * (len(errors) > _SHOWN)
        raise ValueError("\n  ".join([f"cannot train on {answers.name}:", *errors[:_SHOWN], *more]))
    return pairs


def _digest(pairs: list[Pair]) -> str:
    return hashlib.sha256(ascii(pairs).encode()).hexdigest()
