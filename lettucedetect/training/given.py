"""The user's labelled files: their weights, and their rows as pairs and as tokens."""

import hashlib
from collections.abc import Sequence

from lettucedetect import checks
from lettucedetect.detectors.chunking import Chunker
from lettucedetect.files.answers import AnswerFile
from lettucedetect.schema import RowWarning
from lettucedetect.training import steps
from lettucedetect.training.pairs import Judged, Pair

_SHOWN = 10


def checked_weights(weights: Sequence[float] | None, files: int) -> list[float]:
    given = [1] * files if weights is None else list(checks.ordered("weights", weights))
    if len(given) != files:
        raise ValueError(f"weights=... needs one number for each of the {files} files, got {len(given)}")
    if not any(given):
        raise ValueError("training needs a file with a weight above 0")
    return [0.0 if weight == 0 else checks.positive_number("a weight", weight) for weight in given]


def labelled(name: str, pairs: list[Pair], chunker: Chunker) -> list[steps.Unit]:
    units, too_long = steps.label([[pair] for pair in pairs], chunker)
    if too_long:
        cause = (
            f"left out of training{name and ' on '}{name}, since it has more than {chunker.max_length} tokens"
        )
        checks.warn(RowWarning(cause, [pair.row for pair in too_long]))
    return units


def pairs_in(answers: AnswerFile) -> list[Pair]:
    """Every row, or one error for all the bad ones."""
    pairs, errors = [], []
    for item in answers:
        try:
            gold = item.gold()
            kind, spans = (
                Judged if gold.is_whole else Pair,
                [span for span in gold.spans if span[0] < span[1]],
            )
            pairs.append(kind(item.example(checks.MAX_CHARS), spans, item.given_group, item.row))
        except (TypeError, ValueError) as error:
            errors.append(f"{item.name}: {error}")
    if errors:
        more = [f"and {len(errors) - _SHOWN:,} more"] * (len(errors) > _SHOWN)
        raise ValueError("\n  ".join([f"cannot train on {answers.name}:", *errors[:_SHOWN], *more]))
    return pairs


def digest_of(pairs: list[Pair]) -> str:
    return hashlib.sha256(ascii(pairs).encode()).hexdigest()
