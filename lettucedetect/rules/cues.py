"""What the words of a sentence and of the question say about the working behind a figure."""

import re
from dataclasses import dataclass
from functools import cached_property

from lettucedetect.rules.arithmetic import STEP
from lettucedetect.rules.breakdown import Breakdown
from lettucedetect.rules.figures import MOMENTS, Figure
from lettucedetect.rules.nearness import FigureSet, Operand
from lettucedetect.rules.surroundings import clause_of
from lettucedetect.sentences.evidence import terms_of

_NEAR = 1.5  # The cost of one step between figures that are plainly the ones meant.
_FAR = 2.1  # Any date lies some days from another, so no date or time is worked out at a higher cost.
_UNUSED = 0.4  # The cost of leaving out an amount that the user or the sentence gave.
_SMALL = 20  # So many workings give a number below this that only sums may take two steps to it.
COUNTABLE = 12  # Up to this many things may have been counted off in the sources.
_GREETING = 30  # A sentence with no more characters than this before it still opens the answer.
_PERIODS = frozenset({"hour", "day", "week", "month", "year"})

_ASKS_FOR_FIGURE = re.compile(
    r"(?i)\b(?:how (?:much|many|long|far|old|close|full|big|late|early|soon|heavy|tall|wide)"
    r"|total|differen\w+|left|remain\w*|the most|longest|duration|(?<!interest )rate"
    r"|share|percent\w*|discount|average|scale|doubl\w+|halve|estimate|quote|change|adds? up"
    r"|what(?:['’]s| \w+){1,5} (?:costs?|pay|owe|get|price|bill|charge|refund|be))\b"
)
_RESULT_WORDS = (
    r"total\w*|(?:al)?together|combined|leav(?:es|ing)|remaining|sav\w+|short|differen\w+|works? out"
    r"|(?:comes?|came|adds? up|bring\w* \w+) to|mak(?:es|ing)|that['’]s|which is"
)
_CUE_BEFORE = re.compile(
    rf"(?i)\b(?:{_RESULT_WORDS}|another|further|still|amounts? to|giv(?:es|ing) you|means|that is|owes?"
    r"|average|(?:would|['’]d|['’]ll|will) (?:be|pay|get|owe|cost|need|have))\b[^.;0-9]*$"
    r"|(?:\bby|\bso|\bother|=)[ *]*$"
)
_CUE_AFTER = re.compile(
    r"(?i)[^.,;0-9]{0,20}?\b(?:total|in all|altogether|combined|left|remain\w*|more|less|fewer|extra|short"
    r"|over|under|off|each|apiece|to go|to spare|late|early|earlier|later|longer|shorter|away|ago|old|too)\b"
)
_ANNOUNCES = re.compile(rf"(?i)\b(?:{_RESULT_WORDS}|in all|left|remain\w*|to go|so)\b")
_ASKS_WHEN = re.compile(
    r"(?i)\b(?:when|how long|deadline|(?:what|which|last)(?:['’]s the)? (?:\w*day|date|time))\b"
)
_CUE_BEFORE_MOMENT = re.compile(
    r"(?i)\b(?:until|till|so|due|deadline|last day|expir\w+|ends?|finish\w*|takes \w+ to)\b[^.;0-9]*$"
)
_BOUND = re.compile(
    r"(?i)\b(?:over|under|above|below|(?<!no more )than|within|past|between|every|each)[ *]*$"
)
_BOUND_OF_MOMENT = re.compile(r"(?i)\b(?:before|after|about|around|roughly)[ *]*$")
_ADDED = re.compile(r"(?i)\b(?:plus|adding|minus|less|and the|after the) (?:(?:the|an?|your) )?[(*]*$")
_TOO_VAGUE = re.compile(
    r"(?i)(?:an?|one|half|twice|both|double|triple|\w+[ -](?:third|quarter|\w+th)s?)\b(?!-)"
)
_SUBTRACTS = re.compile(
    r"(?i)\b(?:left|leav\w+|remain\w*|rest|sav\w+|refund\w*|back|change|differen\w+|more|less|extra|another"
    r"|over|under|short|cheaper|dearer|owe\w*|still|after|minus|off|discount\w*|other|net|profit|far|close"
    r"|share|myself|yourself|pocket|receive|keep|balance|up|down"
    r"|r[io]se|f[ae]ll|drop\w*|\w+crease\w*|by|to go)\b"
)
_SUPPOSED = re.compile(
    r"(?i)\b(?:if|say|suppos\w+|for (?:example|instance)|e\.g|how about|suggest|recommend|to be safe)"
    r"\b[^,;]*$"
)
_COMPARES = re.compile(r"(?i)\W*(?:more|less|fewer|later|earlier|longer|shorter|before|after)\b")
_YES_OR_NO = re.compile(r"(?i)(?:yes|no)[,.!]")
_JOINING = re.compile(r"(?i)\b(?:plus|with|and|includ\w+|add\w*)\b")
_ENDS_RANGE = re.compile(r"(?:[0-9]|day) ?(?:[-–]|to|through) ?$")
_OPENS_RANGE = re.compile(r"(?:[-–]| to | through )(?:[0-9]|[A-Z][a-z]+day)")
_RATE_CUE = re.compile(r"(?i)\b(?:per|each|every|rate|(?:hour|dai|night|week|month|year)ly)\b")


