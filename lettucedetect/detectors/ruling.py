"""Put what the rules found into an answer's token probabilities, so that every output format agrees."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lettucedetect.detectors import decoding
from lettucedetect.engine.rows import Floats, Ints
from lettucedetect.rules.findings import Clearing, Findings, Flag
from lettucedetect.schema import Span


class Scored(NamedTuple):
    """An answer's tokens: their offsets of shape (tokens, 2), and how likely each is unsupported."""

    offsets: Ints
    probs: Floats

    def within(self, start: int, end: int) -> slice:
        """Return the tokens that cover any character of a stretch."""
        first = np.searchsorted(self.offsets[:, 1], start, side="right")
        return slice(int(first), int(np.searchsorted(self.offsets[:, 0], end, side="left")))


def _settle_doubts(findings: Findings, claims: Sequence[Scored], threshold: float) -> None:
    """Flag each doubted citation whose claim is flagged beside the cited passages, and clear the rest."""
    figures = sorted(findings.clearings)
    starts = [figure.start for figure in figures]
    for doubt, claim in zip(findings.doubts, claims, strict=True):
        start, end = doubt.claim
        probs = claim.probs[: len(claim.offsets)].copy()
        # The model flags a worked figure beside any passage, so that says nothing about the citation.
        for figure in figures[bisect_left(starts, start) : bisect_left(starts, end)]:
            probs[claim.within(figure.start - start, figure.end - start)] = 0
        confidence = float(probs.max(initial=0))
        if confidence > threshold:
            findings.flags.append(Flag(*doubt.marker, "citation", confidence))
        else:
            findings.clearings.append(Clearing(*doubt.marker))


def ruled(answer: Scored, findings: Findings, claims: Sequence[Scored], threshold: float) -> Scored:
    """Return the answer's tokens with 0 where a rule cleared, and the rule's confidence where one flagged.

    Args:
        answer: The tokens as the model scored them.
        findings: What the rules found. Its doubts are settled here, and become flags or clearings.
        claims: The tokens of each doubt's claim, as the model scored them beside the cited passages.
        threshold: The probability above which a token is flagged.
    """
    _settle_doubts(findings, claims, threshold)
    probs = answer.probs.copy()
    for clearing in findings.clearings:
        probs[answer.within(clearing.start, clearing.end)] = 0
    for at, flag in enumerate(findings.flags):
        tokens = answer.within(flag.start, flag.end)
        if flag.rule == "working":  # The rule's doubt must not lower a score that the model is surer of.
            findings.flags[at] = flag._replace(confidence=max([flag.confidence, *probs[tokens].tolist()]))
        probs[tokens] = findings.flags[at].confidence
    return answer._replace(probs=probs)


def spans_and_score(
    text: str, answer: Scored, flags: Sequence[Flag], threshold: float
) -> tuple[list[Span], float]:
    """Return the spans and the score of ruled probabilities. A rule's span is exactly what it flagged."""
    probs = answer.probs.copy()
    by_rule: list[Span] = []
    for start, end, rule, confidence in sorted(flags):
        probs[answer.within(start, end)] = 0
        if confidence > threshold and (not by_rule or by_rule[-1]["end"] <= start):
            by_rule.append(Span(start=start, end=end, confidence=confidence, text=text[start:end], rule=rule))
    spans, score = decoding.to_spans(text, answer.offsets, probs, threshold)
    score = max([score, *(flag.confidence for flag in flags)])
    return sorted(spans + by_rule, key=lambda span: span["start"]), score
