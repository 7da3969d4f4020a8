"""The shapes of results, errors and warnings. This module uses only the standard library."""

from collections.abc import Iterable, Mapping
from typing import Any, NotRequired, TypedDict

_ROWS_NAMED = 50


class Token(TypedDict):
    """One token of an answer. The last one of a transformer's result is the closing separator.

    Attributes:
        token: Its text.
        pred: 1 if it is flagged, and otherwise 0.
        prob: The probability that it is unsupported.
    """

    token: str
    pred: int
    prob: float


class Span(TypedDict):
    """An unsupported stretch of an answer, with ``text == answer[start:end]``.

    An answer's spans are sorted, disjoint and made of whole characters.

    Attributes:
        start: The offset of its first character.
        end: The offset after its last character.
        confidence: Its highest token probability. A judge gives one only with ``include_reasoning``.
        text: Its text, with any leading space of its first token.
        reasoning: A judge's reason for it.
        category: Its type, if types were asked for.
        subcategory: Its finer type.
        rule: ``"citation"``, ``"literal"`` or ``"working"``, if a rule made it.
    """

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

    For a dict or list, they are into its JSON. Escapes stay as they were. ``passage`` counts from 0 through
    the context, and then through all of the conversation's messages.
    """

    passage: int
    start: int
    end: int
    text: str
    field: NotRequired[str]


class Sentence(TypedDict):
    """A sentence, list item or table row of an answer. Its spans' offsets are into the whole answer.

    Attributes:
        start: The offset of its first character.
        end: The offset after its last character.
        text: Its text, without the whitespace around it.
        score: Its highest token probability. For a judge, its highest span confidence, or 0.
        flagged: Whether it has a span. ``min_confidence`` drops spans, and leaves ``score`` alone.
        spans: The parts of the answer's spans that lie in it, widened to whole words.
        evidence: Up to three pieces of the sources, best first, and none if nothing is close. A word that
            over 500 pieces hold is ignored.
        working: How the rules cleared its figures, such as ``"$80 + $15 = $95"``. It is absent if they
            cleared none.
    """

    start: int
    end: int
    text: str
    score: float
    flagged: bool
    spans: list[Span]
    evidence: list[Evidence]
    working: NotRequired[list[str]]


class Verdict(TypedDict):
    """An answer's spans, and a score from 0 to 1 that ranks it against other answers.

    A transformer's score is the highest token probability, without the separator, and 0 for a blank answer.
    """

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
    """An input is past a limit, or lacks something that it needs.

    ``row`` counts from 0, ``field`` names the input at fault, and ``cause`` is the message without the row.
    """


class InputTypeError(BadInput, TypeError):
    """An input is of a type that cannot be read as text. It has the attributes of `InputError`."""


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

    For example, a call warns once for all its truncated prompts, and once for its empty contexts.

    Attributes:
        cause: What happened.
        rows: The positions of those rows in the input.
    """

    def __init__(self, cause: str, rows: Iterable[int] = ()) -> None:
        self.cause, self.rows = cause, sorted(rows)
        super().__init__(f"{name_rows(self.rows)}: {cause}" if self.rows else cause)
