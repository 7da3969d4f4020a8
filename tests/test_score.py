"""lettucedetect score, score_file and the single-answer command line."""

import io
import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from lettucedetect import HallucinationDetector, RowWarning, score_file
from lettucedetect.evaluation.summary import Summary
from tests.fakes import TOKENIZER, Spy, flagging, id_of, parse_lines, save, tiny_model, words, write_rows
from tests.judge_server import listing

ROWS = [
    {"id": n, "prompt": "sky", "answer": answer, "team": team}
    for n, (answer, team) in enumerate([("is red", "a"), ("green", "a"), ("blue", "b"), ("it", "b")])
]
SCORE = ("score", "in.jsonl", "-o", "out.jsonl")
COMMAND = [sys.executable, "-m", "lettucedetect"]


@pytest.fixture(autouse=True)
def _input(cli):
    write_rows("in.jsonl", ROWS)


def output():
    return parse_lines(Path("out.jsonl").read_text())


def test_piped_output_is_jsonl_alone(cli):
    done = cli("score", "in.jsonl", "--group-by", "team")
    first, second, *_ = parse_lines(done.out)
    span = {"start": 3, "end": 6, "confidence": pytest.approx(0.9), "text": "red"}
    assert first == {"row": 0, "id": 0, "spans": [span], "score": pytest.approx(0.9), "hallucinated": True}
    assert second == {"row": 1, "id": 1, "spans": [], "score": pytest.approx(0.4), "hallucinated": False}
    assert done.code == 0
    for part in (
        "prompt=prompt, answer=answer",
        "25.0% (1 of 4 answers, 95% interval 4.6% to 69.9%)",
        "a: 50.0%",
        "b: 0.0%",
    ):
        assert part in done.err


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ('{"prompt": "sky", "ans', "line 3 is not valid JSON"),
        ("[1]", "not a JSON object"),
        ({"prompt": "sky"}, "the answer must be a string, got None"),
        ({"prompt": "sky", "answer": "bob"}, "NaN"),
        ({"prompt": "sky " * 50, "answer": "it"}, "max_chars"),
    ],
)
def test_a_bad_row_is_counted_apart_and_the_job_goes_on(cli, bad, cause):
    write_rows("in.jsonl", [*ROWS[:2], bad, *ROWS[2:]])
    done = cli(*SCORE, "--max-chars", 100, "--fail-above", 0.1)
    assert [line["row"] for line in output()] == list(range(5))
    assert list(output()[2]) == ["row", "error"]
    assert cause in output()[2]["error"]
    assert (done.code, done.out) == (1, "")
    assert "25.0% (1 of 4 answers" in done.err
    assert "; 1 error" in done.err


@pytest.mark.parametrize(
    ("flags", "code", "message"),
    [
        (["--fail-above", "0.25"], 0, "25.0%"),
        (["--fail-above", "0.25", "--threshold", "0.3"], 3, "over --fail-above"),
        (["--fail-above", "0", "--min-confidence", "0.95"], 0, "0.0%"),
        (["--fail-above", "25"], 2, "--fail-above"),
        (["--batch-size", "0"], 2, "--batch-size"),
        (["--verify"], 2, "needs --method llm"),
        (["--resume"], 2, "-o OUT.jsonl"),
        (["--group-by", "teem"], 1, "no 'teem' column"),
        (["--device", "quantum"], 1, "device must be"),
        (["-o", os.devnull], 1, "regular file"),
        (["-o", "nowhere/out.jsonl"], 1, "no folder nowhere"),
    ],
)
def test_exit_codes(cli, flags, code, message):
    done = cli("score", "in.jsonl", *flags)
    assert done.code == code
    assert message in done.err


