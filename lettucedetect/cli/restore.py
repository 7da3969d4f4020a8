"""Put the values back in place of a vault's placeholders.

It reads and writes what redact does, and needs no model.
"""

import argparse

from lettucedetect.cli import redact
from lettucedetect.jobs.redact import check_paths, open_output, restore_inputs
from lettucedetect.redaction.vault import Vault


def add_arguments(parser: argparse.ArgumentParser) -> None:
    redact.add_inputs(parser)
    parser.add_argument("--vault", metavar="FILE", required=True, help="the one that redact --vault wrote")
    parser.add_argument(
        "--strict",
        action="store_true",
        help="fail at a placeholder that the vault never gave (default: warn)",
    )


def run(options: argparse.Namespace) -> int:
    inputs = redact.inputs_of(options)
    check_paths(options.output, inputs.files, options.vault)
    vault = Vault.load(options.vault)
    with redact.exiting_on_sigterm(), open_output(options.output, inputs.files, options.overwrite) as output:
        restore_inputs(vault, inputs, output, options.strict)
    return 0
