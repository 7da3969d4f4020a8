"""Read every figure of a text, with its unit and what it is a rate of."""

import re
import unicodedata
from collections.abc import Iterator

import number_parser

from lettucedetect.rules import masking
from lettucedetect.rules.dates import read_moments
from lettucedetect.rules.figures import Figure
from lettucedetect.rules.units import Unit, converted, unit_of
from lettucedetect.sentences.evidence import FUNCTION_WORDS, UNSPACED, terms_of

_DECIMAL_POINT = ("en", "cn")  # The other languages write 1.234,5.
_SMALL = (
    "one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|(?:thir|four|fif|six|seven|eigh|nine)teen"
    "|(?:twen|thir|for|fif|six|seven|eigh|nine)ty"
)
_PARTS = {"half": 2, "third": 3, "quarter": 4, "fourth": 4, "fifth": 5, "sixth": 6, "eighth": 8, "tenth": 10}
_SCALES = {
    "dozen": 12,
    "hundred": 100,
    "k": 1e3,
    "m": 1e6,
    "thousand": 1e3,
    "million": 1e6,
    "bn": 1e9,
    "billion": 1e9,
}
_PERIOD = "minute|hour|day|week|fortnight|month|year|decade"
_NUMBER = re.compile(
    rf"""(?:(?<![^\W{UNSPACED}])(?<![0-9][.,:])(?<![A-Za-z]-)(?<!\#)|(?<=[0-9]x))
    (?P<sign>(?:US)?[$€£¥₹]\ ?|(?:USD|EUR|GBP|CHF|CAD|AUD|INR|JPY)\ ?)?
    (?:
        (?<!/)(?:(?P<whole>[0-9]{{1,3}})\ )?(?P<above>[1-9])/(?P<below>10|[2-9])(?![0-9/]|\.[0-9])
        | (?P<before_glyph>[0-9]{{0,3}})\ ?(?P<glyph>[¼½¾⅓⅔])
        | (?P<digits>[0-9]{{1,15}}(?:[.,\u00a0\u202f][0-9]{{3}}(?![0-9])){{0,4}}(?:[.,][0-9]{{1,9}})?
            | (?<!\.)\.[0-9]{{1,9}})(?![.,]?[0-9])
        | (?i:
            (?P<half_a>half\ an?)(?=\ (?:{_PERIOD}|dozen|mile|kilo|lit))
            | (?:(?P<parts>a|{_SMALL})[ -])?(?P<part>half|(?<=[ -])(?:{"|".join(_PARTS)})s?)\b
            | (?P<words>(?:{_SMALL})(?:(?:[ -](?:hundred|thousand)(?:\ and)?)?[ -](?:{_SMALL})\b){{0,4}})\b
            | (?P<times>twice|both|(?:double|triple)(?=\ (?:the|that|it|your|everything)))\b
            | (?P<article>an?)(?=\ (?:{_PERIOD}|dozen|hundred|thousand|million)\b)
        )
    )
    (?P<and_a_half>\ and\ a\ half)?
    (?:(?P<scale>\ (?:dozen|hundred|thousand|million|billion)|[kKM]|bn|(?(sign)m|(?!)))\b)?""",
    re.VERBOSE,
)
_FILLER = (
    r"(?:(?:more|extra|additional|further|fewer|full|whole|calendar|remaining|other|free|unused|paid) )?"
)
_WORD_AFTER = re.compile(
    rf"(?i)[ \u00a0\u202f-]?{_FILLER}(?:(?P<workday>(?:business|working) days?)|(?P<percent>per cent)"
    r"|(?:°|degrees?) ?(?P<degrees>[CF])(?:elsius|ahrenheit)?\b|(?P<square>sq(?:uare|\.)? )?"
    r"(?P<word>km/h|m/s|[%$€£¥¢℃℉](?![0-9])|[^\W\d_]+))"
)
_RATE = re.compile(
    r"(?i)(?: more| less| extra)?(?:(?: ?/ ?| (?:an?|per|every|to the) |(?: of \w+)? for each )"
    r"(?:full |extra |additional )?(?P<word>[^\W\d_]+)"
    r"| (?P<each>each|apiece)\b(?: (?P<period>day|night|week|month|year)\b)?"
    r"| (?P<adverb>hourly|daily|nightly|weekly|monthly|yearly|annually)\b)"
)
_TIMES_AS_MUCH = re.compile(r"(?: times| ?[x×]) (?:the|your|their|its) ")
_ADVERBS = {"daily": "day", "annually": "year"}
_ROUGHLY = re.compile(
    r"(?i)(?:\b(?:about|around|roughly|approx(?:imately|\.)?|nearly|almost|just (?:over|under))|[~≈])[ *]*$"
)
_DIRECTION = re.compile(
    r"['’]?s?[ *]+(?:notice )?"
    r"(?:(?P<back>before|prior|(?P<ahead>ahead)|behind|in advance|earl(?:y|ier)|ago)|after|later|from)\b"
)
_ORIGIN = re.compile(r" (?:after|from|of|before|ahead of|prior to) ((?:[a-z-]+ ?){1,3})")
_ANY_ORIGIN = frozenset(terms_of("date day time"))
_KEY = re.compile(r"""(\w+)["']?: ?["']?$""")
_KEY_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_PER_IN_KEY = re.compile(r"(?:_per_|(?<=[a-z])Per)([A-Za-z]+)$")
_MONEY_KEY = re.compile(r"(?i)price|cost|fee|fare|subtotal|refund|deposit|salary|rent\b|^each$")
_MONEY_KEY_BESIDE_CURRENCY = re.compile(
    r"(?i)(?:amount|total|balance|shipping|tax|paid|due|value|quota|budget|spent)$"
)
_NAMING_KEY = re.compile(r"(?:\b|_)(?:id|zip|code|number|no|phone|version|room|seat|size)$|Id$|^week$")
_NAMED = re.compile(
    r"(?i)(?:\b(?:step|passage|version|section|chapter|page|no\.|gate|platform|option) |\[\^?)$"
)
_NO_NOUNS = FUNCTION_WORDS | frozenset(
    "x plus minus times each per left off more less come comes cost costs make makes remain already".split()  # noqa: SIM905
)


