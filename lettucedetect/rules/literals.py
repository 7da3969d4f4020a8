"""Flag the email addresses, URLs, phone numbers and identifiers that no source holds in any spelling."""

import html
import re
import unicodedata
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple
from urllib.parse import unquote

import phonenumbers

from lettucedetect.rules import masking
from lettucedetect.rules.units import unit_of

_HOST = r"(?:[a-z0-9][a-z0-9-]{0,62}\.){1,8}"
_EMAIL = re.compile(rf"(?i)(?<![a-z0-9.+%_-])[a-z0-9][a-z0-9.+%_'-]{{0,63}}@{_HOST}[a-z]{{2,24}}(?![a-z0-9])")
_PATH = r"(?::[0-9]+)?(?:[/?#](?:[^\s\0<>()\[\]\"`|*\u3000-\u9fff\uff00-\uffef]|\([\w-]*\))*)?"
# A name with no scheme needs an ending that files and run-on sentences don't have.
_ENDINGS = "com|org|net|edu|gov|io|info|biz|dev|eu|uk|de|fr|ca|au|nz|example|test"
_ENDINGS_BEFORE_A_PATH = "co|shop|store|app|ai|me|us|tv|ly|help|online|site|cloud|es|it|nl|ie|in"
_URL = re.compile(
    rf"(?i:https?://[a-z0-9.-]+|(?<![\w.-])www\.{_HOST}[a-z]{{2,24}}){_PATH}"
    rf"|(?<![\w./@-])(?i:{_HOST})(?:{_ENDINGS})(?![\w-]|\.\w|\(){_PATH}"
    rf"|(?<![\w./@-]){_HOST}(?:{_ENDINGS_BEFORE_A_PATH})(?=/[a-z]){_PATH}"
)
_ANY_ADDRESS = re.compile(rf"(?<![a-z0-9.-]){_HOST}[a-z0-9]{{1,24}}{_PATH}")
_ANY_PATH = re.compile(r"(?<![\w/:])/[\w./-]+")
_LOCAL = re.compile(r"localhost|127\.0\.0\.1|0\.0\.0\.0")
_AT = re.compile(r" ?[\[({] ?at ?[\])}] ?| @ | at (?=[\w-]{1,63}(?: dot |\.[a-z]| ?[\[({]dot))")
_DOT = re.compile(r" ?[\[({] ?(?:dot|\.) ?[\])}] ?| dot ")

_PHONE = re.compile(
    r"""(?<![\w.,/$€£+-])(?:
        \+[1-9](?:[ .()‑–-]{0,2}[0-9]){7,14}
        | (?:1[ .-]?)?(?:\([0-9]{3}\)\ ?|[0-9]{3}[ .‑-])[0-9]{3}[ .‑-][0-9]{4}
        | 0[1-9](?:[ .][0-9]{2}){4}
        | \(?0[0-9]{1,4}\)?[ -][0-9]{3,4}[ -]?[0-9]{3,4}
        | (?P<plain>[0-9](?:[ -]?[0-9]){6,13})
    )(?![\w%]|[.,-][0-9])""",
    re.VERBOSE,
)
_PHONE_CUE = re.compile(r"(?i)\b(?:call|ring|dial|(?:tele)?phone|tel|fax|text|[a-z]*line)\b[^.0-9\n]{0,20}$")
_DATE_OR_RANGE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}.*|[0-9]+0-[0-9]+0|(?:19|20)[0-9]{2}-[0-9]{4}")

