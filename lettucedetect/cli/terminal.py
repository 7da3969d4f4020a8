"""Write to a terminal. Users' text never carries control characters to it."""

import os
import re
import sys
from collections.abc import Iterable
from typing import TextIO

from lettucedetect.schema import Span

# C0 and C1 controls except tab and newline, those that reorder text, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def harmless(text: str) -> str:
    """Spell out the characters that would control a terminal or reorder its text."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def write(text: str, file: TextIO) -> None:
    """Print above the progress bar, if there is one."""
    from tqdm import tqdm

    encoding = file.encoding or "utf-8"
    tqdm.write(text.encode(encoding, "backslashreplace").decode(encoding), file)


def say(message: str) -> None:
    """Write a message for the person to standard error."""
    write(harmless(message), sys.stderr)


def highlight(answer: str, spans: Iterable[Span]) -> str:
    """Mark the spans in the answer, in colour or with brackets."""
    plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    on, off = ("[[", "]]") if plain else ("\x1b[1;4;31m", "\x1b[0m")
    shown, at = "", 0
    for span in spans:
        start, end = span["end"] - len(span["text"].lstrip()), span["end"]
        kind = f" <{span['category']}>" if "category" in span else ""
        shown += f"{harmless(answer[at:start])}{on}{harmless(answer[start:end])}{off}{harmless(kind)}"
        at = end
    return shown + harmless(answer[at:])
