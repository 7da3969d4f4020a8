"""Pick the command, and turn failures into one line and an exit code."""

import argparse
import os
import sys
import warnings
from collections.abc import Sequence
from functools import lru_cache

from lettucedetect import __version__, wording
from lettucedetect.cli import compare, evaluate, redact, restore, score, serve, single, train
from lettucedetect.cli.terminal import say

COMMANDS = {
    "score": score,
    "evaluate": evaluate,
    "compare": compare,
    "train": train,
    "redact": redact,
    "restore": restore,
    "serve": serve,
}


def main(argv: Sequence[str] | None = None) -> int:
    """Exit 0 when done, 1 on failure or if any row failed, 2 for usage, 3 for a gate that is not passed."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    if arguments and arguments[0] in COMMANDS:
        name = arguments.pop(0)
        command = COMMANDS[name]
        parser = argparse.ArgumentParser(
            f"lettucedetect {name}", description=command.__doc__, allow_abbrev=False
        )
    else:
        command = single
        parser = _top_parser()
        if not arguments or not arguments[0].startswith("-"):
            parser.error(f"choose a command from {', '.join(COMMANDS)}, or give --context and --answer")
    command.add_arguments(parser)
    options, unknown = parser.parse_known_args(arguments)
    if unknown and command in (redact, restore):  # The unknown argument may be the private text itself.
        parser.error("an unknown option, or text out of place; put text last, after --")
    if unknown:
        parser.error(f"unrecognized arguments: {' '.join(unknown)}")

    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    with warnings.catch_warnings():
        say_once = lru_cache(maxsize=16)(say)  # The input is read more than once, and warns each time.
        warnings.showwarning = lambda message, *_, **__: say_once(f"warning: {message}")
        wording.name_flags(True)
        try:
            code = command.run(options)
            sys.stdout.flush()
            return code
        except argparse.ArgumentError as error:
            parser.error(str(error))
        except KeyboardInterrupt:
            can_resume = hasattr(options, "resume") and options.output
            say("interrupted; --resume finishes the job" if can_resume else "interrupted")
            return 130
        except BrokenPipeError:  # The reader, such as head, has seen enough.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 1
        except (OSError, ValueError, TypeError, RuntimeError, ImportError) as error:
            say(f"error: {error}")
            return 1
        finally:
            wording.name_flags(False)


def _top_parser() -> argparse.ArgumentParser:
    commands = "\n".join(
        f"  {name:<10}{str(command.__doc__).splitlines()[0]}" for name, command in COMMANDS.items()
    )
    parser = argparse.ArgumentParser(
        "lettucedetect",
        usage="%(prog)s COMMAND [--help] ...\n       %(prog)s --model M --context C --answer A [options]",
        description=f"commands:\n{commands}\n\n{single.__doc__}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    return parser
