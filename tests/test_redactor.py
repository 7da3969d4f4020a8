"""Redaction, with spies and a tiny model of the default's architecture."""

import itertools
import json
import traceback

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

import lettucedetect
from lettucedetect import DecodeOptions, PredictionError, Redactor
from lettucedetect.redaction.calibration import BIASES
from lettucedetect.redaction.results import Entry
from lettucedetect.redaction.tags import TagSet
from lettucedetect.redaction.viterbi import viterbi
from tests.fakes import (
    BIO,
    BIOES,
    TOKENIZER,
    byte_tokenizer,
    id_of,
    tagger,
    tiny_model,
)

NAMES = {
    "ada": "B-private_person",
    "test": "E-private_person",
    "bob": "S-private_person",
    "paris": "S-private_email",
}
BYTES = byte_tokenizer()


def build(spy=None, tokenizer=TOKENIZER, **options):
    return Redactor(spy or tagger(NAMES), tokenizer=tokenizer, device="cpu", **options)


def places(result):
    return [(span.start, span.end) for span in result.detected_spans]


def calibration(path, **biases):
    named = {f"transition_bias_{name}": value for name, value in biases.items()}
    path.write_text(json.dumps({"operating_points": {"default": {"biases": named}}}))
    return path


def test_the_result_format():
    result = build().redact("Hi Ada Test")
    assert result.to_dict() == {
        "schema_version": 1,
        "summary": {
            "output_mode": "typed",
            "span_count": 1,
            "by_label": {"private_person": 1},
            "decoded_mismatch": False,
        },
        "text": "Hi Ada Test",
        "detected_spans": [
            {
                "label": "private_person",
                "start": 3,
                "end": 11,
                "text": "Ada Test",
                "placeholder": "<PRIVATE_PERSON>",
                "score": pytest.approx(1, abs=0.01),
            }
        ],
        "redacted_text": "Hi <PRIVATE_PERSON>",
    }
    assert "Ada" not in repr(result)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "\t<PRIVATE_PERSON> <PRIVATE_PERSON>\ud800\r\n<PRIVATE_EMAIL> [SEP]"),
        ({"output_mode": "redacted"}, "\t<REDACTED> <REDACTED>\ud800\r\n<REDACTED> [SEP]"),
        ({"labels": ["private_email"]}, "\tBob Bob\ud800\r\n<PRIVATE_EMAIL> [SEP]"),
    ],
)
def test_placeholders_and_the_text_between_them(options, expected):
    assert build(output_text_only=True, **options).redact("\tBob Bob\ud800\r\nParis [SEP]") == expected


@pytest.mark.parametrize(("trim", "expected"), [(True, [(3, 4)]), (False, [(2, 4)])])
def test_whitespace_at_the_edges(trim, expected):
    spy = tagger({"Ġ": "B-private_person", "X": "E-private_person"}, tokenizer=BYTES)
    assert places(build(spy, BYTES, trim_whitespace=trim).redact("Hi X")) == expected


def test_offsets_count_characters():
    tags = dict.fromkeys("@examplco.", "I-private_email")
    assert places(
        build(tagger(tags, tokenizer=BYTES), BYTES, decode_mode="argmax").redact("日本 a@example.com")
    ) == [(3, 16)]


def test_spans_that_share_a_character_leave_nothing_in_clear():
    lead, trail = BYTES.tokenize("é")
    tags = {
        "x": "B-private_person",
        lead: "E-private_person",
        trail: "B-private_email",
        "y": "E-private_email",
    }
    assert (
        build(tagger(tags, tokenizer=BYTES), BYTES).redact("a xéy b").redacted_text
        == "a <PRIVATE_PERSON><PRIVATE_EMAIL> b"
    )


def test_a_name_slid_across_every_window_edge_is_masked_once():
    spy = tagger(NAMES)
    lookup = spy.rule

    def blind_at_the_edges(ids):
        """Sees the name only where both its words are in the window."""
        pair = (ids == id_of("ada")) & (ids.roll(-1, 1) == id_of("test"))
        return lookup(torch.where(pair | pair.roll(1, 1), ids, 0))

    spy.rule = blind_at_the_edges
    texts = [f"{'is ' * n}Ada Test{' is' * (60 - n)}" for n in range(61)]
    found = build(spy, context_window_length=16, output_text_only=True).redact_many(texts)
    assert found == [text.replace("Ada Test", "<PRIVATE_PERSON>") for text in texts]
    assert max(length for _, length in spy.shapes) <= 16