_CODE = re.compile(r"(?<![A-Za-z0-9_.,$€£&#-])#?[A-Za-z0-9]++(?:[_‑-][A-Za-z0-9]++)*+(?![.,:][0-9]|%)")
_CODE_CUE = re.compile(
    r"(?i)(?:\b(?:id|reference|ref|voucher|coupon|sku|pin|code|ticket|invoice|booking|flight|order)"
    r"|\b(?:order|ticket|invoice|booking|account|case|claim|policy|tracking|confirmation|serial|reference)"
    r" (?:number|no))(?: is)?[ .:#*`\"“'‘]{1,5}$"
    r"|(?:\b(?:card|account|number) end(?:ing|s)(?: in| with)?|\btext (?-i:[A-Z]+) to)[ *•]{1,6}$"
)
_WORD_CODE_CUE = re.compile(
    r"(?i)\b(?:use|enter|apply|with|promo|discount|coupon|voucher) (?:the )?code[ :*`\"“'‘]{1,4}$"
)
_IBAN = re.compile(r"\b[A-Z]{2}[0-9]{2}(?: [A-Z0-9]{4}){3,7}(?: [0-9]{1,3})?\b")
_CODE_SHAPE = re.compile(
    r"[A-Z]{1,6}[_‑-][A-Z0-9_‑-]*[0-9]{3}[A-Z0-9_‑-]*"  # NW-48213
    r"|[A-Z]{4,}[0-9]{2,}[A-Z]*"  # WELCOME15
    r"|#[0-9]{4,}"
    r"|(?=[A-Z0-9]{6,7}$)[A-Z]*(?:[0-9]+[A-Z]+){2,}[0-9]*"  # X7K9PQ
    r"|(?=.{8})(?=(?:[^0-9]*[0-9]){4})(?=.*[A-Za-z][_]?[0-9]).*"  # 1Z999AA1, a hash or a UUID
)
_COMMON_NAME = re.compile(r"(?i)(?:COVID|SHA|AES|RSA|UTF|ISO|RFC|IEEE|BASE|HTTP|FY|USD|EUR|GBP)[_-]?[0-9-]+")
_MEASURE = re.compile(r"[0-9]+(?:[x-][0-9]+)*(?:-[a-z-]+|[a-z]{1,4})|(?:19|20)[0-9]{2}|[0-9]+(?:x[0-9]+)+")
_EXAMPLE_CUE = re.compile(r"(?i)(?:e\.g\.|for example|for instance|such as|looks? like|format)[ ,:*`\"“'‘]*$")
_RUN = re.compile(r"[a-z]+|[0-9]+")
_LONGEST = 80  # Of an identifier's characters, which bounds the work for each word of the sources.


class Literal(NamedTuple):
    """A literal of the answer. ``key`` is what all its spellings have in common."""

    start: int
    end: int
    kind: str
    key: str


def find_literals(answer: str) -> list[Literal]:
    """Return the literals of an answer. They don't overlap."""
    literals: list[Literal] = []
    for find in (_emails, _urls, _accounts, _phones, _identifiers):
        new = list(find(answer))
        answer = masking.without(answer, ((literal.start, literal.end) for literal in new))
        literals += new
    return literals


def not_held(literals: list[Literal], answer: str, sources: str) -> list[Literal]:
    """Return those of an answer's literals that the sources don't hold. Examples of a format pass."""
    if not literals:
        return []
    text = unicodedata.normalize("NFKC", _unescaped(sources)).casefold()
    text = re.sub(r"\\[nrt]", " ", text).replace("\\", "")  # These are JSON's and Markdown's escapes.
    kinds = {literal.kind for literal in literals}
    held = _held_numbers(literals, text)
    if kinds & {"email", "url"}:
        spelt_out = _DOT.sub(".", _AT.sub("@", text))
        held |= {*_EMAIL.findall(text), *_EMAIL.findall(spelt_out)}
        held |= _held_urls(literals, f"{text} {spelt_out}")
    return [
        literal
        for literal in literals
        if literal.key not in held and not _EXAMPLE_CUE.search(_before(answer, literal.start))
    ]


def _unescaped(text: str) -> str:
    """Undo HTML's and URLs' escapes. An escaped space must not end its URL."""
    return unquote(html.unescape(text).replace("%20", "+"))


def _before(text: str, at: int) -> str:
    return text[max(at - 40, 0) : at]


def _emails(answer: str) -> Iterator[Literal]:
    for match in _EMAIL.finditer(answer):
        is_in_url = _before(answer, match.start()).endswith("/")
        if not is_in_url:
            yield Literal(match.start(), match.end(), "email", match[0].casefold())


def _urls(answer: str) -> Iterator[Literal]:
    for match in _URL.finditer(answer):
        url = match[0].rstrip(".,;:!?'’”_")
        key = _url_key(url)
        if "." in key and not _LOCAL.match(key):
            yield Literal(match.start(), match.start() + len(url), "url", key)


