"""Measure how much of each kind of personal data is masked: python benchmarks/recall.py TEXTS.jsonl

Each row has "text", and "spans" with start, end and label. Any placeholder counts, whatever its label, and
whitespace is not counted.
"""

import argparse
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from turns import print_table, read_rows

from lettucedetect import Redactor

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path)
parser.add_argument("--model", default="openai/privacy-filter")
parser.add_argument("--precision", default="fp32")
parser.add_argument("--rules", action="store_true", help="measure with rules too, and what they cost")
options = parser.parse_args()
rows = read_rows(options.data)


def visible(text: str, start: int, end: int) -> set[int]:
    return {at for at in range(start, end) if not text[at].isspace()}


def measure(redactor: Redactor) -> tuple[dict[str, list[str]], float]:
    """Each kind's share of spans wholly masked and of characters masked, and the seconds taken."""
    began = time.perf_counter()
    results = redactor.redact_many(row["text"] for row in rows)
    seconds = time.perf_counter() - began
    counts: dict[str, list[tuple[int, int]]] = defaultdict(list)  # Each span's masked and total characters.
    right: dict[str, list[tuple[int, int]]] = defaultdict(list)  # Each placeholder's labelled and total ones.
    for row, result in zip(rows, results, strict=True):
        found = [visible(row["text"], span.start, span.end) for span in result.detected_spans]
        gold = [visible(row["text"], span["start"], span["end"]) for span in row["spans"]]
        for span, own in zip(row["spans"], gold, strict=True):
            counts[span["label"]].append((len(own & set().union(*found)), len(own)))
        for span, own in zip(result.detected_spans, found, strict=True):
            for name in (f"precision of {span.label}", "precision of all"):
                right[name].append((len(own & set().union(*gold)), len(own)))
    figures = {}
    for label, spans in sorted((counts | right).items(), key=lambda item: (item[0] in right, -len(item[1]))):
        hit, total = np.array(spans).T
        figures[label] = [str(len(spans)), f"{np.mean(hit == total):.1%}", f"{hit.sum() / total.sum():.1%}"]
    return figures, seconds


for rules in [False, True][: 1 + options.rules]:
    redactor = Redactor(options.model, precision=options.precision, rules=rules)
    figures, seconds = measure(redactor)
    print(f"\nrules={rules}: {seconds:.1f} s\n")
    print_table(
        ["Kind", "Spans", "Whole spans", "Characters"], [[name, *own] for name, own in figures.items()]
    )
if options.rules:
    began = time.perf_counter()
    for row in rows:
        redactor._rules.apply(row["text"], [], redactor.labels)
    print(f"\nThe rules alone take {(time.perf_counter() - began) / seconds:.1%} of that time.")
