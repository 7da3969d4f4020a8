"""The units that figures are read in, and the conversions between them."""

from functools import cache
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import pint


class Unit(NamedTuple):
    """A unit, the kind of thing that it measures, and how many of it one written unit is."""

    kind: str
    name: str
    scale: float = 1.0


# The names of physical units are Pint's. A plural in "s" is understood without being listed.
_SPELLINGS = {
    Unit("money", "dollar"): "$ us$ usd dollar buck",
    Unit("money", "euro"): "€ eur euro",
    Unit("money", "sterling"): "£ gbp quid",
    Unit("money", "yen"): "¥ jpy yen",
    Unit("money", "rupee"): "₹ inr rupee",
    Unit("money", "franc"): "chf franc",
    Unit("money", "zloty"): "zł pln",
    Unit("money", ""): "cad aud nzd sek nok dkk kr huf cny rmb yuan 元 peso",
    Unit("money", "", 0.01): "¢ cent p pence",
    Unit("share", "percent"): "% percent pct",
    Unit("duration", "millisecond"): "ms millisecond",
    Unit("duration", "second"): "sec second",
    Unit("duration", "minute"): "min minute",
    Unit("duration", "hour"): "h hr hour",
    Unit("duration", "day"): "day night",
    Unit("duration", "workday"): "workday",
    Unit("duration", "week"): "wk week",
    Unit("duration", "week", 2): "fortnight",
    Unit("duration", "month"): "mo month",
    Unit("duration", "year"): "yr year",
    Unit("duration", "year", 10): "decade",
    Unit("length", "millimeter"): "mm millimeter millimetre",
    Unit("length", "centimeter"): "cm centimeter centimetre",
    Unit("length", "meter"): "m meter metre",
    Unit("length", "kilometer"): "km kilometer kilometre",
    Unit("length", "inch"): "inch inches",
    Unit("length", "foot"): "ft foot feet",
    Unit("length", "yard"): "yd yard",
    Unit("length", "mile"): "mi mile",
    Unit("area", "meter ** 2"): "m² sqm",
    Unit("area", "foot ** 2"): "ft² sqft",
    Unit("area", "hectare"): "ha hectare",
    Unit("area", "acre"): "acre",
    Unit("mass", "milligram"): "mg milligram",
    Unit("mass", "gram"): "g gram",
    Unit("mass", "kilogram"): "kg kilo kilogram",
    Unit("mass", "tonne"): "tonne",
    Unit("mass", "ounce"): "oz ounce",
    Unit("mass", "pound"): "lb pound",
    Unit("volume", "milliliter"): "ml milliliter millilitre",
    Unit("volume", "liter"): "l liter litre",
    Unit("volume", "teaspoon"): "tsp teaspoon",
    Unit("volume", "tablespoon"): "tbsp tablespoon",
    Unit("volume", "cup"): "cup",
    Unit("volume", "pint"): "pint",
    Unit("volume", "quart"): "quart",
    Unit("volume", "gallon"): "gal gallon",
    Unit("data", "byte"): "byte",
    Unit("data", "kilobyte"): "kb kilobyte",
    Unit("data", "megabyte"): "mb megabyte",
    Unit("data", "gigabyte"): "gb gigabyte",
    Unit("data", "terabyte"): "tb terabyte",
    Unit("data", "mebibyte"): "mib",
    Unit("data", "gibibyte"): "gib",
    Unit("speed", "kph"): "km/h kph kmh",
    Unit("speed", "mph"): "mph",
    Unit("speed", "meter / second"): "m/s",
    Unit("energy", "watt_hour"): "wh",
    Unit("energy", "kilowatt_hour"): "kwh",
    Unit("power", "watt"): "w watt",
    Unit("power", "kilowatt"): "kw kilowatt",
    Unit("temperature", "degC"): "°c ℃ celsius",
    Unit("temperature", "degF"): "°f ℉ fahrenheit",
}
_UNITS = {spelling: unit for unit, spellings in _SPELLINGS.items() for spelling in spellings.split()}

# People count in these round numbers, where Pint has the astronomical ones.
_CUSTOMARY = {("year", "day"): 365, ("year", "week"): 52, ("month", "day"): 30, ("month", "week"): 4}
_BINARY = {"kilobyte": "kibibyte", "megabyte": "mebibyte", "gigabyte": "gibibyte", "terabyte": "tebibyte"}


def unit_of(word: str) -> Unit | None:
    """Return the unit that a word or a sign stands for, if any."""
    word = word.casefold()
    if word not in _UNITS and len(word) > 2:
        word = word.removesuffix("s")
    return _UNITS.get(word)


def converted(value: float, unit: str, to: str) -> float | None:
    """Express a value in another physical unit of its kind. Working days convert to nothing."""
    if unit == to:
        return value
    if "workday" in (unit, to):
        return None
    if (unit, to) in _CUSTOMARY:
        return value * _CUSTOMARY[unit, to]
    if (to, unit) in _CUSTOMARY:
        return value / _CUSTOMARY[to, unit]
    factor, offset = _conversion(unit, to)
    return value * factor + offset


def converted_in_binary(value: float, unit: str, to: str) -> float | None:
    """Convert a size of data as if a kilobyte were 1,024 bytes, which is what many sources mean."""
    return converted(value, _BINARY.get(unit, unit), _BINARY.get(to, to))


@cache
def _conversion(unit: str, to: str) -> tuple[float, float]:
    """Return the factor and the offset between two units. Only temperatures have an offset."""
    zero, one = (float(_registry().Quantity(value, unit).to(to).magnitude) for value in (0, 1))
    return one - zero, zero


@cache
def _registry() -> "pint.UnitRegistry[float]":
    """Load Pint when two different units first meet, since that takes about a third of a second."""
    import pint

    return pint.UnitRegistry()
