"""Turn a text and its places into a result, with the vault's part in that."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from lettucedetect.files.leaves import Edit, edited
from lettucedetect.redaction.characters import trimmed
from lettucedetect.redaction.operators import Operator
from lettucedetect.redaction.placeholders import LITERAL, USUAL_NAMES, Mention, name_of
from lettucedetect.redaction.results import DetectedSpan, Entry, Place, RedactionResult, merged, summed
from lettucedetect.redaction.vault import Vault


class OperatorError(Exception):
    """The caller's operator failed. The message quotes no text."""


@dataclass(frozen=True)
class Masker:
    """Replaces places with placeholders.

    Attributes:
        labels: Every label that the redactor can give.
        output_mode: ``"typed"`` or ``"redacted"``.
        operators: The function for each label that gets no placeholder.
    """

    labels: frozenset[str]
    output_mode: str
    operators: Mapping[str, Operator]

    @cached_property
    def _label_of_name(self) -> dict[str, str]:
        return {name_of(label): label for label in self.labels}

    def held_values(self, text: str, vault: Vault) -> list[Place]:
        """Find the values that the vault already holds."""
        return [
            place._replace(label=self._label_of_name.get(place.label, place.label.lower()))
            for place in vault._places_in(text)
        ]

    def final_places(self, entry: Entry, places: Iterable[Place]) -> list[Place]:
        """Make places sorted and disjoint, and deal with text that already reads as a placeholder.

        Such text is replaced too, or restoring would change it. Only what the entry asks to keep stays.
        """
        text, vault = entry.text, entry.vault
        if vault is None:
            return merged(places)
        # The vault may yet give out placeholders under any of these names.
        spellings = vault._spellings_with(frozenset([*self._label_of_name, *USUAL_NAMES]))
        kept: list[Mention] = []
        literals: list[Place] = []
        for mention in spellings.mentions(text):
            if entry.keep_placeholders and vault._has_given(mention.placeholder):
                kept.append(mention)
            else:
                literals.append(Place(LITERAL, mention.start, mention.end))
        masked = list(_around(text, merged([*literals, *places]), kept))

        # Masking ends words early: what is left of "SECRET_1Bob" would read as a placeholder.
        taken = [(place.start, place.end) for place in masked]
        taken += [(mention.start, mention.end) for mention in kept]
        if not taken:
            return []
        gap_start = 0
        for gap_end, next_start in [*sorted(taken), (len(text), len(text))]:
            for mention in spellings.mentions(text[gap_start:gap_end]):
                masked.append(Place(LITERAL, gap_start + mention.start, gap_start + mention.end))
            gap_start = next_start
        return merged(masked)

    def result(self, entry: Entry, places: Iterable[Place]) -> RedactionResult:
        """Replace the entry's final places, and add their values to its vault."""
        spans = []
        for place in places:
            label = place.label if self.output_mode == "typed" else "redacted"
            value = entry.text[place.start : place.end]
            if place.label in self.operators:
                replacement = self._operate(place.label, value)
            elif entry.vault:
                replacement = entry.vault._placeholder(name_of(label), value)
            else:
                replacement = f"<{name_of(label)}>"
            spans.append(DetectedSpan(label, place.start, place.end, value, replacement, place.score))
        return summed(entry.text, spans, edited(entry.text, edits_of(spans)), self.output_mode)

    def _operate(self, label: str, value: str) -> str:
        try:
            replacement = self.operators[label](value)
        except Exception as error:
            fault = f"failed with {type(error).__name__} (its message is withheld)"
        else:
            if isinstance(replacement, str):
                return replacement
            fault = f"returned {type(replacement).__name__}, not a string"
        raise OperatorError(f"the operator for {label} {fault}")


def edits_of(spans: Iterable[DetectedSpan]) -> list[Edit]:
    """List the edits that put each span's placeholder in its place."""
    return [Edit(span.start, span.end, span.placeholder) for span in spans]


def _around(text: str, places: Iterable[Place], kept: Sequence[Mention]) -> Iterator[Place]:
    """Cut the kept placeholders out of the places. A remnant with no letter or digit is dropped."""
    for place in places:
        first = bisect_right(kept, place.start, key=lambda mention: mention.end)
        stop = bisect_right(kept, place.end - 1, key=lambda mention: mention.start)
        if first >= stop:
            yield place
            continue
        starts = [place.start, *(mention.end for mention in kept[first:stop])]
        ends = [*(mention.start for mention in kept[first:stop]), place.end]
        for start, end in zip(starts, ends, strict=True):
            if any(map(str.isalnum, text[start:end])):
                start, end = trimmed(text, start, end)
                yield place._replace(start=start, end=end)
