"""What every detector offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any

from lettucedetect import checks, inputs
from lettucedetect.detectors.adapter import ask
from lettucedetect.detectors.request import Request, verdicts_of
from lettucedetect.inputs import Context, Passages, Questions
from lettucedetect.schema import Verdict


class BaseDetector(ABC):
    """Subclass this for a detector of your own. The other methods are built on the abstract three.

    ``output_format="tokens"`` gives `Token` dicts and ``"spans"`` gives `Span` dicts. To take a
    threshold for each call, give your methods a keyword argument ``threshold``.

    A threshold is passed only when a caller gives one, and raises a TypeError if your method does not take
    it.

    Jobs and the evaluator call the first method that you wrote of `score_prompt_batch`,
    `predict_prompt_batch` and `predict_prompt`, or for passages of `score_batch`, `predict_batch` and
    `predict`. Async calls and the server take them in the reverse order, one row at a time.

    Sentences are made from your spans. Unless you wrote a ``score_`` method, an answer's score is its highest
    span confidence, and a span with none counts as 1. Extend `result_settings` with whatever a resumed job
    should compare.
    """

    max_chars: int = checks.MAX_CHARS

    @abstractmethod
    def predict(
        self,
        context: str | Iterable[object],
        answer: str,
        question: str | None = None,
        output_format: str = "tokens",
        min_confidence: float = 0.0,
    ) -> list[Any]:
        """Check an answer against passages, and return its tokens or spans.

        Args:
            context: The passages.
            answer: The text to check.
            question: The question. With none, the answer is taken as a summary.
            output_format: ``"tokens"`` or ``"spans"``.
            min_confidence: Less confident spans are dropped.
        """

    @abstractmethod
    def predict_prompt(
        self, prompt: str, answer: str, output_format: str = "tokens", min_confidence: float = 0.0
    ) -> list[Any]:
        """Check an answer against its prompt, and return its tokens or spans.

        Args:
            prompt: The finished prompt that produced the answer.
            answer: The text to check.
            output_format: ``"tokens"`` or ``"spans"``.
            min_confidence: Less confident spans are dropped.
        """

    @abstractmethod
    def predict_prompt_batch(
        self,
        prompts: Iterable[str],
        answers: Iterable[str],
        output_format: str = "tokens",
        min_confidence: float = 0.0,
    ) -> list[list[Any]]:
        """Check many answers against their prompts, and return one result for each, in input order.

        Args:
            prompts: The finished prompts that produced the answers.
            answers: The texts to check.
            output_format: ``"tokens"`` or ``"spans"``.
            min_confidence: Less confident spans are dropped.
        """

    def predict_batch(
        self,
        contexts: Iterable[Passages],
        answers: Iterable[str],
        questions: Questions = None,
        output_format: str = "tokens",
        min_confidence: float = 0.0,
        batch_size: int | None = None,
        *,
        threshold: float | None = None,
    ) -> list[list[Any]]:
        """Check many answers against their passages, and return one result for each, in input order.

        Args:
            contexts: For each row, its passages or one passage.
            answers: The texts to check.
            questions: For each row, its question, its conversation so far or None.
            output_format: ``"tokens"`` or ``"spans"``.
            min_confidence: Less confident spans are dropped.
            batch_size: It is checked, and has no effect unless a subclass gives it one.
            threshold: It is passed on as a keyword if it is not None.
        """
        Request(output_format, min_confidence, batch_size, threshold=threshold)  # It checks the arguments.
        added = {} if threshold is None else {"threshold": threshold}
        return [
            self.predict(
                source.passages,
                answer,
                source.question,
                output_format,
                min_confidence=min_confidence,
                **added,
            )
            for source, answer in inputs.context_examples(contexts, answers, questions, self.max_chars)
            if isinstance(source, Context)
        ]

    def score_prompt_batch(
        self,
        prompts: Iterable[str],
        answers: Iterable[str],
        min_confidence: float = 0.0,
        batch_size: int | None = None,
        *,
        threshold: float | None = None,
    ) -> list[Verdict]:
        """Check many answers against their prompts, and return each one's spans with a score for all of it.

        Args:
            prompts: The finished prompts that produced the answers.
            answers: The texts to check.
            min_confidence: Less confident spans are dropped.
            batch_size: It is checked, and has no effect unless a subclass gives it one.
            threshold: It is passed on as a keyword if it is not None.
        """
        examples = inputs.prompt_examples(prompts, answers, self.max_chars)
        request = Request("spans", min_confidence, batch_size, threshold=threshold)
        return verdicts_of(ask(self, "predict_prompt_batch", examples, request))

    def score_batch(
        self,
        contexts: Iterable[Passages],
        answers: Iterable[str],
        questions: Questions = None,
        min_confidence: float = 0.0,
        batch_size: int | None = None,
        *,
        threshold: float | None = None,
    ) -> list[Verdict]:
        """Check many answers against their passages, and return each one's spans with a score for all of it.

        Args:
            contexts: For each row, its passages or one passage.
            answers: The texts to check.
            questions: For each row, its question, its conversation so far or None.
            min_confidence: Less confident spans are dropped.
            batch_size: It is checked, and has no effect unless a subclass gives it one.
            threshold: It is passed on as a keyword if it is not None.
        """
        examples = inputs.context_examples(contexts, answers, questions, self.max_chars)
        request = Request("spans", min_confidence, batch_size, threshold=threshold)
        return verdicts_of(ask(self, "predict_batch", examples, request))

    def result_settings(self) -> dict[str, Any]:
        """Return all that decides this detector's results, as JSON. A job resumes only if it is unchanged."""
        return {"detector": type(self).__qualname__, "max_chars": self.max_chars}
