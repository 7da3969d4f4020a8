"""Measure how much of each kind of personal data is masked: python benchmarks/recall.py TEXTS.jsonl

Each row has "text", and "spans" with start, end and label. Any placeholder counts, whatever its label, and
whitespace is not counted.
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from turns import print_table, read_rows

from lettucedetect import Redactor
from lettucedetect.redaction.rules import Rules

Spans = list[tuple[str, int, int]]
Finder = Callable[[list[str]], list[Spans]]


def visible(text: str, start: int, end: int) -> set[int]:
    return {at for at in range(start, end) if not text[at].isspace()}


def presidio(model: str) -> Finder:
    """Use Presidio's default recognisers, with an installed spaCy model. It fetches nothing."""
    import spacy
    import tldextract
    from presidio_analyzer import AnalyzerEngine
    from presidio_analyzer.nlp_engine import SpacyNlpEngine

    tldextract.extract = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)
    engine = SpacyNlpEngine(models=[{"lang_code": "en", "model_name": model}])
    engine.nlp = {"en": spacy.load(model)}
    analyzer = AnalyzerEngine(nlp_engine=engine)
    return lambda texts: [
        [(s.entity_type, s.start, s.end) for s in analyzer.analyze(text, "en")] for text in texts
    ]


def ours(redactor: Redactor) -> Finder:
    return lambda texts: [
        [(span.label, span.start, span.end) for span in result.detected_spans]
        for result in redactor.redact_many(texts)
    ]


def report(name: str, find: Finder, rows: list[dict[str, Any]]) -> float:
    """Print each kind's share of spans wholly masked and of characters masked. Return the seconds taken."""
    texts = [row["text"] for row in rows]
    find(texts[:50])  # The first call also reads the weights from the disk.
    began = time.perf_counter()
    results = find(texts)
    seconds = time.perf_counter() - began

    recall: dict[str, list[tuple[int, int]]] = defaultdict(list)  # Each span's masked and total characters.
    precision: dict[str, list[tuple[int, int]]] = defaultdict(list)  # Each mask's labelled and total ones.
    for row, result in zip(rows, results, strict=True):
        masks = [visible(row["text"], start, end) for _, start, end in result]
        gold = [visible(row["text"], span["start"], span["end"]) for span in row["spans"]]
        for span, characters in zip(row["spans"], gold, strict=True):
            recall[span["label"]].append((len(characters & set().union(*masks)), len(characters)))
        for (label, _, _), characters in zip(result, masks, strict=True):
            for kind in (f"precision of {label}", "precision of all"):
                precision[kind].append((len(characters & set().union(*gold)), len(characters)))

    table = []
    for counts in (recall, precision):
        for kind in sorted(counts, key=lambda kind: -len(counts[kind])):
            hit, total = np.array(counts[kind]).T
            table.append(
                [kind, str(len(hit)), f"{np.mean(hit == total):.1%}", f"{hit.sum() / total.sum():.1%}"]
            )
    print(f"\n{name}: {seconds:.1f} s\n")
    print_table(["Kind", "Spans", "Whole spans", "Characters"], table)
    return seconds


def seconds_of_rules(rows: list[dict[str, Any]]) -> float:
    rules = Rules(built_in=True, patterns=None, allow=None, sensitive_keys=None)
    began = time.perf_counter()
    for row in rows:
        rules.apply(row["text"], (), [], rules.labels)
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="openai/privacy-filter")
    parser.add_argument("--precision", default="fp32")
    parser.add_argument("--half", choices=["first", "second"], help="read only that half of the rows")
    parser.add_argument("--rules", action="store_true", help="measure with rules too, and what they cost")
    parser.add_argument("--high", action="store_true", help='measure recall="high" too, and what it costs')
    parser.add_argument("--presidio", metavar="SPACY_MODEL", help="measure Presidio instead")
    options = parser.parse_args()
    rows = read_rows(options.data)
    if options.half:
        middle = len(rows) // 2
        rows = rows[:middle] if options.half == "first" else rows[middle:]

    if options.presidio:
        report("Presidio", presidio(options.presidio), rows)
        return

    def measure(name: str, **settings: Any) -> float:
        return report(name, ours(Redactor(options.model, precision=options.precision, **settings)), rows)

    default_seconds = measure("The default")
    if options.rules:
        seconds = measure("rules=True", rules=True)
        print(f"\nThe rules alone take {seconds_of_rules(rows) / seconds:.1%} of that time.")
    if options.high:
        seconds = measure('recall="high"', recall="high")
        print(f"\nThat is {seconds / default_seconds:.2f} times the default's time.")


if __name__ == "__main__":
    main()
