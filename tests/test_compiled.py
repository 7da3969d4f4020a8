"""The kernels that Numba compiles. They run on any x86 CPU, slowly where it lacks their instructions."""

import numpy as np
import pytest
import torch

from lettucedetect import PredictionError
from lettucedetect.engine.kernels.attention import attention_for
from lettucedetect.engine.kernels.experts import Experts, Stack
from tests.fakes import probs, tiny_model, words

pytest.importorskip("numba")

from lettucedetect.engine.compiled import attention, layer, products

PROMPTS = [words(length, length) for length in (450, 7, 61, 61, 130)]
ANSWERS = [words(length) for length in (40, 1, 9, 70, 5)]


@pytest.fixture(autouse=True)
def vnni(cpu_with):
    cpu_with("avx2", "avx512_vnni")


def model_with(**overrides):
    return tiny_model(**{"hidden_size": 128, "intermediate_size": 192} | overrides)


@pytest.mark.parametrize("read_once", [False, True])
def test_close_to_fp32_and_the_same_alone_as_in_a_batch(detect, mocker, read_once):
    exact = probs(detect(model_with(read_once=read_once)).predict_prompt_batch(PROMPTS, ANSWERS))
    projected = mocker.spy(layer.CompiledLayer, "project")
    detector = detect(model_with(read_once=read_once), precision="int8")
    together = probs(detector.predict_prompt_batch(PROMPTS, ANSWERS))
    assert projected.called
    assert together == pytest.approx(exact, abs=0.04)
    alone = probs(map(detector.predict_prompt, PROMPTS, ANSWERS))
    assert together == pytest.approx(alone, abs=1e-6)


@pytest.mark.parametrize(
    "unlike",
    [{"mlp_bias": True}, {"norm_bias": True}, {"hidden_activation": "relu"}, {"intermediate_size": 96}],
)
def test_a_model_that_the_kernels_do_not_fit_is_still_right(detect, unlike):
    exact = probs(detect(model_with(**unlike)).predict_prompt_batch(PROMPTS, ANSWERS))
    rounded = probs(detect(model_with(**unlike), precision="int8").predict_prompt_batch(PROMPTS, ANSWERS))
    assert rounded == pytest.approx(exact, abs=0.05)


@pytest.mark.parametrize("name", ["layers.1.attn.Wqkv", "embeddings.norm"])
def test_nan_does_not_become_a_number(detect, name):
    model = model_with()
    model.model.get_submodule(name).weight.data[-1] = torch.nan
    with pytest.raises(PredictionError, match="NaN"):
        detect(model, precision="int8").predict_prompt(PROMPTS[1], ANSWERS[1])


def test_a_sinks_small_activations_survive_beside_its_massive_one():
    block = model_with().model.layers[1]
    hidden = torch.randn(20, 128)
    block.mlp.Wi.weight.data[[0, 192]] = 0.15 * hidden[7]  # One neuron answers to this token, hugely.
    block.mlp.Wo.weight.data[:, 0] = 0
    with torch.no_grad():
        expected = hidden + block.mlp(block.mlp_norm(hidden))
        output = layer.CompiledLayer(block, is_first=False).finish(hidden, torch.zeros(20, 128), [20])
    assert (output[7] - expected[7]).norm() < 0.03 * expected[7].norm()


def heads_of(floats, length):
    scales = floats.norm(dim=-1, keepdim=True) / length
    return torch.cat([(floats / scales).round().short(), scales.view(torch.int16)], -1)


@pytest.mark.parametrize("reach", [None, 64, 3])
@pytest.mark.parametrize("sharpness", [0.001, 1, 4])
@pytest.mark.parametrize("queries", [None, [range(1), range(60, 65), range(555, 700)]])
def test_integer_attention_equals_the_float_kernel(reach, sharpness, queries):
    torch.manual_seed(0)
    lengths = [1, 65, 701]
    query = sharpness * torch.randn(sum(map(len, queries)) if queries else sum(lengths), 3, 64)
    key, value = torch.randn(2, sum(lengths), 3, 64)
    value[:, 0, 0] = 100  # Even weights and values of one direction give the largest sums.
    expected = attention_for(lengths, queries, reach, torch.empty(64))(query, key, value)
    heads = heads_of(query, products.LENGTH), heads_of(key, products.LENGTH)
    integer = attention_for(lengths, queries, reach, torch.empty(64, dtype=torch.int16))
    output = integer(*heads, heads_of(value, attention.VALUE_LENGTH))
    torch.testing.assert_close(output, expected, atol=0.015, rtol=0.002)


def test_arrays_begin_at_a_cache_line():
    assert {products.empty(3, columns, np.int16).ctypes.data % 64 for columns in range(1, 40)} == {0}


def test_a_few_tokens_get_from_the_experts_what_many_do():
    torch.manual_seed(0)
    up = Stack(torch.randn(5, 64, 128).bfloat16() / 8, torch.randn(5, 128).bfloat16())
    down = Stack(torch.randn(5, 128, 64).bfloat16() / 8, torch.randn(5, 64).bfloat16())
    x, (shares, chosen) = torch.randn(400, 64), torch.rand(400, 5).topk(2)
    experts = Experts(up, torch.tanh, down)
    many = experts(x, chosen, shares)
    for count in 1, 23:
        torch.testing.assert_close(experts(x[:count], chosen[:count], shares[:count]), many[:count])
