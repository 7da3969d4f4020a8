"""The page that compares two runs, in headless Chromium."""

import pytest

from lettucedetect import compare_runs, score_file
from tests.browser import HOSTILE, faint_texts, fits_a_phone, names
from tests.fakes import flagging, write_rows

pytestmark = pytest.mark.browser


def test_two_runs_side_by_side(detect, show, tmp_path):
    runs = {"old": ["blue", "red", HOSTILE], "new": ["blue", "blue", f"red {HOSTILE}"]}
    for name, answers in runs.items():
        rows = [
            {"id": f"{HOSTILE}{n}", "prompt": "sky", "answer": answer} for n, answer in enumerate(answers)
        ]
        score_file(detect(flagging(red=0.9)), write_rows(tmp_path / f"{name}.jsonl", rows), tmp_path / name)
    compare_runs(tmp_path / "old", tmp_path / "new", report=tmp_path / "r.html")
    page = show(tmp_path / "r.html")
    assert page.locator(".status").all_inner_texts() == ["worse", "better", "same verdict"]
    old, new = page.locator(".answer").all()[:2]
    assert (old.inner_text(), new.inner_text(), page.locator("img").count()) == (HOSTILE, f"red {HOSTILE}", 0)
    assert old.bounding_box()["y"] == new.bounding_box()["y"]
    assert fits_a_phone(page)


@pytest.fixture
def score(cli):
    def run(name, rows, *flags):
        assert cli("score", write_rows(f"{name}-in.jsonl", rows), "-o", name, *flags).code == 0

    return run


def asked(**answers):
    return [{"context": ["sky"], "question": question, "answer": text} for question, text in answers.items()]


def test_the_page_has_the_commands_warnings(cli, score, show, tmp_path):
    score("old", asked(why="red"))
    score("new", asked(why="blue"))
    (tmp_path / "old.meta.json").unlink()
    said = cli("compare", "old", "new", "--report", "r.html").err
    warnings = show(tmp_path / "r.html").locator(".notice").all_inner_texts()
    assert "old has no .meta.json" in warnings[0]
    assert len(warnings) == said.count("warning: ")
    assert all(warning.removeprefix("Warning: ") in said for warning in warnings)


def test_an_answer_stands_only_under_its_own_question(cli, score, show, tmp_path):
    def pairs_shown(new):
        cli("compare", "old", new, "--report", f"{new}.html")
        cards = show(tmp_path / f"{new}.html").locator("article").all()
        return [card.locator(".question, .answer").all_inner_texts() for card in cards]

    score("old", asked(why="sky", where="paris"))
    score("moved", asked(where="cafe", why="blue"))
    assert pairs_shown("moved") == [["where", "paris", "cafe"], ["why", "sky", "blue"]]
    score("other", asked(who="ada", what="it"))
    assert pairs_shown("other") == [["why", "sky", "who", "ada"], ["where", "paris", "what", "it"]]


def test_a_rise_in_the_scores_alone_is_shown_as_the_command_says(cli, score, show, tmp_path):
    for name, answer in ("old", "blue"), ("new", "green"):
        score(name, [{"id": 2**62 + n, "prompt": "sky", "answer": answer} for n in range(30)])
    assert cli("compare", "old", "new", "--report", "r.html", "--fail-if-worse").code == 3
    page = show(tmp_path / "r.html")
    assert page.inner_text("#change").endswith("worse by its scores, whose mean went from 0.10 to 0.40")
    page.fill("#search", f" {2**62 + 7} ")
    assert names(page) == [str(2**62 + 7)]


def test_two_thresholds_against_labels(cli, score, show, tmp_path):
    rows = [{"prompt": "sky", "answer": "is green", "labels": ["green"]}] * 6
    rows += [{"prompt": "sky", "answer": "is blue", "labels": []}] * 6 + [{"prompt": "sky", "answer": "it"}]
    score("old", rows)
    score("new", rows, "--threshold", "0.3")
    cli("compare", "old", "new", "--labels", "new-in.jsonl", "--report", "r.html")
    page = show(tmp_path / "r.html")
    figures = [line.split("\t") for line in page.locator("#figures tr").all_inner_texts()]
    assert figures[2] == ["Precision", "not defined", "1.000", ""]
    assert figures[3][:3] == ["Recall", "0.000", "1.000"]
    assert [line[-3:] for line in page.inner_text("#model").splitlines()] == ["0.5", "0.3"]
    assert (page.inner_text("#rate"), page.inner_text("#errors")) == ("Better", "Left out as unlabelled: 1.")
    assert page.locator("article").first.locator(".gold").all_inner_texts() == ["green", "green"]
    assert (faint_texts(page), fits_a_phone(page)) == ([], True)
