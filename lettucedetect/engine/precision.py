"""The number formats that a model can run in, and the fastest one for a device."""

import sys

import torch

from lettucedetect import checks
from lettucedetect.engine.kernels import cpu, int8

DTYPES = {"fp32": torch.float32, "int8": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
CHOICES = (*DTYPES, "auto")


def check_precision(precision: str, device: torch.device) -> None:
    """Refuse a format that the device can't run, and warn of one that it would emulate."""
    checks.one_of("precision", precision, CHOICES)
    if precision == "int8" and device.type != "cpu":
        raise ValueError(f"precision='int8' runs on the CPU; on {device.type}, use 'bf16' or 'fp16'")
    if precision == "int8" and not int8.has_kernel():
        raise ValueError(
            "precision='int8' needs oneDNN's int8 kernel, which this CPU or build of torch lacks; use 'fp32'"
        )
    if precision in DTYPES and _emulates(device, DTYPES[precision]):
        kind = "CPU" if device.type == "cpu" else "GPU"
        checks.warn(
            RuntimeWarning(f"this {kind} emulates {precision}, which is slower than 'fp32'; try 'auto'")
        )


def fastest(device: torch.device, has_int8: bool) -> str:
    """What "auto" means here. ``has_int8`` says whether the back end has an int8 that is accurate enough."""
    if device.type == "cuda":
        if not _emulates(device, torch.bfloat16):
            return "bf16"
        return "fp16" if torch.cuda.get_device_capability(device) >= (7, 0) else "fp32"
    if device.type != "cpu":
        return "fp32"
    # With AMX, bf16 products are so fast that quantising their inputs would cost more than it saves.
    if has_int8 and cpu.has("avx2") and not cpu.has("amx_bf16") and int8.has_kernel():
        return "int8"
    # Apple's CPUs have bf16 instructions, but torch gives only fp32 products to their matrix unit.
    return "fp32" if cpu.emulates(torch.bfloat16) or sys.platform == "darwin" else "bf16"


def _emulates(device: torch.device, dtype: torch.dtype) -> bool:
    if device.type == "cuda":
        return dtype == torch.bfloat16 and torch.cuda.get_device_capability(device) < (8, 0)
    return device.type == "cpu" and cpu.emulates(dtype)
