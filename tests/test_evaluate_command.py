"""lettucedetect evaluate."""

import json
from pathlib import Path

import pandas as pd
import pytest

from lettucedetect import RowWarning, evaluate_file
from tests.fakes import flagging, write_rows


def row(answer, *spans, team="a"):
    return {
        "prompt": "sky",
        "answer": answer,
        "labels": [{"start": a, "end": b} for a, b in spans],
        "team": team,
    }


ROWS = [
    row("is red", (3, 6), (3, 6)),
    row("blue"),
    row("is green", (3, 8), team="b"),
    row("red sky", team="b"),
]
# Format 1, as users have it saved.
SAVED = [
    {
        "row": 0,
        "spans": [{"start": 3, "end": 6, "confidence": 0.9, "text": "red"}],
        "score": 0.9,
        "hallucinated": True,
    },
    {"row": 1, "spans": [], "score": 0.1, "hallucinated": False},
    {"row": 2, "spans": [], "score": 0.4, "hallucinated": False},
    {
        "row": 3,
        "spans": [{"start": 0, "end": 3, "confidence": 0.9, "text": "red"}],
        "score": 0.9,
        "hallucinated": True,
    },
]
EVALUATE = ("evaluate", "in.jsonl", "--predictions", "out.jsonl")


@pytest.fixture(autouse=True)
def _files(cli):
    write_rows("in.jsonl", ROWS)
    write_rows("out.jsonl", SAVED)
    Path("out.jsonl.meta.json").write_text('{"format": 1}')


def test_saved_results_need_no_model(cli, loaded):
    done = cli(*EVALUATE, "--json", "--group-by", "team")
    found = json.loads(done.out)
    assert found["example"] == {
        "precision": 0.5,
        "recall": 0.5,
        "f1": 0.5,
        "auroc": 0.625,
        "false_alarm_rate": 0.5,
    }
    assert found["span"] == {"precision": 0.5, "recall": 3 / 8, "f1": 3 / 7}
    assert [group["span"]["precision"] for group in found["groups"].values()] == [1, 0]
    assert done.code == 0
    loaded.assert_not_called()


def test_scoring_first_gives_the_same_and_labels_may_be_in_a_cell(cli):
    pd.DataFrame(ROWS).to_csv("in.csv")
    assert cli("evaluate", "in.csv").out == cli(*EVALUATE).out
    assert "0.625" in cli(*EVALUATE).out


def test_intervals_match_the_binomial_ones(cli):
    write_rows("in.jsonl", ROWS * 100)
    found = json.loads(cli("evaluate", "in.jsonl", "--json").out)
    assert found["intervals"]["example"]["recall"] == pytest.approx([0.431, 0.569], abs=0.01)


def test_auroc_is_undefined_without_a_hallucination(cli):
    write_rows("in.jsonl", [row("blue")])
    assert json.loads(cli("evaluate", "in.jsonl", "--json").out)["example"]["auroc"] is None
    assert "undefined" in cli("evaluate", "in.jsonl").out


def test_failed_and_unlabelled_rows_are_left_out_and_counted(cli):
    write_rows("in.jsonl", [ROWS[0], ROWS[1] | {"labels": None}, ROWS[2], row("red sky", (0, 99))])
    write_rows("out.jsonl", [*SAVED[:2], {"row": 2, "error": "timed out"}, SAVED[3]])
    done = cli(*EVALUATE, "--json")
    found = json.loads(done.out)
    assert (found["rows"], found["errors"], found["example"]["recall"], done.code) == (1, 3, 1, 1)
    assert found["bad_labels"] == 2
    assert all(
        part in done.err
        for part in ("row 1: it has no labels", "row 2: timed out", "row 3: the label (0, 99)")
    )


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (SAVED[:3], "no result for row 3"),
        ([*SAVED, SAVED[1]], "row 1 twice"),
        ([*SAVED, SAVED[1] | {"row": 4}], "has no row 4"),
        ([*SAVED[:3], SAVED[0] | {"row": 3}], "row 3 has another id or answer"),
        (ROWS, "line 1 is not a line of results"),
        ([SAVED[0] | {"spans": [{"text": "red"}]}], "line 1 is not a line of results"),
    ],
)
def test_results_that_do_not_fit_are_refused(cli, saved, message):
    write_rows("out.jsonl", saved)
    done = cli(*EVALUATE)
    assert (done.code, done.out) == (1, "")
    assert message in done.err


def test_a_detector_flag_with_saved_results_is_a_usage_error(cli):
    assert cli(*EVALUATE, "--max-length", 300).code == 2


def test_saved_scores_are_judged_at_another_threshold_as_a_new_run_would_be(cli):
    saved = json.loads(cli(*EVALUATE, "--threshold", 0.3, "--json").out)
    assert (
        saved["example"]
        == json.loads(cli("evaluate", "in.jsonl", "--threshold", 0.3, "--json").out)["example"]
    )
    assert (saved["example"]["recall"], saved["span"]["f1"]) == (1, None)
    assert saved == evaluate_file("in.jsonl", predictions="out.jsonl", threshold=0.3)
    assert "can't have another --threshold" in cli(*EVALUATE, "--threshold", 0.3, "--report", "r.html").err
    cli("score", "in.jsonl", "-o", "out.jsonl", "--overwrite")
    assert cli(*EVALUATE, "--threshold", 0.5).out == cli(*EVALUATE).out  # Its own threshold keeps the spans.


def test_a_figure_with_nothing_to_count_is_undefined():
    figures = evaluate_file("in.jsonl", predictions="out.jsonl", threshold=0.95)
    assert (figures["example"]["precision"], figures["intervals"]["example"]["precision"]) == (None, None)
    assert (figures["example"]["recall"], figures["example"]["false_alarm_rate"]) == (0, 0)


@pytest.mark.parametrize(
    ("flags", "code", "message"),
    [
        (["auroc=0.625"], 0, ""),
        (["auroc=0.63"], 3, "auroc is 0.625, which is under 0.63"),
        (["F1=0.5, Recall=0.6"], 3, "recall is 0.5"),
        (["span_f1=0.5", "--fail-under", "precision=0.5"], 3, "span_f1 is 0.428571"),
        (["precision=0", "--threshold", "0.95"], 3, "precision is undefined"),
        (["accuracy=0.9"], 2, "must be one of 'auroc'"),
        (["auroc=90"], 2, "range [0, 1]"),
        (["0.9"], 2, "as in auroc=0.9"),
    ],
)
def test_the_gate(cli, flags, code, message):
    done = cli(*EVALUATE, "--fail-under", *flags)
    assert (done.code, message in done.err) == (code, True)


def test_a_failed_row_passes_no_gate(cli, detect):
    write_rows("in.jsonl", [*ROWS, row("bob")])
    assert cli("evaluate", "in.jsonl", "--fail-under", "auroc=0.1").code == 1
    with pytest.warns(RowWarning, match="row 4: the model returned NaN"):
        figures = evaluate_file("in.jsonl", detect(flagging(bob=float("nan"))), fail_under={"auroc": 0.1})
    assert figures["failures"] == ["1 of the rows could not be measured"]
