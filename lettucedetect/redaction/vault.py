"""Numbered placeholders, and the values that they stand for. Nothing here shows a value."""

import json
import os
import re
import threading
from collections import Counter
from pathlib import Path
from typing import TypedDict

from lettucedetect import checks
from lettucedetect.files.outputs import replacing
from lettucedetect.redaction.results import Place

FORMAT_VERSION = 1

_PLACEHOLDER = re.compile(r"<([A-Z0-9_]*)_([0-9]{1,18})>")


class _Stored(TypedDict):
    format: int
    values: dict[str, str]


class Vault:
    """Gives each value one placeholder, such as ``<PRIVATE_PERSON_2>``, and puts the values back.

    Pass it to `Redactor.redact` and the like. Threads can share one.
    """

    def __init__(self) -> None:
        self._values: dict[str, str] = {}
        self._placeholders: dict[str, str] = {}
        self._counts = Counter[str]()
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._values)

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return f"<Vault of {len(self)} values>"

    def restore(self, text: str) -> str:
        """Replace this vault's placeholders with their values. All else stays, unknown placeholders too."""
        return _PLACEHOLDER.sub(
            lambda found: self._values.get(found[0], found[0]), checks.text("the text", text)
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it whole, in clear, to a file that only its owner can read."""
        with self._lock, replacing(path, private=True) as file:
            file.write(json.dumps({"format": FORMAT_VERSION, "values": self._values}, indent=1).encode())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Vault":
        vault = cls()
        for placeholder, value in checks.stored(Path(path), _Stored, FORMAT_VERSION)["values"].items():
            if not (found := _PLACEHOLDER.fullmatch(placeholder)):
                raise ValueError(f"{path} is no vault: one of its keys is no placeholder")
            vault._values[placeholder], vault._placeholders[value] = value, placeholder
            vault._counts[found[1]] = max(vault._counts[found[1]], int(found[2]))
        return vault

    def _placeholder(self, name: str, value: str) -> str:
        with self._lock:
            if value not in self._placeholders:
                self._counts[name] += 1
                self._placeholders[value] = placeholder = f"<{name}_{self._counts[name]}>"
                self._values[placeholder] = value
            return self._placeholders[value]


def lookalikes(text: str) -> list[Place]:
    """Text that reads as a placeholder must be replaced too, or restoring would take it for one."""
    return [Place("literal", *found.span()) for found in _PLACEHOLDER.finditer(text)]
