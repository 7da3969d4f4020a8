"""The privacy-filter back end against the stock model, and the real weights."""

import json
from types import SimpleNamespace

import huggingface_hub
import numpy as np
import pytest
import torch
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError, RemoteEntryNotFoundError
from hypothesis import given
from hypothesis import strategies as st

from lettucedetect import Redactor
from lettucedetect.engine.engine import Engine
from lettucedetect.engine.rows import Row, encoder_for
from tests.fakes import DEVICES, id_of, save, tiny_filter, word_tokenizer, words

UNFRAMED = word_tokenizer(framed=False, pad_token="is")
TEXTS = [words(length, length) for length in (0, 1, 150, 9, 40)]

pytestmark = pytest.mark.filterwarnings("ignore:this CPU emulates")


def rows_of(*lengths):
    chance = np.random.default_rng(0)
    return [Row((chance.integers(300, size=n, dtype=np.int32),), range(n // 4, n)) for n in lengths]


def ours(model, rows, device="cpu", **options):
    found = dict(Engine(torch.device(device), **options).adopt(model).run(rows, id_of("is")))
    return torch.from_numpy(np.concatenate([found[at] for at in range(len(rows))])).softmax(1)


@torch.no_grad()
def stock(model, rows):
    """transformers alone, one row at a time."""
    logits = [model(torch.from_numpy(row.ids).long()[None]).logits[0, row.keep] for row in rows]
    return torch.cat(logits).softmax(1)


@pytest.mark.parametrize("device", DEVICES)
@given(
    lengths=st.lists(st.integers(1, 330), min_size=1, max_size=6),
    batch_size=st.integers(1, 6),
    window=st.sampled_from([1, 7, 32, 128]),
    heads=st.sampled_from([(2, 2), (6, 2), (3, 1)]),
    experts=st.sampled_from([(1, 1), (5, 2), (16, 4)]),
    bias=st.booleans(),
    limit=st.sampled_from([0.5, 7.0]),
)
def test_it_equals_the_stock_model(device, lengths, batch_size, window, heads, experts, bias, limit):
    names = ("num_attention_heads", "num_key_value_heads", "num_local_experts", "num_experts_per_tok")
    sizes = dict(zip(names, heads + experts, strict=True))
    model, rows = tiny_filter(sliding_window=window, attention_bias=bias, **sizes), rows_of(*lengths)
    for layer in model.model.layers:
        layer.mlp.experts.limit = limit
    found = ours(model, rows, device, batch_size=batch_size)
    torch.testing.assert_close(found, stock(model, rows), atol=2e-5, rtol=0)


@pytest.mark.parametrize("features", [["avx2"], ["sse4a"], ["sse4a", "avx512_f"]])
def test_wide_experts_agree_whichever_library_multiplies(cpu_with, features):
    cpu_with(*features)
    model, rows = tiny_filter(hidden_size=256, intermediate_size=256, num_local_experts=3), rows_of(1300, 70)
    torch.testing.assert_close(ours(model, rows), stock(model, rows), atol=2e-5, rtol=0)


def test_a_batch_that_goes_to_the_experts_in_parts():
    model, (row,) = tiny_filter(num_hidden_layers=1), rows_of(130)
    torch.testing.assert_close(
        ours(model, [row] * 100), stock(model, [row]).repeat(100, 1), atol=2e-5, rtol=0
    )


@pytest.mark.parametrize("features", [["avx2"], ["avx2", "avx512_bf16"]])
@pytest.mark.parametrize("precision", ["int8", "bf16", "fp16"])
def test_lower_precisions_are_close(cpu_with, features, precision):
    cpu_with(*features)
    model, rows = tiny_filter(), rows_of(300, 20, 3)
    off = (ours(model, rows, precision=precision) - stock(model, rows)).abs().amax(1)
    assert 1e-6 < off.quantile(0.9) < 0.02  # A token whose experts change can be off by more.


@pytest.fixture
def folder(tmp_path):
    """Saved as the real one is: in bf16, but for the sinks."""
    model = tiny_filter()
    for name, weight in model.named_parameters():
        weight.data = weight.data if name.endswith("sinks") else weight.data.bfloat16()
    return save(tmp_path, model, UNFRAMED)


@pytest.mark.parametrize("precision", ["fp32", "int8", "bf16", "fp16"])
def test_experts_stay_as_on_disk_and_sinks_and_routers_in_fp32(folder, precision):
    redactor = Redactor(folder, precision=precision)
    layer = redactor.model.model.layers[1]
    assert layer.mlp.experts.gate_up_proj.dtype == layer.mlp.experts.down_proj.dtype == torch.bfloat16
    assert layer.mlp.router.weight.dtype == torch.float32
    assert layer.self_attn.sinks.tolist() == tiny_filter().model.layers[1].self_attn.sinks.tolist()
    assert redactor.redact(TEXTS[2]).detected_spans


def test_from_a_folder_it_gives_the_stock_fp32_results_watched_or_not(folder):
    expected = Redactor(tiny_filter(), tokenizer=UNFRAMED, fast=False, context_window_length=64).redact_many(
        TEXTS
    )
    redactor, calls = Redactor(folder, context_window_length=64), []
    assert redactor.redact_many(TEXTS) == list(map(redactor.redact, TEXTS)) == expected
    model = redactor.model
    redactor.model = lambda **inputs: calls.append(len(inputs["input_ids"])) or model(**inputs)
    assert (redactor.redact_many(TEXTS, batch_size=4), calls) == (expected, [4, 3])


def test_its_default_batch_is_set_by_tokens(folder, mocker):
    sorts = mocker.spy(torch, "bincount")  # Once for each layer and batch.
    Redactor(folder, max_batch_tokens=3000).redact_many([words(10)] * 600)
    assert sorts.call_count == 2 * 2


def test_a_folders_own_calibration_is_used(folder, tmp_path):
    biases = {"operating_points": {"default": {"biases": {"transition_bias_background_stay": 1000}}}}
    (tmp_path / "viterbi_calibration.json").write_text(json.dumps(biases))
    assert not Redactor(folder).redact(TEXTS[2]).detected_spans


def failure(status, kind=HfHubHTTPError):
    return kind("no", response=SimpleNamespace(status_code=status, headers={}, request=None))


def unreachable(cause):
    error = LocalEntryNotFoundError("check your connection")
    error.__cause__ = cause
    return error


@pytest.fixture
def download(loaded, mocker, monkeypatch, tmp_path):
    loaded.return_value = tiny_filter()
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    return mocker.patch("huggingface_hub.hf_hub_download")


@pytest.mark.parametrize("error", [failure(404, RemoteEntryNotFoundError), unreachable(failure(404))])
def test_a_checkpoint_without_a_calibration_has_zero_biases(download, error):
    download.side_effect = error
    redactor = Redactor("some/filter")
    assert redactor.redact(TEXTS[2]) == Redactor(redactor.model, tokenizer=redactor.tokenizer).redact(
        TEXTS[2]
    )


@pytest.mark.parametrize("error", [unreachable(failure(503)), unreachable(TimeoutError()), failure(401)])
def test_any_other_failure_to_download_it_is_an_error(download, error):
    download.side_effect = error
    with pytest.raises(OSError, match=r"could not load 'some/filter/viterbi_calibration\.json'"):
        Redactor("some/filter")


def test_with_downloads_off_a_missing_calibration_is_warned_of(download):
    download.side_effect = unreachable(None)
    with pytest.warns(RuntimeWarning, match="the biases are zero"):
        Redactor("some/filter", local_files_only=True)


@pytest.mark.real_model
def test_the_real_weights():
    redactor = Redactor(device="cpu", output_text_only=True)
    texts = ["My name is Alice Smith, and my email is alice.smith@example.com.", "", "The parcel is late."]
    expected = ["My name is <PRIVATE_PERSON>, and my email is <PRIVATE_EMAIL>.", *texts[1:]]
    assert redactor.redact_many(texts) == expected

    encoder = encoder_for(redactor.tokenizer)
    rows = list(map(encoder.single, encoder.ids([texts[0], f"{texts[2]} " * 60 + texts[0]])))
    torch.testing.assert_close(ours(redactor.model, rows), stock(redactor.model, rows), atol=1e-4, rtol=0)
