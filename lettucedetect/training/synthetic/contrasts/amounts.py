"""Two different amounts of one kind, each with all the ways to write it."""

import calendar
import random
import re
from collections.abc import Callable
from datetime import date, timedelta

Spellings = list[str]
Two = tuple[Spellings, Spellings]

_ONES = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_FRACTIONS = {10: "a tenth", 20: "a fifth", 25: "a quarter", 50: "half", 75: "three quarters"}

# A unit's names, and how many of an earlier unit it makes, if people convert between the two.
_UNITS: dict[str, list[tuple[str, tuple[int, int] | None]]] = {
    "length": [
        ("mm|millimetres", None),
        ("cm|centimetres|centimeters", (10, 0)),
        ("m|metres|meters", (100, 1)),
        ("km|kilometres|kilometers", (1000, 2)),
        ("inches", None),
        ("feet|ft", None),
        ("miles", None),
    ],
    "mass": [
        ("mcg|micrograms", None),
        ("mg|milligrams", None),
        ("g|grams", (1000, 1)),
        ("kg|kilograms|kilos", (1000, 2)),
        ("oz|ounces", None),
        ("lb|pounds", None),
    ],
    "volume": [("ml|millilitres", None), ("litres|liters|L", (1000, 0)), ("gallons", None), ("cups", None)],
    "duration": [
        ("seconds", None),
        ("minutes|min", (60, 0)),
        ("hours", (60, 1)),
        ("days", (24, 2)),
        ("weeks", (7, 3)),
        ("months", None),
        ("years", (12, 5)),
    ],
    "data": [("KB|kilobytes", None), ("MB|megabytes", None), ("GB|gigabytes", None), ("TB|terabytes", None)],
    "temperature": [("°C|degrees Celsius", None), ("°F|degrees Fahrenheit", None)],
    "speed": [("km/h|kilometres per hour", None), ("mph|miles per hour", None)],
}
_CURRENCIES = [("$", "dollars", "USD"), ("€", "euros", "EUR"), ("£", "pounds", "GBP"), ("¥", "yen", "JPY")]


def slots(kind: str, rng: random.Random) -> dict[str, Spellings]:
    """``x`` and ``y``, and for the kinds that are rounded, ``near_x`` and ``near_y``."""
    if kind in ("rough", "era"):
        (x, near_x), (y, near_y) = (_rough if kind == "rough" else _era)(rng)
        return {"x": x, "y": y, "near_x": near_x, "near_y": near_y}
    return dict(zip("xy", _measure(kind, rng) if kind in _UNITS else _MAKERS[kind](rng), strict=True))


def converted(kind: str, rng: random.Random) -> tuple[tuple[str, str], tuple[str, str]]:
    """Two amounts, each in two spellings that don't begin with the same number."""
    while True:
        found = slots(kind, rng)
        pairs = [
            [
                (a, b)
                for a in found[name]
                for b in found.get(f"near_{name}", found[name])
                if _lead(a) != _lead(b)
            ]
            for name in "xy"
        ]
        if all(pairs):
            return rng.choice(pairs[0]), rng.choice(pairs[1])


def _lead(spelling: str) -> str:
    return re.findall(r"\d[\d,.]*|[a-z]+", spelling)[0].replace(",", "").lstrip("0")


