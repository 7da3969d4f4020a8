"""Work out which column holds what."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice

from lettucedetect import checks
from lettucedetect.files.sheets import listed_in
from lettucedetect.wording import option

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


class Roles:
    """Matches a table's columns to the roles that they play.

    Args:
        given: Column names by role, in place of the usual ones.
        name: The table's name, for errors.
    """

    def __init__(self, given: Mapping[str, str | None] | None, name: str) -> None:
        self._name = name
        self._given = {
            checks.one_of("a column's role", role, NAMES): column
            for role, column in (given or {}).items()
            if column
        }

    def has(self, role: str, names: Iterable[str]) -> bool:
        """Say whether one of these columns can play the role."""
        return bool(self._matches(role, list(names)))

    def reads(self, name: str) -> bool:
        """Say whether a column can play a role, or holds a conversation."""
        return name in ("messages", "system") or any(self.has(role, [name]) for role in NAMES)

    def is_header(self, cells: Sequence[str]) -> bool:
        """Say whether these cells name an answer column and one of another role."""
        roles = {role for role in NAMES if self.has(role, cells)}
        return "answer" in roles and len(roles) > 1

    def choose(
        self, names: list[str], needs: Sequence[str], is_filled: Callable[[str], bool]
    ) -> dict[str, str]:
        """Return the column for each role. One that is empty throughout loses to any other.

        Args:
            names: The table's columns.
            needs: The roles that must be there besides the answer. "source" is a prompt or a context.
            is_filled: Says whether any row has something in a column.
        """
        candidates = {
            role: _prefer_filled(role, columns, is_filled)
            for role in NAMES
            if (columns := self._matches(role, names))
        }
        names_prompt = "prompt" in self._given
        has_both = "prompt" in candidates and "context" in candidates
        if has_both and not names_prompt and not is_filled(candidates["prompt"][0]):
            del candidates["prompt"]
        names_context = "context" in self._given or "question" in self._given
        uses_prompt = "prompt" in candidates and (names_prompt or not names_context)

        source = "prompt" if uses_prompt else "context"
        for role in (*self._given, "answer", *needs):
            if (source if role == "source" else role) not in candidates:
                raise ValueError(self._missing(role, names))

        unused = ("context", "question") if uses_prompt else ("prompt",)
        return {role: self._only(role, columns) for role, columns in candidates.items() if role not in unused}

    def _matches(self, role: str, names: Sequence[str]) -> list[str]:
        given = self._given.get(role)
        wanted = [given] if given else NAMES[role]
        matches = [name for usual in wanted for name in names if key_of(name) == key_of(usual)]
        # An exact name settles it, unless the header repeats it: a repeat is read with a space after it.
        return [given] if given in matches and f"{given} " not in matches else matches

    def _missing(self, role: str, names: list[str]) -> str:
        if role in self._given:
            wanted = repr(self._given[role])
        else:
            wanted = "prompt or context" if role == "source" else role
        listed = ", ".join(names[:30])[:600]
        return f"{self._name} has no {wanted} column. It has: {listed}. Name one with {_option(role)}"

    def _only(self, role: str, columns: list[str]) -> str:
        """Return the best column, unless the choice is the user's to make."""
        best, *others = columns
        # Of two answer columns, one is often the reference answer.
        if others and (role == "answer" or key_of(others[0]) == key_of(best)):
            raise ValueError(
                f"{self._name} has two columns that could be the {role}, "
                f"{best!r} and {others[0].strip()!r}; rename one, or choose with {_option(role)}"
            )
        return best


def _prefer_filled(role: str, columns: list[str], is_filled: Callable[[str], bool]) -> list[str]:
    """Keep the first filled column, and for the answer all of them. If none is filled, keep them all."""
    if len(columns) == 1:
        return columns
    filled = islice(filter(is_filled, columns), None if role == "answer" else 1)
    keys = {key_of(name) for name in filled}
    return [name for name in columns if key_of(name) in keys] or columns


def _option(role: str) -> str:
    if role == "source":
        return f"{_option('prompt')} or {_option('context')}"
    if role == "group":
        return option("group_by=...")
    return option(f'columns={{"{role}": ...}}', f"--{role}-column")


def is_empty(value: object) -> bool:
    """Say whether a cell is None, NaN or blank."""
    return value is None or value != value or (isinstance(value, str) and not value.strip())


def has_content(value: object) -> bool:
    """Say whether a cell, or any item of the list in it, is not empty."""
    value = listed_in(value)
    return not all(map(is_empty, value if isinstance(value, list) else [value]))


def key_of(name: str) -> str:
    """Return a column's name without its case and its kind of separators."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def value_of(record: Mapping[str, object], name: str) -> object:
    """Return a row's value in a column, whose name this row may spell in another case."""
    if name in record:
        return record[name]
    return next((value for key, value in record.items() if key_of(key) == key_of(name)), None)
