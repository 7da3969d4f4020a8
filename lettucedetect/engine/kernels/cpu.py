"""What this CPU reports that it can do. Kernels are chosen by these answers alone."""

from functools import cache
from importlib.util import find_spec

import torch

_NATIVE = {
    torch.bfloat16: ("avx512_bf16", "amx_bf16", "bf16"),
    torch.float16: ("amx_fp16", "avx512_fp16", "fp16_arith"),
}


def has(*features: str) -> bool:
    """Whether it has any of them."""
    return any(map(torch.cpu.get_capabilities().get, features))


def has_compiler(feature: str) -> bool:
    """Whether compiled kernels that need the feature can run. Numba is installed only on x86-64."""
    return has(feature) and _has_numba()


@cache
def _has_numba() -> bool:
    return find_spec("numba") is not None


def emulates(dtype: torch.dtype) -> bool:
    return dtype in _NATIVE and not has(*_NATIVE[dtype])


def is_amd() -> bool:
    return has("sse4a") and torch.backends.mkldnn.is_available()  # No other maker has SSE4a.
