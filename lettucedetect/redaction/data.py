"""Take dicts and lists apart into their texts, and build them again with the texts edited."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from numbers import Real
from typing import Any, Generic, Literal, NamedTuple, TypeVar, cast

from lettucedetect.files.leaves import Edit, edited, put_back, take_apart
from lettucedetect.redaction import chat
from lettucedetect.redaction.chat import Zone

T = TypeVar("T")

_MAX_DEPTH = 100
_IDENTIFIER = re.compile(r"[a-z_$@][\w$]*(?:[.-][\w$]+)*", re.ASCII)
_MAX_PLAIN_DIGITS = 6
_NAMING_KEYS = {"name", "key", "field", "setting", "parameter", "attribute"}

Builder = Callable[[Iterator[Sequence[Edit]]], Any]  # It takes the edits of its own items from an iterator.


class Item(NamedTuple):
    """One text of the data.

    Attributes:
        text: The text, with any JSON escapes decoded.
        keys: The keys that it stands under, outermost first.
        kind: Whether it is a value, a key, a number or the name of a message's speaker.
    """

    text: str
    keys: tuple[str, ...]
    kind: Literal["text", "key", "number", "speaker"]

    @property
    def needs_the_model(self) -> bool:
        """A field's name, a small number or a call's id gives a model nothing to judge by."""
        if self.kind == "key":
            return not _IDENTIFIER.fullmatch(self.text)
        if self.kind == "number":
            whole_part = self.text.lstrip("-").partition(".")[0]
            return len(whole_part) > _MAX_PLAIN_DIGITS
        return not chat.reads_as_protocol(self.text, self.keys)


class Data(Generic[T]):
    """The texts of dicts, lists, tuples, strings and numbers, but for what a chat API needs unchanged.

    Attributes:
        items: The texts, in order.
        attachments: How many values are files in base64, which are not among the items.
    """

    def __init__(self, value: T) -> None:
        self.items: list[Item] = []
        self.attachments = 0
        self._build = self._read(value, (), Zone.OPEN, depth=0)

    def with_edits(self, edits: Iterable[Sequence[Edit]]) -> T:
        """Build a copy of the value. ``edits`` has the edits of each item, in order."""
        return cast(T, self._build(iter(edits)))

    def _read(self, value: object, keys: tuple[str, ...], zone: Zone, depth: int) -> Builder:
        """Note a value's items, and return a function that builds the value again."""
        if depth > _MAX_DEPTH:
            raise ValueError(f"the data is nested more than {_MAX_DEPTH} deep, or holds itself")
        if value is None or isinstance(value, bool):
            return _unchanged(value)
        if isinstance(value, str):
            return self._read_string(value, keys)
        if isinstance(value, Real):
            return self._read_whole(value, Item(str(value), keys, "number"))
        if isinstance(value, Mapping):
            return self._read_mapping(value, keys, zone, depth)
        if isinstance(value, list | tuple):
            members = [self._read(member, keys, zone, depth + 1) for member in value]
            kind = list if isinstance(value, list) else tuple
            return lambda edits: kind(build(edits) for build in members)
        raise TypeError(
            f"the data holds a {type(value).__name__} at {path_of(keys)}, but only dicts, lists, strings and "
            "numbers can be read; convert it first, as with model_dump() or str()"
        )

    def _read_string(self, string: str, keys: tuple[str, ...]) -> Builder:
        leaves = take_apart(string, keys)
        self.items += [Item(leaf.text, leaf.names, leaf.kind) for leaf in leaves]
        return lambda edits: put_back(string, leaves, list(islice(edits, len(leaves))))

    def _read_whole(self, value: object, item: Item) -> Builder:
        """Note a value that is one item. It keeps its type unless it is edited."""
        self.items.append(item)

        def build(edits: Iterator[Sequence[Edit]]) -> object:
            changes = next(edits)
            if not changes:
                return value
            if item.kind == "speaker" and all(change.new.startswith("<") for change in changes):
                return edited(item.text, changes).strip("<>")
            return edited(item.text, changes)

        return build

    def _read_mapping(
        self, fields: Mapping[Any, Any], keys: tuple[str, ...], zone: Zone, depth: int
    ) -> Builder:
        pairs = []
        for key, value in fields.items():
            value_keys = keys if zone is Zone.SCHEMA else (*keys, str(key))
            if chat.must_stay(fields, key, zone):
                pairs.append((_unchanged(key), _unchanged(value)))
                continue
            build_key = self._read_key(key, keys)
            if chat.is_attachment(fields, key):
                self.attachments += 1
                build_value = _unchanged(value)
            elif chat.is_speaker(fields, key, zone):
                build_value = self._read_whole(value, Item(value, value_keys, "speaker"))
            else:
                build_value = self._read(value, value_keys, chat.zone_under(fields, key, zone), depth + 1)
            pairs.append((build_key, build_value))

        def build(edits: Iterator[Sequence[Edit]]) -> dict[Any, Any]:
            return _with_distinct_keys([(key(edits), value(edits)) for key, value in pairs])

        return build

    def _read_key(self, key: object, keys: tuple[str, ...]) -> Builder:
        if isinstance(key, str):
            return self._read_whole(key, Item(key, (), "key"))
        if key is None or isinstance(key, Real):
            return self._read_whole(key, Item(str(key), (), "number"))
        raise TypeError(f"the data has a {type(key).__name__} as a key at {path_of(keys)}; convert it first")


def with_paired_names(items: Iterable[Item]) -> Iterator[Item]:
    """Give a value the name beside it, as in ``{"name": "password", "value": ...}`` or in such columns."""
    name = None
    for item in items:
        innermost = item.keys[-1].strip().lower() if item.keys else ""
        if innermost in _NAMING_KEYS:
            name = item.text
        elif innermost == "value" and name:
            item = item._replace(keys=(*item.keys, name))
        yield item


def path_of(keys: Iterable[str]) -> str:
    """Say where a value lies, for a message. A key that may itself be personal data is left out."""
    shown = [key if re.fullmatch("[a-z_]{1,30}", key) else "*" for key in keys]
    return ".".join(shown) or "the top"


def _unchanged(value: object) -> Builder:
    return lambda edits: value


def _with_distinct_keys(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    """Make a dict in which no value is lost: keys that have become equal get a number."""
    fields: dict[Any, Any] = {}
    uses: dict[Any, int] = {}
    for key, value in pairs:
        distinct = key
        while distinct in fields:
            uses[key] = uses.get(key, 1) + 1
            distinct = f"{key} {uses[key]}"
        fields[distinct] = value
    return fields
