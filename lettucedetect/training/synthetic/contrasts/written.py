"""Contrasts from the patterns of claims.toml."""

import random
import re
from collections.abc import Iterable
from string import Template

from lettucedetect.training.synthetic import facts
from lettucedetect.training.synthetic.contrasts import amounts, lexicon
from lettucedetect.training.synthetic.contrasts.notation import FORK, OPEN, Contrast, fork
from lettucedetect.training.synthetic.writing import choose, phrases, write

_BRACES = re.compile(r"\{([^{}]*?)([/~])([^{}]*)\}")
_LITERALS = {"((": "{", "))": "}", "¦": "|", "\\n": "\n"}


def claim(rng: random.Random) -> Contrast:
    return _fill(phrases("contrasts/claims")["claims"], {}, rng)


def action(rng: random.Random) -> Contrast:
    """One that is negated, hedged or turned into its opposite."""
    meaning = rng.choice(lexicon.meanings("verbs"))
    patterns = "opposed_actions" if meaning.opposites and rng.random() < 0.5 else "actions"
    slots = {"a": _several(meaning.subjects, 1, rng)[0], "b": _several(meaning.objects, 1, rng)[0]}
    return _fill(phrases("contrasts/claims")[patterns], slots | _verbs(meaning, rng), rng)


def roles(rng: random.Random) -> Contrast:
    meaning = rng.choice(lexicon.meanings("mutual"))
    slots = dict(zip("ab", _several(meaning.subjects, 2, rng), strict=True))
    return _fill(phrases("contrasts/claims")["mutual_actions"], slots | _verbs(meaning, rng), rng)


def quality(rng: random.Random) -> Contrast:
    table, patterns = ("comparatives", "comparisons") if rng.random() < 0.25 else ("adjectives", "qualities")
    subjects, *senses, _ = rng.choice(lexicon.meanings(table))
    slots = dict(zip("ab", _several(subjects, 2, rng), strict=True))
    slots |= zip(("adj", "opp"), map(_any_of, rng.sample(senses, 2)), strict=True)
    return _fill(phrases("contrasts/claims")[patterns], slots, rng)


def amount(rng: random.Random) -> Contrast:
    table = phrases("contrasts/claims")["amounts"]
    kind = rng.choices(list(table), [patterns.count("\n") for patterns in table.values()])[0]
    slots = {name: _any_of(spellings) for name, spellings in amounts.slots(kind, rng).items()}
    return _fill(table[kind], slots, rng)


def conversion(rng: random.Random) -> Contrast:
    """As short as can be: each table of equal values takes many pairs to learn."""
    table = phrases("contrasts/claims")["conversions"]
    kind = rng.choices(list(table), [len(frames) for frames in table.values()])[0]
    frame, (x, y) = write(table[kind], rng, x="$x"), amounts.converted(kind, rng)
    line = " => ".join(frame.replace("$x", f"{{$x{at}/$y{at}}}") + "." for at in range(2))
    return _fill(line, {"x0": x[0], "x1": x[1], "y0": y[0], "y1": y[1]}, rng)


def converse(rng: random.Random) -> Contrast:
    """A relation, told from its other end."""
    subjects, forth, back = lexicon.split(rng.choice(lexicon.lines("converses")), " | ")
    slots = dict(zip("ab", _several(subjects, 2, rng), strict=True))
    ways = [f"{{$a/$b}} {forth} {{$b/$a}}.", f"{{$b/$a}} {back} {{$a/$b}}."]
    if forth != back and rng.random() < 0.3:
        ways = [f"$a {{{forth}/{back}}} $b.", f"$b {{{back}/{forth}}} $a."]
    elif forth == back:  # It holds both ways, so only a third party makes it wrong.
        slots = dict(zip("abc", _several(subjects, 3, rng), strict=True))
        ways = [f"$a {forth} {{$b/$c}}.", f"{{$b/$c}} {back} $a."]
    return _fill(" == ".join(ways), slots, rng)


def _fill(patterns: str, slots: dict[str, str], rng: random.Random) -> Contrast:
    line = _BRACES.sub(lambda m: fork(m[1], m[3], m[2] == "~"), rng.choice(patterns.strip().splitlines()))
    question, _, line = line.rpartition(" :: ")
    line, *replies = line.split(" ?> ")
    line, *implied = line.split(" => ")
    wordings = line.split(" == ")
    evidence = wordings.pop(rng.randrange(len(wordings)))
    is_reply = bool(replies) and rng.random() < 0.3
    answer = evidence if wordings and rng.random() < 0.15 else rng.choice(wordings + implied)
    answer = rng.choice(replies) if is_reply else answer

    # Of two points, one is the contrast, and the other is settled alike on both sides.
    point, side = rng.choice([found[1] for found in FORK.finditer(answer)]), rng.choice([2, 4])
    texts = [
        FORK.sub(lambda found: found[0] if found[1] == point else found[side], text)
        for text in (evidence, answer, question if is_reply or rng.random() < 0.3 else "")
    ]
    slots = _free_slots(Template(" ".join(texts)).get_identifiers(), rng) | slots
    texts = [choose(Template(text).substitute(slots), rng).template for text in texts]
    for spelt, meant in _LITERALS.items():
        texts = [text.replace(spelt, meant) for text in texts]
    return Contrast(
        texts[0].replace(f"{OPEN}2:", OPEN), texts[1].replace(f"{OPEN}2:", OPEN), texts[2] or None
    )


def _free_slots(names: Iterable[str], rng: random.Random) -> dict[str, str]:
    """``$city``, ``$city2`` and ``$city3`` are three different cities."""
    known, slots = phrases("contrasts/words")["kinds"] | phrases("facts")["kinds"], dict[str, str]()
    for kind in dict.fromkeys(re.sub(r"\d?(_words)?$", "", name) for name in names):
        values = _several(f"${kind}", 3, rng) if kind in known else []
        for number, value in zip(("", "2", "3"), values, strict=False):
            slots |= {kind + number: value, f"{kind}{number}_words": value.replace("_", " ")}
    return slots


def _several(kind: str, count: int, rng: random.Random) -> list[str]:
    """Different values of a ``$kind``, or of a list with semicolons."""
    if not kind.startswith("$"):
        return rng.sample(lexicon.split(kind, ";"), count)
    patterns, found = phrases("contrasts/words")["kinds"].get(kind[1:], f"<{kind[1:]}>"), list[str]()
    while len(found) < count:
        value = re.sub("<(.+?)>", lambda inner: facts.value(inner[1], rng), write(patterns, rng))
        if not any(value in other or other in value for other in found):
            found.append(value)
    return found


def _verbs(meaning: lexicon.Meaning, rng: random.Random) -> dict[str, str]:
    senses = [meaning.words, meaning.opposites] if meaning.opposites else [meaning.words]
    return {
        letter + ending: _any_of(lexicon.forms(verb)[ending] for verb in verbs)
        for letter, verbs in zip("vo", rng.sample(senses, len(senses)), strict=False)
        for ending in ("", "s", "ed", "en")
    }


def _any_of(words: Iterable[str]) -> str:
    return f"[{'|'.join(words)}]"