def test_one_forward_a_batch_shared_by_the_windows_of_all_texts():
    spy = tagger(NAMES)
    results = build(spy, context_window_length=12).redact_many(
        ["", "bob", "   ", "is " * 20, "Ada Test"], batch_size=4
    )
    assert [result.summary["span_count"] for result in results] == [0, 1, 0, 0, 1]
    assert spy.shapes == [(4, 12), (1, 3)]
    spy.calls.clear()
    assert build(spy).redact_many([]) == []
    build(spy, max_batch_tokens=7).redact_many(["bob"] * 3)
    assert spy.shapes == [(2, 3), (1, 3)]


@pytest.mark.parametrize(
    ("tags", "text", "expected"),
    [
        ({"z": "B-PER"}, "hi zoe, hi", "hi <PER>, hi"),
        ({"##o": "B-PER"}, "hi zoe", "hi <PER>"),
        ({"z": "B-PER", "##e": "B-LOC", "k": "I-PER"}, "zoe kim is", "<PER> is"),
        ({"z": "B-PER"}, "zoe zoe\u0301", "<PER> <PER>"),
        ({"z": "B-PER", "k": "I-LOC"}, "kim zoe kim", "<LOC> <PER> <LOC>"),
    ],
)
@pytest.mark.parametrize("mode", ["viterbi", "argmax"])
def test_bio_words_go_whole(tags, text, expected, mode):
    assert build(tagger(tags, BIO), decode_mode=mode).redact(text).redacted_text == expected


@pytest.mark.parametrize("symbol", ["😀", "👉🏽", "❤️", "★", "€", "👩‍💻", "\x1b[1;31m"])
def test_a_symbol_that_touches_a_name_hides_none_of_it_and_stays(symbol):
    redactor = build(tagger({"bob": "B-PER", "test": "I-PER"}, BIO), output_text_only=True)
    assert redactor.redact(f"hi {symbol}Bob Test{symbol} is") == f"hi {symbol}<PER>{symbol} is"


def test_a_model_with_few_positions_gets_a_short_window():
    sizes = {"vocab_size": 300, "hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    bert = transformers.BertForTokenClassification(
        transformers.BertConfig(**sizes, id2label=dict(enumerate(BIO)))
    )
    found = build(bert), build(bert, context_window_length=500), build()
    assert [redactor.context_window_length for redactor in found] == [128, 500, 4096]


def test_a_word_whose_first_piece_is_its_space_goes_whole():
    spy = tagger({"Ġ": "B-PER"}, BIO, BYTES)
    assert build(spy, BYTES).redact("hi zoe,").redacted_text == "hi <PER>,"


def test_viterbi_argmax_and_calibration(tmp_path):
    redactor = build(
        tagger(NAMES | {"is": {"O": 5, "I-private_person": 4}, "red": {"O": 5, "S-private_person": 4}})
    )
    text = "Ada is Test red"
    assert places(redactor.redact(text)) == [(0, 11)]
    assert places(redactor.redact(text, decode=DecodeOptions("argmax"))) == [(0, 3), (7, 11)]
    eager = DecodeOptions(viterbi_calibration_path=calibration(tmp_path / "c.json", end_to_start=2))
    assert places(redactor.redact(text, decode=eager)) == [(0, 11), (12, 15)]
    with pytest.raises(ValueError, match="transition_bias_typo"):
        build(viterbi_calibration_path=calibration(tmp_path / "c.json", typo=1))


