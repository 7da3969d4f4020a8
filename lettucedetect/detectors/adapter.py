"""Get outcomes from the public methods of a detector that a user wrote or changed."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from lettucedetect.detectors.request import Outcomes, Request
from lettucedetect.inputs import Context, Example
from lettucedetect.outcomes import Outcome, best_confidence
from lettucedetect.schema import EndpointError, PredictionError

# For each kind of source: the call that gives scores, the batch call and the single call.
PROMPT_CALLS = ("score_prompt_batch", "predict_prompt_batch", "predict_prompt")
CONTEXT_CALLS = ("score_batch", "predict_batch", "predict")


def ask(detector: object, name: str, examples: Sequence[Example], request: Request) -> Outcomes:
    """Call the detector's method of that name, and return one outcome for each example.

    The examples all have the kind of source that the method takes. The method is never asked for
    sentences, since those can be made from its spans.
    """
    method, keywords = getattr(detector, name), _keywords(detector, name, request)
    rows = [_arguments(example) for example in examples]
    if not rows:
        return []
    if name.endswith("_batch"):
        return _ask_together(method, name, rows, keywords)
    return [_ask_alone(method, name, row, keywords) for row in rows]


def _arguments(example: Example) -> tuple[object, ...]:
    source, answer = example
    return (source.passages, answer, source.question) if isinstance(source, Context) else (source, answer)


def _keywords(detector: object, name: str, request: Request) -> dict[str, object]:
    """A detector that was written for 0.2.3 lacks the later arguments, so they go only when they are set."""
    keywords: dict[str, object] = {}
    if not name.startswith("score_"):
        keywords["output_format"] = "tokens" if request.output_format == "tokens" else "spans"
    elif request.batch_size is not None:
        keywords["batch_size"] = request.batch_size
    # The evaluator also takes objects that are no whole detector, whose one method may lack this.
    if request.min_confidence or hasattr(detector, "score_batch"):
        keywords["min_confidence"] = request.min_confidence
    if request.threshold is not None:
        keywords["threshold"] = request.threshold
    return keywords


def _ask_alone(
    method: Callable[..., Any], name: str, row: Sequence[object], keywords: Mapping[str, object]
) -> Outcome[list[Any]]:
    try:
        return _outcome(method(*row, **keywords), name, keywords)
    except PredictionError as error:
        return _failure(error, min(error.failures))


def _ask_together(
    method: Callable[..., Any], name: str, rows: Sequence[Sequence[object]], keywords: Mapping[str, object]
) -> Outcomes:
    failed: dict[int, Outcome[list[Any]]] = {}
    try:
        results = list(method(*map(list, zip(*rows, strict=True)), **keywords))
    except PredictionError as error:
        if len(error.results) != len(rows):  # It came from a call of other rows, so its numbers are not ours.
            raise
        results, failed = error.results, {row: _failure(error, row) for row in error.failures}
    if len(results) != len(rows):
        raise ValueError(f"the detector's {name} returned {len(results)} results for {len(rows)} rows")
    return [failed.get(row) or _outcome(result, name, keywords) for row, result in enumerate(results)]


def _outcome(result: Any, name: str, keywords: Mapping[str, object]) -> Outcome[list[Any]]:
    if result is None:
        return Outcome(error=f"the detector's {name} returned None")
    if name.startswith("score_"):
        return Outcome(result["spans"], result["score"])
    if keywords["output_format"] == "tokens":
        return Outcome(result)
    spans = list(result)
    return Outcome(spans, best_confidence(spans))


def _failure(error: PredictionError, row: int) -> Outcome[list[Any]]:
    return Outcome(error=error.failures[row] or "it failed", gave_up=isinstance(error, EndpointError))
