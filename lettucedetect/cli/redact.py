"""Replace the personal data in text, tables and JSON with placeholders.

It writes the format that it read. It stops at the first failure, and never writes text that was not redacted.
On standard output, a line waits a tenth of a second at most for its batch to fill.
"""

import argparse
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from lettucedetect.cli import options as shared
from lettucedetect.cli.options import count, flag
from lettucedetect.cli.terminal import say
from lettucedetect.files.streams import read_text
from lettucedetect.jobs.pieces import Inputs
from lettucedetect.jobs.redact import is_live, open_output, redact_inputs

_HASH_KEY = "LETTUCEDETECT_HASH_KEY"  # Not a flag, since other users can see a command's arguments.
_REDACTOR = {
    "--model": flag("a token classifier with BIOES or BIO tags (default: openai/privacy-filter)"),
    "--rules": flag("add checked patterns and sensitive keys, and mask every repeat of a value", bool),
    "--recall": flag("high also runs a tagger of names, and takes longer", choices=["default", "high"]),
    "--name-model": flag("the tagger of names for --recall high (default: dslim/bert-base-NER)"),
    "--labels": flag("redact only these categories", lambda text: text.split(","), "A,B"),
    "--output-mode": flag("<LABEL> (the default) or <REDACTED>", choices=["typed", "redacted"]),
    "--decode-mode": flag("how tags are chosen (default: viterbi)", choices=["viterbi", "argmax"]),
    "--viterbi-calibration-path": flag("biases for Viterbi (default: the checkpoint's own)", metavar="FILE"),
    "--context-window-length": flag(
        "the most tokens in a window (default: 4096, and 128 for BERT and its like)", count
    ),
    **shared.BATCH_SIZE,
    **shared.ENGINE,
}


def add_inputs(parser: argparse.ArgumentParser) -> None:
    """Add the arguments that `redact` and `restore` share."""
    parser.add_argument("text", nargs="*", help="texts; with none and no file, standard input")
    parser.add_argument(
        "-f", "--file", nargs="+", action="extend", default=[], help="text, JSON, CSV, TSV or Parquet"
    )
    kinds = parser.add_mutually_exclusive_group()
    kinds.add_argument("--field", **_repeatable("only this column or dotted path", "NAME"))
    kinds.add_argument("--stdin-mode", choices=["line", "whole"], help="read prose: each line, or all as one")
    parser.add_argument("--encoding", help=shared.ENCODING)
    parser.add_argument("--max-chars", **flag("refuse a longer text (default: read it in pieces)", count))
    parser.add_argument(
        "-o", "--output", metavar="FILE", help="the file to write (default: -, standard output)"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace an existing output")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_inputs(parser)
    shown = "json writes one object a line, which HOLDS THE ORIGINAL TEXT as well as the redacted one"
    parser.add_argument("--format", choices=["text", "json"], default="text", help=shown)
    parser.add_argument(
        "--vault", metavar="FILE", help="number the placeholders, and keep their values there"
    )
    parser.add_argument(
        "--keep-placeholders",
        action="store_true",
        help="leave the vault's own placeholders; whoever wrote one into the input can then read its value",
    )
    group = parser.add_argument_group("redactor")
    group.add_argument("--pattern", **_repeatable("redact its matches too", "NAME=REGEX"))
    group.add_argument("--allow", **_repeatable("never redact this, or a file's lines", "TEXT|FILE"))
    keys = group.add_mutually_exclusive_group()
    keys.add_argument("--sensitive-key", **_repeatable("mask the values under this key or header too", "KEY"))
    keys.add_argument("--no-sensitive-keys", action="store_true", help="mask nothing for its key or header")
    operator = f"show a label's last characters, or a hash with the key in ${_HASH_KEY}"
    group.add_argument("--operator", **_repeatable(operator, "LABEL=partial|hash"))
    shared.add_flags(group, _REDACTOR)


def inputs_of(options: argparse.Namespace, text_only: bool = False) -> Inputs:
    """The inputs that the arguments of `add_inputs` describe."""
    texts = [] if options.text == ["-"] else options.text
    files = options.file or ([] if texts else ["-"])
    if texts and options.field:
        raise argparse.ArgumentError(None, "--field needs a file or standard input")
    if any(map(os.path.isfile, texts)):
        say("warning: an argument names a file but is taken as text; use -f to read the file")
    return Inputs(
        texts, files, options.stdin_mode, options.field, options.encoding, options.max_chars, text_only
    )


@contextmanager
def exiting_on_sigterm() -> Iterator[None]:
    """Make SIGTERM unwind the stack as Ctrl-C does, so that drafts and locks are removed."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


def run(options: argparse.Namespace) -> int:
    as_json = options.format == "json"
    inputs = inputs_of(options, text_only=as_json)
    settings = _redactor_settings(options)
    if options.keep_placeholders and not options.vault:
        raise argparse.ArgumentError(None, "--keep-placeholders needs --vault")
    with (
        exiting_on_sigterm(),
        open_output(options.output, inputs.files, options.overwrite, options.vault) as output,
    ):
        from lettucedetect.redaction.redactor import Redactor

        redactor = Redactor(**settings)
        if options.precision == "auto":
            say(f"Precision: {redactor.precision}")
        redact_inputs(
            redactor,
            inputs,
            output,
            options.vault,
            keep_placeholders=options.keep_placeholders,
            as_json=as_json,
            live=is_live(options.output),
        )
    return 0


def _redactor_settings(options: argparse.Namespace) -> dict[str, Any]:
    settings = shared.given(options, _REDACTOR)
    settings["patterns"] = _pairs(options.pattern, "--pattern takes NAME=REGEX, with each name once")
    settings["allow"] = []
    for phrase in options.allow:
        settings["allow"] += (read_text(phrase) if os.path.isfile(phrase) else phrase).splitlines()
    if options.sensitive_key:
        settings["sensitive_keys"] = options.sensitive_key
    elif options.no_sensitive_keys:
        settings["sensitive_keys"] = False
    if options.operator:
        usage = "--operator takes LABEL=partial or LABEL=hash, with each label once"
        settings["operators"] = _pairs(options.operator, usage)
        if "hash" in settings["operators"].values():
            if not os.environ.get(_HASH_KEY):
                raise argparse.ArgumentError(None, f"a hash needs a secret key; set {_HASH_KEY}")
            settings["hash_key"] = os.environ[_HASH_KEY]
    return settings


def _pairs(arguments: list[str], usage: str) -> dict[str, str]:
    """Split arguments of the form NAME=VALUE."""
    pairs: dict[str, str] = {}
    for argument in arguments:
        name, _, value = argument.partition("=")
        if not name or not value or name in pairs:
            raise argparse.ArgumentError(None, usage)
        pairs[name] = value
    return pairs


def _repeatable(description: str, metavar: str) -> dict[str, Any]:
    return {"help": f"{description}; repeatable", "metavar": metavar, "action": "append", "default": []}
