"""Personal data that has a form of its own. A candidate counts only if its library or checksum accepts it."""

import ipaddress
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import phonenumbers
from stdnum import iban, luhn

Finder = Callable[[str], Iterator[tuple[int, int]]]

_GAP = "[ \u00a0\u202f\u2010-\u2013-]"
_EMAIL = re.compile(
    r"(?<![\w.%+-])[\w.%+-]{1,64}(?:['’][\w.%+-]{1,64})?@(?:[\w-]{1,63}\.){1,8}[^\W\d_]{2,63}"
)
_DIGIT_GROUPS = re.compile(rf"(?<![^\W_])(?<!\d\.)\d{{3,}}(?:{_GAP}\d{{3,}}|\.\d{{4}}(?!\d))*+")
_ISSUER = re.compile("[2-6]|1800|0604|8[12]")
_IBAN = re.compile(rf"(?<![A-Za-z\d])(?=([A-Za-z]{{2}}\d\d(?:{_GAP}?[A-Za-z\d]){{11,30}}))")
_IPV4 = re.compile(r"(?<![\w.])\d{1,3}(?:\.\d{1,3}){3}(?!\w|\.\d)")
_IPV6 = re.compile(
    r"(?<![\w:])(?=[a-f:]{0,39}\d)(?:[\da-f]{0,4}:){2,7}[\da-f]{1,4}(?:(?:\.\d{1,3}){3})?(?!\w)", re.I
)
_KEY = re.compile(
    r"(?<![\w-])(?:(?:AKIA|ASIA)[A-Z0-9]{16}|gh[pousr]_\w{30,}|github_pat_\w{22,}|glpat-[\w-]{20,}"
    r"|sk-(?=[a-z_-]{0,20}[\dA-Z])[\w-]{20,}|[sr]k_(?:live|test)_\w{16,}|xox[abeprs]-[\w-]{10,}|AIza[\w-]{35}"
    r"|(?:hf|npm)_[A-Za-z\d]{30,}|eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*)"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]{0,20}PRIVATE KEY-----|\Z)",
    re.ASCII,
)
_NUMBER = re.compile(
    rf"(?<![\w./+-])[(+]?\d(?:(?:{_GAP}|[.()]){{0,2}}\d){{6,14}}(?: ?(?:x|ext\.? ?)\d{{1,6}})?(?!\w)"
)
_DATE = re.compile(
    r"(?:19|20)\d\d[.-]\d\d?[.-]\d\d?\b|\d\d?[.-]\d\d?[.-](?:19|20)\d\d\b|(?:19|20)\d\d-20\d\d$"
)
_CUE_BEFORE = re.compile(
    r"\b(?:(?:tele)?phone|tel|mobile|cell|fax|desk|call(?:ed)?|dial|sms|whatsapp)\b\D{0,16}$", re.I
)
_CUE_AFTER = re.compile(r"[ (-]{1,2}(?:office|fax|mobile|cell)\b", re.I)
_TRUNK_ZERO = ("GB", "DE", "FR", "IT", "NL", "BE", "CH", "SE", "IN", "JP", "AU", "ZA")


def matches(pattern: re.Pattern[str]) -> Finder:
    return partial(_spans, pattern)


def _spans(pattern: re.Pattern[str], text: str) -> Iterator[tuple[int, int]]:
    return (found.span() for found in pattern.finditer(text) if found[0])


def _cards(text: str) -> Iterator[tuple[int, int]]:
    """Any run of whole groups can be one, so a date or an amount beside the number does not hide it."""
    for run in _DIGIT_GROUPS.finditer(text):
        groups = list(re.compile(r"\d+").finditer(text, *run.span()))
        for at, first in enumerate(groups):
            digits = ""
            for last in groups[at : at + 5] if len(first[0]) >= 4 and _ISSUER.match(first[0]) else ():
                digits += last[0]
                if 12 <= len(digits) <= 19 and luhn.is_valid(digits):
                    yield first.start(), last.end()


def _ibans(text: str) -> Iterator[tuple[int, int]]:
    """Words after an IBAN look like more groups, but its country gives its length."""
    for found in _IBAN.finditer(text):
        for word in re.finditer(r"[A-Za-z\d]+", found[1]):
            if iban.is_valid(re.sub(_GAP, "", found[1][: word.end()]), check_country=False):
                yield found.start(), found.start() + word.end()
                break


def _addresses(text: str) -> Iterator[tuple[int, int]]:
    for found in (*_IPV4.finditer(text), *_IPV6.finditer(text)):
        with suppress(ValueError):
            ipaddress.ip_address(found[0])
            yield found.span()


def _phones(text: str) -> Iterator[tuple[int, int]]:
    """International numbers, valid national ones written in groups, and any that a word announces."""
    if not (candidates := list(_NUMBER.finditer(text))) and "+" not in text:
        return
    for match in phonenumbers.PhoneNumberMatcher(text, "US", phonenumbers.Leniency.POSSIBLE, sys.maxsize):
        written = match.raw_string
        is_grouped = bool(re.search(r"\d{3}\D{1,2}\d{3}\D\d{4}", written))
        if "+" in written or (is_grouped and phonenumbers.is_valid_number(match.number)):
            yield match.start, match.end
    for found in candidates:
        start, end = found.span()
        is_announced = _CUE_BEFORE.search(text, max(start - 30, 0), start) or _CUE_AFTER.match(text, end)
        if not _DATE.match(found[0]) and (is_announced or _is_national(found[0])):
            yield start, end


def _is_national(written: str) -> bool:
    if not re.match(r"\(?0\d+\D", written) or len(re.findall(r"\d", written)) < 10:
        return False
    with suppress(phonenumbers.NumberParseException):
        return any(phonenumbers.is_valid_number(phonenumbers.parse(written, place)) for place in _TRUNK_ZERO)
    return False


# The labels are privacy-filter's, where it has one.
FINDERS: list[tuple[str, Finder]] = [
    ("private_email", matches(_EMAIL)),
    ("account_number", _cards),
    ("account_number", _ibans),
    ("ip_address", _addresses),
    ("secret", matches(_KEY)),
    ("private_phone", _phones),
]