def read_figures(text: str, lang: str) -> list[Figure]:
    """Return a text's figures in order. Digits are read in any language, and words in English only."""
    moments = read_moments(text, day_first=lang != "en")
    rest = masking.without(text, ((moment.start, moment.end) for moment in moments))
    return sorted([*moments, *_quantities(rest, lang)], key=lambda figure: figure.start)


def _quantities(text: str, lang: str) -> Iterator[Figure]:
    """Yield the figures that are no dates or times. "2 hours 30 minutes" is one figure."""
    previous, read_to, has_currency = None, 0, "currency" in text
    for match in _NUMBER.finditer(text):
        figure = _quantity(match, lang) if match.start() >= read_to else None
        if figure is None:
            continue
        figure.per, read_to = _rates(text, figure.end)
        if per := _PER_IN_KEY.search(figure.key):
            figure.per = (_rate_name(per[1]),)
        if has_currency and figure.is_bare and _MONEY_KEY_BESIDE_CURRENCY.search(figure.key):
            figure.kind = "money"
        if (
            previous
            and previous.unit == "hour"
            and figure.unit == "meter"
            and figure.start - previous.end < 2
        ):
            figure.kind, figure.unit = "duration", "minute"  # As in "3h 35m".
        if previous and _continues(previous, figure, text[previous.end : figure.start]):
            figure.value += converted(previous.value, previous.unit, figure.unit) or 0
            figure.start, figure.is_rough = previous.start, previous.is_rough
        elif previous:
            if previous.is_bare and text[previous.end : figure.start] in ("-", "–", " to ", " or "):
                _take_unit(previous, figure)
            yield previous
        figure.text = text[figure.start : figure.end]
        if figure.kind == "duration":
            _read_direction(text, figure)
        elif figure.kind == "money" and text.startswith((" off", " discount", " voucher"), figure.end):
            figure.direction = -1
        previous = figure
    if previous:
        yield previous


