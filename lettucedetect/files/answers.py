"""A file of answers, and each row of it as something to score."""

import hashlib
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any

from lettucedetect import checks
from lettucedetect.files.columns import Roles, has_content, is_empty, value_of
from lettucedetect.files.conversations import with_conversation, with_conversation_as_released
from lettucedetect.files.delimited import IsHeader
from lettucedetect.files.gold import Gold, JudgeFailed, read_gold
from lettucedetect.files.read import read_records
from lettucedetect.files.sheets import Record, Unreadable, listed_in
from lettucedetect.files.streams import Source, encoding_advice, is_stream, name_of
from lettucedetect.inputs import Context, Example, context_example, prompt_example
from lettucedetect.messages import answer_in, items_of, role_of

_UNSCORED = ("labels", "granularity", "group")
REVIEW_FORMAT = 1
_REVIEW_KEYS = {"review", "row", "labels", "granularity"}
_SAMPLED = 100  # JSON rows need not all have the same keys.

# It takes the source, the test of a header, the split and the encoding.
Reader = Callable[[Source, IsHeader, str | None, str | None], Iterator[Record]]


@dataclass(frozen=True)
class Item:
    """A row's values by role, or why the row could not be read.

    Attributes:
        values: Labels that come from another file are already a `Gold`, or the error that they gave.
        is_unlabelled: Such a file passes over this row, as when nobody reviewed it.
        reviewed_row: For a row of a review's file, its number in the file that was scored.
    """

    row: int
    values: dict[str, Any]
    error: str | None = None
    is_unlabelled: bool = False
    reviewed_row: int | None = None

    @property
    def id(self) -> object:
        value = self.values.get("id")
        return None if is_empty(value) else value

    @property
    def name(self) -> str:
        return f"row {self.row}" if self.id is None else f"row {self.row} ({self.id})"

    @property
    def given_group(self) -> str | None:
        value = self.values.get("group")
        return None if is_empty(value) else str(value)

    @property
    def group(self) -> str:
        return self.given_group or "(none)"

    @property
    def answer(self) -> str | None:
        """The answer's text, or None if the row has none."""
        try:
            answer = answer_in(self._spoken("answer"))
        except (TypeError, ValueError, RecursionError):
            return None
        return answer if isinstance(answer, str) else None

    @property
    def question(self) -> str | None:
        """The question as the model reads it, or None if the row has none or can't be read."""
        if "prompt" in self.values:
            return None
        question = self.values.get("question")
        if not self._has_messages("question"):
            return question if isinstance(question, str) and has_content(question) else None
        try:
            source = self.example(sys.maxsize).source
        except (KeyError, TypeError, ValueError):
            return None
        return source.question if isinstance(source, Context) else None

    @property
    def has_failed_judge(self) -> bool:
        """Whether the labels are a judge's results, in which this row has an error."""
        return isinstance(self.values.get("labels"), JudgeFailed)

    @property
    def has_empty_answer(self) -> bool:
        answer = self.answer
        return answer is not None and not answer.strip()

    @property
    def is_read_differently(self) -> bool:
        """Whether the model may now read this row otherwise than it did in version 0.3.0."""
        try:
            source = self.example(checks.MAX_CHARS).source
        except (TypeError, ValueError):
            return False
        if self._has_messages("prompt") or self._has_messages("question"):
            return True
        context = listed_in(self.values.get("context"))
        return isinstance(source, Context) and source.passages not in (context, [context])

    def example(self, max_chars: int) -> Example:
        """Return the row as a detector takes it, or raise TypeError or ValueError."""
        self._check("prompt", "context", "question", "answer")
        if "prompt" in self.values:
            return prompt_example(self._spoken("prompt"), self._spoken("answer"), max_chars)
        context = self.values["context"]
        if is_empty(context) and self._has_messages("question"):
            context = []
        elif is_empty(context) and not isinstance(context, str):
            raise ValueError("its context is missing or null; write [] for an answer that had no passages")
        question = self._spoken("question") if has_content(self.values.get("question")) else None
        return context_example(listed_in(context), self._spoken("answer"), question, max_chars)

    def gold(self) -> Gold:
        """Return the row's labels. A row without usable ones raises TypeError or ValueError."""
        labels = self.values.get("labels")
        if isinstance(labels, ValueError):
            raise labels
        self._check("answer", "labels")
        if isinstance(labels, Gold):
            return labels
        if is_empty(labels):
            raise ValueError("it has no labels; write [] for an answer with no hallucination")
        answer = checks.text("the answer", answer_in(self._spoken("answer")))
        is_whole = str(self.values.get("granularity")).strip().casefold() == "answer"
        return read_gold(labels, answer, is_whole)

    def _has_messages(self, role: str) -> bool:
        items = items_of(listed_in(self.values.get(role)))
        return bool(items) and all(map(role_of, items))

    def _spoken(self, role: str) -> object:
        """Return the value, or the messages that its cell spells."""
        value = self.values.get(role)
        return listed_in(value) if self._has_messages(role) else value

    def _check(self, *roles: str) -> None:
        """Raise if the row, or one of these cells of it, could not be read."""
        if self.error:
            raise ValueError(self.error)
        for value in map(self.values.get, roles):
            if isinstance(value, Unreadable) and value:
                raise ValueError(str(value))


