"""Pair the rows of two runs, and say whether the second is worse."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import asdict, dataclass
from typing import NamedTuple

from lettucedetect import checks
from lettucedetect.evaluation.summary import Z
from lettucedetect.files.earlier import scored_input
from lettucedetect.files.results import is_of_this_release, marked_if_empty, read_results, read_run
from lettucedetect.files.streams import Source
from lettucedetect.schema import Json, Result

# With any of these changed, a different rate would say nothing about the answers.
_DECISIVE = ("detector", "model", "threshold", "min_confidence", "detector_min_confidence")
_HARMLESS = ("sentences", "max_chars", "taxonomy")


class Pair(NamedTuple):
    name: object  # The id, or the row number.
    old: Result
    new: Result

    @property
    def move(self) -> int:
        """1 if it became flagged, and -1 if it stopped being so."""
        return bool(self.new["spans"]) - bool(self.old["spans"])

    @property
    def shift(self) -> float:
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

    def to_dict(self) -> Json:
        return asdict(self)


def compare(old: Source, new: Source) -> tuple[Comparison, list[Pair]]:
    """The figures, and the scored pairs: the worse, the better and the rest, each by its change in score."""
    _check_alike(old, new)
    runs = {"old": _results_of(old), "new": _results_of(new)}
    by_id = all(any("id" in result for result in results) for results in runs.values())
    before, after = _keyed(old, runs["old"], by_id), _keyed(new, runs["new"], by_id)
    matched = [(before[key], after[key]) for key in after if key in before]
    pairs = [
        Pair(second.get("id", second["row"]) if by_id else second["row"], first, second)
        for first, second in matched
        if not any("error" in result or result.get("empty") for result in (first, second))
    ]
    if not pairs:
        raise ValueError(f"no {'id' if by_id else 'row'} was scored in both {old} and {new}")
    pairs.sort(key=lambda pair: ([1, -1, 0].index(pair.move), -abs(pair.shift)))
    worse, better = ([pair.name for pair in pairs if pair.move == move] for move in (1, -1))
    return Comparison(
        sum(bool(pair.old["spans"]) for pair in pairs) / len(pairs),
        sum(bool(pair.new["spans"]) for pair in pairs) / len(pairs),
        (len(worse) - len(better)) / len(pairs),
        _paired_interval(len(worse), len(better), len(pairs)),
        worse,
        better,
        len(pairs),
        "id" if by_id else "row",
        {side: len(results) - len(matched) for side, results in runs.items()},
        {side: sum("error" in result for result in results) for side, results in runs.items()},
        {side: sum(bool(result.get("empty")) for result in results) for side, results in runs.items()},
    ), pairs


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
    """Agresti and Min's (2005): half a row more in each of the four cells keeps it honest on few rows."""
    net, rows = worse - better, rows + 2
    margin = Z * math.sqrt(worse + better + 1 - net**2 / rows)
    return max(-1.0, (net - margin) / rows), min(1.0, (net + margin) / rows)


def _keyed(path: Source, results: Sequence[Result], by_id: bool) -> dict[Hashable, Result]:
    found: dict[Hashable, Result] = {}
    for result in results:
        key = _spelt(result["id"]) if by_id and "id" in result else result["row"]
        if (first := found.setdefault(key, result)) is not result:
            what = (
                f"the id {key!r} in rows {first['row']} and {result['row']}" if by_id else f"row {key} twice"
            )
            raise ValueError(f"{path} has {what}, so its rows can't be paired")
    expected = read_run(path).get("input", {}).get("rows")
    if expected and len(results) < expected:
        raise ValueError(
            f"{path} has {len(results):,} of its {expected:,} rows; finish it with score --resume"
        )
    return found


def _spelt(id_: object) -> str:
    """7, "7" and 7.0 are one id, as a CSV file or pandas may have saved it."""
    return str(int(id_) if isinstance(id_, float) and id_.is_integer() else id_)


def _check_alike(old: Source, new: Source) -> None:
    runs = read_run(old), read_run(new)
    first, second = (run.get("settings", {}) for run in runs)
    if not (first and second):
        cause = (
            f"{new if first else old} has no .meta.json, so the runs' models and thresholds were not compared"
        )
        return checks.warn(UserWarning(cause))
    changed = [name for name in first | second if first.get(name) != second.get(name)]
    if decisive := [name for name in changed if name in _DECISIVE]:
        shown = [
            run["settings"] | {"model": f"{run.get('model')} [{str(run['settings'].get('model'))[:12]}]"}
            for run in runs
        ]
        causes = ", ".join(f"{name} ({shown[0].get(name)} against {shown[1].get(name)})" for name in decisive)
        raise ValueError(f"cannot compare {old} with {new}: they differ in {causes}; score both alike")
    if others := [name for name in changed if name not in _HARMLESS]:
        checks.warn(UserWarning(f"the runs differ in {', '.join(others)}, which can move the rate by itself"))
    return None
