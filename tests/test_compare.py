"""Two runs, paired."""

import json
from pathlib import Path

import pytest

from lettucedetect import compare_runs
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
