"""What the rules catch, what they clear, and what they cost, with the starter.

    python benchmarks/rules.py [DATA] [--rows N] [--model PATH]

DATA is a folder with ``ragtruth_test.jsonl``, and with ``gsm8k.jsonl``, ``quintd.jsonl`` and
``ragtruth_train_qa.jsonl`` under ``train/``. Rows have ``context``, ``question``, ``answer`` and ``labels``.
Without it, only the sums and dates are measured.
``worked_figures.jsonl``, beside this file, is model-written and model-labelled. The rules were tuned on its
rows at even positions, counting from 0.
"""

import argparse
import json
import random
import re
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from lettucedetect import TransformerDetector
from lettucedetect.inputs import Context, Example
from lettucedetect.rules import apply_rules
from lettucedetect.schema import Span

Row = dict[str, Any]
T = TypeVar("T")

CITED = re.compile(r"(?im)^(?:(?!passage).)+?[^\W\d]{3}(?:(?!passage).)*?\( ?passage (\d)\)\.?[ \t]*$")
NUMBER = re.compile(r"\d+(?:[.,]\d+)*")


def read(path: Path) -> list[Row]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def sample(items: Sequence[T], count: int) -> list[T]:
    return random.Random(0).sample(items, min(count, len(items)))


def share(hits: Sequence[object]) -> str:
    count = sum(map(bool, hits))
    return f"{count / max(len(hits), 1):.1%} ({count} of {len(hits)})"


def example_of(row: Row) -> Example:
    return Example(Context(row["context"], row["question"]), row["answer"])


def spans_of(detector: TransformerDetector, rows: Sequence[Row], key: str = "answer") -> list[list[Span]]:
    contexts, answers, questions = ([row[name] for row in rows] for name in ("context", key, "question"))
    return detector.predict_batch(contexts, answers, questions, output_format="spans")


def touches(spans: Sequence[Span], start: int, end: int) -> bool:
    return any(span["start"] < end and start < span["end"] for span in spans)


