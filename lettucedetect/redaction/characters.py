"""Kinds of characters, and plainer readings of a text. Every reading keeps the text's offsets."""

import re
import unicodedata
from functools import cache

# Thai, Lao, Chinese, Japanese and Korean put no space between a value and the word that follows it.
UNSPACED = r"\u0e00-\u0eff\u2e80-\u9fff\uac00-\ud7af\uff66-\uff9f"
WORD_CHARACTER = rf"[^\W{UNSPACED}]"
LETTER_OR_DIGIT = rf"[^\W_{UNSPACED}]"

_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_UNUSUAL = re.compile(r"[^\w\x00-\x7f]")
_COLOUR = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
_WIDE_WORDS = re.compile(r"[０-９Ａ-Ｚａ-ｚ](?:[！-～\u3000]{0,3}[０-９Ａ-Ｚａ-ｚ])*")
_DASH_IN_NUMBER = re.compile(r"(?<=\d)[ーｰ−―](?=\d)")


def without_colours(text: str) -> str:
    """Blank a terminal's colour codes. Each ends in a letter, which would join the name after it."""
    return _COLOUR.sub(lambda code: " " * len(code[0]), text)


def without_symbols(text: str) -> str:
    """Blank emoji and other symbols.

    WordPiece reads a word with one unknown character as one unknown token, so an emoji would hide the name
    that it touches.
    """

    def blank(match: re.Match[str]) -> str:
        character = match[0]
        kind = unicodedata.category(character)
        is_joiner = "\ufe00" <= character <= "\ufe0f" or character == "\u20e3"
        return " " if is_joiner or kind.startswith("S") or kind == "Cn" else character

    return _UNUSUAL.sub(blank, text)


def narrowed(text: str) -> str:
    """Write full-width characters, and the digits and spaces of every script, as their ASCII counterparts."""
    if text.isascii():
        return text
    return _DASH_IN_NUMBER.sub("-", _NOT_ASCII.sub(lambda match: _as_ascii(match[0]), text))


def with_narrow_words(text: str) -> str:
    """Narrow only full-width words and numbers, so that a model still reads Chinese punctuation as it is."""
    return _WIDE_WORDS.sub(lambda match: narrowed(match[0]), text)


def trimmed(text: str, start: int, end: int) -> tuple[int, int]:
    """Narrow a stretch to leave out the whitespace at its edges. A blank one ends before it starts."""
    stretch = text[start:end]
    return end - len(stretch.lstrip()), start + len(stretch.rstrip())


@cache
def _as_ascii(character: str) -> str:
    if character.isdecimal():
        return str(unicodedata.decimal(character))
    if unicodedata.category(character) == "Zs":
        return " "
    if "！" <= character <= "～":
        return unicodedata.normalize("NFKC", character)
    return character
