"""Measure what a lower precision changes: python examples/compare_precision.py LABELLED.jsonl int8

The file needs prompt, answer and labels in each row.
"""

import argparse
import json
from pathlib import Path

import numpy as np

from lettucedetect import TransformerDetector
from lettucedetect.detectors.decoding import to_spans
from lettucedetect.engine.rows import encoder_for
from lettucedetect.models import metrics

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path)
parser.add_argument("precisions", nargs="+", choices=["int8", "bf16", "fp16"])
parser.add_argument("--model", default="starter")
parser.add_argument("--device", default="cpu")
options = parser.parse_args()
rows = [json.loads(line) for line in options.data.read_bytes().splitlines()]
prompts, answers = [row["prompt"] for row in rows], [row["answer"] for row in rows]


def measure(precision: str) -> tuple[np.ndarray, np.ndarray, float]:
    """Every answer token's probability and decision, and span F1 against the labels, from one pass."""
    detector = TransformerDetector(options.model, device=options.device, precision=precision)
    results = detector.predict_prompt_batch(prompts, answers, progress=True)
    probs = [np.array([token["prob"] for token in tokens[:-1]]) for tokens in results]
    overlaps = []
    for row, found, tokens in zip(rows, probs, encoder_for(detector.tokenizer).tokens(answers), strict=True):
        spans, _ = to_spans(row["answer"], tokens.offsets, found, detector.threshold)
        gold, flagged = ([(span["start"], span["end"]) for span in side] for side in (row["labels"], spans))
        overlaps.append(metrics.character_overlap(gold, flagged))
    joined = np.concatenate(probs)
    return joined, joined > detector.threshold, metrics.span_scores(overlaps)["f1"]


exact, exact_flags, exact_f1 = measure("fp32")
print(f"fp32: {len(rows)} rows, {len(exact):,} answer tokens, span F1 {exact_f1:.4f}", flush=True)
for precision in options.precisions:
    probs, flags, f1 = measure(precision)
    print(
        f"{precision}: {np.mean(flags == exact_flags):.2%} of decisions equal, "
        f"F1 of flagged tokens {metrics.example_scores(exact_flags, flags)['f1']:.3f}, "
        f"span F1 {f1:.4f}, probabilities off by {abs(probs - exact).mean():.1e} on average "
        f"and {abs(probs - exact).max():.1e} at most",
        flush=True,
    )
