"""Time lettucedetect against its peers, taking turns, and print the ratios.

Each contender lives in a process of its own, so its peak memory is its own and lettucedetect 0.2.3
can come from another environment (--old-python). Without that, the baseline is the stock model called
one row at a time, which is what 0.2.3 does. Close other programs first.

    python examples/benchmark.py --data ragtruth_test.jsonl --old-python /path/to/0.2.3/bin/python
"""

import argparse
import json
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForTokenClassification, AutoTokenizer

Pairs = list[tuple[str, str]]
Scorer = Callable[[Pairs], list[list[float]]]

OURS = ("fp32", "single", "int8", "bf16", "fp16")
RUNTIMES = ("onnxruntime", "openvino")
PEERS = ("padded", "sorted", "sorted-bf16", *RUNTIMES)
# Name: (rows, the range of a row's tokens, the answer's share of them)
WORKLOADS = {
    "rag": (16, (320, 1300), 0.2),
    "short": (32, (40, 120), 0.3),
    "long": (2, (3450, 3550), 0.05),
    "full": (16, (4090, 4090), 0.05),
}


def detector_scorer(name: str, folder: str, device: str) -> Scorer:
    """This package, or 0.2.3 when run by its interpreter."""
    from lettucedetect import HallucinationDetector

    options = {"precision": name} if name in ("int8", "bf16", "fp16") else {}
    detector = HallucinationDetector("transformer", model_path=folder, device=device, **options)

    def score(pairs: Pairs) -> list[list[float]]:
        if name == "single":
            results = [detector.predict_prompt(*pair) for pair in pairs]
        else:
            results = detector.predict_prompt_batch([p for p, _ in pairs], [a for _, a in pairs])
        return [[token["prob"] for token in tokens] for tokens in results]

    return score


def stock_scorer(name: str, folder: str, device: str) -> Scorer:
    """The stock model: row by row, padded in input order or by length, or exported to a runtime."""
    tokenizer = AutoTokenizer.from_pretrained(folder)
    forward = stock_forward(name, folder, device)
    size = 16 if name.startswith(("padded", "sorted")) else 1

    @torch.inference_mode()
    def score(pairs: Pairs) -> list[list[float]]:
        rows = tokenizer([p for p, _ in pairs], [a for _, a in pairs])
        order = list(range(len(pairs)))
        if name.startswith("sorted"):
            order.sort(key=lambda i: len(rows.input_ids[i]))
        results: list[list[float]] = [[] for _ in pairs]
        for start in range(0, len(order), size):
            group = order[start : start + size]
            batch = tokenizer.pad({"input_ids": [rows.input_ids[i] for i in group]}, return_tensors="pt")
            logits = torch.as_tensor(forward(batch.input_ids, batch.attention_mask))
            for i, probs in zip(group, logits.float().softmax(-1)[..., 1].cpu(), strict=True):
                results[i] = probs[rows.sequence_ids(i).index(1) : len(rows.input_ids[i])].tolist()
        return results

    return score


def stock_forward(name: str, folder: str, device: str) -> Callable[[torch.Tensor, torch.Tensor], Any]:
    if name == "onnxruntime":
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        session = onnxruntime.InferenceSession(f"{folder}/model.onnx")
        return lambda ids, mask: session.run(
            None, {"input_ids": ids.numpy(), "attention_mask": mask.numpy()}
        )[0]
    if name == "openvino":
        sys.modules["openvino_telemetry"] = None  # OpenVINO reports its use unless this import fails.
        import openvino

        compiled = openvino.compile_model(f"{folder}/model.onnx", "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
        return lambda ids, mask: compiled([ids.numpy(), mask.numpy()])[0]
    dtype = torch.bfloat16 if name.endswith("bf16") else torch.float32
    model = AutoModelForTokenClassification.from_pretrained(folder, dtype=dtype, attn_implementation="sdpa")
    model.to(device)
    return lambda ids, mask: model(input_ids=ids.to(device), attention_mask=mask.to(device)).logits


def serve(name: str, folder: str, device: str) -> None:
    """A contender's process: for each line of pairs, a line with the time, memory and probabilities."""
    replies, sys.stdout = sys.stdout, sys.stderr
    score = (detector_scorer if name in (*OURS, "0.2.3") else stock_scorer)(name, folder, device)
    for line in sys.stdin:
        pairs = json.loads(line)
        score(
            [("The ferry leaves at nine.", "It leaves at ten.")] * 2
        )  # Idle memory may have been paged out.
        began = time.perf_counter()
        probs = score(pairs)
        print(json.dumps([time.perf_counter() - began, peak_bytes(device), probs]), file=replies, flush=True)


def peak_bytes(device: str) -> int:
    if device.startswith("cuda"):
        return torch.cuda.max_memory_allocated(device)
    if sys.platform == "linux":  # There, getrusage would count the parent's peak too.
        return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


@contextmanager
def contender(python: str, name: str, folder: str, device: str) -> Iterator[Callable[[Pairs], Any]]:
    command = [python, __file__, "--serve", name, "--model", folder, "--device", device]
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, text=True
        ) as process,
    ):

        def run(pairs: Pairs) -> Any:
            print(json.dumps(pairs), file=process.stdin, flush=True)
            if not (reply := process.stdout.readline()):
                log.seek(0)
                sys.exit(f"{name} failed:\n{log.read()[-2000:]}")
            return json.loads(reply)

        run([("It is warm.", "It is.")])  # Wait until it has loaded.
        yield run


