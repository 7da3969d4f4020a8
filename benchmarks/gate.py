"""How often `compare --fail-if-worse` fires, by a seeded simulation that needs no model.

    python benchmarks/gate.py [--trials N] [--label-trials N]

An answer's log odds are normal, half of their variance is due to the question, and a mistake raises them
by as much as gives the detector's AUROC. The detector flags a tenth of the right answers.
"""

import argparse
import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lettucedetect.evaluation import shifts
from lettucedetect.evaluation.gain import gain_of
from lettucedetect.evaluation.labels import Evaluation

AUROCS = (0.7, 0.8, 0.9)
SPREAD = 2.0  # The standard deviation of the log odds.
CUT = NormalDist().inv_cdf(0.9)

Scores = NDArray[np.float64]


class Night(NamedTuple):
    """What happened to the answers. Unless ``is_reworded``, the others are the same text as before."""

    answers: int
    turned_wrong: int
    turned_right: int = 0
    is_reworded: bool = True

    def __str__(self) -> str:
        others = "reworded" if self.is_reworded else "unchanged"
        changes = f"{self.turned_wrong} turn wrong and {self.turned_right} right"
        return f"Of {self.answers:,}, {changes}; the others are {others}"


NIGHTS = [
    Night(40, 10, is_reworded=False),
    Night(40, 10),
    Night(200, 20),
    Night(10, 0),
    Night(40, 0),
    Night(40, 5, 5, is_reworded=False),
    Night(200, 0),
    Night(1000, 0),
]


def scores_of(noise: Scores, is_wrong: NDArray[np.bool_], auroc: float) -> Scores:
    """Scores from noise of variance 1. Above 0.5 is flagged."""
    lift = math.sqrt(2) * NormalDist().inv_cdf(auroc)
    return 1 / (1 + np.exp(-SPREAD * (noise + np.where(is_wrong, lift, 0) - CUT)))


def related_noise(size: int, rng: np.random.Generator) -> tuple[Scores, Scores]:
    shared, first, second = rng.normal(0, math.sqrt(0.5), (3, size))
    return shared + first, shared + second


def fires(night: Night, auroc: float, rng: np.random.Generator) -> tuple[bool, bool]:
    """Whether the flags alone say "worse", and whether the gate does."""
    old_noise, new_noise = related_noise(night.answers, rng)
    rows = np.arange(night.answers)
    was_wrong, is_wrong = rows >= night.answers - night.turned_right, rows < night.turned_wrong
    old, new = scores_of(old_noise, was_wrong, auroc), scores_of(new_noise, is_wrong, auroc)
    if not night.is_reworded:
        new = np.where(was_wrong == is_wrong, old, new)
    rises = (new > 0.5).astype(int) - (old > 0.5)
    interval = shifts.paired_interval(int((rises > 0).sum()), int((rises < 0).sum()), night.answers)
    return interval[0] > 0, shifts.verdict_on(interval, old.tolist(), new.tolist()) == "worse"


def fires_with_labels(new_auroc: float, rng: np.random.Generator) -> bool:
    """Whether a detector is called worse than one of AUROC 0.9, on 30 wrong answers and 70 right ones."""
    is_wrong, evaluations = np.arange(100) < 30, []
    for noise, auroc in zip(related_noise(100, rng), (0.9, new_auroc), strict=True):
        rows = zip(is_wrong, scores_of(noise, is_wrong, auroc), strict=True)
        evaluations.append(Evaluation([(gold, score > 0.5, score, 0, 0, 0) for gold, score in rows]))
    return gain_of(*evaluations)["verdict"] == "worse"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    parser.add_argument("--label-trials", type=int, default=0, help="trials of the gate with --labels")
    options = parser.parse_args()
    rng = np.random.default_rng(0)
    print("The gate, and in brackets the flags alone\n")
    print("| Answers | " + " | ".join(f"AUROC {auroc}" for auroc in AUROCS) + " |\n|---|---|---|---|")
    for night in NIGHTS:
        shares = [np.mean([fires(night, auroc, rng) for _ in range(options.trials)], 0) for auroc in AUROCS]
        print(f"| {night} | " + " | ".join(f"{gate:.1%} ({flags:.1%})" for flags, gate in shares) + " |")
    for auroc in (0.9, 0.75) if options.label_trials else ():
        share = np.mean([fires_with_labels(auroc, rng) for _ in range(options.label_trials)])
        print(f"With labels, from AUROC 0.9 to {auroc}: {share:.1%}")


if __name__ == "__main__":
    main()
