"""Train the starter: python recipe/train_starter.py DATA BASE WORK

DATA holds the training sets that docs/models.md credits, as JSON Lines. The first stage goes on from the
adapter folder BASE and each other from the last, and a stopped run goes on where it was. The last stage's
folder in WORK is the starter.
"""

import argparse
import json
import os
import random
import warnings
import zlib
from collections.abc import Iterator
from pathlib import Path

from lettucedetect import RowWarning, train_file
from lettucedetect.schema import Json

# For each set: the share of its rows that each stage reads whole, and how many held-out rows it gives.
# All of its other rows are material for the synthetic pairs.
SETS = {
    "ragtruth_qa": ((0.07, 0.112, 0.36, 0.08), 120),
    "ragtruth_summary": ((0.15, 0.24, 1, 0.1), 0),
    "ragtruth_summary_unfaithful": ((0, 0, 0, 1), 0),
    "defacto": ((0.012, 0.0192, 0.06, 0.04), 60),
    "summedits": ((0.012, 0.0192, 0.03, 0.11), 140),
    "quintd": ((0.07, 0.112, 0.2, 0.04), 20),
    "factcg": ((0.012, 0.0192, 0.06, 0.015), 20),
    "begin_wow": ((0.008, 0.0128, 0.03, 0.008), 0),
}
# Each stage's synthetic pairs and learning rate.
STAGES = ((6000, 8e-4), (8000, 8e-4), (11000, 8e-4), (3000, 3e-4))
KEPT = ("prompt", "context", "question", "answer", "labels", "granularity", "source_id")


def read(path: Path) -> list[Json]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def rows_of(name: str, data: Path) -> Iterator[Json]:
    if name == "ragtruth_summary":
        yield from (row for row in read(data / "ragtruth_train_part.jsonl") if row["task_type"] == "Summary")
    elif name == "ragtruth_summary_unfaithful":
        yield from (row for row in rows_of("ragtruth_summary", data) if row["labels"])
    elif name == "quintd":  # Its crowd's spans are rough. GPT-4's are taken where both reach one verdict.
        for row in read(data / "train" / "quintd.jsonl"):
            if row["agree"] and row["domain"] in ("wikidata", "ice_hockey"):
                yield row | {"labels": row["labels_model"]}
    else:
        yield from read(data / "train" / f"{name.replace('ragtruth', 'ragtruth_train')}.jsonl")


def write(name: str, rows: list[Json]) -> str:
    lines = (json.dumps({key: row[key] for key in KEPT if key in row}) + "\n" for row in rows)
    Path(name).write_text("".join(lines))
    return name


def prepare(data: Path, everyday: Path) -> dict[str, tuple[float, ...]]:
    """Write each set's two sides, and return the files with their weight in each stage."""
    weights: dict[str, tuple[float, ...]] = {}
    seen = {row["source_id"] for row in read(data / "ragtruth_train_part.jsonl")}
    never = (0,) * len(STAGES)
    for name, (shares, wanted) in SETS.items():
        sides: tuple[list[Json], list[Json]] = [], []
        for row in rows_of(name, data):
            is_new = not (name.startswith("ragtruth") and row["source_id"] in seen)  # To BASE.
            sides[is_new and zlib.crc32(str(row["source_id"]).encode()) % 8 == 0].append(row)
        weights[write(f"{name}.jsonl", sides[0])] = shares
        write(f"{name}.all_held_out.jsonl", sides[1])
        if wanted:
            sample = random.Random(0).sample(sides[1], min(wanted, len(sides[1])))
            weights[write(f"{name}.held_out.jsonl", sample)] = never
    pairs = [row | {"source_id": at} for at, row in enumerate(read(everyday))]
    return weights | {write("everyday.jsonl", pairs): never}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda path: Path(path).resolve())
    parser.add_argument("base", type=lambda path: Path(path).resolve())
    parser.add_argument("work", type=Path)
    options, everyday = parser.parse_args(), Path(__file__).resolve().with_name("everyday.jsonl")
    options.work.mkdir(parents=True, exist_ok=True)
    os.chdir(options.work)
    warnings.simplefilter("ignore", RowWarning)
    files = prepare(options.data, everyday)
    for stage, (synthetic, rate) in enumerate(STAGES, 1):
        if Path(f"stage{stage}", "adapter_config.json").exists():
            continue
        # A weight of 0 would hold a file out, so a set that this stage doesn't read is not given.
        weights = {name: own[stage - 1] for name, own in files.items() if own[stage - 1] or not any(own)}
        result = train_file(
            list(weights),
            f"stage{stage}",
            weights=list(weights.values()),
            base=f"stage{stage - 1}" if stage > 1 else options.base,
            synthetic=synthetic,
            listings=True,
            epochs=1,
            learning_rate=rate,
            validation=0,
            max_length=1300,
            group_by="source_id",
            resume=True,
            progress=True,
        )
        print(f"stage{stage}: {result}", flush=True)


if __name__ == "__main__":
    main()