def _as_reviewed(item: Item, record: Mapping[str, object]) -> Item:
    """Note which row a line of a review is about. Other files may have columns of these names too."""
    version, row = str(record["review"]), str(record["row"])
    if not (version.isdecimal() and row.isdecimal()):
        return item
    if int(version) > REVIEW_FORMAT:
        cause = f"it is a review of format {version}, which needs a newer lettucedetect"
        item = replace(item, values=item.values | {"labels": ValueError(cause)})
    return replace(item, reviewed_row=int(row))


class AnswerFile:
    """Finds the columns on opening, and then yields `Item`s.

    Args:
        source: A file, a folder, a Hub data set's name, or "-".
        columns: Column names by role, in place of the usual ones.
        split: Which split of a data set, or which sheet of a workbook.
        encoding: Of a text file; by default it is worked out.
        needs: The roles that must be there; "source" is a prompt or a context.
        as_released: Read conversations as version 0.3.0 did, to compare the digest of a stopped job.
        reader: Reads the records in place of today's reader, for the same purpose.
    """

    def __init__(
        self,
        source: Source,
        columns: Mapping[str, str | None] | None = None,
        split: str | None = None,
        encoding: str | None = None,
        needs: Sequence[str] = ("source",),
        as_released: bool = False,
        reader: Reader = read_records,
    ) -> None:
        self.source, self.split, self.encoding = source, split, encoding
        self.given_columns = columns
        self.name = name_of(source)
        self._reader = reader
        self._roles = Roles(columns, self.name)
        self._with_conversation = with_conversation_as_released if as_released else with_conversation
        records = self._read()
        sample = list(islice(records, _SAMPLED))
        self._once = chain(sample, records) if is_stream(source) else None
        if not any(isinstance(record, dict) for record in sample):
            problem = f"{self.name} has no rows that can be read"
            if sample:
                raise ValueError(f"{problem}: {sample[0]}")
            raise ValueError(f"{problem} in the split {split!r}" if split else problem)
        names = list(dict.fromkeys(name for record in sample if isinstance(record, dict) for name in record))

        def is_filled(name: str) -> bool:
            rest = () if self._once or len(sample) < _SAMPLED else self._read()
            rows = (record for record in chain(sample, rest) if isinstance(record, dict))
            return any(has_content(value_of(row, name)) for row in rows)

        self.columns = self._roles.choose(names, needs, is_filled)

    def __iter__(self) -> Iterator[Item]:
        return self._items()

    def _items(self) -> Iterator[Item]:
        for row, record in enumerate(self._once or self._read()):
            if isinstance(record, dict):
                item = Item(row, {role: value_of(record, name) for role, name in self.columns.items()})
                yield _as_reviewed(item, record) if record.keys() >= _REVIEW_KEYS else item
            else:
                yield Item(row, {}, str(record))

    def survey(self) -> dict[str, Any]:
        """Count the rows, and digest all that decides their results. For a stream, both are None."""
        used = {role: name for role, name in self.columns.items() if role not in _UNSCORED}
        if self._once:
            return {"name": self.name, "columns": used, "rows": None, "sha256": None}
        digest, rows = hashlib.sha256(), 0
        for item in self._items():
            rows += 1
            for text in self.scored_text(item):
                digest.update(text.encode(errors="surrogatepass") + b"\xff")
        options = {"split": self.split, "encoding": self.encoding}
        given = {name: value for name, value in options.items() if value}
        return {"name": self.name, "columns": used, "rows": rows, "sha256": digest.hexdigest(), **given}

    def scored_text(self, item: Item) -> list[str]:
        """All that decides the row's result, as text."""
        error = item.error
        if error and self._reader is read_records:  # Advice is spelt otherwise on the command line.
            error = error.replace(encoding_advice(), "name it with encoding=...")
        values = [error, *(item.values.get(role) for role in self.columns if role not in _UNSCORED)]
        return [value if isinstance(value, str) else repr(value) for value in values]

    def _read(self) -> Iterator[Record]:
        try:
            for record in self._reader(self.source, self._roles.is_header, self.split, self.encoding):
                yield self._with_conversation(record, self._roles)
        except Exception as error:  # Each format's library has errors of its own for a damaged file.
            kind = type(error) if isinstance(error, FileNotFoundError | PermissionError) else ValueError
            raise kind(f"cannot read {self.name}: {error}") from error
