"""Time lettucedetect against its peers, taking turns, and print the ratios.

lettucedetect 0.2.3 comes from another environment (--old-python). Without that, the baseline is the stock
model called one row at a time, which is what 0.2.3 does. The runtimes need onnx and onnxruntime, or onnx,
openvino and nncf. Every contender runs the model's weights with full attention, but for auto-once, which
reads each prompt once for all of its answers and so gives other probabilities. Close other programs first.

    python benchmarks/detection.py --data ragtruth_test.jsonl --old-python /path/to/0.2.3/bin/python
"""

import argparse
import statistics
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import contenders
import numpy as np
from ceiling import best_rate
from turns import Turn, contender, hardware, print_table, read_rows, spread
from workloads import WORKLOADS, make_pairs

from lettucedetect import TransformerDetector
from lettucedetect.engine.precision import fastest
from lettucedetect.evaluation import metrics

HEADER = (
    "Contender",
    "Ratio",
    "Tokens/s",
    "Of ceiling",
    "Peak GB so far",
    "Largest difference",
    "Decisions equal",
    "Flagged F1",
)


def figures(
    turns: list[Turn], baseline: list[Turn], tokens: int, ceiling: float, threshold: float
) -> list[str]:
    rate = tokens / statistics.median(turn.seconds for turn in turns)
    theirs, ours = (np.concatenate(side[-1].results) for side in (baseline, turns))
    return [
        spread([base.seconds / turn.seconds for base, turn in zip(baseline, turns, strict=True)]),
        f"{rate:,.0f}",
        f"{rate / ceiling:.0%}",
        f"{turns[-1].peak_bytes / 1e9:.2f}",
        f"{abs(theirs - ours).max():.1e}",
        f"{np.mean((theirs > threshold) == (ours > threshold)):.2%}",
        f"{metrics.example_scores(theirs > threshold, ours > threshold)['f1']:.3f}",
    ]


def compare(options: argparse.Namespace, folder: str, stack: ExitStack) -> None:
    detector = TransformerDetector(options.model, device=options.device)
    detector.model.config.update(
        {"read_once": False, "hallucination_threshold": None, "hallucination_rules": False}
    )
    detector.model.save_pretrained(folder)
    detector.tokenizer.save_pretrained(folder)
    rows = read_rows(options.data or Path(__file__).parents[1] / "examples" / "answers.jsonl")
    calibration = [(row.get("prompt", row["answer"])[:600], row["answer"][:200]) for row in rows[:16]]
    contenders.export(folder, options.contenders, calibration)
    weights = [w for name, w in detector.model.named_parameters() if w.ndim == 2 and "embeddings" not in name]
    operations = 2 * sum(weight.numel() for weight in weights)

    pythons = dict.fromkeys(options.contenders, sys.executable)
    if not options.no_baseline:
        pythons = (
            {"0.2.3": options.old_python} if options.old_python else {"loop": sys.executable}
        ) | pythons
    auto = fastest(detector.device, True)
    precisions = {
        name: auto
        if name.startswith("auto")
        else next((kind for kind in ("int8", "bf16", "fp16") if kind in name), "fp32")
        for name in pythons
    }
    print(f"{hardware(options.device)}. Here auto is {auto}.")
    commands = {n: [python, contenders.__file__, n, folder, options.device] for n, python in pythons.items()}
    if options.earlier:
        earlier = [sys.executable, contenders.__file__, "auto", folder, options.device]
        commands["earlier auto"] = ["env", f"PYTHONPATH={options.earlier}", *earlier]
        precisions["earlier auto"] = auto
    ready = {n: stack.enter_context(contender(line, contenders.WARM_UP)) for n, line in commands.items()}
    for workload in options.workloads:
        pairs = make_pairs(workload, rows, bool(options.data), detector.tokenizer, options.scale)
        tokens = sum(len(detector.tokenizer(*pair).input_ids) for pair in pairs)
        turns: dict[str, list[Turn]] = {name: [] for name in commands}
        rates = dict.fromkeys(precisions.values(), 0.0)
        for number in range(options.rounds):
            rates = {kind: max(rate, best_rate(weights[:4], kind)) for kind, rate in rates.items()}
            for name in list(ready)[:: -1 if number % 2 else 1]:
                turns[name].append(ready[name](pairs))
        ceilings = ", ".join(f"{rate / 1e9:.0f} in {kind}" for kind, rate in rates.items())
        print(
            f"\n{workload}: {len(pairs)} rows, {tokens:,} tokens. The best products, in GOP/s: {ceilings}.\n"
        )
        baseline = next(iter(turns.values()))
        table = [
            [
                name,
                *figures(taken, baseline, tokens, rates[precisions[name]] / operations, detector.threshold),
            ]
            for name, taken in turns.items()
        ]
        print_table(HEADER, table)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--model", default="starter")
    parser.add_argument("--device", default="cpu")
    parser.add_argument(
        "--data",
        type=Path,
        help="JSONL with prompt and answer; without it, rows are made up. The shared workload needs it",
    )
    parser.add_argument("--old-python", help="the interpreter of an environment that has lettucedetect 0.2.3")
    parser.add_argument("--earlier", metavar="FOLDER", help="a checkout of another commit, to time its auto")
    parser.add_argument("--contenders", nargs="+", choices=contenders.NAMES, default=["fp32", "auto"])
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=["short", "rag", "long"])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of rows")
    parser.add_argument("--no-baseline", action="store_true", help="compare with the first contender")
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        compare(parser.parse_args(), folder, stack)


if __name__ == "__main__":
    main()
