"""Score every row of a file, in order, in a way that survives a kill."""

import copy
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

from lettucedetect import checks
from lettucedetect.detectors.arguments import Example
from lettucedetect.detectors.base import BatchDetector
from lettucedetect.jobs import results
from lettucedetect.jobs.answers import AnswerFile, Item
from lettucedetect.jobs.report import Report
from lettucedetect.jobs.results import Result
from lettucedetect.jobs.streams import Source, check_target
from lettucedetect.jobs.summary import Summary
from lettucedetect.models.inference import HallucinationDetector
from lettucedetect.schema import EndpointError, PredictionError, RowWarning

ROWS_AT_ONCE = 256

Listener = Callable[[Sequence[tuple[Item, Result]]], object]


def score_file(
    detector: Any,
    source: Source,
    output: Source,
    *,
    report: Source | None = None,
    columns: Mapping[str, str] | None = None,
    group_by: str | None = None,
    split: str | None = None,
    encoding: str | None = None,
    min_confidence: float = 0.0,
    resume: bool = False,
    overwrite: bool = False,
    progress: bool = False,
) -> Summary:
    """`lettucedetect score`, from Python: write one JSON line to ``output`` for each row of ``source``.

    ``columns`` maps roles (prompt, context, question, answer, id, labels) to column names. The other
    options are the command's flags. A bad row gets an ``error`` and is counted in ``Summary.errors``.
    """
    answers = AnswerFile(source, {**(columns or {}), "group": group_by}, split, encoding)
    return Job(answers, output, report, resume, overwrite).run(detector, min_confidence, progress)


class Job:
    """Checks the input and the outputs first, so that a mistake shows before a model is loaded."""

    def __init__(
        self, answers: AnswerFile, output: Source | None, report: Source | None, resume: bool, overwrite: bool
    ) -> None:
        self.answers, self.output, self.report, self.resume = answers, output, report, resume
        if resume and overwrite:
            raise ValueError("resume and overwrite exclude each other")
        targets = [output, results.settings_path(output)] if output else []
        if output:
            check_target(output, [answers.source], resume or overwrite, "--resume to finish it, or ")
            if Path(output).exists() and not Path(output).is_file():
                raise ValueError(f"the output must be a regular file, which {output} is not")
            check_target(targets[1], [answers.source], True)
        if report:
            check_target(report, [answers.source], resume or overwrite)
            if any(Path(report).resolve() == Path(target).resolve() for target in targets):
                raise ValueError("the report and the output must be different files")
        self.input = answers.survey()
        if resume and self.input["sha256"] is None:
            raise ValueError(f"cannot resume from {answers.name}: there is no telling whether it has changed")

    def run(
        self, detector: Any, min_confidence: float, progress: bool, listener: Listener | None = None
    ) -> Summary:
        """``listener`` gets the rows and their results, those of a resumed run included, in order."""
        checks.probability("min_confidence", min_confidence)
        summary, report = Summary(), Report(self.answers.name) if self.report else None
        for done in self._chunks(detector, min_confidence, progress):
            for item, result in done:
                summary.add(result, item.group if "group" in self.answers.columns else None)
                if report:
                    report.add(item, result)
            if listener:
                listener(done)
        if report and self.report:
            report.write(self.report, summary)
        return summary

    def _chunks(
        self, detector: Any, min_confidence: float, progress: bool
    ) -> Iterator[list[tuple[Item, Result]]]:
        detector = _for_jobs(detector)
        items, file, kept = iter(self.answers), None, 0
        with ExitStack() as stack:
            if self.output:
                run = {
                    "input": self.input,
                    "settings": detector.result_settings() | {"min_confidence": min_confidence},
                }
                run["model"] = str(getattr(detector, "model_path", None) or run["settings"].get("model"))
                file, kept = stack.enter_context(results.open_results(self.output, run, self.resume))
                saved = zip(islice(items, kept), results.read_results(self.output), strict=False)
                while done := list(islice(saved, ROWS_AT_ONCE)):
                    yield done
            bar = stack.enter_context(
                tqdm(
                    total=self.input["rows"],
                    initial=kept,
                    unit="row",
                    smoothing=0,
                    leave=False,
                    disable=not progress,
                )
            )
            if isinstance(detector, BatchDetector):
                detector.progress = bar.update
            while chunk := list(islice(items, ROWS_AT_ONCE)):
                found = _score(detector, chunk, min_confidence)
                if file:
                    results.append(file, map(results.to_line, found))
                bar.update(chunk[-1].row + 1 - bar.n)
                yield list(zip(chunk, found, strict=True))


def _for_jobs(detector: Any) -> Any:
    """A copy that shares the model, reads all of a long input, and never takes a failure for clean."""
    detector = copy.copy(detector.detector if isinstance(detector, HallucinationDetector) else detector)
    if isinstance(detector, BatchDetector):
        vars(detector).update(overflow="window", on_error="raise")
    return detector


def _score(detector: Any, items: Sequence[Item], min_confidence: float) -> list[Result]:
    found = {item.row: {"row": item.row} | ({} if item.id is None else {"id": item.id}) for item in items}
    examples: dict[int, Example] = {}
    for item in items:
        try:
            examples[item.row] = item.example(detector.max_chars)
        except (TypeError, ValueError) as error:
            found[item.row]["error"] = str(error)
    rows = list(examples)
    if blank := [row for row in rows if not examples[row].answer.strip()]:
        checks.warn(RowWarning("the answer is empty, so it has no spans", blank))

    failures: dict[int, str] = {}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", RowWarning)
        try:
            verdicts = _verdicts(detector, list(examples.values()), min_confidence)
        except EndpointError as error:  # No row's fault: stop, so that a resumed job tries these again.
            raise RuntimeError(
                f"stopped before row {items[0].row}: {error.failures[min(error.failures)]}"
            ) from error
        except PredictionError as error:
            verdicts, failures = error.results, error.failures
    for message in (warning.message for warning in caught if isinstance(warning.message, Warning)):
        checks.warn(
            RowWarning(message.cause, [rows[at] for at in message.rows])
            if isinstance(message, RowWarning)
            else message
        )

    for at, (row, verdict) in enumerate(zip(rows, verdicts, strict=True)):
        found[row] |= (
            {"error": failures[at]} if at in failures else verdict | {"hallucinated": bool(verdict["spans"])}
        )
    return list(found.values())


def _verdicts(detector: Any, examples: Sequence[Example], min_confidence: float) -> list[Any]:
    """A file's rows all have a prompt, or all have a context."""
    sources: list[Any] = [example.source for example in examples]
    answers = [example.answer for example in examples]
    if all(isinstance(source, str) for source in sources):
        return detector.score_prompt_batch(sources, answers, min_confidence)
    return detector.score_batch(
        [s.passages for s in sources], answers, [s.question for s in sources], min_confidence
    )
