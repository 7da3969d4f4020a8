"""Measure a detector, or its saved results, against labels."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from tqdm.auto import tqdm

from lettucedetect import checks
from lettucedetect.detectors.base import BaseDetector
from lettucedetect.evaluation import gates, thresholds
from lettucedetect.evaluation.labels import Evaluation, join
from lettucedetect.evaluation.report import check_report, sum_up
from lettucedetect.files.answers import AnswerFile, Item
from lettucedetect.files.labelling import open_labelled, protect_labels
from lettucedetect.files.results import read_run
from lettucedetect.files.streams import Source
from lettucedetect.jobs.score import Job
from lettucedetect.jobs.scorer import LocalScorer, Scorer, results_for
from lettucedetect.models.inference import HallucinationDetector
from lettucedetect.schema import Result, RowWarning
from lettucedetect.wording import option


def evaluate_file(
    source: Source,
    detector: BaseDetector | HallucinationDetector | None = None,
    *,
    predictions: Source | None = None,
    labels: Source | None = None,
    threshold: float | None = None,
    target_precision: float | None = None,
    target_recall: float | None = None,
    fail_under: Mapping[str, float] | None = None,
    report: Source | None = None,
    columns: Mapping[str, str] | None = None,
    group_by: str | None = None,
    split: str | None = None,
    encoding: str | None = None,
    min_confidence: float = 0.0,
    overwrite: bool = False,
    progress: bool = False,
) -> dict[str, Any]:
    """Measure a detector or its saved results against labels, as `lettucedetect evaluate` does.

    Args:
        source: A file of answers.
        detector: Any detector, which then scores the labelled rows. Give this or ``predictions``.
        predictions: What `score_file` wrote for ``source``.
        labels: A review's file or a judge's results, in place of the labels column.
        threshold: Flag the saved ``predictions`` that score above this. Only the example level is then
            measured.
        target_precision: Suggest the threshold with the most recall at this precision.
        target_recall: Suggest the threshold with the most precision at this recall.
        fail_under: The least that each named figure may be, such as ``{"auroc": 0.9}``. The names are auroc,
            f1, precision, recall, span_f1, span_precision and span_recall.
        report: An HTML page to write as well.
        columns: Column names by role, in place of the usual ones.
        group_by: A column whose values each get figures of their own, under ``"groups"``.
        split: Which split of a data set, or which sheet of a workbook.
        encoding: Of a text file. By default it is detected.
        min_confidence: Less confident spans of ``detector`` are dropped.
        overwrite: Replace an existing report.
        progress: Show a progress bar.

    Returns:
        What ``evaluate --json`` prints: the ``example`` and ``span`` figures, with None for an undefined one,
        their ``intervals``, any ``groups``, and the counts ``rows``, ``empty``, ``unlabelled`` and
        ``errors``, of which ``bad_labels`` are due to the labels. A target adds ``suggested_threshold``,
        which is None if none reaches it, and ``at_suggested_threshold``. With ``fail_under``, ``failures``
        says why the gate is not passed, and is empty if it is. Rows that are left out with an error are named
        in warnings.
    """
    if (detector is None) == (predictions is None):
        raise TypeError("evaluate_file needs either a detector or predictions")
    if detector is not None and threshold is not None:
        raise TypeError("threshold is for saved predictions; give a detector its threshold as you make it")
    if predictions is not None and min_confidence:
        raise TypeError("min_confidence is for a detector: with predictions, nothing is scored")
    targets = {"target_precision": target_precision, "target_recall": target_recall, "threshold": threshold}
    for name, value in targets.items():
        if value is not None:
            checks.probability(name, value)
    floors = gates.checked_floors(fail_under or {})

    roles = {**(columns or {}), "group": group_by}
    answers = open_labelled(source, labels, roles, split, encoding, () if detector is None else ("source",))
    protect_labels(labels, report)
    if detector is not None:
        scorer = LocalScorer(detector, min_confidence)
        evaluation = evaluate_scorer(answers, lambda: scorer, None, report, False, overwrite, progress)
    elif predictions is not None:
        evaluation = evaluate_saved(answers, predictions, threshold, report, overwrite)

    rows_by_cause: dict[str, list[int]] = {}
    for row, cause in evaluation.errors.items():
        rows_by_cause.setdefault(cause, []).append(row)
    for cause, rows in rows_by_cause.items():
        checks.warn(RowWarning(f"{cause} (left out of the figures)", rows))
    return figures_of(evaluation, target_precision, target_recall, floors)


def evaluate_saved(
    answers: AnswerFile, predictions: Source, threshold: float | None, report: Source | None, overwrite: bool
) -> Evaluation:
    """Measure saved results, at their own threshold or at another."""
    evaluation, run = Evaluation(), read_run(predictions)
    settings = run.get("settings", {})
    if threshold == settings.get("threshold"):
        threshold = None
    if report and threshold is not None:
        raise ValueError(
            f"a report shows the saved spans, so it can't have another {option('threshold=...')}; "
            "score the file again at that one"
        )
    if report:
        check_report(report, answers.source, predictions, overwrite)
    chunks = ([pair] for pair in join(answers, predictions))
    sum_up(answers, chunks, run, report, partial(_collect, evaluation, answers))
    return evaluation if threshold is None else evaluation.at(threshold, settings.get("min_confidence", 0.0))


def evaluate_scorer(
    answers: AnswerFile,
    load: Callable[[], Scorer],
    output: Source | None,
    report: Source | None,
    resume: bool,
    overwrite: bool,
    progress: bool,
) -> Evaluation:
    """Score and measure. ``load`` makes the scorer, and is called once the files have been checked."""
    evaluation = Evaluation()
    collect = partial(_collect, evaluation, answers)
    job = Job(answers, output, report, resume, overwrite)
    if output or report:
        job.run(load(), progress, collect)
        return evaluation

    scorer = load()
    with tqdm(total=job.input["rows"], unit="row", smoothing=0, leave=False, disable=not progress) as bar:

        def labelled_items() -> Iterator[Item]:
            """Nothing is saved, so the rows that nobody labelled need no scoring."""
            for item in answers:
                if item.is_unlabelled:
                    collect([(item, {"row": item.row})])
                    bar.update()
                else:
                    yield item

        for items, outcomes in scorer.chunks(labelled_items(), bar.update):
            collect(zip(items, results_for(items, outcomes), strict=True))
    return evaluation


def _collect(evaluation: Evaluation, answers: AnswerFile, done: Iterable[tuple[Item, Result]]) -> None:
    for item, result in done:
        evaluation.add(item, result, grouped="group" in answers.columns)


def figures_of(
    evaluation: Evaluation, precision: float | None, recall: float | None, floors: Mapping[str, float]
) -> dict[str, Any]:
    """The figures, with the threshold that meets any targets, and the failures of any gate."""
    figures = evaluation.to_json()
    if precision is not None or recall is not None:
        threshold = thresholds.suggest(evaluation, precision, recall)
        suggested = None if threshold is None else thresholds.figures_at(evaluation, threshold)
        figures |= {"suggested_threshold": threshold, "at_suggested_threshold": suggested}
    if floors:
        figures["failures"] = gates.failures(figures, floors)
    return figures
