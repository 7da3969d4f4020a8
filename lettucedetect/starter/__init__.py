"""The bundled detector: low-rank updates and a classifier for ModernBERT-base."""

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file

BASE = "answerdotai/ModernBERT-base"


@torch.no_grad()
def merge_into(model: Any) -> set[str]:
    """Turn the base model into the starter, in place. Returns the names of the weights it replaced."""
    adapter = load_file(Path(__file__).with_name("adapter.safetensors"))
    replaced = set()
    for name, value in adapter.items():
        layer, _, kind = name.rpartition(".")
        if kind == "up":
            model.get_parameter(f"{layer}.weight").add_(value.float() @ adapter[f"{layer}.down"].float())
        elif kind != "down":
            model.get_parameter(name).copy_(value)
            replaced.add(name)
    return replaced
