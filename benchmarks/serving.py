"""`lettucedetect serve` on loopback, against direct calls. The clients share the machine with the server.

    python benchmarks/serving.py [--rows 96] [--rounds 2] [--precision fp32] [--overload 30]
    python benchmarks/serving.py --live ragtruth_test.jsonl [--precision auto] [--scale 1]

"stock" is the same server with the stock forward on one request at a time, as lettucedetect 0.2.3 serves.
With --live it measures streams and turns instead; see live.py.
"""

import argparse
import asyncio
import statistics
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import httpx
import live
import psutil
from turns import hardware, read_rows, spread
from workloads import make_pairs

from lettucedetect import TransformerDetector

ROUTE, CLIENTS, QUEUE = "/v1/lettucedetect/spans", 32, 64

Body = dict[str, Any]


@contextmanager
def server(*flags: str) -> Iterator[tuple[str, psutil.Process]]:
    command = [sys.executable, "-m", "lettucedetect", "serve", "--model", "starter", "--port", "0", *flags]
    with subprocess.Popen(
        [*command, "--max-queue", str(QUEUE)], stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            url = next(line.split()[-1] for line in process.stderr if line.startswith("Serving on"))
            httpx.post(
                url + ROUTE, json={"contexts": ["Warm up."], "answer": "Warm."}, trust_env=False, timeout=99
            )
            yield url, psutil.Process(process.pid)
        finally:
            process.terminate()


def client_of(url: str) -> httpx.AsyncClient:
    limits = httpx.Limits(max_connections=None, keepalive_expiry=2)
    return httpx.AsyncClient(base_url=url, timeout=None, trust_env=False, limits=limits)


def seconds(call: Callable[[], object]) -> float:
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


async def in_parallel(url: str, bodies: list[Body]) -> float:
    async with client_of(url) as client:
        rest, began = iter(bodies), time.perf_counter()

        async def one() -> None:
            for body in rest:
                (await client.post(ROUTE, json=body)).raise_for_status()

        await asyncio.gather(*(one() for _ in range(CLIENTS)))
        return time.perf_counter() - began


def added_ms(url: str, detector: TransformerDetector, bodies: list[Body]) -> float:
    """The median over pairs of calls. A pause lets the other process's threads stop spinning."""
    with httpx.Client(base_url=url, trust_env=False, timeout=99) as client:
        differences = []
        for body in bodies:
            direct = partial(detector.predict, body["contexts"], body["answer"], None, "spans")
            took = []
            for call in direct, partial(client.post, ROUTE, json=body):
                time.sleep(0.05)
                took.append(seconds(call))
            differences.append(1000 * (took[1] - took[0]))
    return statistics.median(differences)


async def overloaded(
    url: str, process: psutil.Process, bodies: list[Body], rate: float, duration: float
) -> str:
    async with client_of(url) as client:
        sent, memory, began = [], [], time.perf_counter()
        for at, body in enumerate(islice(cycle(bodies), max(round(rate * duration), 3))):
            await asyncio.sleep(began + at / rate - time.perf_counter())
            sent.append(asyncio.create_task(client.post(ROUTE, json=body)))
            memory.append(process.memory_info().rss / 1e6)
        reached = len(sent) / (time.perf_counter() - began)
        statuses = Counter(response.status_code for response in await asyncio.gather(*sent))
    peaks = [f"{max(memory[n * len(memory) // 3 : (n + 1) * len(memory) // 3]):,.0f}" for n in range(3)]
    return f"At {reached:.0f} requests/s: {dict(statuses)}; peak MB in each third: {', '.join(peaks)}"


def measure_live(detector: TransformerDetector, options: argparse.Namespace) -> None:
    rows = [row for row in read_rows(options.live) if row.get("task_type", "Summary") == "Summary"]
    print(f"{hardware(str(detector.device))}; {detector.precision}; reads once: {detector.reads_once}")
    asyncio.run(live.streams(detector, rows, options.scale))
    with server("--precision", options.precision) as (url, _):
        asyncio.run(live.turns(client_of(url), ROUTE, detector, rows, options.scale))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=96)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--precision", default="fp32")
    parser.add_argument("--overload", type=float, default=30, help="seconds at ten times what it can serve")
    parser.add_argument("--live", type=Path, metavar="ROWS", help="measure streams, on these rows' summaries")
    parser.add_argument("--scale", type=float, default=1, help="of the inputs of --live")
    options = parser.parse_args()
    detector = TransformerDetector("starter", precision=options.precision)
    if options.live:
        measure_live(detector, options)
        return
    rows = read_rows(Path(__file__).parents[1] / "examples" / "answers.jsonl")
    pairs = make_pairs("short", rows, False, detector.tokenizer, options.rows / 32)
    bodies = [{"contexts": [context], "answer": answer} for context, answer in pairs]
    batch = partial(detector.predict_batch, *zip(*pairs, strict=True), None, "spans")
    detector.predict(*pairs[0])
    print(f"{hardware(str(detector.device))}; {detector.precision}; {len(pairs)} rows, {CLIENTS} clients")

    with server("--precision", options.precision) as (url, process):
        with server("--no-fast", "--batch-size", "1") as (stock, _):
            rounds = [
                [seconds(batch), *(asyncio.run(in_parallel(address, bodies)) for address in (url, stock))]
                for _ in range(options.rounds)
            ]
        rate = len(pairs) / statistics.median(served for _, served, _ in rounds)
        print(f"{rate:.1f} requests/s")
        print(f"Against predict_batch: {spread([direct / served for direct, served, _ in rounds])}")
        print(f"Against stock: {spread([locked / served for _, served, locked in rounds])}")
        print(f"A lone client waits {added_ms(url, detector, bodies[:40]):+.1f} ms longer than a direct call")
        if options.overload:
            print(asyncio.run(overloaded(url, process, bodies, 10 * rate, options.overload)))


if __name__ == "__main__":
    main()
