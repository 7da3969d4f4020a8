"""Training a model that reads its passages once, and the folders that it gives."""

import json

import pytest
import torch
from transformers import BertConfig, BertForMaskedLM, ModernBertForMaskedLM

from lettucedetect import TransformerDetector, checks, train_file
from lettucedetect.engine.kernels import int8
from lettucedetect.engine.rows import encoder_for
from lettucedetect.training.forward import Forward
from tests import fakes
from tests.test_train import QUICK, THOROUGH, exactly_right, spans, toy_rows

needs_int8 = pytest.mark.skipif(not int8.has_kernel(), reason="needs oneDNN's int8 kernel")


def record_of(folder):
    return json.loads((folder / "lettucedetect.json").read_text())


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    layers = {"num_hidden_layers": 2, "layer_types": ["sliding_attention", "full_attention"]}
    return fakes.save(tmp_path_factory.mktemp("encoder"), fakes.tiny_model(ModernBertForMaskedLM, **layers))


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return fakes.write_rows(tmp_path_factory.mktemp("data") / "rows.jsonl", toy_rows(160))


@pytest.fixture(scope="module")
def converted(encoder, data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("out") / "adapter"
    train_file(data, folder, base=encoder, read_once=True, **THOROUGH)
    return folder


def test_a_converted_base_learns_and_its_folder_has_format_2(converted):
    detector, rows = TransformerDetector(converted), toy_rows(40, seed=1)
    assert detector.reads_once
    assert exactly_right(spans(detector, rows), rows) >= 36
    assert record_of(converted)["format"] == 2
    assert detector.threshold == record_of(converted)["threshold"]


@pytest.mark.parametrize("full", [False, True])
def test_training_keeps_its_bases_way_of_reading(encoder, converted, data, tmp_path, full):
    for name, base, reads_once in ("once", converted, True), ("plain", encoder, False):
        result = train_file(data, tmp_path / name, base=base, full=full, **QUICK)
        detector = TransformerDetector(tmp_path / name)
        assert (detector.reads_once, detector.threshold) == (reads_once, result.threshold)
        assert record_of(tmp_path / name)["format"] == (2 if reads_once else 1)


def test_a_whole_checkpoint_has_a_threshold_that_older_releases_refuse(converted, data, tmp_path):
    train_file(data, tmp_path / "m", base=converted, full=True, **QUICK)
    stored = json.loads((tmp_path / "m" / "config.json").read_text())["hallucination_threshold"]
    with pytest.raises(ValueError, match="needs a newer lettucedetect"):
        checks.probability("the model's threshold", stored)  # As they check it.


def test_the_answers_of_a_context_share_one_reading_of_it(encoder, tmp_path, mocker):
    rows = [
        {"prompt": fakes.words(100, source), "answer": fakes.words(3, answer), "labels": answer % 2 == 0}
        for answer in range(6)
        for source in range(8)
    ]
    embedded = mocker.spy(torch.nn.functional, "embedding")
    train_file(
        fakes.write_rows(tmp_path / "rows.jsonl", rows), tmp_path / "m", base=encoder, read_once=True, **QUICK
    )
    assert sum(call.args[0].numel() for call in embedded.call_args_list) == 8 * (101 + 6 * 5)


def test_only_modernbert_can_be_converted(data, tmp_path):
    config = BertConfig(vocab_size=300, hidden_size=32, num_hidden_layers=1, num_attention_heads=2)
    base = fakes.save(tmp_path / "bert", fakes.tiny_model(BertForMaskedLM, config))
    with pytest.raises(ValueError, match="only ModernBERT"):
        train_file(data, tmp_path / "m", base=base, read_once=True)


@needs_int8
def test_int8_gradients_are_close_to_the_exact_ones():
    model = fakes.tiny_model(read_once=True, hidden_size=64)
    learning = [layer.mlp_norm.weight for layer in model.model.layers]
    model.requires_grad_(False)
    for weight in learning:
        weight.requires_grad_(True)
    encoder = encoder_for(fakes.TOKENIZER)
    rows = [encoder.pair(*encoder.ids([fakes.words(90), fakes.words(9, seed)]), range(10)) for seed in (1, 2)]
    rounded, exact = (
        torch.cat(
            torch.autograd.grad(Forward(model, 0, torch.device("cpu"), name)(rows)[:, 1].sum(), learning)
        )
        for name in ("int8", "fp32")
    )
    assert 0.99 < torch.cosine_similarity(rounded, exact, 0) < 1


@needs_int8
def test_int8_trains_an_adapter_and_refuses_to_train_in_full(converted, data, tmp_path):
    options = {"base": converted, "precision": "int8", "learning_rate": 1e-5, **QUICK}
    assert train_file(data, tmp_path / "m", **options).span_f1 > 0.9
    with pytest.raises(ValueError, match="trains only an adapter"):
        train_file(data, tmp_path / "n", full=True, **options)
