"""Say whether a new run is worse than an old one.

It pairs the rows of two results by id, else by question or row number, and needs no model. With --labels it
compares two models or thresholds on the same answers. With --fail-if-worse it exits with 3 when the new run
is worse by more than chance explains, and with 1 when the new run has failed rows.
"""

import argparse
import json
import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from lettucedetect.cli.tables import conclusion, side_by_side
from lettucedetect.cli.terminal import harmless, say, write

if TYPE_CHECKING:
    from lettucedetect.evaluation.comparison import Comparison, Pair

_SHOWN = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", metavar="OLD", help="a file or folder that lettucedetect score wrote")
    parser.add_argument("new", metavar="NEW", help="another: of new answers, or with --labels of the same")
    labels = "compare the detectors against a review's file, a judge's results or labelled rows"
    parser.add_argument("--labels", metavar="FILE", help=labels)
    parser.add_argument("--labels-column", metavar="NAME", help="in that file (default: labels)")
    parser.add_argument("--json", action="store_true", help="print JSON in place of text")
    parser.add_argument("--report", metavar="OUT.html", help="write a page with the answers side by side")
    parser.add_argument("--overwrite", action="store_true", help="replace an existing report")
    parser.add_argument("--fail-if-worse", action="store_true", help="exit with 3 if it is clearly worse")


def run(options: argparse.Namespace) -> int:
    from lettucedetect.jobs.compare import compare_with_pairs

    if options.labels_column and not options.labels:
        raise argparse.ArgumentError(None, "--labels-column needs --labels")
    columns = {"labels": options.labels_column} if options.labels_column else {}
    comparison, pairs = compare_with_pairs(
        options.old, options.new, options.labels, columns, options.report, options.overwrite
    )
    if options.json:
        write(json.dumps(comparison.to_dict(), indent=2), sys.stdout)
    else:
        write(harmless("\n".join(_lines(comparison, pairs))), sys.stdout)
    if options.report:
        say(f"Wrote {options.report}")
    if options.fail_if_worse and comparison.is_worse:
        say("The new run is worse")
        return 3
    if options.fail_if_worse and comparison.failed["new"]:
        say(f"error: {comparison.failed['new']:,} of the new run's rows failed, so it can't pass")
        return 1
    return 0


def _rates(comparison: "Comparison") -> Iterator[str]:
    low, high = comparison.interval
    yield f"Hallucination rate: {comparison.old_rate:.1%} -> {comparison.new_rate:.1%}"
    change = f"{100 * comparison.change:+.1f} points (95% interval {100 * low:+.1f} to {100 * high:+.1f})"
    if low <= 0 <= high and comparison.verdict != "no clear change":
        scores = f"{comparison.old_score:.2f} -> {comparison.new_score:.2f}"
        yield f"Change: {change}: {comparison.verdict} by its scores, whose mean went {scores}"
    else:
        yield f"Change: {change}: {comparison.verdict}"


def _lines(comparison: "Comparison", pairs: Sequence["Pair"]) -> Iterator[str]:
    if comparison.accuracy:
        yield side_by_side("Labelled", comparison.accuracy, "old", "new")
        yield conclusion(comparison.accuracy, "old detector", "new detector")
    else:
        yield from _rates(comparison)
    yield f"Paired by {comparison.paired_by}: {comparison.paired:,} answers"
    left_out = {"unpaired": comparison.unpaired, "failed": comparison.failed, "empty": comparison.empty}
    for kind, counts in left_out.items():
        if any(counts.values()):
            yield f"Left out as {kind}: {counts['old']:,} old, {counts['new']:,} new"
    for title, move in ("Worse", 1), ("Better", -1):
        moved = [pair for pair in pairs if pair.move == move]
        yield f"{title}: {len(moved):,}"
        for name, old, new, _ in moved[:_SHOWN]:
            quotes = " | ".join(span.get("text", "") for span in old["spans"] + new["spans"])
            on_one_line = " ".join(quotes.split())
            yield f"  {name}  {old.get('score', 0):.2f} -> {new.get('score', 0):.2f}  {on_one_line[:70]}"
        if len(moved) > _SHOWN:
            yield f"  and {len(moved) - _SHOWN:,} more"
