"""Replace the personal data in text, tables and JSON with placeholders.

It writes the format that it read. It stops at the first failure, and never writes text that was not redacted.
"""

import argparse
import os
from contextlib import nullcontext
from pathlib import Path

from lettucedetect import checks
from lettucedetect.cli import options as shared
from lettucedetect.cli.options import count, flag
from lettucedetect.cli.terminal import say
from lettucedetect.files.outputs import check_target, lock
from lettucedetect.files.streams import read_text
from lettucedetect.jobs.pieces import Inputs
from lettucedetect.jobs.redact import is_live, open_output, redact_inputs
from lettucedetect.schema import Json

_REDACTOR = {
    "--model": flag("a token classifier with BIOES or BIO tags (default: openai/privacy-filter)"),
    "--rules": flag("add checked patterns, and mask every repeat of a value", bool),
    "--labels": flag("redact only these", lambda text: text.split(","), "A,B"),
    "--output-mode": flag("<LABEL> (the default) or <REDACTED>", choices=["typed", "redacted"]),
    "--decode-mode": flag("(default: viterbi)", choices=["viterbi", "argmax"]),
    "--viterbi-calibration-path": flag("(default: the checkpoint's own)", metavar="FILE"),
    "--context-window-length": flag("tokens (default: 4096, and 128 for BERT and its like)", count),
    **shared.BATCH_SIZE,
    **shared.ENGINE,
}
_MANY: Json = {"action": "append", "default": []}


def add_inputs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("text", nargs="*", help="texts; with none and no file, standard input")
    parser.add_argument(
        "-f", "--file", nargs="+", action="extend", default=[], help="text, JSON, CSV, TSV or Parquet"
    )
    kinds = parser.add_mutually_exclusive_group()
    kinds.add_argument(
        "--field", **flag("only this column or dotted path; repeatable", metavar="NAME", **_MANY)
    )
    kinds.add_argument(
        "--stdin-mode", **flag("read plain text: each line, or all as one", choices=["line", "whole"])
    )
    parser.add_argument("--encoding", help=shared.ENCODING)
    parser.add_argument(
        "--max-chars", **flag("refuse a longer text (default: 2000000)", count, default=checks.MAX_CHARS)
    )
    parser.add_argument("-o", "--output", metavar="FILE", help="(default: -, standard output)")
    parser.add_argument("--overwrite", action="store_true", help="replace an existing output")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_inputs(parser)
    shown = "json writes one object a line, which HOLDS THE ORIGINAL TEXT as well as the redacted one"
    parser.add_argument("--format", choices=["text", "json"], default="text", help=shown)
    parser.add_argument(
        "--vault", metavar="FILE", help="number the placeholders, and keep their values there"
    )
    group = parser.add_argument_group("redactor")
    group.add_argument(
        "--pattern", **flag("redact its matches too; repeatable", metavar="NAME=REGEX", **_MANY)
    )
    group.add_argument(
        "--allow", **flag("never redact this, or a file's lines; repeatable", metavar="TEXT|FILE", **_MANY)
    )
    shared.add_flags(group, _REDACTOR)


def inputs_of(options: argparse.Namespace) -> Inputs:
    texts = [] if options.text == ["-"] else options.text
    files = options.file or ([] if texts else ["-"])
    for file in files:
        if file != "-" and (os.path.isdir(file) or not os.path.exists(file)):
            raise FileNotFoundError(f"there is no file {file}")
    if texts and options.field:
        raise argparse.ArgumentError(None, "--field needs a file or standard input")
    if any(map(os.path.isfile, texts)):
        say("warning: an argument names a file but is taken as text; use -f to read the file")
    if options.vault:
        check_target(options.vault, files, True)
        if options.output and Path(options.output).resolve() == Path(options.vault).resolve():
            raise ValueError("the vault and the output must be different files")
    return Inputs(texts, files, options.stdin_mode, options.field, options.encoding, options.max_chars)


def run(options: argparse.Namespace) -> int:
    inputs, patterns = inputs_of(options), dict[str, str]()
    for name, _, pattern in (given.partition("=") for given in options.pattern):
        if not (name and pattern) or name in patterns:
            raise argparse.ArgumentError(None, "--pattern takes NAME=REGEX, with each name once")
        patterns[name] = pattern
    allow = [
        line
        for given in options.allow
        for line in (read_text(given) if os.path.isfile(given) else given).splitlines()
    ]
    with (
        lock(options.vault) if options.vault else nullcontext(),
        open_output(options.output, inputs.files, options.overwrite) as output,
    ):
        from lettucedetect.redaction.redactor import Redactor

        redactor = Redactor(**shared.given(options, _REDACTOR), patterns=patterns, allow=allow)
        if options.precision == "auto":
            say(f"Precision: {redactor.precision}")
        as_json = options.format == "json"
        redact_inputs(redactor, inputs, output, as_json, options.vault, is_live(options.output))
    return 0
