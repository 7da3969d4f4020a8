"""The sentences format: splitting, verdicts and evidence."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lettucedetect import LLMDetector
from lettucedetect.detectors.llm_client import LLMClient
from lettucedetect.sentences.splitting import split
from tests import fakes

PIECES = st.lists(st.sampled_from([*"ab A1.!?。\n\r|-\"中😀\ud800{}:' ", "red ", "Dr. ", '{"a": '])).map(
    "".join
)


class Quoting(LLMClient):
    def __init__(self, *quotes):
        self.quotes = quotes

    def complete(self, **request):
        return json.dumps({"hallucination_list": self.quotes})


def judged(context, answer, *quotes):
    return LLMDetector(client=Quoting(*quotes), cache_file=False).predict(context, answer, None, "sentences")


@pytest.mark.parametrize(
    "expected",
    [
        ["Dr. Li paid $3.50 on Jan. 5, i.e. too much.", " ", "It weighs approx. 3.5 kg."],
        ["停车免费。", "", "早餐是7.5元！", "", "他说：“好。”"],
        ["Steps:", "\n", "1. Unplug it.", "\r\n", "2. Wait", "\n  ", "- and go"],
        ["| a | One. Two. |", "\n", "| b | 2 |"],
        ["**Done.**", " ", "A line that\nwraps.", "\n\n", "😀 Next"],
    ],
)
def test_splitting(expected):
    text = "".join(expected)
    assert [text[start:end] for start, end in split(text)] == expected[::2]


@given(PIECES)
def test_the_pieces_are_in_order_and_lose_nothing(text):
    pieces = [text[start:end] for start, end in split(text)]
    assert all(piece and piece == piece.strip() for piece in pieces)
    assert "".join("".join(pieces).split()) == "".join(text.split())


@given(PIECES, PIECES)
def test_offsets_hold_and_the_verdict_is_the_spans(detect, context, answer):
    detector, passages = detect(fakes.flagging(red=0.9)), ["sky", context]
    found = detector.predict(passages, answer, output_format="sentences")
    assert any(own["flagged"] for own in found) == bool(
        detector.predict(passages, answer, output_format="spans")
    )
    for own in found:
        assert all(answer[part["start"] : part["end"]] == part["text"] for part in [own, *own["spans"]])
        assert all(passages[e["passage"]][e["start"] : e["end"]] == e["text"] for e in own["evidence"])


def test_every_call_gives_them_from_one_forward(detect):
    spy = fakes.flagging(red=0.9, green=0.3)
    detector, source, answer = (
        detect(spy),
        "Paris is green. The sky is blue.",
        "The sky is red. Paris is green.",
    )
    first, second = found = detector.predict([source], answer, output_format="sentences")
    assert len(spy.rows) == 1
    assert first == {
        "start": 0,
        "end": 15,
        "text": "The sky is red.",
        "score": pytest.approx(0.9),
        "flagged": True,
        "spans": [{"start": 11, "end": 14, "confidence": pytest.approx(0.9), "text": "red"}],
        "evidence": [{"passage": 0, "start": 16, "end": 32, "text": "The sky is blue."}],
    }
    assert (second["score"], second["flagged"]) == (pytest.approx(0.3), False)
    assert detector.predict_prompt(source, answer, "sentences") == found
    assert detector.predict_prompt_batch([source] * 2, [answer, " "], "sentences") == [found, []]
    assert detector.predict_batch([[source]], [answer], None, "sentences") == [found]
    strict = detector.predict([source], answer, None, "sentences", min_confidence=0.95)[0]
    assert (strict["score"], strict["flagged"]) == (first["score"], False)


def test_spans_are_cut_at_sentences_and_widened_to_words():
    answer = "It costs 1,250.50 in Singapore. We're late. 停车免费。"
    found = judged(["x"], answer, "25", "Sing", "pore. We", "免")
    assert [[span["text"] for span in own["spans"]] for own in found] == [
        ["1,250.50", "Singapore."],
        ["We're"],
        ["免"],
    ]
    assert [own["score"] for own in found] == [1, 1, 1]


def test_a_tables_rule_is_no_sentence_unless_it_is_flagged():
    table = "| a |\n|---|\n| 1 |"
    assert [own["text"] for own in judged(["a"], table)] == ["| a |", "| 1 |"]
    assert [own["flagged"] for own in judged(["a"], table, "---")] == [False, True, False]


@pytest.mark.parametrize(
    ("answer", "best"),
    [
        ("Ferries leave the harbour hourly.", (1, "The ferry leaves the harbour every hour.")),
        ("It offers outdoor seating to all of its many guests.", (2, "'OutdoorSeating': None")),
        ("On Monday it opens at nine.", (2, "'Monday': '9:0-17:0'")),
        ("Valet parking is there.", (2, "'valet': False")),
        ("停车要收费。", (3, "停车免费。")),
        ("The moon is made of cheese.", None),
    ],
)
def test_evidence(answer, best):
    record = {
        "hours": {"Monday": "9:0-17:0"},
        "OutdoorSeating": None,
        "parking": {"lot": True, "valet": False},
    }
    passages = [
        "",
        "It is old. The ferry leaves the harbour every hour.",
        f"Data: {record}",
        "早餐七点。停车免费。",
    ]
    evidence = judged(passages, answer)[0]["evidence"]
    assert next(((own["passage"], own["text"]) for own in evidence), None) == best


def test_the_evidence_for_the_flagged_part_comes_first():
    passages = [
        "They must be unused and in their original packaging.",
        "Return it within 30 days of delivery.",
    ]
    answer = "Send it within 60 days of delivery, as long as it is unused and in its original packaging."
    assert [judged(passages, answer, *quotes)[0]["evidence"][0]["passage"] for quotes in ([], ["60"])] == [
        0,
        1,
    ]


def test_evidence_is_at_most_three_and_repeats_nothing():
    passages = [f"The ferry leaves at {n}." for n in (1, 1, 2, 3, 4)]
    evidence = judged(passages, "The ferry leaves at 1.")[0]["evidence"]
    assert [own["passage"] for own in evidence] == [0, 2, 3]


def test_score_stores_them_and_never_resumes_into_a_mix(cli):
    fakes.write_rows("in.jsonl", [{"prompt": "sky is blue", "answer": "Paris is big. The sky is red."}])
    assert cli("score", "in.jsonl", "-o", "plain.jsonl").code == 0
    assert cli("score", "in.jsonl", "-o", "out.jsonl", "--sentences").code == 0
    plain, line = (json.loads(Path(name).read_text()) for name in ("plain.jsonl", "out.jsonl"))
    assert [own["flagged"] for own in line.pop("sentences")] == [False, True]
    assert line == plain
    assert "sentences changed" in cli("score", "in.jsonl", "-o", "plain.jsonl", "--resume", "--sentences").err
    assert "sentences changed" in cli("score", "in.jsonl", "-o", "out.jsonl", "--resume").err
