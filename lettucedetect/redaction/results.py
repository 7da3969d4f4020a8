"""What a redaction returns, in opf's format. Standard library only."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from lettucedetect.schema import Json

if TYPE_CHECKING:
    from lettucedetect.redaction.vault import Vault

SCHEMA_VERSION = 1


class Entry(NamedTuple):
    """A text to redact, with the header and keys above it (outermost first) and the vault that it uses."""

    text: str
    keys: tuple[str, ...] = ()
    vault: "Vault | None" = None
    keep_placeholders: bool = False


class Place(NamedTuple):
    label: str
    start: int
    end: int


@dataclass(frozen=True)
class DecodeOptions:
    """Overrides of a `Redactor`'s decoding, for one call."""

    decode_mode: str | None = None
    viterbi_calibration_path: str | os.PathLike[str] | None = None


@dataclass(frozen=True)
class DetectedSpan:
    label: str
    start: int
    end: int
    text: str = field(repr=False)
    placeholder: str
    score: float = field(default=1.0, compare=False)


@dataclass(frozen=True)
class RedactionResult:
    """It holds the original text too. Its ``repr`` does not, so it is safe to log."""

    schema_version: int
    summary: Json
    text: str = field(repr=False)
    detected_spans: tuple[DetectedSpan, ...]
    redacted_text: str

    def to_dict(self) -> Json:
        return asdict(self) | {"detected_spans": [asdict(span) for span in self.detected_spans]}


def build_result(
    text: str, places: Iterable[Place], output_mode: str, numbered: Callable[[str, str], str] | None = None
) -> RedactionResult:
    """``places`` are sorted and disjoint. ``numbered`` makes a placeholder of a label's name and a value."""
    spans, redacted, at = [], [], 0
    for category, start, end in places:
        label = category if output_mode == "typed" else "redacted"
        name = re.sub(r"[^A-Z0-9]", "_", label.upper())
        placeholder = numbered(name, text[start:end]) if numbered else f"<{name}>"
        spans.append(DetectedSpan(label, start, end, text[start:end], placeholder))
        redacted += [text[at:start], placeholder]
        at = end
    return summed(text, spans, "".join([*redacted, text[at:]]), output_mode)


def summed(text: str, spans: Sequence[DetectedSpan], redacted: str, output_mode: str) -> RedactionResult:
    summary = {
        "output_mode": output_mode,
        "span_count": len(spans),
        "by_label": dict(sorted(Counter(span.label for span in spans).items())),
        "decoded_mismatch": False,  # Offsets index the text itself; nothing is decoded from tokens.
    }
    return RedactionResult(SCHEMA_VERSION, summary, text, tuple(spans), redacted)
