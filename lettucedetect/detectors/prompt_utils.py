"""Write passages and a question into a prompt."""

import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from string import Template

from lettucedetect import checks, prompts
from lettucedetect.detectors.arguments import Context

Folder = str | os.PathLike[str] | None


class PromptUtils:
    @staticmethod
    def format_context(
        context: str | Iterable[str], question: str | None, lang: str, templates: Folder = None
    ) -> str:
        """The prompt that `predict` scores: the QA template, or the summary one if ``question`` is None."""
        return Formatter(lang, templates)([context] if isinstance(context, str) else list(context), question)


class Formatter:
    """Formats in one language, reading each template from its folder once, when it is needed."""

    def __init__(self, lang: str, templates: Folder = None) -> None:
        self._word = prompts.PASSAGE_WORDS[checks.one_of("lang", lang, prompts.PASSAGE_WORDS)]
        folder = prompts.FOLDER if templates is None else Path(templates)
        if not any(folder.glob(f"*_prompt_{lang}.txt")):
            raise FileNotFoundError(f"{folder} has no qa_prompt_{lang}.txt or summary_prompt_{lang}.txt")

        @cache
        def template(kind: str) -> Template:
            slot = "context" if kind == "qa" else "text"
            return prompts.read_template(folder / f"{kind}_prompt_{lang}.txt", slot)

        self._template = template

    def prompt(self, source: str | Context) -> str:
        return source if isinstance(source, str) else self(*source)

    def __call__(self, passages: list[str], question: str | None) -> str:
        text = "\n".join(f"{self._word} {number}: {passage}" for number, passage in enumerate(passages, 1))
        if question is None:
            return self._template("summary").safe_substitute(text=text)
        return self._template("qa").safe_substitute(
            question=question, num_passages=len(passages), context=text
        )
