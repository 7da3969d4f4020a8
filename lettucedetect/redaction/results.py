"""What goes into a redaction, and what comes out of it in opf's format. This module needs no model."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from lettucedetect.redaction.vault import Vault

SCHEMA_VERSION = 1


class Entry(NamedTuple):
    """A text to redact, and what is known about it.

    Attributes:
        text: The text.
        keys: The header and the keys that it stands under, outermost first.
        vault: The vault that numbers its placeholders.
        keep_placeholders: Whether that vault's own placeholders stay in the text.
        use_model: False for a text that only the rules and the vault should judge, such as a small number.
        is_continued: Whether the next entry is another text of the same row or document.
    """

    text: str
    keys: tuple[str, ...] = ()
    vault: "Vault | None" = None
    keep_placeholders: bool = False
    use_model: bool = True
    is_continued: bool = False


class Place(NamedTuple):
    """A stretch of a text that is to be masked. Where places overlap, a ``preferred`` one gives the label."""

    label: str
    start: int
    end: int
    score: float = 1.0
    preferred: bool = False


@dataclass(frozen=True)
class DecodeOptions:
    """Overrides of a `Redactor`'s decoding, for one call.

    Args:
        decode_mode: ``"viterbi"`` or ``"argmax"``.
        viterbi_calibration_path: A JSON file with biases for Viterbi under
            ``operating_points.default.biases``. Each name is ``transition_bias_`` and a move:
            ``background_stay``, ``background_to_start``, ``inside_to_continue``, ``inside_to_end``,
            ``end_to_background`` or ``end_to_start``. A failed download of a checkpoint's own
            ``viterbi_calibration.json`` is an error. With downloads off and no cached copy, it is a warning.
    """

    decode_mode: str | None = None
    viterbi_calibration_path: str | os.PathLike[str] | None = None


@dataclass(frozen=True)
class DetectedSpan:
    """A stretch of the original text that was replaced.

    Attributes:
        label: Its category, or ``"redacted"``.
        start: The offset of its first character.
        end: The offset after its last character.
        text: The original characters.
        placeholder: What replaced them.
        score: The model's mean probability for the category, or 1 if a rule or the vault found the span.
            Its last digit can depend on the batch, so it is left out when spans are compared.
    """

    label: str
    start: int
    end: int
    text: str = field(repr=False)
    placeholder: str
    score: float = field(default=1.0, compare=False)


@dataclass(frozen=True)
class RedactionResult:
    """A redacted text and its spans. Its ``repr`` leaves out the original text, so it is safe to log.

    Attributes:
        schema_version: The version of this format, which is 1.
        summary: The ``output_mode``, ``span_count``, ``by_label`` and ``decoded_mismatch``, which is always
            false.
        text: The original text.
        detected_spans: The replaced spans, sorted and disjoint. Neighbours are not merged.
        redacted_text: The text with placeholders.
    """

    schema_version: int
    summary: dict[str, Any]
    text: str = field(repr=False)
    detected_spans: tuple[DetectedSpan, ...]
    redacted_text: str

    def to_dict(self) -> dict[str, Any]:
        """Return the result as values that JSON can hold. They include the original text."""
        return asdict(self) | {"detected_spans": [asdict(span) for span in self.detected_spans]}


def summed(text: str, spans: Sequence[DetectedSpan], redacted: str, output_mode: str) -> RedactionResult:
    """Make the result of a text from its spans and its redacted form, and count the spans in its summary."""
    summary = {
        "output_mode": output_mode,
        "span_count": len(spans),
        "by_label": dict(sorted(Counter(span.label for span in spans).items())),
        "decoded_mismatch": False,  # Offsets index the text itself; nothing is decoded from tokens.
    }
    return RedactionResult(SCHEMA_VERSION, summary, text, tuple(spans), redacted)


def merged(places: Iterable[Place]) -> list[Place]:
    """Sort places, and join those that overlap. The preferred one, or else the longest, gives the label."""
    groups: list[list[Place]] = []
    reached = 0
    for place in sorted(places, key=lambda place: place.start):
        if place.start < reached:
            groups[-1].append(place)
        else:
            groups.append([place])
        reached = max(reached, place.end)
    return [_joined(group) for group in groups]


def _joined(group: list[Place]) -> Place:
    leader = max(group, key=lambda place: (place.preferred, place.end - place.start))
    return leader._replace(
        start=group[0].start,
        end=max(place.end for place in group),
        score=max(place.score for place in group),
    )
