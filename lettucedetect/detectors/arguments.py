"""Check a call's arguments and turn them into examples, the same way for every detector."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from lettucedetect import checks
from lettucedetect.schema import RowWarning


class Context(NamedTuple):
    """Passages, and the question if there is one, that a template makes into a prompt."""

    passages: list[str]
    question: str | None


class Example(NamedTuple):
    """An answer and what it is checked against: a finished prompt or a context."""

    source: str | Context
    answer: str

    @property
    def evidence(self) -> str:
        """The source with no template around it."""
        return self.source if isinstance(self.source, str) else "\n".join(self.source.passages)


def check_options(output_format: Any, min_confidence: Any, batch_size: Any) -> None:
    checks.one_of("output_format", output_format, ("tokens", "spans"))
    checks.probability("min_confidence", min_confidence)
    if batch_size is not None:
        checks.positive_int("batch_size", batch_size)


def prompt_examples(prompts: Any, answers: Any, max_chars: int) -> list[Example]:
    rows = enumerate(_zip(prompts=prompts, answers=answers))
    return [prompt_example(prompt, answer, max_chars, f"row {row}: ") for row, (prompt, answer) in rows]


def context_examples(contexts: Any, answers: Any, questions: Any, max_chars: int) -> list[Example]:
    if questions is None:
        rows = [(*row, None) for row in _zip(contexts=contexts, answers=answers)]
    else:
        rows = _zip(contexts=contexts, answers=answers, questions=questions)
    return [
        context_example(context, answer, question, max_chars, f"row {row}: ")
        for row, (context, answer, question) in enumerate(rows)
    ]


def prompt_example(prompt: Any, answer: Any, max_chars: int, where: str = "") -> Example:
    return Example(
        checks.text(f"{where}the prompt", prompt, max_chars),
        checks.text(f"{where}the answer", answer, max_chars),
    )


def context_example(context: Any, answer: Any, question: Any, max_chars: int, where: str = "") -> Example:
    given = [context] if isinstance(context, str) else checks.ordered(f"{where}the context", context)
    passages = [checks.text(f"{where}passage {n}", text, max_chars) for n, text in enumerate(given, 1)]
    checks.text(f"{where}the context", "".join(passages), max_chars)
    if question is None or (isinstance(question, float) and question != question):  # pandas' empty cell
        question = None
    else:
        checks.text(f"{where}the question", question, max_chars)
    return Example(Context(passages, question), checks.text(f"{where}the answer", answer, max_chars))


def warn_without_evidence(examples: Sequence[Example]) -> None:
    rows = [
        row
        for row, (source, _) in enumerate(examples)
        if isinstance(source, Context) and not any(passage.strip() for passage in source.passages)
    ]
    if rows:
        checks.warn(RowWarning("the context is empty, so there is no evidence to check against", rows))


def _zip(**columns: Iterable[Any]) -> list[tuple[Any, ...]]:
    lists = {name: list(checks.ordered(name, values)) for name, values in columns.items()}
    if len({len(values) for values in lists.values()}) > 1:
        counts = " and ".join(f"{len(values)} {name}" for name, values in lists.items())
        raise ValueError(f"{' and '.join(lists)} must have the same length, got {counts}")
    return list(zip(*lists.values(), strict=True))
