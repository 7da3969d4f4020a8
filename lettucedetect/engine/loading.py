"""Load a checkpoint with forced attention and precision, and ready it for the runner."""

import hashlib
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from transformers import PreTrainedModel

from lettucedetect.engine import int8, modernbert
from lettucedetect.engine.precision import DTYPES

_NO_SDPA = ("scaled_dot_product_attention", "sdpa")


def check_attention(attn_implementation: Any) -> None:
    if attn_implementation not in (None, "sdpa", "eager"):
        raise ValueError(
            f"attn_implementation must be 'sdpa' or 'eager', got {attn_implementation!r}: other kernels "
            "treat padding their own way or need half precision, so batches could differ from single calls"
        )


@contextmanager
def explained(path: Any, advice: str = "") -> Iterator[None]:
    """Turn any failure to load ``path`` into a short OSError that has the cause."""
    try:
        yield
    except Exception as error:
        cause = " ".join(str(error).split()[:60])
        raise OSError(f"could not load {str(path)!r} ({type(error).__name__}: {cause}){advice}") from error


def load_model(
    loader: Any, path: Any, attn_implementation: str | None, **kwargs: Any
) -> tuple[Any, set[str]]:
    """Call ``loader.from_pretrained``. Returns the model and the names of the weights left random.

    With no ``attn_implementation`` it asks for SDPA, then for eager if the architecture has none.
    """
    dtype = kwargs.pop("dtype", kwargs.pop("torch_dtype", torch.float32))

    def load(attention: str) -> Any:
        # In some releases of transformers, a config that has the private name overrules the public one.
        forced = {"attn_implementation": attention, "_attn_implementation": attention}
        with _no_load_report():
            return loader.from_pretrained(path, dtype=dtype, output_loading_info=True, **forced, **kwargs)

    try:
        loaded = load(attn_implementation or "sdpa")
    except ValueError as error:
        if attn_implementation or not any(sign in str(error).lower() for sign in _NO_SDPA):
            raise
        loaded = load("eager")
    if not isinstance(loaded, tuple):  # A patched loader returns its model alone.
        return loaded, set()
    return loaded[0], set(loaded[1]["missing_keys"])


def refuse_untrained(path: Any, missing: set[str], advice: str = "") -> None:
    if missing:
        raise ValueError(
            f"{str(path)!r} is not trained for this task: it has no weights for "
            f"{', '.join(sorted(missing)[:4])}, so its spans would be random{advice}"
        )


def prepare(
    model: Any, device: torch.device, attn_implementation: str | None, fast: bool, precision: str = "fp32"
) -> None:
    """Ready a model for inference, in place. A stand-in needs none of a module's methods."""
    is_real = isinstance(model, PreTrainedModel)
    if is_real and precision != "fp32":
        # Not model.to(dtype): that would round the rotary frequencies too, and so shift positions.
        for weight in model.parameters():
            weight.data = weight.data.to(DTYPES[precision])
    if hasattr(model, "to"):
        model.to(device)
    if hasattr(model, "eval"):
        model.eval()
    if not is_real:
        return
    attention = attn_implementation or ("sdpa" if model._supports_sdpa else "eager")
    if model.config._attn_implementation != attention:
        model.set_attn_implementation(attention)
    modernbert.uninstall(model)
    is_fast = fast and attention == "sdpa" and modernbert.supports(model)
    if precision == "int8":
        if not is_fast:
            raise ValueError("precision='int8' needs the fast path: a ModernBERT model, SDPA and fast=True")
        # Rounding magnifies the last-bit differences that packing brings, so each row runs by itself.
        modernbert.install(model, int8.quantise(model.base_model), piece_tokens=1)
    elif is_fast:
        modernbert.install(model)


def usable_length(model: Any, max_length: int) -> int:
    """``max_length``, or less where the model has a table of positions that ends sooner."""
    embeddings = getattr(getattr(model, "base_model", None), "embeddings", None)
    table = getattr(embeddings, "position_embeddings", None)
    if not isinstance(table, torch.nn.Embedding):
        return max_length
    reserved = 0 if table.padding_idx is None else table.padding_idx + 1
    return min(max_length, table.num_embeddings - reserved)


def digest(model: Any, tokenizer: Any) -> str:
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
