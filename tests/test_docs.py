"""The manual's examples, run as they are written in an empty folder, and what its references must hold.

Nothing here depends on the starter's exact scores.
"""

import argparse
import json
import os
import re
import socket
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import lettucedetect
from lettucedetect.cli.main import COMMANDS
from tests.fakes import parse_lines

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S)


@pytest.fixture
def run(tmp_path):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {
        "PATH": path,
        "CLONE": str(ROOT),
        "no_proxy": "127.0.0.1",
        "LANGSMITH_TRACING": "false",
    }

    def output(*command):
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return output


def test_every_link_leads_to_a_file_of_the_repository():
    broken = [
        (page.name, link)
        for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
        for link in re.findall(r"\]\(([^:#()\s]+)[#)]", page.read_text(encoding="utf-8"))
        if not (page.parent / link).exists()
    ]
    assert broken == []


def test_the_reference_has_every_exported_name():
    pages = "".join(page.read_text() for page in ROOT.glob("docs/reference/*.md"))
    listed = set(re.findall(r"^::: lettucedetect\.(\w+)$", pages, re.M))
    assert listed == set(lettucedetect.__all__) - {"__version__"}


@pytest.mark.parametrize("command", [*COMMANDS, "single"])
def test_the_reference_has_every_command_and_each_flag_has_help(command):
    assert f"<!-- flags: {command} -->" in (ROOT / "docs/reference/commands.md").read_text()
    parser = argparse.ArgumentParser()
    import_module(f"lettucedetect.cli.{command}").add_arguments(parser)
    assert [flag.dest for flag in parser._actions if not flag.help] == []


@pytest.mark.real_model
def test_the_guide_to_scoring(run, tmp_path):
    printed = run("bash", "-ec", "".join(blocks("scoring-files.md", "sh")))
    right, wrong = parse_lines((tmp_path / "results.jsonl").read_text())
    assert right["score"] < wrong["score"]
    assert [sentence["text"] for sentence in wrong["sentences"]] == ["It opens at 11."]
    assert "Paired by id: 2 answers" in printed
    assert {path.name for path in tmp_path.glob("*.html")} == {"report.html", "changes.html"}


@pytest.mark.real_model
def test_the_guide_to_live_answers(run):
    (code,) = blocks("serving.md", "python")
    assert code.endswith(f"  # {run(sys.executable, '-c', code)}\n")


@pytest.mark.real_model
def test_the_guide_to_improving(run):
    """It uses a ready-made review. tests/test_whole_loop.py makes one in a browser."""
    printed = run("bash", "-ec", "".join(blocks("nightly.md", "sh")))
    for part in "precision 0.9", "Trained on", "Labelled: 6 answers":
        assert part in printed


@pytest.mark.real_model
def test_the_guide_to_redaction(run):
    (code,) = blocks("redaction.md", "python")
    assert run(sys.executable, "-c", code).splitlines() == [
        "I am <PRIVATE_PERSON_1>, and my card is <ACCOUNT_NUMBER_1>.",
        "Dear Alice Smith, your card is blocked.",
    ]


@pytest.mark.real_model
def test_the_examples_of_detection_and_the_rules(run):
    code = "".join(blocks("detection.md", "python") + blocks("sentences.md", "python"))
    spans, working = run(sys.executable, "-c", code + blocks("rules.md", "python")[0]).splitlines()
    assert "410" in spans
    assert working == "['$80 + $15 = $95']"


@pytest.mark.real_model
def test_the_python_recipes(run, tmp_path):
    """Their own assertions run as pytest imports them."""
    for number, code in enumerate(blocks("recipes.md", "python")):
        (tmp_path / f"test_recipe_{number}.py").write_text(code)
    assert "1 passed" in run(sys.executable, "-m", "pytest", *map(str, tmp_path.glob("test_recipe_*.py")))


@pytest.mark.real_model
def test_the_example_of_the_server(run):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (script,) = blocks("http.md", "sh")
    printed = run("bash", "-ec", script.replace("8000", str(port)))
    reply = json.loads(printed[printed.index("}") + 1 :])  # The reply of /health comes first.
    assert any("11" in span["text"] for span in reply["predictions"])
