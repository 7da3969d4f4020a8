"""Citations and literals, and how the rules' findings reach the detector's results."""

import json

import pytest

from lettucedetect.detectors import checkpoint
from lettucedetect.inputs import Context, Example
from lettucedetect.rules import apply_rules
from tests import fakes
from tests.ruling import BYTES, HOTEL, RETURNS, ROOM, cannot_count, findings_of, flagged


@pytest.fixture
def ruled(detect):
    return lambda model=None, **options: detect(model or cannot_count(), BYTES, **{"rules": True} | options)


@pytest.mark.parametrize(
    ("passages", "question", "answer", "expected"),
    [
        (HOTEL, None, "The pool opens at 7 [5].", [("[5]", "citation")]),
        (HOTEL, None, "The pool opens at 7 [2].", [("[2]", "citation")]),
        (HOTEL, None, "The pool opens at 7 [1].", []),
        (HOTEL, None, "The pool opens at 7.[^1] Breakfast costs 12 euros.[^2]", []),
        (HOTEL, None, "The pool opens at 7.[^2] Breakfast costs 12 euros.[^2]", [("[^2]", "citation")]),
        (HOTEL, None, "The pool opens at 7 [1], and breakfast costs 12 euros [1].", [("[1]", "citation")]),
        (
            ["Write to help@shop.example."],
            None,
            "Write to us@shop.example.",
            [("us@shop.example", "literal")],
        ),
        (ROOM, None, "Room and parking come to $95 a night.", []),
        (ROOM, None, "Room and parking come to $105 a night.", [("$105", "working")]),
        (ROOM, None, "It is $80 + $15 = $80.", [("$80", "working")]),
        (["Extra seats cost $12 each."], "What would 3 extra seats cost?", "Three extra seats cost $36.", []),
        (RETURNS, None, "You have until March 17, 2026.", []),
        (RETURNS, None, "You have until March 16, 2026.", [("16", None)]),
    ],
)
def test_spans(ruled, passages, question, answer, expected):
    spans = ruled().predict(passages, answer, question, output_format="spans")
    assert [(span["text"], span.get("rule")) for span in spans] == expected
    assert all(span["text"] == answer[span["start"] : span["end"]] for span in spans)


@pytest.mark.parametrize(
    ("answer", "score"), [("Room and parking come to $95 a night.", 0.1), ("Write to a@b.example.", 1.0)]
)
def test_every_format_and_the_score_agree(ruled, answer, score):
    detector = ruled()
    (verdict,) = detector.score_batch([ROOM], [answer])
    (sentence,) = detector.predict(ROOM, answer, output_format="sentences")
    tokens = detector.predict(ROOM, answer, output_format="tokens")
    assert max(verdict["score"], 0.1) == max(sentence["score"], 0.1) == pytest.approx(score)
    assert max(token["prob"] for token in tokens) == pytest.approx(score)
    assert sentence["spans"] == verdict["spans"]
    flagged_text = "".join(token["token"] for token in tokens if token["pred"])
    assert flagged_text == "".join(span["text"] for span in verdict["spans"])


def test_a_sentence_says_which_working_cleared_it(ruled):
    answer = "Thanks for asking. Room and parking come to $95 a night."
    greeting, total = ruled().predict(ROOM, answer, output_format="sentences")
    assert "working" not in greeting
    assert total["working"] == ["$80 + $15 = $95"]


def test_the_words_of_a_working_are_cleared_but_not_a_new_claim_beside_it(ruled):
    detector = ruled(cannot_count("come to", "night", "sauna", "not"))
    spans = detector.predict(
        ROOM, "Room, sauna and parking do not come to $95 a night.", output_format="spans"
    )
    assert [span["text"] for span in spans] == ["sauna", "not"]


def test_an_invented_number_in_right_working_stays_flagged(ruled):
    spans = ruled().predict(ROOM, "That is 9 x $80 = $720.", output_format="spans")
    assert [span["text"] for span in spans] == ["9"]


