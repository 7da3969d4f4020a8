"""The one way from jobs, serving, training and evaluation into any detector."""

from collections.abc import Sequence
from types import MethodType
from typing import Any

from lettucedetect import checks
from lettucedetect.detectors.adapter import CONTEXT_CALLS, PROMPT_CALLS, ask
from lettucedetect.detectors.base import BaseDetector
from lettucedetect.detectors.judge.calls import JudgePipeline
from lettucedetect.detectors.pipeline import Pipeline, run_pipeline
from lettucedetect.detectors.request import Outcomes, Request, add_sentences
from lettucedetect.detectors.request import language_of as _language_of
from lettucedetect.inputs import Context, Example
from lettucedetect.models.inference import HallucinationDetector

_CALLS = (*PROMPT_CALLS, *CONTEXT_CALLS)
# These are noted at import, so that a method which is patched later counts as the user's.
_OUR_METHODS = frozenset(
    getattr(kind, name)
    for kind in (BaseDetector, Pipeline, JudgePipeline, HallucinationDetector)
    for name in _CALLS
)


def run_detector(detector: object, examples: Sequence[Example], request: Request) -> Outcomes:
    """Return one outcome for each example, in order.

    A built-in detector runs all the rows together. Where a user wrote, overrode or patched one of the calls
    for a row's kind of source, that method decides the row.

    Args:
        detector: The facade, a built-in detector, or any object that has one of the detectors' calls.
        examples: Checked inputs. Unless each has a request in ``request.rows``, all have one kind of source.
        request: What is wanted of them.
    """
    inner = inner_detector(detector)
    if not examples:
        return []
    if is_built_in(detector):
        return run_pipeline(inner, examples, request)
    if not request.rows:
        return _run_changed(detector, examples, request, is_single=False)
    rows = zip(examples, request.rows, strict=True)
    return [_run_changed(detector, [example], wanted, is_single=True)[0] for example, wanted in rows]


def inner_detector(detector: object) -> Any:
    """Return the detector behind a facade. Any other detector is returned as it is."""
    return detector.detector if isinstance(detector, HallucinationDetector) else detector


def is_built_in(detector: object) -> bool:
    """Say whether this is one of our detectors, with none of its calls overridden or patched."""
    inner = inner_detector(detector)
    return isinstance(inner, Pipeline) and _users_method(detector, _CALLS) is None


def max_chars_of(detector: object) -> int:
    """Return the length of the longest text that a detector takes."""
    limit = getattr(inner_detector(detector), "max_chars", None)
    return limit if isinstance(limit, int) else checks.MAX_CHARS


def language_of(detector: object) -> str:
    """Return the language in which a detector's answers are split into sentences."""
    return _language_of(inner_detector(detector))


def _run_changed(
    detector: object, examples: Sequence[Example], request: Request, is_single: bool
) -> Outcomes:
    """Run rows of one kind through the user's method that fits best, or the pipeline if there is none."""
    inner = inner_detector(detector)
    scoring, batch, single = CONTEXT_CALLS if isinstance(examples[0].source, Context) else PROMPT_CALLS
    names = [single, batch, scoring] if is_single else [scoring, batch, single]
    if request.output_format == "tokens":
        names.remove(scoring)
    if method := _users_method(detector, names):
        owner, name = method
        outcomes = ask(owner, name, examples, request)
        add_sentences(inner, examples, outcomes, request)
        return outcomes
    if isinstance(inner, Pipeline):
        return run_pipeline(inner, examples, request)
    raise TypeError(f"{type(inner).__name__} is not a detector: it has no {single} method")


def _users_method(detector: object, names: Sequence[str]) -> tuple[object, str] | None:
    """Find the first of these methods that is not ours, on the facade and then on the detector behind it."""
    for owner in (detector, inner_detector(detector)):
        for name in names:
            method = getattr(owner, name, None)
            is_ours = isinstance(method, MethodType) and method.__func__ in _OUR_METHODS
            if callable(method) and not (is_ours and method.__self__ is owner):
                return owner, name
    return None
