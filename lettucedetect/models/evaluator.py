"""Run a detector over labelled samples, in batches, and measure it."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from lettucedetect import checks, inputs
from lettucedetect.datasets.samples import HallucinationSample
from lettucedetect.detectors.request import Request, verdicts_of
from lettucedetect.evaluation import metrics
from lettucedetect.models.entry import max_chars_of, run_detector
from lettucedetect.schema import Verdict


def evaluate_detector_example_level(
    detector: object, samples: Iterable[HallucinationSample], verbose: bool = True
) -> dict[str, Any]:
    """Measure whole answers: one is positive if it has any span. An undefined precision, recall or F1 is 0.

    Args:
        detector: Any detector, or an object that has ``predict_prompt`` or ``predict_prompt_batch``.
        samples: The labelled samples.
        verbose: Print the figures too.

    Returns:
        ``supported`` and ``hallucinated``, each with ``precision``, ``recall`` and ``f1``, and ``auroc``,
        which is NaN unless the samples have both kinds.
    """
    return evaluate_detector_example_level_batch(detector, samples, None, verbose)


def evaluate_detector_example_level_batch(
    detector: object,
    samples: Iterable[HallucinationSample],
    batch_size: int | None = 10,
    verbose: bool = True,
) -> dict[str, Any]:
    """Do what `evaluate_detector_example_level` does, at a given batch size.

    Args:
        detector: Any detector, or an object that has ``predict_prompt`` or ``predict_prompt_batch``.
        samples: The labelled samples.
        batch_size: The most rows in a batch. None is the detector's setting.
        verbose: Print the figures too.
    """
    labels, verdicts = _run(detector, samples, batch_size)
    gold = [bool(spans) for spans in labels]
    predicted = [bool(verdict["spans"]) for verdict in verdicts]
    results = {
        "supported": metrics.example_scores([not kind for kind in gold], [not kind for kind in predicted]),
        "hallucinated": metrics.example_scores(gold, predicted),
        "auroc": metrics.auroc(gold, [verdict["score"] for verdict in verdicts]),
    }
    if verbose:
        print_metrics(results)
    return results


def evaluate_detector_char_level(
    detector: object, samples: Iterable[HallucinationSample]
) -> dict[str, float]:
    """Measure characters, summed over all samples: ``precision``, ``recall`` and ``f1`` (span F1).

    Args:
        detector: Any detector, or an object that has ``predict_prompt`` or ``predict_prompt_batch``.
        samples: The labelled samples.
    """
    labels, verdicts = _run(detector, samples, None)
    overlaps = [
        metrics.character_overlap(gold, [(span["start"], span["end"]) for span in verdict["spans"]])
        for gold, verdict in zip(labels, verdicts, strict=True)
    ]
    return metrics.span_scores(overlaps)


def print_metrics(metrics: Mapping[str, Any]) -> None:
    """Print the result of any of the evaluations as a table.

    Args:
        metrics: What one of the ``evaluate_detector_*`` functions returned.
    """
    classes = {name: metrics[name] for name in ("hallucinated", "supported") if name in metrics}
    print(f"{'':<14}{'precision':>10}{'recall':>10}{'f1':>10}")
    for name, scores in (classes or {"characters": metrics}).items():
        print(f"{name:<14}{scores['precision']:>10.4f}{scores['recall']:>10.4f}{scores['f1']:>10.4f}")
    if "auroc" in metrics:
        area = metrics["auroc"]
        print("AUROC:", "undefined (it needs both kinds of answer)" if math.isnan(area) else f"{area:.4f}")


def _run(
    detector: object, samples: Iterable[HallucinationSample], batch_size: int | None
) -> tuple[list[list[tuple[int, int]]], list[Verdict]]:
    """Return each sample's gold spans, and the detector's verdict on it."""
    samples = list(samples)
    gold = [
        checks.gold_spans(sample.labels, sample.answer, f"row {row}: ") for row, sample in enumerate(samples)
    ]
    prompts, answers = [sample.prompt for sample in samples], [sample.answer for sample in samples]
    examples = inputs.prompt_examples(prompts, answers, max_chars_of(detector))
    return gold, verdicts_of(run_detector(detector, examples, Request("spans", batch_size=batch_size)))
