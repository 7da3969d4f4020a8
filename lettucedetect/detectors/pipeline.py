"""The built-in detectors' spine: examples in, and one outcome for each out. Every call is a view of it."""

# mypy: disable-error-code="type-abstract"

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence

from tqdm.auto import tqdm

from lettucedetect import inputs
from lettucedetect.detectors import calls
from lettucedetect.detectors.base import BaseDetector, Found, Outcomes, Request, as_asked, with_sentences
from lettucedetect.inputs import Context, Example, Passages, Questions
from lettucedetect.schema import Token


class Pipeline(BaseDetector):
    """No public method calls another, so a subclass may make any of them a loop over the others."""

    progress: bool = False

    @abstractmethod
    def _detect(self, examples: Sequence[Example], request: Request, tick: Callable[[], object]) -> Outcomes:
        """``tick`` counts each row as it is done."""

    def _row_outcomes(self, examples: Sequence[Example], request: Request) -> Outcomes:
        shown = self.progress if request.progress is None else request.progress
        with tqdm(total=len(examples), unit="row", smoothing=0, disable=not (shown and examples)) as bar:
            outcomes = self._detect(examples, request, request.tick or bar.update) if examples else []
        for example, outcome in zip(examples, outcomes, strict=True):
            if isinstance(example.source, Context) and not example.evidence.strip():
                outcome.notes.insert(0, "the context is empty, so there is no evidence to check against")
        return outcomes

    def _results(self, examples: Sequence[Example], request: Request) -> list[Found]:
        return as_asked(with_sentences(self, examples, self._row_outcomes(examples, request), request))

    @calls.typed(calls.Predict[Token])
    def predict(
        self,
        context: Passages,
        answer: str,
        question: str | None = None,
        output_format: str = "tokens",
        min_confidence: float = 0.0,
    ) -> Found:
        examples = inputs.context_examples([context], [answer], [question], self.max_chars)
        return self._results(examples, Request(output_format, min_confidence, progress=False))[0]

    @calls.typed(calls.PredictPrompt[Token])
    def predict_prompt(
        self, prompt: str, answer: str, output_format: str = "tokens", min_confidence: float = 0.0
    ) -> Found:
        examples = inputs.prompt_examples([prompt], [answer], self.max_chars)
        return self._results(examples, Request(output_format, min_confidence, progress=False))[0]

    @calls.typed(calls.PredictPromptBatch[Token])
    def predict_prompt_batch(
        self,
        prompts: Iterable[str],
        answers: Iterable[str],
        output_format: str = "tokens",
        min_confidence: float = 0.0,
        batch_size: int | None = None,
        *,
        progress: bool | None = None,
    ) -> list[Found]:
        examples = inputs.prompt_examples(prompts, answers, self.max_chars)
        return self._results(examples, Request(output_format, min_confidence, batch_size, progress))

    @calls.typed(calls.PredictBatch[Token])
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
    ) -> list[Found]:
        examples = inputs.context_examples(contexts, answers, questions, self.max_chars)
        return self._results(examples, Request(output_format, min_confidence, batch_size, progress))
