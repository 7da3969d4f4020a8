"""A workbook's value as its number format shows it, in English."""

import calendar
import re
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Decimal

_TOKEN = re.compile(
    r'"[^"]*"|[\\_*].|\[[^\]]*\]|general|am/pm|y+|m+|d+|h+|s+|[#?0.][#?0,.]*(?:e[+-]0+)?|.', re.I
)
_DAY_ZERO = datetime(1899, 12, 30)


def shown(value: object, pattern: str) -> str:
    """The text that a cell with this value and this number format shows."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if not isinstance(value, int | float | date | time | timedelta):
        return str(value)
    sections = _sections(pattern)
    if not isinstance(value, int | float):
        return _moment(value, sections[0])
    # Fractions and conditions are rare, and the plain number says the same.
    if re.search(r"\[[<>=]|[?#]/[?#\d]", pattern):
        return _general(value)
    if value < 0 and len(sections) > 1:
        return _number(-value, sections[1])
    if value == 0 and len(sections) > 2:
        return _number(abs(value), sections[2])
    sign = "-" if value < 0 else ""
    return sign + _number(abs(value), sections[0])


def _sections(pattern: str) -> list[list[str]]:
    """The tokens of a format's sections, which are for positive numbers, negative ones and zero."""
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(pattern):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return sections


def _general(value: float) -> str:
    return str(value) if isinstance(value, int) else f"{value:.15g}"


def _literal(token: str) -> str:
    """What a token shows that stands for no part of the value."""
    if token[0] == "[":  # A colour, a locale, or a currency sign as [$€-407].
        return token[2:-1].partition("-")[0] if token[1] == "$" else ""
    if token[0] in "_*":  # Padding.
        return ""
    return token[1:] if token[0] == "\\" else token.strip('"')


def _number(value: float, tokens: list[str]) -> str:
    parts = [_general(value) if token.lower() in ("general", "@") else _literal(token) for token in tokens]
    slots = [at for at, token in enumerate(tokens) if token[0] in "#?0." and token != "."]
    if slots:
        scaled = Decimal(_general(value)) * 100 ** tokens.count("%")
        digits = _digits(scaled, "".join(tokens[at] for at in slots))
        for at in reversed(slots[1:]):  # As in a phone number, 000-0000.
            size = len(tokens[at])
            digits, parts[at] = digits[:-size], digits[-size:]
        parts[slots[0]] = digits
    return "".join(parts).strip()


def _digits(value: Decimal, pattern: str) -> str:
    mantissa, _, exponent = pattern.upper().partition("E")
    whole, _, fraction = mantissa.rstrip(",").partition(".")
    if exponent:
        return f"{float(value):.{len(fraction)}E}"
    thousands = len(mantissa) - len(mantissa.rstrip(","))  # Each comma at the end divides by 1,000.
    in_last_places = value.scaleb(len(fraction) - 3 * thousands).to_integral_value(ROUND_HALF_UP)
    rounded = in_last_places.scaleb(-len(fraction))
    grouping = "," if "," in whole else ""
    left, _, right = f"{rounded:{grouping}.{len(fraction)}f}".partition(".")
    left = left.lstrip("0").zfill(whole.count("0"))
    right = right.rstrip("0").ljust(fraction.count("0"), "0")
    return f"{left}.{right}" if right else left


def _moment(value: date | time | timedelta, tokens: list[str]) -> str:
    moment = _as_datetime(value)
    seconds_elapsed = value.total_seconds() if isinstance(value, timedelta) else 0
    codes = [token.lower() for token in tokens]
    parts = [moment.strftime("%p") if token.lower() == "am/pm" else _literal(token) for token in tokens]
    slots = [at for at, code in enumerate(codes) if re.fullmatch(r"\[?[ymdhs]+\]?", code)]
    units = ["", *(codes[at].strip("[]")[0] for at in slots), ""]
    for order, at in enumerate(slots):
        before, unit, after = units[order : order + 3]
        size = len(codes[at])
        if codes[at].startswith("["):
            parts[at] = str(int(seconds_elapsed // {"h": 3600, "m": 60}.get(unit, 1)))
        elif unit in "md" and size > 2:
            name = calendar.month_name[moment.month] if unit == "m" else calendar.day_name[moment.weekday()]
            parts[at] = name[:3] if size == 3 else name
        else:
            numbers = {
                "y": moment.year if size > 2 else moment.year % 100,
                "m": moment.minute if before == "h" or after == "s" else moment.month,
                "d": moment.day,
                "h": (moment.hour - 1) % 12 + 1 if "am/pm" in codes else moment.hour,
                "s": moment.second,
            }
            parts[at] = str(numbers[unit]).zfill(min(size, 2))
    return "".join(parts).strip()


def _as_datetime(value: date | time | timedelta) -> datetime:
    if isinstance(value, datetime):
        return value
    if isinstance(value, timedelta):
        return _DAY_ZERO + value
    if isinstance(value, date):
        return datetime.combine(value, time())
    return datetime.combine(_DAY_ZERO, value)
