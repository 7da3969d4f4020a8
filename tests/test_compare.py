"""Two runs, paired."""

import json
import re
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lettucedetect import compare_runs
from lettucedetect.evaluation import shifts
from tests import fakes


@pytest.fixture
def run(cli):
    """Scores answers, which are a list, or a dict by id."""

    def score(name, answers, *flags):
        named = answers.items() if isinstance(answers, dict) else [(None, answer) for answer in answers]
        fakes.write_rows(
            f"{name}-in.jsonl", [{"id": id_, "prompt": "sky", "answer": own} for id_, own in named]
        )
        cli("score", f"{name}-in.jsonl", "-o", name, "--threshold", "0.3", "--overwrite", *flags)

    return score


@pytest.mark.filterwarnings("ignore:row 5")
def test_rows_pair_by_id_and_the_rest_are_counted(cli, run, loaded):
    run("old", {"a": "blue", "b": "blue", "c": "red", 4.0: "red", "gone": "red", "bad": "red", "void": "red"})
    run(
        "new",
        {
            "4": "green",
            "c": "blue",
            "a": "green",
            "b": "red",
            "bad": "bob",
            "void": "",
            "x": "red",
            "y": "red",
        },
    )
    loaded.reset_mock()
    done = cli("compare", "old", "new", "--json")
    found = json.loads(done.out)
    assert (done.code, loaded.called) == (0, False)
    assert found.pop("interval") == pytest.approx([-0.4729, 0.8062], abs=1e-4)
    assert found == {
        "old_rate": 0.5,
        "new_rate": 0.75,
        "change": 0.25,
        "worse": ["b", "a"],
        "better": ["c"],
        "paired": 4,
        "paired_by": "id",
        "unpaired": {"old": 1, "new": 2},
        "failed": {"old": 0, "new": 1},
        "empty": {"old": 0, "new": 1},
        "old_score": pytest.approx(0.5),
        "new_score": pytest.approx(0.45),
        "score_p_value": 10 / 16,
        "verdict": "no clear change",
        "accuracy": None,
        "warnings": [],
    }
    text = cli("compare", "old", "new").out
    assert "50.0% -> 75.0%" in text
    assert "unpaired: 1 old, 2 new" in text
    assert cli("compare", "old", "new", "--fail-if-worse").code == 1  # A failed row is no pass.


@pytest.mark.parametrize(("flagged", "code"), [(0, 0), (3, 0), (8, 3)])
def test_the_gate_needs_more_than_chance(cli, run, flagged, code):
    run("old", ["blue"] * 50)
    run("new", ["red"] * flagged + ["blue"] * (50 - flagged))
    assert cli("compare", "old", "new", "--fail-if-worse").code == code
    assert cli("compare", "new", "old", "--fail-if-worse").code == 0
    assert compare_runs("old", "new").worse == list(range(flagged))


def test_runs_that_cannot_be_compared_are_refused_by_name(cli, run, loaded):
    def refusal():
        done = cli("compare", "old", "new")
        assert (done.code, done.out) == (1, "")
        return done.err

    run("old", {"a": "red", "b": "red"})
    run("new", {"a": "red"}, "--threshold", "0.6")
    assert "threshold (0.3 against 0.6)" in refusal()
    run("new", {"z": "red"})
    assert "no id was scored in both" in refusal()
    run("new", {1: "red", "1": "red"})
    assert "the id '1' in rows 0 and 1" in refusal()
    run("new", {"a": "red", "b": "red"})
    Path("new").write_text(Path("new").read_text().splitlines()[0])
    assert "1 of its 2 rows" in refusal()
    loaded.return_value = fakes.tiny_model()
    run("new", {"a": "red"}, "--model", "other")
    assert "model (KRLabs" in refusal()


def test_results_without_settings_are_compared_with_a_warning(cli, run):
    run("old", ["red"])
    run("new", ["blue"])
    Path("old.meta.json").unlink()
    done = cli("compare", "old", "new")
    assert (done.code, "old has no .meta.json" in done.err) == (0, True)


