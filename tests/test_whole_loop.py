"""From unlabelled logs to a better detector: score, review in a browser, download, train and compare."""

import json
import random

import pytest

from lettucedetect.cli.main import main
from tests import fakes
from tests.browser import download, names, press

pytestmark = pytest.mark.browser

PLAIN = [word for word in fakes.WORDS if word != "red"]


def night(count, seed):
    """Logs in which every second answer says "red", which no source supports."""
    rng, rows = random.Random(seed), []
    for number in range(count):
        context = rng.sample(PLAIN, 6)
        answer = rng.sample([*context[:3], "red" if number % 2 else context[3]], 4)
        rows.append({"id": f"{seed}-{number}", "context": [" ".join(context)], "answer": " ".join(answer)})
    return rows


def review(page, rows):
    """Do as a reviewer would, by keyboard: reject the random model's flags, and mark what is wrong."""
    page.select_option("#order", "file")
    for row in rows:
        press(page, "j")
        if "red" in (words := row["answer"].split()):
            press(page, "x " * page.locator("article:focus").get_by_text("Reject").count())
            press(page, "m " + "ArrowRight " * words.index("red") + "Enter")
        else:
            press(page, "r")


def test_a_review_teaches_a_better_detector(checkpoint, show, tmp_path, monkeypatch, capsys):
    def run(command):
        assert main(command.split()) == 0
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    (tmp_path / "base").symlink_to(checkpoint)
    logs = night(44, seed=1)
    fakes.write_rows("logs.jsonl", logs)
    run("score logs.jsonl --model base --device cpu -o scored.jsonl --report report.html")

    page = show(tmp_path / "report.html")
    review(page, logs[:40])
    page.reload()
    assert page.inner_text("#reviewed") == "40 of 44 reviewed"
    lines = download(page, tmp_path)
    quotes = [[line["answer"][start:end] for start, end in fakes.places(line["labels"])] for line in lines]
    assert quotes == [[], ["red"]] * 20

    alone = json.loads(run("evaluate review.jsonl --model base --device cpu --json"))
    beside = json.loads(run("evaluate logs.jsonl --predictions scored.jsonl --labels review.jsonl --json"))
    assert (alone["rows"], beside["rows"], beside["unlabelled"]) == (40, 40, 4)
    assert alone["example"] == beside["example"]

    training = "--base base --device cpu --learning-rate 0.01 --step-tokens 200"
    assert "Trained on 34 rows" in run(f"train review.jsonl -o quick {training} --epochs 1")
    assert "left out 4" in run(f"train logs.jsonl --labels review.jsonl -o trained {training} --epochs 8")

    unseen = [row | {"labels": ["red"] if "red" in row["answer"] else []} for row in night(60, seed=2)]
    fakes.write_rows("unseen.jsonl", unseen)
    for model in "base", "trained":
        run(f"score unseen.jsonl --model {model} --device cpu -o {model}.jsonl")
    printed = run("compare base.jsonl trained.jsonl --labels unseen.jsonl --report models.html")
    assert "The new detector is better" in printed

    page = show(tmp_path / "models.html")
    title, old, new, _ = page.locator("#figures tr").first.inner_text().split("\t")
    assert (page.inner_text("#rate"), title, len(names(page))) == ("Better", "AUROC", 60)
    assert float(old) < 0.9 < float(new)
