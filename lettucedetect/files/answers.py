"""A file of answers, and each row of it as something to score."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from lettucedetect import checks
from lettucedetect.exports import last_of, messages_in
from lettucedetect.files.columns import Roles, has_content, is_empty, value_of
from lettucedetect.files.gold import Gold, read_gold
from lettucedetect.files.read import read_records
from lettucedetect.files.sheets import Record, Unreadable, listed_in
from lettucedetect.files.streams import Source, is_stream, name_of
from lettucedetect.inputs import Example, context_example, prompt_example
from lettucedetect.schema import Json

_UNSCORED = ("labels", "granularity", "group")
_SAMPLED = 100  # JSON rows need not all have the same keys.


@dataclass(frozen=True)
class Item:
    """A row's values by role, or why the row could not be read."""

    row: int
    values: Json
    error: str | None = None

    @property
    def id(self) -> object:
        return None if is_empty(value := self.values.get("id")) else value

    @property
    def name(self) -> str:
        return f"row {self.row}" + ("" if self.id is None else f" ({self.id})")

    @property
    def given_group(self) -> str | None:
        return None if is_empty(value := self.values.get("group")) else str(value)

    @property
    def group(self) -> str:
        return self.given_group or "(none)"

    @property
    def answer(self) -> str | None:
        found = last_of("assistant", self._spoken("answer"))
        return found if isinstance(found, str) else None

    def example(self, max_chars: int) -> Example:
        """Raises TypeError or ValueError for a row that can't be scored."""
        self._check("prompt", "context", "question", "answer")
        if "prompt" in self.values:
            return prompt_example(self._spoken("prompt"), self._spoken("answer"), max_chars)
        if is_empty(context := self.values["context"]) and not isinstance(context, str):
            raise ValueError("its context is missing or null; write [] for an answer that had no passages")
        question = self._spoken("question") if has_content(self.values.get("question")) else None
        return context_example(listed_in(context), self._spoken("answer"), question, max_chars)

    def gold(self) -> Gold:
        """Raises TypeError or ValueError for a row without usable labels."""
        self._check("answer", "labels")
        if is_empty(labels := self.values.get("labels")):
            raise ValueError("it has no labels; write [] for an answer with no hallucination")
        answer = checks.text("the answer", last_of("assistant", self._spoken("answer")))
        return read_gold(labels, answer, str(self.values.get("granularity")).strip().casefold() == "answer")

    def _spoken(self, role: str) -> object:
        """The value, or the messages that its cell spells."""
        listed = listed_in(value := self.values.get(role))
        return listed if messages_in(listed) else value

    def _check(self, *roles: str) -> None:
        for cause in (
            self.error,
            *(own for own in map(self.values.get, roles) if isinstance(own, Unreadable)),
        ):
            if cause:
                raise ValueError(str(cause))


class AnswerFile:
    """Finds the columns on opening, and then yields `Item`s.

    Args:
        source: A file, a folder, a Hub data set's name, or "-".
        columns: Column names by role, in place of the usual ones.
        split: Which split of a data set, or which sheet of a workbook.
        encoding: Of a text file; by default it is worked out.
        needs: The roles that must be there; "source" is a prompt or a context.
    """

    def __init__(
        self,
        source: Source,
        columns: Mapping[str, str | None] | None = None,
        split: str | None = None,
        encoding: str | None = None,
        needs: Sequence[str] = ("source",),
    ) -> None:
        self.source, self._split, self._encoding = source, split, encoding
        self.name = name_of(source)
        self._roles = Roles(columns, self.name)
        records = self._read()
        sample = list(islice(records, _SAMPLED))
        self._once = chain(sample, records) if is_stream(source) else None
        if not any(isinstance(record, dict) for record in sample):
            cause = f": {sample[0]}" if sample else f" in the split {split!r}" if split else ""
            raise ValueError(f"{self.name} has no rows that can be read{cause}")
        names = list(dict.fromkeys(name for record in sample if isinstance(record, dict) for name in record))

        def is_filled(name: str) -> bool:
            rest = () if self._once or len(sample) < _SAMPLED else self._read()
            return any(
                isinstance(row, dict) and has_content(value_of(row, name)) for row in chain(sample, rest)
            )

        self.columns = self._roles.choose(names, needs, is_filled)

    def __iter__(self) -> Iterator[Item]:
        for row, record in enumerate(self._once or self._read()):
            if isinstance(record, dict):
                yield Item(row, {role: value_of(record, name) for role, name in self.columns.items()})
            else:
                yield Item(row, {}, str(record))

    def survey(self) -> Json:
        """The number of rows and a digest of all that decides their results; None for a stream."""
        used = {role: name for role, name in self.columns.items() if role not in _UNSCORED}
        if self._once:
            return {"name": self.name, "columns": used, "rows": None, "sha256": None}
        digest, rows = hashlib.sha256(), 0
        for item in self:
            rows += 1
            for value in (item.error, *map(item.values.get, used)):
                digest.update(
                    (value if isinstance(value, str) else repr(value)).encode(errors="surrogatepass")
                    + b"\xff"
                )
        given = {name: own for name, own in (("split", self._split), ("encoding", self._encoding)) if own}
        return {"name": self.name, "columns": used, "rows": rows, "sha256": digest.hexdigest(), **given}

    def _read(self) -> Iterator[Record]:
        try:
            yield from read_records(self.source, self._roles.is_header, self._split, self._encoding)
        except Exception as error:  # Each format's library has errors of its own for a damaged file.
            kind = type(error) if isinstance(error, FileNotFoundError | PermissionError) else ValueError
            raise kind(f"cannot read {self.name}: {error}") from error
