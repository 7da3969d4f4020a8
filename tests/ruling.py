"""What the tests of the detection rules share."""

import json
import re
from pathlib import Path

import torch

from lettucedetect.inputs import Context, Example
from lettucedetect.rules import apply_rules
from tests import fakes

HOTEL = ["The pool opens at 7.", "Breakfast costs 12 euros."]
ROOM = ["The room costs $80 a night. Parking costs $15 a night."]
RETURNS = ["Delivered on 2026-02-15. Returns are taken for 30 days."]
BYTES = fakes.byte_tokenizer()


def findings_of(passages, answer, question=None, lang="en"):
    source = passages if isinstance(passages, str) else Context(passages, question)
    return apply_rules(Example(source, answer), lang)


def flagged(passages, answer, question=None, lang="en"):
    flags = findings_of(passages, answer, question, lang).flags
    return [answer[flag.start : flag.end] for flag in sorted(flags)]


def workings(passages, answer, question=None):
    clearings = findings_of(passages, answer, question).clearings
    return list(dict.fromkeys(clearing.working for clearing in clearings if clearing.working))


def read_twins(name):
    """The rows of a file that gives each right answer a wrong twin."""
    return [json.loads(line) for line in Path(__file__).with_name(name).read_bytes().splitlines()]


def is_cleared(row, key):
    """Whether a working clears the figure in which a row's "right" and "wrong" answers differ."""
    at = next(at for at, letter in enumerate(row["right"]) if letter != row["wrong"][at])
    clearings = findings_of(row["context"], row[key], row["question"]).clearings
    return any(start <= at <= end and working for start, end, working in clearings)


def cannot_count(*also):
    """A model that flags the numbers which its prompt lacks, and the given words. It reads ASCII only."""
    pattern = re.compile("|".join([r"\$?\d+", *also]))

    def rule(batch):
        probs = torch.full(batch.shape, 0.1)
        for row, ids in enumerate(batch.tolist()):
            middle = ids.index(fakes.SEP)
            prompt = BYTES.decode(ids[1:middle])
            answer = BYTES.decode(ids[middle + 1 :], skip_special_tokens=True)
            for match in pattern.finditer(answer):
                if match[0] in also or match[0] not in prompt:
                    probs[row, middle + 1 + match.start() : middle + 1 + match.end()] = 0.9
        return probs

    return fakes.Spy(rule)
