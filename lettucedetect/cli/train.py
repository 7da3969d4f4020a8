"""Fit a detector to the labels in one file or several.

It holds out some sources, compares the result with its base there, and writes a folder to give as --model.
"""

import argparse
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from lettucedetect.cli import options as shared
from lettucedetect.cli.evaluate import LABELS, open_input
from lettucedetect.cli.options import count, flag, fraction
from lettucedetect.cli.tables import conclusion, side_by_side, table
from lettucedetect.cli.terminal import harmless, say, write
from lettucedetect.evaluation.summary import FEW
from lettucedetect.files.streams import is_stream
from lettucedetect.training.settings import DETECTOR_RATE, ENCODER_RATE, FULL_RATE

if TYPE_CHECKING:
    from lettucedetect.jobs.train import TrainingResult

_RATES = f"{DETECTOR_RATE:g} from a detector, {ENCODER_RATE:g} from an encoder, {FULL_RATE:g} with --full"
_FLAGS = {
    "--labels": flag(f"{LABELS}; give it again for a further input", metavar="FILE", action="append"),
    "--base": flag("a plain encoder or a detector, by id or folder (default: starter)", metavar="MODEL"),
    "--weights": flag("each file's passes an epoch; 0 only holds it out (default: 1)", float, "W", nargs="+"),
    "--full": flag("train every weight, not a low-rank adapter", bool),
    "--read-once": flag("teach the base to read passages once for all their answers", bool),
    "--synthetic": flag("add this many generated pairs (default: 0)", int, "N"),
    "--listings": flag("make some of those about made-up business listings", bool),
    "--epochs": flag("passes over the files' rows (default: 3)", count),
    "--learning-rate": flag(f"the peak learning rate (default: {_RATES})", float, "RATE"),
    "--step-tokens": flag("about how many tokens make one update (default: 1000)", count),
    "--validation": flag("the share of rows to hold out (default: 0.15)", fraction),
    "--seed": flag(
        "decides the split, the generated pairs, the order and the first weights (default: 0)", int, "N"
    ),
    "--max-length": flag("leave out training rows with more tokens (default: 4096)", count),
    "--device": flag("cpu, cuda or mps (default: the best one found)"),
    "--precision": flag(
        "auto, the default, is bf16 where the device has it; int8 is for an adapter on a CPU with VNNI",
        choices=["auto", "fp32", "bf16", "int8"],
    ),
    **shared.TEMPLATES,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", metavar="FOLDER", required=True, help="where the detector goes")
    shared.add_existing(parser)
    shared.add_input(parser, "keep rows with one value of this column on one side of the split", "+")
    shared.add_flags(parser.add_argument_group("training"), _FLAGS)


def run(options: argparse.Namespace) -> int:
    from lettucedetect.jobs.train import label_files, train_file

    # Say the columns before the long part. A pipe can be read only once.
    for source, labels in zip(options.input, label_files(options.input, options.labels), strict=True):
        if not is_stream(source) and not (labels and is_stream(labels)):
            open_input(options, source, labels, ("source",))
    result = train_file(
        options.input,
        options.output,
        columns=shared.columns(options),
        group_by=options.group_by,
        split=options.split,
        encoding=options.encoding,
        resume=options.resume,
        overwrite=options.overwrite,
        progress=True,
        **shared.given(options, _FLAGS),
    )
    write(harmless("\n\n".join(_paragraphs(result))), sys.stdout)
    if result.gain and result.gain["verdict"] == "worse":
        say(f"Wrote {options.output}, but its base did better; check the labels, or lower --learning-rate")
    else:
        say(f"Wrote {options.output}; use it with --model {options.output}")
    return 0


def _paragraphs(result: "TrainingResult") -> Iterator[str]:
    trained, threshold = f"Trained on {result.training_rows:,} rows", f"{result.threshold:.2f}"
    if result.unlabelled_rows:
        trained += f", and left out {result.unlabelled_rows:,} with no label"
    if result.failed_rows:
        trained += f", and left out {result.failed_rows:,} on which the judge failed"
    if result.gain:
        gain = result.gain
        if gain["keeps_threshold"]:
            yield f"{trained}. Too few are held out to choose a threshold, so it stays {threshold}:"
        else:
            yield f"{trained}. At threshold {threshold}, and the base at {gain['base_threshold']:.2f}:"
        for title, of_rows in [("Held out", gain), *gain.get("groups", {}).items()]:
            yield f"{side_by_side(title, of_rows, 'base', 'new')}\n{conclusion(of_rows, 'base', 'new model')}"
        return

    yield f"{trained}. At threshold {threshold}:"
    if not result.held_out:  # The first release's folders have no intervals.
        yield f"example F1 {result.example_f1:.3f}, span F1 {result.span_f1:.3f}, on held-out rows"
        return
    yield table("Held out", result.held_out)
    if len(result.held_out["groups"]) > 1:
        yield from (table(name, figures) for name, figures in result.held_out["groups"].items())
    if result.validation_rows < 2 * FEW:
        yield "These are too few rows to trust the figures or the threshold."
