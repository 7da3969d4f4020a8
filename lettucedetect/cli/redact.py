"""Replace the personal data in text, files or standard input with placeholders.

It stops at the first failure, and never writes text that was not redacted.
"""

import argparse
import os
import sys
from contextlib import nullcontext

from lettucedetect.cli import options as shared
from lettucedetect.cli.terminal import say
from lettucedetect.files.streams import check_target
from lettucedetect.schema import Json

_REDACTOR: dict[str, Json] = {
    "--model": {"help": "a token classifier with BIOES or BIO tags (default: openai/privacy-filter)"},
    "--labels": {"type": lambda text: text.split(","), "metavar": "A,B", "help": "redact only these"},
    "--output-mode": {"choices": ["typed", "redacted"], "help": "<LABEL> (the default) or <REDACTED>"},
    "--decode-mode": {"choices": ["viterbi", "argmax"], "help": "(default: viterbi)"},
    "--viterbi-calibration-path": {"metavar": "FILE", "help": "(default: the checkpoint's own)"},
    "--context-window-length": {"type": shared.count, "metavar": "N", "help": "tokens (default: up to 4096)"},
    **shared.BATCH_SIZE,
    **shared.ENGINE,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("text", nargs="*", help="texts to redact; with none and no file, standard input")
    parser.add_argument("-f", "--file", nargs="+", action="extend", default=[], help="files to redact")
    parser.add_argument(
        "--stdin-mode",
        choices=["line", "whole"],
        help="each line is a text, or the whole input is (default: line for standard input, whole for files)",
    )
    parser.add_argument(
        "--format",
        choices=["text", "json"],
        default="text",
        help="json writes one object a line, which HOLDS THE ORIGINAL TEXT as well as the redacted one",
    )
    parser.add_argument("-o", "--output", metavar="FILE", help="(default: standard output)")
    parser.add_argument("--overwrite", action="store_true", help="replace an existing output")
    shared.add_flags(parser.add_argument_group("redactor"), _REDACTOR)


def run(options: argparse.Namespace) -> int:
    texts = [] if options.text == ["-"] else options.text
    files = options.file or ([] if texts else ["-"])
    for file in files:
        if file != "-" and (os.path.isdir(file) or not os.path.exists(file)):
            raise FileNotFoundError(f"there is no file {file}")
    if options.output:
        check_target(options.output, files, options.overwrite)
    if any(map(os.path.isfile, texts)):
        say("warning: an argument names a file but is taken as text; use -f to redact the file")

    from lettucedetect.jobs.redact import redact_inputs
    from lettucedetect.redaction.redactor import Redactor

    redactor = Redactor(**shared.given(options, _REDACTOR))
    if options.precision == "auto":
        say(f"Precision: {redactor.precision}")
    with open(options.output, "wb") if options.output else nullcontext(sys.stdout.buffer) as output:
        redact_inputs(redactor, texts, files, options.stdin_mode, options.format == "json", output)
    return 0
