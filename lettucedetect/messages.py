"""Read chat messages as OpenAI, Anthropic and LangChain hold them: as dicts, or as objects."""

import json
from collections.abc import Iterator, Mapping
from datetime import date, time
from decimal import Decimal
from typing import Literal, NamedTuple
from uuid import UUID

Role = Literal["user", "assistant", "source"]

_ROLES: dict[str, Role] = {
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "ai": "assistant",
    "model": "assistant",
    "system": "source",
    "developer": "source",
    "tool": "source",
    "function": "source",
}
# The items of OpenAI's Responses API that have a type and no role.
_ITEMS: dict[str, Role] = {
    "function_call": "assistant",
    "custom_tool_call": "assistant",
    "reasoning": "assistant",
    "web_search_call": "assistant",
    "file_search_call": "assistant",
    "function_call_output": "source",
    "custom_tool_call_output": "source",
}
_CONTENT_FIELDS = ("content", "parts", "output", "text", "page_content")
_CALL_FIELDS = ("tool_calls", "function_call")

# The types of the parts that a message's content can be made of.
_TEXT_PARTS = ("text", "input_text", "output_text", "text-plain")
_SOURCE_PARTS = ("tool_result", "mcp_tool_result", "search_result", "document")
_MEDIA_PARTS = ("image", "image_url", "input_image", "audio", "input_audio", "file", "input_file")


class Message(NamedTuple):
    """Who said a text, and the position of its message in the conversation.

    System prompts, tools' replies and attached documents have the role "source".
    """

    role: Role
    text: str
    position: int


def messages_in(value: object) -> list[Message] | None:
    """Read a list of messages, or return None if the value is anything else.

    A message that carries tools' replies, as Anthropic's do, gives one more `Message` for each reply.
    """
    items = items_of(value)
    if not items or not all(map(role_of, items)):
        return None
    return [message for position, item in enumerate(items) for message in read_message(item, position)]


def conversation_in(value: object) -> list[Message] | None:
    """Read a list of messages or a single message, or return None if the value is neither."""
    return None if isinstance(value, str) else messages_in(value) or messages_in([value])


def answer_in(value: object) -> object:
    """Return the text of the assistant's last message. A value that has none is returned as it is."""
    replies = [message.text for message in conversation_in(value) or [] if message.role == "assistant"]
    return replies[-1] if replies else value


def role_of(value: object) -> Role | None:
    """Return a message's role, or None if the value is not a message."""
    if isinstance(value, str):
        return None
    message = _unwrapped(value)
    role, kind = field_of(message, "role"), field_of(message, "type")
    if role is None and isinstance(kind, str):
        if kind in _ITEMS and any(_has(message, name) for name in ("call_id", "summary", "status")):
            return _ITEMS[kind]
        if kind not in ("model", "developer"):  # No framework uses these as types, but records do.
            role = kind.removesuffix("MessageChunk")
    # A record such as {"name": "Ann", "role": "assistant"} says nothing, so it is not a message.
    if not isinstance(role, str) or not any(_has(message, name) for name in _CONTENT_FIELDS + _CALL_FIELDS):
        return None
    return _ROLES.get(role.lower())


def read_message(value: object, position: int) -> Iterator[Message]:
    """Yield the sources that a message carries, and then what the message itself says."""
    role, message = role_of(value) or "source", _unwrapped(value)
    contents = (field_of(message, name) for name in _CONTENT_FIELDS)
    content = next((content for content in contents if content is not None and not callable(content)), "")
    parts = items_of(content)
    if role == "source" or not parts:
        yield Message(role, _source_text(content), position)
        return
    for part in parts:
        if field_of(part, "type") in _SOURCE_PARTS or field_of(part, "function_response"):
            yield Message("source", _carried_text(part), position)
    yield Message(role, _spoken_text(parts), position)


def text_of(content: object) -> str | None:
    """Return a string as it is, or join a list of text parts. Return None for anything else."""
    if isinstance(content, str):
        return content
    parts = items_of(content)
    if not parts or not all(map(_is_part, parts)):
        return None
    texts = (_carried_text(part) if _is_source(part) else _part_text(part) for part in parts)
    return "\n".join(text for text in texts if text)


def as_json(value: object) -> str:
    """Write data as the models read it. A value that JSON cannot hold raises TypeError or ValueError."""
    try:
        return json.dumps(value, ensure_ascii=False, default=_plain_value)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def field_of(value: object, name: str) -> object:
    """Return a dict's item or an object's attribute, or None if there is none."""
    return value.get(name) if isinstance(value, Mapping) else getattr(value, name, None)


def items_of(value: object) -> list[object]:
    """Return the items of a list, a tuple or an array such as pandas holds in a cell, and else none."""
    if isinstance(value, list | tuple) or getattr(value, "ndim", 0) == 1:
        return list(value)  # type: ignore[call-overload]
    return []


def _has(value: object, name: str) -> bool:
    return name in value if isinstance(value, Mapping) else hasattr(value, name)


def _unwrapped(value: object) -> object:
    """LangChain also writes a message as a pair, or stores it under "data" or "kwargs"."""
    if isinstance(value, tuple) and len(value) == 2:
        return {"type": value[0], "content": value[1]}
    if isinstance(value, Mapping) and "content" not in value:
        for inner in (value.get("data"), value.get("kwargs")):
            if isinstance(inner, Mapping) and "content" in inner and "type" in inner and "type" in value:
                return inner
    return value


def _is_source(part: object) -> bool:
    return field_of(part, "type") in _SOURCE_PARTS


def _is_part(value: object) -> bool:
    """Tell a part of a message from a record, which has fields that would be lost with its text alone."""
    if isinstance(value, str) or (isinstance(value, Mapping) and value.keys() == {"text"}):
        return True
    kind = field_of(value, "type")
    if kind in _TEXT_PARTS:
        return isinstance(field_of(value, "text"), str)
    if kind in _SOURCE_PARTS:
        return _has(value, "content") or _has(value, "source")
    return kind in _MEDIA_PARTS and not field_of(value, "name") and not field_of(value, "title")


def _part_text(part: object) -> str:
    text = part if isinstance(part, str) else field_of(part, "text")
    return text if isinstance(text, str) else ""


def _spoken_text(parts: list[object]) -> str:
    """Join the text parts, and leave out thinking, tool calls and media."""
    texts = (_part_text(part) for part in parts if not _is_source(part) and not field_of(part, "thought"))
    return "\n".join(text for text in texts if text)


def _source_text(content: object) -> str:
    """A tool can answer with text, with parts or with data."""
    if content is None:
        return ""
    text = text_of(content)
    return as_json(content) if text is None else text


def _carried_text(part: object) -> str:
    """Read a tool's reply, a search result or a document that is one part of a message."""
    if reply := field_of(part, "function_response"):
        return _source_text(field_of(reply, "response"))
    source, content = field_of(part, "source"), field_of(part, "content")
    if content is None:
        is_text = field_of(source, "type") == "text"
        content = field_of(source, "data" if is_text else "content")
    labels = {"title": field_of(part, "title"), "source": source}
    lines = [f"{name}: {label}" for name, label in labels.items() if isinstance(label, str)]
    return "\n".join([*lines, _source_text(content)])


def _plain_value(value: object) -> object:
    """Convert what databases, numpy and pydantic put into records."""
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal | UUID):
        return str(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(type(value), "tolist"):
        return value.tolist()  # type: ignore[attr-defined]
    if hasattr(type(value), "model_dump"):
        return value.model_dump()  # type: ignore[attr-defined]
    raise TypeError(f"it holds a {type(value).__name__}, which JSON cannot hold")
