"""Labels from a review's file or a judge's results, for evaluate and compare."""

import json
from pathlib import Path

import pandas as pd
import pytest

from lettucedetect import compare_runs, evaluate_file
from tests.fakes import write_rows
from tests.judge_server import listing
from tests.test_compare import page_data

ANSWERS = ["is red", "blue", "😀\r\nis green", "red sky", "paris", "hi"]
LOGS = [{"id": f"a{at}", "prompt": "sky", "answer": answer} for at, answer in enumerate(ANSWERS)]
WITHOUT_IDS = [{"prompt": "sky", "answer": answer} for answer in ANSWERS]


def reviewed(rows, row, *spans, granularity="span"):
    labels = [{"start": start, "end": end} for start, end in spans]
    return {"review": 1, "row": row, **rows[row], "labels": labels, "granularity": granularity}


def review_of(rows):
    return [reviewed(rows, 3), reviewed(rows, 0, (3, 6)), reviewed(rows, 2, (6, 11))]


@pytest.fixture
def evaluate(cli):
    return lambda *arguments: json.loads(cli("evaluate", *arguments, "--json").out)


@pytest.fixture
def judged(cli, server):
    """The judge finds "red" in row 0 and "green" in row 2, and fails on row 4."""
    replies = {ANSWERS[0]: listing("red"), ANSWERS[2]: listing("green"), ANSWERS[4]: 400}
    server.reply = lambda answer: replies.get(answer, listing())
    cli("score", write_rows("logs.jsonl", LOGS), "--method", "llm", "--no-cache", "-o", "judged.jsonl")
    return ("logs.jsonl", "--labels", "judged.jsonl")


@pytest.mark.parametrize(
    "rows", [LOGS, WITHOUT_IDS, [row | {"id": "same"} for row in LOGS]], ids=["ids", "none", "repeated"]
)
def test_a_review_labels_its_rows_and_only_those_are_scored(evaluate, loaded, rows):
    write_rows("logs.jsonl", [row | {"labels": True} for row in rows])
    write_rows("review.jsonl", review_of(rows))
    figures = evaluate("logs.jsonl", "--labels", "review.jsonl")
    assert len(loaded.return_value.rows) == 3
    assert (figures["rows"], figures["unlabelled"], figures["errors"]) == (3, 3, 0)
    assert figures["span"] == {"precision": 0.5, "recall": 3 / 8, "f1": 3 / 7}
    alone = evaluate("review.jsonl")
    assert (alone["example"], alone["span"]) == (figures["example"], figures["span"])
    assert evaluate("logs.jsonl", "--labels", "review.jsonl", "-o", "out.jsonl") == figures
    assert evaluate_file("logs.jsonl", predictions="out.jsonl", labels="review.jsonl") == figures


def test_labels_follow_their_ids_into_a_sorted_and_shortened_sheet(cli):
    pd.DataFrame(LOGS[:0:-1]).to_csv("logs.csv")
    write_rows("review.jsonl", [reviewed(LOGS, 0), reviewed(LOGS, 3, (0, 7), granularity="answer")] * 2)
    done = cli("evaluate", "logs.csv", "--labels", "review.jsonl", "--json")
    figures = json.loads(done.out)
    assert (done.code, figures["rows"], figures["example"]["f1"], figures["span"]["f1"]) == (0, 1, 1, None)
    assert "logs.csv lacks 1 of the rows that review.jsonl labels, such as its row 0 (a0)" in done.err


QUESTIONS = [{"context": ["sky"], "question": text, "answer": "yes"} for text in ("is it", "is it not")]