def _url_key(url: str) -> str:
    """Drop the scheme, "www.", the fragment, and all from a placeholder such as ``{id}`` on."""
    url = re.sub(r"^(?:https?://)?(?:www\.)?", "", _unescaped(url).casefold().replace("\\", ""))
    return re.split(r"[#{]|/:", url)[0].rstrip("/.,;:!?'’”_}")


def _held_urls(literals: list[Literal], text: str) -> set[str]:
    """A source also holds what its URLs begin with, and a path that it gives apart from the host."""
    held = set()
    for address in _ANY_ADDRESS.findall(text):
        key = _url_key(address)
        held.add(key)
        held.update(key[: cut.start()] for cut in re.finditer(r"[/?&:'\",]", key[:300]))
        host = key.partition("/")[0]
        held.update(host[dot.end() :] for dot in re.finditer(r"\.(?=.*\.)", host[:300]))
    paths = {path.rstrip("./") for path in _ANY_PATH.findall(text)}
    for key in (literal.key for literal in literals if literal.kind == "url"):
        slashes = [slash.start() for slash in re.finditer("/", key[:300])]
        if any(key[:at] in held and key[at:] in paths for at in slashes):
            held.add(key)
    return held


def _accounts(answer: str) -> Iterator[Literal]:
    for match in _IBAN.finditer(answer):
        yield Literal(match.start(), match.end(), "identifier", match[0].replace(" ", "").casefold())


def _phones(answer: str) -> Iterator[Literal]:
    for match in _PHONE.finditer(answer):
        is_cued = _PHONE_CUE.search(_before(answer, match.start())) and not _DATE_OR_RANGE.fullmatch(match[0])
        if is_cued or not match["plain"]:
            yield Literal(match.start(), match.end(), "phone", _national_digits(match[0]))


def _national_digits(phone: str) -> str:
    """Return a phone number's digits without the country code and the leading zero."""
    digits = re.sub("[^0-9]", "", phone)
    if phone.startswith(("+", "00")) or (len(digits) == 11 and digits.startswith("1")):
        try:
            return str(phonenumbers.parse(f"+{digits.lstrip('0')}").national_number)
        except phonenumbers.NumberParseException:
            return digits
    return digits.lstrip("0") or digits


def _identifiers(answer: str) -> Iterator[Literal]:
    for match in _CODE.finditer(answer):
        code = match[0]
        if not 4 <= len(code) <= _LONGEST:
            continue
        if not re.search("[0-9]", code):
            if code.isupper() and _WORD_CODE_CUE.search(_before(answer, match.start())):
                yield Literal(
                    match.start(), match.end(), "identifier", "".join(_RUN.findall(code.casefold()))
                )
            continue
        if _COMMON_NAME.fullmatch(code) or _MEASURE.fullmatch(code) or _DATE_OR_RANGE.fullmatch(code):
            continue
        if _CODE_SHAPE.fullmatch(code) or _is_called_a_code(match):
            yield Literal(match.start(), match.end(), "identifier", "".join(_RUN.findall(code.casefold())))


def _is_called_a_code(match: re.Match[str]) -> bool:
    """Tell "order 5521" from "order 1000 flyers" and "a ticket 1500 km away"."""
    next_word = match.string[match.end() : match.end() + 20].split()[:1]
    is_amount = match[0].isdigit() and (match[0].endswith("00") or any(map(unit_of, next_word)))
    return not is_amount and bool(_CODE_CUE.search(_before(match.string, match.start())))


def _held_numbers(literals: list[Literal], text: str) -> set[str]:
    """Return the keys of the phone numbers and identifiers that the text holds, however it groups them.

    An identifier must begin and end where a run of letters or digits does. A phone number need only end
    there, as a source may write a country code before it.
    """
    phones = {literal.key for literal in literals if literal.kind == "phone"}
    keys = phones | {literal.key for literal in literals if literal.kind == "identifier"}
    if not keys:
        return set()
    runs = _RUN.findall(text)
    joined, edges = "".join(runs), set(accumulate(map(len, runs), initial=0))
    held = set()
    for length in {len(key) for key in keys}:
        for end in edges:
            stretch = joined[max(end - length, 0) : end]
            if stretch in keys and (stretch in phones or end - length in edges):
                held.add(stretch)
    return held
