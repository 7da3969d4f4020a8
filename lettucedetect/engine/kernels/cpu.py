"""What this CPU reports that it can do. Kernels are chosen by these answers alone."""

import torch

_NATIVE = {
    torch.bfloat16: ("avx512_bf16", "amx_bf16", "bf16"),
    torch.float16: ("amx_fp16", "avx512_fp16", "fp16_arith"),
}


def has(*features: str) -> bool:
    """Whether it has any of them."""
    return any(map(torch.cpu.get_capabilities().get, features))


def emulates(dtype: torch.dtype) -> bool:
    return dtype in _NATIVE and not has(*_NATIVE[dtype])


def is_amd() -> bool:
    return has("sse4a") and torch.backends.mkldnn.is_available()  # No other maker has SSE4a.
