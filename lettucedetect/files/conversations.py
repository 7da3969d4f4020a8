"""Rows that hold a conversation under ``messages``."""

from collections.abc import Mapping
from typing import Any

from lettucedetect.files.columns import Roles
from lettucedetect.files.sheets import Record, listed_in
from lettucedetect.inputs import split_conversation
from lettucedetect.messages import field_of, items_of, messages_in

_RELEASED_ROLES = {"user": "user", "human": "user", "assistant": "assistant", "ai": "assistant"}
_RELEASED_ROLES |= {"model": "assistant"} | dict.fromkeys(
    ("system", "developer", "tool", "function"), "other"
)


def with_conversation(record: Record, roles: Roles) -> Record:
    """Fill the columns that a row lacks from its messages.

    The assistant's last message is the answer, and the messages before it stand in for the question.
    """
    if isinstance(record, ValueError):
        return record
    try:
        if not messages_in(value := listed_in(record.get("messages"))):
            return record
        messages, filled = items_of(value), dict[str, object]()
        if not roles.has("answer", record):
            messages, filled["answer"] = split_conversation(messages)
    except (TypeError, ValueError, RecursionError) as error:
        return ValueError(str(error))
    if record.get("system"):  # Anthropic's API keeps the system prompt beside the messages.
        messages = [{"role": "system", "content": listed_in(record["system"])}, *messages]
    if roles.has("question", record):
        passages = messages
    else:
        passages, filled["question"] = [], messages or None
    if not roles.has("context", record):
        filled["context"] = passages
    return filled | record


def with_conversation_as_released(record: Record, roles: Roles) -> Record:
    """Fill the columns as version 0.3.0 did, which a stopped job's digest of its input depends on.

    This reading must not change, and nothing is scored with it.
    """
    if isinstance(record, ValueError) or roles.is_header([*record, "context"]):
        return record
    messages = []
    for message in items_of(listed_in(record.get("messages"))):
        role = _RELEASED_ROLES.get(str(field_of(message, "role") or field_of(message, "type")).lower())
        if role is None:
            return record
        messages.append((role, _released_text(message) or str(field_of(message, "content") or "")))
    if not messages:
        return record
    replies = [at for at, (role, _) in enumerate(messages) if role == "assistant"]
    if not replies:
        return ValueError("its messages have none from the assistant")
    earlier = messages[: replies[-1]]
    turns = [at for at, (role, _) in enumerate(earlier) if role == "user"]
    question = earlier.pop(turns[-1])[1] if turns else None
    passages = [text for _, text in earlier if text.strip()]
    if question and not passages:
        passages, question = [question], None
    filled: dict[str, Any] = {"context": passages, "question": question, "answer": messages[replies[-1]][1]}
    return filled | record


def _released_text(value: object, depth: int = 0) -> str | None:
    if isinstance(value, str):
        return value
    if not isinstance(value, Mapping):
        return None
    fields = [value.get(name) for name in ("text", "content", "page_content")]
    texts = [field for field in fields if isinstance(field, str)]
    for parts in map(items_of, fields):
        if parts and depth < 3:
            texts.append("\n".join(filter(None, (_released_text(part, depth + 1) for part in parts))))
    return next((text for text in texts if text.strip()), texts[0] if texts else None)