def _number(value: float) -> Spellings:
    if value != int(value):
        return [f"{value:g}"]
    whole, ones, tens = int(value), _ONES.split(), _TENS.split()
    spelt = [f"{whole:,}", str(whole)]
    if whole < 20:
        spelt += [ones[whole], "a dozen"] if whole == 12 else [ones[whole]]
    elif whole < 100:
        ten = tens[whole // 10 - 2]
        spelt.append(f"{ten}-{ones[whole % 10]}" if whole % 10 else ten)
    for size, name in (100, "hundred"), (1000, "thousand"):
        if whole % size == 0 and whole // size < 10:
            spelt.append(f"{ones[whole // size]} {name}")
    return spelt


def _two_numbers(rng: random.Random) -> list[int]:
    pool = rng.choice([range(2, 7), range(2, 13), range(2, 100), range(10, 100, 5), range(100, 1000, 50)])
    first, second = rng.sample(pool, 2)
    return [first, first * 10 if rng.random() < 0.1 else second]


def _measure(kind: str, rng: random.Random) -> Two:
    units = _UNITS[kind]

    def spelt(value: float, unit: int) -> Spellings:
        names, smaller = units[unit]
        found = [f"{rng.choice(_number(value))} {name}".replace(" °", "°") for name in names.split("|")]
        if smaller and value <= 6:
            name = rng.choice(units[smaller[1]][0].split("|"))
            found += [f"{rng.choice(_number(value * smaller[0])[:2])} {name}"] * len(found)
        if value in (0.5, 1):  # The longest name, in the singular.
            one = max(names.split("|"), key=len).removesuffix("s")
            found = [text for text in found if value < 1 or not text.startswith(("1 ", "one "))]
            found += [
                f"{'half a' if value < 1 else rng.choice(['1', 'one', 'a'])} {one}".replace("a h", "an h")
            ]
        return found

    unit, other = rng.sample(range(len(units)), 2)
    if rng.random() < 0.4:
        value = _two_numbers(rng)[0]
        return spelt(value, unit), spelt(value, other)
    halves = [0.5, 1.5, 2.5] if kind != "duration" or unit == 2 else []
    if units[unit][1] and rng.random() < 0.8:
        first, second = rng.sample([*halves, 1, 2, 3, 4, 5], 2)
        return spelt(first, unit), spelt(second, unit)
    values = _two_numbers(rng)
    return spelt(values[0], unit), spelt(values[1], unit)


def _money(rng: random.Random) -> Two:
    def spelt(value: int, scale: int, currency: int) -> Spellings:
        (sign, name, code), word = _CURRENCIES[currency], ("", " million", " billion")[scale]
        found = [f"{sign}{value}{word}", f"{value}{word} {name}", f"{code} {value}{word}"]
        if scale:
            found += [f"{sign}{value}{('m', 'bn')[scale - 1]}", f"{sign}{value * 1000 ** (scale + 1):,}"]
        return found

    parts = [_two_numbers(rng), rng.choice([[0, 1], [0, 1], [1, 2], [2, 1]]), rng.sample(range(4), 2)]
    changed = rng.choice([0, 0, 1, 2] if parts[1][0] else [0, 0, 2])
    return spelt(*(part[0] for part in parts)), spelt(*(p[at == changed] for at, p in enumerate(parts)))


def _share(rng: random.Random) -> Two:
    first, second = (
        [f"{value}%", f"{value} percent", f"{value} per cent", *[_FRACTIONS.get(value, f"{value}%")] * 2]
        for value in rng.sample(rng.choice([list(_FRACTIONS), list(range(2, 50))]), 2)
    )
    return first, second


def _count(rng: random.Random) -> Two:
    scale = rng.choice([1, 1, 1, 1000])
    first, second = (_number(value * scale) for value in _two_numbers(rng))
    return first, second


def _rank(rng: random.Random) -> Two:
    names = "first second third fourth fifth sixth seventh eighth ninth tenth".split()  # noqa: SIM905
    first, second = ([names[at], _nth(at + 1)] for at in rng.sample(range(10), 2))
    return first, second


def _repeats(rng: random.Random) -> Two:
    first, second = (
        [
            f"{times} times" if times > 1 else "1 time",
            {1: "once", 2: "twice"}.get(times, f"{_number(times)[2]} times"),
        ]
        for times in rng.sample(range(1, 5), 2)
    )
    return first, second


def _nth(number: int) -> str:
    return f"{number}{'th' if 3 < number < 21 else {1: 'st', 2: 'nd', 3: 'rd'}.get(number % 10, 'th')}"


def _date(rng: random.Random) -> Two:
    def spelt(day: date) -> Spellings:
        month, number, year = calendar.month_name[day.month], day.day, day.year
        worded = [f"{month} {number}, {year}", f"{number} {month} {year}", f"{month} {_nth(number)}, {year}"]
        return [*worded, f"{month[:3]} {number}, {year}", day.isoformat(), day.isoformat()]

    first = date(rng.randint(1985, 2030), rng.randint(1, 12), rng.randint(1, 28))
    others = [
        first + timedelta(rng.choice([-9, -3, -1, 1, 2, 7, 10])),
        first.replace(month=(first.month + rng.randrange(11)) % 12 + 1),
        first.replace(month=(first.month + rng.randrange(11)) % 12 + 1),
        first.replace(year=first.year + rng.choice([-2, -1, 1, 10])),
    ]
    return spelt(first), spelt(rng.choice(others))


def _time(rng: random.Random) -> Two:
    def spelt(minutes: int) -> Spellings:
        hour, minute = divmod(minutes % 1440, 60)
        clock = f"{hour % 12 or 12}:{minute:02}" if minute else f"{hour % 12 or 12}"
        half = "pm" if hour >= 12 else "am"
        named = {0: ["midnight"] * 2, 720: ["noon", "midday"]}.get(minutes % 1440, [])
        return [*[f"{hour:02}:{minute:02}"] * 2, f"{clock} {half}", f"{clock} {half.upper()}", *named]

    first = rng.choice([*range(6, 25), 12, 24]) * 60 + rng.choice([0, 0, 0, 15, 30, 30, 45])
    return spelt(first), spelt(first + rng.choice([-120, -60, -30, 30, 60, 120, 180, 720, 720]))


def _rough(rng: random.Random) -> list[Two]:
    size, found = rng.choice([1, 10, 100, 1000, 1000]), []
    if size == 1:
        exact = [
            lead + rng.choice([0.1, 0.2, 0.3, 0.7, 0.8, 0.9]) for lead in rng.sample(range(10, 95, 3), 2)
        ]
        return [
            ([f"{value:.1f}"], [f"{word} {value:.0f}" for word in ("about", "around", "roughly")])
            for value in exact
        ]
    for lead in rng.sample(rng.choice([[2, 4, 6, 8], [3, 5, 7, 9]]), 2):
        off = rng.choice([-rng.randint(1, size // 8), rng.randint(1, size // 3)])
        words = ["about", "around", "roughly", *(["over", "more than"] if off > 0 else ["nearly", "almost"])]
        found.append(([f"{lead * size + off:,}"], [f"{word} {lead * size:,}" for word in words]))
    return found


def _era(rng: random.Random) -> list[Two]:
    if rng.random() < 0.5:
        decades = rng.sample(range(1900, 2000, 10), 2)
        return [([str(decade + rng.randrange(10))], [f"the {decade}s"]) for decade in decades]
    centuries = rng.sample(range(12, 21), 2)
    return [([str(nth * 100 - rng.randint(1, 99))], [f"the {nth}th century"]) for nth in centuries]


_MAKERS: dict[str, Callable[[random.Random], Two]] = {
    "money": _money,
    "share": _share,
    "count": _count,
    "rank": _rank,
    "repeats": _repeats,
    "date": _date,
    "time": _time,
}
