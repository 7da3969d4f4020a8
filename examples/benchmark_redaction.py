"""Time Redactor against the transformers pipeline, taking turns, and compare their recall of names.

    python examples/benchmark_redaction.py TEXTS.jsonl

Each row has "text", and "spans" with start, end and label.
"""

import argparse
import json
import statistics
import time
from pathlib import Path

from transformers import pipeline

from lettucedetect import Redactor
from lettucedetect.models import metrics

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("data", type=Path)
parser.add_argument("--model", default="dslim/bert-base-NER")
parser.add_argument("--label", default="PER", help="the model's name for PERSON")
parser.add_argument("--rounds", type=int, default=3)
options = parser.parse_args()
rows = [json.loads(line) for line in options.data.read_bytes().splitlines()]
texts = [row["text"] for row in rows]

tagger = pipeline("token-classification", options.model, aggregation_strategy="simple", device="cpu")
redactor = Redactor(options.model, device="cpu")
clock: list[float] = []
redactor.model.register_forward_pre_hook(lambda *_: clock.append(-time.perf_counter()))
redactor.model.register_forward_hook(lambda *_: clock.append(time.perf_counter()))


def theirs(texts: list[str]) -> list[list[tuple[int, int]]]:
    return [
        [(s["start"], s["end"]) for s in tagger(text) if s["entity_group"] == options.label] for text in texts
    ]


def ours(texts: list[str]) -> list[list[tuple[int, int]]]:
    results = redactor.redact_many(texts)
    return [
        [(s.start, s.end) for s in result.detected_spans if s.label == options.label] for result in results
    ]


contenders = {"pipeline, per text": theirs, "redact_many": ours}
seconds: dict[str, list[float]] = {name: [] for name in contenders}
found = {name: run(texts[:32]) for name, run in contenders.items()}
clock.clear()
for turn in range(options.rounds):
    for name in list(contenders)[:: -1 if turn % 2 else 1]:
        began = time.perf_counter()
        found[name] = contenders[name](texts)
        seconds[name].append(time.perf_counter() - began)

gold = [[(s["start"], s["end"]) for s in row["spans"] if s["label"] == "PERSON"] for row in rows]
print("| Contender | Ratio | Range | Texts/s | PERSON recall | PERSON precision |\n" + "|---" * 6 + "|")
for name, times in seconds.items():
    ratios = [base / own for base, own in zip(seconds["pipeline, per text"], times, strict=True)]
    scores = metrics.span_scores(list(map(metrics.character_overlap, gold, found[name])))
    print(
        f"| {name} | {statistics.median(ratios):.2f} | {min(ratios):.2f}-{max(ratios):.2f} "
        f"| {len(texts) / statistics.median(times):.1f} "
        f"| {scores['recall']:.3f} | {scores['precision']:.3f} |"
    )
print(f"Outside the model: {1 - sum(clock) / sum(seconds['redact_many']):.1%} of redact_many's time")
