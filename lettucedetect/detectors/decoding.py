"""Turn an answer's token probabilities into tokens, spans and a score."""

from collections.abc import Callable

import numpy as np

from lettucedetect.engine.rows import Floats, Ints, whole_characters
from lettucedetect.schema import Span, Token


def probabilities(logits: Floats) -> Floats:
    """Return the float32 softmax of class 1, "hallucinated", from logits of shape (tokens, 2)."""
    if logits.shape[1] != 2:
        raise ValueError(
            f"a detector's model must give 2 labels a token, but this one gives {logits.shape[1]}"
        )
    with np.errstate(invalid="ignore"):
        weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    return weights[:, 1] / weights.sum(axis=1)


def to_tokens(ids: Ints, probs: Floats, threshold: float, spell: Callable[[int], str]) -> list[Token]:
    """Return each token's text, its probability, and whether that is above the threshold."""
    return [
        {"token": spell(id_), "pred": int(prob > threshold), "prob": prob}
        for id_, prob in zip(ids.tolist(), probs.tolist(), strict=True)
    ]


def scored_tokens(offsets: Ints, probs: Floats) -> list[tuple[int, int, float]]:
    """Return the start, end and probability of each token that covers characters."""
    tokens = zip(offsets.tolist(), probs.tolist(), strict=False)
    return [(start, end, prob) for (start, end), prob in tokens if start < end]


def to_spans(answer: str, offsets: Ints, probs: Floats, threshold: float) -> tuple[list[Span], float]:
    """Return the maximal runs of flagged tokens, sorted and disjoint, and the highest probability.

    Only tokens that cover characters count, which leaves out the closing separator.
    """
    visible = offsets[:, 1] > offsets[:, 0]
    offsets, scores = offsets[visible], probs[: len(visible)][visible].astype(np.float64)
    if not len(scores) or answer.isspace():
        return [], 0.0
    spans: list[Span] = []
    edges = np.flatnonzero(np.diff(scores > threshold, prepend=False, append=False))
    for first, stop in edges.reshape(-1, 2):
        start, end = whole_characters(answer, int(offsets[first, 0]), int(offsets[stop - 1, 1]))
        confidence = float(scores[first:stop].max())
        if spans and start < spans[-1]["end"]:  # Two runs lie in the bytes of one character.
            previous = spans.pop()
            start, confidence = previous["start"], max(confidence, previous["confidence"])
        spans.append({"start": start, "end": end, "confidence": confidence, "text": answer[start:end]})
    return spans, float(scores.max())
