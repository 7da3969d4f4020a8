"""Find the source sentences and fields closest to a claim, by the words that they share."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from lettucedetect.schema import Evidence
from lettucedetect.sentences.fields import pieces

UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, kana and Han.

_WORD = re.compile(rf"[{UNSPACED}]|\d+(?:[.,]\d+)*|[^\W\d_{UNSPACED}]+")
_CAMEL = re.compile(r"(?<=[a-z]{2})(?=[A-Z])")
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|ies|es|ly|e|s|y)$")
FUNCTION_WORDS = frozenset(
    """a an the and or but if of to in on at by for from with as into about than then so that this these those
    it its is are was were be been being has have had do does did can could will would should may might also
    not no there their they them he she his her we our you your i which who what when where how s t
    der die das und ist ein eine le la les de des du et est un une el los las y es en il di e è che az és
    的 了 是 在 和 有""".split()  # noqa: SIM905
)
_SHOWN = 3
_MOST_HOLDERS = 500  # A term in more pieces than this points nowhere, and would make long texts slow.
_CLOSE = 0.15  # The least share of a claim's weight that its best evidence must hold.
_ENOUGH = 2  # A piece that shares this many terms is close in any case.
_LONG = 60  # A piece with this many terms counts half.
_RUNNER_UP = 0.4  # The least share of the best score that further evidence must reach.


@dataclass
class _Overlap:
    """What a claim shares with the sources: the weight by piece and by passage, and the terms by piece."""

    whole: float = 0.0  # The weight of all the claim's words.
    by_piece: Counter[int] = field(default_factory=Counter)
    by_passage: Counter[int] = field(default_factory=Counter)
    terms: Counter[int] = field(default_factory=Counter)


class Sources:
    """An index of the sentences and fields of one example's passages."""

    def __init__(self, passages: Sequence[str], lang: str) -> None:
        self._pieces: list[Evidence] = []
        self._holders: dict[str, list[int]] = defaultdict(list)
        self._sizes: list[int] = []
        for number, passage in enumerate(passages):
            for start, end, under in pieces(passage, lang):
                terms = terms_of(f"{under} {passage[start:end]}")
                for term in terms:
                    self._holders[term].append(len(self._pieces))
                self._pieces.append(Evidence(passage=number, start=start, end=end, text=passage[start:end]))
                self._sizes.append(len(terms))

    def closest(self, claim: str, focus: str = "") -> list[Evidence]:
        """Return up to three pieces that are close to a claim, best first.

        Args:
            claim: The text to find evidence for.
            focus: The part of it whose words count double.
        """
        overlap = self._overlap(claim, focus)
        scores = {at: self._score(at, overlap) for at in overlap.by_piece if self._is_close(at, overlap)}
        least = _RUNNER_UP * max(scores.values(), default=0)
        # Words elsewhere in its passage count too, since a claim often draws on neighbouring sentences.
        ranked = sorted(
            (at for at in scores if scores[at] >= least),
            key=lambda at: (-scores[at] - overlap.by_passage[self._pieces[at]["passage"]], at),
        )
        distinct: dict[str, Evidence] = {}
        for at in ranked:
            distinct.setdefault(self._pieces[at]["text"], self._pieces[at])
        return [piece.copy() for piece in list(distinct.values())[:_SHOWN]]

    def passage_scores(self, claim: str) -> dict[int, float]:
        """Return how well each passage that has a close piece matches a claim, by its index."""
        overlap = self._overlap(claim)
        scores: dict[int, float] = {}
        for at in overlap.by_piece:
            if self._is_close(at, overlap):
                passage = self._pieces[at]["passage"]
                score = self._score(at, overlap) + overlap.by_passage[passage]
                scores[passage] = max(score, scores.get(passage, 0.0))
        return scores

    def _overlap(self, claim: str, focus: str = "") -> _Overlap:
        overlap, doubled = _Overlap(), terms_of(focus)
        for term in terms_of(claim):
            holders = self._holders.get(term, [])
            # A word that no source has counts like one that a single source has.
            weight = math.log(1 + len(self._pieces) / max(len(holders), 1))
            if term in doubled:
                weight *= 2
            if " " not in term:
                overlap.whole += weight
            if len(holders) <= _MOST_HOLDERS:
                overlap.terms.update(holders)
                overlap.by_piece.update(dict.fromkeys(holders, weight))
                overlap.by_passage.update({self._pieces[at]["passage"]: weight for at in holders})
        return overlap

    def _is_close(self, at: int, overlap: _Overlap) -> bool:
        """A field says one thing, so it is close if the claim holds much of it, however long the claim is."""
        least = _CLOSE * overlap.whole * min(self._sizes[at] / 12, 1)
        return overlap.terms[at] >= _ENOUGH or overlap.by_piece[at] >= least

    def _score(self, at: int, overlap: _Overlap) -> float:
        """Long pieces count less, and a question counts half, since it states nothing."""
        score = overlap.by_piece[at] / (1 + self._sizes[at] / _LONG)
        return score / 2 if self._pieces[at]["text"].endswith("?") else score


def terms_of(text: str) -> dict[str, None]:
    """Return the rough stems of a text's words, and then the pairs of them, without repeats."""
    words = _WORD.findall(_CAMEL.sub(" ", text).casefold())
    stems = [_ENDING.sub("", word.replace(",", "")) for word in words if word not in FUNCTION_WORDS]
    stems = [stem if stem[0].isdigit() else stem[:6] for stem in stems]
    return dict.fromkeys([*stems, *map(" ".join, pairwise(stems))])
