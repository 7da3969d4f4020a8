"""What a stream costs, and how long a short request waits beside a long one. Run it as `serving.py --live`.

Answers are written a word at a time, by a writer who waits for each complete sentence's verdict. Every
sentence therefore gets a check of its own, which is the most that a stream can cost.
"""

import asyncio
import random
import re
import statistics
import time
from collections.abc import AsyncIterator
from itertools import cycle, islice
from typing import Any, NamedTuple

import httpx
from turns import spread

from lettucedetect import AsyncDetector, TransformerDetector
from lettucedetect.sentences.splitting import Splitter

SUMMARIES, SENTENCES, LONG_CHARS, BATCH_TOKENS = 8, 80, 100_000, 4000
PASSAGE = "The ferry to Holm leaves at 9:15. It carries 240 passengers and 30 cars. Dogs travel free."
CLAIMS = (
    "The ferry to Holm leaves at 9:15.",
    "It carries 240 passengers and 30 cars.",
    "Dogs travel free on it.",
)


class Cost(NamedTuple):
    cpu_seconds: float
    last_wait: float  # From the last delta to the last verdict.


async def filtered(guard: AsyncDetector, passages: list[str], answer: str) -> Cost:
    words, splitter = re.findall(r"\s*\S+", answer), Splitter()
    complete = [max((piece.end for piece in splitter.feed(word)), default=0) for word in words]
    released, last_delta, progress = 0, 0.0, asyncio.Event()

    async def deltas() -> AsyncIterator[str]:
        nonlocal last_delta
        for word, end in zip(words, complete, strict=True):
            last_delta = time.perf_counter()
            yield word
            await asyncio.sleep(0.002)
            while released < end:
                await progress.wait()
                progress.clear()

    began = time.process_time()
    async for text in guard.filter(passages, deltas(), on_flag=lambda sentence: sentence["text"]):
        released += len(text)
        progress.set()
    return Cost(time.process_time() - began, time.perf_counter() - last_delta)


async def checked_whole(guard: AsyncDetector, passages: list[str], answer: str) -> Cost:
    cpu, wall = time.process_time(), time.perf_counter()
    await guard.predict(passages, answer, output_format="sentences")
    return Cost(time.process_time() - cpu, time.perf_counter() - wall)


async def streams(detector: TransformerDetector, rows: list[dict[str, Any]], scale: float) -> None:
    guard = AsyncDetector(detector)
    await filtered(guard, [PASSAGE], " ".join(CLAIMS))  # Warm up.
    sample = random.Random(0).sample(rows, min(max(round(SUMMARIES * scale), 1), len(rows)))
    cpu, waits = [], []
    for row in sample:
        whole = await checked_whole(guard, row["context"], row["answer"])
        streamed = await filtered(guard, row["context"], row["answer"])
        cpu.append(streamed.cpu_seconds / whole.cpu_seconds)
        waits.append(streamed.last_wait / whole.last_wait)
    print(f"A streamed summary's CPU, in checks of the finished answer: {spread(cpu)}, of {len(sample)} rows")
    print(f"From the last delta to the last verdict, against one such check: {spread(waits)}", flush=True)

    count = max(round(SENTENCES * scale), 1)
    short = await filtered(guard, [PASSAGE], " ".join(islice(cycle(CLAIMS), count)))
    long = await filtered(guard, [PASSAGE], " ".join(islice(cycle(CLAIMS), 4 * count)))
    ratio = long.cpu_seconds / short.cpu_seconds
    print(f"filter's CPU for {4 * count} sentences against {count}: {ratio:.2f}", flush=True)


async def turns(
    client: httpx.AsyncClient,
    route: str,
    detector: TransformerDetector,
    rows: list[dict[str, Any]],
    scale: float,
) -> None:
    """A batch's time is that of a request that fills one row of the model, sent alone."""

    async def seconds(context: str) -> float:
        began = time.perf_counter()
        (await client.post(route, json={"contexts": [context], "answer": CLAIMS[0]})).raise_for_status()
        return time.perf_counter() - began

    sources = "\n".join(dict.fromkeys(passage for row in rows for passage in row["context"]))
    text = "".join(islice(cycle(sources), round(LONG_CHARS * scale)))
    offsets = detector.tokenizer.backend_tokenizer.encode(text, add_special_tokens=False).offsets
    async with client:
        batch = await seconds(text[: offsets[:BATCH_TOKENS][-1][1]])
        long, waits = asyncio.create_task(seconds(text)), []
        while not waits or not long.done():
            await asyncio.sleep(0.1)
            waits.append(await seconds(PASSAGE))
        total = await long
    print(
        f"A short request's wait beside one of {len(text):,} characters, in batches' time: "
        f"{statistics.median(waits) / batch:.2f} at the median of {len(waits)}, "
        f"{max(waits) / batch:.2f} at most (a batch took {batch:.1f} s, and the long request {total:.1f} s)"
    )