def brute_force(scores, biases):
    """The documented BIOES rules, written out apart from the product's."""
    moves = {"OO": "background_stay", "OB": "background_to_start", "OS": "background_to_start"}
    moves |= {
        f"{a}{b}": name for a in "BI" for b, name in (("I", "inside_to_continue"), ("E", "inside_to_end"))
    }
    moves |= {f"{a}{b}": "end_to_background" if b == "O" else "end_to_start" for a in "ES" for b in "OBS"}

    def total(path):
        tags = [BIOES[tag] for tag in path]
        steps = [
            (moves.get(a[0] + b[0]), a[0] in "BI" and a[1:] != b[1:]) for a, b in itertools.pairwise(tags)
        ]
        if tags[0][0] in "IE" or tags[-1][0] in "BI" or any(not move or switch for move, switch in steps):
            return -np.inf
        return scores[range(len(path)), path].sum() + sum(biases[move] for move, _ in steps)

    return list(max(itertools.product(range(len(BIOES)), repeat=len(scores)), key=total))


@given(lengths=st.lists(st.integers(1, 4), min_size=1, max_size=4), seed=st.integers(0, 999))
def test_viterbi_equals_brute_force(lengths, seed):
    chance = np.random.default_rng(seed)
    biases = dict(zip(BIASES, chance.normal(size=6), strict=True))
    scores = [chance.normal(size=(length, len(BIOES))) for length in lengths]
    found = viterbi(scores, TagSet(dict(enumerate(BIOES))).moves(biases))
    assert [path.tolist() for path in found] == [brute_force(text, biases) for text in scores]


def test_redact_iter_is_lazy_and_ordered_on_an_endless_source():
    counter = itertools.count()
    found = build().redact_iter((f"{'is ' * (n % 7)}bob {n}" for n in counter), batch_size=2)
    assert [result.redacted_text.split()[-1] for result in itertools.islice(found, 200)] == list(
        map(str, range(200))
    )
    assert next(counter) == 256


def raising(ids):
    raise RuntimeError("cannot handle secret")


@pytest.mark.parametrize(
    "rule",
    [
        raising,
        lambda ids: torch.full((*ids.shape, 9), torch.nan),
        lambda ids: torch.full((*ids.shape, 9), torch.inf),
        lambda ids: torch.zeros(*ids.shape, 3),
    ],
)
def test_a_failure_is_an_error_that_does_not_quote_the_text(rule):
    spy, text = tagger(NAMES), "Ada secret"
    spy.rule = rule
    with pytest.raises(PredictionError, match="row 0: the model") as caught:
        build(spy).redact(text)
    assert "secret" not in "".join(traceback.format_exception(caught.value)) + repr(caught.value.__context__)
    assert caught.value.results == [None]


