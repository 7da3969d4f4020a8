"""Fit a detector to a file's labels.

It holds out some sources, chooses the threshold on them, and writes a folder to give as --model.
"""

import argparse
import sys

from lettucedetect.cli import options as shared
from lettucedetect.cli.options import count, flag, fraction
from lettucedetect.cli.terminal import say, write
from lettucedetect.files.streams import is_stream

_FLAGS = {
    "--base": flag("a plain encoder or a detector, by id or folder (default: starter)", metavar="MODEL"),
    "--full": flag("train every weight, not a low-rank adapter", bool),
    "--synthetic": flag("add this many generated pairs (default: 0)", int, "N"),
    "--listings": flag("make some of those about made-up business listings", bool),
    "--epochs": flag("passes over the file's rows (default: 3)", count),
    "--learning-rate": flag("at its peak (default: 8e-4, and 3e-5 with --full)", float, "RATE"),
    "--step-tokens": flag("about how many tokens make one update (default: 1000)", count),
    "--validation": flag("the share of rows to hold out (default: 0.15)", fraction),
    "--seed": flag("(default: 0)", int, "N"),
    "--max-length": flag("leave out training rows with more tokens (default: 4096)", count),
    "--device": flag("cpu, cuda or mps (default: the best one found)"),
    **shared.TEMPLATES,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", metavar="FOLDER", required=True, help="where the detector goes")
    shared.add_existing(parser)
    shared.add_input(parser, "keep rows with one value of this column on one side of the split")
    shared.add_flags(parser.add_argument_group("training"), _FLAGS)


def run(options: argparse.Namespace) -> int:
    from lettucedetect.jobs.train import train_file

    if not is_stream(options.input):  # Say the columns before the long part. A pipe can be read only once.
        shared.open_input(options, ("source", "labels"))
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
    write(
        f"Trained on {result.training_rows:,} rows. On {result.validation_rows:,} held-out rows, "
        f"at threshold {result.threshold:.2f}: "
        f"example F1 {result.example_f1:.3f}, span F1 {result.span_f1:.3f}",
        sys.stdout,
    )
    say(f"Wrote {options.output}; use it with --model {options.output}")
    return 0
