"""Map between a text's characters and its tokens, so that a name is masked whole."""

from collections.abc import Iterable, Iterator, Sequence

from lettucedetect.engine.rows import Ints, whole_characters
from lettucedetect.redaction.characters import trimmed
from lettucedetect.redaction.results import Place
from lettucedetect.redaction.tags import Entity


def word_at(text: str, offsets: Ints, words: Sequence[int | None], token: int) -> tuple[int, int]:
    """Find the first and last token of a token's word. Whitespace ends a word, whatever the tokenizer."""

    def joins_the_one_before(later: int) -> bool:
        seam = text[offsets[later - 1, 1] : offsets[later, 0] + 1]
        return words[later - 1] == words[later] and not any(map(str.isspace, seam))

    first = last = token
    while first > 0 and joins_the_one_before(first):
        first -= 1
    while last + 1 < len(words) and joins_the_one_before(last + 1):
        last += 1
    return first, last


def places_of(text: str, offsets: Ints, entities: Iterable[Entity], trim: bool) -> Iterator[Place]:
    """Turn entities into disjoint stretches of whole characters. A shared character goes to the first."""
    taken = 0
    for category, first, last, score in entities:
        start, end = int(offsets[first, 0]), int(offsets[first : last + 1, 1].max())
        if start >= end:
            continue
        start, end = whole_characters(text, start, end)
        start = max(start, taken)
        if trim:
            start, end = trimmed(text, start, end)
        if start < end:
            yield Place(category, start, end, score)
            taken = end
