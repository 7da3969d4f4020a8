"""The fast forward against the stock model, on tiny random weights."""

import json
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import BertConfig, BertForTokenClassification

from lettucedetect import TransformerDetector
from lettucedetect.engine.backends import Batch
from lettucedetect.engine.backends.modernbert import ModernBert
from lettucedetect.engine.rows import encoder_for
from tests.fakes import DEVICES, TOKENIZER, probs, save, tiny_model, words

MODES = [{}, {"fast": False}, {"attn_implementation": "eager"}]


def pairs_of(*lengths):
    """Pairs whose rows have exactly those lengths."""
    answers = [1 + (length - 4) // 5 for length in lengths]
    prompts = [words(length - 3 - answer, length) for length, answer in zip(lengths, answers, strict=True)]
    return prompts, [words(answer, answer) for answer in answers]


def stock(model, prompts, answers):
    """The independent check: transformers alone, one row at a time."""
    found = []
    for prompt, answer in zip(prompts, answers, strict=True):
        (row,) = TOKENIZER([prompt], [answer]).encodings
        logits = model(input_ids=torch.tensor([row.ids])).logits[0, row.sequence_ids.index(1) :]
        found += logits.softmax(-1)[:, 1].tolist()
    return pytest.approx(found, abs=2e-5)


@pytest.fixture
def gelu(mocker):
    """Sees the tokens that each MLP works on, without watching the model."""
    return mocker.spy(torch.nn.functional, "gelu")


def tokens_seen(gelu):
    return sum(
        call.args[0].shape[:-1].numel() for call in gelu.call_args_list if call.args[0].shape[-1] == 48
    )


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("lengths", [(8, 200, 8), (200, 8), (8, 300), (8, 127, 128, 129), (8, 255, 256, 257)])
def test_a_row_does_not_depend_on_its_neighbours(detect, device, mode, lengths):
    pairs = pairs_of(*lengths)
    assert probs(detect(tiny_model(), device=device, **mode).predict_prompt_batch(*pairs)) == stock(
        tiny_model(), *pairs
    )


@given(
    lengths=st.lists(st.integers(4, 330), min_size=1, max_size=7),
    batch_size=st.integers(1, 7),
    layers=st.integers(2, 5),
    window=st.sampled_from([2, 9, 32, 128]),
    bias=st.booleans(),
)
def test_batch_equals_single_and_fast_equals_stock(detect, lengths, batch_size, layers, window, bias):
    biases = dict.fromkeys(["attention_bias", "mlp_bias", "norm_bias", "classifier_bias"], bias)
    model = tiny_model(num_hidden_layers=layers, local_attention=window, **biases)
    pairs = pairs_of(*lengths)
    expected = stock(model, *pairs)
    detector = detect(model)
    assert probs(detector.predict_prompt_batch(*pairs, batch_size=batch_size)) == expected
    assert probs(map(detector.predict_prompt, *pairs)) == expected


@pytest.mark.parametrize(("distance", "changes"), [(64, True), (65, False)])
@pytest.mark.parametrize("local", [0, 1], ids=["band", "last layer"])
def test_a_local_layer_reaches_64_tokens(detect, local, distance, changes):
    kinds = ["sliding_attention" if layer == local else "full_attention" for layer in range(2)]
    model = tiny_model(num_hidden_layers=2, layer_types=kinds)
    model.model.layers[1 - local].attn.Wo.weight.data.zero_()
    prompts = [f"{words(200)} {word} {words(distance - 2)}" for word in ("red", "blue")]
    one, other = (detect(model).predict_prompt(prompt, "sky")[0]["prob"] for prompt in prompts)
    assert (one != other) == changes


@pytest.mark.parametrize(
    "rope",
    [
        {"global_rope_theta": 500.0, "local_rope_theta": 20.0},
        {
            "rope_parameters": {
                "full_attention": {"rope_type": "linear", "factor": 2.0, "rope_theta": 70.0},
                "sliding_attention": {"rope_type": "default", "rope_theta": 900.0},
            }
        },
    ],
)
def test_rotary_settings_come_from_the_checkpoint(tmp_path, rope):
    path = Path(save(tmp_path, tiny_model())) / "config.json"
    config = json.loads(path.read_text())
    del config["rope_parameters"]
    path.write_text(json.dumps(config | rope))
    pairs = pairs_of(300, 20)
    detector = TransformerDetector(tmp_path, device="cpu")
    found = probs(detector.predict_prompt_batch(*pairs))
    assert found == stock(detector.model, *pairs)
    assert found != stock(tiny_model(), *pairs)


@pytest.mark.parametrize("features", [["avx2"], ["avx2", "sse4a"]], ids=["Intel", "AMD"])
@pytest.mark.parametrize("bias", [False, True])
def test_wide_layers_agree_whichever_library_multiplies(detect, cpu_with, features, bias):
    cpu_with(*features)
    model = tiny_model(hidden_size=256, intermediate_size=256, num_hidden_layers=2, attention_bias=bias)
    for pairs in (pairs_of(300, 290, 40), pairs_of(30), pairs_of(1100)):
        assert probs(detect(model).predict_prompt_batch(*pairs)) == stock(model, *pairs)


def test_padding_and_the_last_layers_prompt_are_skipped(detect, gelu):
    found = detect(tiny_model()).predict_prompt_batch(*pairs_of(100, 10, 30))
    assert tokens_seen(gelu) == 3 * 140 + len(probs(found))


@pytest.mark.parametrize("mode", MODES[1:])
def test_the_other_modes_use_the_stock_model(detect, gelu, mode):
    detect(tiny_model(), **mode).predict_prompt_batch(*pairs_of(100, 10))
    assert tokens_seen(gelu) == 4 * 200


def test_the_model_stays_an_ordinary_model(detect, gelu, tmp_path):
    detector, pairs = detect(tiny_model()), pairs_of(40, 9)
    output = detector.model(
        torch.tensor([[2, 7, 3]]), labels=torch.tensor([[0, 1, 0]]), output_hidden_states=True
    )
    assert output.loss.requires_grad
    assert len(output.hidden_states) == 5
    gelu.reset_mock()
    expected = probs(detector.predict_prompt_batch(*pairs))
    assert tokens_seen(gelu) == 3 * 49 + len(expected)

    assert probs(
        TransformerDetector(save(tmp_path, detector.model), device="cpu").predict_prompt_batch(*pairs)
    ) == pytest.approx(expected, abs=1e-6)
    detector.model = tiny_model().to(torch.float64)
    detector.model.model.layers[1].mlp.Wo.weight.data.mul_(2)
    assert probs(detector.predict_prompt_batch(*pairs)) == stock(detector.model, *pairs)


@pytest.mark.parametrize("threads", [2, 4])
def test_rows_spread_over_cores_and_thread_settings_stay(detect, mocker, threads):
    before, pairs = torch.get_num_threads(), pairs_of(50, 50)
    expected, workers, inherited, gelu = stock(tiny_model(), *pairs), [], [], torch.nn.functional.gelu
    mocker.patch("torch.nn.functional.gelu", lambda x: workers.append(torch.get_num_threads()) or gelu(x))
    detector = detect(tiny_model())
    torch.set_num_threads(threads)
    try:
        assert probs(detector.predict_prompt_batch(*pairs)) == expected
        later = threading.Thread(target=lambda: inherited.append(torch.get_num_threads()))
        later.start()
        later.join()
        assert [torch.get_num_threads(), *inherited] == [threads, threads]
    finally:
        torch.set_num_threads(before)
    if "backend: OpenMP" in torch.__config__.parallel_info():
        assert set(workers) == {threads // 2}


FIRST_COSINES = """
import os, torch
from lettucedetect import TransformerDetector

os.environ["MKL_VML_DEBUG_CPU_TYPE"] = "9"  # What the loser of the race reads. Ignored once MKL has chosen.
angles = torch.arange(1000.0)
print((angles.cos() - angles.double().cos()).abs().max().item())
"""


@pytest.mark.skipif(not torch.backends.mkl.is_available(), reason="needs MKL")
def test_mkl_has_chosen_its_kernels_before_threads_can_race_for_them():
    assert float(subprocess.check_output([sys.executable, "-c", FIRST_COSINES])) < 1e-6


def test_the_forward_never_reads_a_value_back_from_the_device():
    """Meta tensors have no values, so anything that would synchronise a GPU fails here."""
    model, encoder = tiny_model().to("meta"), encoder_for(TOKENIZER)
    rows = [encoder.pair(ids, ids[:3], range(4)) for ids in encoder.ids([words(300), words(5)])]
    assert ModernBert(model).outputs(rows).shape == (8, 2)


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-5), ("auto", 0.05)])
def test_bert_gives_the_stock_results_with_no_padded_call(detect, mocker, precision, tolerance):
    sizes = {"vocab_size": 300, "hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2}
    model = tiny_model(BertForTokenClassification, BertConfig(**sizes, num_attention_heads=2))
    pairs = [words(length, length) for length in (300, 7, 60)], [words(length) for length in (40, 1, 9)]
    stock = probs(detect(model, fast=False).predict_prompt_batch(*pairs))
    padded = mocker.spy(Batch, "padded")
    tuned = probs(detect(model, precision=precision).predict_prompt_batch(*pairs))
    assert tuned == pytest.approx(stock, abs=tolerance)
    assert not padded.called
