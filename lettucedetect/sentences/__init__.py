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
_RULE = re.compile(r"[\s|:=*_`~+-]*")  # A table's or a page's, which says nothing.


def sentences_of(
    example: Example, outcome: Outcome[list[Span]], lang: str, places: Sequence[Place] | None = None
) -> list[Sentence]:
    """From an outcome's spans, and its tokens' scores if it has any. ``places`` picks the sentences."""
    source, answer = example
    places = split(answer, lang) if places is None else places
    sources = Sources([source] if isinstance(source, str) else source.passages, lang) if places else None
    spans, found = sorted(outcome.result or [], key=lambda span: span["start"]), []
    starts, ends, probs = zip(*outcome.tokens, strict=True) if outcome.tokens else ((), (), ())
    for start, end in places:
        text, own = answer[start:end], _within(answer, start, end, spans)
        tokens = probs[bisect_right(ends, start) : bisect_left(starts, end)]
        score = max(tokens) if tokens else best_confidence(own)
        for span in own:  # Its most confident token may lie in another sentence.
            if "confidence" in span:
                span["confidence"] = min(span["confidence"], score)
        if sources and (own or not _RULE.fullmatch(text)):
            verdict = Sentence(
                start=start, end=end, text=text, score=score, flagged=bool(own), spans=own, evidence=[]
            )
            flags = (answer[max(start, s["start"] - _NEAR) : min(end, s["end"] + _NEAR)] for s in own)
            verdict["evidence"] = sources.closest(text, " ".join(flags))
            found.append(verdict)
    return found


def _within(answer: str, start: int, end: int, spans: Sequence[Span]) -> list[Span]:
    """The spans' parts in one sentence, widened to whole words. Those that then meet become one."""
    touching = [span for span in spans if span["start"] < end and start < span["end"]]
    words = [word.span() for word in _WORD.finditer(answer, start, end)] if touching else []
    found: list[Span] = []
    for span in touching:
        first, last = trimmed(answer, max(span["start"], start), min(span["end"], end))
        if first == last:
            continue
        first = next((begins for begins, stops in words if begins < first < stops), first)
        last = next((stops for begins, stops in words if begins < last < stops), last)
        if found and first < found[-1]["end"]:
            earlier = found.pop()
            first, last = earlier["start"], max(last, earlier["end"])
            span = max(earlier, span, key=lambda own: own.get("confidence", 1.0))
        found.append({**span, "start": first, "end": last, "text": answer[first:last]})
    return found
