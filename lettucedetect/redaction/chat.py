"""Tell the parts of a chat API's messages that make it work from those that hold what people said.

The shapes are those of OpenAI's, Anthropic's and Gemini's APIs, and of LangChain's messages as dicts.
"""

import re
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import Any

from lettucedetect.redaction.patterns import is_personal

_ROLE = re.compile("system|developer|user|assistant|tool|function|model|human|ai")
_PART_TYPE = re.compile(
    r"message|human|ai|system|tool|function|custom|text|refusal|reasoning|(redacted_)?thinking|base64"
    r"|(input|output)_(text|image|audio|file)|image(_url)?|document|file|\w*tool_(use|result|call)"
    r"|function_call(_output)?"
)
_CALL_KEY = re.compile("tools|tool_calls|tool_choice|functions?|function_?(call|response|declarations)", re.I)
_ID_KEY = re.compile(
    r"role|type|id|(tool_call|tool_use|call)_id|(media|mime)_type|status|signature|encrypted_content"
)
_PAYLOAD_KEY = re.compile("arguments|args|input|response|output|metadata")
_SCHEMA_KEY = re.compile("parameters|input_schema")
# An id has a letter in it, or is a small count. Any other value is treated as text, whatever its key.
_ID = re.compile(r"(?=[^A-Za-z]*[A-Za-z])[\w.:/+=-]+|\d{1,6}", re.ASCII)
_CALL_ID = re.compile(r"(?:call|toolu|fc|msg|chatcmpl)[_-][\w-]+", re.ASCII)
_DATA_URL = re.compile(r"data:(?:image|audio|video|application)/[\w.+-]+;base64,[A-Za-z\d+/]*=*")
_BASE64 = re.compile(r"[A-Za-z\d+/]{32,}=*")
_ATTACHMENT_KEYS = {"media_type", "mime_type", "mimeType", "format"}


class Zone(Enum):
    """Where a value lies, which decides how the keys of its dicts are read."""

    OPEN = auto()  # A dict here is a message, or part of one, only if it looks like it.
    CALL = auto()  # A dict here describes a tool or a call to one.
    PAYLOAD = auto()  # A tool's arguments or reply, where all is data.
    SCHEMA = auto()  # A tool's JSON schema, whose keys name values that are not there.


def is_protocol(fields: Mapping[Any, Any], zone: Zone) -> bool:
    """Whether a dict is a message, a part of one, a tool or a tool call."""
    if zone is Zone.OPEN:
        return _is(_ROLE, fields.get("role")) or _is(_PART_TYPE, fields.get("type"))
    return zone is Zone.CALL


def zone_under(fields: Mapping[Any, Any], key: object, zone: Zone) -> Zone:
    """Find the zone of the value that a dict holds under ``key``."""
    if zone in (Zone.PAYLOAD, Zone.SCHEMA):
        return zone
    if is_protocol(fields, zone):
        if _is(_PAYLOAD_KEY, key):
            return Zone.PAYLOAD
        if _is(_SCHEMA_KEY, key) and _is_schema(fields[key]):
            return Zone.SCHEMA
    return Zone.CALL if _is(_CALL_KEY, key) and _holds_calls(fields[key]) else Zone.OPEN


def must_stay(fields: Mapping[Any, Any], key: object, zone: Zone) -> bool:
    """Whether the value under ``key`` is a role, an id or a function's name, which the API needs as it is."""
    if not is_protocol(fields, zone) or not _is(_ID, fields[key]):
        return False
    if key == "name":
        return zone is Zone.CALL or _is_about_a_tool(fields)
    return _is(_ID_KEY, key) and not is_personal(fields[key])


def reads_as_protocol(text: str, keys: Sequence[str]) -> bool:
    """Whether a text is a role, an id or a function's name, where only the keys above it are known."""
    match keys:
        case [*_, "role"]:
            return _is(_ROLE, text)
        case [*_, "id" | "tool_call_id" | "tool_use_id" | "call_id"]:
            return _is(_CALL_ID, text)
        case [*_, "tools" | "tool_calls", "function", "name"] | [*_, "function_call", "name"]:
            return _is(_ID, text)
    return False


def is_speaker(fields: Mapping[Any, Any], key: object, zone: Zone) -> bool:
    """Whether the value under ``key`` is a speaker's name in the form that OpenAI's API allows."""
    return key == "name" and zone is Zone.OPEN and _is(_ROLE, fields.get("role")) and _is(_ID, fields[key])


def is_attachment(fields: Mapping[Any, Any], key: object) -> bool:
    """Whether the value under ``key`` is an image, a sound or a document in base64."""
    if key == "data" and not _ATTACHMENT_KEYS.isdisjoint(fields):
        return _is(_BASE64, fields[key])
    return _is(_DATA_URL, fields[key])


def _is_about_a_tool(fields: Mapping[Any, Any]) -> bool:
    kind = str(fields.get("role") or fields.get("type"))
    return "tool" in kind or "function" in kind


def _holds_calls(value: object) -> bool:
    """A key such as "function" also occurs in plain data, so the dicts under it must look like tools."""
    members = value if isinstance(value, list | tuple) else [value]
    signs = {"type", "function", "arguments", "args", "response", "description", "parameters", "input_schema"}
    return all(
        isinstance(member, Mapping) and (len(member) == 1 or not signs.isdisjoint(member))
        for member in members
    )


def _is_schema(value: object) -> bool:
    return isinstance(value, Mapping) and "properties" in value


def _is(pattern: re.Pattern[str], value: object) -> bool:
    return isinstance(value, str) and bool(pattern.fullmatch(value))
