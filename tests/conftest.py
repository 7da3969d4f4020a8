import json
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from hypothesis import settings

from lettucedetect import TransformerDetector
from lettucedetect.cli.main import main
from tests import fakes
from tests.browser import chromium, report, show  # noqa: F401
from tests.judge_server import JudgeServer

settings.register_profile("quick", max_examples=25, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    return fakes.save(tmp_path_factory.mktemp("tiny"), fakes.tiny_model())


@pytest.fixture(scope="session")
def detect():
    """Builds a detector around a spy or a tiny model."""

    def build(model, tokenizer=fakes.TOKENIZER, device="cpu", **options):
        return TransformerDetector(model=model, tokenizer=tokenizer, device=device, **options)

    return build


@pytest.fixture(scope="session")
def shared():
    """Finds reference data beside the checkout, and skips the test where there is none."""

    def find(name):
        path = SHARED / name
        if not path.exists():
            pytest.skip(f"needs {path}")
        if path.suffix == ".jsonl":
            return [json.loads(line) for line in path.read_bytes().splitlines()]
        return path

    return find


@pytest.fixture
def cpu_with(monkeypatch):
    """Makes the CPU report these features alone. Their kernels then run, emulated if need be."""
    return lambda *names: monkeypatch.setattr(
        torch.cpu, "get_capabilities", lambda: dict.fromkeys(names, True)
    )


@pytest.fixture
def server(monkeypatch, tmp_path):
    """A judge on loopback. Every default that could lead elsewhere points at it or at tmp_path."""
    with JudgeServer() as running:
        for name in ("OPENAI_API_BASE", "OPENAI_BASE_URL"):
            monkeypatch.setenv(name, running.url)
        for name in ("HOME", "XDG_CACHE_HOME"):
            monkeypatch.setenv(name, str(tmp_path / "home"))
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.delenv("OPENAI_API_KEY", raising=False)
        yield running


@pytest.fixture
def loaded(mocker):
    """Makes every model name load ``loaded.return_value``: at first, a spy that flags "red"."""
    mocker.patch("transformers.AutoTokenizer.from_pretrained", return_value=fakes.TOKENIZER)
    spy = fakes.flagging(red=0.9, green=0.4, bob=float("nan"))
    return mocker.patch("transformers.AutoModelForTokenClassification.from_pretrained", return_value=spy)


@pytest.fixture
def cli(capsys, loaded, tmp_path, monkeypatch):
    """Runs the command line in this process, in an empty folder, with the spy as its model."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_HUB_DISABLE_PROGRESS_BARS", "1")

    def run(*arguments):
        try:
            code = main(list(map(str, arguments)))
        except SystemExit as stop:
            code = stop.code
        out, err = capsys.readouterr()
        return SimpleNamespace(code=code, out=out, err=err)

    return run
