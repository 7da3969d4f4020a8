"""Rotary embeddings of (tokens, ..., head size), in the two layouts that models use."""

import torch
from torch import Tensor


def rotate_halves(heads: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Channel i turns with channel i + half. ``cos`` spans the head, and ``sin`` half of it."""
    half = heads.shape[-1] // 2
    if heads.requires_grad:  # The gradient of each slice would be a whole tensor, mostly of zeros.
        return torch.addcmul(heads * cos, heads.roll(half, -1), torch.cat([-sin, sin], -1))
    rotated = heads * cos
    rotated[..., :half].addcmul_(heads[..., half:], sin, value=-1)
    rotated[..., half:].addcmul_(heads[..., :half], sin)
    return rotated


def rotate_pairs_(heads: Tensor, turns: Tensor) -> Tensor:
    """Neighbouring channels turn together, which is one complex product, in place."""
    torch.view_as_complex(heads.unflatten(-1, (-1, 2))).mul_(turns)
    return heads
