"""The facade: one class for every detection method."""

from collections.abc import Iterable
from typing import Any

from lettucedetect.detectors.base import Passages
from lettucedetect.detectors.factory import make_detector
from lettucedetect.schema import Verdict


class HallucinationDetector:
    """Finds the spans of answers that their sources don't support.

    Args:
        method: ``"transformer"`` or ``"llm"``.
        **kwargs: The arguments of `TransformerDetector` or `LLMDetector`.

    Attributes:
        detector: The detector that does the work.
    """

    def __init__(self, method: str = "transformer", **kwargs: Any) -> None:
        self.detector: Any = make_detector(method, **kwargs)

    def predict(
        self,
        context: Passages,
        answer: str,
        question: str | None = None,
        output_format: str = "tokens",
        min_confidence: float = 0.0,
    ) -> list[Any]:
        """Check an answer against passages. With no question, the answer is taken as their summary."""
        return self.detector.predict(context, answer, question, output_format, min_confidence=min_confidence)

    def predict_prompt(
        self, prompt: str, answer: str, output_format: str = "tokens", min_confidence: float = 0.0
    ) -> list[Any]:
        """Check an answer against the prompt that produced it."""
        return self.detector.predict_prompt(prompt, answer, output_format, min_confidence=min_confidence)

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
        """`predict_prompt` for many pairs: one result for each, in input order."""
        added = _given(batch_size=batch_size, progress=progress)
        return self.detector.predict_prompt_batch(
            prompts, answers, output_format, min_confidence=min_confidence, **added
        )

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
        """`predict` for many answers: one result for each, in input order."""
        added = _given(batch_size=batch_size, progress=progress)
        return self.detector.predict_batch(
            contexts, answers, questions, output_format, min_confidence=min_confidence, **added
        )

    def score_prompt_batch(
        self,
        prompts: Iterable[str],
        answers: Iterable[str],
        min_confidence: float = 0.0,
        batch_size: int | None = None,
    ) -> list[Verdict]:
        """Each pair's spans together with one score for the whole answer, from a single pass."""
        return self.detector.score_prompt_batch(prompts, answers, min_confidence, batch_size)

    def score_batch(
        self,
        contexts: Iterable[Passages],
        answers: Iterable[str],
        questions: Iterable[str | None] | None = None,
        min_confidence: float = 0.0,
        batch_size: int | None = None,
    ) -> list[Verdict]:
        """`score_prompt_batch` for passages and questions."""
        return self.detector.score_batch(contexts, answers, questions, min_confidence, batch_size)


def _given(**options: Any) -> dict[str, Any]:
    """A detector written for 0.2.3 doesn't know the added arguments, so pass only those in use."""
    return {name: value for name, value in options.items() if value is not None}
