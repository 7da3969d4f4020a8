"""What a redaction returns, in opf's format. Standard library only."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field

from lettucedetect.schema import Json

SCHEMA_VERSION = 1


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


def build_result(text: str, found: Iterable[tuple[str, int, int]], output_mode: str) -> RedactionResult:
    """``found`` holds (label, start, end), sorted and disjoint."""
    spans, redacted, at = [], [], 0
    for category, start, end in found:
        label = category if output_mode == "typed" else "redacted"
        placeholder = f"<{re.sub(r'[^A-Z0-9]', '_', label.upper())}>"
        spans.append(DetectedSpan(label, start, end, text[start:end], placeholder))
        redacted += [text[at:start], placeholder]
        at = end
    summary = {
        "output_mode": output_mode,
        "span_count": len(spans),
        "by_label": dict(sorted(Counter(span.label for span in spans).items())),
        "decoded_mismatch": False,  # Offsets index the text itself; nothing is decoded from tokens.
    }
    return RedactionResult(SCHEMA_VERSION, summary, text, tuple(spans), "".join([*redacted, text[at:]]))
