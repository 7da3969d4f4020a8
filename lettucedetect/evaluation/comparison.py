"""Say whether a new run is worse than an old one: in its answers, or with labels, in its detector."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from statistics import fmean
from typing import Any, NamedTuple

from lettucedetect import checks
from lettucedetect.evaluation import shifts
from lettucedetect.evaluation.gain import gain_of
from lettucedetect.evaluation.labels import Evaluation
from lettucedetect.evaluation.pairing import Pairing, Run
from lettucedetect.files.gold import Gold
from lettucedetect.files.labelling import LabelFile
from lettucedetect.outcomes import best_confidence
from lettucedetect.schema import Result
from lettucedetect.wording import option

# With any of these changed, a different rate would say nothing about the answers.
_DECISIVE = ("detector", "model", "threshold", "min_confidence", "detector_min_confidence")
_HARMLESS = ("sentences", "max_chars", "taxonomy")
_ORDER_OF_MOVES = (1, -1, 0)


class Pair(NamedTuple):
    """One answer's results in the two runs. Its ``name`` is its id, or else its row number in the new one."""

    name: object
    old: Result
    new: Result
    gold: Gold | None = None

    @property
    def move(self) -> int:
        """It is 1 if the pair got worse, -1 if it got better, and otherwise 0.

        Worse is to become flagged, or for an answer that is labelled as hallucinated, to stop being so.
        """
        rise = bool(self.new["spans"]) - bool(self.old["spans"])
        return -rise if self.gold is not None and self.gold.spans else rise

    @property
    def scores(self) -> tuple[float, float]:
        """The old and the new score."""
        return _score_of(self.old), _score_of(self.new)

    @property
    def shift(self) -> float:
        """How much the answer's score rose."""
        return _score_of(self.new) - _score_of(self.old)


def _score_of(result: Result) -> float:
    return result["score"] if "score" in result else best_confidence(result["spans"])


