"""Choosing a device and moving arrays to it."""

from typing import Any

import torch
from numpy.typing import NDArray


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


def upload(array: NDArray[Any], device: torch.device) -> torch.Tensor:
    """Copy to the device. On CUDA it goes through pinned memory, so the host does not wait."""
    tensor = torch.from_numpy(array)
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)
