"""Work out which column holds what."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice

from lettucedetect import checks
from lettucedetect.files.sheets import listed_in
from lettucedetect.schema import Json

# Each role's usual names, best first: our own, RAGAS's and DeepEval's.
NAMES = {
    "prompt": ("prompt",),
    "context": ("retrieved_contexts", "retrieval_context", "contexts", "context"),
    "question": ("question", "user_input", "input"),
    "answer": ("answer", "response", "actual_output"),
    "id": ("id",),
    "labels": ("labels",),
    "granularity": ("granularity",),
    "group": (),
}
_WANTED = {"source": "prompt or context"}


class Roles:
    """``given`` has column names by role, in place of the usual ones. ``name`` is the table's, for errors."""

    def __init__(self, given: Mapping[str, str | None] | None, name: str) -> None:
        self._name = name
        self._given = {
            checks.one_of("a column's role", role, NAMES): column
            for role, column in (given or {}).items()
            if column
        }

    def is_header(self, cells: Sequence[str]) -> bool:
        found = {role for role in NAMES if self._matches(role, cells)}
        return "answer" in found and len(found) > 1

    def _matches(self, role: str, names: Iterable[str]) -> list[str]:
        given = self._given.get(role)
        matches = [
            name
            for wanted in ([given] if given else NAMES[role])
            for name in names
            if key_of(name) == key_of(wanted)
        ]
        return [given] if given in matches and f"{given} " not in matches else matches

    def choose(
        self, names: list[str], needs: Sequence[str], is_filled: Callable[[str], bool]
    ) -> dict[str, str]:
        """A column that is empty throughout loses to any other that could take its place."""
        matches = {role: found for role in NAMES if (found := self._matches(role, names))}
        for role, found in matches.items():
            if len(found) > 1:
                rivals = islice(filter(is_filled, found), None if role == "answer" else 1)
                filled = {key_of(name) for name in rivals}
                matches[role] = [name for name in found if key_of(name) in filled] or found
        if (
            {"prompt", "context"} <= matches.keys()
            and "prompt" not in self._given
            and not is_filled(matches["prompt"][0])
        ):
            del matches["prompt"]
        wants_context = {"context", "question"} & self._given.keys() and "prompt" not in self._given
        unused = ("context", "question") if "prompt" in matches and not wants_context else ("prompt",)
        for role in (*self._given, "answer", *needs):
            if not matches.keys() & ({"prompt", "context"} - {*unused} if role == "source" else {role}):
                wanted = repr(given) if (given := self._given.get(role)) else _WANTED.get(role, role)
                raise ValueError(
                    f"{self._name} has no {wanted} column. It has: {', '.join(names[:30])[:600]}. "
                    f"Name one with {_option(role)}"
                )
        chosen = {role: found for role, found in matches.items() if role not in unused}
        for role, (best, *others) in chosen.items():
            # Of two answer columns, one is often the reference answer.
            if others and (role == "answer" or key_of(others[0]) == key_of(best)):
                raise ValueError(
                    f"{self._name} has two columns that could be the {role}, "
                    f"{best!r} and {others[0].strip()!r}; rename one, or choose with {_option(role)}"
                )
        return {role: found[0] for role, found in chosen.items()}


def _option(role: str) -> str:
    if role == "source":
        return f"{_option('prompt')} or {_option('context')}"
    return "group_by=..." if role == "group" else f'columns={{"{role}": ...}}'


def is_empty(value: object) -> bool:
    return value is None or value != value or (isinstance(value, str) and not value.strip())


def has_content(value: object) -> bool:
    value = listed_in(value)
    return not all(map(is_empty, value if isinstance(value, list) else [value]))


def key_of(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def value_of(record: Json, name: str) -> object:
    if name in record:
        return record[name]
    return next((value for key, value in record.items() if key_of(key) == key_of(name)), None)
