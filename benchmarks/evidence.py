"""How often a sentence's best evidence lies in the passage that its author cited, and what evidence costs.

    python benchmarks/evidence.py ROWS.jsonl [--timed N]

Rows have ``context``, ``question`` and ``answer``. Lines of an answer that end by citing one passage count.
"""

import argparse
import json
import math
import re
import time
from collections import Counter
from pathlib import Path
from typing import Any

from lettucedetect.sentences.evidence import Sources
from lettucedetect.sentences.splitting import split

CITED = re.compile(r"(?im)^((?:(?!passage).)+?)\s*[(\[][^()\[\]\d\n]*passage (\d)[)\]]\.?[ \t]*$")


def by_overlap(line: str, passages: list[str]) -> int:
    """The baseline: the passage of the sentence that shares the most words, weighted by their rarity."""
    pieces = [
        (number, set(re.findall(r"\w+", passage[start:end].lower())))
        for number, passage in enumerate(passages)
        for start, end in split(passage)
    ]
    uses = Counter(word for _, held in pieces for word in held)
    words = set(re.findall(r"\w+", line.lower()))
    best = max(pieces, key=lambda piece: sum(math.log(1 + len(pieces) / uses[w]) for w in piece[1] & words))
    return best[0]


def accuracy(rows: list[dict[str, Any]]) -> str:
    ours, plain, empty, total = 0, 0, 0, 0
    for row in rows:
        for line, cited in CITED.findall(row["answer"]):
            if re.search(r"[^\W\d]{3}", line) and 0 < int(cited) <= len(row["context"]):
                found = Sources(row["context"], "en").closest(line)
                ours += bool(found) and found[0]["passage"] == int(cited) - 1
                plain += by_overlap(line, row["context"]) == int(cited) - 1
                empty, total = empty + (not found), total + 1
    return f"{total} lines: ours {ours / total:.1%} ({empty} with none), word overlap {plain / total:.1%}"


def cost(rows: list[dict[str, Any]]) -> str:
    """The difference of two timed calls would drown in their noise, so the added work is timed alone."""
    from lettucedetect import TransformerDetector, inputs
    from lettucedetect.detectors.request import Request, add_sentences
    from lettucedetect.models.entry import run_detector

    detector, request = TransformerDetector("starter", precision="auto"), Request("sentences")
    examples = [inputs.context_example(r["context"], r["answer"], r["question"], 10**6) for r in rows]
    detector.predict(["Warm up."], "Warm up.", output_format="sentences")
    start = time.perf_counter()
    outcomes = run_detector(detector, examples, Request("spans"))
    middle = time.perf_counter()
    add_sentences(detector, examples, outcomes, request)
    return f"sentences add {(time.perf_counter() - middle) / (middle - start):.2%} to the span call"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=Path)
    parser.add_argument("--timed", type=int, default=0, help="how many rows, evenly spread, to time")
    options = parser.parse_args()
    rows = [json.loads(line) for line in options.rows.read_bytes().splitlines()]
    print(accuracy(rows))
    if options.timed:
        print(cost(rows[:: max(len(rows) // options.timed, 1)]))