@pytest.mark.parametrize("flags", [[], ["--sentences"]])
def test_the_report_never_shows_an_answer_that_was_not_scored(cli, run, flags):
    run("old", ["paris is red"], *flags)
    run("new", ["sky is blue"])
    fakes.write_rows("old-in.jsonl", [{"id": None, "prompt": "sky", "answer": "written later"}])
    done, page = cli("compare", "old", "new", "--report", "r.html"), Path("r.html").read_text()
    assert "written later" not in page
    assert "sky is blue" in page
    assert ("paris is red" in page) == bool(flags) != ("has changed or gone" in done.err)
    assert cli("compare", "old", "new", "--report", "r.html").code == 1
    assert cli("compare", "old", "new", "--report", "new-in.jsonl", "--overwrite").code == 1


def page_data(path):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', Path(path).read_text())[1])


def test_the_warnings_reach_python_and_the_page(cli, run):
    run("old", ["red"])
    run("new", ["blue"], "--max-length", "99")
    Path("old-in.jsonl").unlink()
    with pytest.warns(UserWarning, match="differ in|position|changed or gone") as caught:
        comparison = compare_runs("old", "new", report="r.html")
    issued = [str(entry.message) for entry in caught if entry.category is UserWarning]
    assert comparison.warnings == page_data("r.html")["warnings"] == issued
    for part, text in zip(["max_length", "unchecked", "only its flagged"], comparison.warnings, strict=True):
        assert part in text


@pytest.mark.filterwarnings("ignore:the runs")
@pytest.mark.parametrize(
    ("questions", "paired_by", "pairs"),
    [
        ("abac", "row", [(0, 0), (1, 1), (2, 2), (3, 3)]),
        ("xabca", "question", [(0, 1), (1, 2), (2, 4), (3, 3)]),
        ("axac", "question", [(0, 0), (2, 2), (3, 3)]),
        ("xy", "row", [(0, 0), (1, 1)]),
    ],
)
def test_without_ids_an_answer_stays_with_its_question(cli, questions, paired_by, pairs):
    for name, asked in ("old", "abac"), ("new", questions):
        rows = [{"context": ["sky"], "question": text, "answer": f"{name} {text}"} for text in asked]
        cli("score", fakes.write_rows(f"{name}.jsonl", rows), "-o", name)
    comparison = compare_runs("old", "new", report="r.html")
    shown = page_data("r.html")["rows"]
    assert sorted((row["old"]["row"], row["new"]["row"]) for row in shown) == pairs
    assert all(
        row[side]["answer"] == f"{side} {row[side]['question']}" for row in shown for side in ("old", "new")
    )
    assert (comparison.paired_by, bool(comparison.warnings)) == (paired_by, questions != "abac")
    assert comparison.unpaired == {"old": 4 - len(pairs), "new": len(questions) - len(pairs)}


def test_the_gate_sees_scores_that_rise_below_the_threshold(cli, run):
    run("old", ["blue"] * 40, "--threshold", "0.5")
    run("new", ["green"] * 10 + ["blue"] * 30, "--threshold", "0.5")
    done = cli("compare", "old", "new", "--fail-if-worse")
    assert (done.code, "worse by its scores" in done.out) == (3, True)
    assert (compare_runs("old", "new").score_p_value, compare_runs("new", "old").verdict) == (
        2**-10,
        "better",
    )


@given(st.lists(st.integers(-30, 30), min_size=1, max_size=8))
def test_the_p_value_equals_trying_every_swap(steps):
    sums = [np.dot(signs, steps) for signs in product((1, -1), repeat=len(steps))]
    scores = 1 / (1 + np.exp(-np.array(steps) / 10))
    assert shifts.p_value_of_rise([0.5] * len(steps), scores) == pytest.approx(
        np.mean(np.array(sums) >= sum(steps))
    )


def test_many_rows_show_a_real_rise_and_not_a_drift():
    old = np.random.default_rng(0).uniform(0.02, 0.04, 5000)
    verdicts = [shifts.verdict_on((-0.01, 0.01), old, old + rise) for rise in (1e-6, 0.005, 0.02)]
    assert verdicts == ["no clear change", "no clear change", "worse"]


def test_the_gate_seldom_fires_when_nothing_changed():
    chance, fired = np.random.default_rng(0), 0
    for _ in range(1000):
        old, new = chance.beta(0.3, 0.9, (2, 40))
        rises = (new > 0.5).astype(int) - (old > 0.5)
        interval = shifts.paired_interval((rises > 0).sum(), (rises < 0).sum(), 40)
        fired += shifts.verdict_on(interval, old, new) == "worse"
    assert 10 <= fired <= 50
