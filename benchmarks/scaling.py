"""Measure how time and memory grow with the input. Each run is a fresh process. Needs Linux or macOS.

    python benchmarks/scaling.py [context] [text] [score] [redact] [--scale 0.1]

"context" uses the starter, and "text" redacts one text with privacy-filter. The others use a tiny random
model, so that the work around it shows.
"""

import argparse
import json
import random
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from transformers import AutoTokenizer, ModernBertConfig, ModernBertForTokenClassification
from turns import peak_bytes, read_rows

from lettucedetect import Redactor, TransformerDetector, score_file
from lettucedetect.cli.main import main

ROWS = read_rows(Path(__file__).parents[1] / "examples" / "answers.jsonl")
SIZES = {
    "context": (4_000, 40_000),
    "text": (10_000, 100_000),
    "score": (2_000, 20_000),
    "redact": (10_000, 100_000),
}


def save_tiny(folder: str, tags: list[str]) -> str:
    config = ModernBertConfig(
        hidden_size=32,
        intermediate_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        id2label=dict(enumerate(tags)),
    )
    ModernBertForTokenClassification(config).save_pretrained(folder)
    AutoTokenizer.from_pretrained("answerdotai/ModernBERT-base").save_pretrained(folder)
    return folder


def write_answers(path: str, count: int) -> None:
    with open(path, "w") as file:
        file.writelines(json.dumps(ROWS[n % len(ROWS)] | {"id": n}) + "\n" for n in range(count))


def measure(job: str, size: int, precision: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        source, output = f"{folder}/in", f"{folder}/out"
        if job == "context":
            detector = TransformerDetector("starter", device="cpu")
            passages: list[str] = []
            while len(detector.tokenizer.tokenize("\npassage 1: ".join(passages))) < size - 100:
                passages.append(" ".join(random.Random(len(passages)).choice(ROWS)["context"]))
            began = time.perf_counter()
            detector.predict(passages, ROWS[0]["answer"])
        elif job == "text":
            redactor, chance = Redactor(device="cpu", precision=precision), random.Random(0)
            lines = (f"{n}. {chance.choice(chance.choice(ROWS)['context'])}" for n in range(size // 5))
            text = redactor.tokenizer.decode(redactor.tokenizer("\n".join(lines)).input_ids[:size])
            began = time.perf_counter()
            redactor.redact(text)
        elif job == "score":
            detector = TransformerDetector(save_tiny(f"{folder}/model", ["0", "1"]), device="cpu")
            write_answers(source, size)
            began = time.perf_counter()
            score_file(detector, source, output)
        else:
            model = save_tiny(f"{folder}/model", ["O", "B-X", "I-X"])
            with open(source, "w") as file:
                file.writelines(f"{n} {ROWS[n % len(ROWS)]['answer']}\n" for n in range(size))
            began = time.perf_counter()
            main(["redact", "--model", model, "-f", source, "--stdin-mode", "line", "-o", output])
        return f"{job} {size:,}: {time.perf_counter() - began:.1f} s, peak {peak_bytes('cpu') / 1e6:,.0f} MB"


def job_overhead(rows: int) -> str:
    """The time that the job spends outside the batch call, as a share of that call, on the starter."""
    inside = []

    class Timed(TransformerDetector):
        def score_batch(self, *args: object, **kwargs: object) -> list:
            began = time.perf_counter()
            found = super().score_batch(*args, **kwargs)
            inside.append(time.perf_counter() - began)
            return found

    with tempfile.TemporaryDirectory() as folder:
        detector = Timed("starter", device="cpu")
        write_answers(f"{folder}/in", rows)
        began = time.perf_counter()
        score_file(detector, f"{folder}/in", f"{folder}/out")
        extra = (time.perf_counter() - began) / sum(inside) - 1
        return f"score, {rows} rows on the starter: {extra:.1%} over the batch call"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the sizes")
    parser.add_argument("--precision", default="fp32", help='for "text"')
    options = parser.parse_args()
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        for job in options.jobs or SIZES:
            for size in SIZES[job]:
                print(
                    fresh.submit(measure, job, int(size * options.scale), options.precision).result(),
                    flush=True,
                )
            if job == "score":
                print(fresh.submit(job_overhead, int(100 * options.scale)).result(), flush=True)
