"""The judge's calls, which differ from the other detectors' in that they return spans by default."""

# The overloads give the default format another type than the parent's do.
# mypy: disable-error-code="override"

from collections.abc import Iterable
from typing import Any, Literal, overload

from lettucedetect import inputs
from lettucedetect.detectors.pipeline import Pipeline, run_pipeline
from lettucedetect.detectors.request import Request
from lettucedetect.inputs import Passages, Question, Questions
from lettucedetect.outcomes import results_of
from lettucedetect.schema import Sentence, Span, Token


class JudgePipeline(Pipeline):
    """The base of `LLMDetector`."""

    # fmt: off
    @overload
    def predict(self, context: Passages, answer: str, question: Question = ...,
            output_format: Literal["spans"] = ..., min_confidence: float = ..., *,
            threshold: float | None = ...) -> list[Span]: ...
    @overload
    def predict(self, context: Passages, answer: str, question: Question = ...,
            output_format: Literal["tokens"] = ..., min_confidence: float = ..., *,
            threshold: float | None = ...) -> list[Token]: ...
    @overload
    def predict(self, context: Passages, answer: str, question: Question = ...,
            output_format: Literal["sentences"] = ..., min_confidence: float = ..., *,
            threshold: float | None = ...) -> list[Sentence]: ...
    @overload
    def predict(self, context: Passages, answer: str, question: Question = ..., output_format: str = ...,
            min_confidence: float = ..., *, threshold: float | None = ...) -> list[Any]: ...
    # fmt: on
    def predict(
        self,
        context: Passages,
        answer: str,
        question: Question = None,
        output_format: str = "spans",
        min_confidence: float = 0.0,
        *,
        threshold: float | None = None,
    ) -> list[Any]:
        """Check an answer against passages, and return its tokens, spans or sentences.

        Args:
            context: The passages, or one passage. Each is a string, an object that has a text, or data.
            answer: The text to check.
            question: The question, or the conversation so far. With none, the answer is taken as a summary.
            output_format: ``"tokens"``, ``"spans"`` or ``"sentences"``.
            min_confidence: Less confident spans are dropped.
            threshold: Keep the spans whose confidence is above this, and those that have none.
        """
        examples = inputs.context_examples([context], [answer], [question], self.max_chars)
        request = Request(output_format, min_confidence, progress=False, threshold=threshold)
        return results_of(run_pipeline(self, examples, request))[0]

    # fmt: off
    @overload
    def predict_prompt(self, prompt: str, answer: str, output_format: Literal["spans"] = ...,
            min_confidence: float = ..., *, threshold: float | None = ...) -> list[Span]: ...
    @overload
    def predict_prompt(self, prompt: str, answer: str, output_format: Literal["tokens"] = ...,
            min_confidence: float = ..., *, threshold: float | None = ...) -> list[Token]: ...
    @overload
    def predict_prompt(self, prompt: str, answer: str, output_format: Literal["sentences"] = ...,
            min_confidence: float = ..., *, threshold: float | None = ...) -> list[Sentence]: ...
    @overload
    def predict_prompt(self, prompt: str, answer: str, output_format: str = ..., min_confidence: float = ...,
            *, threshold: float | None = ...) -> list[Any]: ...
    # fmt: on
    def predict_prompt(
        self,
        prompt: str,
        answer: str,
        output_format: str = "spans",
        min_confidence: float = 0.0,
        *,
        threshold: float | None = None,
    ) -> list[Any]:
        """Check an answer against its prompt, and return its tokens, spans or sentences.

        Args:
            prompt: The finished prompt that produced the answer.
            answer: The text to check.
            output_format: ``"tokens"``, ``"spans"`` or ``"sentences"``.
            min_confidence: Less confident spans are dropped.
            threshold: Keep the spans whose confidence is above this, and those that have none.
        """
        examples = inputs.prompt_examples([prompt], [answer], self.max_chars)
        request = Request(output_format, min_confidence, progress=False, threshold=threshold)
        return results_of(run_pipeline(self, examples, request))[0]

    # fmt: off
    @overload
    def predict_prompt_batch(self, prompts: Iterable[str], answers: Iterable[str],
            output_format: Literal["spans"] = ..., min_confidence: float = ..., batch_size: int | None = ...,
            *, progress: bool | None = ..., threshold: float | None = ...) -> list[list[Span]]: ...
    @overload
    def predict_prompt_batch(self, prompts: Iterable[str], answers: Iterable[str],
            output_format: Literal["tokens"] = ..., min_confidence: float = ..., batch_size: int | None = ...,
            *, progress: bool | None = ..., threshold: float | None = ...) -> list[list[Token]]: ...
    @overload
    def predict_prompt_batch(self, prompts: Iterable[str], answers: Iterable[str],
            output_format: Literal["sentences"] = ..., min_confidence: float = ...,
            batch_size: int | None = ..., *, progress: bool | None = ...,
            threshold: float | None = ...) -> list[list[Sentence]]: ...
    @overload
    def predict_prompt_batch(self, prompts: Iterable[str], answers: Iterable[str], output_format: str = ...,
            min_confidence: float = ..., batch_size: int | None = ..., *, progress: bool | None = ...,
            threshold: float | None = ...) -> list[list[Any]]: ...
    # fmt: on
    def predict_prompt_batch(
        self,
        prompts: Iterable[str],
        answers: Iterable[str],
        output_format: str = "spans",
        min_confidence: float = 0.0,
        batch_size: int | None = None,
        *,
        progress: bool | None = None,
        threshold: float | None = None,
    ) -> list[list[Any]]:
        """Check many answers against their prompts, and return one result for each, in input order.

        Args:
            prompts: The finished prompts that produced the answers.
            answers: The texts to check.
            output_format: ``"tokens"``, ``"spans"`` or ``"sentences"``.
            min_confidence: Less confident spans are dropped.
            batch_size: It has no effect, since each row is one request.
            progress: Whether to show a bar, in place of the detector's setting.
            threshold: Keep the spans whose confidence is above this, and those that have none.
        """
        examples = inputs.prompt_examples(prompts, answers, self.max_chars)
        request = Request(output_format, min_confidence, batch_size, progress, threshold=threshold)
        return results_of(run_pipeline(self, examples, request))

    # fmt: off
    @overload
    def predict_batch(self, contexts: Iterable[Passages], answers: Iterable[str], questions: Questions = ...,
            output_format: Literal["spans"] = ..., min_confidence: float = ..., batch_size: int | None = ...,
            *, progress: bool | None = ..., threshold: float | None = ...) -> list[list[Span]]: ...
    @overload
    def predict_batch(self, contexts: Iterable[Passages], answers: Iterable[str], questions: Questions = ...,
            output_format: Literal["tokens"] = ..., min_confidence: float = ..., batch_size: int | None = ...,
            *, progress: bool | None = ..., threshold: float | None = ...) -> list[list[Token]]: ...
    @overload
    def predict_batch(self, contexts: Iterable[Passages], answers: Iterable[str], questions: Questions = ...,
            output_format: Literal["sentences"] = ..., min_confidence: float = ...,
            batch_size: int | None = ..., *, progress: bool | None = ...,
            threshold: float | None = ...) -> list[list[Sentence]]: ...
    @overload
    def predict_batch(self, contexts: Iterable[Passages], answers: Iterable[str], questions: Questions = ...,
            output_format: str = ..., min_confidence: float = ..., batch_size: int | None = ..., *,
            progress: bool | None = ..., threshold: float | None = ...) -> list[list[Any]]: ...
    # fmt: on
    def predict_batch(
        self,
        contexts: Iterable[Passages],
        answers: Iterable[str],
        questions: Questions = None,
        output_format: str = "spans",
        min_confidence: float = 0.0,
        batch_size: int | None = None,
        *,
        progress: bool | None = None,
        threshold: float | None = None,
    ) -> list[list[Any]]:
        """Check many answers against their passages, and return one result for each, in input order.

        Args:
            contexts: For each row, its passages or one passage.
            answers: The texts to check.
            questions: For each row, its question, its conversation so far or None.
            output_format: ``"tokens"``, ``"spans"`` or ``"sentences"``.
            min_confidence: Less confident spans are dropped.
            batch_size: It has no effect, since each row is one request.
            progress: Whether to show a bar, in place of the detector's setting.
            threshold: Keep the spans whose confidence is above this, and those that have none.
        """
        examples = inputs.context_examples(contexts, answers, questions, self.max_chars)
        request = Request(output_format, min_confidence, batch_size, progress, threshold=threshold)
        return results_of(run_pipeline(self, examples, request))
