"""Time `score --ray local` with one and with two single-thread workers. Needs the ray extra.

    python benchmarks/ray_workers.py ROWS.jsonl

Start-up is the time of the same job on one trivial row for each worker.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("data", type=Path)
parser.add_argument("--model", default="starter")
parser.add_argument("--workers", type=int, nargs="+", default=[1, 2])
options = parser.parse_args()
rows = len(options.data.read_bytes().splitlines())


def seconds(source: Path, workers: int) -> float:
    with tempfile.TemporaryDirectory() as output:
        job = [sys.executable, "-m", "lettucedetect", "score", source, "-o", output, "--model", options.model]
        ray = ["--ray", "local", "--workers", str(workers), "--cpus-per-worker", "1"]
        began = time.perf_counter()
        subprocess.run([*job, *ray], check=True)
        return time.perf_counter() - began


print("| Workers | Whole job, s | Start-up, s | Rows/s after it | Ratio, whole job | Ratio after it |")
print("|---" * 6 + "|")
with tempfile.TemporaryDirectory() as folder:
    trivial, times = Path(folder, "trivial.jsonl"), []
    for workers in options.workers:
        trivial.write_text((json.dumps({"prompt": "a", "answer": "a"}) + "\n") * workers)
        start_up, whole = seconds(trivial, workers), seconds(options.data, workers)
        times.append((whole, working := whole - start_up))
        print(
            f"| {workers} | {whole:.0f} | {start_up:.0f} | {rows / working:.2f} "
            f"| {times[0][0] / whole:.2f} | {times[0][1] / working:.2f} |",
            flush=True,
        )
