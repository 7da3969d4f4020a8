"""Train the starter: python recipe/train_starter.py DATA WORK

DATA holds the sets that the starter credits, as JSON Lines, and the chat scenes. The first stage starts from
ModernBERT-base and each other from the last, and a stopped run goes on where it was. The result is
WORK/starter.
"""

import argparse
import json
import os
import warnings
from collections.abc import Iterator
from pathlib import Path

from finish import finish
from scene_rows import Row
from sets import Source, is_scenes, read_rows, sources_of, tokens_in

from lettucedetect import RowWarning, train_file

BASE = "answerdotai/ModernBERT-base"
EVERYDAY = Path(__file__).resolve().with_name("everyday.jsonl")

# Each stage's synthetic pairs, learning rate and seed.
STAGES = ((4000, 1e-3, 0), (16000, 1e-3, 0), (600, 4e-4, 1), (500, 3e-4, 2), (2000, 5e-4, 3))
SWAPS_FROM = 2  # The first stage, counted from 0, whose scenes start again with slots for copied numbers.
# The thousands of tokens that each stage reads of each set. A stage goes on where the last one stopped.
MIX = {
    "chat": (700, 620, 70, 200, 750),
    "support": (120, 140, 10, 20, 130),
    "tools": (60, 70, 0, 20, 60),
    "short": (67, 110, 15, 15, 60),
    "overviews": (40, 40, 0, 0, 40),
    "summaries": (40, 30, 0, 15, 45),
    "sgd": (120, 70, 0, 0, 40),
    "snli_cad": (70, 30, 0, 0, 0),
    "mnli": (150, 80, 10, 10, 60),
    "paws": (50, 20, 0, 0, 30),
    "fever_symmetric": (25, 15, 0, 0, 0),
    "infotabs": (60, 30, 0, 0, 30),
    "boolq": (60, 0, 0, 0, 0),
    "fm2": (40, 0, 0, 0, 50),
    "sharc": (40, 0, 0, 0, 40),
    "condaqa": (30, 0, 0, 0, 0),
    "summedits": (80, 50, 0, 0, 40),
    "bump": (60, 40, 0, 15, 100),
    "ragtruth_qa": (250, 400, 55, 50, 350),
    "venues": (0, 200, 20, 20, 120),
    "articles": (0, 180, 15, 15, 150),
    "ragtruth_summary": (0, 75, 30, 0, 105),
    "quintd": (0, 30, 0, 0, 30),
    "refchecker_dolly": (0, 60, 0, 0, 0),
    "ragbench": (0, 40, 0, 0, 50),
    "defacto": (0, 0, 35, 30, 200),
    "rewordings": (0, 0, 100, 25, 125),
    "briefings": (0, 0, 45, 45, 90),
    "neighbours": (0, 0, 70, 15, 85),
    "records": (0, 0, 45, 15, 60),
    "actions": (0, 0, 35, 25, 60),
    "additions": (0, 0, 25, 15, 40),
    "verdicts": (0, 0, 70, 20, 90),
    "news": (0, 0, 60, 20, 80),
}
# The thousands of tokens of held-out sources that are scored after each stage.
HELD_OUT = {"chat": 20, "ragtruth_qa": 60, "summedits": 16, "bump": 24, "refchecker_dolly": 7}


def take(sources: Iterator[Source], thousands: float) -> list[Row]:
    """The rows of the next sources, up to about that many thousand tokens."""
    rows, tokens = [], 0.0
    while tokens < 1000 * thousands and (source := next(sources, None)):
        rows += source
        tokens += tokens_in(source)
    return rows


def write(name: str, rows: list[Row]) -> list[str]:
    """Write the rows with passages to one file, and those with finished prompts to another."""
    files = []
    for suffix, column in ("", "context"), (".prompts", "prompt"):
        lines = [
            json.dumps(row | {"source": f"{name} {at}"}) + "\n"
            for at, row in enumerate(rows)
            if column in row
        ]
        if lines:
            files.append(f"{name}{suffix}.jsonl")
            Path(files[-1]).write_text("".join(lines))
    return files


def write_held_out(data: Path) -> list[str]:
    files = write("chat_dev", read_rows(data / "chat_dev.jsonl")) + write("everyday", read_rows(EVERYDAY))
    for name, thousands in HELD_OUT.items():
        files += write(f"{name}.held_out", take(sources_of(name, data, held_out=True), thousands))
    return files


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda path: Path(path).resolve())
    parser.add_argument("work", type=Path)
    parser.add_argument("--fused", action="store_true", help="use fused.py; it needs g++ and AVX2")
    parser.add_argument("--stages", type=int, choices=range(1, len(STAGES) + 1), default=len(STAGES))
    options = parser.parse_args()
    if options.fused:
        from fused import FusedForward

        from lettucedetect.training import trainer

        trainer.Forward = FusedForward
    options.work.mkdir(parents=True, exist_ok=True)
    os.chdir(options.work)
    warnings.simplefilter("ignore", RowWarning)

    held_out = write_held_out(options.data)
    sources = {name: sources_of(name, options.data, held_out=False) for name in MIX}
    for stage, (synthetic, rate, seed) in enumerate(STAGES[: options.stages]):
        if stage == SWAPS_FROM:
            for name in filter(is_scenes, MIX):
                sources[name] = sources_of(name, options.data, held_out=False, swaps=True)
        rows = {name: take(sources[name], thousands[stage]) for name, thousands in MIX.items()}
        output = f"stage{stage + 1}"
        if Path(output, "adapter_config.json").exists():
            continue
        files = [file for name in MIX for file in write(name, rows[name])]
        result = train_file(
            files + held_out,
            output,
            weights=[1] * len(files) + [0] * len(held_out),
            base=f"stage{stage}" if stage else BASE,
            read_once=True,
            synthetic=synthetic,
            listings=True,
            epochs=1,
            learning_rate=rate,
            seed=seed,
            validation=0,
            max_length=1800,
            precision="int8" if options.fused else "auto",
            group_by="source",
            resume=True,
            progress=True,
        )
        print(f"{output}: {result}", flush=True)
        for name, figures in result.held_out["groups"].items():
            print(f"  {name}: AUROC {figures['example']['auroc']:.3f} on {figures['rows']} rows", flush=True)
    everyday_and_chat = read_rows(EVERYDAY) + read_rows(options.data / "chat_dev.jsonl")
    finish(Path(f"stage{options.stages}"), everyday_and_chat, Path("starter"))


if __name__ == "__main__":
    main()
