"""Choosing a device, using it safely from threads, and moving arrays to it."""

import threading
from contextlib import AbstractContextManager, nullcontext

import numpy as np
import torch
from numpy.typing import NDArray

UNPROVEN = {"mps"}  # A model on such a device is compared with the CPU when it loads.


def pick_device(device: str | torch.device | None) -> torch.device:
    """The given device, else CUDA, else MPS, else the CPU."""
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    if device is None:
        return torch.device(next((kind for kind, found in available.items() if found), "cpu"))
    try:
        chosen = torch.device(device)
    except RuntimeError:
        raise ValueError(f"device must be like 'cpu', 'cuda', 'cuda:1' or 'mps', got {device!r}") from None
    if not available.get(chosen.type, True):
        raise ValueError(f"device {str(chosen)!r} was asked for, but torch finds no such device here")
    return chosen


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
