"""Read a run's saved results, and find each one's counterpart in another run."""

from collections import Counter
from collections.abc import Hashable
from functools import cached_property
from typing import Any, NamedTuple

from lettucedetect import checks
from lettucedetect.files.answers import Item
from lettucedetect.files.earlier import scored_input
from lettucedetect.files.labelling import Identity, spelt
from lettucedetect.files.results import is_of_this_release, marked_if_empty, read_results, read_run
from lettucedetect.files.streams import Source
from lettucedetect.schema import Result

_USE_IDS = "give the rows an id column"


class Run:
    """The results of a finished job, with its settings and, if that is still there, its input."""

    def __init__(self, path: Source) -> None:
        self.path, self.saved, self.results = path, read_run(path), list(read_results(path))
        self.input: dict[str, Any] = self.saved.get("input", {})
        self.digest: str | None = self.input.get("sha256")
        expected = self.input.get("rows")
        if expected and len(self.results) < expected:
            raise ValueError(
                f"{path} has {len(self.results):,} of its {expected:,} rows; finish it with score --resume"
            )
        if self.saved and not is_of_this_release(self.saved):
            self._mark_empty_answers()

    @cached_property
    def items(self) -> dict[int, Item]:
        """The input's rows by number. There are none if it has changed or gone."""
        return {item.row: item for item in scored_input(self.path) or ()}

    def identity(self, result: Result) -> Identity:
        """All that is known of which answer a result is about."""
        item = self.items.get(result["row"])
        return Identity.of_result(result) if item is None else Identity.of_item(item)

    def _mark_empty_answers(self) -> None:
        """The first release did not mark them, so for older results they are looked up in the input."""
        if not self.items:
            cause = f"{self.path} is from an earlier release, and its input has changed or gone"
            checks.warn(UserWarning(f"{cause}, so an empty answer in it may count as a clean one"))
            return
        self.results = [marked_if_empty(self.items[result["row"]], result) for result in self.results]


class Pairing(NamedTuple):
    """Old and new results that belong together, and whether their "id", "question" or "row" told so."""

    matches: list[tuple[Result, Result]]
    by: str


def pair_up(old: Run, new: Run) -> Pairing:
    """Pair by id. Without ids, pair by position, unless the questions are known to stand elsewhere."""
    if all(any("id" in result for result in run.results) for run in (old, new)):
        return Pairing(_matches(_keyed(old, by_id=True), _keyed(new, by_id=True)), "id")
    by_row = _matches(_keyed(old, by_id=False), _keyed(new, by_id=False))
    if old.digest and old.digest == new.digest:
        return Pairing(by_row, "row")
    if not old.items or not new.items:
        cause = f"the questions of {new.path if old.items else old.path} are no longer known"
        checks.warn(UserWarning(f"{cause}, so rows are paired by position, unchecked; {_USE_IDS}"))
        return Pairing(by_row, "row")

    by_question = _matches(_keyed_by_question(old), _keyed_by_question(new))
    if not by_question:
        checks.warn(UserWarning(f"the runs share no question, so rows are paired by position; {_USE_IDS}"))
        return Pairing(by_row, "row")
    if by_question != by_row:
        cause = "the runs have other questions, or have them in another order"
        checks.warn(UserWarning(f"{cause}, so rows are paired by question; {_USE_IDS}"))
        return Pairing(by_question, "question")
    if len(old.results) != len(new.results):
        sizes = f"the runs have {len(old.results):,} and {len(new.results):,} rows"
        checks.warn(UserWarning(f"{sizes}, which are paired by position; {_USE_IDS}"))
    return Pairing(by_row, "row")


def _matches(old: dict[Hashable, Result], new: dict[Hashable, Result]) -> list[tuple[Result, Result]]:
    return [(old[key], new[key]) for key in new if key in old]


def _keyed(run: Run, by_id: bool) -> dict[Hashable, Result]:
    """The results by id or by row number. It refuses a repeated key."""
    keyed: dict[Hashable, Result] = {}
    for result in run.results:
        key = spelt(result["id"]) if by_id and "id" in result else result["row"]
        if key in keyed:
            rows = f"rows {keyed[key]['row']} and {result['row']}"
            repeat = f"the id {key!r} in {rows}" if by_id else f"row {key} twice"
            raise ValueError(f"{run.path} has {repeat}, so its rows can't be paired")
        keyed[key] = result
    return keyed


def _keyed_by_question(run: Run) -> dict[Hashable, Result]:
    """The results by question. Rows that have the same one, or none, are told apart by their order."""
    keyed: dict[Hashable, Result] = {}
    times: Counter[str | None] = Counter()
    for result in run.results:
        item = run.items[result["row"]]
        if item.error:  # Its question is unknown, and it has no verdict to compare.
            continue
        times[item.question] += 1
        keyed[item.question, times[item.question]] = result
    return keyed
