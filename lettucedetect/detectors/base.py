"""What every detector offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from lettucedetect import checks, inputs
from lettucedetect.engine.memory import Memory
from lettucedetect.inputs import Context, Example, Passages, Questions
from lettucedetect.outcomes import Outcome, best_confidence, results_of
from lettucedetect.schema import Json, PredictionError, Span, Verdict
from lettucedetect.sentences import sentences_of
from lettucedetect.sentences.splitting import Place

Found = list[Any]  # Tokens, spans or sentences, as was asked.
Outcomes = list[Outcome[Found]]
Call = Callable[..., Found]


@dataclass(frozen=True)
class Request:
    """What one call wants. A job is ``strict``: it reads all of a long input, and ignores no failure."""

    output_format: str = "spans"
    min_confidence: float = 0.0
    batch_size: int | None = None
    progress: bool | None = None
    tick: Callable[[], object] | None = None  # Counts each finished row, in place of a bar.
    strict: bool = False
    places: Sequence[Place] | None = None  # The sentences to report, if not all of them.
    rows: Sequence["Request"] = ()  # Each row's own request, where callers share a batch.
    threshold: float | None = None  # None is the detector's own.
    memory: Memory | None = None  # What one stream keeps of its passages between checks.

    def __post_init__(self) -> None:
        checks.one_of("output_format", self.output_format, ("sentences", "tokens", "spans"))
        checks.probability("min_confidence", self.min_confidence)
        if self.threshold is not None:
            checks.probability("threshold", self.threshold)
        if self.batch_size is not None:
            checks.positive_int("batch_size", self.batch_size)

    def of(self, row: int) -> "Request":
        return self.rows[row] if self.rows else self


class BaseDetector(ABC):
    """Subclass this for a detector of your own. The other methods are built on the abstract three.

    ``output_format="tokens"`` gives `Token` dicts and ``"spans"`` gives `Span` dicts, of which
    ``min_confidence`` keeps those that are at least that confident. The built-in detectors also have
    ``"sentences"``, which gives `Sentence` dicts.
    """

    max_chars: int = checks.MAX_CHARS

    @abstractmethod
    def predict(
        self,
        context: Passages,
        answer: str,
        question: str | None = None,
        output_format: str = "tokens",
        min_confidence: float = 0.0,
    ) -> Found:
        """Check an answer against passages. With no question, the answer is taken as their summary."""

    @abstractmethod
    def predict_prompt(
        self, prompt: str, answer: str, output_format: str = "tokens", min_confidence: float = 0.0
    ) -> Found:
        """Check an answer against the prompt that produced it."""

    @abstractmethod
    def predict_prompt_batch(
        self,
        prompts: Iterable[str],
        answers: Iterable[str],
        output_format: str = "tokens",
        min_confidence: float = 0.0,
    ) -> list[Found]:
        """`predict_prompt` for many pairs: one result for each, in input order."""

    def predict_batch(
        self,
        contexts: Iterable[Passages],
        answers: Iterable[str],
        questions: Questions = None,
        output_format: str = "tokens",
        min_confidence: float = 0.0,
        batch_size: int | None = None,
    ) -> list[Found]:
        """`predict` for many answers: one result for each, in input order."""
        Request(output_format, min_confidence, batch_size)
        return [
            self.predict(given.passages, answer, given.question, output_format, min_confidence=min_confidence)
            for given, answer in inputs.context_examples(contexts, answers, questions, self.max_chars)
            if isinstance(given, Context)
        ]

    def score_prompt_batch(
        self,
        prompts: Iterable[str],
        answers: Iterable[str],
        min_confidence: float = 0.0,
        batch_size: int | None = None,
    ) -> list[Verdict]:
        """Each pair's spans together with one score for the whole answer, from a single pass."""
        examples = inputs.prompt_examples(prompts, answers, self.max_chars)
        return _verdicts(self._row_outcomes(examples, Request("spans", min_confidence, batch_size)))

    def score_batch(
        self,
        contexts: Iterable[Passages],
        answers: Iterable[str],
        questions: Questions = None,
        min_confidence: float = 0.0,
        batch_size: int | None = None,
    ) -> list[Verdict]:
        """`score_prompt_batch` for passages and questions."""
        examples = inputs.context_examples(contexts, answers, questions, self.max_chars)
        return _verdicts(self._row_outcomes(examples, Request("spans", min_confidence, batch_size)))

    def result_settings(self) -> Json:
        """All that decides this detector's results, as JSON. A job resumes only if it is unchanged."""
        return {"detector": type(self).__qualname__, "max_chars": self.max_chars}

    def _row_outcomes(self, examples: Sequence[Example], request: Request) -> Outcomes:
        """One outcome for each example, in order. For a user's detector, they come from its own methods."""
        by_prompt = partial(self.predict_prompt_batch, output_format="spans")
        return _through(by_prompt, partial(self.predict_batch, output_format="spans"), examples, request)


def job_outcomes(detector: BaseDetector, examples: Sequence[Example], request: Request) -> Outcomes:
    """Each example's spans and score. A detector with its own `score_batch` methods is asked by those."""
    calls = detector.score_prompt_batch, detector.score_batch
    is_own = any(getattr(call, "__func__", None) not in vars(BaseDetector).values() for call in calls)
    outcomes = _through(*calls, examples, request) if is_own else detector._row_outcomes(examples, request)
    return with_sentences(detector, examples, outcomes, request)


def with_sentences(
    detector: BaseDetector, examples: Sequence[Example], outcomes: Outcomes, request: Request
) -> Outcomes:
    """Add them where they were asked for."""
    for row, (example, outcome) in enumerate(zip(examples, outcomes, strict=True)):
        if (own := request.of(row)).output_format == "sentences" and not outcome.error:
            outcome.sentences = sentences_of(example, outcome, language_of(detector), own.places)
            outcome.tokens = ()
    return outcomes


def language_of(detector: object) -> str:
    return lang if isinstance(lang := getattr(detector, "lang", None), str) else "en"


def as_asked(outcomes: Outcomes) -> list[Found]:
    """What a call returns. It warns of the notes, and raises if a row failed."""
    return results_of(outcomes, [own.result if own.sentences is None else own.sentences for own in outcomes])


def _through(by_prompt: Call, by_context: Call, rows: Sequence[Example], request: Request) -> Outcomes:
    """Outcomes from batch calls that return spans or verdicts. The rows are all of one kind."""
    sources, answers = [source for source, _ in rows], [answer for _, answer in rows]
    call, failures = partial(by_prompt, sources, answers), {}
    if contexts := [source for source in sources if isinstance(source, Context)]:
        call = partial(by_context, [c.passages for c in contexts], answers, [c.question for c in contexts])
    try:
        found = call(min_confidence=request.min_confidence)
    except PredictionError as error:
        found, failures = [own or [] for own in error.results], error.failures
    pairs = ((v["spans"], v["score"]) if isinstance(v, dict) else (v, best_confidence(v)) for v in found)
    return [
        Outcome(spans, score, failures.get(at))
        for at, (spans, score) in zip(range(len(rows)), pairs, strict=True)
    ]


def _verdicts(outcomes: Outcomes) -> list[Verdict]:
    return results_of(outcomes, [Verdict(spans=own.result or [], score=own.score) for own in outcomes])


def confident(spans: Iterable[Span], min_confidence: float) -> list[Span]:
    return [span for span in spans if span.get("confidence", 1.0) >= min_confidence]
