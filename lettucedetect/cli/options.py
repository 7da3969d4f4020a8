"""The flags that commands share, and the objects that they describe."""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from lettucedetect import checks
from lettucedetect.cli.terminal import say
from lettucedetect.files.answers import AnswerFile
from lettucedetect.files.columns import NAMES
from lettucedetect.prompts import LANGUAGES

ENCODING = "the encoding of a text file (default: as detected)"
_PRECISIONS = ("fp32", "auto", "int8", "bf16", "fp16")
_ROLES = ("prompt", "context", "question", "answer", "id", "labels")


def count(text: str) -> int:
    """Read a whole number of at least 1."""
    return checks.positive_int("it", int(text))


def fraction(text: str) -> float:
    """Read a number from 0 to 1."""
    return checks.probability("it", float(text))


def temperature(text: str) -> float | str:
    """Read a temperature. "none" stays a word, since None means that a flag was not given."""
    return "none" if text.lower() == "none" else float(text)


def taxonomy(text: str) -> object:
    """Read a JSON file of labels, or names with commas between them."""
    try:
        return json.loads(Path(text).read_bytes()) if text.endswith(".json") else text.split(",")
    except OSError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def flag(
    help: str, type: Callable[[str], object] = str, metavar: str | None = None, **more: object
) -> dict[str, Any]:
    """Return the keywords of ``add_argument`` for one flag. A flag of type bool takes no value."""
    if type is bool:
        return {"help": help, "action": "store_const", "const": True, **more}
    if metavar is None and type is count:
        metavar = "N"
    elif metavar is None and type is fraction:
        metavar = "0..1"
    return {"help": help, "type": type, "metavar": metavar, **more}


# Each flag sets the constructor argument of its name. One that is not given keeps the constructor's default.
ENGINE = {
    "--device": flag("such as cpu, cuda:1 or mps (default: the best one found)"),
    "--precision": flag("auto is the fastest on this device (default: fp32)", choices=_PRECISIONS),
    "--no-fast": flag("run the model's stock code, not the tuned back end", bool, dest="fast", const=False),
    "--max-batch-tokens": flag("the most rows x longest row in a batch (default: 32768)", count),
    "--attn-implementation": flag(
        "the attention kernel (default: sdpa, where the model has it)", choices=["sdpa", "eager"]
    ),
    "--revision": flag("the model's branch, tag or commit"),
    "--cache-dir": flag("where downloaded models are kept", metavar="FOLDER"),
    "--trust-remote-code": flag("run the code that a checkpoint comes with", bool),
}
BATCH_SIZE = {"--batch-size": flag("the most rows in a batch (default: by the device and the model)", count)}
TEMPLATES = {
    "--lang": flag("the language of the prompt templates (default: en)", choices=list(LANGUAGES)),
    "--templates": flag("your own prompt templates", metavar="FOLDER"),
}
RULES: dict[str, dict[str, Any]] = {
    "--rules": {
        "help": "check citations, literals and worked figures by rule (default: as the model records)",
        "action": argparse.BooleanOptionalAction,
    },
}
_DETECTOR = {
    "detector": {
        **TEMPLATES,
        "--include-taxonomy": flag(
            "type spans; optionally with your own labels", taxonomy, "NAMES|FILE.json", nargs="?", const=True
        ),
        "--max-chars": flag("refuse a longer text (default: 2000000)", count),
        **BATCH_SIZE,
    },
    "transformer": {
        "--threshold": flag(
            "flag tokens with a higher probability (default: the model's, else 0.5)", fraction
        ),
        **RULES,
        "--max-length": flag("the most tokens in a row (default: 4096)", count),
        "--chunk-merge": flag("which probability wins over chunks (default: min)", choices=["min", "max"]),
        "--taxonomy-head": flag("the encoder that types spans", metavar="MODEL"),
        **ENGINE,
    },
    "llm": {
        "--base-url": flag("an OpenAI-compatible server; the key comes from OPENAI_API_KEY", metavar="URL"),
        "--temperature": flag(
            "the judge's temperature, or none to leave it out (default: 0)", temperature, "T"
        ),
        "--include-reasoning": flag("give each span a reason and a confidence", bool),
        "--verify": flag("check the spans with a second request", bool),
        "--zero-shot": flag("leave out the examples", bool),
        "--fewshot-path": flag("your own examples", metavar="FILE"),
        "--prompt-path": flag("your own judge prompt", metavar="FILE"),
        "--cache-file": flag("where replies are kept (default: your cache folder)", metavar="FILE"),
        "--no-cache": flag("keep no replies", bool, dest="cache_file", const=False),
        "--max-workers": flag("the most requests in flight (default: 30)", count),
        "--timeout": flag("how long to wait for each attempt (default: 120)", float, "SECONDS"),
        "--max-retries": flag("further attempts after a failed request (default: 2)", int, "N"),
    },
}


