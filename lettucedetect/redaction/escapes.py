"""A reading of a text with the escapes of URLs, HTML and string literals undone, for the rules."""

import html
import re
from bisect import bisect_right
from urllib.parse import unquote

from lettucedetect.files.json_scan import ESCAPE, unescaped
from lettucedetect.redaction.characters import narrowed
from lettucedetect.redaction.results import Place

_INVISIBLE = "\u00ad\u200b\u200c\u200d\u2060\ufeff"
_ANY_ESCAPE = re.compile(
    rf"{ESCAPE.pattern}|\\x[0-9a-fA-F]{{2}}|[{_INVISIBLE}]"
    r"|%[0-7][0-9a-fA-F]|(?:%[89a-fA-F][0-9a-fA-F]){2,12}"
    r"|&(?:#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z]{2,8});"
)


class Unescaped:
    """A text with one level of escapes undone, and the way back to its offsets.

    Attributes:
        text: The reading. It equals the original if that has no escape.
    """

    def __init__(self, original: str) -> None:
        self._starts: list[int] = []  # Where each escape's characters start in the reading.
        self._escapes: list[tuple[int, int, int]] = []  # Where they end there, and its span in the original.
        parts = []
        at = size = 0
        for escape in _ANY_ESCAPE.finditer(original):
            decoded = narrowed(_decoded(escape[0]))
            parts += [original[at : escape.start()], decoded]
            size += escape.start() - at
            self._starts.append(size)
            size += len(decoded)
            self._escapes.append((size, *escape.span()))
            at = escape.end()
        self.text = "".join([*parts, original[at:]])

    def in_original(self, place: Place) -> Place:
        """Move a place from the reading to the original, where it covers whole escapes."""
        return place._replace(start=self._span_of(place.start)[0], end=self._span_of(place.end - 1)[1])

    def _span_of(self, offset: int) -> tuple[int, int]:
        """Find where one character of the reading is written in the original."""
        before = bisect_right(self._starts, offset)
        if before == 0:
            return offset, offset + 1
        decoded_end, start, end = self._escapes[before - 1]
        if offset < decoded_end:
            return start, end
        start = end + offset - decoded_end
        return start, start + 1


def _decoded(escape: str) -> str:
    if escape in _INVISIBLE:
        return ""
    if escape.startswith("%"):
        return unquote(escape)
    if escape.startswith("&"):
        return html.unescape(escape)
    return chr(int(escape[2:], 16)) if escape.startswith("\\x") else unescaped(escape)
