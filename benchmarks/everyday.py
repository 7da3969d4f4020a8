"""Detectors on labelled answers, by the kind of each, beside an NLI model.

    python benchmarks/everyday.py [MODEL ...] [--nli] [--far] [--no-rules] [--rows FILE]

With --far, an unrelated passage follows each context, as in retrieval.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer
from turns import print_table, read_rows

from lettucedetect import TransformerDetector
from lettucedetect.evaluation.metrics import auroc

NLI = "cross-encoder/nli-deberta-v3-base"
UNRELATED = (
    "Lichens grow on bark, rock and bare soil, from the seashore to the highest mountains. Each is a "
    "partnership of a fungus and an alga: the fungus gives shelter, and the alga makes sugar from sunlight. "
    "Having no roots, they take their water from fog and rain, and they rest through a drought. Some look "
    "like a crust of paint, some like leaves, and some hang from branches in long grey beards. They grow so "
    "slowly that geologists date old rockfalls by the width of the patches. Reindeer dig for them under the "
    "snow, birds line their nests with them, and weavers once boiled them for purple and brown dyes. Since "
    "they soak up whatever the air carries, botanists map them to learn where it is clean."
)


def by_detector(name: str, rows: list[dict[str, Any]], rules: bool | None) -> tuple[list[float], float]:
    detector = TransformerDetector(name, rules=rules)
    columns = ([row[key] for row in rows] for key in ("context", "answer", "question"))
    return [verdict["score"] for verdict in detector.score_batch(*columns)], detector.threshold


@torch.inference_mode()
def by_nli(rows: list[dict[str, Any]]) -> tuple[list[float], float]:
    """One less the probability of entailment. The question, if there is one, follows the context."""
    tokenizer, model = (
        AutoTokenizer.from_pretrained(NLI),
        AutoModelForSequenceClassification.from_pretrained(NLI, dtype=torch.float32),
    )
    pairs = [(" ".join([*row["context"], row["question"] or ""]).strip(), row["answer"]) for row in rows]
    order, scores = np.argsort([len("".join(pair)) for pair in pairs]), np.zeros(len(rows))
    for group in np.array_split(order, len(rows) // 20 + 1):
        logits = model(**tokenizer([pairs[at] for at in group], padding=True, return_tensors="pt")).logits
        scores[group] = 1 - logits.softmax(-1)[:, model.config.label2id["entailment"]].numpy()
    return scores.tolist(), 0.5


def verdicts_of(scores: list[float], threshold: float, wrong: np.ndarray, chosen: np.ndarray) -> list[str]:
    """The share of the chosen rows' mistakes that are caught, and of their right answers that are flagged."""
    flagged = np.array(scores) > threshold
    return [f"{flagged[rows].mean():.0%}" if rows.any() else "" for rows in (chosen & wrong, chosen & ~wrong)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["starter"])
    parser.add_argument("--nli", action="store_true")
    parser.add_argument("--far", action="store_true")
    parser.add_argument("--rules", action=argparse.BooleanOptionalAction)
    parser.add_argument("--rows", type=Path, default=Path(__file__).parents[1] / "recipe" / "everyday.jsonl")
    options = parser.parse_args()
    rows = read_rows(options.rows)
    if options.far:
        rows = [row | {"context": [*row["context"], UNRELATED]} for row in rows]
    scored = {name: by_detector(name, rows, options.rules) for name in options.models}
    if options.nli:
        scored["NLI"] = by_nli(rows)

    wrong = np.array([bool(row["labels"]) for row in rows])
    kinds = np.array([row.get("kind", "") for row in rows])
    groups = {"All": np.full(len(rows), True)} | {kind: kinds == kind for kind in kinds}
    for name, (scores, threshold) in scored.items():
        print(f"\n{name}: AUROC {auroc(wrong, scores):.3f}\n")
        table = [
            [kind, chosen.sum(), *verdicts_of(scores, threshold, wrong, chosen)]
            for kind, chosen in groups.items()
        ]
        print_table(["Kind", "Rows", "Mistakes caught", "False alarms"], table)


if __name__ == "__main__":
    main()
