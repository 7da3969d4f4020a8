"""Lengths and limits to groups of indices and to windows. No tensors."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple


def group_by_length(
    lengths: Sequence[int], max_rows: int, max_tokens: int, max_area: float = float("inf")
) -> list[list[int]]:
    """Group indices, longest first, so that running out of memory happens at the start of a job.

    A group holds at most ``max_rows`` rows, ``max_tokens`` of rows x longest and ``max_area`` of
    rows x longest². A row over a limit by itself gets a group of its own.
    """
    groups: list[list[int]] = []
    room = 0.0
    for index in sorted(range(len(lengths)), key=lambda i: -lengths[i]):
        if room < 1:
            longest = max(lengths[index], 1)
            room = min(max_rows, max_tokens / longest, max_area / longest**2)
            groups.append([])
        groups[-1].append(index)
        room -= 1
    return groups


class Window(NamedTuple):
    """A stretch of a sequence that the model reads, and the part of it that it answers for."""

    read: slice
    owned: slice


def windows(length: int, size: int, overlap: int) -> list[Window]:
    """Cover a sequence with the fewest equal windows of at most ``size`` that share ``overlap``.

    The owned parts tile the sequence and meet in the middle of each overlap.
    """
    if length <= size:
        return [Window(slice(0, length), slice(0, length))]
    count = -(-(length - overlap) // (size - overlap))
    starts = [(length - overlap) * i // count for i in range(count + 1)]
    seams = [0, *(start + overlap // 2 for start in starts[1:-1]), length]
    return [
        Window(slice(start, following + overlap), slice(*owned))
        for (start, following), owned in zip(pairwise(starts), pairwise(seams), strict=True)
    ]
