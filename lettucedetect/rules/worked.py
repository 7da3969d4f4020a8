"""Clear the figures that follow from others, and flag those that were worked out wrongly."""

from bisect import bisect_left
from collections.abc import Container, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

from lettucedetect.rules import cues, masking, spelling, surroundings, zones
from lettucedetect.rules.breakdown import Breakdown, read_breakdown
from lettucedetect.rules.dates import weekday_of, weekdays_with_dates
from lettucedetect.rules.equations import Equation, read_equations
from lettucedetect.rules.figures import MOMENTS, Figure
from lettucedetect.rules.findings import Clearing, Findings, Flag
from lettucedetect.rules.known import MOST_STATED, NEARBY, WORKING_REACH, Known, Worked
from lettucedetect.rules.matching import is_conversion
from lettucedetect.rules.nearness import FigureSet
from lettucedetect.rules.reading import read_figures
from lettucedetect.rules.search import Search
from lettucedetect.sentences.splitting import Place, trimmed

_BESIDE = 30  # The characters on either side of a figure that may mark it as worked out.
_CLAUSE = 80  # The characters before a figure that may make it an example or advice.
_PASSES = 3  # A total may stand before its parts, so a sentence is gone through again while that helps.
_INFERRED = 0.9  # The confidence of a flag where the answer doesn't show the working that went wrong.


