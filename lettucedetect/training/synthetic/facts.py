"""One-sentence facts, told in one wording or as a record, and answered in another."""

import json
import random
import re
from typing import Any

from lettucedetect.training.synthetic.writing import Draft, capitalised, choose, marked, phrases, write

_SPELLED = ["two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"]


def draft(rng: random.Random) -> Draft:
    told = [_fact(fact, rng) for fact in rng.sample(phrases("facts")["fact"], rng.choice([1, 1, 1, 2]))]
    answered = told[: rng.randint(1, len(told))]
    question = answered[0].question if len(answered) == 1 and rng.random() < 0.6 else None
    evidence = " ".join(fact.evidence for fact in rng.sample(told, len(told)))
    return Draft(evidence, " ".join(fact.answer for fact in answered), question)


def value(kind: str, rng: random.Random) -> str:
    """A random value of one of the kinds in facts.toml, or a number from a range such as ``2-12``."""
    if bounds := re.fullmatch(r"(\d+)-(\d+)", kind):
        return str(rng.randint(int(bounds[1]), int(bounds[2])))
    pattern = write(phrases("facts")["kinds"][kind], rng)
    return re.sub(r"<(.+?)>", lambda inner: value(inner[1], rng), pattern)


def another_number(number: str, rng: random.Random) -> str:
    """A different number of the same look."""
    while True:
        if number.isdecimal() and len(number) < 9 and rng.random() < 0.5:
            other = str(abs(int(number) + rng.choice([-1, 1]) * rng.randint(1, min(30, int(number) + 2))))
        else:
            at = rng.choice([at for at, digit in enumerate(number) if digit.isdigit()][:3])
            other = number[:at] + rng.choice("123456789") + number[at + 1 :]
        if other != number:
            return other


def _fact(fact: dict[str, Any], rng: random.Random) -> Draft:
    values = {slot: value(kind, rng) for slot, kind in fact["slots"].items()}
    question, *wordings = fact["text"]
    answer = choose(wordings, rng)
    if rng.random() < 0.15:
        known = {slot: text for slot, text in values.items() if rng.random() < 0.85}
        record = {slot: int(text) if text.isdigit() else text for slot, text in known.items()}
        evidence = json.dumps(dict.fromkeys(values) | record)
    else:
        wording = choose(wordings[:2], rng)  # The first two wordings tell all of the fact.
        known, evidence = values, wording.substitute(_styled(values, rng))

    said = {slot: marked(text, slot not in known) for slot, text in _styled(values, rng).items()}
    if rng.random() < 0.45:
        slot = rng.choice(answer.get_identifiers())
        old = values[slot]
        is_near = old[0].isdigit() and rng.random() < 0.6
        new = another_number(old, rng) if is_near else value(fact["slots"][slot], rng)
        if new not in values.values():
            said[slot] = marked(_styled({slot: new}, rng)[slot])
    asked = choose(question, rng)
    return Draft(
        capitalised(evidence),
        capitalised(answer.substitute(said)),
        asked.substitute(values) if known.keys() >= set(asked.get_identifiers()) else None,
    )


def _styled(values: dict[str, str], rng: random.Random) -> dict[str, str]:
    """Spell out some small numbers, and drop some thousands separators."""

    def style(text: str) -> str:
        if text.isdigit() and 2 <= int(text) <= 12 and rng.random() < 0.3:
            return _SPELLED[int(text) - 2]
        return text.replace(",", "") if text[0].isdigit() and rng.random() < 0.15 else text

    return {slot: style(text) for slot, text in values.items()}
