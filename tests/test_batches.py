"""The batch call's contract, seen through a spy."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import datasets
import numpy as np
import pandas as pd
import pytest
import torch

from lettucedetect import PredictionError, RowWarning
from tests.fakes import (
    CLS,
    PAD,
    SEP,
    Spy,
    constant,
    flagging,
    id_of,
    places,
    probs,
    tiny_model,
    word_tokenizer,
    words,
)

PROMPTS = [words(length, length) for length in (3, 40, 5, 38, 4)]
ANSWERS = ["it is red", "blue", "red red sky green", "", "the sky is green"]


@pytest.mark.parametrize(("batch_size", "rows"), [(1, [1] * 5), (2, [2, 2, 1]), (5, [5]), (None, [5])])
def test_one_forward_a_batch_and_results_in_input_order(detect, batch_size, rows):
    spy = flagging(red=0.9, green=0.7)
    found = detect(spy).predict_prompt_batch(PROMPTS, ANSWERS, "spans", batch_size=batch_size)
    assert [[span["text"] for span in spans] for spans in found] == [
        ["red"],
        [],
        ["red red", "green"],
        [],
        ["green"],
    ]
    assert [count for count, _ in spy.shapes] == rows


def test_batch_size_defaults_to_16_and_a_call_overrides_the_constructor(detect):
    spy = constant(0.1)
    detect(spy).predict_prompt_batch(["sky"] * 17, ["red"] * 17)
    detector = detect(spy, batch_size=3)
    detector.predict_prompt_batch(["sky"] * 4, ["red"] * 4, batch_size=4)
    detector.predict_prompt_batch(["sky"] * 4, ["red"] * 4)
    assert [count for count, _ in spy.shapes] == [16, 1, 4, 3, 1]


def test_rows_are_grouped_by_length_and_padded_on_the_right(detect):
    spy = constant(0.1)
    detect(spy).predict_prompt_batch(["sky", words(30), "sky sky", words(29)], ["red"] * 4, batch_size=2)
    assert spy.shapes == [(2, 34), (2, 6)]
    ids, mask = spy.calls[1]
    assert ids[1].tolist() == [CLS, id_of("sky"), SEP, id_of("red"), SEP, PAD]
    assert mask.tolist() == [[1] * 6, [1] * 5 + [0]]


def test_token_budget_splits_a_group_and_a_longer_row_runs_alone(detect):
    spy = constant(0.1)
    detect(spy, max_batch_tokens=100).predict_prompt_batch([words(146)] + [words(46)] * 3, ["red"] * 4)
    assert spy.shapes == [(1, 150), (2, 50), (1, 50)]


@pytest.mark.parametrize(("attention", "rows"), [("sdpa", [8]), ("eager", [1] * 8)])
def test_eager_attention_is_charged_for_the_square(detect, attention, rows):
    spy = constant(0.1)
    spy.config = SimpleNamespace(_attn_implementation=attention)
    detect(spy).predict_prompt_batch([words(4092)] * 8, ["red"] * 8)
    assert [count for count, _ in spy.shapes] == rows


def test_token_and_span_schemas(detect):
    detector = detect(flagging(red=0.9, green=0.7))
    assert detector.predict_prompt("red sky", "is red") == [
        {"token": "is", "pred": 0, "prob": pytest.approx(0.1)},
        {"token": "red", "pred": 1, "prob": pytest.approx(0.9)},
        {"token": "[SEP]", "pred": 0, "prob": pytest.approx(0.1)},
    ]
    (span,) = detector.predict_prompt("sky", "is green red", "spans")
    assert span == {"start": 3, "end": 12, "confidence": pytest.approx(0.9), "text": "green red"}
    assert [type(value) for value in span.values()] == [int, int, float, str]


def test_min_confidence_filters_spans_and_leaves_tokens_alone(detect):
    detector = detect(flagging(red=0.9, green=0.7))
    strong, weak = detector.predict_prompt("sky", "red is green", "spans")
    assert detector.predict_prompt("sky", "red is green", "spans", 0.8) == [strong]
    assert detector.predict_prompt("sky", "red is green", "spans", weak["confidence"]) == [strong, weak]
    assert [t["pred"] for t in detector.predict_prompt("sky", "red is green", "tokens", 0.99)] == [1, 0, 1, 0]


def test_score_is_the_highest_answer_token_and_ignores_the_separator(detect):
    spy = flagging(green=0.3, red=0.9, **{"[SEP]": 0.99})
    verdicts = detect(spy).score_prompt_batch(["red"] * 3, ["is green", "is red", ""])
    assert [verdict["score"] for verdict in verdicts] == pytest.approx([0.3, 0.9, 0])
    assert [places(verdict["spans"]) for verdict in verdicts] == [[], [(3, 6)], []]
    assert len(spy.calls) == 1


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((["a"] * 3, ["b"] * 2), ValueError, "3 prompts and 2 answers"),
        (([], ["b"]), ValueError, "0 prompts and 1 answers"),
        (("hello", "abcde"), TypeError, "prompts must be a list"),
        (({"a", "b"}, ["a", "b"]), TypeError, "prompts must be a list"),
        ((["a"], pd.DataFrame({"b": ["c"]})), TypeError, "answers must be a list"),
        ((["a", None], ["b", "c"]), TypeError, "row 1: the prompt .* None"),
        ((["a", "b"], ["c", float("nan")]), TypeError, "row 1: the answer .* NaN"),
        ((["a"], [7]), TypeError, "row 0: the answer .* int"),
        (([], [], "words"), ValueError, "'tokens', 'spans', got 'words'"),
        *[(([], [], "spans", bad), ValueError, "min_confidence") for bad in (-0.1, 1.1, float("nan"))],
        *[((["a"], ["b"], "spans", 0, bad), ValueError, "batch_size") for bad in (0, -1, 2.5, True)],
        ((["a", "a"], ["b", words(61)]), ValueError, "row 1: the answer has 61 tokens"),
    ],
)
def test_bad_input_is_refused_before_any_forward(detect, arguments, error, message):
    spy = constant(0.1)
    with pytest.raises(error, match=message):
        detect(spy, max_length=64).predict_prompt_batch(*arguments)
    assert spy.calls == []


@pytest.mark.parametrize(
    "option",
    [
        *[{"batch_size": bad} for bad in (0, -1, 2.5, True)],
        {"max_batch_tokens": 0},
        {"threshold": 1.5},
        {"lang": "xx"},
        {"overflow": "drop"},
        {"chunk_merge": "mean"},
        {"device": "quantum"},
    ],
)
def test_bad_settings_are_refused_by_name(detect, option):
    with pytest.raises(ValueError, match=next(iter(option))):
        detect(constant(0.1), **option)


def test_empty_input_makes_no_forward(detect):
    spy = constant(0.1)
    assert detect(spy).predict_prompt_batch([], []) == detect(spy).predict_batch([], []) == []
    assert spy.calls == []


@pytest.mark.parametrize(
    "container",
    [
        tuple,
        np.array,
        iter,
        lambda texts: pd.Series(texts, index=[9, 3, 3, 0, 7]),
        lambda texts: datasets.Dataset.from_dict({"text": texts})["text"],
    ],
)
def test_any_ordered_container_works_as_a_list_does(detect, container):
    detector = detect(flagging(red=0.9))
    expected = detector.predict_prompt_batch(PROMPTS, ANSWERS, "spans")
    assert detector.predict_prompt_batch(container(PROMPTS), container(ANSWERS), "spans") == expected


@pytest.mark.parametrize(
    "options",
    [
        {"padding_side": "left", "truncation_side": "left"},
        {"pad_token": None},
        {"model_input_names": ["input_ids", "token_type_ids", "attention_mask"]},
    ],
)
def test_tokenizer_settings_neither_matter_nor_change(detect, options):
    tokenizer = word_tokenizer(**options)
    tokenizer.backend_tokenizer.enable_truncation(5)
    before = tokenizer.backend_tokenizer.to_str(), tokenizer.padding_side, tokenizer.pad_token
    found = detect(tiny_model(), tokenizer).predict_prompt_batch(PROMPTS, ANSWERS)
    assert found == detect(tiny_model()).predict_prompt_batch(PROMPTS, ANSWERS)
    assert (tokenizer.backend_tokenizer.to_str(), tokenizer.padding_side, tokenizer.pad_token) == before


def test_long_prompts_are_cut_from_the_right_with_one_warning(detect):
    spy = constant(0.1)
    long = "evidence " + "filler " * 20
    with pytest.warns(RowWarning, match="rows 0, 2: the prompt was truncated") as caught:
        detect(spy, max_length=6).predict_prompt_batch([long, "sky", long], ["red"] * 3)
    assert [(warning.message.rows, warning.filename) for warning in caught] == [([0, 2], __file__)]
    assert spy.rows[0] == [CLS, id_of("evidence"), id_of("filler"), SEP, id_of("red"), SEP]


@pytest.mark.parametrize("output_format", ["tokens", "spans"])
def test_nan_names_its_row_and_keeps_the_other_results(detect, output_format):
    detector = detect(flagging(green=float("nan"), red=0.9))
    with pytest.raises(PredictionError, match=r"row 1: .*NaN") as caught:
        detector.predict_prompt_batch(["green", "sky"], ["red", "is green"], output_format)
    assert caught.value.results == [detector.predict_prompt("sky", "red", output_format), None]
    assert pickle.loads(pickle.dumps(caught.value)).failures == caught.value.failures


@pytest.mark.parametrize(
    "error", [torch.OutOfMemoryError("CUDA"), RuntimeError("DefaultCPUAllocator: can't allocate memory")]
)
def test_out_of_memory_names_the_settings_and_is_not_retried(detect, error):
    def fail(ids):
        raise error

    spy = Spy(fail)
    with pytest.raises(torch.OutOfMemoryError, match=r"batch_size \(now 16\) or max_batch_tokens"):
        detect(spy).predict_prompt_batch(PROMPTS, ANSWERS)
    assert len(spy.calls) == 1


@pytest.mark.parametrize(("shape", "message"), [((1, 2, 2), "must return .logits"), ((1, 5, 3), "2 labels")])
def test_logits_of_the_wrong_shape_are_refused(detect, shape, message):
    with pytest.raises(ValueError, match=message):
        detect(Spy(lambda ids: torch.zeros(shape))).predict_prompt("sky", "red")


@pytest.mark.filterwarnings("ignore::lettucedetect.RowWarning")
def test_threads_share_a_detector(detect):
    detector = detect(tiny_model(), max_length=48)
    calls = [([words(20 + n, n), words(21 + n)], [words(1 + n % 9, n)] * 2) for n in range(64)]
    serial = [detector.predict_prompt_batch(*call) for call in calls]
    with ThreadPoolExecutor(8) as pool:
        threaded = list(pool.map(lambda call: detector.predict_prompt_batch(*call), calls))
    for ours, expected in zip(threaded, serial, strict=True):
        assert probs(ours) == pytest.approx(probs(expected), abs=1e-6)


def test_progress_bar_only_when_asked(detect, capsys):
    detect(constant(0.1)).predict_prompt_batch(PROMPTS, ANSWERS)
    assert capsys.readouterr().err == ""
    detect(constant(0.1), progress=True).predict_prompt_batch(PROMPTS, ANSWERS)
    assert "5/5" in capsys.readouterr().err
    detect(constant(0.1)).predict_prompt_batch(PROMPTS, ANSWERS, progress=True)
    assert "5/5" in capsys.readouterr().err