class WorkedFigures:
    """Goes through the sentences of one answer in order. Each may build on the figures before it."""

    def __init__(self, answer: str, known: Known) -> None:
        self._answer, self._known = answer, known
        self._figures = read_figures(answer, known.lang)
        self._findings = Findings()
        self._sentence: Place = (0, 0)
        self._supported: dict[int, Figure] = {}  # The supported figures of that sentence, by their start.
        self._searches: dict[int, Search] = {}  # The latest search for each of its other figures.
        self._unexplained: list[tuple[Figure, bool]] = []  # Each with whether it is contradicted.

    def check(self, sentences: Sequence[Place]) -> Findings:
        """Return what the rule finds in those sentences."""
        starts = [figure.start for figure in self._figures]
        for start, end in sentences:
            if figures := self._figures[bisect_left(starts, start) : bisect_left(starts, end)]:
                self._sentence = start, end
                self._check_sentence(figures)
        self._settle_unexplained()
        for earlier, later in pairwise(sorted(self._findings.clearings)):
            if self._answer[earlier.end : later.start].isspace():  # Some tokenizers make a token of a space.
                self._findings.clearings.append(Clearing(earlier.end, later.start))
        return self._findings

    @cached_property
    def _words(self) -> str:
        """The answer with its figures hidden."""
        return masking.without(self._answer, ((figure.start, figure.end) for figure in self._figures))

    @cached_property
    def _quoted(self) -> set[str]:
        """The calculations that the passages show themselves, without their spaces."""
        return {
            "".join(text[slice(*equation.place)].split())
            for text in self._known.passages
            for equation in read_equations(text, (0, len(text)), read_figures(text, self._known.lang))
        }

    def _check_sentence(self, figures: list[Figure]) -> None:
        equations = list(read_equations(self._answer, self._sentence, figures))
        for equation in equations:
            written = "".join(self._answer[slice(*equation.place)].split())
            if equation.is_right is False and written not in self._quoted:
                self._findings.flags.append(Flag(equation.result.start, equation.result.end, "working"))

        self._supported = {figure.start: figure for figure in figures if self._known.supports(figure)}
        results = {equation.result.start for equation in equations if equation.is_right is not None}
        settled = results | {weekday.start for weekday, _ in weekdays_with_dates(self._answer, figures)}
        targets = [figure for figure in figures if figure.start not in settled and self._is_target(figure)]
        right = [equation for equation in equations if equation.is_right]
        for _ in range(_PASSES):
            count = len(self._supported)
            right = [equation for equation in right if not self._clear_equation(equation)]
            groups = [targets[at : at + MOST_STATED] for at in range(0, len(targets), MOST_STATED)]
            targets = [figure for group in groups for figure in self._clear_figures(group)]
            if len(self._supported) == count:
                break
        self._check_weekdays(figures)
        for figure in figures:
            clause = surroundings.clause_of(self._answer, self._sentence, (figure.start, figure.end))
            self._findings.clearings += spelling.respelt_parts(
                figure, self._words[slice(*clause)], self._known
            )
        self._note_unexplained(targets, figures, equations)
        self._searches.clear()
        self._known.accepted += sorted(self._supported.values(), key=lambda figure: figure.start)

    def _check_weekdays(self, figures: list[Figure]) -> None:
        """Clear or flag each weekday that is said of a date whose weekday is known."""
        for weekday, day in weekdays_with_dates(self._answer, figures):
            working = f"{day.text} = {weekday.text}"
            expected = self._known.weekday_of(day)
            if expected == weekday.value and weekday not in self._known.sources.all:
                self._accept(Worked(weekday, working, (day,)))
                self._findings.clearings.append(Clearing(weekday.start, weekday.end, working))
            elif expected not in (None, weekday.value):
                self._findings.flags.append(Flag(weekday.start, weekday.end, "working"))

    def _note_unexplained(
        self, targets: list[Figure], figures: list[Figure], equations: list[Equation]
    ) -> None:
        """Keep a sentence's targets that have no working, given all its figures and calculations."""
        calculated = {figure.start for equation in equations for figure in equation.operands}
        # Working with an equals sign has been judged as it is written, or else could not be read.
        calculated |= {e.result.start for e in equations if "=" in self._answer[slice(*e.place)]}
        last_price = max((figure.start for figure in figures if figure.kind == "money"), default=0)
        for target in targets:
            # In "three nights cost $240", the answer chooses the nights, and works out only the price.
            is_chosen = target.kind in ("count", "duration") and target.start < last_price
            if not is_chosen and not self._known.supports(target):
                is_contradicted = target.start not in calculated and self._is_contradicted(target)
                self._unexplained.append((target, is_contradicted))

    def _is_contradicted(self, target: Figure) -> bool:
        """Return whether a figure with no working is given as the result of one that gives another."""
        search = self._searches.get(target.start)
        if search is None or target.is_factor:
            return False
        # It may have been worked out rightly from an earlier figure that has no working either.
        if any(target.start - figure.start < WORKING_REACH for figure in self._last_unexplained(target)):
            return False
        before, after = self._beside(target, _CLAUSE)
        if not cues.is_asserted(target, before, after):
            return False
        if target.kind == "time" and self._in_its_zone(target, search):
            # A time may be moved and converted at once, so only whole hours are taken for a slip.
            gaps = [(target.value - minutes) % 720 for _, minutes in self._in_its_zone(target, search)]
            return any(gap in (60, 120, 600, 660) for gap in gaps)
        if target.kind == "time" and zones.is_unnamed_in(f"{search.setting.sentence} {self._known.question}"):
            return False
        is_called_for = search.setting.calls_for(target, before[-_BESIDE:], after[:_BESIDE])
        is_misread = spelling.is_misread(target, search, self._known)
        return search.contradicts(target, is_called_for, is_misread) and not self._known.may_quote(target)

    def _last_unexplained(self, target: Figure) -> list[Figure]:
        """Return the latest figure with no working that a target may be built on, if there is one."""
        earlier = (figure for figure, _ in self._unexplained[-MOST_STATED:])
        if target.kind in MOMENTS:
            return [figure for figure in earlier if figure.kind in (target.kind, "duration")][-1:]
        # A small number of things, as in "your four expenses", was counted off and proves nothing.
        return [
            f for f in earlier if f.kind not in MOMENTS and (f.kind != "count" or f.value > cues.COUNTABLE)
        ][-1:]

    def _settle_unexplained(self) -> None:
        """Clear each figure that a later sentence gave the working of, and flag the contradicted rest."""
        for figure, is_contradicted in self._unexplained:
            if worked := self._known.later_working(figure):
                self._findings.clearings.append(Clearing(figure.start, figure.end, worked.working))
            elif is_contradicted:
                self._findings.flags.append(Flag(figure.start, figure.end, "working", _INFERRED))

    def _is_target(self, figure: Figure) -> bool:
        """A figure needs a working if no passage has it, or if it may be in one only by chance."""
        if figure not in self._known.sources.all:
            return True
        return figure.kind not in MOMENTS and cues.is_marked_as_worked(figure, *self._beside(figure))

    def _beside(self, figure: Figure, reach: int = _BESIDE) -> tuple[str, str]:
        before = self._answer[max(figure.start - reach, 0) : figure.start]
        return before, self._answer[figure.end : figure.end + reach]

    def _supported_in(self, start: int, end: int) -> list[Figure]:
        return [self._supported[at] for at in range(start, end) if at in self._supported]

    def _accept(self, worked: Worked) -> None:
        self._supported[worked.figure.start] = worked.figure
        self._known.worked[worked.figure.value] = worked

    def _clear_equation(self, equation: Equation) -> bool:
        """Clear right working, unless it starts from an amount that nothing supports. Return whether it did.

        A plain number or a share with no source is left for the model to judge.
        """
        invented = [figure for figure in equation.operands if self._is_invented(figure)]
        has_invented_amount = any(figure.kind not in ("count", "share") for figure in invented)
        if has_invented_amount or len(invented) == len(equation.operands):
            return False
        working = self._answer[slice(*equation.place)]
        self._accept(Worked(equation.result, working, tuple(equation.operands)))
        invented.sort(key=lambda figure: figure.start)
        starts = [equation.place[0], *(figure.end for figure in invented)]
        ends = [*(figure.start for figure in invented), equation.place[1]]
        for start, end in zip(starts, ends, strict=True):
            if self._answer[start:end].strip():
                self._findings.clearings.append(Clearing(*trimmed(self._answer, start, end), working))
        stretch = surroundings.reach_of(self._sentence, equation.place)
        self._clear_around(stretch, [*equation.operands, equation.result], self._known.terms)
        return True

    def _is_invented(self, operand: Figure) -> bool:
        text = " ".join(self._beside(operand, NEARBY))
        return not (self._known.supports(operand) or self._known.is_constant(operand, operand.text + text))

    def _clear_figures(self, targets: list[Figure]) -> list[Figure]:
        """Clear those of a few neighbouring figures that have a working, and return the others."""
        known = self._known
        start = max(self._sentence[0], targets[0].start - NEARBY)
        end = min(self._sentence[1], targets[-1].end + NEARBY)
        shown = [figure for figure in self._supported_in(start, end) if figure not in targets]
        shown = shown[-MOST_STATED - 2 :]
        breakdown = Breakdown()
        # Of several prices, some may be parts themselves.
        if len(targets) == 1 or sum(target.kind == "money" for target in targets) == 1:
            breakdown = read_breakdown(self._answer, self._figures, self._sentence, known.sources)
        asked = known.asked[-MOST_STATED:]
        setting = cues.Setting(self._answer[start:end], shown, known.question, asked, start, breakdown)
        operands = known.operands(setting, targets)
        search = Search(operands, setting, known.tiers_of(operands))
        remaining = []
        for target in targets:
            if target in known.sources.all and search.is_quoted(target):
                continue
            self._searches[target.start] = search
            worked = (
                known.earlier_working(target)
                or self._converted(target, targets, search)
                or known.total_of_list(target, shown, start)
                or self._worked_out(target, search)
            )
            if not worked:
                remaining.append(target)
                continue
            self._accept(worked._replace(figure=target))
            self._findings.clearings.append(Clearing(target.start, target.end, worked.working))
            clause = surroundings.clause_of(self._answer, self._sentence, (target.start, target.end))
            # A figure in another unit proves nothing about whose figure it is, so names stay as they are.
            self._clear_around(clause, worked.inputs, known.terms if len(worked.inputs) > 1 else ())
        return remaining

    def _converted(self, target: Figure, targets: list[Figure], search: Search) -> Worked | None:
        """Return the working if a figure restates another in a different unit, or names a date's weekday."""
        count = sum(figure.kind == target.kind for figure in targets)
        if target.kind == "time":
            for source, minutes in self._in_its_zone(target, search):
                if (minutes - target.value) % (720 if target.is_partial else 1440) == 0:
                    return Worked(target, f"{source.text} = {target.text}", (source,))
        for source in search.convertible("date" if target.kind == "weekday" else target.kind, count):
            if is_conversion(source, target) and self._known.may_convert(source, target):
                return Worked(target, f"{source.text} = {target.text}", (source,))
        return None

    def _zone_of(self, time: Figure) -> zones.Zone | None:
        """Return the zone that stands after a time, or else in its sentence, or else in the question."""
        before = self._answer[max(self._sentence[0], time.start - _CLAUSE) : time.start]
        after = self._answer[time.end : min(self._sentence[1], time.end + _BESIDE)]
        return (
            zones.zone_after(after)
            or zones.zone_in(f"{before} {after}")
            or zones.zone_in(self._known.question)
        )

    def _in_its_zone(self, target: Figure, search: Search) -> list[tuple[Figure, float]]:
        """Return the nearest times that are in other zones, each with what it is in the target's zone."""
        nearest = {time.value for time in search.convertible("time", MOST_STATED)}
        times = [zoned for zoned in self._known.zoned_times if zoned.time.value in nearest]
        zone = self._zone_of(target) if times else None
        return list(zones.converted(times, zone)) if zone else []

    def _worked_out(self, target: Figure, search: Search) -> Worked | None:
        """Return the working if a figure follows from others in a few steps."""
        is_users_count = target.kind == "count" and target in self._known.in_question
        if is_users_count or target.is_factor or (target.kind == "count" and target.value <= 1):
            return None
        before, after = self._beside(target)
        if target.kind not in (*MOMENTS, "money") and cues.is_in_range(before, after):
            return None
        is_marked = cues.is_marked_as_worked(target, before, after) or cues.is_precise(target)
        result = search.working(target, is_marked)
        if not result and target.unit == "pound":
            result = search.working(replace(target, kind="money", unit="sterling"), is_marked)
        if result is None:
            return None
        weekday = weekday_of(result.figure) if result.figure.kind == "date" else None
        return Worked(target, f"{result.figure.text} = {target.text}", result.inputs, weekday)

    def _clear_around(self, stretch: Place, used: Sequence[Figure], terms: Container[str]) -> None:
        """Clear the words of a stretch that belong to a working, and the figures there that went into it."""
        inputs = FigureSet(used)
        places = list(surroundings.words_of_working(self._words, stretch, terms))
        places += [(figure.start, figure.end) for figure in self._supported_in(*stretch) if figure in inputs]
        self._findings.clearings += [Clearing(*place) for place in places]
