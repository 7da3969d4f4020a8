"""lettucedetect redact."""

import io
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from tests.fakes import BIO, parse_lines, save, tagger, tiny_model

TAGS = {"bob": "B-PER", "test": "I-PER", "red": {"O": float("nan")}}


@pytest.fixture(autouse=True)
def _tagger(loaded):
    loaded.return_value = tagger(TAGS, BIO)


@pytest.fixture
def piped(cli, monkeypatch):
    def run(text, *flags):
        monkeypatch.setattr(sys, "stdin", io.StringIO(text, newline=""))
        return cli("redact", *flags)

    return run


def test_text_arguments(cli):
    assert (
        cli("redact", "Hi Bob", "Bob Test", "--output-mode", "redacted").out == "Hi <REDACTED>\n<REDACTED>\n"
    )


def test_line_mode_keeps_blank_lines_and_endings(piped):
    text = "Bob\r\nTest\n\n  \nis\u2028Bob"
    assert piped(text).out == "<PER>\r\n<PER>\n\n  \nis\u2028<PER>"
    assert piped(text, "--stdin-mode", "whole").out == "<PER>\n\n  \nis\u2028<PER>"
    assert [line["text"] for line in parse_lines(piped(text, "--format", "json").out)] == [
        "Bob",
        "Test",
        "",
        "  ",
        "is\u2028Bob",
    ]
    assert piped("").out == ""


def test_lines_are_batched(piped, loaded):
    assert piped("Bob\n" * 3000, "--batch-size", 64).out == "<PER>\n" * 3000
    assert len(loaded.return_value.calls) < 100


def test_a_file_whose_encoding_is_unclear_is_refused_until_that_is_named(cli):
    Path("in.txt").write_bytes("café Bob\r\nhi\r\n".encode("cp1252"))
    done = cli("redact", "-f", "in.txt")
    assert (done.code, done.out, "name it with --encoding" in done.err) == (1, "", True)
    assert cli("redact", "-f", "in.txt", "-o", "out.txt", "--encoding", "cp1252").code == 0
    assert Path("out.txt").read_bytes() == "café <PER>\r\nhi\r\n".encode("cp1252")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_a_file_keeps_its_encoding(cli, encoding):
    Path("in.txt").write_bytes("café Bob\r\nhi\r\n".encode(encoding))
    assert cli("redact", "-f", "in.txt", "-o", "out.txt").code == 0
    assert Path("out.txt").read_bytes() == "café <PER>\r\nhi\r\n".encode(encoding)


def test_many_files_share_one_model_and_outputs_are_protected(cli, loaded):
    Path("a.txt").write_text("Bob")
    Path("b.txt").write_text("hi Bob\n")
    assert cli("redact", "-f", "a.txt", "b.txt").out == "<PER>\nhi <PER>\n"
    assert "is the input" in cli("redact", "-f", "a.txt", "-o", "a.txt", "--overwrite").err
    assert "--overwrite" in cli("redact", "-f", "a.txt", "-o", "b.txt").err
    assert "no file c.txt" in cli("redact", "-f", "a.txt", "c.txt").err
    loaded.assert_called_once()
    assert "use -f" in cli("redact", "a.txt").err


def test_a_failure_stops_the_output_and_quotes_nothing(piped, cli):
    done = piped("Bob\nsecret red\nhi\n")
    assert (done.code, done.out) == (1, "<PER>\n")
    assert "standard input, line 2: the model returned NaN" in done.err
    assert "secret" not in done.err + cli("redact", "--secret").err


def test_the_help_says_that_json_holds_the_original(cli):
    assert "ORIGINAL TEXT" in " ".join(cli("redact", "--help").out.split())


def test_a_line_is_answered_while_the_pipe_stays_open(tmp_path):
    folder = save(tmp_path, tiny_model(id2label=dict(enumerate(BIO))))
    command = [sys.executable, "-m", "lettucedetect", "redact", "--model", folder, "--format", "json"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        watchdog = threading.Timer(120, process.kill)
        watchdog.start()
        for text in ("a", "hi bob"):
            print(text, file=process.stdin, flush=True)
            assert [line["text"] for line in parse_lines(process.stdout.readline())] == [text]
        watchdog.cancel()
    assert process.returncode == 0
