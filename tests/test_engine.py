"""What the engine promises about the caller's model, for each architecture that has a tuned back end."""

import copy
import pickle
import warnings
from unittest.mock import patch

import pytest
import torch
from transformers import ModernBertModel

from lettucedetect import Redactor, TransformerDetector
from lettucedetect.detectors.taxonomy_head import TaxonomyTyper
from tests.fakes import BIO, TOKENIZER, flagging, places, probs, save, tiny_filter, tiny_model, words

PAIRS = [words(length, length) for length in (200, 7, 60, 61)], [words(length) for length in (40, 3, 9, 9)]

pytestmark = pytest.mark.filterwarnings("ignore:this CPU emulates")


@pytest.fixture(params=["ModernBERT", "privacy-filter"])
def model(request):
    return tiny_model() if request.param == "ModernBERT" else tiny_filter(num_labels=2)


def run(detector):
    return probs(detector.predict_prompt_batch(*PAIRS, batch_size=3))


def snapshot(model):
    return (
        {
            name: (weight.data_ptr(), weight.dtype, weight.tolist())
            for name, weight in model.state_dict().items()
        },
        [(part.training, sorted(vars(part))) for part in model.modules()],
        (model.config.to_dict(), model.config._attn_implementation),
    )


@pytest.mark.parametrize(
    "options",
    [{}, {"precision": "int8"}, {"precision": "bf16"}, {"attn_implementation": "eager"}, {"fast": False}],
)
def test_the_callers_model_is_not_changed_and_a_second_detector_leaves_the_first_alone(
    detect, model, options
):
    before = snapshot(model.train())
    first = detect(model, precision="int8")
    expected = run(first)
    second = detect(model, **options)
    assert run(second) == run(second)
    assert first.model is second.model is model
    assert (run(first), snapshot(model)) == (expected, before)


def test_a_model_in_training_mode_runs_without_dropout(detect):
    model = tiny_model(mlp_dropout=0.5)
    expected = run(detect(model, fast=False))
    assert run(detect(model.train(), fast=False)) == expected


def with_a_hook(detector, calls, mocker):
    detector.model.register_forward_pre_hook(
        lambda _, args, kwargs: calls.append(len(kwargs["input_ids"])), with_kwargs=True
    )


def with_an_inner_hook(detector, calls, mocker):
    detector.model.model.layers[0].register_forward_pre_hook(lambda _, args: calls.append(len(args[0])))


def counting(call, calls):
    return lambda *args, **kwargs: calls.append(len(kwargs["input_ids"])) or call(*args, **kwargs)


def with_a_wrapper(detector, calls, mocker):
    detector.model = counting(detector.model, calls)


def with_its_forward_patched(detector, calls, mocker):
    mocker.patch.object(detector.model, "forward", counting(detector.model.forward, calls))


def with_its_class_patched(detector, calls, mocker):
    kind = type(detector.model)
    mocker.patch.object(kind, "forward", counting(kind.forward, calls))


WATCHERS = [with_a_hook, with_an_inner_hook, with_a_wrapper, with_its_forward_patched, with_its_class_patched]


@pytest.mark.parametrize("watch", WATCHERS)
def test_a_watcher_sees_one_call_a_batch_and_costs_fp32_nothing(detect, model, watch, mocker):
    detector, calls = detect(model), []
    expected = run(detector)
    watch(detector, calls, mocker)
    with warnings.catch_warnings(action="error"):
        assert run(detector) == pytest.approx(expected, abs=2e-5)
    assert calls == [3, 1]


@pytest.mark.parametrize("watch", WATCHERS)
def test_a_watcher_that_costs_int8_is_warned_of_and_recorded(detect, model, watch, mocker):
    exact, detector, calls = run(detect(model)), detect(model, precision="int8"), []
    watch(detector, calls, mocker)
    with pytest.warns(RuntimeWarning, match="precision='int8' was not used") as caught:
        assert run(detector) == pytest.approx(exact, abs=2e-5)
    assert (calls, len(caught), detector.result_settings()["precision"]) == ([3, 1], 1, "fp32")


def test_int8_comes_back_when_the_hook_goes(detect, model):
    detector = detect(model, precision="int8")
    expected = run(detector)
    with model.register_forward_hook(lambda *_: None), pytest.warns(RuntimeWarning, match="int8"):
        assert run(detector) != expected
    assert run(detector) == expected


def test_a_hook_keeps_bf16_and_a_wrapper_around_fp32_weights_does_not(detect, model):
    detector, seen = detect(model, precision="bf16"), []
    model.register_forward_hook(lambda _, args, output: seen.append(output.logits.dtype))
    with warnings.catch_warnings(action="error"):
        run(detector)
    assert seen == [torch.bfloat16] * 2
    detector.model = counting(model, [])
    with pytest.warns(RuntimeWarning, match=r"'bf16' was not used.*float32"):
        run(detector)


@pytest.mark.parametrize("precision", ["fp32", "int8", "bf16"])
def test_pickling_and_copying_keep_the_results(detect, model, precision):
    detector = detect(model, precision=precision)
    expected = run(detector)
    assert run(pickle.loads(pickle.dumps(detector))) == run(copy.deepcopy(detector)) == expected
    copy.copy(detector).model = None
    assert run(detector) == expected


@pytest.mark.parametrize("precision", ["int8", "bf16"])
def test_weights_that_are_loaded_later_are_used(detect, precision):
    detector, other = detect(tiny_model(), precision=precision), tiny_model()
    other.model.layers[1].mlp.Wo.weight.data.mul_(2)
    run(detector)
    detector.model.load_state_dict(other.state_dict())
    assert run(detector) == run(detect(other, precision=precision))


def test_the_model_can_be_patched_for_a_while(detect):
    detector = detect(tiny_model())
    expected = run(detector)
    with patch.object(detector, "model", flagging(red=0.9)):
        assert places(detector.predict_prompt("sky", "is red", "spans")) == [(3, 6)]
    assert run(detector) == expected


def test_the_typer_and_the_redactor_have_the_fast_path_and_its_precisions(tmp_path, checkpoint):
    head = save(tmp_path / "head", tiny_model(ModernBertModel))
    exact, typer = (
        TaxonomyTyper(head),
        TransformerDetector(checkpoint, taxonomy_head=head, precision="bf16").typer,
    )
    assert (typer.precision, typer.result_settings()) == ("bf16", exact.result_settings())
    typer = pickle.loads(pickle.dumps(TaxonomyTyper(head, precision="int8")))
    assert typer.type_spans("red [SEP]", "sky", [{"start": 0, "end": 3}]) == exact.type_spans(
        "red [SEP]", "sky", [{"start": 0, "end": 3}]
    )

    tagger = tiny_model(id2label=dict(enumerate(BIO)))
    found = [Redactor(tagger, tokenizer=TOKENIZER, fast=fast).redact_many(PAIRS[0]) for fast in (True, False)]
    assert found[0] == found[1]
    assert found[0][0].detected_spans
