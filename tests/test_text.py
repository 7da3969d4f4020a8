"""Offsets, awkward characters and templates."""

from itertools import pairwise

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from lettucedetect import RowWarning
from lettucedetect.detectors.prompt_utils import PromptUtils
from lettucedetect.prompts import LANGUAGES
from tests.fakes import (
    CLS,
    SEP,
    UNK,
    Spy,
    byte_tokenizer,
    constant,
    flagging,
    places,
    whitespace_tokenizer,
    word_tokenizer,
)

BYTES = byte_tokenizer()
BOTH = pytest.mark.parametrize("tokenizer", [word_tokenizer(), BYTES], ids=["wordpiece", "bytes"])


def test_offsets_count_skipped_whitespace(detect):
    assert places(detect(constant(0.9)).predict_prompt("sky", "   Paris is big", "spans")) == [(3, 15)]


@pytest.mark.parametrize("answer", ["😀😀", "日本語"])
def test_alternately_flagged_bytes_give_whole_characters(detect, answer):
    spy = Spy(lambda ids: (0.1 + 0.8 * (torch.arange(ids.shape[1]) % 2)).expand(ids.shape))
    spans = detect(spy, BYTES).predict_prompt("sky", answer, "spans")
    assert [span["text"] for span in spans] == list(answer)


@given(answer=st.text("a é😀日\u0301\ud800\0\n\u1100\u1161", max_size=20), seed=st.integers(0, 99))
def test_spans_are_sorted_disjoint_slices_of_the_answer(detect, answer, seed):
    spy = Spy(lambda ids: torch.rand(ids.shape, generator=torch.Generator().manual_seed(seed)))
    spans = detect(spy, BYTES).predict_prompt("sky", answer, "spans")
    assert all(span["text"] and span["text"] == answer[span["start"] : span["end"]] for span in spans)
    assert all(left["end"] <= right["start"] for left, right in pairwise(spans))


@BOTH
@pytest.mark.parametrize("answer", ["cafe\u0301", "a \ud800 b", "a \0 b", "\u1100\u1161"])
def test_all_flagged_is_the_whole_answer(detect, tokenizer, answer):
    (span,) = detect(constant(0.9), tokenizer).predict_prompt("\udfff", answer, "spans")
    assert span["text"] == answer


@pytest.mark.parametrize("tokenizer", [word_tokenizer(), BYTES, whitespace_tokenizer()])
@pytest.mark.parametrize("typed", ["[SEP]", "[PAD]", "[CLS]", "<|endoftext|>"])
def test_typed_control_tokens_stay_text(detect, tokenizer, typed):
    spy = constant(0.9)
    (span,) = detect(spy, tokenizer).predict_prompt(f"sky {typed}", f"a {typed}", "spans")
    assert span["text"] == f"a {typed}"
    assert [id_ for id_ in spy.rows[0] if id_ < 5 and id_ != UNK] == [CLS, SEP, SEP]


@BOTH
@pytest.mark.parametrize("answer", ["", " \n "])
def test_a_blank_answer_has_no_spans(detect, tokenizer, answer):
    assert detect(constant(0.9), tokenizer).predict_prompt("sky", answer, "spans") == []


def test_an_empty_answer_has_the_separator_alone(detect):
    assert [token["token"] for token in detect(constant(0.9)).predict_prompt("sky", "")] == ["[SEP]"]


@pytest.mark.parametrize(
    ("probability", "options", "spans"), [(0.4, {}, []), (0.5, {}, []), (0.4, {"threshold": 0.3}, [(0, 3)])]
)
def test_threshold(detect, probability, options, spans):
    detector = detect(constant(probability), **options)
    assert places(detector.predict_prompt("sky", "red", "spans")) == spans
    assert detector.predict_prompt("sky", "red")[0]["pred"] == len(spans)


def test_tokens_added_later_are_used(detect):
    tokenizer, spy = word_tokenizer(), constant(0.1)
    detector = detect(spy, tokenizer)
    assert len(detector.predict_prompt("sky", "zebra")) == 6
    tokenizer.add_tokens(["zebra"])
    assert len(detector.predict_prompt("sky", "zebra")) == 2


def test_a_string_context_is_one_passage(detect):
    spy = constant(0.1)
    detect(spy).predict_batch(["sky is blue", ["sky is blue"]], ["red", "red"])
    assert spy.rows[0] == spy.rows[1]


@pytest.mark.parametrize("context", [[], ["", " "]])
def test_no_evidence_is_scored_with_a_warning(detect, context):
    with pytest.warns(RowWarning, match="row 0: .*no evidence"):
        assert places(detect(flagging(red=0.9)).predict(context, "red", output_format="spans")) == [(0, 3)]


@pytest.mark.parametrize(
    ("context", "question", "message"),
    [
        (["sky", None], None, "passage 2"),
        ([1.5], None, "passage 1"),
        (None, None, "the context"),
        ("a", 3, "the question"),
    ],
)
def test_a_bad_context_names_its_row(detect, context, question, message):
    with pytest.raises(TypeError, match=f"row 1: {message}"):
        detect(constant(0.1)).predict_batch([["sky"], context], ["red"] * 2, [None, question])


@pytest.mark.parametrize(("lang", "word"), [(lang, word) for lang, (_, word) in LANGUAGES.items()])
@pytest.mark.parametrize("question", [None, "Why $5?"])
def test_predict_scores_the_formatted_prompt(detect, lang, word, question):
    prompt = PromptUtils.format_context(["costs ${x}", "two"], question, lang)
    assert f"{word} 1: costs ${{x}}\n{word} 2: two\n" in prompt
    assert ("Why $5?" in prompt) == bool(question)
    spy = constant(0.1)
    detector = detect(spy, BYTES, lang=lang)
    detector.predict(["costs ${x}", "two"], "red", question)
    detector.predict_prompt(prompt, "red")
    assert spy.rows[0] == spy.rows[1]


def test_templates_come_from_a_folder_unstripped(detect, tmp_path):
    (tmp_path / "qa_prompt_en.txt").write_text(" ${question}|${num_passages}|${context}\n")
    spy = constant(0.1)
    detect(spy, BYTES, templates=tmp_path).predict(["a", "b"], "x", "q")
    assert BYTES.decode(spy.rows[0]) == "[CLS] q|2|passage 1: a\npassage 2: b\n[SEP]x[SEP]"


def test_a_template_that_would_drop_the_context_is_refused(detect, tmp_path):
    with pytest.raises(FileNotFoundError, match="qa_prompt_en"):
        detect(constant(0.1), templates=tmp_path)
    (tmp_path / "summary_prompt_en.txt").write_text("no slot")
    with pytest.raises(ValueError, match="lacks the slot"):
        detect(constant(0.1), templates=tmp_path)
