"""Measure what other prompt templates change: python benchmarks/wording.py ROWS.jsonl TEMPLATES

The file needs context, question, answer and labels in each row.
"""

import argparse
from pathlib import Path

import numpy as np
from turns import read_rows

from lettucedetect import TransformerDetector
from lettucedetect.evaluation import metrics

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path)
parser.add_argument("templates", type=Path)
parser.add_argument("--model", default="starter")
options = parser.parse_args()
rows, detector = read_rows(options.data), TransformerDetector(options.model)
columns = [[row[name] for row in rows] for name in ("context", "answer", "question")]
gold = [[(label["start"], label["end"]) for label in row["labels"]] for row in rows]

flags, scores = [], []
for name, detector.templates in (("ours", None), ("theirs", options.templates)):
    verdicts = detector.score_batch(*columns)
    spans = [[(span["start"], span["end"]) for span in verdict["spans"]] for verdict in verdicts]
    flags.append(np.array(list(map(bool, spans))))
    scores.append(np.array([verdict["score"] for verdict in verdicts]))
    example = metrics.example_scores(list(map(bool, gold)), flags[-1])["f1"]
    span = metrics.span_scores(list(map(metrics.character_overlap, gold, spans)))["f1"]
    print(f"{name}: example F1 {example:.3f}, span F1 {span:.3f}", flush=True)
moved = abs(scores[0] - scores[1])
print(f"{sum(flags[0] != flags[1])} of {len(rows)} verdicts differ")
print(f"Scores move by {moved.mean():.3f}, at most {moved.max():.3f}")
