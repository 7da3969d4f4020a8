"""Contenders that take turns, each in a process of its own, so that its peak memory is its own."""

import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import torch


class Turn(NamedTuple):
    seconds: float
    peak_bytes: int
    results: Any


def serve(build: Callable[[], Callable[[Any], Any]], warm_up: Any, device: str) -> None:
    """A contender's process: for each line of inputs, a line with the time, the memory and the results."""
    replies, sys.stdout = sys.stdout, sys.stderr
    work = build()
    for line in sys.stdin:
        inputs = json.loads(line)
        work(warm_up)  # Idle memory may have been paged out.
        began = time.perf_counter()
        results = work(inputs)
        print(
            json.dumps([time.perf_counter() - began, peak_bytes(device), results]), file=replies, flush=True
        )


@contextmanager
def contender(command: Sequence[str], warm_up: Any) -> Iterator[Callable[[Any], Turn]]:
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with tempfile.TemporaryFile("w+") as log, subprocess.Popen(command, stderr=log, **pipes) as process:

        def run(inputs: Any) -> Turn:
            print(json.dumps(inputs), file=process.stdin, flush=True)
            if not (reply := process.stdout.readline()):
                log.seek(0)
                sys.exit(f"{' '.join(command)} failed:\n{log.read()[-2000:]}")
            return Turn(*json.loads(reply))

        run(warm_up)  # Wait until it has loaded, and has read its weights once.
        yield run


def peak_bytes(device: str) -> int:
    if device.startswith("cuda"):
        return torch.cuda.max_memory_allocated(device)
    if sys.platform == "linux":  # There, getrusage would count the parent's peak too.
        return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def spread(ratios: Sequence[float]) -> str:
    return f"{statistics.median(ratios):.2f} ({min(ratios):.2f}-{max(ratios):.2f})"


def hardware(device: str) -> str:
    if device.startswith("cuda"):
        return torch.cuda.get_device_name(device)
    found = torch.cpu.get_capabilities()
    names = ("avx2", "avx512_f", "avx_vnni", "avx512_vnni", "avx512_bf16", "amx_bf16")
    return (
        f"{found.get('cpu_name')} ({', '.join(filter(found.get, names))}), {torch.get_num_threads()} threads"
    )


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    for cells in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def read_rows(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]
