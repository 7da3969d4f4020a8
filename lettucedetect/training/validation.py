"""Choose the threshold on held-out pairs."""

from collections.abc import Sequence

import numpy as np

from lettucedetect.detectors import decoding
from lettucedetect.detectors.base import Request
from lettucedetect.detectors.transformer import TransformerDetector
from lettucedetect.engine.rows import encoder_for
from lettucedetect.evaluation import metrics
from lettucedetect.outcomes import results_of
from lettucedetect.training.pairs import Pair

_THRESHOLDS = np.arange(5, 96) / 100
_BLUR = 0.08  # A few rows make a jagged curve. A broad top is likelier to hold on new rows than a spike.


def validate(detector: TransformerDetector, pairs: Sequence[Pair]) -> tuple[float, dict[str, float]]:
    """The threshold with the best sum of example F1 and span F1, and both figures there."""
    answers = [pair.example.answer for pair in pairs]
    request = Request("tokens", strict=True)
    outcomes = detector._row_outcomes([pair.example for pair in pairs], request)
    if any(outcome.error for outcome in outcomes):
        raise RuntimeError("training diverged: the model returns NaN; lower the learning rate")
    encoded = encoder_for(detector.tokenizer).tokens(answers)
    scored = [
        (answer, offsets, np.array([token["prob"] for token in tokens], np.float32))
        for answer, (_, offsets), tokens in zip(answers, encoded, results_of(outcomes), strict=True)
    ]

    def figures(threshold: float) -> tuple[float, float]:
        flagged = [[(s["start"], s["end"]) for s in decoding.to_spans(*row, threshold)[0]] for row in scored]
        gold = [pair.spans for pair in pairs]
        return (
            metrics.example_scores(list(map(bool, gold)), list(map(bool, flagged)))["f1"],
            metrics.span_scores(list(map(metrics.character_overlap, gold, flagged)))["f1"],
        )

    curve = np.array([figures(threshold) for threshold in _THRESHOLDS])
    nearness = np.exp(-(((_THRESHOLDS[:, None] - _THRESHOLDS) / _BLUR) ** 2) / 2)
    smooth = nearness @ curve.sum(axis=1) / nearness.sum(axis=1)
    best = np.argmax(smooth - 1e-3 * abs(_THRESHOLDS - 0.5))  # On a level stretch, the nearest to 0.5.
    return float(_THRESHOLDS[best]), {"example_f1": float(curve[best, 0]), "span_f1": float(curve[best, 1])}
