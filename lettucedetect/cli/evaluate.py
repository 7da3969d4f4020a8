"""Measure a detector against a file's labels.

With --predictions it compares saved results and needs no model; without, it scores the file first.
Labels are offsets, quoted text, or true or false for the whole answer. Intervals are 95% ones. It exits
with 1 if a row could not be measured, and otherwise with 3 if a figure misses --fail-under.
"""

import argparse
import json
import sys
from itertools import islice
from typing import TYPE_CHECKING, Any

from lettucedetect.cli import options as shared
from lettucedetect.cli import score
from lettucedetect.cli.tables import table, with_interval
from lettucedetect.cli.terminal import harmless, say, write
from lettucedetect.evaluation.gates import checked_floors
from lettucedetect.files.answers import AnswerFile
from lettucedetect.files.labelling import open_labelled, protect_labels
from lettucedetect.files.streams import Source

if TYPE_CHECKING:
    from lettucedetect.evaluation.labels import Evaluation

LABELS = "a review's file, or the results of score --method llm, in place of a labels column"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--predictions", metavar="OUT.jsonl", help="the file or folder that lettucedetect score wrote"
    )
    parser.add_argument("--labels", metavar="FILE", help=LABELS)
    parser.add_argument("--json", action="store_true", help="print JSON in place of a table")
    for name, other in ("precision", "recall"), ("recall", "precision"):
        wish = f"suggest the threshold with the most {other} at this example-level {name}"
        parser.add_argument(f"--target-{name}", **shared.flag(wish, shared.fraction))
    gate = (
        "exit with 3 if a figure is lower or undefined, as in auroc=0.9,recall=0.8; the figures are auroc, "
        "f1, precision, recall, span_f1, span_precision and span_recall"
    )
    parser.add_argument("--fail-under", **shared.flag(gate, _floors, "FIGURE=0..1", action="extend"))
    score.add_job(parser)


def _floors(text: str) -> list[tuple[str, float]]:
    """Read floors such as "auroc=0.9,f1=0.7"."""
    try:
        floors = {name: float(floor) for name, floor in (part.split("=") for part in text.split(","))}
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"write a figure and a number, as in auroc=0.9; got {text!r}"
        ) from None
    try:
        return list(checked_floors(floors).items())
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def run(options: argparse.Namespace) -> int:
    """Measure the results against the labels, print the figures, and return the exit code."""
    from lettucedetect.jobs.evaluate import figures_of

    protect_labels(options.labels, options.output, options.report)
    evaluation = _of_saved(options) if options.predictions else _of_detector(options)
    for row, cause in islice(evaluation.errors.items(), 10):
        say(f"error: row {row}: {cause}")
    targets = (options.target_precision, options.target_recall)
    figures = figures_of(evaluation, *targets, dict(options.fail_under or ()))
    tables = [table("All", figures)]
    tables += [table(name, group) for name, group in figures.get("groups", {}).items()]
    if "suggested_threshold" in figures:
        tables.append(_suggestion(figures, *targets))
    write(json.dumps(figures, indent=2) if options.json else harmless("\n\n".join(tables)), sys.stdout)
    for failure in figures.get("failures", ()):
        say(f"--fail-under: {failure}")
    if evaluation.errors:
        return 1
    return 3 if figures.get("failures") else 0


def open_input(
    options: argparse.Namespace, source: Source, labels: Source | None, needs: tuple[str, ...]
) -> AnswerFile:
    """Open the answers with their labels, and say which columns were chosen."""
    roles = shared.columns(options) | {"group": options.group_by}
    answers = open_labelled(source, labels, roles, options.split, options.encoding, needs)
    columns = ", ".join(f"{role}={name}" for role, name in answers.columns.items())
    say(f"Columns: {columns}; labels from {labels}" if labels else f"Columns: {columns}")
    return answers


def _of_saved(options: argparse.Namespace) -> "Evaluation":
    from lettucedetect.jobs.evaluate import evaluate_saved

    threshold, options.threshold = options.threshold, None  # It applies to the results of either method.
    has_detector_flags = len(shared.detector_arguments(options)) > 1
    if has_detector_flags or options.output or options.min_confidence or options.sentences:
        raise argparse.ArgumentError(
            None, "--predictions takes no detector flags but --threshold, and no -o: nothing is scored"
        )
    answers = open_input(options, options.input, options.labels, ())
    return evaluate_saved(answers, options.predictions, threshold, options.report, options.overwrite)


def _of_detector(options: argparse.Namespace) -> "Evaluation":
    from lettucedetect.jobs.evaluate import evaluate_scorer
    from lettucedetect.jobs.scorer import LocalScorer
    from lettucedetect.models.inference import HallucinationDetector

    if options.resume and not options.output:
        raise argparse.ArgumentError(None, "--resume needs the output to finish: -o OUT.jsonl")
    arguments = shared.detector_arguments(options)
    return evaluate_scorer(
        open_input(options, options.input, options.labels, ("source",)),
        lambda: LocalScorer(HallucinationDetector(**arguments), options.min_confidence, options.sentences),
        options.output,
        options.report,
        options.resume,
        options.overwrite,
        sys.stderr.isatty(),
    )


def _suggestion(figures: dict[str, Any], precision: float | None, recall: float | None) -> str:
    targets = {"precision": precision, "recall": recall}
    wanted = " and ".join(f"{name} {target:g}" for name, target in targets.items() if target is not None)
    if not (suggested := figures["at_suggested_threshold"]):
        return f"No threshold reaches {wanted} on these {figures['rows']:,} answers."
    gives = " and ".join(
        f"{name} {with_interval(suggested[name], suggested['intervals'][name])}" for name in targets
    )
    return (
        f"For {wanted}, use --threshold {figures['suggested_threshold']}. "
        f"It flags {suggested['flagged']:,} of these {figures['rows']:,} answers, with {gives}."
    )
