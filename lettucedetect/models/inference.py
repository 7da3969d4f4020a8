"""The facade: one class for every detection method."""

from collections.abc import Iterable
from typing import Any, Literal, overload

from lettucedetect.detectors.factory import make_detector
from lettucedetect.inputs import Passages, Question, Questions
from lettucedetect.schema import Sentence, Span, Token, Verdict

# The detectors read these attributes at each call.
_SETTINGS = {"model", "tokenizer", "typer", "device", "precision", "threshold", "max_length", "max_chars"}
_SETTINGS |= {"batch_size", "max_batch_tokens", "lang", "templates", "overflow", "chunk_merge", "progress"}
_SETTINGS |= {"rules", "client", "temperature", "min_confidence", "verify", "max_workers", "on_error"}


class HallucinationDetector:
    """Finds the spans of answers that their sources don't support.

    The batch calls take any ordered iterables, such as lists, arrays, Series, data set columns or generators.

    Args:
        method: ``"transformer"`` or ``"llm"``.
        **kwargs: The arguments of `TransformerDetector` or `LLMDetector`.

    Attributes:
        detector: The detector that does the work. Its settings, such as ``threshold``, can be set here too.

    Raises:
        InputError: A call raises this before the model runs, for a text over ``max_chars`` or an answer that
            leaves no room for its prompt.
        InputTypeError: The same, for a value that cannot be read as text.
        ValueError: A call's inputs have unequal lengths, or an argument is out of range.
        PredictionError: Some rows of a call failed, for example because the model returned NaN.
        OSError: The model could not be loaded. No other model is ever used in its place.
        torch.OutOfMemoryError: It names the settings to lower. Nothing is retried.
    """

    def __init__(self, method: str = "transformer", **kwargs: Any) -> None:
        self.detector: Any = make_detector(method, **kwargs)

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
        added = _set_only(threshold=threshold)
        return self.detector.predict(
            context, answer, question, output_format, min_confidence=min_confidence, **added
        )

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
        added = _set_only(threshold=threshold)
        return self.detector.predict_prompt(
            prompt, answer, output_format, min_confidence=min_confidence, **added
        )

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
        added = _set_only(batch_size=batch_size, progress=progress, threshold=threshold)
        return self.detector.predict_prompt_batch(
            prompts, answers, output_format, min_confidence=min_confidence, **added
        )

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
        added = _set_only(batch_size=batch_size, progress=progress, threshold=threshold)
        return self.detector.predict_batch(
            contexts, answers, questions, output_format, min_confidence=min_confidence, **added
        )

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
        added = _set_only(batch_size=batch_size, threshold=threshold)
        return self.detector.score_prompt_batch(prompts, answers, min_confidence=min_confidence, **added)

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
        added = _set_only(batch_size=batch_size, threshold=threshold)
        return self.detector.score_batch(contexts, answers, questions, min_confidence=min_confidence, **added)

    def __getattr__(self, name: str) -> Any:
        if name in _SETTINGS:
            return getattr(self.detector, name)
        return super().__getattribute__(name)

    def __setattr__(self, name: str, value: object) -> None:
        if self._passes_on(name):
            setattr(self.detector, name, value)
        else:
            super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        if self._passes_on(name):
            delattr(self.detector, name)
        else:
            super().__delattr__(name)

    def _passes_on(self, name: str) -> bool:
        """A subclass keeps a setting that it defines itself, or sets before there is a detector."""
        is_kept = name in vars(self) or hasattr(type(self), name) or "detector" not in vars(self)
        return name in _SETTINGS and not is_kept


def _set_only(**arguments: object) -> dict[str, object]:
    """Leave out the arguments that are None, since a detector that was written for 0.2.3 lacks them."""
    return {name: value for name, value in arguments.items() if value is not None}
