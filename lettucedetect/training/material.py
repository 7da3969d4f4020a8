"""What a run learns from: the user's labelled files and the synthetic pairs, laid out as steps."""

import hashlib
import random
from collections.abc import Mapping
from typing import NamedTuple

from lettucedetect import checks
from lettucedetect.detectors.chunking import Chunker
from lettucedetect.files.answers import AnswerFile
from lettucedetect.schema import RowWarning
from lettucedetect.training import steps
from lettucedetect.training.pairs import Judged, Pair
from lettucedetect.training.settings import Settings
from lettucedetect.training.synthetic import make_pairs

_SHOWN = 10
_SHORT_PASSAGES = 300  # Tokens. The answers to longer passages already lie far from most of their evidence.


class Course(NamedTuple):
    """A run's steps, and how many of the files' rows they draw."""

    steps: list[steps.Step]
    rows: int


class Reading(NamedTuple):
    """A file's labelled rows, and how many others a separate file of labels leaves out, for each cause."""

    pairs: list[Pair]
    unlabelled: int
    failed: int


def read_pairs(answers: AnswerFile) -> Reading:
    """Every labelled row, or one error for all the bad ones."""
    pairs, errors, unlabelled, failed = [], [], 0, []
    for item in answers:
        if item.is_unlabelled:
            unlabelled += 1
            continue
        if item.has_failed_judge:
            failed.append(item.row)
            continue
        try:
            gold = item.gold()
            kind = Judged if gold.is_whole else Pair
            spans = [(start, end) for start, end in gold.spans if start < end]
            pairs.append(kind(item.example(checks.MAX_CHARS), spans, item.given_group, item.row))
        except (TypeError, ValueError) as error:
            errors.append(f"{item.name}: {error}")
    if len(errors) > _SHOWN:
        errors[_SHOWN:] = [f"and {len(errors) - _SHOWN:,} more"]
    if errors:
        raise ValueError("\n  ".join([f"cannot train on {answers.name}:", *errors]))
    if failed:
        checks.warn(RowWarning(f"left out of {answers.name}, since the judge failed on it", failed))
    return Reading(pairs, unlabelled, len(failed))


def digest_of(files: Mapping[str, list[Pair]]) -> str:
    """Tells whether a stopped run is given the same rows again."""
    return hashlib.sha256(ascii([pair for pairs in files.values() for pair in pairs]).encode()).hexdigest()


def course_for(
    files: Mapping[str, list[Pair]], chunker: Chunker, settings: Settings, rng: random.Random
) -> Course:
    """Encode each file's training pairs, make the synthetic ones from them, and order it all."""
    real = [_labelled(name if len(files) > 1 else None, pairs, chunker) for name, pairs in files.items()]
    rows = [labelled for units in real for unit in units for labelled in unit]
    if not any(labelled.labels.any() for labelled in rows):
        raise ValueError(f"no training row with a labelled span fits in {chunker.max_length} tokens")

    material = [pair for pairs in files.values() for pair in pairs]
    made = make_pairs(material, settings.synthetic, rng, settings.listings, settings.contrasts)
    synthetic, _ = steps.label(made, chunker)
    if settings.contrasts:
        synthetic = steps.distanced(synthetic, rng)
    if settings.read_once:
        real = [steps.distanced(steps.packed(units), rng, _SHORT_PASSAGES) for units in real]

    weighted = list(zip(real, settings.weights, strict=True))
    plan = steps.plan(weighted, synthetic, settings.epochs, settings.step_tokens, rng, settings.read_once)
    drawn = {id(labelled.labels) for step in plan for batch in step for labelled in batch}
    return Course(plan, sum(id(labelled.labels) in drawn for labelled in rows))


def _labelled(name: str | None, pairs: list[Pair], chunker: Chunker) -> list[steps.Unit]:
    units, too_long = steps.label([[pair] for pair in pairs], chunker)
    if too_long:
        run = f"training on {name}" if name else "training"
        cause = f"left out of {run}, since it has more than {chunker.max_length} tokens"
        checks.warn(RowWarning(cause, [pair.row for pair in too_long]))
    return units