def is_marked_as_worked(target: Figure, before: str, after: str) -> bool:
    """Return whether the words beside a figure say that it was worked out, as "in total" and "left" do."""
    return bool(_CUE_BEFORE.search(before) or _CUE_AFTER.match(after) or _CUE_AFTER.search(target.text))


def is_precise(target: Figure) -> bool:
    """Return whether an amount has so many digits that no simple working gives it by chance."""
    digits = re.sub(r"[^0-9]", "", target.text).strip("0")
    return target.kind not in MOMENTS and len(digits) >= 3


def is_asserted(target: Figure, before: str, after: str) -> bool:
    """Return whether the figure between these words is given as a result: no bound, example or advice."""
    if _TOO_VAGUE.match(target.text) and target.kind not in MOMENTS:
        return False
    if target.kind in MOMENTS and _BOUND_OF_MOMENT.search(before):
        return False
    return not (_BOUND.search(before) or _SUPPOSED.search(before) or is_in_range(before, after))


def is_in_range(before: str, after: str) -> bool:
    """Return whether the figure between these words is one end of a range."""
    return bool(_ENDS_RANGE.search(before) or _OPENS_RANGE.match(after))


def _is_sum(result: Operand) -> bool:
    """Return whether a working only adds and subtracts."""
    return not re.search("[×÷%]| of ", result.figure.text)


