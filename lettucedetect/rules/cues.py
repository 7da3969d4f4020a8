"""What the words of a sentence and of the question say about the working behind a figure."""

import re
from dataclasses import dataclass
from functools import cached_property

from lettucedetect.rules.arithmetic import STEP
from lettucedetect.rules.figures import MOMENTS, Figure
from lettucedetect.rules.nearness import FigureSet, Operand

_NEAR = 1.5  # The cost of one step between figures that are plainly the ones meant.
_FAR = 2.1  # Any date lies some days from another, so no date or time is worked out at a higher cost.
_UNUSED = 0.4  # The cost of leaving out a number of things that the user gave.
_SMALL = 20  # So many workings give a number below this that only sums may take two steps to it.
_PERIODS = frozenset({"hour", "day", "week", "month", "year"})

_ASKS_FOR_FIGURE = re.compile(
    r"(?i)\b(?:how (?:much|many|long|far|old|close|full|big)|total|differen\w+|left|remain\w*"
    r"|share|percent\w*|discount|average"
    r"|what(?:['’]s| \w+){1,5} (?:costs?|pay|owe|get|price|bill|charge|refund|be))\b"
)
_CUE_BEFORE = re.compile(
    r"(?i)\b(?:total\w*|(?:al)?together|combined|leav(?:es|ing)|remaining|another|further|still|sav\w+"
    r"|short|differen\w+|(?:comes?|came|adds? up|amounts?|bring\w* \w+) to|works? out"
    r"|mak(?:es|ing)|that['’]s"
    r"|that is|which is|owes?|average|(?:would|['’]d|['’]ll|will) (?:be|pay|get|owe|cost|need|have))"
    r"\b[^.;0-9]*$"
    r"|(?:\bby|\bso|\bother|=)[ *]*$"
)
_CUE_AFTER = re.compile(
    r"(?i)[^.,;0-9]{0,20}?\b(?:total|in all|altogether|combined|left|remain\w*|more|less|fewer|extra|short"
    r"|over|under|off|each|apiece|to go|to spare|late|early|earlier|later|longer|shorter|away|ago|old|too)\b"
)
_JOINING = re.compile(r"(?i)\b(?:plus|with|and|includ\w+|add\w*)\b")
_ENDS_RANGE = re.compile(r"[0-9] ?(?:[-–]|to) ?$")
_OPENS_RANGE = re.compile(r"(?:[-–]| to )[0-9]")
_RATE_CUE = re.compile(r"(?i)\b(?:per|each|every|rate|(?:hour|dai|night|week|month|year)ly)\b")


def is_marked_as_worked(target: Figure, before: str, after: str) -> bool:
    """Return whether the words beside a figure say that it was worked out, as "in total" and "left" do."""
    return bool(_CUE_BEFORE.search(before) or _CUE_AFTER.match(after) or _CUE_AFTER.search(target.text))


def is_in_range(before: str, after: str) -> bool:
    """Return whether the figure between these words is one end of a range."""
    return bool(_ENDS_RANGE.search(before) or _OPENS_RANGE.match(after))


@dataclass
class Setting:
    """The text that a figure stands in.

    Attributes:
        sentence: Its sentence.
        shown: The figures there that are supported.
        question: The end of the question.
        asked: The question's last figures.
    """

    sentence: str
    shown: list[Figure]
    question: str
    asked: list[Figure]

    @cached_property
    def asks_for_figure(self) -> bool:
        """Whether the question asks how much, how many or how long."""
        return bool(_ASKS_FOR_FIGURE.search(self.question))

    @cached_property
    def counted(self) -> frozenset[str]:
        """What the user or the sentence gives a number of, as in "3 nights"."""
        figures = [*self.asked, *self.shown]
        return frozenset(f.unit for f in figures if f.kind in ("count", "duration") and f.value > 1)

    def cost_of(self, result: Operand) -> float:
        """Return a working's cost, which is higher if it ignores how many things the user asked for."""
        counts = (figure for figure in self.asked if figure.kind in ("count", "duration"))
        return result.cost + _UNUSED * sum(not result.uses(count) for count in counts)

    def is_obvious(self, result: Operand, is_only_choice: bool) -> bool:
        """Return whether a working is meant even though no word says that anything was worked out."""
        kind, text, is_near = result.figure.kind, result.figure.text, result.cost <= _NEAR
        if all(figure.kind in MOMENTS for figure in result.inputs):
            return is_near
        if "×" in text and is_near and (result.is_given or kind == "money"):
            return True
        if kind == "share":
            return is_near and any(map(result.uses, self.shown))
        if kind != "money":
            return False
        if any(map(result.uses, self.asked)) and result.cost <= _NEAR * result.steps:
            return True
        is_joined = "+" in text and bool(_JOINING.search(self.sentence))
        return result.steps == 1 and (is_only_choice or (is_joined and is_near))

    def fits(self, result: Operand, target: Figure) -> bool:
        """Return whether a working agrees with what the sentence says about its figure."""
        if target.kind in MOMENTS:
            return self._fits_moment(result, target)
        is_sum = not re.search("[×÷%]| of ", result.figure.text)
        if result.steps > 1 and target.kind not in ("money", "share") and target.value < _SMALL:
            units_used = {figure.unit for figure in result.inputs if figure.kind != "count"}
            if not is_sum or len(units_used) > 1:
                return False
        worked_per, stated_per = set(result.figure.per), set(target.per)
        if worked_per & _PERIODS and stated_per & _PERIODS and not worked_per & stated_per & _PERIODS:
            return False
        # A price for each night is not the price of three nights.
        is_unmultiplied = self.counted & (worked_per - stated_per) and "÷" not in result.figure.text
        if is_unmultiplied and not _RATE_CUE.search(self.sentence):
            return False
        # A total at the end of a list takes in the list's last item.
        listed = [f for f in self.shown if f.end <= target.start and f.value_like(target) is not None]
        return len(listed) < 3 or not is_sum or result.uses(listed[-1])

    def _fits_moment(self, result: Operand, target: Figure) -> bool:
        """A sentence that names where it starts from is held to that, and to its number of durations."""
        if result.cost > _FAR + STEP * (result.steps - 1):
            return False
        starts = [figure for figure in self.shown if figure.kind == target.kind]
        durations = sum(figure.kind == "duration" for figure in self.shown)
        if not starts:
            return True
        used = FigureSet(result.inputs)
        return any(start in used for start in starts) and (not durations or result.steps <= durations)
