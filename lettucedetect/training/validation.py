"""Choose the threshold on held-out pairs."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from lettucedetect.detectors import decoding
from lettucedetect.detectors.request import Request
from lettucedetect.detectors.transformer import TransformerDetector
from lettucedetect.engine.rows import Floats, Ints, encoder_for
from lettucedetect.evaluation.labels import Evaluation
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


def validate(
    detector: TransformerDetector, files: Mapping[str, Sequence[Pair]]
) -> tuple[float, dict[str, Any]]:
    """The threshold with the best sum of example F1 and span F1 over all rows, and the figures there."""
    scored = {name: _score(detector, pairs) for name, pairs in files.items() if pairs}
    rows = [row for of_file in scored.values() for row in of_file]
    curve = [_evaluate(rows, threshold).figures() for threshold in _THRESHOLDS]
    sums = np.nansum([[point[level]["f1"] for level in ("example", "span")] for point in curve], axis=1)
    nearness = np.exp(-(((_THRESHOLDS[:, None] - _THRESHOLDS) / _BLUR) ** 2) / 2)
    smooth = nearness @ sums / nearness.sum(axis=1)
    # On a level stretch, the nearest to 0.5.
    threshold = float(_THRESHOLDS[np.argmax(smooth - 1e-3 * abs(_THRESHOLDS - 0.5))])
    by_file = {name: _evaluate(of_file, threshold).to_json() for name, of_file in scored.items()}
    return threshold, _evaluate(rows, threshold).to_json() | {"groups": by_file}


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
