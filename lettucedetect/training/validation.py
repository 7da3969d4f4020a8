"""Choose the threshold on held-out pairs, and measure the new model and its base there."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from lettucedetect.detectors import decoding
from lettucedetect.detectors.request import Request
from lettucedetect.detectors.transformer import TransformerDetector
from lettucedetect.engine.rows import Floats, Ints, encoder_for
from lettucedetect.evaluation.gain import gain_of
from lettucedetect.evaluation.labels import Evaluation
from lettucedetect.evaluation.summary import FEW
from lettucedetect.files.gold import Gold
from lettucedetect.models.entry import run_detector
from lettucedetect.outcomes import results_of
from lettucedetect.training.pairs import Judged, Pair

_THRESHOLDS = np.arange(5, 96) / 100
_BLUR = 0.08  # A few rows make a jagged curve. A broad top is likelier to hold on new rows than a spike.


class _Scored(NamedTuple):
    pair: Pair
    offsets: Ints
    probs: Floats


class Scores:
    """A detector's token probabilities on each file's held-out pairs, and its own threshold."""

    def __init__(self, detector: TransformerDetector, files: Mapping[str, Sequence[Pair]]) -> None:
        self.threshold = detector.threshold
        self.files = {name: _score(detector, pairs) for name, pairs in files.items() if pairs}
        self.rows = [row for rows in self.files.values() for row in rows]


class Validation(NamedTuple):
    """The new model's threshold, its figures there, and its gain over a base that is a detector."""

    threshold: float
    figures: dict[str, Any]
    gain: dict[str, Any] | None


def validate(new: Scores, base: Scores | None) -> Validation:
    """Measure all the rows, and each file under "groups".

    A threshold that suits a few rows would spoil the detector for all others, so the base's is then kept.
    """
    if base is not None and _evaluate(new.rows, base.threshold).rarer_kind < FEW:
        threshold, is_tuned = base.threshold, False
    else:
        threshold, is_tuned = _best_threshold(new.rows), True
    overall = _evaluate(new.rows, threshold)
    by_file = {name: _evaluate(rows, threshold) for name, rows in new.files.items()}
    figures = overall.to_json() | {"groups": {name: of_file.to_json() for name, of_file in by_file.items()}}
    if base is None:
        return Validation(threshold, figures, None)

    gain = gain_of(_evaluate(base.rows, base.threshold), overall, is_tuned)
    gain |= {"base_threshold": base.threshold, "keeps_threshold": not is_tuned}
    if len(by_file) > 1:
        gain["groups"] = {
            name: gain_of(_evaluate(base.files[name], base.threshold), evaluation, is_tuned)
            for name, evaluation in by_file.items()
        }
    return Validation(threshold, figures, gain)


def _best_threshold(rows: Sequence[_Scored]) -> float:
    """The threshold with the best sum of example F1 and span F1."""
    curve = [_evaluate(rows, threshold).figures() for threshold in _THRESHOLDS]
    sums = np.nansum([[point[level]["f1"] for level in ("example", "span")] for point in curve], axis=1)
    nearness = np.exp(-(((_THRESHOLDS[:, None] - _THRESHOLDS) / _BLUR) ** 2) / 2)
    smooth = nearness @ sums / nearness.sum(axis=1)
    # On a level stretch, the nearest to 0.5.
    return float(_THRESHOLDS[np.argmax(smooth - 1e-3 * abs(_THRESHOLDS - 0.5))])


def _score(detector: TransformerDetector, pairs: Sequence[Pair]) -> list[_Scored]:
    outcomes = run_detector(detector, [pair.example for pair in pairs], Request("tokens", strict=True))
    if any(outcome.error for outcome in outcomes):
        raise RuntimeError("training diverged: the model returns NaN; lower the learning rate")
    encoded = encoder_for(detector.tokenizer).tokens([pair.example.answer for pair in pairs])
    return [
        _Scored(pair, offsets, np.array([token["prob"] for token in tokens], np.float32))
        for pair, (_, offsets), tokens in zip(pairs, encoded, results_of(outcomes), strict=True)
    ]


def _evaluate(rows: Sequence[_Scored], threshold: float) -> Evaluation:
    evaluation = Evaluation()
    for pair, offsets, probs in rows:
        found = decoding.to_spans(pair.example.answer, offsets, probs, threshold)
        evaluation.count(Gold(pair.spans, isinstance(pair, Judged)), *found)
    return evaluation
