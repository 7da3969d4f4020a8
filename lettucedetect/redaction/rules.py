"""What is redacted beside the model's spans, what is spared, and how overlaps are settled."""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import accumulate

from lettucedetect import checks
from lettucedetect.redaction.patterns import FINDERS, matches
from lettucedetect.redaction.results import Place

# Letters and digits, but for the scripts that put no spaces between their words.
_IN_WORD = re.compile(r"[^\W_\u0e00-\u0eff\u2e80-\u9fff]|[\u0300-\u036f]")


class Rules:
    def __init__(
        self,
        built_in: bool,
        patterns: Mapping[str, str | re.Pattern[str]] | None,
        allow: Iterable[str] | None,
    ) -> None:
        self._repeats, self._finders = built_in, list(FINDERS) if built_in else []
        if not isinstance(patterns, Mapping | None):
            raise TypeError("patterns must map names to regular expressions")
        for name, pattern in (patterns or {}).items():
            try:
                self._finders.append((checks.text("a pattern's name", name), matches(re.compile(pattern))))
            except re.error as error:
                raise ValueError(f"the pattern {name!r} is no regular expression: {error}") from None
        given = checks.ordered("allow", () if allow is None else allow)
        phrases = sorted(
            (checks.text("each of allow", phrase).split() for phrase in given),
            key=lambda words: -len(" ".join(words)),
        )
        spelt = "|".join(r"\s+".join(map(re.escape, words)) for words in phrases if words)
        self._allowed = re.compile(spelt, re.IGNORECASE) if spelt else None
        self.labels = {label for label, _ in self._finders}

    def apply(self, text: str, tagged: Iterable[Place], labels: Collection[str]) -> list[Place]:
        """The model's places and the rules' own, less the allowed ones. They may overlap."""
        ruled = [
            Place(label, *span) for label, find in self._finders if label in labels for span in find(text)
        ]
        found = self._not_allowed(text, [*ruled, *tagged])
        return found + self._not_allowed(text, list(_further(text, found))) if self._repeats else found

    def _not_allowed(self, text: str, places: list[Place]) -> list[Place]:
        """A place is spared only if all its letters and digits lie in one allowed phrase."""
        if not self._allowed:
            return places
        spared = [span for found in self._allowed.finditer(text) if _is_whole(text, *(span := found.span()))]

        def is_spared(place: Place) -> bool:
            inside = [at for at in range(place.start, place.end) if text[at].isalnum()] or [place.start]
            before = bisect_right(spared, inside[0], key=lambda span: span[0])
            return before > 0 and inside[-1] < spared[before - 1][1]

        return [place for place in places if not is_spared(place)]


def merged(places: Iterable[Place]) -> list[Place]:
    """Sorted and disjoint. Places that overlap become one, under the label of the longest."""
    groups: list[list[Place]] = []
    ordered = sorted(places, key=lambda place: place.start)
    for place, reached in zip(
        ordered, accumulate((place.end for place in ordered), max, initial=0), strict=False
    ):
        groups[-1].append(place) if place.start < reached else groups.append([place])
    return [
        Place(max(group, key=lambda p: p.end - p.start).label, group[0].start, max(p.end for p in group))
        for group in groups
    ]


def _further(text: str, places: list[Place]) -> Iterator[Place]:
    """Every whole-word occurrence of the places' values."""
    for value, label in {text[start:end].strip(): label for label, start, end in reversed(places)}.items():
        at = -1
        while len(value) > 1 and any(map(str.isalnum, value)) and (at := text.find(value, at + 1)) >= 0:
            if _is_whole(text, at, at + len(value)):
                yield Place(label, at, at + len(value))


def _is_whole(text: str, start: int, end: int) -> bool:
    return not any(
        edge and _IN_WORD.match(text, edge - 1) and _IN_WORD.match(text, edge) for edge in (start, end)
    )
