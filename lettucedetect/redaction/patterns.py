"""Personal data that has a form of its own. A candidate counts only if its library or checksum accepts it."""

import ipaddress
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import phonenumbers
from stdnum import iban, luhn

from lettucedetect.redaction.characters import LETTER_OR_DIGIT, UNSPACED, WORD_CHARACTER

Finder = Callable[[str], Iterator[tuple[int, int]]]

_GAP = "[ \u00a0\u200b\u202f\u2010-\u2013-]"
_MAILBOX_CHARACTER = rf"(?:{WORD_CHARACTER}|[.%+-])"
_UNSPACED_LETTER = rf"(?:(?=\w)[{UNSPACED}])"
# Each part of an address is in one kind of script, so that it takes none of the Chinese around it.
_EMAIL = re.compile(
    rf"(?:(?<!{_MAILBOX_CHARACTER}){_MAILBOX_CHARACTER}{{1,64}}(?:['’]{_MAILBOX_CHARACTER}{{1,64}})?"
    rf"|{_UNSPACED_LETTER}{{1,16}})"
    rf"@(?:(?:(?:{WORD_CHARACTER}|-){{1,63}}\.){{1,8}}[^\W\d_{UNSPACED}]{{2,63}}"
    rf"|(?:[\w-]{{1,63}}\.){{1,8}}(?:[^\W\d_{UNSPACED}]{{2,63}}|{_UNSPACED_LETTER}{{2,4}}))"
)
_DIGIT_GROUPS = re.compile(rf"(?<!{LETTER_OR_DIGIT})(?<!\d\.)\d{{3,}}(?:{_GAP}\d{{3,}}|\.\d{{4}}(?!\d))*+")
# With a gap that also parts the numbers of a list, a card must be written in four groups of four.
_LOOSE_GAP = r"(?:\s{1,3}|\s?[_+/.–—-]\s?)"
_LOOSE_CARD = re.compile(
    rf"(?<![A-Za-z\d])(?<!\d\.)(?=((?:[3-6]\d|2[2-7])\d\d(?:{_LOOSE_GAP}\d{{4}}){{3}})(?!\d))"
)
_DIGITS = re.compile(r"\d+")
_ISSUER = re.compile("[2-6]|1800|0604|8[12]")
_IBAN = re.compile(rf"(?<![A-Za-z\d])(?=([A-Za-z]{{2}}\d\d(?:{_GAP}?[A-Za-z\d]){{11,30}}))")
_IPV4 = re.compile(rf"(?<!{WORD_CHARACTER}|\.)\d{{1,3}}(?:\.\d{{1,3}}){{3}}(?!{WORD_CHARACTER}|\.\d)")
_IPV6 = re.compile(
    rf"(?<!{WORD_CHARACTER}|:)(?=[a-f:]{{0,39}}\d)(?:[\da-f]{{0,4}}:){{2,7}}[\da-f]{{1,4}}"
    rf"(?:(?:\.\d{{1,3}}){{3}})?(?!{WORD_CHARACTER})",
    re.IGNORECASE,
)
_URL_PASSWORD = re.compile(r"://[^\s:/@]{0,64}:([^\s/]{1,128})@")
_KEY = re.compile(
    r"(?<![A-Za-z\d])(?:(?:AKIA|ASIA)[A-Z0-9]{16}|gh[pousr]_\w{30,}|github_pat_\w{22,}|glpat-[\w-]{20,}"
    r"|[sr]k_(?:live|test)_\w{16,}|xox[abeprs]-[\w-]{10,}|AIza[\w-]{35}|(?:hf|npm)_[A-Za-z\d]{30,})"
    r"|(?<![\w-])(?:sk-(?=[a-z_-]{0,20}[\dA-Z])[\w-]{20,}|eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*)"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]{0,20}PRIVATE KEY-----|\Z)",
    re.ASCII,
)
_NUMBER = re.compile(
    rf"(?<!{WORD_CHARACTER}|[./+-])[(+]?\d(?:(?:{_GAP}|[.()]){{0,2}}\d){{6,14}}"
    rf"(?: ?(?:x|ext\.? ?)\d{{1,6}})?(?!{WORD_CHARACTER})"
)
_DATE = re.compile(
    r"(?:19|20)\d\d[.-]\d\d?[.-]\d\d?\b|\d\d?[.-]\d\d?[.-](?:19|20)\d\d\b|(?:19|20)\d\d-20\d\d$"
)
_CUE_BEFORE = re.compile(
    r"(?:\b(?:(?:tele)?phone|tel|mobile|cell|fax|desk|call(?:ed)?|dial|sms|whatsapp)\b|電話|电话|手机|携帯|전화)"
    r"\D{0,16}$",
    re.IGNORECASE,
)
_CUE_AFTER = re.compile(r"[ (-]{1,2}(?:office|fax|mobile|cell)\b", re.I)
_TRUNK_ZERO = ("GB", "DE", "FR", "IT", "NL", "BE", "CH", "SE", "IN", "JP", "AU", "ZA")


