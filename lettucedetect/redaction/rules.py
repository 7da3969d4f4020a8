"""What is redacted beside the model's spans, and what is spared."""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterable, Mapping, Sequence

from lettucedetect import checks
from lettucedetect.redaction.assignments import assigned_values
from lettucedetect.redaction.characters import LETTER_OR_DIGIT, UNSPACED, narrowed, trimmed, without_colours
from lettucedetect.redaction.columns import values_in_columns
from lettucedetect.redaction.escapes import Unescaped
from lettucedetect.redaction.keys import KeySetting, SensitiveKeys
from lettucedetect.redaction.patterns import FINDERS, spans_of
from lettucedetect.redaction.results import Place, merged
from lettucedetect.redaction.technical import harmless_stretches
from lettucedetect.redaction.values import ExactValues

_INSIDE_A_WORD = re.compile(rf"(?:{LETTER_OR_DIGIT}|[\u0300-\u036f]){{2}}")
_BETWEEN_UNSPACED = re.compile(rf"[^\s{UNSPACED},:;!?](?s:.*[^\s{UNSPACED},:;!?])?")


class Rules:
    """The rules of one `Redactor`. The arguments are its ``rules``, ``patterns``, ``allow`` and keys."""

    def __init__(
        self,
        built_in: bool,
        patterns: Mapping[str, str | re.Pattern[str]] | None,
        allow: Iterable[str] | None,
        sensitive_keys: KeySetting,
    ) -> None:
        self.built_in = built_in
        self._finders = FINDERS if built_in else []
        self._patterns = _compiled(patterns)
        self._keys = SensitiveKeys(sensitive_keys, built_in)
        self._allowed = _any_phrase(() if allow is None else allow)
        self.labels = {*(label for label, _ in self._finders), *self._patterns, *self._keys.labels}

    def apply(
        self, text: str, keys: Sequence[str], tagged: Iterable[Place], labels: Collection[str]
    ) -> list[Place]:
        """Add the rules' places to the model's, and take away those that are spared. Places may overlap.

        Args:
            text: The text.
            keys: The header and keys that it stands under.
            tagged: The places that the model found.
            labels: The categories to redact.
        """
        plain = narrowed(without_colours(text))
        checked = self._checked(plain, labels)
        certain = [*self._named(plain, keys), *self._matched(text, plain)]
        if self.labels and (unescaped := Unescaped(plain)).text != plain:
            checked += map(unescaped.in_original, self._checked(unescaped.text, labels))
            certain += map(unescaped.in_original, self._named(unescaped.text, ()))
        guessed = checked + _without_neighbouring_words(plain, list(tagged), checked)
        certain = [place for place in certain if place.label in labels]
        if not self.built_in or not (certain or guessed):
            return self.not_allowed(text, certain + guessed)

        harmless = harmless_stretches(plain, keys[-1] if keys else "")
        places = self.not_allowed(text, certain + _outside(plain, guessed, harmless))
        values = ExactValues()
        for place in places:
            values.add(plain[place.start : place.end], place.label, place.score)
        return places + self.not_allowed(text, _outside(plain, values.places_in(plain), harmless))

    def not_allowed(self, text: str, places: Iterable[Place]) -> list[Place]:
        """Drop each place whose letters and digits all lie in one allowed phrase."""
        places = list(places)
        if not self._allowed or not places:
            return places
        phrases = [match.span() for match in self._allowed.finditer(text) if _is_whole(text, *match.span())]
        return _outside(text, places, phrases)

    def _checked(self, text: str, labels: Collection[str]) -> list[Place]:
        """Find what has a form of its own, such as a card number."""
        return [
            Place(label, *span) for label, find in self._finders if label in labels for span in find(text)
        ]

    def _named(self, text: str, keys: Sequence[str]) -> list[Place]:
        """Find what a sensitive name marks: the whole text under such a key, and values inside the text."""
        if not self._keys.labels:
            return []
        places = [*assigned_values(text, self._keys), *values_in_columns(text, self._keys)]
        # Dashes stand for no value, and rule off the header of a table in Markdown.
        if (label := self._keys.label_under(keys)) and text.strip().strip("-:"):
            places.insert(0, Place(label, *trimmed(text, 0, len(text))))
        return places

    def _matched(self, text: str, plain: str) -> list[Place]:
        """Find the caller's patterns, in the text as it is written and as the other rules read it."""
        return [
            Place(label, *span, preferred=True)
            for reading in dict.fromkeys([plain, without_colours(text)])
            for label, pattern in self._patterns.items()
            for span in spans_of(pattern, reading)
        ]


def _compiled(patterns: Mapping[str, str | re.Pattern[str]] | None) -> dict[str, re.Pattern[str]]:
    if not isinstance(patterns, Mapping | None):
        raise TypeError("patterns must map names to regular expressions")
    compiled = {}
    for name, pattern in (patterns or {}).items():
        try:
            compiled[checks.text("a pattern's name", name)] = re.compile(pattern)
        except re.error as error:
            raise ValueError(f"the pattern {name!r} is no regular expression: {error}") from None
    return compiled


def _any_phrase(allow: Iterable[str]) -> re.Pattern[str] | None:
    """Make one pattern of the allowed phrases, with the longest first, in any case and spacing."""
    phrases = [checks.text("each of allow", phrase).split() for phrase in checks.ordered("allow", allow)]
    phrases.sort(key=lambda words: len(" ".join(words)), reverse=True)
    spellings = [r"\s+".join(map(re.escape, words)) for words in phrases if words]
    return re.compile("|".join(spellings), re.IGNORECASE) if spellings else None


def _outside(text: str, places: Iterable[Place], stretches: Iterable[tuple[int, int]]) -> list[Place]:
    """Drop each place whose letters and digits all lie in one of the stretches."""
    spared = merged(Place("spared", start, end) for start, end in stretches if start < end)
    if not spared:
        return list(places)

    def is_spared(place: Place) -> bool:
        inside = [at for at in range(place.start, place.end) if text[at].isalnum()] or [place.start]
        before = bisect_right(spared, inside[0], key=lambda stretch: stretch.start)
        return before > 0 and inside[-1] < spared[before - 1].end

    return [place for place in places if not is_spared(place)]


def _without_neighbouring_words(text: str, tagged: list[Place], checked: list[Place]) -> list[Place]:
    """Where the model and a rule found the same thing, leave out the Chinese that the model took with it."""
    if text.isascii() or not checked:
        return tagged
    checked = merged(checked)
    places = []
    for place in tagged:
        before = bisect_right(checked, place.end - 1, key=lambda other: other.start)
        other = checked[before - 1] if before else None
        if other and other.end > place.start and other.label == place.label:
            core = _BETWEEN_UNSPACED.search(text, place.start, place.end)
            if core:
                place = place._replace(start=core.start(), end=core.end())
        places.append(place)
    return places


def _is_whole(text: str, start: int, end: int) -> bool:
    """Whether neither edge of a stretch lies inside a word."""
    return not any(edge > 0 and _INSIDE_A_WORD.match(text, edge - 1) for edge in (start, end))
