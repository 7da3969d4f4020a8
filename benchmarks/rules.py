"""What the rules catch, what they clear, and what they cost.

    python benchmarks/rules.py [DATA] [--model PATH | --no-model] [--rows N]

DATA is a folder with ``ragtruth_test.jsonl``, and with ``gsm8k.jsonl``, ``quintd.jsonl`` and
``ragtruth_train_qa.jsonl`` under ``train/``. Rows have ``context``, ``question``, ``answer`` and ``labels``.
Without it, only the sums and dates are measured. Those are in ``worked_figures.jsonl`` beside this file,
which is model-written and model-labelled. The rules were not tuned on it, and must not be.
By default the model reads about half a million tokens.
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
from lettucedetect.rules.findings import Findings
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


def findings_of(row: Row, key: str = "answer") -> Findings:
    return apply_rules(example_of({**row, "answer": row[key]}), "en")


def word_problems(detector: TransformerDetector, rows: list[Row], count: int) -> Iterator[str]:
    right = sample([row for row in rows if not row["labels"]], count)
    wrong = sample([row for row in rows if row["labels"]], count // 2)
    flagged = spans_of(detector, right)
    yield f"gsm8k, right answers flagged: {share(flagged)}"
    yield f"  on a number: {share([any(NUMBER.search(span['text']) for span in spans) for spans in flagged])}"
    yield f"  by a rule: {share([any('rule' in span for span in spans) for spans in flagged])}"
    labels = [row["labels"][0] for row in wrong]
    pairs = zip(spans_of(detector, wrong), labels, strict=True)
    caught = [touches(spans, label["start"], label["end"]) for spans, label in pairs]
    yield f"gsm8k, wrong last numbers caught: {share(caught)}"


def sums_and_dates(detector: TransformerDetector, rows: list[Row]) -> Iterator[str]:
    passed = [not spans for spans in spans_of(detector, rows, "right")]
    yield f"Right sums and dates that pass: {share(passed)}"
    yield f"Their wrong twins caught: {share(spans_of(detector, rows, 'wrong'))}"


def sums_and_dates_by_rule(rows: list[Row]) -> Iterator[str]:
    """A figure is cleared if a working covers the place where the right and the wrong answer first differ."""
    places = [
        next(at for at, letter in enumerate(row["right"]) if letter != row["wrong"][at]) for row in rows
    ]
    for key in ("right", "wrong"):
        findings = [findings_of(row, key) for row in rows]
        cleared = [
            not found.flags and any(start <= at <= end and working for start, end, working in found.clearings)
            for found, at in zip(findings, places, strict=True)
        ]
        flagged = [found.flags for found in findings]
        yield f"The rules alone, {key} sums and dates: {share(cleared)} cleared, {share(flagged)} flagged"


def false_alarms(rows: list[Row], count: int) -> Iterator[str]:
    findings = [findings_of(row) for row in sample([row for row in rows if not row["labels"]], count)]
    for rule in ("working", "literal", "citation"):
        flagged = [any(flag.rule == rule for flag in found.flags) for found in findings]
        yield f"RAGTruth QA answers with no gold span that the {rule} rule flags alone: {share(flagged)}"


def gold_cleared(rows: list[Row]) -> tuple[list[bool], list[bool]]:
    """For each gold span with a digit, return whether all its new numbers are cleared, and whether any."""
    wholly, partly = [], []
    for row in rows:
        workings = [found for found in findings_of(row).clearings if found.working]
        sourced = set(NUMBER.findall(" ".join(row["context"])))
        for label in row["labels"]:
            if numbers := list(NUMBER.finditer(row["answer"], label["start"], label["end"])):
                cleared = [any(w.start <= number.start() < w.end for w in workings) for number in numbers]
                left = [n for n, is_gone in zip(numbers, cleared, strict=True) if not is_gone]
                partly.append(any(cleared))
                wholly.append(any(cleared) and all(number[0] in sourced for number in left))
    return wholly, partly


def has_gold_number(row: Row) -> bool:
    return any(NUMBER.search(row["answer"], label["start"], label["end"]) for label in row["labels"])


def coincidences(sets: dict[str, list[Row]], count: int) -> Iterator[str]:
    results = {
        name: gold_cleared(sample(list(filter(has_gold_number, rows)), 2 * count))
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
        findings = [findings_of(row) for row in answers]
        doubted = [row for row, found in zip(answers, findings, strict=True) if found.doubts or found.flags]
        hits = [
            any(span.get("rule") == "citation" for span in spans) for spans in spans_of(detector, doubted)
        ]
        yield f"{name}: {share(hits + [False] * (len(answers) - len(doubted)))}; doubted: {len(doubted)}"


def cost(detector: TransformerDetector, rows: list[Row], count: int) -> Iterator[str]:
    """The difference of two timed calls would drown in their noise, so the added work is timed alone."""
    timed = sample(rows, max(count // 4, 1))
    detector.rules = False
    start = time.perf_counter()
    spans_of(detector, timed)
    model_time = (time.perf_counter() - start) / len(timed)
    detector.rules = True

    examples = [example_of(row) for row in sample(rows, 2 * count)]
    start = time.perf_counter()
    findings = [apply_rules(example, "en") for example in examples]
    rule_time = (time.perf_counter() - start) / len(examples)
    added = [doubt.example for found in findings for doubt in found.doubts]
    more_text = sum(map(length, added)) / sum(map(length, examples))
    yield f"Time added on RAGTruth: {rule_time / model_time + more_text:.1%}"
    yield f"  the rules: {rule_time / model_time:.1%}; rereading doubted citations: {more_text:.1%}"


def growth() -> Iterator[str]:
    seconds_for(2)  # What is loaded at the first use is not part of it.
    small, large = seconds_for(25), seconds_for(100)
    yield f"Four times the text, all of it figures, takes {large / small:.1f} times as long"


def length(example: Example) -> int:
    return len(example.evidence) + len(example.answer)


def seconds_for(size: int) -> float:
    """Time the rules on a price list, and on an answer whose every sentence has a total to search for."""
    passage = " ".join(
        f"Item {n} costs ${7 * n + 3} a night and ships in {n % 9 + 2} days." for n in range(size)
    )
    answer = " ".join(f"Item {n} comes to ${13 * n + 1}.50 in total." for n in range(size))
    start = time.process_time()
    apply_rules(Example(Context([passage], "How much is it for 3 nights?"), answer), "en")
    return time.process_time() - start


def reports(data: Path | None, detector: TransformerDetector | None, count: int) -> Iterator[str]:
    twins = read(Path(__file__).with_name("worked_figures.jsonl"))
    yield from sums_and_dates_by_rule(twins)
    if detector:
        yield from sums_and_dates(detector, twins)
    yield from growth()
    if data is None:
        return
    sets = {name: read(data / "train" / f"{name}.jsonl") for name in ("ragtruth_train_qa", "quintd")}
    yield from coincidences(sets, count)
    yield from false_alarms(sets["ragtruth_train_qa"], 2 * count)
    if detector:
        yield from word_problems(detector, read(data / "train" / "gsm8k.jsonl"), count)
        yield from citations(detector, sets["ragtruth_train_qa"], count)
        yield from cost(detector, read(data / "ragtruth_test.jsonl"), count)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--model", default="starter")
    parser.add_argument("--no-model", action="store_true", help="measure only what needs no model")
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--rows", type=int, default=400, help="how many rows of each kind the model reads")
    options = parser.parse_args()
    detector = None
    if not options.no_model:
        detector = TransformerDetector(options.model, precision=options.precision, rules=True)
    for line in reports(options.data, detector, options.rows):
        print(line, flush=True)


if __name__ == "__main__":
    main()
