"""Check what a caller or a file gives, and turn it into examples, the same way for every detector."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from lettucedetect import checks
from lettucedetect.messages import (
    Message,
    answer_in,
    conversation_in,
    items_of,
    messages_in,
    read_message,
    role_of,
)
from lettucedetect.passages import is_one_passage, read_passage
from lettucedetect.schema import BadInput, InputError, InputTypeError

Passages = str | Iterable[object] | None  # Strings, objects that have a text, messages, or data.
Question = str | Sequence[object] | None  # A string, or the messages of the conversation so far.
Questions = Iterable[Question] | None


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
    """Make an example of each prompt and its answer. An error names its row."""
    return _examples(prompt_example, _rows(prompts=prompts, answers=answers), max_chars)


def context_examples(contexts: object, answers: object, questions: object, max_chars: int) -> list[Example]:
    """Make an example of each context, answer and question. An error names its row."""
    if questions is None:
        rows = [(*row, None) for row in _rows(contexts=contexts, answers=answers)]
    else:
        rows = _rows(contexts=contexts, answers=answers, questions=questions)
    return _examples(context_example, rows, max_chars)


def prompt_example(prompt: object, answer: object, max_chars: int) -> Example:
    """Make an example of a finished prompt, which is a string or a list of messages."""
    with _reading("prompt", "the prompt"):
        messages = messages_in(prompt)
    if messages:
        texts = [message.text for message in messages if message.role != "assistant" and message.text]
        prompt = "\n\n".join(read_passage(text, 0, 0) or "" for text in texts)
    return Example(checks.text("the prompt", prompt, max_chars, "prompt"), _answer(answer, max_chars))


def context_example(context: object, answer: object, question: object, max_chars: int) -> Example:
    """Make an example of passages and a question, which may be the conversation so far."""
    with _reading("question", "the question"):
        messages = conversation_in(question)
    if messages:
        return Example(_context_with(messages, context, "question", max_chars), _answer(answer, max_chars))
    passages, _ = _passages(context, max_chars)
    is_absent = question is None or (isinstance(question, float) and question != question)  # pandas' NaN.
    asked = None if is_absent else checks.text("the question", question, max_chars, "question")
    return Example(Context(passages, asked), _answer(answer, max_chars))


def conversation_example(messages: object, context: object, answer: object, max_chars: int) -> Example:
    """Make an example of a conversation.

    Args:
        messages: The conversation.
        context: Further passages, or None.
        answer: The answer to the conversation. With None, it is the assistant's last message.
        max_chars: The longest context, question or answer to accept.
    """
    if answer is None:
        messages, answer = split_conversation(messages)
    conversation = [] if messages == [] else _conversation(messages)
    return Example(_context_with(conversation, context, "messages", max_chars), _answer(answer, max_chars))


def split_conversation(messages: object) -> tuple[list[object], str]:
    """Return the messages before the assistant's last one, and the text of that one."""
    replies = [message for message in _conversation(messages) if message.role == "assistant"]
    if not replies:
        raise InputError("its messages have none from the assistant", field="messages")
    return items_of(messages)[: replies[-1].position], replies[-1].text


def _conversation(messages: object) -> list[Message]:
    with _reading("messages", "the messages"):
        conversation = messages_in(messages)
    if not conversation:
        cause = "the messages must be a list of chat messages, each with a known role and a content"
        raise InputTypeError(cause, field="messages")
    return conversation


def _context_with(messages: Sequence[Message], context: object, field: str, max_chars: int) -> Context:
    """Put system and tool messages after the passages, and the user's turns into the question.

    What the assistant said is left out, since an invention that it repeats would then count as supported.
    """
    passages, count = _passages([] if context is None else context, max_chars)
    sources = [message for message in messages if message.role == "source" and message.text.strip()]
    turns = [message for message in messages if message.role == "user" and message.text.strip()]
    if not sources and not any(passage.strip() for passage in passages):
        sources, turns = turns, []  # The sources can then only be in what the user wrote.
    for message in sources:
        text = checks.text(f"message {message.position + 1}", message.text, max_chars, field)
        passages.append(read_passage(text, count + message.position, len(passages)) or "")
    checks.text("the context", "".join(passages), max_chars, field)
    question = "\n".join(turn.text for turn in turns)
    return Context(passages, checks.text("the question", question, max_chars, field) or None)


def _passages(context: object, max_chars: int) -> tuple[list[str], int]:
    """Return the passages as the model reads them, and the number that the caller gave."""
    is_single = is_one_passage(context) or (role_of(context) and not isinstance(context, tuple))
    items = [context] if is_single else checks.ordered("the context", context, "context")
    passages: list[str] = []
    count = 0
    for count, item in enumerate(items, 1):
        name = f"passage {count}"
        if isinstance(item, str):
            checks.text(name, item, max_chars, "context")  # Before any work that grows with its length.
        with _reading("context", name):
            values = _evidence_in(item)
            texts = [read_passage(value, count - 1, len(passages) + at) for at, value in enumerate(values)]
        passages += [
            checks.text(name, item if text is None else text, max_chars, "context") for text in texts
        ]
    checks.text("the context", "".join(passages), max_chars, "context")
    return passages, count


def _evidence_in(item: object) -> list[object]:
    """A passage is itself. A message gives its texts, but for what the assistant said."""
    # {"type": "ai", "text": ...} is more likely an article on that subject than a message.
    if not role_of(item) or (isinstance(item, Mapping) and "text" in item and "role" not in item):
        return [item]
    return [text for role, text, _ in read_message(item, 0) if role != "assistant" and text.strip()]


def _answer(answer: object, max_chars: int) -> str:
    with _reading("answer", "the answer"):
        answer = answer_in(answer)
    return checks.text("the answer", answer, max_chars, "answer")


@contextmanager
def _reading(field: str, name: str) -> Iterator[None]:
    """Say where the data is that could not be written as JSON."""
    try:
        yield
    except TypeError as error:
        raise InputTypeError(f"{name} cannot be read: {error}", field=field) from None
    except ValueError as error:
        raise InputError(f"{name} cannot be read: {error}", field=field) from None
    except RecursionError:
        raise InputError(f"{name} cannot be read: it is nested too deeply", field=field) from None


def _examples(make: Callable[..., Example], rows: Sequence[tuple[object, ...]], limit: int) -> list[Example]:
    examples = []
    for row, values in enumerate(rows):
        try:
            examples.append(make(*values, limit))
        except BadInput as error:
            error.row = row
            raise
    return examples


def _rows(**columns: object) -> list[tuple[object, ...]]:
    lists = {name: list(checks.ordered(name, values)) for name, values in columns.items()}
    if len({len(values) for values in lists.values()}) > 1:
        counts = " and ".join(f"{len(values)} {name}" for name, values in lists.items())
        raise ValueError(f"{' and '.join(lists)} must have the same length, got {counts}")
    return list(zip(*lists.values(), strict=True))
