"""Find the source sentences and fields closest to a claim, by the words that they share."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise

from lettucedetect.schema import Evidence
from lettucedetect.sentences.fields import pieces

UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, kana and Han.

_WORD = re.compile(rf"[{UNSPACED}]|\d+(?:[.,]\d+)*|[^\W\d_{UNSPACED}]+")
_CAMEL = re.compile(r"(?<=[a-z]{2})(?=[A-Z])")
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|ies|es|ly|e|s|y)$")
_FUNCTION_WORDS = frozenset(
    """a an the and or but if of to in on at by for from with as into about than then so that this these those
    it its is are was were be been being has have had do does did can could will would should may might also
    not no there their they them he she his her we our you your i which who what when where how s t
    der die das und ist ein eine le la les de des du et est un une el los las y es en il di e è che az és
    的 了 是 在 和 有""".split()  # noqa: SIM905
)
_SHOWN = 3
_CLOSE = 0.15  # The least share of a claim's weight that its best evidence must hold.
_ENOUGH = 2  # Or this many shared words.
_LONG = 60  # A piece with this many terms counts half.
_RUNNER_UP = 0.4  # Of the best one's score.


class Sources:
    """An index of one example's passages."""

    def __init__(self, passages: Sequence[str], lang: str) -> None:
        self._pieces: list[Evidence] = []
        self._holders: dict[str, list[int]] = defaultdict(list)
        self._sizes: list[int] = []
        for number, passage in enumerate(passages):
            for start, end, under in pieces(passage, lang):
                terms = _terms(f"{under} {passage[start:end]}")
                for term in terms:
                    self._holders[term].append(len(self._pieces))
                self._pieces.append(Evidence(passage=number, start=start, end=end, text=passage[start:end]))
                self._sizes.append(len(terms))

    def closest(self, claim: str, focus: str = "") -> list[Evidence]:
        """Up to three, best first. The words of ``focus`` count double."""
        doubled = _terms(focus)
        shared, around, matches, total = Counter[int](), Counter[int](), Counter[int](), 0.0
        for term in _terms(claim):
            holders = self._holders.get(term, [])
            # A word that no source has counts like one that a single source has.
            weight = math.log(1 + len(self._pieces) / max(len(holders), 1)) * (1 + (term in doubled))
            total += weight * (" " not in term)
            matches.update(holders)
            shared.update(dict.fromkeys(holders, weight))
            around.update(dict.fromkeys({self._pieces[at]["passage"] for at in holders}, weight))
        # A field says one thing, so it is close if the claim holds much of it, however long the claim is.
        near = {
            at: own
            for at, own in shared.items()
            if matches[at] >= _ENOUGH or own >= _CLOSE * total * min(self._sizes[at] / 12, 1)
        }
        scores = {
            at: own / (1 + self._sizes[at] / _LONG) / (1 + self._pieces[at]["text"].endswith("?"))
            for at, own in near.items()
        }
        least = _RUNNER_UP * max(scores.values(), default=0)
        # Words elsewhere in its passage count too: a claim often draws on neighbouring sentences.
        ranked = sorted(
            (at for at in scores if scores[at] >= least),
            key=lambda at: (-scores[at] - around[self._pieces[at]["passage"]], at),
        )
        distinct = {self._pieces[at]["text"]: at for at in reversed(ranked)}
        return [self._pieces[at].copy() for at in ranked if distinct[self._pieces[at]["text"]] == at][:_SHOWN]


def _terms(text: str) -> dict[str, None]:
    """Rough stems, and pairs of them, in order."""
    words = _WORD.findall(_CAMEL.sub(" ", text).casefold())
    stems = [_ENDING.sub("", word.replace(",", "")) for word in words if word not in _FUNCTION_WORDS]
    stems = [stem if stem[0].isdigit() else stem[:6] for stem in stems]
    return dict.fromkeys([*stems, *map(" ".join, pairwise(stems))])
