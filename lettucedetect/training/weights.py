"""Which weights learn, and how they are saved."""

import os
import re
from pathlib import Path

import torch
from peft import LoraConfig, PeftModel, get_peft_model
from safetensors.torch import load_file, save_file
from transformers import AutoModelForTokenClassification, AutoTokenizer, PreTrainedModel

from lettucedetect.detectors import checkpoint
from lettucedetect.engine import adapters, loading
from lettucedetect.engine.models import READ_ONCE, reads_once
from lettucedetect.training.forward import fast_backend
from lettucedetect.training.settings import Settings

_RANK = 16
_FROZEN = 0.28  # The lowest layers get no adapter, which spares their share of the backward pass.
_LAYER = re.compile(r"\.(\d+)\.")


class Learner:
    """A base model made ready to train. A base that is an adapter folder goes on training its adapter.

    ``read_once`` and ``rules`` are the base's own, unless they are given.
    """

    def __init__(
        self, base: loading.Location, full: bool, read_once: bool | None = None, rules: bool | None = None
    ) -> None:
        saved = checkpoint.DetectorCheckpoint(base, {}, merge=full)
        model, untrained, _ = saved.model(AutoModelForTokenClassification, None)
        checkpoint.check_labels(model)
        self.is_detector = bool(saved.adapter_folder) or not untrained
        self.read_once = reads_once(model) if read_once is None else read_once
        self.rules = checkpoint.rules_of(model) if rules is None else rules
        if self.read_once and model.config.model_type != "modernbert":
            raise ValueError(
                f"only ModernBERT can learn to read once, and the base is {type(model).__name__}"
            )
        if self.read_once != reads_once(model):
            setattr(model.config, READ_ONCE, self.read_once)
        if self.rules != checkpoint.rules_of(model):
            setattr(model.config, checkpoint.RULES, self.rules)
        self.is_fast = fast_backend(model) is not None
        self.full, self.tokenizer, folder = full, saved.tokenizer(AutoTokenizer), saved.adapter_folder
        self.base = os.path.abspath(saved.base) if os.path.isdir(saved.base) else str(saved.base)
        self.reads = (saved.path, self.base)
        if stray := {name for name in untrained if name.startswith(f"{model.base_model_prefix}.")}:
            loading.refuse_untrained(base, stray)
        if "classifier.weight" in untrained:  # Start from "mostly supported", not from noise.
            with torch.no_grad():
                model.classifier.weight.zero_()
                model.classifier.bias.copy_(torch.tensor([1.0, -1.0]))
        self.max_positions = loading.usable_length(model, 2**31)
        if full:
            self.model = model
        elif folder:
            self.model = PeftModel.from_pretrained(model, folder, is_trainable=True)
        else:
            self.model = get_peft_model(model, _adapter_for(model, untrained))
        self.digest = loading.digest(model, self.tokenizer)

    def save(self, folder: Path) -> checkpoint.Record:
        """Write the weights, and let go of them. Returns what the folder's record must hold."""
        model = self.model
        del self.model
        record = checkpoint.Record()
        if self.read_once:
            record["read_once"] = True
        if self.rules:
            record["rules"] = True
        if self.full:
            model.save_pretrained(folder)
            self.tokenizer.save_pretrained(folder)
            return record
        model.peft_config["default"].base_model_name_or_path = self.base
        model.save_pretrained(folder, save_embedding_layers=False)
        (folder / "README.md").unlink(missing_ok=True)  # peft's blank model card.
        halved = {name: weight.half() for name, weight in load_file(folder / adapters.WEIGHTS).items()}
        save_file(halved, folder / adapters.WEIGHTS, {"format": "pt"})
        record["base_digest"] = adapters.Adapter(folder).base_digest(model.unload())
        return record


def learner_for(base: loading.Location, settings: Settings, precision: str, is_resumed: bool) -> Learner:
    """Load the base, and note in ``settings`` how it reads and whether it has the rules."""
    if is_resumed and settings.starter:  # The run may have begun from an earlier starter, unlike today's.
        learner = Learner(base, settings.full, settings.read_once, settings.rules)
    else:
        learner = Learner(base, settings.full, read_once=True if settings.read_once else None)
    if precision == "int8" and (settings.full or not learner.is_fast):
        raise ValueError("precision='int8' trains only an adapter, on a ModernBERT without dropout")
    settings.read_once, settings.rules = learner.read_once, learner.rules
    return learner


def _adapter_for(model: PreTrainedModel, untrained: set[str]) -> LoraConfig:
    depths = {
        name: int(found[1])
        for name, module in model.named_modules()
        if isinstance(module, torch.nn.Linear) and (found := _LAYER.search(name))
    }
    if not depths:
        raise ValueError(f"{type(model).__name__} has no numbered linear layers to adapt; train it in full")
    first = int(_FROZEN * (max(depths.values()) + 1))
    return LoraConfig(
        task_type="TOKEN_CLS",
        r=_RANK,
        lora_alpha=_RANK,
        target_modules=[name for name, depth in depths.items() if depth >= first],
        modules_to_save=sorted({name.rpartition(".")[0] for name in untrained} - {"classifier"}) or None,
    )
