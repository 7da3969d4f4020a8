"""Turn a caller's passage into the text that a model reads, and lead evidence back to the caller's text."""

import dataclasses
import json
import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, time
from decimal import Decimal
from numbers import Real
from typing import NamedTuple

from lettucedetect.messages import as_json, field_of, items_of, text_of
from lettucedetect.schema import Evidence

_TEXT_FIELDS = ("text", "content", "page_content")
# Vectors, and what frameworks keep for their own use, say nothing about the passage.
_UNREAD_FIELD = re.compile(
    r"_.*|(?:.*_)?(?:embeddings?|vectors?)|id_|class_name|mimetype|(?:start|end)_char_idx"
    r"|(?:text|metadata)_(?:template|sep[ae]rator)|excluded_\w+_keys",
    re.IGNORECASE,
)
_UNREAD_TYPES = ("Document", "text")

_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_TOKENS = rf"(?:{_STRING}?|[\s,:{{}}\[\]\d.eE+-]|true|false|null|NaN|Infinity)*+"  # It may be cut short.
_JSON_OBJECT = re.compile(rf"\{{\s*+{_STRING}\s*+:{_TOKENS}")
_JSON_ARRAY_OR_STRING = re.compile(rf"\s*+(?:\[{_TOKENS}|{_STRING}\s*+)")
_ESCAPE = re.compile(r"\\u(?i:d[89ab][0-9a-f]{2})\\u(?i:d[c-f][0-9a-f]{2})|\\u[0-9a-fA-F]{4}|\\.")
_STAYS_ESCAPED = re.compile(r'["\\\x00-\x1f\ud800-\udfff]')


class _Piece(NamedTuple):
    """One of the caller's strings, and where a `Passage` holds it.

    Attributes:
        original: The string as the caller gave it.
        field: The field that it is the value of, or None for the passage's own text.
        start: Where it starts in the passage.
        end: Where it ends in the passage.
        escapes: The offset from ``start`` of each character that was decoded from an escape.
        extra: For each number of escapes, how many more characters the original spends on that many.
    """

    original: str
    field: str | None
    start: int
    end: int
    escapes: Sequence[int] = ()
    extra: Sequence[int] = (0,)

    def original_offset(self, offset: int) -> int:
        within = min(max(offset, self.start), self.end) - self.start
        return within + self.extra[bisect_left(self.escapes, within)]


class Passage(str):
    """The text that a model reads, where that differs from the caller's string or stands in another place.

    Attributes:
        number: The position, among the caller's passages and messages, of the one that this came from.
        pieces: The caller's strings that it is made of, in order.
    """

    number: int
    pieces: Sequence[_Piece]


def read_passage(value: object, number: int, position: int) -> str | None:
    """Return the text that a model reads for a passage, or None if the value cannot be a passage.

    Args:
        value: A string, a dict or an object that has a text, or a dict or a list of other data.
        number: The position of the passage among those that the caller gave.
        position: Its position among those that the model reads.
    """
    text = value if isinstance(value, str) else _text_field(value)
    fields = [] if text is None or isinstance(value, str) else list(_other_fields(value, text))
    if text is None:
        if not _is_data(value):
            return None
        text = as_json(value)

    heading, pieces = "", []
    for name, shown in fields:
        heading += f"{name}: "
        pieces.append(_Piece(shown, name, len(heading), len(heading) + len(shown)))
        heading += f"{shown}\n"
    decoded, escapes, extra = _decode(text)
    if not heading and not escapes and number == position and not isinstance(text, Passage):
        return text
    passage = Passage(heading + decoded)
    passage.number = number
    passage.pieces = [*pieces, _Piece(text, None, len(heading), len(passage), escapes, extra)]
    return passage


def trace_evidence(evidence: Evidence, passage: str) -> list[Evidence]:
    """Turn a stretch of the text that the model read into the stretches of the caller's strings."""
    if not isinstance(passage, Passage):
        return [evidence]
    traced = []
    for piece in passage.pieces:
        start, end = piece.original_offset(evidence["start"]), piece.original_offset(evidence["end"])
        if start < end:
            stretch = Evidence(passage=passage.number, start=start, end=end, text=piece.original[start:end])
            if piece.field is not None:
                stretch["field"] = piece.field
            traced.append(stretch)
    return traced


def is_one_passage(value: object) -> bool:
    """Tell a context that is a single passage from one that is a list of passages."""
    return isinstance(value, str | Mapping) or _is_pydantic(value) or _text_field(value) is not None


def _text_field(value: object) -> str | None:
    if hasattr(value, "shape"):  # A table or a series can have a column of such a name.
        return None
    texts = [text for name in _TEXT_FIELDS if (text := text_of(field_of(value, name))) is not None]
    return next((text for text in texts if text.strip()), texts[0] if texts else None)


def _is_data(value: object) -> bool:
    if isinstance(value, Mapping):
        # {"text": None} is a passage whose text is missing, which is a fault and not data.
        return not value or any(item is not None or name not in _TEXT_FIELDS for name, item in value.items())
    is_array = getattr(value, "ndim", 0) == 1 and not hasattr(value, "index")  # A series has an index.
    return isinstance(value, list | tuple) or is_array or _is_pydantic(value)


def _is_pydantic(value: object) -> bool:
    return hasattr(type(value), "model_dump")


def _other_fields(value: object, text: str) -> Iterator[tuple[str, str]]:
    """Yield the name and the text of each field that is read with the passage's text."""
    fields = _fields_of(value)
    metadata = field_of(value, "metadata")
    named = [*fields.items(), *(metadata.items() if isinstance(metadata, Mapping) else ())]
    for name, item in named:
        shown = _shown(item)
        is_bookkeeping = _UNREAD_FIELD.fullmatch(str(name)) or (name == "type" and shown in _UNREAD_TYPES)
        is_the_text = shown == text or (name in _TEXT_FIELDS and text_of(item) == text)
        if shown.strip() and not is_bookkeeping and not is_the_text:
            yield str(name), shown


def _fields_of(value: object) -> Mapping[str, object]:
    if isinstance(value, Mapping):
        return value
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    if isinstance(value, tuple):
        return dict(zip(getattr(value, "_fields", ()), value, strict=False))
    return getattr(value, "__dict__", {})


def _shown(value: object) -> str:
    """Spell a text, a number, a date, a truth value or a list of texts. Anything else is not read."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, Real | Decimal | date | time):
        return str(value) if value == value else ""  # NaN and NaT stand for empty cells.
    items = items_of(value)
    return ", ".join(map(str, items)) if all(isinstance(item, str) for item in items) else ""


def _decode(text: str) -> tuple[str, list[int], list[int]]:
    """Decode the ``\\u`` escapes of any JSON in a text. Return it with a `_Piece`'s escapes and extra."""
    kept, escapes, extra, copied = [], [], [0], 0
    for start, end in _json_in(text) if "\\u" in text else ():
        for escape in _ESCAPE.finditer(text, start, end):
            character = json.loads(f'"{escape[0]}"') if len(escape[0]) > 2 else ""
            if character and not _STAYS_ESCAPED.match(character):
                kept += [text[copied : escape.start()], character]
                escapes.append(escape.start() - extra[-1])
                extra.append(extra[-1] + len(escape[0]) - 1)
                copied = escape.end()
    return "".join([*kept, text[copied:]]), escapes, extra


def _json_in(text: str) -> list[tuple[int, int]]:
    """Find the JSON: an object anywhere, or an array or a string that is the whole text."""
    if _JSON_ARRAY_OR_STRING.fullmatch(text):
        return [(0, len(text))]
    return [match.span() for match in _JSON_OBJECT.finditer(text)]
