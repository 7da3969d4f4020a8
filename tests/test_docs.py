"""The code of the pages that walk through a task, run as it is written."""

import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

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


def test_the_nightly_evaluation(run):
    def without_scores(text):
        return re.sub(r"\d\.\d\d -> \d\.\d\d.*", "", text)

    printed = run("bash", "-ec", "".join(blocks("nightly.md", "sh")))
    assert without_scores(*blocks("nightly.md", "text")) in without_scores(printed)
    assert "use --threshold" in printed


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