@dataclass
class Setting:
    """The text that a figure stands in.

    Attributes:
        sentence: Its sentence.
        shown: The figures there that are supported.
        question: The end of the question.
        asked: The question's last figures.
        start: Where the sentence begins in the answer.
        breakdown: What the answer says goes into the sentence's result.
    """

    sentence: str
    shown: list[Figure]
    question: str
    asked: list[Figure]
    start: int
    breakdown: Breakdown

    @cached_property
    def asks_for_figure(self) -> bool:
        """Whether the question asks how much, how many or how long."""
        return bool(_ASKS_FOR_FIGURE.search(self.question))

    def calls_for(self, target: Figure, before: str, after: str) -> bool:
        """Return whether the question, or the words on either side of a figure, make it a worked one."""
        if target.kind in MOMENTS:
            return bool(_ASKS_WHEN.search(self.question) or _CUE_BEFORE_MOMENT.search(before))
        is_marked = is_marked_as_worked(target, before, after)
        if target.kind == "count" and target.value <= COUNTABLE:
            is_asked_for = "how many" in self.question.lower() and target.unit != "thing"
            return is_asked_for and (is_marked or self.rounding == "up")
        return is_marked or self.expects(target)

    def expects(self, target: Figure) -> bool:
        """Return whether the question calls for a figure such as this. Any question may call for a price."""
        return self.asks_for_figure or (target.kind == "money" and "?" in self.question)

    def clause_of(self, target: Figure) -> str:
        """Return the words of a figure's clause, without the figure."""
        place = target.start - self.start, target.end - self.start
        start, end = clause_of(self.sentence, (0, len(self.sentence)), place)
        return f"{self.sentence[start : place[0]]} {self.sentence[place[1] : end]}"

    def compares_by(self, target: Figure) -> bool:
        """Return whether a figure is given as a difference, as in "an hour later" or "$10 more"."""
        return bool(_COMPARES.match(self.sentence, target.end - self.start))

    def is_aside(self, target: Figure) -> bool:
        """Return whether a figure is mentioned in passing, rather than given as a result."""
        opens_answer = self.start <= _GREETING
        if (opens_answer and self.asks_for_figure) or is_precise(target):
            return False
        if not any(map(str.isdigit, target.text)):
            return True  # A number in words is mostly a small one, which many workings give.
        clause = self.clause_of(target)
        if _ANNOUNCES.search(clause):
            return False
        if opens_answer:
            return bool(_YES_OR_NO.match(self.sentence))
        is_asked = _ASKS_WHEN.search(self.question) if target.kind in MOMENTS else self.expects(target)
        return not (is_asked and terms_of(clause).keys() & terms_of(self.question).keys())

    @cached_property
    def subtracts(self) -> bool:
        """Whether the sentence or the question speaks of a difference."""
        return bool(_SUBTRACTS.search(f"{self.sentence} {self.question}"))

    @cached_property
    def rounding(self) -> str:
        """How a number of things is rounded: "up" if they are needed, "down" if they fit, or not at all."""
        text = f"{self.sentence} {self.question}".lower()
        if re.search(r"\b(?:need|order|book|buy|require)", text) and not re.search(r"\bcan\b", text):
            return "up"
        return "down" if "how many" in text else ""

    @cached_property
    def counted(self) -> frozenset[str]:
        """What the user or the sentence gives a number of, as in "3 nights"."""
        figures = [*self.asked, *self.shown]
        return frozenset(f.unit for f in figures if f.kind in ("count", "duration") and f.value > 1)

    def cost_of(self, result: Operand) -> float:
        """Return a working's cost, which rises with each stated amount that it ignores."""
        return result.cost + _UNUSED * sum(not result.uses(figure) for figure in self._stated)

    @cached_property
    def _stated(self) -> list[Figure]:
        amounts = [figure for figure in [*self.asked, *self.shown] if figure.kind not in MOMENTS]
        return list({figure.value: figure for figure in amounts}.values())

    @cached_property
    def _added(self) -> list[Figure]:
        """The figures that the sentence says go into its working, as in "plus the $30 fee"."""
        return [f for f in self.shown if _ADDED.search(self.sentence[: max(f.start - self.start, 0)][-20:])]

    def uses_all_shown(self, result: Operand) -> bool:
        """Return whether the sentence states two amounts or more, and a working is made of all of them."""
        amounts = [figure for figure in self.shown if figure.kind not in MOMENTS]
        return len(amounts) >= 2 and all(map(result.uses, amounts))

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
        is_multiplied = re.search("[×%]", text) and "(1 −" not in text
        if "?" in self.question and is_multiplied and result.cost <= _NEAR + STEP * (2 * result.steps - 1):
            return True
        is_joined = "+" in text and bool(_JOINING.search(self.sentence))
        return result.steps == 1 and (is_only_choice or (is_joined and is_near))

    def fits(self, result: Operand, target: Figure) -> bool:
        """Return whether a working agrees with what the sentence says about its figure."""
        if target.kind in MOMENTS:
            return result.cost <= _FAR and self._starts_as_shown(result, target)
        if result.steps > 1 and target.kind not in ("money", "share") and target.value < _SMALL:
            units_used = {figure.unit for figure in result.inputs if figure.kind not in (*MOMENTS, "count")}
            is_asked_for = self._stated and all(map(result.uses, self._stated)) and result.cost <= _NEAR
            if (not _is_sum(result) or len(units_used) > 1) and not is_asked_for:
                return False
        return self._fits_amount(result, target)

    def _fits_amount(self, result: Operand, target: Figure) -> bool:
        worked_per, stated_per = set(result.figure.per), set(target.per)
        if worked_per & _PERIODS and stated_per & _PERIODS and not worked_per & stated_per & _PERIODS:
            return False
        # A price for each night is not the price of three nights.
        is_unmultiplied = self.counted & (worked_per - stated_per) and "÷" not in result.figure.text
        if is_unmultiplied and not _RATE_CUE.search(self.sentence):
            return False
        if not all(result.uses(f) for f in self._added if f.end <= target.start and f.kind == target.kind):
            return False
        if self.breakdown.has_part_missing_from(result, target):
            return False
        # A total at the end of a list takes in the list's last item.
        listed = [f for f in self.shown if f.end <= target.start and f.value_like(target) is not None]
        is_total = len(listed) >= 3 or (len(listed) == 2 and " + " in result.figure.text)
        return not is_total or (len(listed) >= 3 and not _is_sum(result)) or result.uses(listed[-1])

    def may_fit(self, result: Operand, target: Figure) -> bool:
        """Return whether a working is at all possible. A date may then come of figures that are far away."""
        kinds = {figure.kind for figure in self.shown}
        if target.kind in MOMENTS:
            return not {target.kind, "duration"} <= kinds or self._starts_as_shown(result, target)
        return self._fits_amount(result, target)

    def _starts_as_shown(self, result: Operand, target: Figure) -> bool:
        """A sentence that names where it starts from is held to that, and to its number of durations."""
        starts = [figure for figure in self.shown if figure.kind == target.kind]
        durations = sum(figure.kind == "duration" for figure in self.shown)
        if not starts:
            return True
        used = FigureSet(result.inputs)
        return any(start in used for start in starts) and (not durations or result.steps <= durations)
