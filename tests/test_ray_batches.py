"""The parts of the Ray support that need no cluster."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from lettucedetect import RayDetector, RayRedactor
from lettucedetect.files import parts
from lettucedetect.files.answers import Item
from lettucedetect.jobs.scorer import batched_by_source
from tests import fakes

LIVE = {"tokenizer": fakes.TOKENIZER, "device": "cpu"}
RAY = ("--ray", "local", "--workers", "1")


@pytest.fixture
def detector():
    return RayDetector(model=fakes.flagging(red=0.9, bob=float("nan")), **LIVE)


def as_numpy(columns):
    return {name: np.array(values, object) for name, values in columns.items()}


@pytest.mark.parametrize("form", [pa.table, pd.DataFrame, as_numpy])
def test_every_batch_format_gives_the_same_rows(detector, form):
    batch = {"n": [1, 2, 3], "contexts": [["sky", "cafe"]] * 3, "response": ["it is red", None, "bob"]}
    flagged, missing, failed = detector(form(batch)).to_pylist()
    assert (flagged["n"], flagged["hallucinated"], flagged["error"]) == (1, True, None)
    assert fakes.places(flagged["spans"]) == [(6, 9)]
    for row, cause in (missing, "must be a string"), (failed, "NaN"):
        assert cause in row["error"]
        assert row["spans"] is row["score"] is row["hallucinated"] is None


def test_a_column_of_conversations_is_read_as_in_a_file(detector):
    chat = [{"role": "user", "content": "sky"}, {"role": "assistant", "content": "it is red"}]
    table = pa.table({"messages": [chat, chat[:1]]})
    flagged, unanswered = detector(table).to_pylist()
    assert fakes.places(flagged["spans"]) == [(6, 9)]
    assert unanswered["error"] == "its messages have none from the assistant"
    assert detector(table[1:]).to_pylist() == [unanswered]
    assert len(detector(table[:0])) == 0


def test_a_workers_chunk_keeps_neighbours_that_share_passages_together():
    items = [Item(row, {"context": [source]}) for row, source in enumerate("aaabcddddddddde")]
    chunks = list(batched_by_source(items, 2))
    assert [len(chunk) for chunk in chunks] == [3, 2, 8, 2]
    assert [item for chunk in chunks for item in chunk] == items


def test_the_schema_holds_with_no_spans_only_errors_or_no_rows(detector):
    redactor = RayRedactor(model=fakes.tagger({"red": "S-private_person"}), column="answer", **LIVE)
    table = pa.table({"prompt": ["sky"] * 3, "answer": ["red", "blue", None]})
    for work in detector, redactor:
        blocks = [table, table[:1], table[1:2], table[2:], table[:0]]
        assert len({work(block).schema for block in blocks}) == 1


def test_a_redacted_block_quotes_no_text_and_a_failure_is_null():
    tags = {"ada": "S-private_person", "bob": {"O": float("nan")}}
    redactor = RayRedactor(model=fakes.tagger(tags), prefix="pii_", **LIVE)
    rows = redactor(pa.table({"text": [None, "hi ada", "hi bob"]})).to_pylist()
    assert [row["pii_redacted_text"] for row in rows] == [None, "hi <PRIVATE_PERSON>", None]
    assert [bool(row["pii_error"]) for row in rows] == [True, False, True]
    assert not any(name in json.dumps(rows) for name in tags)


def test_a_column_is_never_replaced_unasked(detector):
    with pytest.raises(ValueError, match=r"already has a column 'score'.*prefix="):
        detector(pa.table({"prompt": ["sky"], "answer": ["red"], "score": [3]}))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("in.jsonl", "--workers", "2"), "need --ray"),
        (("in.jsonl", "-o", "out", "--ray", "local"), "needs --workers"),
        (("in.jsonl", *RAY), "-o FOLDER"),
        (("-", "-o", "out", *RAY), "not a pipe"),
        (("in.jsonl", "-o", "out", "--device", "cuda", *RAY), "--gpus-per-worker"),
    ],
)
def test_flags_that_cannot_work_are_usage_errors(cli, arguments, cause):
    done = cli("score", *arguments)
    assert done.code == 2
    assert cause in done.err


@pytest.mark.parametrize(
    ("module", "arguments", "extra"),
    [
        ("ray.data", ("score", "in.jsonl", "-o", "out", "--ray", "127.0.0.1:1", "--workers", "1"), "ray"),
        ("peft", ("train", "in.jsonl", "-o", "out"), "train"),
    ],
)
def test_a_missing_extra_names_its_install_command(cli, monkeypatch, module, arguments, extra):
    fakes.write_rows(Path("in.jsonl"), [{"prompt": "sky", "answer": "red", "labels": []}])
    monkeypatch.setitem(sys.modules, module, None)
    done = cli(*arguments)
    assert done.code == 1
    assert f'pip install ".[{extra}]"' in done.err


def test_a_folder_of_parts_resumes_and_guards_what_is_not_its_own(tmp_path):
    folder, run = tmp_path / "out", {"input": {"sha256": "a", "columns": {}}, "settings": {"threshold": 0.5}}
    with parts.open_output(folder, run, resume=True) as (save, kept):
        assert kept == 0
        save([{"row": 0, "spans": []}, {"row": 1, "error": "bad"}])
        save([{"row": 2, "spans": []}])
        with pytest.raises(OSError, match="another job"), parts.open_output(folder, run, resume=True):
            pass
    with parts.open_output(folder, run, resume=True) as (_, kept):
        assert kept == 3
    with parts.open_output(folder, run, resume=False):  # A job that fails before its first result.
        pass
    assert len(list(folder.glob("*.jsonl"))) == 2
    changed = run | {"settings": {"threshold": 0.6}}
    with (
        pytest.raises(ValueError, match="threshold changed"),
        parts.open_output(folder, changed, resume=True),
    ):
        pass
    Path(folder, "part-000000000000.jsonl").unlink()
    with pytest.raises(ValueError, match="row 2 where row 0"), parts.open_output(folder, run, resume=True):
        pass

    with pytest.raises(FileExistsError, match="resume=True"):
        parts.check_output(folder, "in.jsonl", replace=False)
    (folder / "mine.jsonl").write_text("")
    with pytest.raises(FileExistsError, match="not this job's results"):
        parts.check_output(folder, "in.jsonl", replace=True)