@dataclass(frozen=True)
class Comparison:
    """Two runs, over the ``paired`` rows that both scored.

    Attributes:
        old_rate: The share of the paired answers that is flagged, as is ``new_rate``.
        interval: The 95% interval of ``change``, which is that of the share of flagged answers.
        worse: The ids, or else the row numbers, of the answers that became flagged, by their change in
            score. With labels, those that the old run judged rightly and the new one does not.
        better: The reverse.
        paired_by: "id", "question" or "row".
        unpaired: With ``failed`` and ``empty``, it counts the other rows, for ``"old"`` and ``"new"``.
        old_score: The mean score, as is ``new_score``.
        score_p_value: The chance that the scores would rise so much if nothing had changed.
        verdict: "worse", "better" or "no clear change", and with labels also "too few rows".
        accuracy: With labels, each figure in both runs, with the paired interval of its change.
        warnings: What the comparison warned of.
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
    old_score: float
    new_score: float
    score_p_value: float
    verdict: str
    accuracy: dict[str, Any] | None = None
    warnings: list[str] = field(default_factory=list)

    @property
    def is_worse(self) -> bool:
        """Whether the new run is worse by more than chance explains."""
        return self.verdict == "worse"

    def to_dict(self) -> dict[str, Any]:
        """The figures, as `lettucedetect compare --json` prints them."""
        return asdict(self)


def compare(old: Run, new: Run, pairing: Pairing, labels: LabelFile | None) -> tuple[Comparison, list[Pair]]:
    """The figures, and the scored pairs: the worse, the better and the rest, each by its change in score."""
    pairs = []
    for old_result, new_result in pairing.matches:
        if _is_scored(old_result) and _is_scored(new_result):
            name = new_result.get("id", new_result["row"]) if pairing.by == "id" else new_result["row"]
            pairs.append(Pair(name, old_result, new_result))
    if not pairs:
        raise ValueError(f"no {pairing.by} was scored in both {old.path} and {new.path}")
    accuracy: dict[str, Any] | None = None
    if labels is not None:
        _check_same_answers(old, new, pairs)
        pairs, left_out = _with_labels(pairs, old, new, labels)
        accuracy = _accuracy(pairs) | left_out

    pairs.sort(key=lambda pair: (_ORDER_OF_MOVES.index(pair.move), -abs(pair.shift)))
    rises = Counter(bool(pair.new["spans"]) - bool(pair.old["spans"]) for pair in pairs)
    interval = shifts.paired_interval(rises[1], rises[-1], len(pairs))
    old_scores, new_scores = zip(*(pair.scores for pair in pairs), strict=True)
    runs = {"old": old.results, "new": new.results}
    comparison = Comparison(
        old_rate=fmean(bool(pair.old["spans"]) for pair in pairs),
        new_rate=fmean(bool(pair.new["spans"]) for pair in pairs),
        change=(rises[1] - rises[-1]) / len(pairs),
        interval=interval,
        worse=[pair.name for pair in pairs if pair.move == 1],
        better=[pair.name for pair in pairs if pair.move == -1],
        paired=len(pairs),
        paired_by=pairing.by,
        unpaired={side: len(results) - len(pairing.matches) for side, results in runs.items()},
        failed={side: sum("error" in result for result in results) for side, results in runs.items()},
        empty={side: sum(bool(result.get("empty")) for result in results) for side, results in runs.items()},
        old_score=fmean(old_scores),
        new_score=fmean(new_scores),
        score_p_value=shifts.p_value_of_rise(old_scores, new_scores),
        verdict=accuracy["verdict"] if accuracy else shifts.verdict_on(interval, old_scores, new_scores),
        accuracy=accuracy,
    )
    return comparison, pairs


def _is_scored(result: Result) -> bool:
    return "error" not in result and not result.get("empty")


def _check_same_answers(old: Run, new: Run, pairs: Sequence[Pair]) -> None:
    """A label is about one answer, so both runs must have scored that one."""
    if old.digest and old.digest == new.digest:
        return
    problem = f"labels compare two detectors on the same answers, but {old.path} and {new.path}"
    for pair in pairs:
        identity = new.identity(pair.new)
        if not old.identity(pair.old).could_be(identity):
            raise ValueError(f"{problem} have different ones in {identity.name}")
    if old.items and new.items:
        return
    if old.digest and new.digest:
        raise ValueError(f"{problem} were made from different rows")
    checks.warn(UserWarning(f"{problem} can't be checked for that"))


def _with_labels(
    pairs: Sequence[Pair], old: Run, new: Run, labels: LabelFile
) -> tuple[list[Pair], dict[str, int]]:
    """The pairs that have usable labels, and the counts of the others."""
    uses_old = bool(old.items) and not new.items  # Both have the same answers, but one input may be gone.
    run = old if uses_old else new
    matched = labels.match(map(run.identity, run.results), str(run.path), run.digest)
    by_row = {result["row"]: label for result, label in zip(run.results, matched, strict=True)}
    labelled, causes, unlabelled = [], [], 0
    for pair in pairs:
        row = pair.old["row"] if uses_old else pair.new["row"]
        label = by_row[row]
        if isinstance(label, Gold):
            labelled.append(pair._replace(gold=label))
        elif label is None:
            unlabelled += 1
        else:
            causes.append(f"row {row}: {label}")
    if causes:
        checks.warn(UserWarning(f"{len(causes):,} of the labels can't be used, such as that of {causes[0]}"))
    if not labelled:
        raise ValueError(f"{labels.name} has no usable label for any answer that both runs scored")
    return labelled, {"unlabelled": unlabelled, "errors": len(causes)}


def _accuracy(pairs: Sequence[Pair]) -> dict[str, Any]:
    old, new = Evaluation(), Evaluation()
    for pair in pairs:
        if pair.gold is not None:
            old.count(pair.gold, pair.old["spans"], _score_of(pair.old))
            new.count(pair.gold, pair.new["spans"], _score_of(pair.new))
    return gain_of(old, new)


def check_alike(old: Run, new: Run) -> None:
    """Refuse runs whose rates can't be compared, and warn of lesser differences."""
    before, after = old.saved.get("settings", {}), new.saved.get("settings", {})
    if not before or not after:
        cause = f"{new.path if before else old.path} has no .meta.json"
        checks.warn(UserWarning(f"{cause}, so the runs' models and thresholds were not compared"))
        return
    changed = [name for name in before | after if before.get(name) != after.get(name)]
    if decisive := [name for name in changed if name in _DECISIVE]:
        causes = ", ".join(f"{name} ({_shown(old, name)} against {_shown(new, name)})" for name in decisive)
        raise ValueError(
            f"cannot compare {old.path} with {new.path}: they differ in {causes}; score both alike, "
            f"or compare the detectors on labelled answers with {option('labels=...')}"
        )
    if others := [name for name in changed if name not in _HARMLESS]:
        checks.warn(UserWarning(f"the runs differ in {', '.join(others)}, which can move the rate by itself"))


def _shown(run: Run, setting: str) -> str:
    """A setting for a message. The model's is a digest, so its name is put first."""
    value = str(run.saved["settings"].get(setting))
    return f"{run.saved.get('model')} [{value[:12]}]" if setting == "model" else value
