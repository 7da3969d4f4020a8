"""Measure a detector against a file's labels.

With --predictions it compares saved results and needs no model; without, it scores the file first.
Intervals are 95% bootstrap intervals over the answers.
"""

import argparse
import json
import sys
from collections.abc import Iterable
from itertools import islice

from lettucedetect.cli import options as shared
from lettucedetect.cli import score
from lettucedetect.cli.terminal import harmless, say, write
from lettucedetect.evaluation.report import check_report, sum_up
from lettucedetect.files.answers import Item
from lettucedetect.schema import Json, Result


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--predictions", metavar="OUT.jsonl", help="the file or folder that lettucedetect score wrote"
    )
    parser.add_argument("--json", action="store_true", help="print JSON in place of a table")
    score.add_job(parser)


def run(options: argparse.Namespace) -> int:
    from lettucedetect.evaluation.labels import Evaluation, join

    evaluation = Evaluation()

    def collect(done: Iterable[tuple[Item, Result]]) -> None:
        for item, result in done:
            evaluation.add(item, result, grouped=bool(options.group_by))

    if not options.predictions:
        score.run_job(options, ("source", "labels"), collect)
    elif options.output or options.min_confidence or len(shared.detector_arguments(options)) > 1:
        raise argparse.ArgumentError(
            None, "--predictions takes no detector flags and no -o: nothing is scored"
        )
    else:
        answers = shared.open_input(options, ("labels",))
        if options.report:
            check_report(options.report, answers.source, options.predictions, options.overwrite)
        sum_up(answers, ([pair] for pair in join(answers, options.predictions)), options.report, collect)

    for row, cause in islice(evaluation.errors.items(), 10):
        say(f"error: row {row}: {cause}")
    found = evaluation.to_json()
    tables = (_table(name, figures) for name, figures in [("All", found), *found.get("groups", {}).items()])
    write(json.dumps(found, indent=2) if options.json else harmless("\n\n".join(tables)), sys.stdout)
    return int(bool(evaluation.errors))


def _table(title: str, figures: Json) -> str:
    left_out = f", and {figures['errors']:,} left out with errors" if figures["errors"] else ""
    left_out += f", and {figures['empty']:,} left out as empty" if figures["empty"] else ""
    lines = [
        f"{title}: {figures['rows']:,} answers{left_out}",
        " " * 10 + "".join(f"{name:<22}" for name in figures["example"]),
    ]
    for level, intervals in figures["intervals"].items():
        cells = (
            "undefined" if value is None else "{:.3f} ({:.3f}-{:.3f})".format(value, *intervals[name])
            for name, value in figures[level].items()
        )
        lines.append(f"  {level:<8}" + "".join(f"{cell:<22}" for cell in cells))
    return "\n".join(line.rstrip() for line in lines)
