"""Measure how much of each kind of personal data is masked: python benchmarks/recall.py TEXTS.jsonl

Each row has "text", and "spans" with start, end and label. Any placeholder counts, whatever its label, and
whitespace is not counted.
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
from turns import print_table, read_rows

from lettucedetect import Redactor

Spans = list[tuple[str, int, int]]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path)
parser.add_argument("--model", default="openai/privacy-filter")
parser.add_argument("--precision", default="fp32")
parser.add_argument("--rules", action="store_true", help="measure with rules too, and what they cost")
parser.add_argument("--presidio", metavar="SPACY_MODEL", help="measure Presidio instead")
options = parser.parse_args()
rows = read_rows(options.data)


def visible(text: str, start: int, end: int) -> set[int]:
    return {at for at in range(start, end) if not text[at].isspace()}


def presidio(model: str) -> Callable[[list[str]], list[Spans]]:
    """Its default recognisers, with an installed spaCy model. It fetches nothing."""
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


def ours(redactor: Redactor) -> Callable[[list[str]], list[Spans]]:
    return lambda texts: [
        [(s.label, s.start, s.end) for s in r.detected_spans] for r in redactor.redact_many(texts)
    ]


def report(name: str, find: Callable[[list[str]], list[Spans]]) -> float:
    """Each kind's share of spans wholly masked and of characters masked. Returns the seconds taken."""
    began = time.perf_counter()
    results = find([row["text"] for row in rows])
    seconds = time.perf_counter() - began
    counts: dict[str, list[tuple[int, int]]] = defaultdict(list)  # Each span's masked and total characters.
    right: dict[str, list[tuple[int, int]]] = defaultdict(list)  # Each placeholder's labelled and total ones.
    for row, result in zip(rows, results, strict=True):
        found = [visible(row["text"], start, end) for _, start, end in result]
        gold = [visible(row["text"], span["start"], span["end"]) for span in row["spans"]]
        for span, own in zip(row["spans"], gold, strict=True):
            counts[span["label"]].append((len(own & set().union(*found)), len(own)))
        for (label, _, _), own in zip(result, found, strict=True):
            for kind in (f"precision of {label}", "precision of all"):
                right[kind].append((len(own & set().union(*gold)), len(own)))
    figures = {}
    for label, spans in sorted((counts | right).items(), key=lambda item: (item[0] in right, -len(item[1]))):
        hit, total = np.array(spans).T
        figures[label] = [str(len(spans)), f"{np.mean(hit == total):.1%}", f"{hit.sum() / total.sum():.1%}"]
    print(f"\n{name}: {seconds:.1f} s\n")
    print_table(
        ["Kind", "Spans", "Whole spans", "Characters"], [[kind, *own] for kind, own in figures.items()]
    )
    return seconds


if options.presidio:
    report("Presidio", presidio(options.presidio))
    raise SystemExit
for rules in [False, True][: 1 + options.rules]:
    redactor = Redactor(options.model, precision=options.precision, rules=rules)
    seconds = report(f"rules={rules}", ours(redactor))
if options.rules:
    began = time.perf_counter()
    for row in rows:
        redactor._rules.apply(row["text"], [], redactor.labels)
    print(f"\nThe rules alone take {(time.perf_counter() - began) / seconds:.1%} of that time.")
