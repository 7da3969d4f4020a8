"""Detectors on short labelled pairs, by kind of mistake and of rewording, beside an NLI model.

    python benchmarks/everyday.py [MODEL ...] [--nli] [--far] [--rows FILE]

For a kind of mistake the figure is the share caught, and for a kind of rewording the share of false alarms.
With --far, an unrelated passage follows each context, as in retrieval.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer
from turns import print_table, read_rows

from lettucedetect import TransformerDetector
from lettucedetect.evaluation.metrics import auroc
from lettucedetect.schema import Json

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


def by_detector(name: str, rows: list[Json]) -> tuple[list[float], float]:
    detector = TransformerDetector(name)
    columns = ([row[key] for row in rows] for key in ("context", "answer", "question"))
    return [verdict["score"] for verdict in detector.score_batch(*columns)], detector.threshold


@torch.inference_mode()
def by_nli(rows: list[Json]) -> tuple[list[float], float]:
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["starter"])
    parser.add_argument("--nli", action="store_true")
    parser.add_argument("--far", action="store_true")
    parser.add_argument("--rows", type=Path, default=Path(__file__).parents[1] / "recipe" / "everyday.jsonl")
    options = parser.parse_args()
    rows = [row | {"context": row["context"] + [UNRELATED] * options.far} for row in read_rows(options.rows)]
    found = {name: by_detector(name, rows) for name in options.models} | (
        {"NLI": by_nli(rows)} if options.nli else {}
    )

    wrong, kinds = (
        np.array([bool(row["labels"]) for row in rows]),
        np.array([row.get("kind", "") for row in rows]),
    )
    groups = {"Mistakes caught": wrong, "False alarms": ~wrong} | {kind: kinds == kind for kind in kinds}
    table = [["AUROC", *(f"{auroc(wrong, scores):.3f}" for scores, _ in found.values())]]
    for title, chosen in groups.items():
        shares = (np.mean(np.array(scores)[chosen] > threshold) for scores, threshold in found.values())
        table.append([title, *(f"{share:.0%}" for share in shares)])
    print_table(["", *found], table)


if __name__ == "__main__":
    main()
