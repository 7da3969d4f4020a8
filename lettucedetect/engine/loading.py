"""Load a checkpoint with forced attention and precision, and say what was loaded."""

import hashlib
import inspect
import logging
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from transformers import (
    AutoModel,
    AutoModelForTokenClassification,
    AutoTokenizer,
    PreTrainedConfig,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)

from lettucedetect import checks

Location = str | os.PathLike[str]
Loader = type[AutoModel | AutoModelForTokenClassification | AutoTokenizer]
Options = Mapping[str, Any]  # For transformers' loaders and the Hub.


@contextmanager
def known_keywords(options: Options, taker: Callable[..., object]) -> Iterator[None]:
    """Only the loaders know all that they take, so an unlikely keyword is named after they refuse it."""
    theirs = {*inspect.signature(PreTrainedModel.from_pretrained).parameters, *vars(PreTrainedConfig())}
    checks.no_typos([name for name in options if name not in theirs], taker)
    try:
        yield
    except OSError as error:
        if isinstance(error.__cause__, TypeError):
            checks.no_typos(
                [name for name in options if repr(name) in str(error.__cause__)], taker, closeness=0
            )
        raise


@contextmanager
def explained(path: Location, advice: str = "") -> Iterator[None]:
    """Turn any failure to load ``path`` into a short OSError that has the cause."""
    try:
        yield
    except Exception as error:
        cause = " ".join(str(error).split()[:60])
        raise OSError(f"could not load {str(path)!r} ({type(error).__name__}: {cause}){advice}") from error


class Loaded(NamedTuple):
    """A model, the names of its weights left random, and whether nobody else has it."""

    model: Any
    untrained: set[str]
    is_ours: bool


class Checkpoint:
    """A model on disk or on the Hub. Reads nothing until it is asked. ``options`` go to both loaders."""

    advice = ""  # Ends the message of a failure to load.

    def __init__(self, path: Location, options: Options) -> None:
        self.name, self.options = path, options

    @property
    def base(self) -> Location:
        """Where the whole weights are."""
        return self.name

    def model_type(self, loader: Loader) -> str | None:
        """The architecture that the config names. A stand-in for the loader may have no files to read."""
        if not inspect.ismethod(loader.from_pretrained):
            return None
        with explained(self.base, self.advice):
            return PreTrainedConfig.get_config_dict(self.base, **self.options)[0].get("model_type")

    def tokenizer(self, loader: Loader) -> PreTrainedTokenizerBase:
        with explained(self.base, self.advice):
            return loader.from_pretrained(self.base, **self.options)

    def model(
        self, loader: Loader, attention: str | None, dtype: torch.dtype | str = torch.float32
    ) -> Loaded:
        """Whatever the checkpoint asks for, no ``attention`` means SDPA where there is one, else eager."""
        options = dict(self.options)
        chosen = options.pop("dtype", options.pop("torch_dtype", dtype))
        # In some releases of transformers, a config that has the private name overrules the public one.
        forced: Options = {"attn_implementation": attention, "_attn_implementation": attention}
        with explained(self.base, self.advice), _no_load_report():
            loaded = loader.from_pretrained(
                self.base, dtype=chosen, output_loading_info=True, **forced, **options
            )
        if not isinstance(loaded, tuple):  # A patched loader returns its model alone.
            return Loaded(loaded, set(), False)
        return Loaded(loaded[0], set(loaded[1]["missing_keys"]), True)


def refuse_untrained(path: Location, missing: set[str], advice: str = "") -> None:
    if missing:
        raise ValueError(
            f"{str(path)!r} is not trained for this task: it has no weights for "
            f"{', '.join(sorted(missing)[:4])}, so its spans would be random{advice}"
        )


def usable_length(model: object, max_length: int) -> int:
    """``max_length``, or less where the model has a table of positions that ends sooner."""
    embeddings = getattr(getattr(model, "base_model", None), "embeddings", None)
    table = getattr(embeddings, "position_embeddings", None)
    if not isinstance(table, torch.nn.Embedding):
        return max_length
    reserved = 0 if table.padding_idx is None else table.padding_idx + 1
    return min(max_length, table.num_embeddings - reserved)


def digest(model: object, tokenizer: PreTrainedTokenizerBase) -> str:
    """Identifies a model by its contents: a folder can move, and a name can come to mean new weights."""
    found = hashlib.sha256(repr(sorted(tokenizer.get_vocab().items())).encode())
    if isinstance(model, PreTrainedModel):
        config = model.config.to_diff_dict()
        found.update(
            repr(sorted(item for item in config.items() if item[0] != "transformers_version")).encode()
        )
        for weight in model.parameters():
            found.update(weight.detach().cpu().flatten().view(torch.uint8).numpy().data)
    return found.hexdigest()


@contextmanager
def _no_load_report() -> Iterator[None]:
    """Hide transformers' table of missing weights: callers fill those in or refuse the model."""

    def keep(record: logging.LogRecord) -> bool:
        return "LOAD REPORT" not in record.getMessage()

    logger = logging.getLogger("transformers.modeling_utils")
    logger.addFilter(keep)
    try:
        yield
    finally:
        logger.removeFilter(keep)
