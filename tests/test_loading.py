"""Loading checkpoints, and the ways in which users put stand-ins in their place."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import MagicMock

import pytest
import torch
import transformers
from safetensors.torch import save_file

from lettucedetect import HallucinationDetector, RowWarning, TransformerDetector
from lettucedetect.detectors import BaseDetector
from tests.fakes import TOKENIZER, flagging, places, save, tiny_model, words

HOME = "lettucedetect.detectors.transformer"


def test_importing_the_package_loads_no_torch():
    code = "import sys, lettucedetect; lettucedetect.HallucinationDetector; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(("asked", "used"), [(None, "sdpa"), ("sdpa", "sdpa"), ("eager", "eager")])
def test_attention_and_fp32_are_forced(tmp_path, asked, used):
    path = Path(save(tmp_path, tiny_model().bfloat16())) / "config.json"
    flash = dict.fromkeys(["attn_implementation", "_attn_implementation"], "flash_attention_2")
    path.write_text(json.dumps(json.loads(path.read_text()) | flash))
    model = TransformerDetector(tmp_path, attn_implementation=asked).model
    assert (model.config._attn_implementation, model.dtype, model.training) == (used, torch.float32, False)


def test_other_attention_is_refused_with_the_reason(checkpoint):
    with pytest.raises(ValueError, match=r"'sdpa' or 'eager'.*padding"):
        TransformerDetector(checkpoint, attn_implementation="flash_attention_2")


def test_only_the_default_falls_back_to_eager(tmp_path):
    config = transformers.MPNetConfig(
        vocab_size=300, hidden_size=16, num_hidden_layers=1, num_attention_heads=2, intermediate_size=16
    )
    save(tmp_path, transformers.MPNetForTokenClassification(config))
    assert TransformerDetector(tmp_path).model.config._attn_implementation == "eager"
    with pytest.raises(OSError, match="scaled_dot_product_attention"):
        TransformerDetector(tmp_path, attn_implementation="sdpa")


def test_a_model_with_few_positions_lowers_max_length(detect):
    config = transformers.BertConfig(
        vocab_size=300, hidden_size=16, num_hidden_layers=1, num_attention_heads=2, max_position_embeddings=32
    )
    with pytest.warns(RowWarning, match="max_length=32"):
        assert (
            len(detect(transformers.BertForTokenClassification(config)).predict_prompt(words(50), "red")) == 2
        )


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda: tiny_model(transformers.ModernBertForMaskedLM), "no weights for classifier"),
        (lambda: tiny_model(num_labels=3), "3 labels"),
    ],
)
def test_what_is_no_detector_is_refused(tmp_path, model, message):
    with pytest.raises(ValueError, match=message):
        TransformerDetector(save(tmp_path, model()))


def test_a_failed_load_gives_the_cause_and_mentions_the_starter(mocker):
    load = mocker.patch(
        f"{HOME}.AutoModelForTokenClassification.from_pretrained", side_effect=OSError("no route\n" * 500)
    )
    with pytest.raises(OSError, match=r"lettucedect-base-modernbert-en-v1.*no route.*starter") as caught:
        HallucinationDetector()
    assert len(str(caught.value)) < 500
    load.assert_called_once()


def test_patched_loaders_get_the_extra_arguments(mocker):
    tokenizer = mocker.patch(f"{HOME}.AutoTokenizer.from_pretrained")
    model = mocker.patch(f"{HOME}.AutoModelForTokenClassification.from_pretrained")
    detector = TransformerDetector("anything", revision="v2")
    tokenizer.assert_called_once_with("anything", revision="v2")
    assert model.call_args.kwargs["revision"] == "v2"
    assert (detector.tokenizer, detector.model, detector.typer) == (tokenizer(), model(), None)
    with pytest.raises(TypeError, match="fast tokenizer"):
        detector.predict_prompt("sky", "red")

    detector.tokenizer, detector.model.side_effect = TOKENIZER, flagging(red=0.9)
    assert places(detector.predict_prompt("sky", "is red", "spans")) == [(3, 6)]


def test_a_patched_loader_stands_in_for_the_starter_too(loaded):
    assert places(TransformerDetector("starter").predict_prompt("sky", "is red", "spans")) == [(3, 6)]


def test_an_adapter_folder_of_format_1_opens(tmp_path):
    """Written out in full, as users have it on disk. A later format must still pass this."""
    base, name = tiny_model(transformers.ModernBertForMaskedLM), "model.layers.3.mlp.Wo"
    base.get_parameter(f"{name}.weight").data.fill_(0.25)
    config = {
        "peft_type": "LORA",
        "r": 2,
        "lora_alpha": 4,
        "base_model_name_or_path": save(tmp_path / "b", base),
    }
    record = {
        "format": 1,
        "threshold": 0.7,
        "base_digest": "ecfd710a96521a0684b9a964fcd9bda7b7d925345d60a74e588b99025b2c4445",
    }
    weights = {
        f"{name}.lora_A.weight": torch.ones(2, 48),
        f"{name}.lora_B.weight": torch.ones(32, 2),
        "classifier.weight": torch.zeros(2, 32),
        "classifier.bias": torch.tensor([0, 0.5]),
    }
    (tmp_path / "adapter_config.json").write_text(json.dumps(config))
    (tmp_path / "lettucedetect.json").write_text(json.dumps(record))
    stored = {f"base_model.model.{key}": value.half() for key, value in weights.items()}
    save_file(stored, tmp_path / "adapter_model.safetensors")

    detector = TransformerDetector(tmp_path)
    assert (detector.model.get_parameter(f"{name}.weight") == 4.25).all()
    token = detector.predict_prompt("sky", "red")[0]
    assert (token["pred"], token["prob"]) == (0, pytest.approx(0.6225, abs=1e-4))


def test_an_assigned_model_is_used(checkpoint):
    detector = HallucinationDetector(model_path=checkpoint)
    detector.detector.model = MagicMock(side_effect=flagging(red=0.9))
    assert places(detector.predict(["sky"], "is red", output_format="spans")) == [(3, 6)]
    detector.detector.model.assert_called_once()


def test_the_facade_forwards_added_arguments_only_when_given(mocker):
    kind = mocker.patch(f"{HOME}.TransformerDetector")
    facade = HallucinationDetector("transformer", model_path="x")
    kind.assert_called_once_with(model_path="x")
    facade.predict(["c"], "a", "q")
    facade.predict_prompt("p", "a", "spans", 0.5)
    facade.predict_prompt_batch(["p"], ["a"])
    facade.predict_batch([["c"]], ["a"], batch_size=4)
    assert kind.return_value.method_calls == [
        mocker.call.predict(["c"], "a", "q", "tokens", min_confidence=0.0),
        mocker.call.predict_prompt("p", "a", "spans", min_confidence=0.5),
        mocker.call.predict_prompt_batch(["p"], ["a"], "tokens", min_confidence=0.0),
        mocker.call.predict_batch([["c"]], ["a"], None, "tokens", min_confidence=0.0, batch_size=4),
    ]


@pytest.mark.parametrize(
    ("method", "message"), [("magic", "one of: transformer"), ("rag_fact_checker", "not provided")]
)
def test_an_unknown_method_lists_the_known_ones(method, message):
    with pytest.raises(ValueError, match=message):
        HallucinationDetector(method)


def test_a_subclass_may_make_the_batch_call_a_loop():
    class Looping(TransformerDetector):
        def predict_prompt_batch(self, prompts, answers, output_format="tokens", min_confidence=0.0):
            return [self.predict_prompt(*pair, output_format) for pair in zip(prompts, answers, strict=True)]

    detector = Looping(model=flagging(red=0.9), tokenizer=TOKENIZER, device="cpu")
    assert [places(spans) for spans in detector.predict_prompt_batch(["sky"], ["red"], "spans")] == [[(0, 3)]]


def test_a_subclass_with_the_three_methods_gets_the_rest():
    class Whole(BaseDetector):
        def predict(self, context, answer, question=None, output_format="tokens", min_confidence=0.0):
            return [] if answer in context else [{"start": 0, "end": len(answer), "text": answer}]

        def predict_prompt(self, prompt, answer, output_format="tokens", min_confidence=0.0):
            return self.predict([prompt], answer)

        def predict_prompt_batch(self, prompts, answers, output_format="tokens", min_confidence=0.0):
            return list(map(self.predict_prompt, prompts, answers))

    assert [places(spans) for spans in Whole().predict_batch([["a"], "b"], ["a", "cd"])] == [[], [(0, 2)]]
    assert [verdict["score"] for verdict in Whole().score_batch(["a", "b"], ["a", "cd"])] == [0, 1]
    assert [verdict["score"] for verdict in Whole().score_prompt_batch(["a", "b"], ["a", "cd"])] == [0, 1]


def test_an_adapter_on_the_hub_loads_by_its_id_and_revision(tmp_path, monkeypatch):
    """From a cache that is laid out as the Hub's, with downloads off."""
    monkeypatch.chdir(released := Path(__file__).with_name("released") / "0e8c68e")
    repository, commit = tmp_path / "models--team--adapter", "a" * 40
    folder = shutil.copytree(released / "trained", repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs" / "v2").write_text(commit)
    options = {"revision": "v2", "cache_dir": tmp_path, "local_files_only": True}
    found, expected = TransformerDetector("team/adapter", **options), TransformerDetector("trained")
    assert found.predict_prompt("sky", "red") == expected.predict_prompt("sky", "red")
    assert found.threshold == expected.threshold

    config = json.loads((folder / "adapter_config.json").read_text()) | {
        "layer_replication": [[0, 2], [1, 2]]
    }
    (folder / "adapter_config.json").write_text(json.dumps(config))
    with pytest.raises(OSError, match="layer_replication"):
        TransformerDetector("team/adapter", **options)


def test_a_published_checkpoint_warns_once_of_our_wording(loaded, recwarn):
    detector = TransformerDetector()
    detector.predict_prompt("sky", "red")
    TransformerDetector("mine").predict(["sky"], "red")
    assert not recwarn.list
    detector.predict(["sky"], "red"), detector.predict(["sky"], "red")
    assert ["prompt templates of lettucedetect 0.2.3" in str(warning.message) for warning in recwarn] == [
        True
    ]