def _read_direction(text: str, duration: Figure) -> None:
    """Note which way a duration counts, and from what."""
    if direction := _DIRECTION.match(text, duration.end):
        # A place that "is 7 hours ahead" has a later time, but one books "7 hours ahead" at an earlier one.
        is_later = direction["ahead"] and text.endswith((" is ", " are "), 0, duration.start)
        duration.direction = -1 if direction["back"] and not is_later else 1
    if origin := _ORIGIN.match(text, duration.end):
        duration.origin = frozenset(terms_of(origin[1])) - _ANY_ORIGIN


def _take_unit(first: Figure, second: Figure) -> None:
    """Give the start of a range, as in "3 to 5 days", the unit of its end."""
    if second.kind != "year":
        first.kind, first.unit, first.per = second.kind, second.unit, second.per


def _continues(first: Figure, second: Figure, between: str) -> bool:
    """Return whether a figure is the smaller part of the one before it."""
    pairs = {("hour", "minute"), ("minute", "second"), ("day", "hour"), ("year", "month"), ("foot", "inch")}
    return between in (" ", " and ") and (first.unit, second.unit) in pairs and first.kind == second.kind


def _quantity(match: re.Match[str], lang: str) -> Figure | None:
    """Make a figure of a matched number, unless the number only names something."""
    text = match.string
    before = text[max(match.start() - 40, 0) : match.start()]
    number = _number(match, lang)
    key = _KEY.search(before) if ":" in before[-3:] else None
    if number is None or _NAMED.search(before[-10:]) or (key and _NAMING_KEY.search(key[1])):
        return None
    value, precision = number
    scale = _SCALES[match["scale"].strip().lower()] if match["scale"] else 1
    if match["and_a_half"]:
        value, precision = value + 0.5, 0.01

    unit, end = _unit_after(text, match.end())
    if match["sign"]:
        unit, end = unit_of(match["sign"].strip()), match.end()
    elif value < 1 and (match["part"] or match["above"]) and (unit is None or unit.kind == "count"):
        unit, end = Unit("share", "percent", 100), match.end()
    elif match["times"] or _TIMES_AS_MUCH.match(text, match.end()):
        unit, end = Unit("count", "thing"), match.end()
    elif (unit is None or unit.kind == "count") and re.fullmatch(r"(?:19|20)[0-9]{2}", match[0]):
        is_amount = "year" not in key[1].lower() if key else text[match.end() : end].endswith("s")
        if not is_amount:
            unit, end = Unit("year", ""), match.end()
    if unit is None and match["words"]:
        unit = Unit("count", "thing")  # A number in words is no price and no measure.
    if unit is None:
        unit = _unit_in_key(key[1]) if key else Unit("count", "")
    if text.startswith(" and a half", end):
        value, precision, end = value + 0.5, 0.01, end + len(" and a half")

    scale *= unit.scale
    figure = Figure(unit.kind, value * scale, unit.name, start=match.start(), end=end, scale=scale)
    figure.precision, figure.is_rough = precision * scale, bool(_ROUGHLY.search(before[-16:]))
    figure.is_factor = bool(match["times"] or _TIMES_AS_MUCH.match(text, match.end()))
    figure.key = key[1] if key else ""
    if unit.kind == "temperature" and re.search(r"(?:^|[\s(])[-−]$", before[-2:]):
        figure.value, figure.start = -figure.value, figure.start - 1
    return figure