@pytest.mark.parametrize(
    ("logs", "review", "message"),
    [
        (LOGS, [reviewed(LOGS, 1) | {"answer": "blue."}], "the label for row 1 (a1) is for another answer"),
        (WITHOUT_IDS[1:], review_of(WITHOUT_IDS), "the label for row 3 is for another answer"),
        (QUESTIONS[::-1], [reviewed(QUESTIONS, 1)], "row 1 is for another answer or question"),
        (LOGS, [reviewed(LOGS, 1) | {"id": "z"}], "labels none of the rows"),
        (LOGS, [reviewed(LOGS, 1), reviewed(LOGS, 1, (0, 1))], "two different labels for row 1 (a1)"),
        (LOGS, [reviewed(LOGS, 1), '{"review": 1, "ro'], "line 2 is not valid JSON"),
        (LOGS, LOGS, "review.jsonl has no labels column"),
    ],
)
def test_labels_that_do_not_fit_are_refused_before_a_model_loads(cli, loaded, logs, review, message):
    for command in ["evaluate"], ["train", "-o", "m"]:
        done = cli(*command, write_rows("logs.jsonl", logs), "--labels", write_rows("review.jsonl", review))
        assert (done.code, done.out, loaded.called) == (1, "", False)
        assert message in done.err


def test_advice_and_a_newer_format(cli):
    write_rows("logs.jsonl", LOGS)
    assert "or a judge's results as --labels" in cli("evaluate", "logs.jsonl", "-o", "out.jsonl").err
    cli("score", "logs.jsonl", "-o", "out.jsonl")
    write_rows("review.jsonl", [reviewed(LOGS, 1) | {"review": 2}])
    assert "and the review as --labels" in cli("evaluate", "review.jsonl", "--predictions", "out.jsonl").err
    for arguments in ["review.jsonl"], ["logs.jsonl", "--labels", "review.jsonl"]:
        done = cli("evaluate", *arguments)
        assert (done.code, "format 2, which needs a newer" in done.err) == (1, True)


def test_a_judges_failed_and_missing_rows_are_never_clean(cli, judged):
    write_rows("judged.jsonl", Path("judged.jsonl").read_text().splitlines()[:5])
    done = cli("evaluate", *judged, "--json")
    figures = json.loads(done.out)
    assert (figures["rows"], figures["errors"], figures["unlabelled"], done.code) == (4, 1, 1, 1)
    assert (figures["span"]["recall"], figures["example"]["false_alarm_rate"]) == (3 / 8, 0.5)
    assert "row 4: the judge failed on it" in done.err


def test_a_clean_verdict_is_not_given_to_another_answer(cli, evaluate, judged):
    expected, changed = evaluate(*judged), [LOGS[0], LOGS[1] | {"answer": "red"}, *LOGS[2:]]
    assert "row 1 (a1) is for another" in cli("evaluate", write_rows("b.jsonl", changed), *judged[1:]).err
    Path("logs.jsonl").rename("moved.jsonl")
    assert evaluate("moved.jsonl", *judged[1:]) == expected
    assert "it was made from other rows" in cli("evaluate", "b.jsonl", *judged[1:]).err
    Path("judged.jsonl.meta.json").unlink()
    assert "only ids and flagged text were checked" in cli("evaluate", "moved.jsonl", *judged[1:]).err


@pytest.mark.parametrize("flag", ["-o", "--report"])
def test_the_labels_are_never_overwritten(cli, judged, flag):
    before = Path("judged.jsonl").read_bytes()
    assert cli("evaluate", *judged, flag, "judged.jsonl", "--overwrite").code == 1
    assert Path("judged.jsonl").read_bytes() == before


@pytest.fixture
def two_thresholds(cli):
    """At 0.5 the spy misses every "green", and at 0.3 it is always right."""

    def score(times):
        rows = [{"prompt": "sky", "reply": text, "gold": text != "blue"} for text in ("red", "green", "blue")]
        write_rows("in.jsonl", rows * times)
        for name, threshold in ("high", 0.5), ("low", 0.3):
            cli("score", "in.jsonl", "-o", name, "--threshold", threshold, "--answer-column", "reply")
        return ("--labels", "in.jsonl", "--labels-column", "gold")

    return score


