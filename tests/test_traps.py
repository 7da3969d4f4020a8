"""What a new user trips over, and what an editor shows."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import patch

import pytest

from lettucedetect import (
    HallucinationDetector,
    LLMDetector,
    Redactor,
    TransformerDetector,
    score_file,
    train_file,
)
from lettucedetect.detectors import BaseDetector
from tests.fakes import TOKENIZER, flagging, parse_lines, write_rows

LIVE = {"model": flagging(red=0.7), "tokenizer": TOKENIZER, "device": "cpu"}


@pytest.mark.parametrize(
    ("build", "wrong", "right"),
    [
        (lambda **typo: HallucinationDetector(model_path="/not/read", **typo), "treshold", "threshold"),
        (lambda **typo: TransformerDetector(**LIVE, **typo), "batchsize", "batch_size"),
        (lambda **typo: Redactor("/not/read", **typo), "lables", "labels"),
        (lambda **typo: LLMDetector(client=object(), **typo), "temprature", "temperature"),
        (LLMDetector, "baseurl", "base_url"),
    ],
)
def test_a_misspelt_argument_is_named_with_the_nearest_known_one(build, wrong, right):
    with pytest.raises(TypeError, match=f"unknown argument '{wrong}'; the nearest known one is '{right}'"):
        build(**{wrong: 1})


def test_so_is_one_that_the_loader_refuses_and_its_own_still_pass(checkpoint):
    with pytest.raises(TypeError, match="unknown argument 'cutoff'"):
        TransformerDetector(checkpoint, cutoff=0.8)
    options = {
        "token": False,
        "revision": "main",
        "use_safetensors": True,
        "local_files_only": True,
        "mlp_dropout": 0.25,
    }
    assert TransformerDetector(checkpoint, **options).model.config.mlp_dropout == 0.25


def test_the_facades_settings_are_the_detectors():
    facade = HallucinationDetector(**LIVE)
    with patch.object(facade, "threshold", 0.9):
        assert (facade.predict_prompt("sky", "red", "spans"), facade.detector.threshold) == ([], 0.9)
    assert (len(facade.predict_prompt("sky", "red", "spans")), facade.threshold) == (1, 0.5)
    facade.threshold = 90
    with pytest.raises(ValueError, match="threshold must be"):
        facade.predict_prompt("sky", "red")


def test_a_python_caller_is_told_of_arguments_and_the_command_line_of_flags(cli):
    write_rows("in.jsonl", [{"prompt": "sky", "reply": "red"}])
    Path("out.jsonl").touch()
    detector = HallucinationDetector(**LIVE)
    with pytest.raises(ValueError, match=r'Name one with columns=\{"answer": \.\.\.\}$'):
        score_file(detector, "in.jsonl", "out.jsonl")
    with pytest.raises(FileExistsError, match="use resume=True to finish it, or overwrite=True to"):
        score_file(detector, "in.jsonl", "out.jsonl", columns={"answer": "reply"})
    write_rows("one.jsonl", [{"prompt": "sky", "answer": "red", "labels": []}])
    with pytest.raises(ValueError, match=r"unless group_by=\.\.\. names"):
        train_file("one.jsonl", "m")
    assert "Name one with --answer-column\n" in cli("score", "in.jsonl").err
    assert "use --resume to finish it, or --overwrite to" in cli("score", "one.jsonl", "-o", "out.jsonl").err


def test_a_users_text_in_a_message_is_not_taken_for_an_argument(cli):
    rows = [{"id": "rerank=True", "prompt": "sky", "answer": None, "resume=True": 1}]
    assert "row 0 (rerank=True): " in cli("score", write_rows("in.jsonl", rows)).err
    assert (
        "answer, resume=True. Name one with --id-column" in cli("score", "in.jsonl", "--id-column", "n").err
    )


def test_a_job_takes_the_scores_of_a_users_own_detector(tmp_path):
    class Own(BaseDetector):
        predict = predict_prompt = predict_prompt_batch = None

        def score_prompt_batch(self, prompts, answers, min_confidence=0.0, batch_size=None):
            return [{"spans": [], "score": len(answer) / 10} for answer in answers]

    score_file(Own(), write_rows(tmp_path / "in", [{"prompt": "p", "answer": "abc"}]), tmp_path / "out")
    assert parse_lines((tmp_path / "out").read_text())[0]["score"] == 0.3


@pytest.mark.real_model  # For its time: mypy reads torch and transformers.
@pytest.mark.skipif(not find_spec("mypy"), reason="needs the dev extra")
def test_each_format_has_its_type(tmp_path):
    program = """
from typing import assert_type
from lettucedetect import HallucinationDetector, LLMDetector, TransformerDetector
from lettucedetect.schema import Sentence, Span, Token, Verdict

assert_type(HallucinationDetector().predict_prompt_batch([], [], output_format="spans"), list[list[Span]])
assert_type(HallucinationDetector().predict([], "a"), list[Token])
assert_type(TransformerDetector().predict_batch([], [], None, "tokens", batch_size=2), list[list[Token]])
assert_type(TransformerDetector().predict([], "a", output_format="spans"), list[Span])
assert_type(TransformerDetector().predict([], "a", output_format="sentences"), list[Sentence])
assert_type(HallucinationDetector().score_batch([], []), list[Verdict])
assert_type(LLMDetector().predict_prompt("p", "a"), list[Span])
"""
    (tmp_path / "program.py").write_text(program)
    command = [sys.executable, "-m", "mypy", tmp_path / "program.py"]
    done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
