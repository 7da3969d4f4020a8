"""Say whether a new run is worse than an old one.

It pairs the rows of two results by id, else by row number, and needs no model. With --fail-if-worse it exits
with 3 when the 95% interval of the change lies above zero, and with 1 when the new run has failed rows.
"""

import argparse
import json
import sys
from collections.abc import Iterator, Sequence

from lettucedetect.cli.terminal import harmless, say, write
from lettucedetect.evaluation.comparison import Comparison, Pair

_SHOWN = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", metavar="OLD", help="a file or folder that lettucedetect score wrote")
    parser.add_argument("new", metavar="NEW", help="another, from the same model and threshold")
    parser.add_argument("--json", action="store_true", help="print JSON in place of text")
    parser.add_argument("--report", metavar="OUT.html", help="write a page with the answers side by side")
    parser.add_argument("--overwrite", action="store_true", help="replace an existing report")
    parser.add_argument("--fail-if-worse", action="store_true", help="exit with 3 if the rate clearly rose")


def run(options: argparse.Namespace) -> int:
    from lettucedetect.jobs.compare import compare_with_pairs

    found, pairs = compare_with_pairs(options.old, options.new, options.report, options.overwrite)
    text = (
        json.dumps(found.to_dict(), indent=2) if options.json else harmless("\n".join(_lines(found, pairs)))
    )
    write(text, sys.stdout)
    if options.report:
        say(f"Wrote {options.report}")
    if options.fail_if_worse and found.is_worse:
        say("The new run is worse")
        return 3
    if options.fail_if_worse and found.failed["new"]:
        say(f"error: {found.failed['new']:,} of the new run's rows failed, so it can't pass")
        return 1
    return 0


def _lines(found: Comparison, pairs: Sequence[Pair]) -> Iterator[str]:
    low, high = found.interval
    verdict = "worse" if found.is_worse else "better" if high < 0 else "no clear change"
    yield f"Hallucination rate: {found.old_rate:.1%} -> {found.new_rate:.1%}"
    interval = f"95% interval {100 * low:+.1f} to {100 * high:+.1f}"
    yield f"Change: {100 * found.change:+.1f} points ({interval}): {verdict}"
    yield f"Paired by {found.paired_by}: {found.paired:,} answers"
    for kind in ("unpaired", "failed", "empty"):
        if any((counts := getattr(found, kind)).values()):
            yield f"Left out as {kind}: {counts['old']:,} old, {counts['new']:,} new"
    for title, move in ("Worse", 1), ("Better", -1):
        moved = [pair for pair in pairs if pair.move == move]
        yield f"{title}: {len(moved):,}"
        for name, old, new in moved[:_SHOWN]:
            flagged = " ".join(" | ".join(s.get("text", "") for s in old["spans"] + new["spans"]).split())
            yield f"  {name}  {old.get('score', 0):.2f} -> {new.get('score', 0):.2f}  {flagged[:70]}"
        yield from [f"  and {len(moved) - _SHOWN:,} more"] * (len(moved) > _SHOWN)
