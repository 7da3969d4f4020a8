"""The shapes of results, errors and warnings. This module uses only the standard library."""

from collections.abc import Iterable, Mapping
from typing import Any, NotRequired, TypedDict

_ROWS_NAMED = 50


class Token(TypedDict):
    """One scored token of an answer. ``pred`` is 1 where it is flagged."""

    token: str
    pred: int
    prob: float


class Span(TypedDict):
    """An unsupported stretch of an answer, with ``text == answer[start:end]``."""

    start: int
    end: int
    confidence: NotRequired[float]
    text: str
    reasoning: NotRequired[str]
    category: NotRequired[str]
    subcategory: NotRequired[str]
    rule: NotRequired[str]


class Evidence(TypedDict):
    """A sentence or field of a source, with ``text == passages[passage][start:end]``. A prompt is passage 0.

    For a passage that is an object, the offsets are into its text, or into the value that ``field`` names.
    """

    passage: int
    start: int
    end: int
    text: str
    field: NotRequired[str]


class Sentence(TypedDict):
    """A sentence, list item or table row of an answer. Its spans' offsets are into the whole answer."""

    start: int
    end: int
    text: str
    score: float
    flagged: bool
    spans: list[Span]
    evidence: list[Evidence]
    working: NotRequired[list[str]]


class Verdict(TypedDict):
    """An answer's spans, and a score from 0 to 1 that ranks it against other answers."""

    spans: list[Span]
    score: float


class Result(TypedDict):
    """One line of a job's results: a verdict, or an error."""

    row: int
    id: NotRequired[object]
    spans: NotRequired[list[Span]]
    score: NotRequired[float]
    hallucinated: NotRequired[bool | None]
    sentences: NotRequired[list[Sentence]]
    empty: NotRequired[bool]
    error: NotRequired[str]


def name_rows(rows: Iterable[int]) -> str:
    """Spell row numbers for a message: "row 3", "rows 0, 4"."""
    ordered = sorted(rows)
    named = ", ".join(map(str, ordered[:_ROWS_NAMED]))
    rest = f" and {len(ordered) - _ROWS_NAMED} more" if len(ordered) > _ROWS_NAMED else ""
    return f"rows {named}{rest}" if len(ordered) > 1 else f"row {named}"


class BadInput(Exception):
    """A text of a call cannot be checked. It is raised as an `InputError` or an `InputTypeError`.

    Attributes:
        cause: What is wrong, without the row.
        row: The row's position in the input, if the call has rows.
        field: "prompt", "context", "question", "answer", "messages" or "text", if one is at fault.
    """

    def __init__(self, cause: str, row: int | None = None, field: str | None = None) -> None:
        super().__init__(cause)
        self.cause, self.row, self.field = cause, row, field

    def __str__(self) -> str:
        return self.cause if self.row is None else f"row {self.row}: {self.cause}"


class InputError(BadInput, ValueError):
    """An input is past a limit, or lacks something that it needs."""


class InputTypeError(BadInput, TypeError):
    """An input is of a type that cannot be read as text."""


class PredictionError(RuntimeError):
    """Some rows of a call could not be scored. The work on the others is not lost.

    Attributes:
        failures: The cause for each failed row, by its position in the input.
        results: What the call would have returned, with None at the failed rows.
    """

    def __init__(self, failures: Mapping[int, str], results: Iterable[Any] = ()) -> None:
        self.failures = dict(sorted(failures.items()))
        self.results = [None if row in failures else result for row, result in enumerate(results)]
        first, cause = next(iter(self.failures.items()))
        others = f" ({name_rows(failures)} failed)" if len(failures) > 1 else ""
        super().__init__(f"row {first}: {cause}{others}")

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.failures, self.results)


class EndpointError(PredictionError):
    """So many requests failed in a row that the remaining ones were not sent."""


class RowWarning(UserWarning):
    """Some rows were scored in a way that the caller should know of.

    Attributes:
        cause: What happened.
        rows: The positions of those rows in the input.
    """

    def __init__(self, cause: str, rows: Iterable[int] = ()) -> None:
        self.cause, self.rows = cause, sorted(rows)
        super().__init__(f"{name_rows(self.rows)}: {cause}" if self.rows else cause)