def _number(match: re.Match[str], lang: str) -> tuple[float, float] | None:
    """Return the value of a matched number, and that of its last digit."""
    if match["digits"]:
        return _digits(match["digits"], lang)
    if match["above"]:
        return int(match["whole"] or 0) + int(match["above"]) / int(match["below"]), 0.001
    if match["glyph"]:
        return int(match["before_glyph"] or 0) + unicodedata.numeric(match["glyph"]), 0.001
    if match["half_a"]:
        return 0.5, 0.001
    if match["times"]:
        return (3 if match["times"].lower() == "triple" else 2), 1
    if match["article"]:
        return 1, 1
    if match["part"]:
        parts = _PARTS.get(match["part"].lower().removesuffix("s"))
        if not parts or (parts != 2 and not match["parts"]):
            return None  # This is an ordinal, as in "the third day".
        return (_in_words(match["parts"] or "one") or 1) / parts, 0.001
    value = _in_words(match["words"])
    return None if value is None else (value, 1)


def _in_words(words: str) -> int | None:
    value: int | None = number_parser.parse_number(words.lower(), language="en")
    return value


def _digits(written: str, lang: str) -> tuple[float, float]:
    """Only a lone separator before three digits is ambiguous, and there the language decides."""
    *groups, last = re.split(r"[.,\u00a0\u202f]", written)
    marks = re.findall(r"[^0-9]", written)
    if not marks:
        return float(last), 1
    point = "." if lang in _DECIMAL_POINT else ","
    is_decimal = len(last) != 3 or groups[0] in ("", "0") or len(set(marks)) > 1 or marks == [point]
    if is_decimal:
        return float(f"{''.join(groups)}.{last}"), 10.0 ** -len(last)
    return float("".join(groups) + last), 1


def _unit_after(text: str, at: int) -> tuple[Unit | None, int]:
    """Return the unit or the counted noun that follows a number, and where it ends."""
    after = _WORD_AFTER.match(text, at)
    if after is None:
        return None, at
    if after["workday"]:
        return unit_of("workday"), after.end()
    if after["percent"]:
        return unit_of("%"), after.end()
    if after["degrees"]:
        return unit_of(f"°{after['degrees']}"), after.end()
    unit = unit_of(after["word"])
    if unit and after["square"]:
        return Unit("area", f"{unit.name} ** 2") if unit.kind == "length" else None, after.end()
    if unit:
        return unit, after.end()
    if after["word"].lower() in _NO_NOUNS or re.search("[^e]ed$|^taken$|[^p]ly$", after["word"]):
        return None, at
    return Unit("count", _singular(after["word"])), after.end()


def _unit_in_key(key: str) -> Unit:
    """Return the unit that a field's name gives its number, as in ``storage_gb`` or ``price``."""
    for word in reversed(_KEY_WORD.findall(_PER_IN_KEY.sub("", key))):
        is_limit = word.lower() == "min"
        is_period = word.lower() in ("day", "night", "week", "month", "year")  # As in "calls_this_month".
        if len(word) > 1 and not is_limit and not is_period and (unit := unit_of(word)):
            return unit
    return Unit("money" if _MONEY_KEY.search(key) else "count", "")


def _rates(text: str, at: int) -> tuple[tuple[str, ...], int]:
    """Return what the figure that ends here is a rate of, and where those words end."""
    per: list[str] = []
    while len(per) < 3 and (rate := _RATE.match(text, at)):
        adverb = (rate["adverb"] or "").lower()
        word = rate["word"] or rate["period"] or _ADVERBS.get(adverb, adverb.removesuffix("ly")) or "each"
        per.append(_rate_name(word))
        at = rate.end()
    return tuple(per), at


def _rate_name(word: str) -> str:
    unit = unit_of(word)
    return unit.name if unit else _singular(word)


def _singular(noun: str) -> str:
    noun = noun.lower()
    irregular = {"people": "person", "children": "child"}
    return irregular.get(noun) or re.sub(r"(?<=[sxh])es$|(?<!s)s$", "", noun)
