"""An answer's verdict sentence by sentence, each with the source text closest to it. Needs no model."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from lettucedetect.inputs import Example
from lettucedetect.outcomes import Outcome, best_confidence
from lettucedetect.schema import Sentence, Span
from lettucedetect.sentences.evidence import UNSPACED, Sources
from lettucedetect.sentences.splitting import Place, split, trimmed

_LETTER = rf"(?:[^\W_{UNSPACED}]|[\u0300-\u036f\u0900-\u0963])"  # With combining marks.
_WORD = re.compile(rf"{_LETTER}+(?:(?:['’-]|(?<=\d)[.,:](?=\d)){_LETTER}+)*")
_NEAR = 20  # Characters. What stands this near a flag leads to the source that should be read against it.
_RULE = re.compile(r"[\s|:=*_`~+-]*")  # A ruled line of a table or a page says nothing.


def sentences_of(
    example: Example, outcome: Outcome[list[Span]], lang: str, places: Sequence[Place] | None = None
) -> list[Sentence]:
    """Return a verdict for each sentence of an answer.

    Args:
        example: The answer and its sources.
        outcome: Its spans, and its tokens' scores and the rules' workings if it has any.
        lang: The language by whose rules the texts are split.
        places: The sentences to report. By default all of them.
    """
    source, answer = example
    places = split(answer, lang) if places is None else places
    if not places:
        return []
    sources = Sources([source] if isinstance(source, str) else source.passages, lang)
    all_spans = sorted(outcome.result or [], key=lambda span: span["start"])
    starts, ends, probs = zip(*outcome.tokens, strict=True) if outcome.tokens else ((), (), ())
    working_starts = [start for start, _, _ in outcome.workings]
    sentences = []
    for start, end in places:
        text, spans = answer[start:end], _within(answer, start, end, all_spans)
        if not spans and _RULE.fullmatch(text):
            continue
        token_probs = probs[bisect_right(ends, start) : bisect_left(starts, end)]
        score = max(token_probs) if token_probs else best_confidence(spans)
        for span in spans:
            if "confidence" in span:  # Its most confident token may lie in another sentence.
                span["confidence"] = min(span["confidence"], score)
        near_flags = (answer[max(start, s["start"] - _NEAR) : min(end, s["end"] + _NEAR)] for s in spans)
        evidence = sources.closest(text, " ".join(near_flags))
        sentence = Sentence(
            start=start, end=end, text=text, score=score, flagged=bool(spans), spans=spans, evidence=evidence
        )
        workings = outcome.workings[bisect_left(working_starts, start) : bisect_left(working_starts, end)]
        if workings:
            sentence["working"] = list(dict.fromkeys(working for _, _, working in workings))
        sentences.append(sentence)
    return sentences


def _within(answer: str, start: int, end: int, spans: Sequence[Span]) -> list[Span]:
    """Return the spans' parts in one sentence, widened to whole words. Those that then meet become one."""
    touching = [span for span in spans if span["start"] < end and start < span["end"]]
    words = [word.span() for word in _WORD.finditer(answer, start, end)] if touching else []
    parts: list[Span] = []
    for span in touching:
        first, last = trimmed(answer, max(span["start"], start), min(span["end"], end))
        if first == last:
            continue
        first = next((begins for begins, stops in words if begins < first < stops), first)
        last = next((stops for begins, stops in words if begins < last < stops), last)
        if parts and first < parts[-1]["end"]:
            earlier = parts.pop()
            first, last = earlier["start"], max(last, earlier["end"])
            span = max(earlier, span, key=lambda part: ("rule" in part, part.get("confidence", 1.0)))
        parts.append({**span, "start": first, "end": last, "text": answer[first:last]})
    return parts
