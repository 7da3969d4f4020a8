"""Check what a caller or a file gives, and turn it into examples, the same way for every detector."""

from collections.abc import Iterable
from typing import NamedTuple

from lettucedetect import checks
from lettucedetect.exports import last_of, messages_in, text_in

Passages = str | Iterable[object]  # Strings, or objects with text, content or page_content.
Questions = Iterable[str | None] | None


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


def prompt_examples(prompts: object, answers: object, max_chars: int) -> list[Example]:
    rows = enumerate(_zip(prompts=prompts, answers=answers))
    return [prompt_example(prompt, answer, max_chars, f"row {row}: ") for row, (prompt, answer) in rows]


def context_examples(contexts: object, answers: object, questions: object, max_chars: int) -> list[Example]:
    rows = _zip(contexts=contexts, answers=answers, **({} if questions is None else {"questions": questions}))
    return [
        context_example(context, answer, asked[0] if asked else None, max_chars, f"row {row}: ")
        for row, (context, answer, *asked) in enumerate(rows)
    ]


def prompt_example(prompt: object, answer: object, max_chars: int, where: str = "") -> Example:
    if messages := messages_in(prompt):
        prompt = "\n\n".join(text for _, text in messages)
    source = checks.text(f"{where}the prompt", prompt, max_chars)
    return Example(source, checks.text(f"{where}the answer", last_of("assistant", answer), max_chars))


def context_example(
    context: object, answer: object, asked: object, max_chars: int, where: str = ""
) -> Example:
    given = [context] if text_in(context) is not None else checks.ordered(f"{where}the context", context)
    texts = (passage if (text := text_in(passage)) is None else text for passage in given)
    passages = [checks.text(f"{where}passage {n}", text, max_chars) for n, text in enumerate(texts, 1)]
    checks.text(f"{where}the context", "".join(passages), max_chars)
    is_absent = asked is None or (isinstance(asked, float) and asked != asked)  # NaN is pandas' empty cell.
    question = None if is_absent else checks.text(f"{where}the question", last_of("user", asked), max_chars)
    return Example(
        Context(passages, question),
        checks.text(f"{where}the answer", last_of("assistant", answer), max_chars),
    )


def _zip(**columns: object) -> list[tuple[object, ...]]:
    lists = {name: list(checks.ordered(name, values)) for name, values in columns.items()}
    if len({len(values) for values in lists.values()}) > 1:
        counts = " and ".join(f"{len(values)} {name}" for name, values in lists.items())
        raise ValueError(f"{' and '.join(lists)} must have the same length, got {counts}")
    return list(zip(*lists.values(), strict=True))
