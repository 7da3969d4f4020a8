"""Train a detector on a file of labelled answers."""

import os
import random
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from transformers import set_seed

from lettucedetect import checks
from lettucedetect.detectors.chunking import Chunker
from lettucedetect.detectors.prompt_utils import Folder, Formatter
from lettucedetect.detectors.transformer import TransformerDetector
from lettucedetect.engine.devices import pick_device
from lettucedetect.engine.rows import encoder_for
from lettucedetect.files.labelling import open_labelled
from lettucedetect.files.streams import Source
from lettucedetect.training import steps
from lettucedetect.training.folder import ModelFolder
from lettucedetect.training.material import Reading, course_for, digest_of, read_pairs
from lettucedetect.training.pairs import hold_out
from lettucedetect.training.settings import Settings, checked_weights, default_rate
from lettucedetect.training.validation import Scores, validate
from lettucedetect.wording import option

_MAX_LENGTH = 4096  # The detector's default, at which validation runs even if training rows are shorter.


@dataclass(frozen=True)
class TrainingResult:
    """The chosen threshold, the validation figures at it, and the rows on each side.

    Attributes:
        span_f1: It is None if only whole answers were judged.
        held_out: What ``evaluate --json`` gives, with intervals, and with each file under ``groups``.
        gain: The base and the new model on those rows, as the ``accuracy`` of a comparison with labels.
            It is None if the base is no detector.
        unlabelled_rows: The rows that were left out because ``labels`` has none for them.
        failed_rows: Those that were left out because the judge failed on them.
    """

    threshold: float
    example_f1: float
    span_f1: float | None
    training_rows: int
    validation_rows: int
    held_out: dict[str, Any] = field(default_factory=dict, hash=False, repr=False)
    gain: dict[str, Any] | None = field(default=None, hash=False, repr=False)
    unlabelled_rows: int = 0
    failed_rows: int = 0


