"""Fit a detector to the labels in one file or several.

It holds out some sources, chooses the threshold on them, and writes a folder to give as --model.
"""

import argparse
import sys

from lettucedetect.cli import options as shared
from lettucedetect.cli.evaluate import table
from lettucedetect.cli.options import count, flag, fraction
from lettucedetect.cli.terminal import harmless, say, write
from lettucedetect.files.streams import is_stream

_FLAGS = {
    "--base": flag("a plain encoder or a detector, by id or folder (default: starter)", metavar="MODEL"),
    "--weights": flag("each file's passes an epoch; 0 only holds it out (default: 1)", float, "W", nargs="+"),
    "--full": flag("train every weight, not a low-rank adapter", bool),
    "--read-once": flag("teach the base to read passages once for all their answers", bool),
    "--synthetic": flag("add this many generated pairs (default: 0)", int, "N"),
    "--listings": flag("make some of those about made-up business listings", bool),
    "--epochs": flag("passes over the files' rows (default: 3)", count),
    "--learning-rate": flag("at its peak (default: 8e-4, and 3e-5 with --full)", float, "RATE"),
    "--step-tokens": flag("about how many tokens make one update (default: 1000)", count),
    "--validation": flag("the share of rows to hold out (default: 0.15)", fraction),
    "--seed": flag("(default: 0)", int, "N"),
    "--max-length": flag("leave out training rows with more tokens (default: 4096)", count),
    "--device": flag("cpu, cuda or mps (default: the best one found)"),
    "--precision": flag(
        "auto is bf16 where the device has it (default)", choices=["auto", "fp32", "bf16", "int8"]
    ),
    **shared.TEMPLATES,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", metavar="FOLDER", required=True, help="where the detector goes")
    shared.add_existing(parser)
    shared.add_input(parser, "keep rows with one value of this column on one side of the split", "+")
    shared.add_flags(parser.add_argument_group("training"), _FLAGS)


def run(options: argparse.Namespace) -> int:
    from lettucedetect.jobs.train import train_file

    for source in options.input:
        if not is_stream(source):  # Say the columns before the long part. A pipe can be read only once.
            shared.open_input(options, ("source", "labels"), source)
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
    parts = [f"Trained on {result.training_rows:,} rows. At threshold {result.threshold:.2f}:"]
    if result.held_out:
        files = result.held_out["groups"]
        parts.append(table("Held out", result.held_out))
        if len(files) > 1:
            parts += [table(name, figures) for name, figures in files.items()]
    else:  # A finished folder that has no intervals.
        parts += [f"example F1 {result.example_f1:.3f}, span F1 {result.span_f1:.3f}, on held-out rows"]
    write(harmless("\n\n".join(parts)), sys.stdout)
    say(f"Wrote {options.output}; use it with --model {options.output}")
    return 0