def test_only_a_doubted_citation_adds_a_row_and_it_joins_the_batch(ruled):
    detector = ruled(spy := cannot_count())
    detector.predict_batch([HOTEL] * 2, ["The pool opens at 7 [1].", "It is $95."], output_format="spans")
    assert [rows for rows, _ in spy.shapes] == [2]
    spy.calls.clear()
    results = detector.predict_batch(
        [HOTEL] * 2, ["Fine.", "The pool opens at 7 [2]."], output_format="spans"
    )
    assert [len(spans) for spans in results] == [0, 1]
    assert [rows for rows, _ in spy.shapes] == [3]
    (alone,) = [
        text for text in map(BYTES.decode, spy.rows) if text.count("pool") == 1 and "Fine" not in text
    ]
    assert "Breakfast" in alone


def test_a_doubted_citation_passes_if_the_cited_passage_supports_the_claim_too(ruled):
    passages = ["The pool opens at 7.", "Swimming starts at 7."]
    assert findings_of(passages, "The pool opens at 7 [2].").doubts
    assert ruled().predict(passages, "The pool opens at 7 [2].", output_format="spans") == []


@pytest.mark.parametrize("label", ["passage {}: ", "[{}] ", "Source {}:\n", '<doc id="{}">'])
def test_a_finished_prompt_is_cited_by_its_labels(ruled, label):
    prompt = "Use these.\n" + "\n".join(label.format(n) + text for n, text in enumerate(HOTEL, 1))
    for marker, count in (("[1]", 0), ("[2]", 1), ("[3]", 1)):
        spans = ruled().predict_prompt(prompt, f"The pool opens at 7 {marker}.", output_format="spans")
        assert [span["rule"] for span in spans] == ["citation"] * count


def test_a_prompt_with_no_labels_has_no_citation_rule():
    assert flagged(" ".join(HOTEL), "The pool opens at 7 [5].") == []


def test_the_default_comes_from_the_models_record(detect):
    plain, recorded = detect(fakes.tiny_model()), detect(fakes.tiny_model(**{checkpoint.RULES: True}))
    assert (plain.rules, recorded.rules) == (False, True)
    assert "rules" not in plain.result_settings()
    assert recorded.result_settings()["rules"] is True
    assert detect(fakes.tiny_model(**{checkpoint.RULES: True}), rules=False).rules is False
    with pytest.raises(TypeError, match="rules must be"):
        detect(fakes.tiny_model(), rules="no")


def test_without_rules_the_model_alone_decides(ruled):
    spans = ruled(rules=False).predict(ROOM, "It comes to $95, says a@b.example.", output_format="spans")
    assert [span["text"] for span in spans] == ["$95"]


def test_a_stream_rereads_only_the_citations_of_its_new_sentences():
    answer = "The pool opens at 7 [2]. Breakfast costs 12 euros [1]."
    findings = apply_rules(Example(Context(HOTEL, None), answer), "en", [(25, len(answer))])
    assert [doubt.example.answer for doubt in findings.doubts] == ["Breakfast costs 12 euros"]


@pytest.mark.parametrize(
    "marker",
    [
        *["[5]", "[^5]", "[1, 3]", "[2-4]", "⁵", "(passage 5)", "(Passages 1 and 5)", "[Source 5]", "【5】"],
        *["[[5]]", "\\[5\\]", "[Doc. 5]", "[ref 5]", "[Source: 5]", "【5†source】"],
    ],
)
def test_a_marker_that_names_no_passage(marker):
    assert flagged(HOTEL, f"The pool opens at 7.{marker}") == [marker]
    assert flagged(HOTEL, f"The pool opens early {marker}.") == [marker]


@pytest.mark.parametrize(
    "answer",
    [
        "Read `names[5]` first.",
        "Read items[5] first.",
        "The last one is items[5].",
        "```python\nprint(x, [5])\n```",
        "Set total = prices[5].",
        "The sizes are [8, 10, 12].",
        "The pool has 30 m² and holds 10⁵ litres.",
        "It opened in [2019].",
    ],
)
def test_what_is_no_citation(answer):
    assert flagged(HOTEL, answer) == []


def test_a_citation_may_open_its_claim_or_be_raised_by_a_tag():
    (doubt,) = findings_of(HOTEL, "According to [2], the pool opens at 7.").doubts
    assert doubt.example.answer.endswith("the pool opens at 7.")
    assert flagged(HOTEL, "The pool opens at 7.<sup>5</sup> It has 30 m<sup>3</sup>.") == ["<sup>5</sup>"]


