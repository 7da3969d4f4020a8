"""Choosing a device, using it safely from threads, and moving arrays to it."""

import itertools
import threading
from contextlib import AbstractContextManager, nullcontext

import numpy as np
import torch
from numpy.typing import NDArray

from lettucedetect import checks

UNPROVEN = {"cuda", "mps"}  # A model on such a device is compared with the CPU when it loads.

_MPS_BATCHES = 64  # Between two emptyings of its cache.
_mps_batches = itertools.count(1)


def pick_device(device: str | torch.device | None) -> torch.device:
    """The given device, else CUDA, else MPS, else the CPU. An automatic choice must be able to compute."""
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    if device is None:
        kinds = [kind for kind, is_available in available.items() if is_available]
        return _working_or_cpu(torch.device(kinds[0] if kinds else "cpu"))
    try:
        chosen = torch.device(device)
    except RuntimeError:
        raise ValueError(f"device must be like 'cpu', 'cuda', 'cuda:1' or 'mps', got {device!r}") from None
    if not available.get(chosen.type, True):
        raise ValueError(f"device {str(chosen)!r} was asked for, but torch finds no such device here")
    return chosen


def _working_or_cpu(device: torch.device) -> torch.device:
    """torch also calls a GPU available if it has no kernels for it, or can't allocate on it."""
    try:
        torch.ones(8, device=device).sum().item()
    except RuntimeError as error:
        warn_of_fallback(device, error)
        return torch.device("cpu")
    return device


def warn_of_fallback(device: torch.device, error: Exception) -> None:
    """Say that the CPU takes the place of a device that nobody asked for by name."""
    cause = str(error).strip().partition("\n")[0]
    checks.warn(RuntimeWarning(f"{device} was found but does not work, so the CPU is used instead: {cause}"))


def may_lack_fused_attention(device: torch.device) -> bool:
    """Whether SDPA may hold a whole matrix of scores here, as eager attention does."""
    return device.type == "mps" or (device.type == "cuda" and bool(torch.version.hip))


def after_batch(device: torch.device) -> None:
    """MPS keeps a compiled graph for every shape that it has seen, and nearly every batch has a new one."""
    if device.type == "mps" and next(_mps_batches) % _MPS_BATCHES == 0:
        torch.mps.empty_cache()


def upload(array: NDArray[np.generic], device: torch.device) -> torch.Tensor:
    """Copy to the device. On CUDA it goes through pinned memory, so the host does not wait."""
    tensor = torch.from_numpy(array)
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


class _WithoutCudnnAttention:
    """cuDNN's attention plans anew for each shape, and nearly every batch has a new one.

    The switch belongs to the process, so the last thread to leave puts it back.
    """

    def __init__(self) -> None:
        self._lock, self._inside, self._before = threading.Lock(), 0, True

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._before = torch.backends.cuda.cudnn_sdp_enabled()
                torch.backends.cuda.enable_cudnn_sdp(False)
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                torch.backends.cuda.enable_cudnn_sdp(self._before)


_GUARDS: dict[str, AbstractContextManager[object]] = {
    "cuda": _WithoutCudnnAttention(),
    "mps": threading.RLock(),  # torch's MPS back end is not safe across threads.
}


def using(device: torch.device) -> AbstractContextManager[object]:
    """Hold this around all work on ``device``."""
    return _GUARDS.get(device.type, nullcontext())
