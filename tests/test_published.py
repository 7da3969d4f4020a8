"""Checkpoints shaped like the published ones, at a tiny size."""

import json
from pathlib import Path

import pytest
import torch
from transformers import (
    BertConfig,
    BertForTokenClassification,
    EuroBertConfig,
    EuroBertForTokenClassification,
    PreTrainedModel,
)

from lettucedetect import Redactor, TransformerDetector
from lettucedetect.detectors.checkpoint import is_published
from tests import fakes

SMALL = {"vocab_size": 300, "hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2}


def test_eurobert_loads_without_its_remote_code_and_batches_like_single_calls(tmp_path):
    ids = {
        "pad_token_id": fakes.PAD,
        "bos_token_id": fakes.CLS,
        "eos_token_id": fakes.SEP,
        "mask_token_id": 4,
    }
    rope = {"rope_type": "default", "rope_theta": 250_000.0}
    config = EuroBertConfig(**SMALL, **ids, num_attention_heads=2, rope_parameters=rope)
    model = fakes.tiny_model(EuroBertForTokenClassification, config)
    path = Path(fakes.save(tmp_path, model), "config.json")
    # As transformers 4 wrote it: the rotation's settings at the top, and pointers to code on the Hub.
    written = json.loads(path.read_text())
    del written["rope_parameters"]
    code = {
        "AutoConfig": "EuroBERT/EuroBERT-210m--configuration_eurobert.EuroBertConfig",
        "AutoModelForTokenClassification": "EuroBERT/EuroBERT-210m--modeling_eurobert.EuroBertForTokenClassification",  # noqa: E501
    }
    path.write_text(json.dumps(written | {"auto_map": code, "rope_theta": 250_000, "rope_scaling": None}))

    prompts, answers = [fakes.words(90), "sky is blue"], ["it is red", "red"]
    expected = []
    for prompt, answer in zip(prompts, answers, strict=True):
        ids = fakes.TOKENIZER(prompt, answer, return_tensors="pt")["input_ids"]
        expected += model(ids).logits[0, -len(answer.split()) - 1 :].softmax(-1)[:, 1].tolist()
    batched = TransformerDetector(tmp_path).predict_prompt_batch(prompts, answers)
    assert fakes.probs(batched) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    "name", ["base-modernbert-en-v1", "v2-mmbert-base", "mmbert-base-hu-v1", "210m-eurobert-de-v1"]
)
def test_each_family_of_published_names_is_known(name):
    assert is_published(f"KRLabsOrg/lettucedect-{name}")
    assert not is_published("my-lettucedetect-model")


def test_a_half_precision_tagger_is_loaded_once_and_runs_in_fp32(tmp_path, mocker):
    config = BertConfig(**SMALL, num_attention_heads=2, id2label=dict(enumerate(fakes.BIO)))
    folder = fakes.save(tmp_path, fakes.tiny_model(BertForTokenClassification, config).bfloat16())
    built = mocker.spy(PreTrainedModel, "post_init")
    assert Redactor(model=folder).model.dtype == torch.float32
    assert [type(call.args[0]) for call in built.call_args_list].count(BertForTokenClassification) == 1
