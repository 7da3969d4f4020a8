"""What a caller asks of a detector, and the steps that turn any detector's spans into that."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from lettucedetect import checks
from lettucedetect.engine.memory import Memory
from lettucedetect.inputs import Context, Example
from lettucedetect.outcomes import Outcome, results_of
from lettucedetect.passages import trace_evidence
from lettucedetect.schema import Span, Verdict
from lettucedetect.sentences import sentences_of
from lettucedetect.sentences.splitting import Place

Outcomes = list[Outcome[list[Any]]]  # Each result holds tokens or spans, as its row's request says.


@dataclass(frozen=True)
class Request:
    """What one call wants.

    Attributes:
        output_format: "tokens", "spans" or "sentences".
        min_confidence: Less confident spans are dropped.
        batch_size: The most rows in a batch. None is the detector's setting.
        progress: Whether to show a bar. None is the detector's setting.
        tick: Counts each finished row, in place of a bar.
        strict: Read all of a long input and ignore no failure, as a job does.
        places: The sentences to report, if not all of them.
        rows: Each row's request, where the single calls of several callers share a batch.
        threshold: A token is flagged above this probability. None is the detector's setting.
        memory: What one stream keeps of its passages between checks.
        skipped_chars: How much of the answer's start the rules read and the model does not.
    """

    output_format: str = "spans"
    min_confidence: float = 0.0
    batch_size: int | None = None
    progress: bool | None = None
    tick: Callable[[], object] | None = None
    strict: bool = False
    places: Sequence[Place] | None = None
    rows: Sequence["Request"] = ()
    threshold: float | None = None
    memory: Memory | None = None
    skipped_chars: int = 0

    def __post_init__(self) -> None:
        checks.one_of("output_format", self.output_format, ("sentences", "tokens", "spans"))
        checks.probability("min_confidence", self.min_confidence)
        if self.threshold is not None:
            checks.probability("threshold", self.threshold)
        if self.batch_size is not None:
            checks.positive_int("batch_size", self.batch_size)

    def of(self, row: int) -> "Request":
        """Return the request that applies to one row."""
        return self.rows[row] if self.rows else self


def add_sentences(
    detector: object, examples: Sequence[Example], outcomes: Outcomes, request: Request
) -> None:
    """Give sentences to each outcome whose row asked for them, with evidence in the caller's strings."""
    for row, (example, outcome) in enumerate(zip(examples, outcomes, strict=True)):
        wanted = request.of(row)
        if wanted.output_format != "sentences" or outcome.error:
            continue
        outcome.sentences = sentences_of(example, outcome, language_of(detector), wanted.places)
        outcome.tokens = ()
        if isinstance(example.source, Context):
            for sentence in outcome.sentences:
                sentence["evidence"] = [
                    traced
                    for evidence in sentence["evidence"]
                    for traced in trace_evidence(evidence, example.source.passages[evidence["passage"]])
                ]


def language_of(detector: object) -> str:
    """Return the language in which a detector's answers are split into sentences."""
    lang = getattr(detector, "lang", None)
    return lang if isinstance(lang, str) else "en"


def confident(spans: Iterable[Span], min_confidence: float) -> list[Span]:
    """Keep the spans that are at least that confident, and those that have no confidence."""
    return [span for span in spans if span.get("confidence", 1.0) >= min_confidence]


def verdicts_of(outcomes: Outcomes) -> list[Verdict]:
    """Return each row's spans and score. It warns of the rows' notes, and raises if a row failed."""
    verdicts = [Verdict(spans=outcome.result or [], score=outcome.score) for outcome in outcomes]
    return results_of(outcomes, verdicts)
