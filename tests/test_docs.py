"""The code of the pages that walk through a task, run as it is written."""

import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.fakes import parse_lines, write_rows

ROOT = Path(__file__).parents[1]

pytestmark = pytest.mark.real_model


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.M | re.S)


@pytest.fixture
def run(tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "no_proxy": "127.0.0.1", "LANGSMITH_TRACING": "false"}

    def output(*command):
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return output


def test_the_nightly_evaluation(run, tmp_path):
    """The review is written here as the report would save it. tests/test_whole_loop.py does that step."""
    wrong = {"returns-2": "5 weeks", "ferry-1": "restaurant", "ferry-2": "90", "backup-1": "Singapore"}
    review = []
    for number, row in enumerate(parse_lines((ROOT / "examples/answers_tonight.jsonl").read_text())):
        labels = [wrong[row["id"]]] if row["id"] in wrong else []
        review.append(row | {"review": 1, "row": number, "labels": labels, "granularity": "span"})
    write_rows(tmp_path / "review.jsonl", review)

    printed = run("bash", "-ec", "".join(blocks("nightly.md", "sh")))
    for part in "Paired by id: 6 answers", "precision 0.9", "Trained on", "Labelled: 6 answers":
        assert part in printed


def test_the_python_recipes(run, tmp_path):
    """Their own assertions run as pytest imports them."""
    for number, code in enumerate(blocks("recipes.md", "python")):
        (tmp_path / f"test_recipe_{number}.py").write_text(code)
    assert "1 passed" in run(sys.executable, "-m", "pytest", *map(str, tmp_path.glob("test_recipe_*.py")))


def test_the_curl_recipe(run):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (script,) = blocks("recipes.md", "sh")
    assert '"text": " 11"' in run("bash", "-ec", script.replace("8000", str(port)))
