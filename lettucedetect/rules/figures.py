"""A figure: a number, an amount, a date or a time, as it stands in a text or as it is worked out."""

from dataclasses import dataclass

from lettucedetect.rules import units

# The kinds that are points in time. A "monthday" is a date with no month, as in "by the 31st".
MOMENTS = frozenset({"date", "month", "year", "time", "weekday", "monthday"})
MEASURES = frozenset({"length", "area", "mass", "volume", "speed", "data", "temperature", "energy", "power"})


@dataclass(slots=True)
class Figure:
    """A figure and what is known about it.

    Attributes:
        kind: One of `MOMENTS`, the kind of a unit such as ``"money"``, or ``"count"`` for any other number.
        value: The amount. For a date or a month it is the day's ordinal, for a time the minutes since
            midnight, and for a weekday 0 to 6 from Monday.
        unit: The unit's name, or what a count counts. It is empty where the text doesn't say.
        text: The figure as it is written, or the working that gives it.
        start: Where it begins in its text.
        end: Where it ends, with its unit.
        per: What it is a rate of, as in "$9 per user per month". ``"each"`` stands for anything.
        precision: The value of its last written digit.
        scale: What the written number was multiplied by, as for "25p" or "3 million".
        is_rough: Whether a word such as "about" stands before it.
        is_partial: Whether it is a date with no year, or a time that may be before or after noon.
        is_factor: Whether it only ever multiplies or divides, as "twice" does.
        direction: -1 for a duration that counts back, as in "7 days before", 1 for "after", and else 0.
            It is also -1 for an amount that is taken off.
        origin: The stems of the words that a duration counts from, as in "30 days after delivery".
        weekday: The weekday of a date with no year, if the text gives it.
        key: The name of the JSON field that it is the value of.
    """

    kind: str
    value: float
    unit: str = ""
    text: str = ""
    start: int = 0
    end: int = 0
    per: tuple[str, ...] = ()
    precision: float = 1.0
    scale: float = 1.0
    is_rough: bool = False
    is_partial: bool = False
    is_factor: bool = False
    direction: int = 0
    origin: frozenset[str] = frozenset()
    weekday: int | None = None
    key: str = ""

    @property
    def is_bare(self) -> bool:
        """Whether this is a number with no unit at all, which may therefore be of any kind."""
        return self.kind == "count" and not self.unit

    def value_like(self, other: "Figure") -> float | None:
        """Return this figure's value in the unit of another, or None if the two can't be compared."""
        if self.kind != other.kind:
            is_open = (self.is_bare or other.is_bare) and not {self.kind, other.kind} & {*MOMENTS, "share"}
            return self.value if is_open else None
        if self.unit == other.unit or self.kind in ("count", "time") or not self.unit or not other.unit:
            return self.value
        if self.kind == "money":
            return None
        return units.converted(self.value, self.unit, other.unit)
