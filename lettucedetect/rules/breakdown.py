"""Read what an answer says goes into a figure, as in "That covers the room and the $45 fee"."""

import re
from bisect import bisect_left
from dataclasses import dataclass, field

from lettucedetect.rules.figures import Figure
from lettucedetect.rules.nearness import Operand, SourceFigures
from lettucedetect.sentences.evidence import terms_of
from lettucedetect.sentences.splitting import Place

_REACH = 400  # The most characters of a breakdown.
_MOST_PARTS = 6
_ITEM = r"[ \t]*(?:[-*•]|\0+) [^\n]*(?:\n|$)"  # A line of a list, whose number may be hidden.
_INSIDE = re.compile(
    r"(?i)\b(?:includ(?:es|ing)|covers)\b[^;]*|\b(?:after|with) (?:the|your)\b(?:[^;,]|,(?=[0-9]))*"
)
_NEXT = re.compile(rf"[\s*]*(?:[^\n:.]*:\s*\n(?:{_ITEM})+|.*?(?:[.!?](?=\s)|$))")
_EXPLAINS = re.compile(
    r"[\s*]*(?:That|This)(?: covers| includes| allows|(?:['’]s| is) (?:based on|made up|the |your |\S*[0-9]))"
)
_LIST_BEFORE = re.compile(rf"(?m)(?:^{_ITEM})+[\s*]*\Z")
_ASIDE = re.compile(
    r"(?i)\b(?:but|though|while|instead|than|not|no|without|before|over|under|below|above|if|optional|also"
    r"|separately)\b"
)


@dataclass
class Breakdown:
    """The figures of the sources that an answer gives along with a result.

    Attributes:
        parts: Those that it says go into the result.
        lists: Those of a list before it, and those of the next sentence. Either may be about something else.
    """

    parts: list[Figure] = field(default_factory=list)
    lists: list[list[Figure]] = field(default_factory=list)

    def has_part_missing_from(self, result: Operand, target: Figure) -> bool:
        """Return whether a working leaves out a part, or an item of a list that it takes two others from."""
        items = [item for items in self.lists if sum(map(result.uses, items)) >= 2 for item in items]
        alike = [part for part in self.parts + items if part.kind == target.kind]
        return not all(result.uses(part) for part in alike if part.value != target.value)


def read_breakdown(answer: str, figures: list[Figure], sentence: Place, sources: SourceFigures) -> Breakdown:
    """Return the breakdown of a sentence's result, given all the answer's figures."""
    start, end = sentence
    breakdown = Breakdown()
    inside = _INSIDE.search(answer, start, end)
    following = _NEXT.match(answer, end, end + _REACH)
    list_before = _LIST_BEFORE.search(answer, max(start - _REACH, 0), start)
    if _EXPLAINS.match(answer, end):
        stated, beside = [inside, following], [list_before]
    else:
        stated, beside = [inside], [following, list_before]

    for match in filter(None, stated):
        text, quoted = _until_aside(match, figures, sources)
        has_prices = any(figure.kind == "money" for figure in quoted)
        breakdown.parts += quoted if has_prices else quoted + _charges_named(text, sources)
    words = {term for term in terms_of(answer[start:end]) if term.isalpha()}
    for match in filter(None, beside):
        text, quoted = _until_aside(match, figures, sources)
        # A sentence that names an item, as "room and parking come to" does, may mean only those it names.
        if words.isdisjoint(terms_of(text)):
            breakdown.lists.append(quoted)
    return breakdown


def _until_aside(
    match: re.Match[str], figures: list[Figure], sources: SourceFigures
) -> tuple[str, list[Figure]]:
    """Return a stretch up to where it turns to something else, and the figures of the sources in that."""
    aside = _ASIDE.search(match.string, *match.span())
    start, end = match.start(), aside.start() if aside else match.end()
    first = bisect_left(figures, start, key=lambda figure: figure.start)
    inside = [figure for figure in figures[first : first + _MOST_PARTS] if figure.start < end]
    return match.string[start:end], [figure for figure in inside if figure in sources.all]


def _charges_named(text: str, sources: SourceFigures) -> list[Figure]:
    """Return the one-off charges that a text names, each by a word that names no other price."""
    prices = [operand for operand in sources.near(text) if operand.figure.kind == "money"]
    words = [term for term in terms_of(text) if term.isalpha()]
    named = [[price.figure for price in prices if word in price.words] for word in words]
    return [figures[0] for figures in named if len(figures) == 1 and not figures[0].per][:_MOST_PARTS]
