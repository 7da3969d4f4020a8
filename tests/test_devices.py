"""What can be checked of the GPU paths on a CPU."""

import contextlib
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from lettucedetect.engine import devices, precision
from lettucedetect.engine.backends import Batch
from lettucedetect.engine.backends.modernbert import ModernBert
from lettucedetect.engine.engine import Engine
from lettucedetect.engine.kernels import attention, sdpa, varlen
from lettucedetect.engine.kernels.linear import linear
from lettucedetect.engine.rows import encoder_for
from tests.fakes import TOKENIZER, constant, tiny_model, words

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
    kernels = [mocker.spy(varlen, "varlen_attn"), mocker.spy(torch.ops.aten, "_efficient_attention_forward")]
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


@pytest.mark.parametrize("available", ["torch.cuda.is_available", "torch.backends.mps.is_available"])
def test_an_automatic_device_that_cannot_compute_gives_way_to_the_cpu(detect, mocker, available):
    ones = torch.ones

    def on_cpu_alone(*size, device="cpu", **options):
        if torch.device(device).type != "cpu":
            raise RuntimeError("no kernel image is available for execution on the device\nand much more")
        return ones(*size, **options)

    mocker.patch(available, return_value=True)
    mocker.patch("torch.ones", on_cpu_alone)
    with pytest.warns(RuntimeWarning, match="the CPU is used instead: no kernel image .* device$"):
        detector = detect(tiny_model(), device=None)
    assert detector.device.type == "cpu"
    assert len(detector.predict_prompt("sky", "red")) == 2


def test_a_model_that_fails_on_a_device_falls_back_only_if_nobody_named_it(mocker):
    """No value can be read from the meta device, so the comparison with the CPU fails there."""
    mocker.patch.object(devices, "UNPROVEN", {"meta"})
    with pytest.warns(RuntimeWarning, match="meta was found but does not work"):
        assert Engine(torch.device("meta"), is_automatic=True).adopt(tiny_model()).device.type == "cpu"
    with pytest.raises(RuntimeError, match="meta"):
        Engine(torch.device("meta")).adopt(tiny_model())


def test_the_card_that_holds_the_tensors_is_asked_for_flash_attention(mocker):
    current, like = [], torch.empty(64, device="meta")

    @contextlib.contextmanager
    def device_of(tensor):
        current.append(tensor)
        yield
        current.pop()

    mocker.patch("torch.cuda.device_of", device_of)
    mocker.patch("torch.backends.cuda.can_use_flash_attention", side_effect=lambda _: current[0] is like)
    with torch.inference_mode():
        assert varlen.kernel_for(like, 64) is not None


def test_mps_never_gets_a_few_queries_that_are_not_contiguous(mocker):
    mocker.patch.object(torch.Tensor, "is_mps", True)
    attend = mocker.spy(torch.nn.functional, "scaled_dot_product_attention")
    sdpa.fused(*torch.ones(3, 2, 5, 4, 8), None)
    assert [tensor.is_contiguous() for tensor in attend.call_args.args] == [True] * 3
    row = encoder_for(TOKENIZER).single(encoder_for(TOKENIZER).ids(["sky"])[0])
    assert [Batch([row], 0, torch.device(kind)).width for kind in ("cpu", "mps")] == [3, 9]


def test_the_graphs_that_mps_keeps_are_dropped_now_and_then(mocker):
    empty = mocker.patch("torch.mps.empty_cache")
    for _ in range(128):
        devices.after_batch(torch.device("mps"))
        devices.after_batch(CUDA)
    assert empty.call_count == 2


def test_long_rows_are_charged_for_their_square_where_sdpa_may_not_be_fused(detect, mocker):
    mocker.patch("torch.version.hip", "7.0")
    lacking = [devices.may_lack_fused_attention(torch.device(kind)) for kind in ("cpu", "cuda", "mps")]
    assert lacking == [False, True, True]
    mocker.patch.object(devices, "may_lack_fused_attention", return_value=True)
    spy = constant(0.1)
    detect(spy).predict_prompt_batch([words(2500)] * 4, ["red"] * 4)
    assert [rows for rows, _ in spy.shapes] == [2, 2]


@pytest.mark.parametrize(("platform", "chosen"), [("darwin", "fp32"), ("linux", "bf16")])
def test_auto_leaves_bf16_alone_on_apples_cpus(cpu_with, mocker, platform, chosen):
    cpu_with("neon", "bf16")
    mocker.patch("sys.platform", platform)
    assert precision.fastest(torch.device("cpu"), True) == chosen
