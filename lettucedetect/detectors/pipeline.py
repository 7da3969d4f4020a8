"""The calls of the built-in detectors. Each is a view of one pipeline: examples in, and outcomes out."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, overload

from tqdm.auto import tqdm

from lettucedetect import inputs
from lettucedetect.detectors.base import BaseDetector
from lettucedetect.detectors.request import Outcomes, Request, add_sentences, verdicts_of
from lettucedetect.inputs import Context, Example, Passages, Question, Questions
from lettucedetect.outcomes import results_of
from lettucedetect.schema import Sentence, Span, Token, Verdict


def run_pipeline(detector: "Pipeline", examples: Sequence[Example], request: Request) -> Outcomes:
    """Return one outcome for each example, in order, with its sentences if they were asked for."""
    if not examples:
        return []
    shows_bar = detector.progress if request.progress is None else request.progress
    with tqdm(total=len(examples), unit="row", smoothing=0, disable=not shows_bar) as bar:
        outcomes = detector._detect(examples, request, request.tick or bar.update)
    for example, outcome in zip(examples, outcomes, strict=True):
        if isinstance(example.source, Context) and not example.evidence.strip():
            outcome.notes.insert(0, "the context is empty, so there is no evidence to check against")
    add_sentences(detector, examples, outcomes, request)
    return outcomes


class Pipeline(BaseDetector):
    """The base of the built-in detectors.

    No public method calls another, so a subclass may make any of them a loop over the others.
    """

    progress: bool = False

    @abstractmethod
    def _detect(self, examples: Sequence[Example], request: Request, tick: Callable[[], object]) -> Outcomes:
        """Return one outcome for each example, and call ``tick`` as each row is done."""

    # fmt: off
    @overload
    def predict(self, context: Passages, answer: str, question: Question = ...,
            output_format: Literal["tokens"] = ..., min_confidence: float = ..., *,
            threshold: float | None = ...) -> list[Token]: ...
    @overload
    def predict(self, context: Passages, answer: str, question: Question = ...,
            output_format: Literal["spans"] = ..., min_confidence: float = ..., *,
            threshold: float | None = ...) -> list[Span]: ...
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
        output_format: str = "tokens",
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
            threshold: Flag what scores above this, in place of the detector's setting.
        """
        examples = inputs.context_examples([context], [answer], [question], self.max_chars)
        request = Request(output_format, min_confidence, progress=False, threshold=threshold)
        return results_of(run_pipeline(self, examples, request))[0]

    # fmt: off
    @overload
    def predict_prompt(self, prompt: str, answer: str, output_format: Literal["tokens"] = ...,
            min_confidence: float = ..., *, threshold: float | None = ...) -> list[Token]: ...
    @overload
    def predict_prompt(self, prompt: str, answer: str, output_format: Literal["spans"] = ...,
            min_confidence: float = ..., *, threshold: float | None = ...) -> list[Span]: ...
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
        output_format: str = "tokens",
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
            threshold: Flag what scores above this, in place of the detector's setting.
        """
        examples = inputs.prompt_examples([prompt], [answer], self.max_chars)
        request = Request(output_format, min_confidence, progress=False, threshold=threshold)
        return results_of(run_pipeline(self, examples, request))[0]

    # fmt: off
    @overload
    def predict_prompt_batch(self, prompts: Iterable[str], answers: Iterable[str],
            output_format: Literal["tokens"] = ..., min_confidence: float = ..., batch_size: int | None = ...,
            *, progress: bool | None = ..., threshold: float | None = ...) -> list[list[Token]]: ...
    @overload
    def predict_prompt_batch(self, prompts: Iterable[str], answers: Iterable[str],
            output_format: Literal["spans"] = ..., min_confidence: float = ..., batch_size: int | None = ...,
            *, progress: bool | None = ..., threshold: float | None = ...) -> list[list[Span]]: ...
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
        output_format: str = "tokens",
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
            batch_size: The most rows in a batch, in place of the detector's setting.
            progress: Whether to show a bar, in place of the detector's setting.
            threshold: Flag what scores above this, in place of the detector's setting.
        """
        examples = inputs.prompt_examples(prompts, answers, self.max_chars)
        request = Request(output_format, min_confidence, batch_size, progress, threshold=threshold)
        return results_of(run_pipeline(self, examples, request))

    # fmt: off
    @overload
    def predict_batch(self, contexts: Iterable[Passages], answers: Iterable[str], questions: Questions = ...,
            output_format: Literal["tokens"] = ..., min_confidence: float = ..., batch_size: int | None = ...,
            *, progress: bool | None = ..., threshold: float | None = ...) -> list[list[Token]]: ...
    @overload
    def predict_batch(self, contexts: Iterable[Passages], answers: Iterable[str], questions: Questions = ...,
            output_format: Literal["spans"] = ..., min_confidence: float = ..., batch_size: int | None = ...,
            *, progress: bool | None = ..., threshold: float | None = ...) -> list[list[Span]]: ...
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
        output_format: str = "tokens",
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
            batch_size: The most rows in a batch, in place of the detector's setting.
            progress: Whether to show a bar, in place of the detector's setting.
            threshold: Flag what scores above this, in place of the detector's setting.
        """
        examples = inputs.context_examples(contexts, answers, questions, self.max_chars)
        request = Request(output_format, min_confidence, batch_size, progress, threshold=threshold)
        return results_of(run_pipeline(self, examples, request))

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
            batch_size: The most rows in a batch, in place of the detector's setting.
            threshold: Flag what scores above this, in place of the detector's setting.
        """
        examples = inputs.prompt_examples(prompts, answers, self.max_chars)
        request = Request("spans", min_confidence, batch_size, threshold=threshold)
        return verdicts_of(run_pipeline(self, examples, request))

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
            batch_size: The most rows in a batch, in place of the detector's setting.
            threshold: Flag what scores above this, in place of the detector's setting.
        """
        examples = inputs.context_examples(contexts, answers, questions, self.max_chars)
        request = Request("spans", min_confidence, batch_size, threshold=threshold)
        return verdicts_of(run_pipeline(self, examples, request))
