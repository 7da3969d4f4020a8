"""Training's output. Work in progress stays in a subfolder, so a stopped run never loads as a model."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lettucedetect import __version__
from lettucedetect.detectors import checkpoint
from lettucedetect.engine import adapters
from lettucedetect.files.outputs import lock
from lettucedetect.training.settings import Settings
from lettucedetect.wording import option

_CONFIGS = (adapters.CONFIG, "config.json")  # Either one makes a folder a model.


class ModelFolder:
    """Checks the folder on opening, and changes nothing in it until `start`."""

    def __init__(self, path: Path, resume: bool, overwrite: bool) -> None:
        self.path, self.work = path, path / "unfinished"
        self.draft, self._run = self.work / "model", self.work / "run.json"
        if resume and overwrite:
            raise ValueError("resume and overwrite exclude each other")
        if path.exists() and not path.is_dir():
            raise NotADirectoryError(f"{path} is a file; name a folder to write")
        self.record = checkpoint.read_record(path)
        is_stopped = self._run.exists()
        if not (self.record or is_stopped) and any(entry != self.work for entry in path.glob("*")):
            raise FileExistsError(f"{path} holds files that training did not write; name a new folder")
        if is_stopped and not (resume or overwrite):
            raise FileExistsError(
                f"{path} holds a stopped run; use {option('resume=True')} to finish it, "
                f"or {option('overwrite=True')}"
            )
        if self.record and not (resume or overwrite):
            raise FileExistsError(
                f"{path} holds a trained model; use {option('overwrite=True')} to replace it"
            )
        self.is_finished = bool(self.record) and resume and not is_stopped
        self.resumed: dict[str, Any] = {}  # The settings of the run that goes on.
        if resume and (is_stopped or self.record):
            saved = json.loads(self._run.read_bytes()) if is_stopped else self.record["run"]
            # What a run that doesn't say was made with.
            older = {"listings": saved["synthetic"] > 0, "contrasts": False, "weights": [1], "starter": True}
            self.resumed = older | {"read_once": False, "rules": False} | saved

    def carry_over(self, settings: Settings) -> None:
        """Give ``settings`` what the run that goes on was begun with, where a release has changed since."""
        if not self.resumed:
            return
        settings.listings = settings.listings or self.resumed["listings"]
        settings.contrasts = self.resumed["contrasts"]
        settings.starter = settings.starter and self.resumed["starter"]
        if settings.starter:
            settings.read_once = settings.read_once or self.resumed["read_once"]
            settings.rules = self.resumed["rules"]

    def check_same_run(self, run: dict[str, Any]) -> None:
        """Refuse to go on with other settings. The base is told by its digest, not by its name."""
        changed = [name for name in run if name != "starter" and self.resumed.get(name) != run[name]]
        if changed:
            raise ValueError(
                f"cannot resume {self.path}: {', '.join(changed)} changed since it was started; "
                f"use {option('overwrite=True')} to start again"
            )

    @contextmanager
    def start(self, run: dict[str, Any]) -> Iterator[None]:
        self.work.mkdir(parents=True, exist_ok=True)
        with lock(self.path, self.work / "lock"):
            if self.resumed:
                self.check_same_run(run)
            else:
                for stale in self.work.glob("checkpoint-*"):
                    shutil.rmtree(stale)
                (self.work / "next.json").write_text(json.dumps(run))
                (self.work / "next.json").replace(self._run)
            shutil.rmtree(self.draft, ignore_errors=True)
            yield
            self._run.unlink()
        shutil.rmtree(self.work)

    def describe(self, record: checkpoint.Record) -> None:
        """Give the draft its record. A whole checkpoint gets the same settings in its config."""
        version = checkpoint.FORMAT_VERSION if record.get("read_once") else 1
        _write_json(
            self.draft / checkpoint.RECORD, {"format": version, "lettucedetect": __version__, **record}
        )
        config = self.draft / "config.json"
        if config.exists():
            _write_json(config, json.loads(config.read_bytes()) | checkpoint.config_entries(record))

    def publish(self, record: checkpoint.Record) -> None:
        """Put the draft in the place of the last model. The folder is no model while that goes on."""
        written = {file.name for file in self.draft.iterdir()} - {checkpoint.RECORD}
        names = sorted(written, key=lambda name: (name in _CONFIGS, name))
        self.describe({**record, "files": names})
        for name in (*_CONFIGS, *self.record.get("files", ())):
            (self.path / Path(name).name).unlink(missing_ok=True)
        for name in names:  # safetensors makes its files private, whatever the umask.
            shutil.copymode(self.draft / checkpoint.RECORD, self.draft / name)
        for name in (checkpoint.RECORD, *names):
            (self.draft / name).replace(self.path / name)


def _write_json(path: Path, value: object) -> None:
    path.write_text(json.dumps(value, indent=2) + "\n")
