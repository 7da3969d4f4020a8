"""Numbered placeholders, and the values that they stand for. No message here shows a value."""

import json
import os
import threading
from collections import Counter
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypedDict, TypeVar, overload

from lettucedetect import checks
from lettucedetect.files.leaves import Edit, edited
from lettucedetect.files.outputs import appending_privately, replacing
from lettucedetect.redaction.data import Data
from lettucedetect.redaction.placeholders import EXACT, LITERAL, Spellings, name_of, spellings_of
from lettucedetect.redaction.restoring import Restorer
from lettucedetect.redaction.restoring import UnknownPlaceholderError as UnknownPlaceholderError
from lettucedetect.redaction.restoring import UnknownPlaceholderWarning as UnknownPlaceholderWarning
from lettucedetect.redaction.results import Place
from lettucedetect.redaction.values import KnownValues

FORMAT_VERSION = 1

# A vault can come from a server's client, and each name makes the patterns for altered placeholders longer.
_MAX_NAME_CHARS = 2000

T = TypeVar("T")


class _Stored(TypedDict):
    format: int
    values: dict[str, str]


class Vault:
    """Gives each value one placeholder, such as ``<PRIVATE_PERSON_2>``, and puts the values back.

    Pass it to `Redactor.redact` and the like, which then also mask the values that it already holds. Use one
    vault for each conversation. Threads can share one.

    Each spelling of a value gets its own placeholder, and no value appears in a ``repr`` or an error. If
    redactors with different labels of your own share a vault, each knows the altered placeholders of the
    other's labels only once the vault has used them.
    """

    def __init__(self) -> None:
        self._values: dict[str, str] = {}  # The value of each placeholder.
        self._placeholders: dict[str, str] = {}  # The placeholder of each value.
        self._counts = Counter[str]()
        self._names = frozenset[str]()
        self._known = KnownValues()
        self._unindexed: list[tuple[str, str]] = []  # Restoring needs no index, so it is built on demand.
        self._saved_to: Path | None = None
        self._unsaved: dict[str, str] = {}
        self._lock = threading.RLock()

    def __len__(self) -> int:
        return len(self._values)

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return f"<Vault of {len(self)} values>"

    def restore(self, text: str, *, strict: bool = False, warn: bool = True) -> str:
        """Replace this vault's placeholders with their values, even those that an LLM has altered.

        Without its brackets, a placeholder must be in capitals unless it starts with ``PRIVATE_``, since
        ``account_number_1`` is an everyday identifier.

        Args:
            text: The text. For a string that holds JSON, use `restore_data`, which escapes the values.
            strict: Raise `UnknownPlaceholderError` for a placeholder that this vault never gave.
            warn: Otherwise such a placeholder stays, and gives an `UnknownPlaceholderWarning`.
        """
        return edited(text, self.edits(text, strict=strict, warn=warn))

    def edits(self, text: str, *, strict: bool = False, warn: bool = True) -> list[Edit]:
        """List the replacements that `restore` makes in a text. The arguments are those of `restore`."""
        return self._restorer(strict, warn).edits(checks.text("the text", text))

    def restore_data(self, value: T, *, strict: bool = False, warn: bool = True) -> T:
        """Restore the texts of chat messages, or any dicts and lists, in a copy of the same shape.

        Args:
            value: Dicts, lists, tuples, strings and numbers. JSON inside a string stays valid, though its
                escapes may change. A number that was masked comes back as a string.
            strict: As for `restore`.
            warn: As for `restore`.
        """
        data = Data(value)
        restorer = self._restorer(strict, warn)
        return data.with_edits([restorer.edits(item.text) for item in data.items])

    @overload
    def restore_stream(
        self, deltas: AsyncIterable[str | None], *, strict: bool = False, warn: bool = True
    ) -> AsyncIterator[str]: ...

    @overload
    def restore_stream(
        self, deltas: Iterable[str | None], *, strict: bool = False, warn: bool = True
    ) -> Iterator[str]: ...

    def restore_stream(
        self,
        deltas: Iterable[str | None] | AsyncIterable[str | None],
        *,
        strict: bool = False,
        warn: bool = True,
    ) -> Iterator[str] | AsyncIterator[str]:
        """Restore a text as it arrives. Only what may still become a placeholder is held back.

        Args:
            deltas: The pieces of the text, from a plain or an async iterable. None counts as no text.
            strict: As for `restore`.
            warn: As for `restore`.

        Returns:
            An iterator of the same kind, whose pieces join to what `restore` gives for the whole text.
        """
        restorer = self._restorer(strict, warn)
        if isinstance(deltas, AsyncIterable):
            return restorer.stream_async(deltas)
        return restorer.stream(iter(deltas))

    def unknown_in(self, value: object) -> list[str]:
        """List the placeholders that this vault never gave, in a text or in whatever `restore_data` takes."""
        restorer = self._restorer(strict=False, warn=False)
        for item in Data(value).items:
            restorer.edits(item.text)
        return list(restorer.unknown)

    def to_dict(self) -> dict[str, Any]:
        """Return the vault as JSON can hold it, with its values in clear. `from_dict` reads that."""
        with self._lock:
            return {"format": FORMAT_VERSION, "values": dict(self._values)}

    @classmethod
    def from_dict(cls, record: Mapping[str, Any]) -> "Vault":
        """Make a vault from what `to_dict` gave. Anything else raises a ValueError."""
        stored = checks.shaped(record, _Stored, "the vault")
        if stored["format"] > FORMAT_VERSION:
            raise ValueError(f"the vault has format {stored['format']}, which needs a newer lettucedetect")
        return cls._holding(stored["values"], "this")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole vault to ``path``, in clear, as a file that only its owner can read."""
        with self._lock:
            with replacing(path, private=True) as file:
                file.write(json.dumps(self.to_dict(), indent=1).encode())
            _journal_of(path).unlink(missing_ok=True)
            self._saved_to, self._unsaved = Path(path), {}

    def save_new(self, path: str | os.PathLike[str]) -> None:
        """Save only the new values, to a journal beside ``path`` that `load` reads and `save` folds in."""
        with self._lock:
            if self._saved_to != Path(path):
                self.save(path)
            elif self._unsaved:
                with appending_privately(_journal_of(path)) as file:
                    file.write(json.dumps(self._unsaved).encode() + b"\n")
                self._unsaved = {}

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Vault":
        """Read the vault that was saved at ``path``. A file that is no vault raises a ValueError."""
        # The journal comes first, since a running job may fold it into the vault at any moment.
        journalled = _read_journal(_journal_of(path))
        values = checks.stored(Path(path), _Stored, FORMAT_VERSION)["values"]
        for placeholder, value in journalled.items():
            values.setdefault(placeholder, value)
        return cls._holding(values, str(path))

    @classmethod
    def _holding(cls, values: Mapping[str, str], source: str) -> "Vault":
        vault = cls()
        for placeholder, value in values.items():
            parts = EXACT.fullmatch(placeholder)
            if not parts:
                raise ValueError(f"{source} is no vault: one of its keys is no placeholder")
            vault._add(placeholder, parts["name"], int(parts["number"]), value)
        return vault

    def _add(self, placeholder: str, name: str, number: int, value: str) -> None:
        self._values[placeholder] = self._unsaved[placeholder] = value
        self._placeholders[value] = placeholder
        if name not in self._counts and sum(map(len, self._names)) < _MAX_NAME_CHARS:
            self._names |= {name}
        self._counts[name] = max(self._counts[name], number)
        if name != name_of(LITERAL):
            self._unindexed.append((value, name))

    def _restorer(self, strict: bool, warn: bool) -> Restorer:
        return Restorer(self._values, lambda: spellings_of(self._names), strict, warn)

    # The methods below are for the redactor.

    def _placeholder(self, name: str, value: str) -> str:
        """Return a value's placeholder. A new value gets the next number under ``name``."""
        with self._lock:
            if value not in self._placeholders:
                number = self._counts[name] + 1
                self._add(f"<{name}_{number}>", name, number, value)
            return self._placeholders[value]

    def _has_given(self, placeholder: str) -> bool:
        return placeholder in self._values

    def _spellings_with(self, names: frozenset[str]) -> Spellings:
        return spellings_of(self._names | names)

    def _places_in(self, text: str) -> list[Place]:
        """Find the vault's values in a text. Each place's label is the name in the value's placeholder."""
        with self._lock:
            for value, name in self._unindexed:
                self._known.add(value, name)
            self._unindexed.clear()
            return list(self._known.places_in(text))


def _journal_of(path: str | os.PathLike[str]) -> Path:
    return Path(f"{Path(path).resolve()}.journal")


def _read_journal(journal: Path) -> dict[str, str]:
    try:
        lines = journal.read_bytes().split(b"\n")
    except (FileNotFoundError, NotADirectoryError):
        return {}
    values: dict[str, str] = {}
    for line in lines[:-1]:  # A line with no end was cut short, so no output uses its placeholders.
        try:
            values |= checks.shaped(json.loads(line), dict[str, str], "a line")
        except ValueError:
            raise ValueError(f"cannot read {journal}: one of its lines is damaged") from None
    return values