def add_flags(group: argparse._ActionsContainer, flags: dict[str, dict[str, Any]]) -> None:
    """Add each flag of a table such as `ENGINE`."""
    for name, settings in flags.items():
        group.add_argument(name, **settings)


def given(options: argparse.Namespace, flags: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """Return the constructor arguments that these flags have set."""
    names = (settings.get("dest", name[2:].replace("-", "_")) for name, settings in flags.items())
    return {name: value for name in names if (value := getattr(options, name, None)) is not None}


def add_model(group: argparse._ActionsContainer) -> None:
    """Add --model and --method."""
    group.add_argument(
        "--model",
        help="a Hugging Face id, a folder or 'starter' (default: LettuceDetect's English base model); "
        "with --method llm, the judge's name (default: gpt-4.1-mini)",
    )
    group.add_argument(
        "--method",
        choices=["transformer", "llm"],
        default="transformer",
        help="the kind of detector (default: transformer)",
    )


def add_detector(parser: argparse.ArgumentParser) -> None:
    """Add the flags of both detectors, in groups."""
    for title, flags in _DETECTOR.items():
        group = parser.add_argument_group(title if title == "detector" else f"with --method {title}")
        if title == "detector":
            add_model(group)
            group.add_argument("--min-confidence", default=0.0, **flag("drop less confident spans", fraction))
        add_flags(group, flags)


def detector_arguments(options: argparse.Namespace) -> dict[str, Any]:
    """Return the arguments of `HallucinationDetector`. A flag that would do nothing is a usage error."""
    other = "llm" if options.method == "transformer" else "transformer"
    for name, settings in _DETECTOR[other].items():
        if given(options, {name: settings}):
            raise argparse.ArgumentError(None, f"{name} needs --method {other}")
    arguments = given(options, _DETECTOR["detector"] | _DETECTOR[options.method])
    if (
        options.method == "transformer"
        and "include_taxonomy" in arguments
        and "taxonomy_head" not in arguments
    ):
        raise argparse.ArgumentError(None, "--include-taxonomy needs --taxonomy-head or --method llm")
    if arguments.get("temperature") == "none":
        arguments["temperature"] = None
    if options.model:
        arguments["model" if options.method == "llm" else "model_path"] = options.model
    return {"method": options.method, **arguments}


def add_existing(parser: argparse.ArgumentParser) -> None:
    """Add the flags that say what to do with an output that exists."""
    existing = parser.add_mutually_exclusive_group()
    existing.add_argument("--resume", action="store_true", help="finish an interrupted output")
    existing.add_argument("--overwrite", action="store_true", help="replace existing outputs")


def add_input(parser: argparse.ArgumentParser, grouping: str, nargs: str | None = None) -> None:
    """Add the input and the flags that say how to read it. ``grouping`` is the help of --group-by."""
    parser.add_argument(
        "input",
        nargs=nargs,
        metavar="INPUT",
        help="JSONL, JSON, CSV, TSV, Parquet, xlsx, a saved or Hub data set, RAGTruth's folder, "
        "or - for standard input",
    )
    group = parser.add_argument_group("input (columns are found by their usual names)")
    for role in _ROLES:
        usual = ", ".join(NAMES[role])
        group.add_argument(f"--{role}-column", metavar="NAME", help=f"the {role} column (default: {usual})")
    group.add_argument("--group-by", metavar="COLUMN", help=grouping)
    group.add_argument(
        "--split", help="the split of a data set, the value of a split column, or a workbook's sheet"
    )
    group.add_argument("--encoding", help=ENCODING)


def columns(options: argparse.Namespace) -> dict[str, str | None]:
    """Return the column that the flags name for each role, or None."""
    return {role: getattr(options, f"{role}_column") for role in _ROLES}


def open_input(options: argparse.Namespace, needs: tuple[str, ...], source: str | None = None) -> AnswerFile:
    """Open the answers, and say which columns were chosen."""
    roles = columns(options) | {"group": options.group_by}
    answers = AnswerFile(source or options.input, roles, options.split, options.encoding, needs)
    say("Columns: " + ", ".join(f"{role}={name}" for role, name in answers.columns.items()))
    return answers
