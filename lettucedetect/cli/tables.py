"""Lay out the figures that evaluate, compare and train print."""

from typing import Any

from lettucedetect.evaluation.summary import FEW

_LEFT_OUT = {"errors": "with errors", "empty": "as empty", "unlabelled": "as unlabelled"}
_SIDE_BY_SIDE = {
    "AUROC": ("example", "auroc"),
    "F1": ("example", "f1"),
    "precision": ("example", "precision"),
    "recall": ("example", "recall"),
    "false-alarm rate": ("example", "false_alarm_rate"),
    "span F1": ("span", "f1"),
}


def with_interval(value: float | None, interval: list[float]) -> str:
    """A figure and its interval, or that it is undefined."""
    return "undefined" if value is None else "{:.3f} ({:.3f}-{:.3f})".format(value, *interval)


def table(title: str, figures: dict[str, Any]) -> str:
    """One detector's figures, for all rows or for one group."""
    names = ("precision", "recall", "f1", "auroc")
    intervals = figures["intervals"]
    lines = [
        f"{title}: {figures['rows']:,} answers{_left_out(figures)}",
        " " * 10 + "".join(f"{name:<22}" for name in names),
    ]
    for level in "example", "span":
        if level == "span" and figures["rows"] and figures[level]["f1"] is None:
            continue  # Nothing is known of the characters, as when only whole answers were judged.
        shown = [name for name in names if name in figures[level]]
        cells = (with_interval(figures[level][name], intervals[level][name]) for name in shown)
        lines.append(f"  {level:<8}" + "".join(f"{cell:<22}" for cell in cells))
    if "false_alarm_rate" in figures["example"]:  # The records of older folders lack it.
        rate = with_interval(figures["example"]["false_alarm_rate"], intervals["example"]["false_alarm_rate"])
        lines.append(f"  false-alarm rate {rate}")
    return "\n".join(line.rstrip() for line in lines)


def side_by_side(title: str, gain: dict[str, Any], old_name: str, new_name: str) -> str:
    """Two detectors' figures on the same rows, and each change with its paired interval."""
    lines = [
        f"{title}: {gain['rows']:,} answers, {gain['hallucinated']:,} of them hallucinated{_left_out(gain)}",
        f"{'':<20}{old_name:<11}{new_name:<11}change (95% interval)",
    ]
    for label, (level, name) in _SIDE_BY_SIDE.items():
        figure = gain[level][name]
        if level == "span" and figure["old"] is None and figure["new"] is None:
            continue
        old, new = ("undefined" if figure[side] is None else f"{figure[side]:.3f}" for side in ("old", "new"))
        change = ""
        if figure["change"] is not None:
            change = "{:+.3f} ({:+.3f} to {:+.3f})".format(figure["change"], *figure["interval"])
        lines.append(f"  {label:<18}{old:<11}{new:<11}{change}".rstrip())
    return "\n".join(lines)


def conclusion(gain: dict[str, Any], old_name: str, new_name: str) -> str:
    """The verdict on two detectors, as a sentence."""
    if gain["verdict"] in ("better", "worse"):
        return f"The {new_name} is {gain['verdict']} than the {old_name}."
    if gain["verdict"] == "no clear change":
        sentence = f"The {new_name} is not clearly better or worse than the {old_name}."
    else:
        right = gain["rows"] - gain["hallucinated"]
        sentence = (
            f"These are too few rows to tell whether the {new_name} is better: {gain['hallucinated']:,} "
            f"hallucinated and {right:,} not, where it takes about {FEW} of each."
        )
    if (gain["example"]["auroc"]["change"] or 0) < 0:
        sentence += " Its AUROC is the lower one here."
    return sentence


def _left_out(figures: dict[str, Any]) -> str:
    counts = [(figures.get(kind), cause) for kind, cause in _LEFT_OUT.items()]
    return "".join(f", and {count:,} left out {cause}" for count, cause in counts if count)
