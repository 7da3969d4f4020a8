"""Typing spans with a tiny head."""

from unittest.mock import MagicMock

import pytest
import torch
from transformers import ModernBertModel

from lettucedetect import PredictionError
from lettucedetect.detectors.taxonomy_head import TaxonomyTyper, resolve_taxonomy
from lettucedetect.prompts import CATEGORIES, SUBCATEGORIES
from tests.fakes import TOKENIZER, flagging, save, tiny_model, word_tokenizer, words


@pytest.fixture(scope="module")
def head(tmp_path_factory):
    return save(tmp_path_factory.mktemp("head"), tiny_model(ModernBertModel))


def inputs_of(model):
    seen = []
    model.register_forward_pre_hook(
        lambda _, args, kwargs: seen.append(kwargs["input_ids"]), with_kwargs=True
    )
    return seen


def closest(model, answer, context, span, labels):
    """The documented rule, with transformers alone."""

    def embed(text):
        row = TOKENIZER(text, return_offsets_mapping=True)
        return model(torch.tensor([row.input_ids])).last_hidden_state[0], row.offset_mapping

    hidden, offsets = embed(f"{answer} [CTX] {context}")
    vector = hidden[[end > max(start, span["start"]) and start < span["end"] for start, end in offsets]].mean(
        0
    )
    return max(
        labels,
        key=lambda name: torch.cosine_similarity(vector, embed(f"{name}: {labels[name]}")[0].mean(0), 0),
    )


def test_spans_are_typed_in_batches_and_clean_rows_skip_the_head(detect, head):
    detector = detect(flagging(red=0.9, green=0.8, paris=0.55), taxonomy_head=head, batch_size=2)
    seen = inputs_of(detector.typer.model)
    prompts = [words(length, length) for length in (5, 9, 250, 30, 7)]
    answers = ["is red", "blue", "green sky is red", "paris", "a green red"]
    found = detector.predict_prompt_batch(prompts, answers, "spans", min_confidence=0.6)
    assert [len(ids) for ids in seen] == [2, 1]
    assert [len(spans) for spans in found] == [1, 0, 2, 0, 1]
    model = tiny_model(ModernBertModel)
    for prompt, answer, spans in zip(prompts, answers, found, strict=True):
        for span in spans:
            assert span["category"] == closest(model, answer, prompt, span, CATEGORIES)
            assert span["subcategory"] == closest(model, answer, prompt, span, SUBCATEGORIES)


def test_predict_types_against_the_raw_passages_and_tokens_are_not_typed(detect, head):
    detector = detect(flagging(red=0.9), taxonomy_head=head, include_taxonomy={"only": "one"})
    seen = inputs_of(detector.typer.model)
    detector.predict(["sky", "blue"], "red")
    assert detector.predict(["sky", "blue"], "red", "why", "spans")[0]["category"] == "only"
    assert [ids[0].tolist() for ids in seen] == [TOKENIZER("red [CTX] sky\nblue").input_ids]


def test_type_spans_works_in_place_even_past_max_length(head):
    spans = [{"start": 0, "end": 3}, {"start": 40, "end": 43}]
    assert TaxonomyTyper(head, max_length=6).type_spans("red " * 11, "sky", spans) is spans
    assert all(span["category"] in CATEGORIES and span["subcategory"] in SUBCATEGORIES for span in spans)


def test_a_head_with_its_own_marker_token_gets_it(tmp_path):
    tokenizer = word_tokenizer()
    tokenizer.add_tokens(["[CTX]"], special_tokens=True)
    typer = TaxonomyTyper(save(tmp_path, tiny_model(ModernBertModel), tokenizer))
    seen = inputs_of(typer.model)
    typer.type_spans("red", "sky", [{"start": 0, "end": 3}])
    assert seen[0][0].tolist() == tokenizer("red [CTX] sky").input_ids


def test_nan_from_the_head_names_the_row(detect, head):
    detector = detect(flagging(red=0.9), taxonomy_head=head)
    detector.typer.model.final_norm.weight.data.fill_(float("nan"))
    with pytest.raises(PredictionError, match="row 1: the taxonomy head"):
        detector.predict_prompt_batch(["sky", "sky"], ["blue", "red"], "spans")


def test_a_mock_typer_is_called_for_rows_with_spans(detect):
    detector = detect(flagging(red=0.9))
    detector.typer = MagicMock()
    found = detector.predict_prompt_batch(["sky", "big"], ["blue", "red"], "spans")
    detector.typer.type_spans.assert_called_once_with("red", "big", found[1])


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (True, (None, None)),
        (False, (None, None)),
        ({"a": "b"}, ({"a": "b"}, None)),
        ({"subcategories": {"c": "d"}}, (None, {"c": "d"})),
        ({"categories": {"a": "b"}, "subcategories": {"c": "d"}}, ({"a": "b"}, {"c": "d"})),
        (["contradiction", "own"], ({"contradiction": CATEGORIES["contradiction"], "own": None}, None)),
    ],
)
def test_resolve_taxonomy(given, expected):
    assert resolve_taxonomy(given) == expected
