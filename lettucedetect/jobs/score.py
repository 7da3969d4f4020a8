"""Score every row of a file, in order, in a way that survives a kill."""

import os
from collections.abc import Generator, Mapping
from contextlib import ExitStack, closing
from itertools import islice
from typing import Any

from tqdm.auto import tqdm

from lettucedetect.detectors.base import BaseDetector
from lettucedetect.evaluation.report import check_report, sum_up
from lettucedetect.evaluation.summary import Summary
from lettucedetect.files import parts, results
from lettucedetect.files.answers import AnswerFile, Item
from lettucedetect.files.streams import Source
from lettucedetect.jobs.scorer import ROWS_AT_ONCE, LocalScorer, Scorer, batched, results_for
from lettucedetect.jobs.upgrade import upgrade_results
from lettucedetect.models.inference import HallucinationDetector
from lettucedetect.schema import Result


def score_file(
    detector: BaseDetector | HallucinationDetector,
    source: Source,
    output: Source,
    *,
    report: Source | None = None,
    columns: Mapping[str, str] | None = None,
    group_by: str | None = None,
    split: str | None = None,
    encoding: str | None = None,
    min_confidence: float = 0.0,
    sentences: bool = False,
    resume: bool = False,
    overwrite: bool = False,
    progress: bool = False,
) -> Summary:
    """Write one JSON line to ``output`` for each row of ``source``, as `lettucedetect score` does.

    Args:
        detector: Any detector.
        source: A file, a folder, a Hub data set's name, or "-" for standard input.
        output: The file of results. The run's settings are saved beside it.
        report: An HTML page to write as well.
        columns: Column names by role (prompt, context, question, answer, id or labels), in place of the
            usual ones.
        group_by: A column whose values each get a summary of their own, in ``Summary.groups``.
        split: Which split of a data set or sheet of a workbook, or which value of a ``split`` column.
        encoding: Of a text file. By default it is detected.
        min_confidence: Less confident spans are dropped.
        sentences: Give each row its sentences, with their evidence.
        resume: Finish the job that wrote ``output``. The device and the batch limits may have changed.
        overwrite: Replace an existing output or report. Old results stay until the first new ones are ready,
            and the input is never replaced.
        progress: Show a progress bar.

    Returns:
        The counts and the hallucination rate. A bad row gets an ``error``, and counts in ``Summary.errors``.
    """
    answers = AnswerFile(source, {**(columns or {}), "group": group_by}, split, encoding)
    job = Job(answers, output, report, resume, overwrite)
    return job.run(LocalScorer(detector, min_confidence, sentences), progress)


class Job:
    """Checks the input and the outputs first, so that a mistake shows before a model is loaded.

    With ``in_parts``, the output is a folder of files in place of one.
    """

    def __init__(
        self,
        answers: AnswerFile,
        output: Source | None,
        report: Source | None,
        resume: bool,
        overwrite: bool,
        in_parts: bool = False,
    ) -> None:
        self.answers, self.output, self.report, self.resume = answers, output, report, resume
        self._in_parts = in_parts
        self._store = parts if in_parts else results
        if resume and overwrite:
            raise ValueError("resume and overwrite exclude each other")
        if output:
            self._store.check_output(output, answers.source, resume or overwrite)
        if report:
            check_report(report, answers.source, output, resume or overwrite)
        self.input = answers.survey()
        if resume and self.input["sha256"] is None:
            raise ValueError(f"cannot resume from {answers.name}: there is no telling whether it has changed")

    def run(self, scorer: Scorer, progress: bool, listener: results.Listener | None = None) -> Summary:
        """Score the rows that are not saved yet, and sum up all of them.

        ``listener`` gets the rows and their results in order, those of a resumed run included.
        """
        run = {"input": self.input, **scorer.describe()} if self.output or self.report else {}
        if self.resume and self.output and os.path.exists(self.output):
            upgrade_results(self.output, self.answers, scorer, run, self._in_parts)
        with closing(self._chunks(scorer, run, progress)) as chunks:
            return sum_up(self.answers, chunks, run, self.report, listener)

    def _chunks(
        self, scorer: Scorer, run: dict[str, Any], progress: bool
    ) -> Generator[list[tuple[Item, Result]], None, None]:
        items = iter(self.answers)
        save, kept = None, 0
        with ExitStack() as stack:
            if self.output:
                save, kept = stack.enter_context(self._store.open_output(self.output, run, self.resume))
                pairs = zip(islice(items, kept), results.read_results(self.output), strict=False)
                saved = ((item, results.marked_if_empty(item, result)) for item, result in pairs)
                yield from batched(saved, ROWS_AT_ONCE)
            total = self.input["rows"]
            bar = stack.enter_context(
                tqdm(total=total, initial=kept, unit="row", smoothing=0, leave=False, disable=not progress)
            )
            for chunk, outcomes in scorer.chunks(items, bar.update):
                done = list(zip(chunk, results_for(chunk, outcomes), strict=True))
                if save:
                    save([result for _, result in done])
                bar.update(chunk[-1].row + 1 - bar.n)
                yield done
