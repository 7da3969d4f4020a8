"""Find the unsupported spans of every answer in a file.

On a terminal it shows the flagged answers, or the first ten with -o. Piped without -o, it writes one JSON
line a row, and messages go to standard error. It exits with 0 when done, 1 if the job or any row failed or no
answer was scored, 2 for usage, 3 when the rate is over --fail-above, and 130 when it is interrupted.
"""

import argparse
import sys
import textwrap
from collections.abc import Sequence

from lettucedetect.cli import options as shared
from lettucedetect.cli.terminal import harmless, highlight, say, write
from lettucedetect.evaluation.summary import Summary
from lettucedetect.files.answers import Item
from lettucedetect.files.results import Listener, to_line
from lettucedetect.files.streams import is_stream
from lettucedetect.schema import Result

_SHOWN = 10  # Of the errors, and of the flagged answers when all of them are being saved.
_WORKERS = {
    "--workers": shared.flag("how many copies of the model to run", shared.count),
    "--cpus-per-worker": shared.flag(
        "each worker's CPUs, and so its threads (default: 1, or an equal share with local)", shared.count
    ),
    "--gpus-per-worker": shared.flag(
        "each worker's GPUs, which can be a fraction (default: none)", float, "G"
    ),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_job(parser)
    gate = shared.flag("exit with 3 if more than this share (0 to 1) is flagged", shared.fraction, "RATE")
    parser.add_argument("--fail-above", **gate)
    _add_ray(parser)


def _add_ray(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("on Ray, where -o names a folder of parts")
    group.add_argument("--ray", metavar="local|ADDRESS", help="start Ray on this machine, or join a cluster")
    shared.add_flags(group, _WORKERS)


def add_job(parser: argparse.ArgumentParser) -> None:
    """Add the flags that score and evaluate share."""
    parser.add_argument("-o", "--output", metavar="OUT.jsonl", help="save the results, one line a row")
    parser.add_argument("--report", metavar="OUT.html", help="write a report to read in a browser")
    parser.add_argument(
        "--sentences", action="store_true", help="give each sentence's verdict and evidence too"
    )
    shared.add_existing(parser)
    shared.add_input(parser, "give the figures for each value of this column too")
    shared.add_detector(parser)


def run_job(options: argparse.Namespace, needs: tuple[str, ...], listener: Listener) -> Summary:
    """Score the input here or on Ray. ``needs`` has the roles that it must have columns for."""
    from lettucedetect.jobs.score import Job
    from lettucedetect.jobs.scorer import LocalScorer
    from lettucedetect.models.inference import HallucinationDetector

    if options.resume and not options.output:
        raise argparse.ArgumentError(None, "--resume needs the output to finish: -o OUT.jsonl")
    arguments, address = shared.detector_arguments(options), getattr(options, "ray", None)
    answers = shared.open_input(options, needs)
    job = Job(answers, options.output, options.report, options.resume, options.overwrite, bool(address))
    wanted = {"min_confidence": options.min_confidence, "sentences": options.sentences}
    if not address:
        scorer = LocalScorer(HallucinationDetector(**arguments), **wanted)
        return job.run(scorer, sys.stderr.isatty(), listener)

    from lettucedetect.jobs.ray.cluster import connect
    from lettucedetect.jobs.ray.scorer import ClusterScorer

    with connect(address, **shared.given(options, _WORKERS)) as pool:
        workers = ClusterScorer(pool, answers, job.input["rows"], arguments, wanted)
        return job.run(workers, sys.stderr.isatty(), listener)


def _check_ray(options: argparse.Namespace) -> None:
    """Refuse flags that don't fit together, and import Ray before anything else can."""
    problems: dict[str, object] = {
        "--workers, --cpus-per-worker and --gpus-per-worker need --ray": shared.given(options, _WORKERS)
    }
    if options.ray:
        problems = {
            "--ray needs --workers N": not options.workers,
            "--ray needs a folder to write: -o FOLDER": not options.output,
            "--ray needs an input that can be read twice, not a pipe": is_stream(options.input),
            "--ray needs --method transformer": options.method != "transformer",
            "with --ray, give --gpus-per-worker in place of --device": options.device not in (None, "cpu"),
        }
    for message, applies in problems.items():
        if applies:
            raise argparse.ArgumentError(None, message)
    if options.ray:
        from lettucedetect.jobs.ray.cluster import import_ray

        import_ray(options.ray)


def run(options: argparse.Namespace) -> int:
    """Score the file, sum it up, and return the exit code."""
    options.output = None if options.output == "-" else options.output
    _check_ray(options)
    summary = run_job(options, ("source",), _Display(saved=bool(options.output)))
    say(f"Hallucination rate: {summary}")
    for name, group in sorted(summary.groups.items()):
        say(f"  {name}: {group}")
    if written := [path for path in (options.output, options.report) if path]:
        say(f"Wrote {' and '.join(written)}")
    if summary.errors or not summary.scored:
        return 1
    if options.fail_above is not None and (summary.rate or 0) > options.fail_above:
        say(f"The rate is over --fail-above {options.fail_above:g}")
        return 3
    return 0


class _Display:
    """Shows results as they come: flagged answers on a terminal, and JSON lines in a pipe."""

    def __init__(self, saved: bool) -> None:
        self.saved, self.errors, self.flagged = saved, 0, 0

    def __call__(self, done: Sequence[tuple[Item, Result]]) -> None:
        on_terminal = sys.stdout.isatty()
        limit = _SHOWN if self.saved or not on_terminal else float("inf")
        if not on_terminal and not self.saved:
            sys.stdout.writelines(to_line(result) for _, result in done)
            sys.stdout.flush()
        for item, result in done:
            if "error" in result:
                self.errors += 1
                if self.errors <= limit:
                    say(f"error: {item.name}: {result['error']}")
            elif on_terminal and result["hallucinated"]:
                self.flagged += 1
                if self.flagged <= limit:
                    answer = textwrap.indent(highlight(item.answer or "", result["spans"]), "  ")
                    write(f"{harmless(item.name)}, score {result['score']:.2f}\n{answer}\n", sys.stdout)
                elif self.flagged == limit + 1:
                    say("More flagged answers follow in the output.")
