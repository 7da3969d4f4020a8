"""Counts and the hallucination rate of a job."""

import math
from dataclasses import dataclass, field

from lettucedetect.schema import Result

Z = 1.959964  # A normal distribution has 95% of its mass within this many standard deviations.
FEW = 30  # With fewer rows than this behind a figure, resampling alone gives too narrow an interval.


@dataclass
class Summary:
    """What a job found. Errors and empty answers are counted apart, and are no part of the rate.

    Attributes:
        scored: The answers that were scored.
        flagged: Those of them that have a span.
        errors: The rows that failed.
        groups: A summary for each value of ``group_by``.
        empty: The empty answers.
    """

    scored: int = 0
    flagged: int = 0
    errors: int = 0
    groups: dict[str, "Summary"] = field(default_factory=dict)
    empty: int = 0

    def add(self, result: Result, group: str | None = None) -> None:
        """Count one row's result, in its ``group`` too if it has one."""
        if "error" in result:
            self.errors += 1
        elif result.get("empty"):
            self.empty += 1
        else:
            self.scored += 1
            self.flagged += bool(result["spans"])
        if group is not None:
            self.groups.setdefault(group, Summary()).add(result)

    @property
    def rate(self) -> float | None:
        """The share of scored answers that have a span; None if none was scored."""
        return self.flagged / self.scored if self.scored else None

    @property
    def interval(self) -> tuple[float, float] | None:
        """The rate's 95% Wilson interval."""
        return wilson(self.flagged / self.scored, self.scored) if self.scored else None

    def __str__(self) -> str:
        others = ""
        if self.errors:
            others += "; 1 error" if self.errors == 1 else f"; {self.errors:,} errors"
        if self.empty:
            others += f"; {self.empty:,} empty"
        if self.interval is None:
            return f"no answer was scored{others}"
        low, high = self.interval
        counts = f"{self.flagged:,} of {self.scored:,} answers"
        return f"{self.rate:.1%} ({counts}, 95% interval {low:.1%} to {high:.1%}){others}"


def wilson(share: float, count: int) -> tuple[float, float]:
    """The 95% interval of a share that was seen among ``count`` rows."""
    centre = share * count + Z**2 / 2
    total = count + Z**2
    margin = Z * math.sqrt(count * share * (1 - share) + Z**2 / 4)
    return max(0.0, (centre - margin) / total), min(1.0, (centre + margin) / total)
