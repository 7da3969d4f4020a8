"""What every detector offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from tqdm.auto import tqdm

from lettucedetect import checks
from lettucedetect.detectors import arguments
from lettucedetect.detectors.arguments import Context, Example
from lettucedetect.schema import Span, Verdict

Passages = str | Iterable[str]
Tick = Callable[[], object]


class BaseDetector(ABC):
    """Subclass this for a detector of your own. The other methods are built on the abstract three.

    ``output_format="tokens"`` gives `Token` dicts and ``"spans"`` gives `Span` dicts, of which
    ``min_confidence`` keeps those that are at least that confident.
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
    ) -> list[Any]:
        """Check an answer against passages. With no question, the answer is taken as their summary."""

    @abstractmethod
    def predict_prompt(
        self, prompt: str, answer: str, output_format: str = "tokens", min_confidence: float = 0.0
    ) -> list[Any]:
        """Check an answer against the prompt that produced it."""

    @abstractmethod
    def predict_prompt_batch(
        self,
        prompts: Iterable[str],
        answers: Iterable[str],
        output_format: str = "tokens",
        min_confidence: float = 0.0,
    ) -> list[list[Any]]:
        """`predict_prompt` for many pairs: one result for each, in input order."""

    def predict_batch(
        self,
        contexts: Iterable[Passages],
        answers: Iterable[str],
        questions: Iterable[str | None] | None = None,
        output_format: str = "tokens",
        min_confidence: float = 0.0,
        batch_size: int | None = None,
    ) -> list[list[Any]]:
        """`predict` for many answers: one result for each, in input order."""
        arguments.check_options(output_format, min_confidence, batch_size)
        return [
            self.predict(
                context.passages, answer, context.question, output_format, min_confidence=min_confidence
            )
            for context, answer in arguments.context_examples(contexts, answers, questions, self.max_chars)
            if isinstance(context, Context)
        ]

    def score_prompt_batch(
        self,
        prompts: Iterable[str],
        answers: Iterable[str],
        min_confidence: float = 0.0,
        batch_size: int | None = None,
    ) -> list[Verdict]:
        """Each pair's spans together with one score for the whole answer, from a single pass."""
        found = self.predict_prompt_batch(prompts, answers, "spans", min_confidence=min_confidence)
        return [verdict_from(spans) for spans in found]

    def score_batch(
        self,
        contexts: Iterable[Passages],
        answers: Iterable[str],
        questions: Iterable[str | None] | None = None,
        min_confidence: float = 0.0,
        batch_size: int | None = None,
    ) -> list[Verdict]:
        """`score_prompt_batch` for passages and questions."""
        found = self.predict_batch(contexts, answers, questions, "spans", min_confidence=min_confidence)
        return [verdict_from(spans) for spans in found]

    def result_settings(self) -> dict[str, Any]:
        """All that decides this detector's results, as JSON. A job resumes only if it is unchanged."""
        return {"detector": type(self).__qualname__, "max_chars": self.max_chars}


class BatchDetector(BaseDetector):
    """The built-in detectors' common front: every call is checked here and becomes one `_detect`."""

    progress: bool | Tick = False  # A job puts its own bar's tick here.

    @abstractmethod
    def _detect(
        self,
        examples: Sequence[Example],
        output: str,
        min_confidence: float,
        batch_size: int | None,
        tick: Tick,
    ) -> list[Any]:
        """One result an example; ``output`` is "tokens", "spans" or "verdict". ``tick`` counts each one."""

    def predict(
        self,
        context: Passages,
        answer: str,
        question: str | None = None,
        output_format: str = "tokens",
        min_confidence: float = 0.0,
    ) -> list[Any]:
        arguments.check_options(output_format, min_confidence, None)
        examples = arguments.context_examples([context], [answer], [question], self.max_chars)
        return self._call(examples, output_format, min_confidence, None, False)[0]

    def predict_prompt(
        self, prompt: str, answer: str, output_format: str = "tokens", min_confidence: float = 0.0
    ) -> list[Any]:
        # Not through the batch method: a subclass may have made that a loop over this one.
        arguments.check_options(output_format, min_confidence, None)
        examples = arguments.prompt_examples([prompt], [answer], self.max_chars)
        return self._call(examples, output_format, min_confidence, None, False)[0]

    def predict_prompt_batch(
        self,
        prompts: Iterable[str],
        answers: Iterable[str],
        output_format: str = "tokens",
        min_confidence: float = 0.0,
        batch_size: int | None = None,
        *,
        progress: bool | None = None,
    ) -> list[list[Any]]:
        arguments.check_options(output_format, min_confidence, batch_size)
        examples = arguments.prompt_examples(prompts, answers, self.max_chars)
        return self._call(examples, output_format, min_confidence, batch_size, progress)

    def predict_batch(
        self,
        contexts: Iterable[Passages],
        answers: Iterable[str],
        questions: Iterable[str | None] | None = None,
        output_format: str = "tokens",
        min_confidence: float = 0.0,
        batch_size: int | None = None,
        *,
        progress: bool | None = None,
    ) -> list[list[Any]]:
        arguments.check_options(output_format, min_confidence, batch_size)
        examples = arguments.context_examples(contexts, answers, questions, self.max_chars)
        return self._call(examples, output_format, min_confidence, batch_size, progress)

    def score_prompt_batch(
        self,
        prompts: Iterable[str],
        answers: Iterable[str],
        min_confidence: float = 0.0,
        batch_size: int | None = None,
    ) -> list[Verdict]:
        arguments.check_options("spans", min_confidence, batch_size)
        examples = arguments.prompt_examples(prompts, answers, self.max_chars)
        return self._call(examples, "verdict", min_confidence, batch_size, None)

    def score_batch(
        self,
        contexts: Iterable[Passages],
        answers: Iterable[str],
        questions: Iterable[str | None] | None = None,
        min_confidence: float = 0.0,
        batch_size: int | None = None,
    ) -> list[Verdict]:
        arguments.check_options("spans", min_confidence, batch_size)
        examples = arguments.context_examples(contexts, answers, questions, self.max_chars)
        return self._call(examples, "verdict", min_confidence, batch_size, None)

    def _call(
        self,
        examples: list[Example],
        output: str,
        min_confidence: float,
        batch_size: int | None,
        progress: bool | None,
    ) -> list[Any]:
        if not examples:
            return []
        arguments.warn_without_evidence(examples)
        shown = self.progress if progress is None else progress
        if callable(shown):
            return self._detect(examples, output, min_confidence, batch_size, shown)
        with tqdm(total=len(examples), unit="row", smoothing=0, disable=not shown) as bar:
            return self._detect(examples, output, min_confidence, batch_size, bar.update)


def verdict_from(spans: list[Span]) -> Verdict:
    """For detectors that have no token probabilities: the best span's confidence, 1 if it has none."""
    return {"spans": spans, "score": max((span.get("confidence", 1.0) for span in spans), default=0.0)}


def confident(spans: Iterable[Span], min_confidence: float) -> list[Span]:
    return [span for span in spans if span.get("confidence", 1.0) >= min_confidence]
