"""Training from a judge's or a reviewer's labels, and the gain over the base."""

import json
import shutil

import pytest
from transformers import ModernBertForMaskedLM

from lettucedetect import RowWarning, TransformerDetector, evaluate_file, score_file, train_file
from lettucedetect.cli.main import main
from lettucedetect.training import settings
from tests import fakes
from tests.test_train import QUICK, THOROUGH, same_weights, toy_rows


@pytest.fixture(scope="module")
def teacher(tmp_path_factory):
    """A detector that knows the toy task, and its result."""
    folder = tmp_path_factory.mktemp("teacher")
    layers = {"num_hidden_layers": 2, "layer_types": ["full_attention", "sliding_attention"]}
    encoder = fakes.save(folder / "encoder", fakes.tiny_model(ModernBertForMaskedLM, **layers))
    rows = fakes.write_rows(folder / "rows.jsonl", toy_rows(160))
    return folder / "model", train_file(rows, folder / "model", base=encoder, **THOROUGH)


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def logs_of(rows):
    return fakes.write_rows(
        "logs.jsonl", [{key: row[key] for key in row.keys() - {"labels"}} for row in rows]
    )


def rate_of(folder):
    with open(f"{folder}/lettucedetect.json") as record:
        return json.load(record)["run"]["learning_rate"]


def test_a_plain_encoder_has_no_gain_to_show(teacher):
    assert teacher[1].gain is None


def test_a_review_trains_the_same_alone_and_as_labels(teacher, capsys):
    rows = toy_rows(60, seed=2)
    review = [{"review": 1, "row": at, **rows[at], "granularity": "span"} for at in range(0, 60, 2)]
    train_file(fakes.write_rows("review.jsonl", review), "alone", base=teacher[0], epochs=1)
    flags = ["-o", "m", "--base", str(teacher[0]), "--epochs", "1"]
    assert main(["train", logs_of(rows), "--labels", "review.jsonl", *flags]) == 0
    assert same_weights("alone", "m")
    out = capsys.readouterr().out
    assert "left out 30 with no label" in out
    assert "These are too few rows to tell" in out
    assert TransformerDetector("m").threshold == teacher[1].threshold
    assert rate_of("m") == settings.DETECTOR_RATE


def test_a_judge_teaches_a_detector_and_the_gain_is_what_evaluate_measures(teacher, checkpoint):
    rows = toy_rows(160, seed=2)
    score_file(TransformerDetector(teacher[0]), logs_of(rows), "judged.jsonl")
    with open("judged.jsonl") as file:
        lines = file.read().splitlines()
    fakes.write_rows("judged.jsonl", [{"row": 0, "id": "r0", "error": "timed out"}, *lines[1:]])
    files = ["logs.jsonl", fakes.write_rows("test.jsonl", toy_rows(80, seed=3))]
    with pytest.warns(RowWarning, match="row 0: .* the judge failed"):
        result = train_file(files, "m", labels="judged.jsonl", weights=[1, 0], base=checkpoint, **THOROUGH)
    assert (result.failed_rows, result.training_rows + result.validation_rows) == (1, 239)
    assert (result.gain["verdict"], result.gain["keeps_threshold"]) == ("better", False)
    auroc = result.gain["groups"]["test.jsonl"]["example"]["auroc"]
    for side, model in ("old", checkpoint), ("new", "m"):
        measured = evaluate_file("test.jsonl", TransformerDetector(model))["example"]["auroc"]
        assert auroc[side] == pytest.approx(measured, abs=0.005)
    assert 0 < auroc["interval"][0] < auroc["change"] < auroc["interval"][1]


def test_it_says_when_the_result_is_worse(teacher, capsys):
    fakes.write_rows("swapped.jsonl", [row | {"labels": not row["labels"]} for row in toy_rows(80, seed=2)])
    fakes.write_rows("test.jsonl", toy_rows(40, seed=3))
    flags = ["--weights", "1", "0", "--validation", "0", "--learning-rate", "1e-2", "--step-tokens", "100"]
    assert main(["train", "swapped.jsonl", "test.jsonl", "-o", "m", "--base", str(teacher[0]), *flags]) == 0
    out, err = capsys.readouterr()
    assert "The new model is worse than the base." in out
    assert "its base did better" in err


def test_a_run_keeps_its_rate_when_the_default_changes(teacher, monkeypatch):
    rows = fakes.write_rows("rows.jsonl", toy_rows(20))
    result = train_file(rows, "m", base=shutil.copytree(teacher[0], "base"), **QUICK)
    monkeypatch.setattr(settings, "DETECTOR_RATE", 0.5)
    assert train_file(rows, "m", base="base", resume=True, **QUICK) == result
    with pytest.raises(ValueError, match="learning_rate changed"):
        train_file(rows, "m", base="base", resume=True, learning_rate=0.5, **QUICK)
