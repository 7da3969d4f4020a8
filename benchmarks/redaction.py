"""Time Redactor against the stock fp32 model called one text at a time, and compare what they redact.

    python benchmarks/redaction.py TEXTS.jsonl

Each row has "text". The stock model is slow, so in each round it reads another sample of the texts, and
speeds are compared in tokens a second. The texts of 4,096 tokens are the short ones joined. With
--pipeline, the baseline is a loop over transformers' pipeline.
"""

import argparse
import random
import statistics
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForTokenClassification, AutoTokenizer, pipeline
from turns import contender, hardware, print_table, read_rows, serve, spread

from lettucedetect import Redactor
from lettucedetect.engine.rows import encoder_for

HEADER = ("Contender", "Ratio", "Tokens/s", "Peak GB", "Redacted characters kept", "Added")


def build(name: str, options: argparse.Namespace) -> Callable[[Any], Any]:
    """Make a function that gives each text's spans or, when asked for "probs", its tokens' probabilities."""
    shared = {"device": options.device}
    if name == "stock" and options.pipeline:
        tagger = pipeline("token-classification", options.model, aggregation_strategy="first", **shared)
        return lambda asked: [
            [(span["start"], span["end"]) for span in tagger(text)] for text in asked["texts"]
        ]
    if name == "stock":
        model = AutoModelForTokenClassification.from_pretrained(options.model, dtype=torch.float32)
        redactor = Redactor(
            model, tokenizer=AutoTokenizer.from_pretrained(options.model), fast=False, **shared
        )
    else:
        redactor = Redactor(options.model, precision=name.replace("single", "fp32"), **shared)
    encoder = encoder_for(redactor.tokenizer)

    def work(asked: dict[str, Any]) -> list[Any]:
        texts, alone = asked["texts"], name in ("stock", "single")
        if asked.get("probs"):
            rows = list(map(encoder.single, encoder.ids(texts)))
            logits = dict(redactor._engine(1 if alone else None).run(rows, encoder.pad_id))
            return [torch.from_numpy(logits[at]).softmax(1).tolist() for at in range(len(rows))]
        results = map(redactor.redact, texts) if alone else redactor.redact_many(texts)
        return [[(span.start, span.end) for span in result.detected_spans] for result in results]

    return work


def characters(spans: dict[int, Any], texts: Any) -> set[tuple[int, int]]:
    return {(text, at) for text in texts for start, end in spans[text] for at in range(start, end)}


def compare(options: argparse.Namespace, ready: dict[str, Any], texts: list[str], sampled: int) -> None:
    sizes = list(map(len, AutoTokenizer.from_pretrained(options.model)(texts).input_ids))
    order = random.Random(0).sample(range(len(texts)), len(texts))
    rates: dict[str, list[float]] = {name: [] for name in ready}
    spans: dict[str, dict[int, Any]] = {name: {} for name in ready}
    peaks = {}
    for number in range(options.rounds):
        sample = (order * options.rounds)[number * sampled :][:sampled]
        for name in list(ready)[:: -1 if number % 2 else 1]:
            read = sample if name in ("stock", "single") else range(len(texts))
            seconds, peaks[name], results = ready[name]({"texts": [texts[at] for at in read]})
            rates[name].append(sum(sizes[at] for at in read) / seconds)
            spans[name].update(zip(read, results, strict=True))
    expected, table = characters(spans["stock"], spans["stock"]), []
    for name, speeds in rates.items():
        masked = characters(spans[name], spans["stock"])
        total = max(len(expected), 1)
        ratios = [ours / theirs for ours, theirs in zip(speeds, rates["stock"], strict=True)]
        speed = spread(ratios), f"{statistics.median(speeds):,.0f}", f"{peaks[name] / 1e9:.2f}"
        table.append(
            [name, *speed, f"{len(masked & expected) / total:.2%}", f"{len(masked - expected) / total:.2%}"]
        )
    print(f"\n{len(texts):,} texts, {sum(sizes):,} tokens; the stock model read {len(spans['stock'])}.\n")
    print_table(HEADER, table)
    if "fp32" in ready and not options.pipeline:
        asked = {"texts": [texts[at] for at in order[:sampled]], "probs": True}
        theirs, ours = (np.concatenate(ready[name](asked).results) for name in ("stock", "fp32"))
        off = abs(theirs - ours).max(axis=1)
        print(f"\nfp32 on {len(off):,} tokens: off by {off.max():.1e} at most, {sum(off > 1e-4)} over 1e-4")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="openai/privacy-filter")
    parser.add_argument("--device", default="cpu")
    names = ["fp32", "auto", "int8", "bf16", "fp16", "single"]
    parser.add_argument("--contenders", nargs="+", choices=names, default=names[:2])
    parser.add_argument("--workloads", nargs="+", choices=["short", "long"], default=["short", "long"])
    parser.add_argument("--sample", type=int, default=100, help="short texts a round for the stock model")
    parser.add_argument("--pipeline", action="store_true")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    options = parser.parse_args()
    texts = [row["text"] for row in read_rows(options.data)]
    if options.serve:
        return serve(lambda: build(options.serve, options), {"texts": texts[:1]}, options.device)

    print(hardware(options.device))
    with ExitStack() as stack:
        command = [sys.executable, *sys.argv, "--serve"]
        ready = {
            name: stack.enter_context(contender([*command, name], {"texts": texts[:20]}))
            for name in ("stock", *options.contenders)
        }
        if "short" in options.workloads:
            compare(options, ready, texts, min(options.sample, len(texts)))
        if "long" in options.workloads:
            tokenizer = AutoTokenizer.from_pretrained(options.model)
            ids = tokenizer("\n".join(texts)).input_ids
            compare(options, ready, [tokenizer.decode(ids[at * 4096 :][:4094]) for at in range(4)], 1)


if __name__ == "__main__":
    main()