def test_a_system_prompt_is_not_counted_and_a_tools_results_may_be():
    findings = findings_of(["You are a helpful hotel assistant.", *HOTEL], "The pool opens at 7 [1].")
    assert (findings.flags, findings.doubts) == ([], [])
    results = json.dumps([{"text": text} for text in HOTEL])
    assert flagged([results], "Breakfast costs 12 euros [2]. The pool opens at 7 [3].") == ["[3]"]


def test_the_sources_own_numbers_are_no_citations():
    assert flagged(["The pool opens at 7.[14] It is heated."], "The pool opens at 7.[14]") == []
    assert flagged(['{"id": 14, "text": "The pool opens at 7."}'], "The pool opens at 7 [14].") == []
    labelled = ["[3] The pool opens at 7.", "[4] Breakfast costs 12 euros."]
    assert flagged(labelled, "The pool opens at 7 [3]. Breakfast costs 12 euros [2].") == ["[2]"]


@pytest.mark.parametrize(
    ("source", "same", "other"),
    [
        ("Help@Shop.example", "help@shop.example", "help@shop.example.org"),
        ("it-help@shop.example", "IT-help@shop.example", "help@shop.example"),
        ("help [at] shop [dot] example", "help@shop.example", "info@shop.example"),
        ("https://www.shop.example/help/", "shop.example/help", "https://shop.example/helpdesk"),
        ("https:\\/\\/shop.example\\/a%20b?x=1", "http://shop.example/a%20b", "https://shop.example/a"),
        ("https://api.example/v1 and GET /orders", "https://api.example/v1/orders", "https://api.example/v2"),
        ("help@shop.example", "www.shop.example", "www.shops.example"),
        ("+44 (0)20 7946 0958", "020 7946 0958", "020 7946 0959"),
        ("020 7946 0958", "+44 20 7946 0958", "+44 20 7946 1958"),
        ("415.555.0134", "+1 (415) 555-0134", "(510) 555-0134"),
        ("415-555-0134", "415 555 0134", "415 555 0143"),
        ("+33 1 42 68 53 00", "01 42 68 53 00", "01 42 68 53 01"),
        ("north.shop/help", "https://north.shop", "north.shop/returns"),
        ("GB29NWBK60161331926819", "GB29 NWBK 6016 1331 9268 19", "GB29 NWBK 6016 1331 9268 91"),
        ("x7k9pq", "X7K9PQ", "X7K9QP"),
        ("nw 48213", "NW-48213", "NW-4821"),
        ("welcome15", "WELCOME15", "WELCOME25"),
        ('{"order": 55210}', "#55210", "#55211"),
    ],
)
def test_a_literal_in_any_spelling(source, same, other):
    assert flagged([f"Use {source} for this."], f"Use {same}, or **{other}**.") == [other]


@pytest.mark.parametrize(
    ("template", "same", "other"),
    [("Use code {}.", "SUMMER", "WINTER"), ("It is the card ending in {}.", "4242", "4424")],
)
def test_a_literal_that_its_words_mark(template, same, other):
    passages = ['{"coupon": "summer", "last4": "4242"}']
    assert flagged(passages, template.format(same)) == []
    assert flagged(passages, template.format(other)) == [other]


def test_a_literal_that_the_user_gave():
    assert flagged(HOTEL, "I found order 5521.", "My order is 5521.") == []
    assert flagged(HOTEL, "I found order 5512.", "My order is 5521.") == ["5512"]


@pytest.mark.parametrize(
    "answer",
    [
        "COVID-19 rules, SHA-256, MP3, 1080p, B12, 24-hour desks, 1920x1080 and the 1990s.",
        "Edit setup.py and README.md, then open http://localhost:8000.",
        "Call before 2026-03-17, or order 1000 flyers for 1,250,000 yen.",
        "Enter your address, for example name@mail.example.",
        "```\ncurl https://api.example/v9\n```",
    ],
)
def test_what_is_no_literal(answer):
    assert flagged(HOTEL, answer) == []
