"""Look at a model, and get it ready to run: in place if it is ours, and as a view if it is the caller's."""

import copy
import ctypes
import mmap
import sys
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedConfig, PreTrainedModel

Dtypes = Callable[[str, torch.dtype], torch.dtype]  # From a weight's name and dtype to the dtype it runs in.

READ_ONCE = "read_once"  # In a model's config, since it is a property of the weights.

_MADV_PAGEOUT = 21


def reads_once(model: object) -> bool:
    """Whether the model was trained so that its passages see neither the question nor the answer."""
    return getattr(getattr(model, "config", None), READ_ONCE, None) is True  # A mock has every attribute.


class Look:
    """What a model is like now. Every call asks, so its parts are listed only once."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._parts = list(model.modules()) if isinstance(model, PreTrainedModel) else []

    @cached_property
    def is_stock(self) -> bool:
        """Whether it is transformers' own model throughout, with no call replaced or wrapped."""
        kind, parts = type(self._model), self._parts
        return (
            bool(parts)
            and kind.__call__ is nn.Module.__call__
            and _is_library(getattr(kind.forward, "__globals__", {}).get("__name__", ""))
            and all(_is_library(type(part).__module__) and "forward" not in vars(part) for part in parts)
        )

    @cached_property
    def is_watched(self) -> bool:
        """Whether anything would notice if the model were not called."""
        if not self.is_stock:
            return True
        registry = nn.modules.module
        hooks = [*registry._global_forward_hooks.values(), *registry._global_forward_pre_hooks.values()]
        for part in self._parts:
            hooks += [*part._forward_hooks.values(), *part._forward_pre_hooks.values()]
        # transformers leaves idle hooks behind once hidden states have been asked for.
        return any(not str(getattr(hook, "__module__", "")).startswith("transformers.") for hook in hooks)

    @property
    def state(self) -> Hashable:
        """Changes when a part or a weight is replaced, moved, cast or loaded anew."""
        if not self._parts:
            return id(self._model)
        weights = [w for part in self._parts for w in part._parameters.values() if w is not None]
        return (
            self._model.config._attn_implementation,
            reads_once(self._model),
            *((id(part), part.training) for part in self._parts),
            *((id(w), w.data_ptr(), w.dtype, w.is_inference() or w._version) for w in weights),
        )


def _is_library(module: str) -> bool:
    return module.startswith(("transformers.", "torch.nn.modules."))


def convert(model: PreTrainedModel, device: torch.device, attention: str, dtype_of: Dtypes) -> None:
    """Ready a model in place. Buffers keep their dtype: rounded rotary frequencies would shift positions."""
    for name, weight in model.named_parameters():
        stored = weight.data
        weight.data = stored.to(device, dtype_of(name, stored.dtype) if stored.is_floating_point() else None)
        if weight.data_ptr() != stored.data_ptr():
            page_out(stored)
    model.to(device).eval()
    if model.config._attn_implementation != attention:
        model.set_attn_implementation(attention)


def view(model: PreTrainedModel, device: torch.device, attention: str, dtype_of: Dtypes) -> PreTrainedModel:
    """What `convert` would give, but with the model left as it is.

    That is the model itself if it is ready, and otherwise a copy that shares its hooks and all the weights
    that it can.
    """
    moved: dict[int, Tensor] = {}
    for name, tensor in (*model.named_parameters(), *model.named_buffers()):
        is_weight = isinstance(tensor, nn.Parameter) and tensor.is_floating_point()
        with torch.inference_mode(False), torch.no_grad():
            new = tensor.to(device, dtype_of(name, tensor.dtype) if is_weight else tensor.dtype)
            if new is not tensor:
                moved[id(tensor)] = nn.Parameter(new, tensor.requires_grad) if is_weight else new
    has_attention = model.config._attn_implementation == attention
    if has_attention and not moved and not any(part.training for part in model.modules()):
        return model

    configs: dict[int, object] = {}

    def shallow(part: Any) -> Any:
        twin = copy.copy(part)
        state = vars(twin)
        state["training"] = False
        state["_modules"] = {
            name: child if child is None else shallow(child) for name, child in part._modules.items()
        }
        for kind in ("_parameters", "_buffers"):
            state[kind] = {name: moved.get(id(tensor), tensor) for name, tensor in state[kind].items()}
        if isinstance(state.get("config"), PreTrainedConfig):
            state["config"] = copy.deepcopy(state["config"], configs)
        return twin

    ready = shallow(model)
    if not has_attention:
        ready.set_attn_implementation(attention)
    return ready


def page_out(weight: Tensor) -> None:
    """Say that a weight that is mapped from its file won't be read again soon. No value changes."""
    if sys.platform == "linux" and weight.is_cpu and weight.nbytes > 1 << 24:
        if not weight.untyped_storage().resizable():
            start = ctypes.c_void_p(weight.data_ptr() - weight.data_ptr() % mmap.PAGESIZE)
            ctypes.CDLL(None).madvise(start, ctypes.c_size_t(weight.nbytes), _MADV_PAGEOUT)
