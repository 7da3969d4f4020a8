"""A detector on disk or on the Hub: a whole checkpoint, or an adapter folder and the base that it names."""

import os
import re
from functools import cached_property
from inspect import ismethod
from pathlib import Path
from typing import Any, TypedDict

import torch
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from lettucedetect import checks
from lettucedetect.engine import adapters, loading
from lettucedetect.engine.loading import Loaded, Loader, Location
from lettucedetect.engine.models import READ_ONCE, reads_once
from lettucedetect.wording import option

STARTER = Path(__file__).parent.parent / "starter"
RECORD = "lettucedetect.json"
FORMAT_VERSION = 2  # Only a model that reads once is written in it, so that older releases refuse no other.
THRESHOLD = "hallucination_threshold"  # In the model's config, so that it follows the model everywhere.
READ_ONCE_THRESHOLD = "read_once_threshold"
RULES = "hallucination_rules"
# Older releases don't read a whole checkpoint's record, but they do refuse this as its threshold.
_TOO_NEW = "format 2, which needs a newer lettucedetect"
OTHER_WORDING = (
    "{} was trained with the {} of lettucedetect 0.2.3, and ours are worded differently, so its results can "
    "differ; {} takes the old ones"
)


def is_published(path: Location) -> bool:
    """By its Hub id, or by a folder that is named after it."""
    return bool(
        re.search(r"lettucede(te)?ct-(base|large|mmbert|v2|\d+m)|tinylettuce", str(path), re.IGNORECASE)
    )


def _starter_advice() -> str:
    starter = option('model_path="starter"', "--model starter")
    return f". The bundled detector, {starter}, needs only answerdotai/ModernBERT-base"


class DetectorCheckpoint(loading.Checkpoint):
    """With ``merge`` off, an adapter's base comes as it is."""

    def __init__(self, path: Location, options: loading.Options, merge: bool = True) -> None:
        super().__init__(path, options)
        self.path, self._merge = STARTER if path == "starter" else path, merge
        self.adapter_folder: Path | None = None
        self.advice = _starter_advice()

    def _find_adapter(self, loader: Loader) -> None:
        """One on the Hub is downloaded, unless the loader is a stand-in. ``revision`` is then its own."""
        if (
            not self.adapter_folder
            and not os.path.exists(str(self.path))
            and ismethod(loader.from_pretrained)
        ):
            with loading.explained(self.path, self.advice):
                folder = adapters.download(str(self.path), self.options)
            if folder:
                self.path, self.options = folder, {**self.options, "revision": None, "subfolder": ""}
        if os.path.isfile(os.path.join(str(self.path), adapters.CONFIG)):
            self.adapter_folder = Path(self.path)
            self.advice = f". It is the base model that {str(self.name)!r} needs"

    @cached_property
    def _adapter(self) -> adapters.Adapter | None:
        with loading.explained(self.name):
            return adapters.Adapter(self.adapter_folder) if self.adapter_folder else None

    @property
    def base(self) -> Location:
        return self._adapter.base if self._adapter else self.path

    def tokenizer(self, loader: Loader) -> PreTrainedTokenizerBase:
        self._find_adapter(loader)
        if self.adapter_folder and (self.adapter_folder / "tokenizer_config.json").exists():
            return loading.Checkpoint(self.adapter_folder, self.options).tokenizer(loader)
        return super().tokenizer(loader)

    def model(
        self, loader: Loader, attention: str | None, dtype: torch.dtype | str = torch.float32
    ) -> Loaded:
        self._find_adapter(loader)
        model, untrained, is_ours = super().model(loader, attention, dtype)
        if self._adapter and isinstance(model, PreTrainedModel):  # A spy has nothing to merge into.
            with loading.explained(self.path):
                record = read_record(self.path)
                expected = record.get("base_digest") if model.dtype == torch.float32 else None
                if expected and self._adapter.base_digest(model) != expected:
                    raise ValueError(
                        f"{self.base} no longer has the weights that this adapter was trained on"
                    )
                untrained -= self._adapter.merge_into(model) if self._merge else set()
                model.config.update(config_entries(record))
        return Loaded(model, untrained, is_ours)


def check_labels(model: object) -> None:
    labels = getattr(getattr(model, "config", None), "num_labels", None)
    if isinstance(labels, int) and labels != 2:
        raise ValueError(
            f"the model has {labels} labels, but a detector needs 2: supported and hallucinated"
            + _starter_advice()
        )


def threshold_of(model: object) -> float:
    """The threshold that training stored with the model, else 0.5."""
    config = getattr(model, "config", None)
    stored = getattr(config, THRESHOLD, None)
    if reads_once(model) and stored == _TOO_NEW:
        stored = getattr(config, READ_ONCE_THRESHOLD, None)
    is_given = isinstance(stored, int | float | str)  # A mock has every attribute.
    return checks.probability("the model's threshold", stored) if is_given else 0.5


def rules_of(model: object) -> bool:
    """Whether the model's record asks for the rules."""
    return getattr(getattr(model, "config", None), RULES, None) is True


class Record(TypedDict, total=False):
    """What training leaves beside the weights."""

    format: int
    threshold: float | None
    read_once: bool
    rules: bool
    base_digest: str
    validation: dict[str, Any]
    run: dict[str, Any]
    files: list[str]


def config_entries(record: Record) -> dict[str, object]:
    """What a record says of its model, as entries of the model's config."""
    entries: dict[str, object] = {THRESHOLD: record.get("threshold")}
    if record.get("read_once"):
        entries = {READ_ONCE: True, READ_ONCE_THRESHOLD: record.get("threshold"), THRESHOLD: _TOO_NEW}
    if record.get("rules"):
        entries[RULES] = True
    return entries


def read_record(folder: Location) -> Record:
    """Empty for a folder that was not trained here."""
    path = Path(folder, RECORD)
    return checks.stored(path, Record, FORMAT_VERSION) if path.exists() else {}