def spans_of(pattern: re.Pattern[str], text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each match that is not empty."""
    return (match.span() for match in pattern.finditer(text) if match[0])


def _emails(text: str) -> Iterator[tuple[int, int]]:
    if "@" in text:
        yield from spans_of(_EMAIL, text)


def _url_passwords(text: str) -> Iterator[tuple[int, int]]:
    return (match.span(1) for match in _URL_PASSWORD.finditer(text))


def _cards(text: str) -> Iterator[tuple[int, int]]:
    """Find card numbers. Any run of whole groups can be one, so a date beside the number does not hide it."""
    for run in _DIGIT_GROUPS.finditer(text):
        groups = list(_DIGITS.finditer(text, *run.span()))
        for at, first in enumerate(groups):
            if len(first[0]) < 4 or not _ISSUER.match(first[0]):
                continue
            digits = ""
            for last in groups[at : at + 5]:
                digits += last[0]
                if 12 <= len(digits) <= 19 and luhn.is_valid(digits):
                    yield first.start(), last.end()
    for match in _LOOSE_CARD.finditer(text):
        if match[1].count("\n") <= 1 and luhn.is_valid("".join(_DIGITS.findall(match[1]))):
            yield match.span(1)


def _ibans(text: str) -> Iterator[tuple[int, int]]:
    """Find IBANs. The words after one look like more groups, so each possible end is tried in turn."""
    for candidate in _IBAN.finditer(text):
        for word in re.finditer(r"[A-Za-z\d]+", candidate[1]):
            if iban.is_valid(re.sub(_GAP, "", candidate[1][: word.end()]), check_country=False):
                yield candidate.start(), candidate.start() + word.end()
                break


def _ip_addresses(text: str) -> Iterator[tuple[int, int]]:
    for candidate in (*_IPV4.finditer(text), *_IPV6.finditer(text)):
        with suppress(ValueError):
            ipaddress.ip_address(candidate[0])
            yield candidate.span()


def _phones(text: str) -> Iterator[tuple[int, int]]:
    """Find international numbers, valid national ones written in groups, and any that a word announces."""
    candidates = list(_NUMBER.finditer(text))
    if not candidates and "+" not in text:
        return
    for match in phonenumbers.PhoneNumberMatcher(text, "US", phonenumbers.Leniency.POSSIBLE, sys.maxsize):
        written = match.raw_string
        if written.startswith("+") and text[match.start - 1 : match.start].isdigit():  # As in 2.4+20151223.
            continue
        is_grouped = bool(re.search(r"\d{3}\D{1,2}\d{3}\D\d{4}", written))
        if "+" in written or (is_grouped and phonenumbers.is_valid_number(match.number)):
            yield match.start, match.end
    for candidate in candidates:
        start, end = candidate.span()
        is_announced = _CUE_BEFORE.search(text, max(start - 30, 0), start) or _CUE_AFTER.match(text, end)
        if not _DATE.match(candidate[0]) and (is_announced or _is_national(candidate[0])):
            yield start, end


def _is_national(written: str) -> bool:
    if not re.match(r"\(?0\d+\D", written) or len(re.findall(r"\d", written)) < 10:
        return False
    with suppress(phonenumbers.NumberParseException):
        return any(phonenumbers.is_valid_number(phonenumbers.parse(written, place)) for place in _TRUNK_ZERO)
    return False


# The labels are privacy-filter's, where it has one.
FINDERS: list[tuple[str, Finder]] = [
    ("private_email", _emails),
    ("account_number", _cards),
    ("account_number", _ibans),
    ("ip_address", _ip_addresses),
    ("secret", partial(spans_of, _KEY)),
    ("secret", _url_passwords),
    ("private_phone", _phones),
]


def is_personal(text: str) -> bool:
    """Whether all of the text is one value that has a form of its own."""
    return any((0, len(text)) in find(text) for _, find in FINDERS)
