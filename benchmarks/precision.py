"""Measure what a lower precision changes: python benchmarks/precision.py ROWS.jsonl int8 bf16

The file needs prompt and answer in each row. "int8" is int8 as a CPU with AVX2 alone runs it, and
"int8+vnni" is the compiled kernels. Any x86 CPU can run both, but the second is slow without AVX-512 VNNI.
"""

import argparse
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from turns import print_table, read_rows
from workloads import make_pairs

from lettucedetect import TransformerDetector
from lettucedetect.evaluation import metrics

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path)
parser.add_argument("precisions", nargs="+", choices=["auto", "int8", "int8+vnni", "bf16", "fp16"])
parser.add_argument("--model", default="starter")
parser.add_argument("--device", default="cpu")
parser.add_argument(
    "--short", action="store_true", help="as many pairs of 40-120 tokens, cut from the answers"
)
options = parser.parse_args()
rows = read_rows(options.data)


def measure(precision: str) -> tuple[np.ndarray, np.ndarray]:
    """Every answer token's probability and decision."""
    pretended = {
        "int8": dict.fromkeys(["avx512_vnni", "avx512_bf16", "amx_bf16"], False),
        "int8+vnni": {"avx512_vnni": True, "amx_int8": False},
    }
    reported = dict(torch.cpu.get_capabilities()) | pretended.get(precision, {})
    with patch("torch.cpu.get_capabilities", lambda: reported):
        detector = TransformerDetector(
            options.model, device=options.device, precision=precision.split("+")[0], rules=False
        )
        pairs = [(row["prompt"], row["answer"]) for row in rows]
        if options.short:
            pairs = make_pairs("short", rows, False, detector.tokenizer, len(rows) / 32)
        results = detector.predict_prompt_batch(*zip(*pairs, strict=True))
    probs = np.array([token["prob"] for tokens in results for token in tokens[:-1]])
    return probs, probs > detector.threshold


exact, exact_flags = measure("fp32")
print(f"fp32: {len(rows)} rows, {len(exact):,} answer tokens, {exact_flags.sum():,} flagged\n")
print_table(
    ["Precision", "Decisions equal", "Flagged F1", "Off by: mean", "99.9th percentile", "Largest"], []
)
for precision in options.precisions:
    probs, flags = measure(precision)
    off, f1 = abs(probs - exact), metrics.example_scores(exact_flags, flags)["f1"]
    print(
        f"| {precision} | {np.mean(flags == exact_flags):.2%} | {f1:.3f} | {off.mean():.2g} "
        f"| {np.quantile(off, 0.999):.2g} | {off.max():.2g} |",
        flush=True,
    )
