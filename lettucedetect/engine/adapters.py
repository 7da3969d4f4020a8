"""Merge a low-rank adapter, saved in peft's layout, into its base model. This needs no peft."""

import hashlib
import json
import math
from pathlib import Path

import huggingface_hub
import torch
from safetensors.torch import load_file
from transformers import PreTrainedModel
from transformers.utils import find_adapter_config_file

from lettucedetect.engine.loading import Options

CONFIG, WEIGHTS = "adapter_config.json", "adapter_model.safetensors"

_PREFIX = "base_model.model."
# Each of these makes the update something other than scale x B x A on the base as published.
_VARIANTS = (
    "use_dora",
    "fan_in_fan_out",
    "rank_pattern",
    "alpha_pattern",
    "lora_bias",
    "alora_invocation_tokens",
    "layer_replication",
    "target_parameters",
    "trainable_token_indices",
    "use_qalora",
    "use_bdlora",
    "arrow_config",
)


def download(name: str, options: Options) -> Path | None:
    """The folder of an adapter on the Hub, or None if ``name`` is no adapter."""
    hub = {
        key: options[key] for key in ("revision", "cache_dir", "token", "local_files_only") if key in options
    }
    subfolder = options.get("subfolder") or ""
    if not find_adapter_config_file(name, subfolder=subfolder, **hub):
        return None
    wanted = [Path(subfolder, file).as_posix() for file in ("*.json", "*.txt", "*.model", WEIGHTS)]
    return Path(huggingface_hub.snapshot_download(name, allow_patterns=wanted, **hub), subfolder)


class Adapter:
    def __init__(self, folder: Path) -> None:
        config = json.loads((folder / CONFIG).read_bytes())
        odd = [setting for setting in _VARIANTS if config.get(setting)]
        if config.get("init_lora_weights", True) not in (True, False, "gaussian"):
            odd.append("init_lora_weights")
        if config.get("peft_type") != "LORA":
            odd.append("peft_type")
        if odd:
            raise ValueError(
                f"by its {odd[0]}, it is not a plain LoRA adapter; merge it with peft, and save that"
            )
        self.base: str = config["base_model_name_or_path"]
        self._scale = config["lora_alpha"] / (
            math.sqrt(config["r"]) if config.get("use_rslora") else config["r"]
        )
        self._weights = {name.removeprefix(_PREFIX): w for name, w in load_file(folder / WEIGHTS).items()}

    def base_digest(self, model: PreTrainedModel) -> str:
        """Tells the base from another of its name, by the first row of each weight that gets an update."""
        found = hashlib.sha256()
        for name in sorted(name for name in self._weights if name.endswith(".lora_A.weight")):
            found.update(model.get_parameter(name.replace(".lora_A", "")).detach()[0].cpu().numpy().tobytes())
        return found.hexdigest()

    @torch.no_grad()
    def merge_into(self, model: PreTrainedModel) -> set[str]:
        """Works in place. Returns the names of the weights that it replaced outright."""
        replaced = set()
        for name, value in self._weights.items():
            if ".lora_A." in name:
                update = self._weights[name.replace(".lora_A.", ".lora_B.")].float() @ value.float()
                weight = model.get_parameter(name.replace(".lora_A", ""))
                weight.add_(update.to(weight.device), alpha=self._scale)
            elif ".lora_B." not in name:
                model.get_parameter(name).copy_(value)
                replaced.add(name)
        return replaced
