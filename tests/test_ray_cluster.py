"""Ray for real, on one machine."""

import json
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from lettucedetect import TransformerDetector, score_file
from lettucedetect.cli.main import main
from tests import fakes, isolated

pytestmark = pytest.mark.cluster

ROWS = 1200


@pytest.fixture(autouse=True)
def _namespace():
    if not isolated.available():
        pytest.skip("needs unshare -rn")


@pytest.fixture(scope="module")
def job(checkpoint, tmp_path_factory):
    """An input with bad rows, and the local job's results for it."""
    folder = tmp_path_factory.mktemp("job")
    rows = [
        {"id": at, "prompt": fakes.words(300 + at % 90, at), "answer": fakes.words(6, -at), "labels": []}
        for at in range(ROWS)
    ]
    rows[3], rows[700]["answer"], rows[900]["id"] = "{torn", 7, "text"
    score_file(TransformerDetector(checkpoint), fakes.write_rows(folder / "in.jsonl", rows), folder / "out")
    return folder / "in.jsonl", fakes.parse_lines((folder / "out").read_text())


def assert_same(folder, expected):
    found = [row for part in sorted(folder.glob("*.jsonl")) for row in fakes.parse_lines(part.read_text())]
    assert [row["row"] for row in found] == list(range(ROWS))
    for ours, theirs in zip(found, expected, strict=True):
        assert list(ours) == list(theirs)
        assert ours.get("spans", []) == [pytest.approx(span, abs=1e-4) for span in theirs.get("spans", [])]
        assert ours | {"spans": 0} == pytest.approx(theirs | {"spans": 0}, abs=1e-4)


def busy_workers(process):
    found = []
    for child in psutil.Process(process.pid).children(recursive=True):
        with suppress(psutil.Error):
            found += [child] * ("_Worker)).submit" in " ".join(child.cmdline()))
    return found


def test_a_job_that_loses_a_worker_gives_each_row_once(job, checkpoint, tmp_path, capsys):
    source, expected = job
    folder, report = tmp_path / "parts", tmp_path / "report.html"
    arguments = ["score", source.name, "-o", folder, "--model", checkpoint, "--ray", "local", "--workers", 2]
    command = isolated.command("-m", "lettucedetect", *arguments)
    with subprocess.Popen(command, cwd=source.parent, stderr=subprocess.PIPE, text=True) as process:
        while not (list(folder.glob("*.jsonl")) and (workers := busy_workers(process))):
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.02)
        workers[0].kill()
        assert isolated.listening(process.pid) <= {"0100007F", "0000000000000000FFFF00000100007F"}
        assert isolated.attempts_to_leave(process.pid) == 0
        said = process.communicate(timeout=300)[1]
    assert process.returncode == 1, said
    assert "error: row 700 (700): the answer must be a string" in said
    assert_same(folder, expected)

    main(["evaluate", str(source), "--predictions", str(folder), "--report", str(report), "--json"])
    assert json.loads(capsys.readouterr().out).items() >= {"rows": ROWS - 2, "errors": 2}.items()
    assert f'"scored":{ROWS - 2}' in report.read_text()


def test_on_a_running_cluster(job, checkpoint, tmp_path):
    """The cases are in on_a_cluster.py, where they share one start of Ray."""
    tagger = fakes.save(tmp_path / "tagger", fakes.tiny_model(id2label=dict(enumerate(fakes.BIO))))
    command = isolated.command("-m", "tests.on_a_cluster", job[0], checkpoint, tagger, tmp_path / "parts")
    done = subprocess.run(
        command, cwd=Path(__file__).parents[1], capture_output=True, text=True, timeout=1200
    )
    assert done.returncode == 0, done.stderr
    assert_same(tmp_path / "parts", job[1])
