"""Measure a detector against a file's labels.

With --predictions it compares saved results and needs no model; without, it scores the file first.
Labels are offsets, quoted text, or true or false for the whole answer. Intervals are 95% ones.
"""

import argparse
import json
import sys
from collections.abc import Iterable
from itertools import islice
from typing import Any

from lettucedetect.cli import options as shared
from lettucedetect.cli import score
from lettucedetect.cli.terminal import harmless, say, write
from lettucedetect.files.answers import Item
from lettucedetect.files.results import read_run
from lettucedetect.schema import Result


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--predictions", metavar="OUT.jsonl", help="the file or folder that lettucedetect score wrote"
    )
    parser.add_argument("--json", action="store_true", help="print JSON in place of a table")
    for name, other in ("precision", "recall"), ("recall", "precision"):
        wish = f"suggest the threshold with the most {other} at this example-level {name}"
        parser.add_argument(f"--target-{name}", **shared.flag(wish, shared.fraction))
    score.add_job(parser)


def run(options: argparse.Namespace) -> int:
    """Measure the results against the labels, print the figures, and return the exit code."""
    from lettucedetect.evaluation import thresholds
    from lettucedetect.evaluation.labels import Evaluation, join
    from lettucedetect.evaluation.report import check_report, sum_up

    evaluation = Evaluation()

    def collect(done: Iterable[tuple[Item, Result]]) -> None:
        for item, result in done:
            evaluation.add(item, result, grouped=bool(options.group_by))

    if not options.predictions:
        score.run_job(options, ("source", "labels"), collect)
    elif (
        options.output
        or options.min_confidence
        or options.sentences
        or len(shared.detector_arguments(options)) > 1
    ):
        raise argparse.ArgumentError(
            None, "--predictions takes no detector flags and no -o: nothing is scored"
        )
    else:
        answers = shared.open_input(options, ("labels",))
        if options.report:
            check_report(options.report, answers.source, options.predictions, options.overwrite)
        chunks = ([pair] for pair in join(answers, options.predictions))
        sum_up(answers, chunks, read_run(options.predictions), options.report, collect)

    for row, cause in islice(evaluation.errors.items(), 10):
        say(f"error: row {row}: {cause}")
    figures = evaluation.to_json()
    tables = [table("All", figures)]
    tables += [table(name, group) for name, group in figures.get("groups", {}).items()]
    targets = (options.target_precision, options.target_recall)
    if targets != (None, None):
        threshold = thresholds.suggest(evaluation, *targets)
        suggested = None if threshold is None else thresholds.figures_at(evaluation, threshold)
        figures |= {"suggested_threshold": threshold, "at_suggested_threshold": suggested}
        tables.append(_suggestion(figures, *targets))
    write(json.dumps(figures, indent=2) if options.json else harmless("\n\n".join(tables)), sys.stdout)
    return 1 if evaluation.errors else 0


def _suggestion(figures: dict[str, Any], precision: float | None, recall: float | None) -> str:
    targets = {"precision": precision, "recall": recall}
    wanted = " and ".join(f"{name} {target:g}" for name, target in targets.items() if target is not None)
    if not (suggested := figures["at_suggested_threshold"]):
        return f"No threshold reaches {wanted} on these {figures['rows']:,} answers."
    gives = " and ".join(
        f"{name} {_figure(suggested[name], suggested['intervals'][name])}" for name in targets
    )
    return (
        f"For {wanted}, use --threshold {figures['suggested_threshold']}. "
        f"It flags {suggested['flagged']:,} of these {figures['rows']:,} answers, with {gives}."
    )


def _figure(value: float | None, interval: list[float]) -> str:
    return "undefined" if value is None else "{:.3f} ({:.3f}-{:.3f})".format(value, *interval)


def table(title: str, figures: dict[str, Any]) -> str:
    """Lay out the figures of all rows, or of one group, for a terminal."""
    left_out = f", and {figures['errors']:,} left out with errors" if figures["errors"] else ""
    left_out += f", and {figures['empty']:,} left out as empty" if figures["empty"] else ""
    lines = [
        f"{title}: {figures['rows']:,} answers{left_out}",
        " " * 10 + "".join(f"{name:<22}" for name in figures["example"]),
    ]
    for level, intervals in figures["intervals"].items():
        if level == "span" and figures["rows"] and figures[level]["f1"] is None:
            continue  # Only whole answers were judged.
        cells = (_figure(value, intervals[name]) for name, value in figures[level].items())
        lines.append(f"  {level:<8}" + "".join(f"{cell:<22}" for cell in cells))
    return "\n".join(line.rstrip() for line in lines)