def test_two_thresholds_side_by_side(cli, two_thresholds):
    labels = two_thresholds(12)
    assert "with --labels" in cli("compare", "low", "high").err
    done = cli("compare", "low", "high", *labels, "--fail-if-worse", "--report", "r.html")
    assert (done.code, "The new detector is worse than the old detector." in done.out) == (3, True)
    assert {(row["move"], row["labelled"]) for row in page_data("r.html")["rows"][:12]} == {(1, True)}

    comparison = compare_runs("high", "low", labels="in.jsonl", columns={"labels": "gold"})
    recall = comparison.accuracy["example"]["recall"]
    assert (recall["old"], recall["new"], recall["change"]) == (0.5, 1, 0.5)
    assert recall["interval"] == pytest.approx([0.3, 0.7], abs=0.03)  # The binomial one, for 12 of 24.
    assert (comparison.verdict, comparison.better, comparison.worse) == ("better", list(range(1, 36, 3)), [])


def test_a_few_rows_prove_nothing(cli, two_thresholds):
    done = cli("compare", "high", "low", *two_thresholds(2))
    assert "too few rows to tell whether the new detector is better: 4 hallucinated and 2 not" in done.out
    assert "+0.000 (-0.490 to +0.490)" in done.out  # Both AUROCs are 1, in every resample too.


@pytest.mark.filterwarnings("ignore:1 of the labels")
def test_compare_takes_a_judge_or_a_review_even_if_the_input_is_gone(cli, judged):
    cli("score", "logs.jsonl", "-o", "old")
    cli("score", "logs.jsonl", "-o", "new", "--threshold", 0.3)
    write_rows("review.jsonl", review_of(LOGS))
    expected = [compare_runs("old", "new", labels=name) for name in ("judged.jsonl", "review.jsonl")]
    counts = [[run.accuracy[kind] for kind in ("rows", "errors", "unlabelled")] for run in expected]
    assert (counts, expected[0].better) == ([[5, 1, 0], [3, 0, 3]], ["a2"])

    cli("score", write_rows("b.jsonl", [*LOGS[:5], LOGS[5] | {"answer": "ada"}]), "-o", "other")
    assert "different ones in row 5 (a5)" in cli("compare", "old", "other", "--labels", "review.jsonl").err
    Path("logs.jsonl").unlink()
    assert [compare_runs("old", "new", labels=name) for name in ("judged.jsonl", "review.jsonl")] == expected
    assert "different rows" in cli("compare", "old", "other", "--labels", "review.jsonl").err


def test_the_report_shows_a_judges_labels_and_its_failures(cli, judged):
    cli("evaluate", *judged, "--report", "r.html")
    rows = page_data("r.html")["rows"]
    assert [row.get("labelled") for row in rows] == [True, False, True, False, None, False]
    assert "the judge failed" in rows[4]["bad_labels"]


def test_piped_answers_take_labels_too(evaluate, monkeypatch):
    write_rows("review.jsonl", review_of(LOGS))
    expected = evaluate(write_rows("logs.jsonl", LOGS), "--labels", "review.jsonl")
    with open("logs.jsonl") as piped:
        monkeypatch.setattr("sys.stdin", piped)
        assert evaluate("-", "--labels", "review.jsonl") == expected


def test_a_review_without_ids_labels_the_logs_and_also_itself(cli):
    write_rows("logs.jsonl", WITHOUT_IDS)
    write_rows("review.jsonl", review_of(WITHOUT_IDS))
    for scored in "logs.jsonl", "review.jsonl":
        for name, threshold in ("old", 0.5), ("new", 0.3):
            cli("score", scored, "-o", name, "--threshold", threshold, "--overwrite")
        recall = compare_runs("old", "new", labels="review.jsonl").accuracy["example"]["recall"]
        assert (recall["old"], recall["new"]) == (0.5, 1)
