"""Kinds of labels, and the threshold that meets a target."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lettucedetect.evaluation.labels import Evaluation
from lettucedetect.evaluation.thresholds import suggest
from lettucedetect.files.gold import Gold, read_gold
from tests import fakes

ANSWER = "Another one is not red, and\nnot 240."


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["red"], Gold([(19, 22)])),
        ("red, and not", Gold([(19, 31)])),
        ('["red", {"start": 0, "end": 2}]', Gold([(0, 2), (19, 22)])),
        ([{"text": "red", "start": None, "end": None}], Gold([(19, 22)])),
        (["not", "not"], Gold([(15, 18), (28, 31)])),
        ("240", Gold([(32, 35)])),
        ("[]", Gold([])),
        *((yes, Gold([(0, 36)], True)) for yes in (True, 1, 1.0, "TRUE", " yes")),
        *((no, Gold([], True)) for no in (False, 0, "False", "0")),
    ],
)
def test_labels_as_people_have_them(labels, expected):
    assert read_gold(labels, ANSWER) == expected


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (["not"], "2 times"),
        (["blue"], "not in the answer"),
        ("maybe", "true or false"),
        (0.7, "true or false"),
    ],
)
def test_an_unclear_label_is_an_error(labels, cause):
    with pytest.raises(ValueError, match=cause):
        read_gold(labels, ANSWER)


@given(
    st.lists(st.tuples(st.booleans(), st.sampled_from([0, 1e-9, 0.2, 0.2001, 0.5, 0.9, 1])), max_size=12),
    st.sampled_from([(0.6, None), (1, None), (None, 0.6), (None, 1), (0.5, 0.5)]),
)
def test_the_suggestion_is_the_best_of_all_thresholds(rows, targets):
    def reached(threshold):
        flagged = [gold for gold, score in rows if score > threshold]
        if any(flagged):
            got = sum(flagged) / len(flagged), sum(flagged) / sum(gold for gold, _ in rows)
            if all(own >= (target or 0) for own, target in zip(got, targets, strict=True)):
                return got if targets[0] is None else got[::-1]
        return ()

    found = suggest(Evaluation([(gold, 0, score, 0, 0, 0) for gold, score in rows]), *targets)
    best = max(reached(threshold) for threshold in [0, *(score for _, score in rows)])
    assert (() if found is None else reached(found)) == best
    assert (found is None) == (not best)


def test_the_command_suggests_from_verdicts_and_a_few_rows_get_wide_intervals(cli):
    Path("in.csv").write_text(
        "prompt,answer,labels\nsky,red,TRUE\nsky,green,yes\nsky,blue,no\nsky,paris,1\nsky,is,0\n"
    )
    cli("score", "in.csv", "-o", "out.jsonl")
    command = ["evaluate", "in.csv", "--predictions", "out.jsonl"]
    found = json.loads(cli(*command, "--json", "--target-precision", "0.9").out)
    assert (found["example"]["precision"], found["span"]["f1"]) == (1, None)
    assert found["intervals"]["example"]["precision"] == pytest.approx([0.2065, 1], abs=1e-4)  # 1 of 1.
    assert found["at_suggested_threshold"]["intervals"]["precision"][0] <= 0.343  # Wilson's, for 2 of 2.
    assert found["at_suggested_threshold"]["flagged"] == 2
    rescored = cli("score", "in.csv", "--threshold", found["suggested_threshold"]).out
    assert [line["hallucinated"] for line in fakes.parse_lines(rescored)] == [True, True, False, False, False]
    assert f"use --threshold {found['suggested_threshold']}." in cli(*command, "--target-recall", "0.6").out

    impossible = [*command, "--target-precision", "0.9", "--target-recall", "1"]
    assert "No threshold reaches precision 0.9 and recall 1" in cli(*impossible).out
    assert json.loads(cli(*impossible, "--json").out)["suggested_threshold"] is None
