"""Spread a batch over the CPU: a share of the rows for each core.

That is faster than splitting every operation over all cores, which then wait for each other
hundreds of times a row.
"""

import ctypes
import os
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import TypeVar

import torch

from lettucedetect.engine.batching import group_by_length

T = TypeVar("T")

_MAX_IMBALANCE = 1.1  # Beyond this, idle cores cost more than shared operations do.
_SOFT_PAUSE = 1  # omp_pause_soft, which keeps the thread settings.
_IMPORTED_BY = os.getpid()
_starting = threading.Lock()

# MKL chooses its kernels for cos, exp and the like at the first such call. A second thread that arrives
# meanwhile can get one that is off by 1e-4 (pytorch/pytorch#188792), so make that call alone.
torch.ones(1, dtype=torch.float32, device="cpu").cos()


def map_pieces(
    work: Callable[[list[int]], T], lengths: Sequence[int], piece_tokens: int
) -> list[tuple[list[int], T]]:
    """Cut the rows into pieces of at most ``piece_tokens``, or one row, and call ``work`` on each."""
    threads = torch.get_num_threads()
    lanes = _deal(lengths, threads if _threads_are_local() else 1)
    pieces = [
        [lane[index] for index in group]
        for lane in lanes
        for group in group_by_length([lengths[row] for row in lane], len(lane), piece_tokens)
    ]
    if len(lanes) == 1:
        return [(piece, work(piece)) for piece in pieces]
    pieces.sort(key=lambda piece: -sum(lengths[row] for row in piece))
    with _starting:
        pool = _pool(len(lanes), threads, os.getpid())
    inference, grad = torch.is_inference_mode_enabled(), torch.is_grad_enabled()  # Each thread has its own.

    def in_mode(piece: list[int]) -> T:
        with torch.inference_mode(inference), torch.set_grad_enabled(grad):
            return work(piece)

    return list(zip(pieces, pool.map(in_mode, pieces), strict=True))


def for_each(work: Callable[[int], object], costs: Sequence[int], device: torch.device) -> None:
    """Call ``work`` with each index of ``costs``: over the cores of a CPU, and in turn elsewhere."""
    if device.type == "cpu":
        map_pieces(lambda piece: work(*piece), costs, 1)
    else:
        for index in range(len(costs)):
            work(index)


def share(work: Callable[[int, int], object], count: int, least: int = 1) -> None:
    """Cut ``range(count)`` into a part for each thread of this lane, and call ``work(start, stop)``.

    It is for work that lets go of Python's lock and has no threads of its own. A part has ``least`` or more.
    """
    threads = min(torch.get_num_threads(), count // least)
    if threads <= 1:
        work(0, count)
        return
    release_helpers()  # They spin for a while after each of torch's operations.
    cuts = [count * part // threads for part in range(threads + 1)]
    others = [_sharers(os.getpid()).submit(work, start, stop) for start, stop in pairwise(cuts[1:])]
    work(0, cuts[1])
    for other in others:
        other.result()


def release_helpers() -> None:
    """End this thread's OpenMP helpers. They start again when it needs them.

    With more helpers than cores, even idle ones, GNU OpenMP sleeps between operations, and a short forward in
    another thread takes twice as long. torch has no call for this.
    """
    if threading.get_native_id() == os.getpid() != _IMPORTED_BY:
        return  # A fork's first thread would wait for ever for helpers that stayed in the parent.
    if pause := _openmp_pause():
        pause(_SOFT_PAUSE)


@cache
def _openmp_pause() -> Callable[[int], int] | None:
    return getattr(ctypes.CDLL(None), "omp_pause_resource_all", None) if sys.platform == "linux" else None


@cache
def _sharers(process: int) -> ThreadPoolExecutor:
    """Threads that start as they are needed. A forked ``process`` has to start its own."""
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="lettucedetect")


def _deal(lengths: Sequence[int], threads: int) -> list[list[int]]:
    """Deal the rows into as many lanes as share both the threads and the tokens evenly."""
    for count in range(min(threads, len(lengths)), 1, -1):
        lanes: list[list[int]] = [[] for _ in range(count)]
        loads = [0] * count
        for row in sorted(range(len(lengths)), key=lambda row: -lengths[row]):
            lightest = loads.index(min(loads))
            lanes[lightest].append(row)
            loads[lightest] += lengths[row]
        if max(loads) / (threads // count) <= _MAX_IMBALANCE * sum(loads) / threads:
            return lanes
    return [list(range(len(lengths)))]


@cache
def _threads_are_local() -> bool:
    """Only with OpenMP does each thread have a thread count of its own."""
    return "parallel backend: OpenMP" in torch.__config__.parallel_info()


@cache
def _pool(lanes: int, threads: int, process: int) -> ThreadPoolExecutor:
    """Workers that share ``threads`` between them. A forked ``process`` has to start its own."""
    pool = ThreadPoolExecutor(lanes, thread_name_prefix="lettucedetect")
    everyone = threading.Barrier(lanes)

    def limit(_: int) -> None:
        torch.get_num_threads()  # A thread's first use of torch resets its count, so get that over with.
        everyone.wait()
        torch.set_num_threads(threads // lanes)

    list(pool.map(limit, range(lanes)))
    torch.set_num_threads(threads)  # The workers also changed the count that new threads inherit.
    return pool
