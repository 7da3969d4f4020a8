"""int8, bf16 and fp16 against fp32."""

import pytest
import torch

from lettucedetect import PredictionError, TransformerDetector
from lettucedetect.engine.kernels import sdpa
from lettucedetect.engine.kernels.int8 import Int8Linear
from tests.fakes import constant, probs, tiny_model, words

PAIRS = [words(length, length) for length in (300, 7, 60, 61)], [words(length) for length in (40, 3, 9, 9)]

needs_int8 = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
pytestmark = pytest.mark.filterwarnings("ignore:this CPU emulates")


@pytest.mark.parametrize("bias", [False, True])
@pytest.mark.parametrize(
    ("precision", "device", "tolerance"),
    [
        pytest.param("int8", "cpu", 0.05, marks=needs_int8),
        ("bf16", "cpu", 0.05),
        ("fp16", "cpu", 0.01),
        pytest.param("bf16", "cuda", 0.05, marks=needs_cuda),
        pytest.param("fp16", "cuda", 0.01, marks=needs_cuda),
    ],
)
def test_close_to_fp32(detect, precision, device, tolerance, bias):
    biases = dict.fromkeys(["attention_bias", "mlp_bias"], bias)
    exact = probs(detect(tiny_model(**biases)).predict_prompt_batch(*PAIRS))
    detector = detect(tiny_model(**biases), precision=precision, device=device, batch_size=3)
    found = probs(detector.predict_prompt_batch(*PAIRS))
    assert found == pytest.approx(exact, abs=tolerance)
    assert found != pytest.approx(exact, abs=1e-5)


@needs_int8
@pytest.mark.parametrize("precision", ["int8", "bf16"])
@pytest.mark.parametrize("features", [["avx2"], ["avx2", "sse4a", "avx512_bf16"], ["avx2", "amx_bf16"]])
def test_every_cpus_route_is_close_to_fp32(detect, cpu_with, features, precision):
    pairs = [*PAIRS[0], words(1100)], [*PAIRS[1], words(9)]
    exact = probs(detect(tiny_model()).predict_prompt_batch(*pairs))
    cpu_with(*features)
    found = probs(detect(tiny_model(), precision=precision).predict_prompt_batch(*pairs))
    assert found == pytest.approx(exact, abs=0.05)


@pytest.mark.parametrize(
    ("shape", "masked"), [((1, 900, 3), False), ((1, 900, 3), True), ((700, 40, 2), True)]
)
def test_tiled_attention_equals_the_fused_kernel(shape, masked):
    torch.manual_seed(0)
    query, key, value = torch.randn(3, *shape, 8)
    mask = torch.randn(shape[0], 1, shape[1], shape[1]) if masked else None
    torch.testing.assert_close(sdpa.tiled(query, key, value, mask), sdpa.fused(query, key, value, mask))


@needs_int8
@pytest.mark.parametrize(
    ("features", "options", "chosen"),
    [
        (["avx2"], {}, "int8"),
        (["avx2", "avx512_vnni", "avx512_bf16"], {}, "int8"),
        (["avx2", "amx_bf16"], {}, "bf16"),
        (["neon"], {}, "fp32"),
        (["avx2"], {"fast": False}, "fp32"),
        (["avx2", "avx512_bf16"], {"attn_implementation": "eager"}, "bf16"),
    ],
)
def test_auto_follows_the_cpu_and_is_recorded(detect, cpu_with, features, options, chosen):
    cpu_with(*features)
    detector = detect(tiny_model(), precision="auto", **options)
    assert detector.precision == detector.result_settings()["precision"] == chosen
    expected = detect(tiny_model(), precision=chosen, **options).predict_prompt_batch(*PAIRS)
    assert detector.predict_prompt_batch(*PAIRS) == expected


def test_auto_leaves_a_spy_alone(detect):
    assert detect(constant(0.1), precision="auto").precision == "fp32"


def test_half_precision_keeps_the_rotary_frequencies(checkpoint):
    model = TransformerDetector(checkpoint, precision="bf16").model
    assert {buffer.dtype for buffer in model.buffers()} == {torch.float32}
    assert {weight.dtype for weight in model.parameters()} == {torch.bfloat16}


def test_emulation_is_warned_of(detect, cpu_with):
    cpu_with("avx2")
    with pytest.warns(RuntimeWarning, match="emulates bf16"):
        detect(tiny_model(), precision="bf16")


@needs_int8
def test_int8_rows_do_not_depend_on_their_neighbours_and_the_weights_stay(detect):
    detector = detect(tiny_model(), precision="int8")
    alone = probs(map(detector.predict_prompt, *PAIRS))
    assert probs(detector.predict_prompt_batch(*PAIRS)) == pytest.approx(alone, abs=1e-6)
    torch.testing.assert_close(detector.model.state_dict(), tiny_model().state_dict(), rtol=0, atol=0)


@needs_int8
def test_int8_does_not_turn_nan_into_a_number(detect):
    detector = detect(tiny_model(), precision="int8")
    detector.model.model.layers[1].mlp_norm.weight.data[0] = float("nan")
    with pytest.raises(PredictionError, match="NaN"):
        detector.predict_prompt("sky", "red")


@needs_int8
def test_the_rotation_tames_an_outlier_channel():
    torch.manual_seed(0)
    weight, x = torch.randn(64, 128), torch.randn(50, 128)
    x[:, 5], weight[:, 5] = 200, 0
    plain, rotated = ((Int8Linear(weight, None, turn)(x) - x @ weight.T).std() for turn in (False, True))
    assert rotated < plain / 2


@needs_int8
def test_the_largest_products_do_not_overflow():
    product = Int8Linear(torch.ones(16, 768), None, rotate_input=False)(torch.ones(4, 768))
    torch.testing.assert_close(product, torch.full((4, 16), 768.0), rtol=0.01, atol=0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"precision": "int4"}, "precision must be one of"),
        ({"precision": "int8", "fast": False}, "needs the fast path"),
        ({"precision": "int8", "attn_implementation": "eager"}, "needs the fast path"),
        ({"precision": "int8", "device": "meta"}, "runs on the CPU"),
    ],
)
def test_what_cannot_run_is_refused(detect, options, message):
    with pytest.raises(ValueError, match=message):
        detect(tiny_model(), **options)


def test_a_platform_without_the_kernel_gets_a_clear_error(detect, monkeypatch):
    monkeypatch.setattr(torch.ops, "onednn", object())
    with pytest.raises(ValueError, match="needs oneDNN"):
        detect(tiny_model(), precision="int8")
