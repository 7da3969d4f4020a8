"""Write passages and a question into a prompt."""

import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from string import Template

from lettucedetect import checks, prompts
from lettucedetect.inputs import Context

Folder = str | os.PathLike[str] | None

_SLOTS = {"qa": "context", "summary": "text"}  # Where each kind of template takes the passages.


class PromptUtils:
    """Builds the prompts that the detectors score."""

    @staticmethod
    def format_context(
        context: str | Iterable[str], question: str | None, lang: str, templates: Folder = None
    ) -> str:
        """The prompt that `predict` scores: the QA template, or the summary one if ``question`` is None."""
        return Formatter(lang, templates)([context] if isinstance(context, str) else list(context), question)


class Formatter:
    """Formats in one language. A folder may hold just the one kind of template that is used.

    A model that ``reads_once`` gets no built-in template, since that puts the question before the passages.
    """

    def __init__(self, lang: str, templates: Folder = None, reads_once: bool = False) -> None:
        self.reads_once = reads_once
        self._is_bare = reads_once and templates is None
        _, self._word = prompts.LANGUAGES[checks.one_of("lang", lang, prompts.LANGUAGES)]
        self._lang, self._folder = lang, prompts.FOLDER if templates is None else Path(templates)
        self._templates = _built_in(lang) if templates is None else _read(self._folder, lang)

    def texts(self) -> dict[str, str]:
        return {kind: template.template for kind, template in self._templates.items()}

    def prompt(self, source: str | Context) -> str:
        """The first part of a row."""
        return source if isinstance(source, str) else self(source.passages, source.question)

    def question(self, source: str | Context) -> str:
        """The part between the passages and the answer. It is empty where the prompt holds the question."""
        if isinstance(source, str) or not self._is_bare or not source.question:
            return ""
        return f"\nquestion: {source.question}"

    def __call__(self, passages: list[str], question: str | None) -> str:
        text = "\n".join(f"{self._word} {number}: {passage}" for number, passage in enumerate(passages, 1))
        if self._is_bare:
            return text
        kind = "summary" if question is None else "qa"
        if kind not in self._templates:
            raise FileNotFoundError(f"there is no template {self._folder / _file(kind, self._lang)}")
        return self._templates[kind].safe_substitute(
            {_SLOTS[kind]: text}, question=question, num_passages=len(passages)
        )


def _file(kind: str, lang: str) -> str:
    return f"{kind}_prompt_{lang}.txt"


def _read(folder: Path, lang: str) -> dict[str, Template]:
    paths = {kind: folder / _file(kind, lang) for kind in _SLOTS}
    found = {kind: prompts.read_template(path, _SLOTS[kind]) for kind, path in paths.items() if path.exists()}
    if not found:
        raise FileNotFoundError(f"{folder} has no {' or '.join(path.name for path in paths.values())}")
    return found


@cache
def _built_in(lang: str) -> dict[str, Template]:
    return _read(prompts.FOLDER, lang)
