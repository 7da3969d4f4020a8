"""Pair the rows of two runs, and say whether the second is worse."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from lettucedetect import checks
from lettucedetect.evaluation.summary import Z
from lettucedetect.files.earlier import scored_input
from lettucedetect.files.results import is_of_this_release, marked_if_empty, read_results, read_run
from lettucedetect.files.streams import Source
from lettucedetect.schema import Result

# With any of these changed, a different rate would say nothing about the answers.
_DECISIVE = ("detector", "model", "threshold", "min_confidence", "detector_min_confidence")
_HARMLESS = ("sentences", "max_chars", "taxonomy")
_ORDER_OF_MOVES = (1, -1, 0)


class Pair(NamedTuple):
    """One answer's results in the two runs. Its ``name`` is its id, or else its row number."""

    name: object
    old: Result
    new: Result

    @property
    def move(self) -> int:
        """It is 1 if the answer became flagged, -1 if it stopped being so, and otherwise 0."""
        return bool(self.new["spans"]) - bool(self.old["spans"])

    @property
    def shift(self) -> float:
        """How much the answer's score rose."""
        return self.new.get("score", 0.0) - self.old.get("score", 0.0)


@dataclass(frozen=True)
class Comparison:
    """Two runs, over the ``paired`` rows that both scored.

    ``interval`` is the 95% interval of ``change``. ``worse`` and ``better`` hold the ids, or else the row
    numbers, of the answers that became flagged and that stopped being so, by their change in score.
    ``unpaired``, ``failed`` and ``empty`` count the other rows, for ``"old"`` and ``"new"``.
    """

    old_rate: float
    new_rate: float
    change: float
    interval: tuple[float, float]
    worse: list[object]
    better: list[object]
    paired: int
    paired_by: str
    unpaired: dict[str, int]
    failed: dict[str, int]
    empty: dict[str, int]

    @property
    def is_worse(self) -> bool:
        """Whether the rate rose by more than chance explains."""
        return self.interval[0] > 0

    def to_dict(self) -> dict[str, Any]:
        """The figures, as `lettucedetect compare --json` prints them."""
        return asdict(self)


def compare(old: Source, new: Source) -> tuple[Comparison, list[Pair]]:
    """The figures, and the scored pairs: the worse, the better and the rest, each by its change in score."""
    _check_alike(old, new)
    runs = {"old": _results_of(old), "new": _results_of(new)}
    by_id = all(any("id" in result for result in results) for results in runs.values())
    before, after = _keyed(old, runs["old"], by_id), _keyed(new, runs["new"], by_id)
    matched = [(before[key], after[key]) for key in after if key in before]
    pairs = []
    for old_result, new_result in matched:
        if _is_scored(old_result) and _is_scored(new_result):
            name = new_result.get("id", new_result["row"]) if by_id else new_result["row"]
            pairs.append(Pair(name, old_result, new_result))
    paired_by = "id" if by_id else "row"
    if not pairs:
        raise ValueError(f"no {paired_by} was scored in both {old} and {new}")
    pairs.sort(key=lambda pair: (_ORDER_OF_MOVES.index(pair.move), -abs(pair.shift)))
    worse = [pair.name for pair in pairs if pair.move == 1]
    better = [pair.name for pair in pairs if pair.move == -1]
    comparison = Comparison(
        old_rate=sum(bool(pair.old["spans"]) for pair in pairs) / len(pairs),
        new_rate=sum(bool(pair.new["spans"]) for pair in pairs) / len(pairs),
        change=(len(worse) - len(better)) / len(pairs),
        interval=_paired_interval(len(worse), len(better), len(pairs)),
        worse=worse,
        better=better,
        paired=len(pairs),
        paired_by=paired_by,
        unpaired={side: len(results) - len(matched) for side, results in runs.items()},
        failed={side: sum("error" in result for result in results) for side, results in runs.items()},
        empty={side: sum(bool(result.get("empty")) for result in results) for side, results in runs.items()},
    )
    return comparison, pairs


def _is_scored(result: Result) -> bool:
    return "error" not in result and not result.get("empty")


def _results_of(path: Source) -> list[Result]:
    """The first release did not mark empty answers, so for older results they are looked up in the input."""
    results = list(read_results(path))
    run = read_run(path)
    if not run or is_of_this_release(run):
        return results
    answers = scored_input(path)
    if answers is None:
        cause = f"{path} is from an earlier release, and its input has changed or gone"
        checks.warn(UserWarning(f"{cause}, so an empty answer in it may count as a clean one"))
        return results
    empty = {item.row: item for item in answers if item.has_empty_answer}
    return [
        marked_if_empty(empty[result["row"]], result) if result["row"] in empty else result
        for result in results
    ]


def _paired_interval(worse: int, better: int, rows: int) -> tuple[float, float]:
    """Agresti and Min's interval (2005). Half a row more in each of the four cells suits it to few rows."""
    net = worse - better
    rows += 2
    margin = Z * math.sqrt(worse + better + 1 - net**2 / rows)
    return max(-1.0, (net - margin) / rows), min(1.0, (net + margin) / rows)


def _keyed(path: Source, results: Sequence[Result], by_id: bool) -> dict[Hashable, Result]:
    """The results by id or by row number. It refuses a repeated key, and a run that is not finished."""
    keyed: dict[Hashable, Result] = {}
    for result in results:
        key = _spelt(result["id"]) if by_id and "id" in result else result["row"]
        if key in keyed:
            rows = f"rows {keyed[key]['row']} and {result['row']}"
            repeat = f"the id {key!r} in {rows}" if by_id else f"row {key} twice"
            raise ValueError(f"{path} has {repeat}, so its rows can't be paired")
        keyed[key] = result
    expected = read_run(path).get("input", {}).get("rows")
    if expected and len(results) < expected:
        raise ValueError(
            f"{path} has {len(results):,} of its {expected:,} rows; finish it with score --resume"
        )
    return keyed


def _spelt(id_: object) -> str:
    """7, "7" and 7.0 are one id, as a CSV file or pandas may have saved it."""
    return str(int(id_) if isinstance(id_, float) and id_.is_integer() else id_)


def _check_alike(old: Source, new: Source) -> None:
    """Refuse runs whose rates can't be compared, and warn of lesser differences."""
    old_run, new_run = read_run(old), read_run(new)
    before, after = old_run.get("settings", {}), new_run.get("settings", {})
    if not before or not after:
        cause = f"{new if before else old} has no .meta.json"
        checks.warn(UserWarning(f"{cause}, so the runs' models and thresholds were not compared"))
        return
    changed = [name for name in before | after if before.get(name) != after.get(name)]
    if decisive := [name for name in changed if name in _DECISIVE]:
        causes = ", ".join(
            f"{name} ({_shown(old_run, name)} against {_shown(new_run, name)})" for name in decisive
        )
        raise ValueError(f"cannot compare {old} with {new}: they differ in {causes}; score both alike")
    if others := [name for name in changed if name not in _HARMLESS]:
        checks.warn(UserWarning(f"the runs differ in {', '.join(others)}, which can move the rate by itself"))


def _shown(run: dict[str, Any], setting: str) -> str:
    """A setting for a message. The model's is a digest, so its name is put first."""
    value = str(run["settings"].get(setting))
    return f"{run.get('model')} [{value[:12]}]" if setting == "model" else value