def test_standard_input(cli, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("context;answer\nsky;red\n"))
    assert [line["hallucinated"] for line in parse_lines(cli("score", "-").out)] == [True]
    monkeypatch.setattr(sys, "stdin", io.StringIO("context;answer\nsky;red\n"))
    assert "cannot resume" in cli("score", "-", "-o", "out.jsonl", "--resume").err


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_a_terminal_gets_highlights_and_no_control_characters(cli, monkeypatch, no_colour):
    write_rows(
        "in.jsonl",
        [{"id": "\x1b[2J", "prompt": "sky", "answer": "\x1b]0;x\x07\u202e is red", "team": "\x9b"}],
    )
    monkeypatch.setenv("NO_COLOR", no_colour)
    monkeypatch.setenv("TERM", "xterm")
    for stream in (sys.stdout, sys.stderr):
        monkeypatch.setattr(stream, "isatty", lambda: True)
    done = cli("score", "in.jsonl", "--group-by", "team")
    marked = "[[red]]" if no_colour else "\x1b[1;4;31mred\x1b[0m"
    assert marked in done.out
    assert not set("\x1b\x07\x9b\u202e") & set(done.out.replace(marked, "") + done.err)
    assert "0/1" in done.err


def test_outputs_and_inputs_are_protected(cli, loaded):
    before = Path("in.jsonl").read_text()
    Path("out.jsonl").write_text("precious")
    os.link("in.jsonl", "link.jsonl")
    assert "--overwrite" in cli(*SCORE).err
    assert "--overwrite" in cli("score", "in.jsonl", "--report", "out.jsonl").err
    for flag in ("-o", "--report"):
        assert "is the input" in cli("score", "in.jsonl", flag, "link.jsonl", "--overwrite").err
    loaded.assert_not_called()
    loaded.side_effect = OSError("offline")
    assert "--model starter" in cli(*SCORE, "--overwrite").err
    assert (Path("in.jsonl").read_text(), Path("out.jsonl").read_text()) == (before, "precious")
    loaded.side_effect = None
    assert cli(*SCORE, "--overwrite").code == 0
    assert len(output()) == 4


@pytest.mark.parametrize("share", [0, 0.1, 0.6, 1])
def test_resume_drops_a_torn_line_and_scores_only_the_rest(cli, loaded, share):
    cli(*SCORE)
    whole = Path("out.jsonl").read_bytes()
    Path("out.jsonl").write_bytes(kept := whole[: int(len(whole) * share)])
    loaded.return_value.calls.clear()
    done = cli(*SCORE, "--resume", "--batch-size", 2)
    assert Path("out.jsonl").read_bytes() == whole
    assert len(loaded.return_value.rows) == 4 - kept.count(b"\n")
    assert "1 of 4 answers" in done.err


def test_resume_refuses_a_changed_run(cli):
    cli(*SCORE)
    before = output()
    assert "threshold changed" in cli(*SCORE, "--resume", "--threshold", 0.3).err
    assert "the input changed" in cli(*SCORE, "--resume", "--answer-column", "team").err
    write_rows("in.jsonl", [*ROWS[:3], ROWS[3] | {"answer": "a"}])
    assert "the input changed" in cli(*SCORE, "--resume").err
    Path("out.jsonl.meta.json").write_text('{"format": 2}')
    assert "needs a newer lettucedetect" in cli(*SCORE, "--resume").err
    assert output() == before


def test_resume_knows_a_model_by_its_weights(detect):
    model = tiny_model()
    score_file(detect(model), "in.jsonl", "out.jsonl")
    assert score_file(detect(tiny_model()), "in.jsonl", "out.jsonl", resume=True).scored == 4
    model.classifier.bias.data += 1
    with pytest.raises(ValueError, match="model changed"):
        score_file(detect(model), "in.jsonl", "out.jsonl", resume=True)