@pytest.mark.parametrize(("bad", "error"), [("red", PredictionError), (None, TypeError), (b"red", TypeError)])
def test_redact_iter_yields_up_to_a_bad_row_and_names_it(bad, error):
    found = build(tagger(NAMES | {"red": {"O": float("nan")}})).redact_iter(
        ["bob"] * 70 + [bad, "is"], batch_size=1
    )
    assert len(list(itertools.islice(found, 70))) == 70
    with pytest.raises(error, match="row 70: "):
        next(found)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: build().redact_many("one text"), TypeError, "texts must be a list"),
        (lambda: build().redact_iter([], batch_size=0), ValueError, "batch_size"),
        (lambda: build().redact("a", decode=DecodeOptions("beam")), ValueError, "decode_mode"),
        (lambda: build(labels=["person"]), ValueError, "'private_person', got 'person'"),
        (lambda: build(labels=[]), ValueError, "nothing would be redacted"),
        (lambda: build(recall="max"), ValueError, "recall must be one of"),
        (lambda: build(name_model="some/ner"), ValueError, "used only with"),
        (lambda: build(recall="high", name_model=tagger({}, ["O", "B-LOC"])), ValueError, "tag for people"),
        (lambda: build(tiny_model()), ValueError, "BIOES or BIO tags.*LABEL_0"),
        (lambda: build(context_window_length=2).redact("a"), ValueError, "no room"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_the_module_level_function_loads_the_default_once(loaded):
    loaded.return_value = tagger(NAMES)
    assert [lettucedetect.redact(text) for text in ("Hi Bob", "Hi")] == ["Hi <PRIVATE_PERSON>", "Hi"]
    assert [call.args for call in loaded.call_args_list] == [("openai/privacy-filter",)]


@pytest.mark.real_model
def test_a_real_bio_model():
    redactor = Redactor("dslim/bert-base-NER", output_text_only=True)
    filler = "The parcel is on its way. " * 150
    texts = ["Hi, I'm Wolfgang Przybylski from Berlin.", "", f"{filler}Please ask Maria Kowalczyk."]
    assert redactor.redact_many(texts) == ["Hi, I'm <PER> from <LOC>.", "", f"{filler}Please ask <PER>."]
    assert redactor.redact_many(["Ask Maria Kowalczyk😀 now", "👉John Smith will call."]) == [
        "Ask <PER>😀 now",
        "👉<PER> will call.",
    ]
    for repeats in (11, 13, 27, 55, 300):
        filler = "The meeting went on for a long time. " * repeats
        assert redactor.redact(f"{filler}Then Margaret Holloway spoke.") == f"{filler}Then <PER> spoke."


def test_a_text_that_makes_the_model_raise_fails_alone():
    spy = tagger(NAMES)
    lookup = spy.rule
    spy.rule = lambda ids: raising(ids) if (ids == id_of("red")).any() else lookup(ids)
    with pytest.raises(PredictionError, match="row 5: the model failed") as caught:
        build(spy, output_text_only=True).redact_many(["bob"] * 5 + ["red", "is"])
    assert caught.value.results == ["<PRIVATE_PERSON>"] * 5 + [None, "is"]


def test_equal_texts_can_share_a_row_and_still_differ_by_their_keys():
    redactor = build(rules=True)
    outcomes = redactor.outcomes(["is", Entry("is", ("cvv",)), "is"], once_per_text=True)
    assert [outcome.result.redacted_text for outcome in outcomes] == ["is", "<SECRET>", "is"]
    assert redactor.model.shapes == [(1, 3)]


def test_a_spans_score_is_the_probability_of_its_category():
    spy = tagger({"bob": {"O": 10, "S-private_person": 10 + np.log(3)}})
    spans = build(spy, rules=True).redact("bob 192.0.2.1").detected_spans
    assert [span.score for span in spans] == pytest.approx([0.75, 1], abs=0.002)


def test_high_recall_adds_the_second_taggers_people_under_the_main_label():
    second = tagger({"cafe": "B-PER", "sky": "B-LOC", "green": {"O": float("nan")}}, BIO)
    redactor = build(recall="high", name_model=second, output_text_only=True)
    assert redactor.redact("Bob is Cafe in Sky") == "<PRIVATE_PERSON> is <PRIVATE_PERSON> in Sky"
    with pytest.raises(PredictionError, match="NaN"):
        redactor.redact("green")
    second.calls.clear()
    only_emails = build(recall="high", name_model=second, labels=["private_email"], output_text_only=True)
    assert (only_emails.redact("Cafe"), second.calls) == ("Cafe", [])


def test_high_recall_takes_more_of_an_address():
    names = ["O", *(f"{letter}-private_address" for letter in "BIES")]
    tags = {
        "big": "S-private_address",
        "red": {"O": 10, "B-private_address": 9},
        "is": {"O": 10, "I-private_address": 5},
        "cafe": {"O": 10, "E-private_address": 9},
    }
    texts = ["at 12 Big, Paris 75011 now", "red is cafe", "it is blue"]
    high = build(tagger(tags, names), recall="high", name_model=tagger({}, BIO), output_text_only=True)
    assert high.redact_many(texts) == ["at <PRIVATE_ADDRESS> now", "<PRIVATE_ADDRESS>", "it is blue"]
    assert high.redact("Big\nParis\nPlease call") == "<PRIVATE_ADDRESS>\nPlease call"
    usual = build(tagger(tags, names), output_text_only=True)
    assert usual.redact_many(texts) == ["at 12 <PRIVATE_ADDRESS>, Paris 75011 now", *texts[1:]]


def test_high_recall_loads_its_default_model_without_the_main_ones_revision(loaded):
    loaded.return_value = tagger(NAMES)
    Redactor("some/filter", recall="high", revision="v2", cache_dir="here")
    second = loaded.call_args_list[1]
    assert (second.args, second.kwargs["cache_dir"]) == (("dslim/bert-base-NER",), "here")
    assert "revision" not in second.kwargs
