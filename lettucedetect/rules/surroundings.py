"""Find the words around a worked figure that only belong to its working.

A model that can't check a figure also doubts its neighbours, as in "comes to $95 a night". Those are
cleared with it, unless they say something that the working doesn't prove.
"""

import re
from collections.abc import Container, Iterator

from lettucedetect.rules.units import unit_of
from lettucedetect.sentences.evidence import FUNCTION_WORDS, terms_of
from lettucedetect.sentences.splitting import Place

_WORKING_WORDS = FUNCTION_WORDS | frozenset(
    """about add added adding adds all altogether amount another approximately around average back because
    bring bringing brings calculate came combined come comes cost costs d difference divide divided dividing
    due each end ends equal equals every exactly find finish finishes first get gets gives giving got hence
    including just last leave leaves leaving left let ll m make makes making means multiplied multiply
    multiplying need needed needs now number off old out overall owe paid pay pays per plus price re remain
    remaining remains roughly save saves since spend spends spent still subtract subtracting sum take takes
    therefore thus times together total until ve work works""".split()  # noqa: SIM905
)
# A right figure can stand in a wrong claim, which one of these words then makes.
_VERDICTS = frozenset(
    """yes no not t never nor cannot can without free more less fewer over under above below before after
    cheaper dearer within enough""".split()  # noqa: SIM905
)
_PART = re.compile(r"[^\W\d]+|[^\w\s\0]")
_CLAUSE_EDGE = re.compile(r"[,;:—–(]\s|\s(?:but|so|which|though|while)\s")
_REACH = 160


def clause_of(text: str, sentence: Place, figure: Place) -> Place:
    """Return the place of the clause that a figure stands in."""
    start, end = reach_of(sentence, figure)
    for edge in _CLAUSE_EDGE.finditer(text, start, figure[0]):
        start = edge.start()
    closing = _CLAUSE_EDGE.search(text, figure[1], end)
    return start, closing.end() if closing else end


def reach_of(sentence: Place, figure: Place) -> Place:
    """Return as much of a sentence as a working in it can account for."""
    return max(sentence[0], figure[0] - _REACH), min(sentence[1], figure[1] + _REACH)


def words_of_working(text: str, stretch: Place, source_terms: Container[str]) -> Iterator[Place]:
    """Yield the marks and words of a stretch that state a working, or that the sources use too.

    Args:
        text: The answer, with its figures hidden.
        stretch: Where to look.
        source_terms: The stems of the words of the passages and the question.
    """
    for part in _PART.finditer(text, *stretch):
        word = part[0].casefold()
        if word in _VERDICTS:
            continue
        is_plain = not word.isalpha() or word in _WORKING_WORDS or unit_of(word) is not None
        if is_plain or all(term in source_terms for term in terms_of(word)):
            yield part.span()
