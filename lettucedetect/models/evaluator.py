"""Run a detector over labelled samples, in batches, and measure it."""

import math
from collections.abc import Iterable
from typing import Any

from lettucedetect import checks
from lettucedetect.datasets.samples import HallucinationSample
from lettucedetect.detectors.base import BaseDetector
from lettucedetect.evaluation import metrics
from lettucedetect.models.inference import HallucinationDetector
from lettucedetect.outcomes import best_confidence
from lettucedetect.schema import Json, Verdict

Samples = Iterable[HallucinationSample]
Detector = Any  # Ours, or any object with one of 0.2.3's methods.


def evaluate_detector_example_level(detector: Detector, samples: Samples, verbose: bool = True) -> Json:
    """Measure whole answers: one is positive if it has any span.

    Returns:
        ``supported`` and ``hallucinated``, each with ``precision``, ``recall`` and ``f1``, and ``auroc``,
        which is NaN unless the samples have both kinds.
    """
    return evaluate_detector_example_level_batch(detector, samples, None, verbose)


def evaluate_detector_example_level_batch(
    detector: Detector, samples: Samples, batch_size: int | None = 10, verbose: bool = True
) -> Json:
    """`evaluate_detector_example_level` at a given batch size; None is the detector's own."""
    labels, verdicts = _run(detector, samples, batch_size)
    gold, predicted = [bool(spans) for spans in labels], [bool(verdict["spans"]) for verdict in verdicts]
    results = {
        "supported": metrics.example_scores([not kind for kind in gold], [not kind for kind in predicted]),
        "hallucinated": metrics.example_scores(gold, predicted),
        "auroc": metrics.auroc(gold, [verdict["score"] for verdict in verdicts]),
    }
    if verbose:
        print_metrics(results)
    return results


def evaluate_detector_char_level(detector: Detector, samples: Samples) -> dict[str, float]:
    """Measure characters, summed over all samples: ``precision``, ``recall`` and ``f1`` (span F1)."""
    overlaps = [
        metrics.character_overlap(gold, [(span["start"], span["end"]) for span in verdict["spans"]])
        for gold, verdict in zip(*_run(detector, samples, None), strict=True)
    ]
    return metrics.span_scores(overlaps)


def print_metrics(metrics: Json) -> None:
    """Print the result of any of the evaluations."""
    classes: Json = {name: metrics[name] for name in ("hallucinated", "supported") if name in metrics}
    print(f"{'':<14}{'precision':>10}{'recall':>10}{'f1':>10}")
    for name, scores in (classes or {"characters": metrics}).items():
        print(f"{name:<14}{scores['precision']:>10.4f}{scores['recall']:>10.4f}{scores['f1']:>10.4f}")
    if "auroc" in metrics:
        area = metrics["auroc"]
        print("AUROC:", "undefined (it needs both kinds of answer)" if math.isnan(area) else f"{area:.4f}")


def _run(
    detector: Detector, samples: Samples, batch_size: int | None
) -> tuple[list[list[tuple[int, int]]], list[Verdict]]:
    samples = list(samples)
    gold = [
        checks.gold_spans(sample.labels, sample.answer, f"row {row}: ") for row, sample in enumerate(samples)
    ]
    prompts, answers = [sample.prompt for sample in samples], [sample.answer for sample in samples]
    inner = detector.detector if isinstance(detector, HallucinationDetector) else detector
    if isinstance(inner, BaseDetector):
        return gold, inner.score_prompt_batch(prompts, answers, batch_size=batch_size)
    if hasattr(detector, "predict_prompt_batch"):
        found = detector.predict_prompt_batch(prompts, answers, output_format="spans")
    else:
        found = [detector.predict_prompt(s.prompt, s.answer, output_format="spans") for s in samples]
    return gold, [Verdict(spans=own, score=best_confidence(own)) for _, own in zip(gold, found, strict=True)]