def make_pairs(workload: str, rows: list[dict[str, str]], real: bool, tokenizer: Any, scale: float) -> Pairs:
    """A seeded sample of real rows, or pairs of set lengths cut from the rows' text."""
    count, lengths, share = WORKLOADS[workload]
    count, chance = max(1, round(count * scale)), random.Random(0)
    if workload == "rag" and real:
        return [(row["prompt"], row["answer"]) for row in chance.sample(rows, min(count, len(rows)))]
    ids = tokenizer.backend_tokenizer.encode(
        " ".join(row["answer"] for row in chance.choices(rows, k=1000))
    ).ids[1:-1]

    def text(tokens: int) -> str:
        start = chance.randrange(len(ids) - tokens)
        return tokenizer.backend_tokenizer.decode(ids[start : start + tokens])

    sizes = [chance.randint(*lengths) - 3 for _ in range(count)]
    return [(text(size - int(size * share)), text(int(size * share))) for size in sizes]


@torch.inference_mode()
def matrix_rate(weights: list[torch.Tensor]) -> float:
    """The best fp32 rate, in FLOP/s, of large matrix products with the model's own weights."""
    inputs = {w.shape[1]: torch.randn(2048, w.shape[1], device=w.device) for w in weights}
    seconds = []
    for _ in range(20):
        began = time.perf_counter()
        [inputs[w.shape[1]] @ w.T for w in weights][-1][0, 0].item()
        seconds.append(time.perf_counter() - began)
    return 2 * 2048 * sum(w.numel() for w in weights) / min(seconds)


def export_onnx(folder: str) -> None:
    model = AutoModelForTokenClassification.from_pretrained(folder, attn_implementation="sdpa")
    ids = torch.full((1, 200), 10)
    inputs = {"input_ids": ids, "attention_mask": (torch.arange(200) < 190).long()[None]}
    axes = {name: {1: "tokens"} for name in inputs}
    torch.onnx.export(
        model,
        (),
        f"{folder}/model.onnx",
        kwargs=inputs,
        input_names=list(inputs),
        dynamic_axes=axes,
        dynamo=False,
    )


def report(runs: dict[str, list[Any]], tokens: int, ceiling: float) -> None:
    """The first contender is the baseline. Ratios are medians of the ratio within each round."""
    baseline = next(iter(runs.values()))
    print(
        "| Contender | Ratio | Range | Tokens/s | Of ceiling | Peak GB | Largest difference |\n"
        + "|---" * 7
        + "|"
    )
    for name, rounds in runs.items():
        ratios = [theirs[0] / ours[0] for theirs, ours in zip(baseline, rounds, strict=True)]
        rate = tokens / statistics.median(seconds for seconds, _, _ in rounds)
        rows = zip(baseline[-1][2], rounds[-1][2], strict=True)
        difference = max(abs(a - b) for theirs, ours in rows for a, b in zip(theirs, ours, strict=True))
        print(
            f"| {name} | {statistics.median(ratios):.2f} | {min(ratios):.2f}-{max(ratios):.2f} | {rate:,.0f} "
            f"| {rate / ceiling:.0%} | {rounds[-1][1] / 1e9:.2f} | {difference:.1e} |",
            flush=True,
        )


def compare(options: argparse.Namespace, folder: str) -> None:
    from lettucedetect import TransformerDetector

    detector = TransformerDetector(options.model, device=options.device)
    detector.model.save_pretrained(folder)
    detector.tokenizer.save_pretrained(folder)
    if set(RUNTIMES) & set(options.contenders):
        export_onnx(folder)
    weights = [w for name, w in detector.model.named_parameters() if w.ndim == 2 and "embeddings" not in name]
    source = options.data or Path(__file__).with_name("answers.jsonl")
    rows = [json.loads(line) for line in source.read_text(encoding="utf-8").split("\n") if line]
    pythons = dict.fromkeys(options.contenders, sys.executable)
    if not options.no_baseline:
        pythons = (
            {"0.2.3": options.old_python} if options.old_python else {"loop": sys.executable}
        ) | pythons

    for workload in options.workloads:
        pairs = make_pairs(workload, rows, bool(options.data), detector.tokenizer, options.scale)
        tokens = sum(len(detector.tokenizer(*pair).input_ids) for pair in pairs)
        runs: dict[str, list[Any]] = {name: [] for name in pythons}
        rates = []
        with ExitStack() as stack:
            ready = {
                name: stack.enter_context(contender(python, name, folder, options.device))
                for name, python in pythons.items()
            }
            for turn in range(options.rounds):
                rates.append(matrix_rate(weights[:4]))
                for name in list(ready)[:: -1 if turn % 2 else 1]:
                    runs[name].append(ready[name](pairs))
        ceiling = max(rates) / (2 * sum(w.numel() for w in weights))
        print(
            f"\n{workload}: {len(pairs)} rows, {tokens:,} tokens, {options.device}, "
            f"{torch.get_num_threads()} threads. Ceiling: {max(rates) / 1e9:.0f} GFLOP/s in fp32, "
            f"or {ceiling:,.0f} tokens/s for the linear layers alone.\n"
        )
        report(runs, tokens, ceiling)


def main() -> None:
    installed = [name for name in RUNTIMES if find_spec(name) and find_spec("onnx")]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--model", default="starter")
    parser.add_argument("--device", default="cpu")
    parser.add_argument(
        "--data", type=Path, help="JSONL with prompt and answer; without it, rows are made up"
    )
    parser.add_argument("--old-python", help="the interpreter of an environment that has lettucedetect 0.2.3")
    parser.add_argument(
        "--contenders",
        nargs="+",
        choices=OURS + PEERS,
        default=["fp32", "single", "int8", "padded", *installed],
    )
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=["rag", "short", "long"])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of rows")
    parser.add_argument("--no-baseline", action="store_true", help="compare with the first contender")
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        return serve(options.serve, options.model, options.device)
    with tempfile.TemporaryDirectory() as folder:
        compare(options, folder)


if __name__ == "__main__":
    main()
