"""The pairs that detection is measured on."""

import random
from typing import Any

# Name: (rows, the range of a row's tokens, the answer's share of them)
WORKLOADS = {
    "rag": (16, (320, 1300), 0.2),
    "shared": (4, (320, 1300), 0.2),  # It counts sources, each with all of its answers.
    "short": (32, (40, 120), 0.3),
    "long": (2, (3450, 3550), 0.05),
    "full": (16, (4090, 4090), 0.05),
}


def make_pairs(
    workload: str, rows: list[dict[str, str]], real: bool, tokenizer: Any, scale: float
) -> list[tuple[str, str]]:
    """A seeded sample of real rows, or pairs of set lengths cut from the rows' text."""
    count, lengths, share = WORKLOADS[workload]
    count, chance = max(1, round(count * scale)), random.Random(0)
    if workload == "rag" and real:
        return [(row["prompt"], row["answer"]) for row in chance.sample(rows, min(count, len(rows)))]
    if workload == "shared":
        prompts = sorted({row["prompt"] for row in rows})
        chosen = chance.sample(prompts, min(count, len(prompts)))
        return [(row["prompt"], row["answer"]) for row in rows if row["prompt"] in chosen]
    ids = tokenizer.backend_tokenizer.encode(
        " ".join(row["answer"] for row in chance.choices(rows, k=1000))
    ).ids[1:-1]

    def text(tokens: int) -> str:
        start = chance.randrange(len(ids) - tokens)
        return tokenizer.backend_tokenizer.decode(ids[start : start + tokens])

    sizes = [chance.randint(*lengths) - 3 for _ in range(count)]
    return [(text(size - int(size * share)), text(int(size * share))) for size in sizes]
