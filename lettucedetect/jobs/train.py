"""Train a detector on a file of labelled answers."""

import os
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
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
from lettucedetect.schema import Json
from lettucedetect.training import steps
from lettucedetect.training.folder import ModelFolder
from lettucedetect.training.given import checked_weights, digest_of, labelled, pairs_in
from lettucedetect.training.pairs import hold_out
from lettucedetect.training.synthetic import make_pairs
from lettucedetect.training.validation import validate

_MAX_LENGTH = 4096  # The detector's default, at which validation runs even if training rows are shorter.
_SHORT_PASSAGES = 300


@dataclass(frozen=True)
class TrainingResult:
    """The chosen threshold, the validation figures at it, and the rows on each side.

    ``span_f1`` is None if only whole answers were judged. ``held_out`` is what ``evaluate --json`` gives,
    with intervals, and with each file under ``groups``.
    """

    threshold: float
    example_f1: float
    span_f1: float | None
    training_rows: int
    validation_rows: int
    held_out: Json = field(default_factory=dict, hash=False, repr=False)


def train_file(
    source: Source | Sequence[Source],
    output: Source,
    *,
    weights: Sequence[float] | None = None,
    base: Source = "starter",
    full: bool = False,
    read_once: bool = False,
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
    precision: str = "auto",
    columns: Mapping[str, str | None] | None = None,
    group_by: str | None = None,
    split: str | None = None,
    encoding: str | None = None,
    resume: bool = False,
    overwrite: bool = False,
    progress: bool = False,
) -> TrainingResult:
    """`lettucedetect train`, from Python: fit ``base`` to the labels in one file or several.

    The folder ``output`` then loads as ``model_path``. ``columns`` maps roles (prompt, context, question,
    answer, labels) to column names, and the other options are the command's flags.
    """
    checks.extra("peft", "train")
    from lettucedetect.training.forward import training_precision
    from lettucedetect.training.trainer import fit
    from lettucedetect.training.weights import Learner

    sources = [source] if isinstance(source, str | os.PathLike) else list(source)
    weights = checked_weights(weights, len(sources))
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
        "weights": weights,
    }
    if validation == 1 or (validation == 0 and all(weights)):
        raise ValueError(f"validation must leave rows on both sides, got {validation!r}")
    device = pick_device(device)
    Formatter(lang, templates)  # A bad language or folder fails before the slow part.
    if device.index:
        raise ValueError(
            f"training uses the first GPU; choose another with CUDA_VISIBLE_DEVICES, not {device}"
        )
    precision = training_precision(precision, device)
    folder = ModelFolder(Path(output), resume, overwrite)
    settings["listings"] = bool(synthetic and listings) or folder.resumed.get("listings", False)
    settings["contrasts"] = folder.resumed.get("contrasts", True)
    roles = {**(columns or {}), "group": group_by}
    opened = [AnswerFile(own, roles, split, encoding, ("source", "labels")) for own in sources]
    files = {answers.name: pairs_in(answers) for answers in opened}
    if len(files) < len(sources):
        raise ValueError("a file is given twice; give it once, with a higher weight")
    rng = random.Random(settings["seed"])
    training, held_out = hold_out(list(files.values()), [validation if own else 1 for own in weights], rng)

    set_seed(settings["seed"])
    # A release may bring another starter. A run from the last one goes on, with its own copy of that.
    settings["starter"] = base == "starter" and folder.resumed.get("starter", True)
    resumes_starter = settings["starter"] and bool(folder.resumed)
    if resumes_starter:
        learner = Learner(base, full, read_once or folder.resumed["read_once"], folder.resumed["rules"])
    else:
        learner = Learner(base, full, read_once or None)
    settings |= {"read_once": learner.read_once, "rules": learner.rules}
    if precision == "int8" and (full or not learner.is_fast):
        raise ValueError("precision='int8' trains only an adapter, on a ModernBERT without dropout")
    formatter = Formatter(lang, templates, learner.read_once)
    if any(os.path.realpath(output) == os.path.realpath(used) for used in learner.reads):
        raise ValueError(f"{output} is the base model, which is never overwritten")
    chunker = Chunker(encoder_for(learner.tokenizer), min(max_length, learner.max_positions), formatter)
    if folder.resumed and base != "starter":
        folder.resumed["starter"] = False  # The base's digest tells whether it is the same.
    start = folder.resumed["base"] if resumes_starter else learner.digest
    if settings["contrasts"]:  # A further stage holds out the same sources, but draws other rows and pairs.
        rng.seed(f"{seed} {start}")
    real = [
        labelled(name if len(files) > 1 else "", own, chunker)
        for name, own in zip(files, training, strict=True)
    ]
    if not any(labels.any() for units in real for ((_, labels),) in units):
        raise ValueError(f"no training row with a labelled span fits in {chunker.max_length} tokens")
    material = [pair for pairs in training for pair in pairs]
    made = make_pairs(material, synthetic, rng, settings["listings"], settings["contrasts"])
    short = steps.label(made, chunker)[0]
    if settings["contrasts"]:
        short = steps.distanced(short, rng)
    if learner.read_once:
        real = [steps.distanced(steps.packed(units), rng, _SHORT_PASSAGES) for units in real]
    plan = steps.plan(
        list(zip(real, weights, strict=True)), short, epochs, step_tokens, rng, learner.read_once
    )

    pairs = [pair for own in files.values() for pair in own]
    run = settings | {"base": start, "input": digest_of(pairs), "plan": steps.digest(plan)}
    if folder.is_finished:
        folder.check_same_run(run)
        return TrainingResult(folder.record["threshold"] or 0.5, **folder.record["validation"])
    with folder.start(run):
        fit(
            learner.model,
            plan,
            chunker.encoder.pad_id,
            folder.work,
            rate,
            int(seed),
            device,
            precision,
            progress,
        )
        stored = learner.save(folder.draft)
        folder.describe(stored)
        # The figures come from the saved files, by the route that users take.
        length = max(max_length, _MAX_LENGTH)
        detector = TransformerDetector(
            folder.draft,
            length,
            device,
            lang,
            templates=templates,
            precision="int8" if precision == "int8" else "fp32",
            progress=progress,
        )
        threshold, found = validate(
            detector, {name: own for name, own in zip(files, held_out, strict=True) if own}
        )
        drawn = {id(row) for step in plan for batch in step for row in batch}
        figures: Json = {
            "example_f1": found["example"]["f1"],
            "span_f1": found["span"]["f1"],
            "training_rows": sum(id(row) in drawn for units in real for unit in units for row in unit),
            "validation_rows": found["rows"],
            "held_out": found,
        }
        folder.publish({"threshold": threshold, "validation": figures, "run": run, **stored})
    return TrainingResult(threshold, **figures)