def train_file(
    source: Source | Sequence[Source],
    output: Source,
    *,
    labels: Source | Sequence[Source] | None = None,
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
    """Fit a detector to the labels in one file or several, as `lettucedetect train` does.

    Args:
        source: A file of labelled answers, or a list of them.
        output: The folder to write. It then loads as ``model_path``. One that holds other files is refused.
        labels: A review's file or a judge's results, in place of the labels column. A list has one for
            each of the first sources.
        weights: How many times an epoch each file is read, so 0.1 is a random tenth of it. A file of weight 0
            is wholly held out.
        base: A plain encoder or a detector, by id or folder. An adapter folder's adapter is trained further.
        full: Train every weight. Otherwise it trains the classifier, and a rank-16 adapter on all but about
            the lowest quarter of the layers.
        read_once: Teach a ModernBERT base to read its passages once, which takes many rows. A base that
            already does keeps doing so.
        synthetic: How many generated pairs to add. Each is seen once.
        listings: Make some of those pairs about made-up business listings.
        epochs: Passes over the files' rows.
        learning_rate: Its peak, after 3% of the steps, from which it falls to 0. By default 2e-4 from a
            detector, 8e-4 from a plain encoder, and 3e-5 with ``full``.
        step_tokens: About how many tokens make one update. That is two batches, or one longer row.
        validation: The share of each file's rows to hold out. It can be 0 if a file has weight 0.
        seed: Decides the split, the generated pairs, the order and the first weights.
        max_length: A training row with more tokens is left out, with a warning, since a cut could take its
            evidence.
        lang: The language of the templates. Use the same one, and the same ``templates``, when you score.
        templates: A folder of your own templates.
        device: By default CUDA, else MPS, else the CPU.
        precision: How the products are rounded: ``"fp32"``, ``"bf16"``, ``"int8"`` for an adapter on a CPU
            with VNNI, or ``"auto"`` for bf16 where the device has it. The weights that learn are not rounded.
        columns: Maps roles (prompt, context, question, answer, labels) to column names.
        group_by: The column that tells sources apart. Then only that column, within a file, and identical
            evidence keep rows together.
        split: The split to read, where the input has several.
        encoding: The encoding of text files.
        resume: Go on with a stopped run, whose checkpoint is in the subfolder ``unfinished``.
        overwrite: Replace a model or a stopped run in ``output``. The last model stays until the new one is
            ready.
        progress: Show a bar.

    Returns:
        The chosen threshold, the figures on the held-out rows, and the gain over the base.
    """
    checks.extra("peft", "train")
    from lettucedetect.training.forward import training_precision
    from lettucedetect.training.trainer import fit
    from lettucedetect.training.weights import learner_for

    sources = _as_list(source)
    settings = Settings(
        full=bool(full),
        synthetic=synthetic,
        epochs=epochs,
        learning_rate=default_rate(full, is_detector=False) if learning_rate is None else learning_rate,
        step_tokens=step_tokens,
        validation=validation,
        seed=seed,
        max_length=max_length,
        lang=lang,
        weights=checked_weights(weights, len(sources)),
        listings=bool(synthetic and listings),
        read_once=bool(read_once),
        starter=base == "starter",
    )
    Formatter(lang, templates)  # A bad language or folder fails before the slow part.
    device = _training_device(device)
    precision = training_precision(precision, device)
    folder = ModelFolder(Path(output), resume, overwrite)
    folder.carry_over(settings)

    readings = _read_files(sources, labels, {**(columns or {}), "group": group_by}, split, encoding)
    files = {name: reading.pairs for name, reading in readings.items()}
    rng = random.Random(settings.seed)
    shares = [settings.validation if weight else 1 for weight in settings.weights]
    training, held_out = hold_out(list(files.values()), shares, rng)

    set_seed(settings.seed)
    learner = learner_for(base, settings, precision, is_resumed=bool(folder.resumed))
    if any(os.path.realpath(output) == os.path.realpath(used) for used in learner.reads):
        raise ValueError(f"{output} is the base model, which is never overwritten")
    if learning_rate is None:  # A stopped run keeps its rate, whatever the default is today.
        settings.learning_rate = folder.resumed.get("learning_rate", default_rate(full, learner.is_detector))
    # A release may bring another starter. A run from the last one goes on, with its own copy of that.
    start = folder.resumed["base"] if folder.resumed and settings.starter else learner.digest
    if settings.contrasts:  # A further stage holds out the same sources, but draws other rows and pairs.
        rng.seed(f"{seed} {start}")
    formatter = Formatter(lang, templates, settings.read_once)
    chunker = Chunker(encoder_for(learner.tokenizer), min(max_length, learner.max_positions), formatter)
    course = course_for(dict(zip(files, training, strict=True)), chunker, settings, rng)

    run = asdict(settings) | {"base": start, "input": digest_of(files), "plan": steps.digest(course.steps)}
    if folder.is_finished:
        folder.check_same_run(run)
        return TrainingResult(folder.record["threshold"] or 0.5, **folder.record["validation"])
    with folder.start(run):
        fit(
            learner.model,
            course.steps,
            chunker.encoder.pad_id,
            folder.work,
            settings,
            device,
            precision,
            progress,
        )
        record = learner.save(folder.draft)
        folder.describe(record)

        def scores_of(model: Source) -> Scores:
            """The figures come from the saved files, by the route that users take."""
            detector = TransformerDetector(
                model,
                max(max_length, _MAX_LENGTH),
                device,
                lang,
                templates=templates,
                precision="int8" if precision == "int8" else "fp32",
                progress=progress,
            )
            return Scores(detector, dict(zip(files, held_out, strict=True)))

        has_base = learner.is_detector and start == learner.digest
        threshold, measured, gain = validate(scores_of(folder.draft), scores_of(base) if has_base else None)
        figures: dict[str, Any] = {
            "example_f1": measured["example"]["f1"],
            "span_f1": measured["span"]["f1"],
            "training_rows": course.rows,
            "validation_rows": measured["rows"],
            "held_out": measured,
            "gain": gain,
            "unlabelled_rows": sum(reading.unlabelled for reading in readings.values()),
            "failed_rows": sum(reading.failed for reading in readings.values()),
        }
        folder.publish({"threshold": threshold, "validation": figures, "run": run, **record})
    return TrainingResult(threshold, **figures)


def label_files(sources: Sequence[Source], labels: Source | Sequence[Source] | None) -> list[Source | None]:
    """Each source's file of labels, or None where it has a labels column."""
    files = [] if labels is None else _as_list(labels)
    if len(files) > len(sources):
        counts = f"got {len(files)} for {len(sources)}"
        raise ValueError(f"{option('labels=...')} takes at most one file for each input, {counts}")
    return [*files, *[None] * (len(sources) - len(files))]


def _as_list(files: Source | Sequence[Source]) -> list[Source]:
    return [files] if isinstance(files, str | os.PathLike) else list(files)


def _training_device(asked: str | torch.device | None) -> torch.device:
    device = pick_device(asked)
    if device.index:
        raise ValueError(
            f"training uses the first GPU; choose another with CUDA_VISIBLE_DEVICES, not {device}"
        )
    return device


def _read_files(
    sources: Sequence[Source],
    labels: Source | Sequence[Source] | None,
    roles: Mapping[str, str | None],
    split: str | None,
    encoding: str | None,
) -> dict[str, Reading]:
    """Each file's pairs, by its name. All files are opened before any is read, so a bad name fails first."""
    opened = [
        open_labelled(source, label_file, roles, split, encoding)
        for source, label_file in zip(sources, label_files(sources, labels), strict=True)
    ]
    files = {answers.name: read_pairs(answers) for answers in opened}
    if len(files) < len(sources):
        raise ValueError("a file is given twice; give it once, with a higher weight")
    return files