def test_a_killed_job_resumes_with_every_row_once(cli, server):
    write_rows("in.jsonl", [{"prompt": "p", "answer": f"n{row}"} for row in range(300)])
    flags = (*SCORE, "--method", "llm", "--no-cache")
    reached, released = threading.Event(), threading.Event()

    def reply(answer):
        if answer == "n280" and not reached.is_set():
            reached.set()
            released.wait(60)
        return listing(answer)

    server.reply = reply
    with subprocess.Popen([*COMMAND, *flags]) as job:
        assert reached.wait(120)
        assert "another job" in cli(*flags, "--resume").err
        job.send_signal(signal.SIGKILL)
    released.set()
    assert len(output()) == 256
    assert cli(*flags, "--resume").code == 0
    assert [(line["row"], line["spans"][0]["text"]) for line in output()] == [
        (row, f"n{row}") for row in range(300)
    ]


def test_a_dead_endpoint_stops_the_job_and_writes_no_rows(cli, server):
    write_rows("in.jsonl", ROWS * 50)
    server.reply = lambda answer: 401
    done = cli(*SCORE, "--method", "llm")
    assert (done.code, output()) == (1, [])
    assert "stopped before row 0" in done.err


def test_from_python_long_rows_are_windowed_and_warnings_name_the_files_rows():
    spy = flagging(red=0.9)
    detector = HallucinationDetector(model=spy, tokenizer=TOKENIZER, max_length=32, device="cpu")
    write_rows("in.jsonl", [{"p": "filler " * 99 + "evidence", "answer": "is " * 99 + "red"}])
    summary = score_file(detector, "in.jsonl", "out.jsonl", columns={"prompt": "p"})
    assert (summary.rate, summary.errors, detector.detector.overflow) == (1, 0, "truncate")
    assert any(id_of("evidence") in row for row in spy.rows)

    write_rows("in.jsonl", ["oops", {"context": [], "answer": "red"}])
    with pytest.warns(RowWarning, match="row 1: the context is empty"):
        assert score_file(detector, "in.jsonl", "out.jsonl", overwrite=True) == Summary(1, 1, 1)


def test_as_a_real_process_on_a_real_checkpoint(tmp_path):
    folder = save(tmp_path / "model", tiny_model())
    rows = "".join(json.dumps({"context": [words(n)], "answer": "red"}) + "\n" for n in (5, 300))
    done = subprocess.run(
        [*COMMAND, "score", "-", "--model", folder], input=rows, capture_output=True, text=True
    )
    assert ([line["row"] for line in parse_lines(done.stdout)], done.returncode) == ([0, 1], 0)
    assert len(done.stderr.splitlines()) == 2


@pytest.mark.parametrize("command", [[], ["score"], ["evaluate"], ["redact"]])
def test_help_imports_nothing_heavy(command):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], *command, "--help"], capture_output=True, text=True
    )
    assert "usage: lettucedetect" in done.stdout
    assert not any(name in done.stderr for name in ("torch", "numpy", "transformers"))


def test_the_single_answer_command(cli, loaded):
    Path("context.txt").write_text("sky is blue\n\n\nparis is big\n")
    done = cli("--model", "m", "--context", "context.txt", "--answer", " is red\n", "--question", "why")
    assert ([(span["start"], span["text"]) for span in json.loads(done.out)], done.code, done.err) == (
        [(3, "red")],
        0,
        "",
    )
    assert "passage 2 : paris is big" in TOKENIZER.decode(loaded.return_value.rows[0])
    assert len(json.loads(cli("--context", "sky " * 75, "--answer", "red", "--format", "tokens").out)) == 2
    done = cli("--context", "contxt.txt", "--answer", "blue")
    assert (json.loads(done.out), "taken as text" in done.err) == ([], True)
    assert cli("--context", "-", "--answer", "-").code == cli("--answer", "a").code == cli("scroe").code == 2


def test_overwrite_keeps_the_old_results_until_there_are_new_ones(detect, tmp_path):
    source, output = write_rows(tmp_path / "in", [{"prompt": "sky", "answer": "red"}]), tmp_path / "out"
    score_file(detect(flagging(red=0.9)), source, output)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(ZeroDivisionError):
        score_file(detect(Spy(lambda ids: 1 / 0), threshold=0.2), source, output, overwrite=True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
