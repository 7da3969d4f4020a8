"""What can be checked of the GPU paths on a CPU."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from lettucedetect.engine import devices, precision
from lettucedetect.engine.backends.modernbert import ModernBert
from lettucedetect.engine.kernels import attention, varlen
from lettucedetect.engine.kernels.linear import linear
from lettucedetect.engine.rows import encoder_for
from tests.fakes import TOKENIZER, tiny_model, words

CUDA = torch.device("cuda")


@pytest.mark.parametrize(("card", "chosen"), [((6, 1), "fp32"), ((7, 5), "fp16"), ((9, 0), "bf16")])
def test_auto_and_the_warning_follow_the_card(mocker, recwarn, card, chosen):
    mocker.patch("torch.cuda.get_device_capability", return_value=card)
    precision.check_precision("bf16", CUDA)
    assert precision.fastest(CUDA, True) == chosen
    assert ["GPU emulates bf16" in str(warning.message) for warning in recwarn] == [True] * (chosen != "bf16")


def test_cudnn_attention_is_off_until_the_last_thread_leaves():
    first, second = devices.using(CUDA), devices.using(CUDA)
    first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
    assert not torch.backends.cuda.cudnn_sdp_enabled()
    second.__exit__(None, None, None)
    assert torch.backends.cuda.cudnn_sdp_enabled()


def test_calls_on_mps_take_turns():
    inside = threading.Lock()

    def call(_):
        with devices.using(torch.device("mps")):
            was_alone = inside.acquire(blocking=False)
            time.sleep(0.002)
            inside.release()
            return was_alone

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(call, range(12)))


def test_an_unproven_device_is_compared_with_the_cpu(detect, mocker):
    mocker.patch.object(devices, "UNPROVEN", {"cpu"})
    detect(tiny_model())
    mocker.patch("torch.nn.functional.gelu", torch.randn_like)
    with pytest.raises(RuntimeError, match="differ from the CPU's"):
        detect(tiny_model())


def test_the_amd_route_is_for_the_cpu_alone(cpu_with, mocker):
    cpu_with("sse4a")
    convolve = mocker.spy(torch, "mkldnn_convolution")
    for device, calls in (("meta", 0), ("cpu", 1)):
        linear(torch.ones(4, 256, device=device), torch.ones(256, 256, device=device))
        assert convolve.call_count == calls


@pytest.mark.parametrize(("has_flash", "flash", "efficient"), [(True, 4, 0), (False, 0, 2)])
def test_global_layers_are_not_padded_on_a_gpu(mocker, has_flash, flash, efficient):
    """On the meta device, torch checks each kernel's arguments and gives its output's shape."""
    mocker.patch("torch.backends.cuda.can_use_flash_attention", return_value=has_flash)
    mocker.patch("torch.backends.cuda.can_use_efficient_attention", return_value=True)
    kernels = [mocker.spy(torch.ops.aten, f"_{name}_attention_forward") for name in ("flash", "efficient")]
    model, encoder = tiny_model().to("meta", torch.bfloat16), encoder_for(TOKENIZER)
    rows = [encoder.pair(ids, ids[:3], range(4)) for ids in encoder.ids([words(300), words(5)])]
    with torch.inference_mode():
        assert ModernBert(model).outputs(rows).shape == (8, 2)
    assert [kernel.call_count for kernel in kernels] == [flash, efficient]
    assert {call.args[1].shape[-3] for kernel in kernels for call in kernel.call_args_list} == {317}


def test_the_kernels_get_each_rows_bounds():
    def row_by_row(query, key, value, bounds):
        queries, keys = (starts.diff().tolist() for starts in bounds[:2])
        assert (bounds[0].dtype, bounds[2:]) == (torch.int32, (3, 9))
        rows = zip(query.split(queries), key.split(keys), value.split(keys), strict=True)
        attend = torch.nn.functional.scaled_dot_product_attention
        return torch.cat([attend(*(part.transpose(0, 1) for part in row)).transpose(0, 1) for row in rows])

    torch.manual_seed(0)
    query, (key, value) = torch.randn(5, 2, 8), torch.randn(2, 13, 2, 8)
    found = varlen.VarlenAttention(row_by_row, [9, 4], [2, 3], key.device)(query, key, value)
    expected = attention.PaddedAttention([9, 4], [range(7, 9), range(1, 4)], None, key)(query, key, value)
    torch.testing.assert_close(found, expected)