def word_problems(detector: TransformerDetector, rows: list[Row], count: int) -> Iterator[str]:
    right = sample([row for row in rows if not row["labels"]], count)
    wrong = sample([row for row in rows if row["labels"]], count // 2)
    flagged = spans_of(detector, right)
    yield f"gsm8k, right answers flagged: {share(flagged)}"
    yield f"  on a number: {share([any(NUMBER.search(span['text']) for span in spans) for spans in flagged])}"
    labels = [row["labels"][0] for row in wrong]
    pairs = zip(spans_of(detector, wrong), labels, strict=True)
    caught = [touches(spans, label["start"], label["end"]) for spans, label in pairs]
    yield f"gsm8k, wrong last numbers caught: {share(caught)}"


def sums_and_dates(detector: TransformerDetector, count: int) -> Iterator[str]:
    rows = read(Path(__file__).with_name("worked_figures.jsonl"))
    for name, half in (("tuning", rows[0::2][:count]), ("held-out", rows[1::2][:count])):
        passed = [not spans for spans in spans_of(detector, half, "right")]
        yield f"Sums and dates, {name} half, right ones that pass: {share(passed)}"
        yield f"  wrong twins caught: {share(spans_of(detector, half, 'wrong'))}"
        for key in ("right", "wrong"):
            yield f"  {key} figures that the rules clear: {share([is_cleared(row, key) for row in half])}"


def is_cleared(row: Row, key: str) -> bool:
    """Return whether a working covers the place where the right and the wrong answer first differ."""
    at = next(at for at, letter in enumerate(row["right"]) if letter != row["wrong"][at])
    clearings = apply_rules(example_of({**row, "answer": row[key]}), "en").clearings
    return any(start <= at <= end for start, end, working in clearings if working)


def gold_cleared(rows: list[Row]) -> tuple[list[bool], list[bool]]:
    """For each gold span with a digit, return whether all its new numbers are cleared, and whether any."""
    wholly, partly = [], []
    for row in rows:
        workings = [found for found in apply_rules(example_of(row), "en").clearings if found.working]
        sourced = set(NUMBER.findall(" ".join(row["context"])))
        for label in row["labels"]:
            if numbers := list(NUMBER.finditer(row["answer"], label["start"], label["end"])):
                cleared = [any(w.start <= number.start() < w.end for w in workings) for number in numbers]
                left = [n for n, is_gone in zip(numbers, cleared, strict=True) if not is_gone]
                partly.append(any(cleared))
                wholly.append(any(cleared) and all(number[0] in sourced for number in left))
    return wholly, partly


def coincidences(sets: dict[str, list[Row]], count: int) -> Iterator[str]:
    """No model is needed, so ten times as many rows are read."""
    results = {
        name: gold_cleared(sample([row for row in rows if row["labels"]], 10 * count))
        for name, rows in sets.items()
    }
    first, second = results.values()
    results["both"] = first[0] + second[0], first[1] + second[1]
    for name, (wholly, partly) in results.items():
        yield f"Gold spans on numbers cleared, {name}: {share(wholly)}; in part: {share(partly)}"


def citations(detector: TransformerDetector, rows: list[Row], count: int) -> Iterator[str]:
    """Each line that ends by citing one passage, and has no gold span, is an answer of its own."""
    lines = [
        (row, line)
        for row in rows
        for line in CITED.finditer(row["answer"])
        if 0 < int(line[1]) <= len(row["context"]) and not touches(row["labels"], *line.span())
    ]
    choice, right, swapped = random.Random(0), [], []
    for row, line in sample(lines, count):
        other = choice.choice([n for n in range(1, len(row["context"]) + 1) if n != int(line[1])])
        before, after = row["answer"][line.start() : line.start(1)], row["answer"][line.end(1) : line.end()]
        right.append({**row, "answer": line[0]})
        swapped.append({**row, "answer": f"{before}{other}{after}"})
    for name, answers in (("Swapped citations caught", swapped), ("Right citations flagged", right)):
        # Only a doubted citation reaches the model, so the other answers need not run.
        findings = [apply_rules(example_of(row), "en") for row in answers]
        doubted = [row for row, found in zip(answers, findings, strict=True) if found.doubts or found.flags]
        hits = [
            any(span.get("rule") == "citation" for span in spans) for spans in spans_of(detector, doubted)
        ]
        yield f"{name}: {share(hits + [False] * (len(answers) - len(doubted)))}; doubted: {len(doubted)}"


def cost(detector: TransformerDetector, rows: list[Row], count: int) -> Iterator[str]:
    """The difference of two timed calls would drown in their noise, so the added work is timed alone."""
    timed = sample(rows, max(count // 6, 1))
    detector.rules = False
    start = time.perf_counter()
    spans_of(detector, timed)
    model_time = (time.perf_counter() - start) / len(timed)
    detector.rules = True

    examples = [example_of(row) for row in sample(rows, 5 * count)]
    start = time.perf_counter()
    findings = [apply_rules(example, "en") for example in examples]
    rule_time = (time.perf_counter() - start) / len(examples)
    added = [doubt.example for found in findings for doubt in found.doubts]
    more_text = sum(map(length, added)) / sum(map(length, examples))
    yield f"Time added on RAGTruth: {rule_time / model_time:.1%}, and {more_text:.1%} more text for the model"

    times = [seconds_for(size) for size in (count, 4 * count)]
    yield f"Four times the text, all of it figures, takes {times[1] / times[0]:.1f} times as long"


def length(example: Example) -> int:
    return len(example.evidence) + len(example.answer)


def seconds_for(size: int) -> float:
    """Time the rules on a price list, and on an answer whose every sentence has a total to search for."""
    passage = " ".join(
        f"Item {n} costs ${7 * n + 3} a night and ships in {n % 9 + 2} days." for n in range(size)
    )
    answer = " ".join(f"Item {n} comes to ${13 * n + 1}.50 in total." for n in range(size))
    start = time.perf_counter()
    apply_rules(Example(Context([passage], "How much is it for 3 nights?"), answer), "en")
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--rows", type=int, default=100, help="how many rows of each kind the model reads")
    parser.add_argument("--model", default="starter")
    options = parser.parse_args()
    detector = TransformerDetector(options.model, precision="auto", rules=True)
    reports = [sums_and_dates(detector, options.rows)]
    if options.data:
        train = options.data / "train"
        sets = {name: read(train / f"{name}.jsonl") for name in ("ragtruth_train_qa", "quintd")}
        reports += [
            word_problems(detector, read(train / "gsm8k.jsonl"), options.rows),
            coincidences(sets, options.rows),
            citations(detector, sets["ragtruth_train_qa"], options.rows),
            cost(detector, read(options.data / "ragtruth_test.jsonl"), options.rows),
        ]
    for report in reports:
        for line in report:
            print(line, flush=True)


if __name__ == "__main__":
    main()
