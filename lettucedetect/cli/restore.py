"""Put the values back in place of a vault's placeholders.

It reads and writes what redact does, and needs no model.
"""

import argparse

from lettucedetect.cli import redact
from lettucedetect.jobs.redact import open_output, restore_inputs
from lettucedetect.redaction.vault import Vault


def add_arguments(parser: argparse.ArgumentParser) -> None:
    redact.add_inputs(parser)
    parser.add_argument("--vault", metavar="FILE", required=True, help="the one that redact --vault wrote")


def run(options: argparse.Namespace) -> int:
    inputs, vault = redact.inputs_of(options), Vault.load(options.vault)
    with open_output(options.output, inputs.files, options.overwrite) as output:
        restore_inputs(vault, inputs, output)
    return 0
