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
    if isinstance(value, bool) or not isinstance(value, int | float | date | time | timedelta):
        return "" if value is None else str(value).upper() if isinstance(value, bool) else str(value)
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(pattern):
        sections.append([]) if token == ";" else sections[-1].append(token)
    if not isinstance(value, int | float):
        return _moment(value, sections[0])
    # Fractions and conditions are rare, and the plain number says the same.
    if re.search(r"\[[<>=]|[?#]/[?#\d]", pattern):
        return _general(value)
    chosen = 1 if value < 0 and len(sections) > 1 else 2 if not value and len(sections) > 2 else 0
    return "-" * (value < 0 and not chosen) + _number(abs(value), sections[chosen]).strip()


def _general(value: float) -> str:
    return str(value) if isinstance(value, int) else f"{value:.15g}"


def _literal(token: str) -> str:
    if token[0] == "[":  # A colour, a locale, or a currency sign as [$€-407].
        return token[2:-1].partition("-")[0] if token[1] == "$" else ""
    return "" if token[0] in "_*" else token[1:] if token[0] == "\\" else token.strip('"')


def _number(value: float, tokens: list[str]) -> str:
    parts = [_general(value) if token.lower() in ("general", "@") else _literal(token) for token in tokens]
    slots = [at for at, token in enumerate(tokens) if token[0] in "#?0." and token != "."]
    if not slots:
        return "".join(parts)
    digits = _digits(Decimal(_general(value)) * 100 ** tokens.count("%"), "".join(tokens[at] for at in slots))
    for at in reversed(slots[1:]):  # As in a phone number, 000-0000.
        digits, parts[at] = digits[: -len(tokens[at])], digits[-len(tokens[at]) :]
    parts[slots[0]] = digits
    return "".join(parts)


def _digits(value: Decimal, pattern: str) -> str:
    mantissa, _, exponent = pattern.upper().partition("E")
    whole, _, fraction = mantissa.rstrip(",").partition(".")
    if exponent:
        return f"{float(value):.{len(fraction)}E}"
    value = value.scaleb(len(fraction) - 3 * (len(mantissa) - len(mantissa.rstrip(","))))
    rounded = value.to_integral_value(ROUND_HALF_UP).scaleb(-len(fraction))
    left, _, right = f"{rounded:{',' * (',' in whole)}.{len(fraction)}f}".partition(".")
    right = right.rstrip("0").ljust(fraction.count("0"), "0")
    return left.lstrip("0").zfill(whole.count("0")) + "." * bool(right) + right


def _moment(value: date | time | timedelta, tokens: list[str]) -> str:
    span = value if isinstance(value, timedelta) else timedelta()
    if isinstance(value, datetime | timedelta):
        moment = value if isinstance(value, datetime) else _DAY_ZERO + value
    else:
        moment = (
            datetime.combine(value, time()) if isinstance(value, date) else datetime.combine(_DAY_ZERO, value)
        )
    codes = [token.lower() for token in tokens]
    units = [
        (at, code.strip("[]")[0]) for at, code in enumerate(codes) if re.fullmatch(r"\[?[ymdhs]+\]?", code)
    ]
    parts = [
        moment.strftime("%p") if code == "am/pm" else _literal(t)
        for code, t in zip(codes, tokens, strict=True)
    ]
    for order, (at, unit) in enumerate(units):
        size, around = len(codes[at]), f" {''.join(unit for _, unit in units)} "[order : order + 3]
        if codes[at][0] == "[":
            parts[at] = str(int(span.total_seconds() // {"h": 3600, "m": 60}.get(unit, 1)))
        elif unit in "md" and size > 2:
            name = calendar.month_name[moment.month] if unit == "m" else calendar.day_name[moment.weekday()]
            parts[at] = name[:3] if size == 3 else name
        else:
            is_minute = around[0] == "h" or around[2] == "s"
            hour = (moment.hour - 1) % 12 + 1 if "am/pm" in codes else moment.hour
            numbers = {"y": moment.year if size > 2 else moment.year % 100, "d": moment.day, "h": hour}
            numbers |= {"m": moment.minute if is_minute else moment.month, "s": moment.second}
            parts[at] = str(numbers[unit]).zfill(min(size, 2))
    return "".join(parts).strip()
