"""Passages and chat messages, as frameworks hold them: dicts, or objects with those attributes."""

from collections.abc import Mapping, Sequence

from lettucedetect.schema import Json

_TEXT_FIELDS = ("text", "content", "page_content")
_ROLES = {"user": "user", "human": "user", "assistant": "assistant", "ai": "assistant", "model": "assistant"}
_ROLES |= dict.fromkeys(("system", "developer", "tool", "function"), "other")


def text_in(value: object, depth: int = 0) -> str | None:
    """A string, or the text of a passage or message. None for anything else."""
    if isinstance(value, str):
        return value
    if hasattr(value, "shape"):  # A table or series can have a column of such a name.
        return None
    found = [_field(value, name) for name in _TEXT_FIELDS]
    texts = [own for own in found if isinstance(own, str)]
    for parts in (_items(own) for own in found if depth < 3):  # A message's content can be a list of parts.
        texts += ["\n".join(filter(None, (text_in(part, depth + 1) for part in parts)))] * bool(parts)
    return next((text for text in texts if text.strip()), texts[0] if texts else None)


def messages_in(value: object) -> list[tuple[str, str]] | None:
    """Each message's role (user, assistant or other) and text, if it is a list of messages."""
    found = [(_ROLES.get(str(_field(m, "role") or _field(m, "type")).lower()), m) for m in _items(value)]
    if not found or not all(role for role, _ in found):
        return None
    # A tool can answer with data in place of text.
    return [(str(role), text_in(m) or str(_field(m, "content") or "")) for role, m in found]


def last_of(role: str, value: object) -> object:
    """The text of the last message in that role, if ``value`` is one message or a list. Else ``value``."""
    messages = messages_in(value) or messages_in([value]) or []
    return next((text for own, text in reversed(messages) if own == role), value)


def conversation_row(messages: Sequence[tuple[str, str]]) -> Json:
    """The last assistant message, the question before it, and all other earlier messages as its passages."""
    answers = [at for at, (role, _) in enumerate(messages) if role == "assistant"]
    if not answers:
        raise ValueError("its messages have none from the assistant")
    earlier = list(messages[: answers[-1]])
    asked = max((at for at, (role, _) in enumerate(earlier) if role == "user"), default=None)
    question = None if asked is None else earlier.pop(asked)[1]
    passages = [text for _, text in earlier if text.strip()]
    if question and not passages:  # The sources are then inside the user's one message.
        passages, question = [question], None
    return {"context": passages, "question": question, "answer": messages[answers[-1]][1]}


def _field(value: object, name: str) -> object:
    return value.get(name) if isinstance(value, Mapping) else getattr(value, name, None)


def _items(value: object) -> list[object]:
    is_array = getattr(value, "ndim", 0) == 1  # As pandas gives a list in a cell.
    return list(value) if isinstance(value, list | tuple) or is_array else []  # type: ignore[call-overload]
