"""Clear the figures that follow from others, and flag the working that is shown and wrong."""

from bisect import bisect_left
from collections.abc import Container, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

from lettucedetect.rules import cues, masking, surroundings
from lettucedetect.rules.equations import Equation, read_equations
from lettucedetect.rules.figures import MOMENTS, Figure
from lettucedetect.rules.findings import Clearing, Findings, Flag
from lettucedetect.rules.known import MOST_STATED, NEARBY, Known, Worked
from lettucedetect.rules.matching import is_conversion
from lettucedetect.rules.nearness import FigureSet
from lettucedetect.rules.reading import read_figures
from lettucedetect.rules.search import Search
from lettucedetect.sentences.splitting import Place, trimmed

_BESIDE = 30  # The characters on either side of a figure that may mark it as worked out.
_PASSES = 3  # A total may stand before its parts, so a sentence is gone through again while that helps.


class WorkedFigures:
    """Goes through the sentences of one answer in order. Each may build on the figures before it."""

    def __init__(self, answer: str, known: Known) -> None:
        self._answer, self._known = answer, known
        self._figures = read_figures(answer, known.lang)
        self._findings = Findings()
        self._sentence: Place = (0, 0)
        self._supported: dict[int, Figure] = {}  # The supported figures of that sentence, by their start.

    def check(self, sentences: Sequence[Place]) -> Findings:
        """Return what the rule finds in those sentences."""
        starts = [figure.start for figure in self._figures]
        for start, end in sentences:
            if figures := self._figures[bisect_left(starts, start) : bisect_left(starts, end)]:
                self._sentence = start, end
                self._check_sentence(figures)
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
        targets = [figure for figure in figures if figure.start not in results and self._is_target(figure)]
        right = [equation for equation in equations if equation.is_right]
        for _ in range(_PASSES):
            count = len(self._supported)
            right = [equation for equation in right if not self._clear_equation(equation)]
            groups = [targets[at : at + MOST_STATED] for at in range(0, len(targets), MOST_STATED)]
            targets = [figure for group in groups for figure in self._clear_figures(group)]
            if len(self._supported) == count:
                break
        self._known.accepted += sorted(self._supported.values(), key=lambda figure: figure.start)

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
        setting = cues.Setting(self._answer[start:end], shown, known.question, known.asked[-MOST_STATED:])
        search = Search(known.operands(setting, start, targets), setting)
        remaining = []
        for target in targets:
            if target in known.sources.all and search.is_quoted(target):
                continue
            worked = (
                known.earlier_working(target)
                or self._converted(target, targets, search)
                or self._worked_out(target, search)
                or known.total_of_list(target, shown, start)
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
        if target.kind == "weekday":
            sources = self._dates_beside(target) or search.convertible("date", count)
        else:
            sources = search.convertible(target.kind, count)
        for source in sources:
            if is_conversion(source, target) and self._known.may_convert(source, target):
                return Worked(target, f"{source.text} = {target.text}", (source,))
        return None

    def _dates_beside(self, weekday: Figure) -> list[Figure]:
        """Return the date that a weekday is written with, as in "Monday 5 October", if there is one."""
        before, after = self._beside(weekday)
        figures = read_figures(f"{before[-12:]} {after}", self._known.lang)
        return [self._known.sources.dated(figure) for figure in figures if figure.kind == "date"][:1]

    def _worked_out(self, target: Figure, search: Search) -> Worked | None:
        """Return the working if a figure follows from others in a step or two."""
        is_users_count = target.kind == "count" and target in self._known.in_question
        if is_users_count or target.is_factor or (target.kind == "count" and target.value <= 1):
            return None
        if target.kind == "weekday" and self._dates_beside(target):
            return None
        before, after = self._beside(target)
        if target.kind not in (*MOMENTS, "money") and cues.is_in_range(before, after):
            return None
        is_marked = cues.is_marked_as_worked(target, before, after)
        result = search.working(target, is_marked)
        if not result and target.unit == "pound":
            result = search.working(replace(target, kind="money", unit="sterling"), is_marked)
        return Worked(target, f"{result.figure.text} = {target.text}", result.inputs) if result else None

    def _clear_around(self, stretch: Place, used: Sequence[Figure], terms: Container[str]) -> None:
        """Clear the words of a stretch that belong to a working, and the figures there that went into it."""
        inputs = FigureSet(used)
        places = list(surroundings.words_of_working(self._words, stretch, terms))
        places += [(figure.start, figure.end) for figure in self._supported_in(*stretch) if figure in inputs]
        self._findings.clearings += [Clearing(*place) for place in places]
