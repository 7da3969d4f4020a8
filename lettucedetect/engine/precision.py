"""The number formats that a model can run in."""

import torch

from lettucedetect import checks

DTYPES = {"fp32": torch.float32, "int8": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}

# torch's probes for the x86 instructions that make a format fast.
_NATIVE = {
    "bf16": ("_is_avx512_bf16_supported", "_is_amx_tile_supported"),
    "fp16": ("_is_amx_fp16_supported",),
}


def check_precision(precision: str, device: torch.device) -> str:
    """Refuse a format that the device can't run, and warn of one that it would emulate."""
    checks.one_of("precision", precision, DTYPES)
    if precision == "int8" and device.type != "cpu":
        raise ValueError(f"precision='int8' runs on the CPU; on {device.type}, use 'bf16' or 'fp16'")
    if precision in _NATIVE and device.type == "cpu" and not _is_native(precision):
        checks.warn(RuntimeWarning(f"this CPU emulates {precision}, which is slower than 'fp32'; try 'int8'"))
    return precision


def _is_native(precision: str) -> bool:
    if torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        return any(getattr(torch.cpu, probe, bool)() for probe in _NATIVE[precision])
    return (
        torch.backends.mkldnn.is_available()
        and getattr(torch.ops.mkldnn, f"_is_mkldnn_{precision}_supported")()
    )
