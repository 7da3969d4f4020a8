"""Measure how much of each kind of personal data is masked: python benchmarks/recall.py TEXTS.jsonl

Each row has "text", and "spans" with start, end and label. Any placeholder counts, whatever its label, and
whitespace is not counted.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
from turns import print_table, read_rows

from lettucedetect import Redactor

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path)
parser.add_argument("--model", default="openai/privacy-filter")
parser.add_argument("--precision", default="fp32")
options = parser.parse_args()
rows = read_rows(options.data)


def visible(text: str, start: int, end: int) -> set[int]:
    return {at for at in range(start, end) if not text[at].isspace()}


results = Redactor(options.model, precision=options.precision).redact_many(row["text"] for row in rows)
counts: dict[str, list[tuple[int, int]]] = defaultdict(list)  # Each span's masked and total characters.
right = masked = 0
for row, result in zip(rows, results, strict=True):
    found = set().union(*(visible(row["text"], span.start, span.end) for span in result.detected_spans))
    gold = [visible(row["text"], span["start"], span["end"]) for span in row["spans"]]
    for span, characters in zip(row["spans"], gold, strict=True):
        counts[span["label"]].append((len(characters & found), len(characters)))
    right, masked = right + len(found & set().union(*gold)), masked + len(found)

table = []
for label, spans in sorted(counts.items(), key=lambda item: -len(item[1])):
    hit, total = np.array(spans).T
    table.append([label, len(spans), f"{np.mean(hit == total):.1%}", f"{hit.sum() / total.sum():.1%}"])
print_table(["Kind", "Spans", "Wholly masked", "Characters masked"], table)
print(f"\n{right / max(masked, 1):.1%} of the masked characters lie in a labelled span.")
