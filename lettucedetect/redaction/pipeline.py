"""A text's whole way: the taggers, the rules, the values that are known already, and the mask."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from lettucedetect import checks
from lettucedetect.outcomes import Outcome
from lettucedetect.redaction.data import Data, path_of, with_paired_names
from lettucedetect.redaction.masking import Masker, OperatorError, edits_of
from lettucedetect.redaction.placeholders import LITERAL
from lettucedetect.redaction.recall import with_whole_addresses
from lettucedetect.redaction.results import Entry, Place, RedactionResult
from lettucedetect.redaction.rules import Rules
from lettucedetect.redaction.tagger import Tagger
from lettucedetect.redaction.values import KnownValues
from lettucedetect.redaction.vault import Vault
from lettucedetect.schema import PredictionError

T = TypeVar("T")

_BUFFER_CHARS = 1_000_000
_BUFFER_BATCHES = 64
_BUFFER_TEXTS = 4096


@dataclass(frozen=True)
class Pipeline:
    """A redactor's settings, as they stand at the start of one call.

    Attributes:
        tagger: The main model.
        rules: The patterns, sensitive keys and allowed phrases.
        labels: The categories to redact.
        masker: Replaces what was found.
        name_tagger: The second model, with ``recall="high"``.
        name_label: The label for what the second model finds.
    """

    tagger: Tagger
    rules: Rules
    labels: frozenset[str]
    masker: Masker
    name_tagger: Tagger | None
    name_label: str

    def redact(self, entries: Iterable[Entry], once_per_text: bool) -> Iterator[Outcome[RedactionResult]]:
        """Yield each entry's outcome, in order. Entries are read a buffer at a time."""
        record: list[Entry] = []
        findings: list[Outcome[list[Place]]] = []
        for buffer in _buffers(entries, self.tagger.engine.batch_size):
            for entry, finding in zip(buffer, self._find(buffer, once_per_text), strict=True):
                record.append(entry)
                findings.append(finding)
                if not entry.is_continued:
                    yield from self._mask_record(record, findings)
                    record, findings = [], []
        yield from self._mask_record(record, findings)

    def redact_data(self, value: T, vault: Vault | None, keep_placeholders: bool) -> T:
        """Redact all the texts of some data, each with the values that were found in the others."""
        data = Data(value)
        entries = [
            Entry(item.text, item.keys, vault, keep_placeholders, item.needs_the_model)
            for item in with_paired_names(data.items)
        ]
        findings = self._find(entries, once_per_text=True)
        _raise_failures(entries, findings)

        known = self._values_in(entries, findings)
        outcomes = [
            self._mask(entry, finding, known, whole=item.kind == "speaker")
            for item, entry, finding in zip(data.items, entries, findings, strict=True)
        ]
        _raise_failures(entries, outcomes)

        if data.attachments:
            checks.warn(UserWarning(f"{data.attachments} attachment(s) in base64 were passed on unredacted"))
        results = [outcome.result for outcome in outcomes if outcome.result]
        return data.with_edits([edits_of(result.detected_spans) for result in results])

    def _find(self, entries: Sequence[Entry], once_per_text: bool) -> list[Outcome[list[Place]]]:
        """Find what the models and the rules say of each entry. No vault has a part in this."""
        texts = [entry.text for entry in entries if entry.use_model]
        if once_per_text:
            texts = list(dict.fromkeys(texts))
        tagged = dict(zip(texts, self._tag(texts), strict=True))

        findings: dict[Entry, Outcome[list[Place]]] = {}
        for entry in entries:
            if entry not in findings:
                finding = tagged[entry.text] if entry.use_model else Outcome[list[Place]]([])
                findings[entry] = self._with_rules(entry, finding)
        return [findings[entry] for entry in entries]

    def _tag(self, texts: Sequence[str]) -> list[Outcome[list[Place]]]:
        outcomes = self.tagger.tag(texts)
        if self.name_tagger is None:
            return outcomes
        # A name needs a letter, and data has many texts with none.
        has_letters = [text if any(map(str.isalpha, text)) else "" for text in texts]
        is_wanted = self.name_label in self.labels
        names = self.name_tagger.tag(has_letters if is_wanted else [""] * len(texts))
        joined = []
        for text, outcome, people in zip(texts, outcomes, names, strict=True):
            if outcome.result is None or people.result is None:
                joined.append(Outcome[list[Place]](error=outcome.error or people.error))
                continue
            relabelled = [place._replace(label=self.name_label) for place in people.result]
            joined.append(Outcome(with_whole_addresses(text, outcome.result) + relabelled))
        return joined

    def _with_rules(self, entry: Entry, tagged: Outcome[list[Place]]) -> Outcome[list[Place]]:
        if tagged.result is None:
            return tagged
        try:
            return Outcome(self.rules.apply(entry.text, entry.keys, tagged.result, self.labels))
        except Exception as error:  # The rules call other libraries, whose messages may quote the text.
            return Outcome(error=f"a rule failed with {type(error).__name__} (its message is withheld)")

    def _values_in(self, entries: Sequence[Entry], findings: Sequence[Outcome[list[Place]]]) -> KnownValues:
        known = KnownValues()
        for entry, finding in zip(entries, findings, strict=True):
            for place in self.masker.final_places(entry, finding.result) if finding.result else []:
                if place.label != LITERAL:
                    known.add(entry.text[place.start : place.end], place.label, place.score)
        return known

    def _mask_record(
        self, entries: Sequence[Entry], findings: Sequence[Outcome[list[Place]]]
    ) -> Iterator[Outcome[RedactionResult]]:
        """With a vault or the rules, a value that is found in one of these texts is masked in all of them."""
        shares_values = any(entry.vault for entry in entries) or (self.rules.built_in and len(entries) > 1)
        known = self._values_in(entries, findings) if shares_values else KnownValues()
        for entry, finding in zip(entries, findings, strict=True):
            yield self._mask(entry, finding, known)

    def _mask(
        self, entry: Entry, finding: Outcome[list[Place]], known: KnownValues, whole: bool = False
    ) -> Outcome[RedactionResult]:
        """Add the known values and the vault's to what was found, and replace it all.

        With ``whole``, a text that has any place is replaced from its start to its end.
        """
        if finding.result is None:
            return Outcome(error=finding.error)
        repeats = list(known.places_in(entry.text))
        if entry.vault:
            repeats += self.masker.held_values(entry.text, entry.vault)
        places = self.masker.final_places(entry, finding.result + self.rules.not_allowed(entry.text, repeats))
        if whole and places:
            places = [places[0]._replace(start=0, end=len(entry.text))]
        try:
            return Outcome(self.masker.result(entry, places))
        except OperatorError as error:
            return Outcome(error=str(error))


def _raise_failures(entries: Sequence[Entry], outcomes: Sequence[Outcome[T]]) -> None:
    failures = {
        row: f"{outcome.error}, for the text at {path_of(entries[row].keys)}"
        for row, outcome in enumerate(outcomes)
        if outcome.error
    }
    if failures:
        raise PredictionError(failures)


def _buffers(entries: Iterable[Entry], batch_size: int | None) -> Iterator[list[Entry]]:
    """Group entries into runs long enough to sort well. An error comes after the entries before it."""
    rows = batch_size or _BUFFER_TEXTS
    most_texts = min(_BUFFER_BATCHES * rows, max(rows, _BUFFER_TEXTS))
    buffer, size = [], 0
    try:
        for entry in entries:
            buffer.append(entry)
            size += len(entry.text)
            if len(buffer) >= most_texts or size >= _BUFFER_CHARS:
                yield buffer
                buffer, size = [], 0
    except Exception:
        yield buffer
        raise
    yield buffer
