"""Turn written scenes into labelled rows. scenes/README.md describes the format."""

import random
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Row = dict[str, Any]

_SLOT = re.compile(r"⟦([^⟦⟧|]*)\|([^⟦⟧|]*)⟧")
_TWIN = re.compile(r"⟪([^⟪⟫|]*)\|([^⟪⟫|]*)⟫")
# A number that stands alone, so no citation or id. The groups are its form: currency, separator and percent.
_VALUE = re.compile(r"(?<![^\s*(])([$€£]?)\d+(?:([.:])\d+|,\d{3})*(%?)(?=[*)]*[.,;:!?]?(?:\s|\\n|$))")
_SWAPPED = 0.7  # The share of answers with a copied number in which one becomes a slot.


def read_scenes(path: Path) -> dict[str, str]:
    """Each scene's text, by its name."""
    scenes = re.split(r"(?m)^===.*\n", path.read_text(encoding="utf-8"))[1:]
    return {f"{path.stem}-{number}": scene for number, scene in enumerate(scenes)}


def worlds_of(scene: str) -> list[list[str]]:
    """The lines of a scene, or of both of its worlds if it has twin slots."""
    worlds = []
    for true, false in [(1, 2), (2, 1)] if "⟪" in scene else [(1, 2)]:
        in_answer, elsewhere = rf"⟦\{true}|\{false}⟧", rf"\{true}"
        lines = filter(str.strip, scene.split("\n"))
        worlds.append([_TWIN.sub(in_answer if line.startswith("A:") else elsewhere, line) for line in lines])
    return worlds


def with_swaps(world: list[str], rng: random.Random) -> list[str]:
    """Make slots of numbers that answers copy. The mistake is another number of that form in the passages."""
    passages = " ".join(line for line in world if line.startswith("P:"))
    forms = {value[0]: value.groups() for value in _VALUE.finditer(passages)}
    return [_with_swap(line, forms, rng) if line.startswith("A:") else line for line in world]


def _with_swap(answer: str, forms: dict[str, tuple[str, ...]], rng: random.Random) -> str:
    outside_slots = _SLOT.sub(lambda slot: "_" * len(slot[0]), answer)
    swaps = [
        (value, other)
        for value in _VALUE.finditer(outside_slots)
        for other, form in forms.items()
        if form == forms.get(value[0]) and other not in answer and abs(len(other) - len(value[0])) < 2
    ]
    if not swaps or rng.random() > _SWAPPED:
        return answer
    value, other = rng.choice(swaps)
    return f"{answer[: value.start()]}⟦{value[0]}|{other}⟧{answer[value.end() :]}"


def rows_of(world: list[str], rng: random.Random) -> Iterator[Row]:
    """Two or three versions of each answer, which between them show both sides of every slot."""
    passages, turns = [], []
    for line in world:
        tag, text = line[:2], line[2:].strip()
        if tag != "P:" or not text.startswith(("{", "[")):
            text = text.replace("\\n", "\n")
        if tag == "P:":
            passages.append(text)
        elif tag in ("U:", "Q:"):
            turns.append(text)
        else:
            for wrong in _choices(len(_SLOT.findall(text)), rng):
                yield {"context": list(passages), "question": "\n".join(turns), **_written(text, wrong)}
            turns = []


def _choices(slots: int, rng: random.Random) -> list[tuple[bool, ...]]:
    """Which slots are wrong in each version. One slot says nothing about another."""
    first = tuple(rng.random() < 0.5 for _ in range(slots))
    versions = [first, tuple(not is_wrong for is_wrong in first)]
    if slots > 2 and rng.random() < 0.6:  # It would seldom be wholly right by chance.
        versions.append((False,) * slots)
    return list(dict.fromkeys(versions))


def _written(answer: str, wrong: tuple[bool, ...]) -> Row:
    parts = _SLOT.split(answer)
    text, labels = parts[0], []
    for right, mistake, after, is_wrong in zip(parts[1::3], parts[2::3], parts[3::3], wrong, strict=True):
        if is_wrong and mistake.strip():
            indent = len(mistake) - len(mistake.lstrip())
            labels.append({"start": len(text) + indent, "end": len(text) + len(mistake.rstrip())})
        text += (mistake if is_wrong else right) + after
    return {"answer": text, "labels": labels}
