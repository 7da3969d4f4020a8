"""With no command, lettucedetect checks one answer and prints the result as JSON."""

import argparse
import json
import os
import re
import sys

from lettucedetect.cli import options as shared
from lettucedetect.cli.terminal import say, write
from lettucedetect.files.streams import read_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_model(parser)
    parser.add_argument("--context", required=True, help="a file, - or text; blank lines part its passages")
    parser.add_argument("--answer", required=True, help="a file, - or text")
    parser.add_argument("--question", help="with none, the answer is taken as a summary")
    shared.add_flags(parser, shared.RULES)
    parser.add_argument(
        "--format",
        choices=["spans", "tokens", "sentences"],
        default="spans",
        help="what to print (default: spans)",
    )


def run(options: argparse.Namespace) -> int:
    """Check the one answer, and print the result."""
    from lettucedetect.models.inference import HallucinationDetector

    if options.context == options.answer == "-":
        raise argparse.ArgumentError(None, "only one of --context and --answer can be standard input")
    context, answer = _read("--context", options.context), _read("--answer", options.answer)
    passages = [passage.strip() for passage in re.split(r"\n\s*\n", context) if passage.strip()]
    detector = HallucinationDetector(**shared.detector_arguments(options))
    result = detector.predict(passages, answer.strip(), options.question, options.format)
    write(json.dumps(result, indent=2), sys.stdout)
    return 0


def _read(flag: str, value: str) -> str:
    """Read a file or standard input, or else take the value as the text itself."""
    if value == "-" or (os.path.exists(value) and not os.path.isdir(value)):
        return read_text(value).replace("\r\n", "\n")
    if re.fullmatch(r"\S+\.[A-Za-z]\w{0,4}|\S*[/\\]\S*", value):
        say(f"warning: there is no file {value}, so {flag} was taken as text")
    return value
