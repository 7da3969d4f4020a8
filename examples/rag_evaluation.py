"""Check a RAG system's answers in one batched call, and compare the spans with labels."""

import json
from pathlib import Path

from lettucedetect import HallucinationDetector

rows = [json.loads(line) for line in Path(__file__).with_name("answers.jsonl").read_bytes().splitlines()]

detector = HallucinationDetector(model_path="starter")
results = detector.predict_batch(
    contexts=[row["context"] for row in rows],
    answers=[row["answer"] for row in rows],
    questions=[row["question"] for row in rows],
    output_format="spans",
)

for row, spans in zip(rows, results, strict=True):
    print(f"{row['id']}: {row['answer']}")
    for span in spans:
        print(f"    unsupported ({span['confidence']:.2f}): {span['text'].strip()}")

right = sum(bool(spans) == bool(row["labels"]) for row, spans in zip(rows, results, strict=True))
print(f"{sum(map(bool, results))} of {len(rows)} answers flagged; {right} verdicts match the labels")
