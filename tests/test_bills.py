"""Totals as assistants give them: with tiers, and with the parts that the answer names."""

from collections import Counter

import pytest

from tests.ruling import flagged, is_cleared, read_twins, workings

GYM = "The gym is $39 a month, with a $65 joining fee. Lockers are $7 a month."
ROOMS = "A room is $80. Parking is $15. Breakfast is $12. A late checkout is $30."


@pytest.mark.parametrize(
    ("passage", "question", "right", "wrong"),
    [
        ("The first hour is $5, and each further hour is $3.", "How much are 6 hours?", "$20", "$23"),
        ("Copies are $2 each for the first 10, and $1 each after that.", "How much are 34?", "$44", "$68"),
        ("Up to 3 items cost $39, and each extra item is $11.", "How much are 7 items?", "$83", "$77"),
        ("A bag may weigh up to 23 kg. Each kg above that is $14.", "How much for 29 kg?", "$84", "$98"),
    ],
)
def test_an_amount_is_priced_by_its_tiers(passage, question, right, wrong):
    assert workings([passage], f"That is {right}.", question)[0].endswith(f"= {right}")
    assert flagged([passage], f"That is {wrong}.", question) == [wrong]


@pytest.mark.parametrize(
    "template",
    [
        "Six months cost {}, including the joining fee.",
        "Six months cost {} with the $65 fee.",
        "Six months cost {}. That covers $39 a month and the $65 fee.",
    ],
)
def test_a_total_must_hold_the_parts_that_the_answer_names(template):
    question = "How much are six months?"
    assert workings([GYM], template.format("$299"), question) == ["($39 × six months) + $65 = $299"]
    assert flagged([GYM], template.format("$234"), question) == ["$234"]


def test_a_total_under_a_list_holds_all_its_items_unless_it_names_some():
    items, question = "- Room: $80\n- Parking: $15\n- Breakfast: $12\n\n", "How much is it?"
    assert flagged([ROOMS], items + "You'd pay $107.", question) == []
    assert flagged([ROOMS], items + "You'd pay $92.", question) == ["$92"]
    assert workings([ROOMS], items + "Room and breakfast come to $92.", question) == ["$80 + $12 = $92"]


@pytest.mark.parametrize(
    "answer",
    [
        "Room and parking come to $95. That covers the $80 and the $15, but not breakfast at $12.",
        "Your total is $95. The room is $80 and parking is $15, and you can also have breakfast for $12.",
        "Your total is $95. A late checkout is $30.",
    ],
)
def test_a_price_that_is_only_mentioned_is_no_part(answer):
    assert workings([ROOMS], answer, "How much are a room and parking?") == ["$80 + $15 = $95"]


def test_a_part_may_be_worked_out_itself():
    answer = "You'd pay $299, including $234 for the months and the $65 fee."
    assert flagged([GYM], answer, "How much are six months?") == []


def test_a_figure_of_many_digits_needs_no_word_that_announces_it():
    passage = "The base is at 1,380 metres and the top at 2,745 metres."
    assert workings([passage], "The drop is 1,365 metres.") == ["2,745 metres − 1,380 metres = 1,365 metres"]


@pytest.mark.parametrize("passage", ["One dollar buys 0.92 euros.", '{"to": "EUR", "rate": 0.92}'])
def test_an_exchange_rate_of_the_sources(passage):
    question = "How many euros do I get for $650?"
    assert workings([passage], "You get €598.", question)[0].startswith("$650 × 0.92")
    assert flagged([passage], "You get €589.", question) == ["€589"]


def test_the_rule_gets_no_worse_on_hard_figures():
    """The rows are model-written and model-labelled. The rule was tuned on them, and still fails some."""
    counts = Counter()
    for row in read_twins("hard_figures.jsonl"):
        for key in ("right", "wrong"):
            if flagged(row["context"], row[key], row["question"]):
                counts[key, "flagged"] += 1
            elif is_cleared(row, key):
                counts[key, "cleared"] += 1
    assert counts["right", "cleared"] >= 169
    assert counts["wrong", "flagged"] >= 114
    assert counts["right", "flagged"] <= 16
    assert counts["wrong", "cleared"] <= 35
