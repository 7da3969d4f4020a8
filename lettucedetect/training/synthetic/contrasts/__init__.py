"""Twin pairs that differ in one point, so that only comparing answer and evidence tells the label."""

import random
import re
from collections.abc import Callable

from lettucedetect.training.synthetic.contrasts import edits, written
from lettucedetect.training.synthetic.contrasts.notation import Contrast
from lettucedetect.training.synthetic.prose import Corpus
from lettucedetect.training.synthetic.writing import Draft, marked, phrases, write

_WRITTEN: dict[Callable[[random.Random], Contrast], int] = {
    written.claim: 32,
    written.action: 11,
    written.roles: 6,
    written.converse: 8,
    written.quality: 9,
    written.amount: 8,
}
_TRIES = 40


def from_patterns(rng: random.Random) -> list[Draft]:
    """A built-in claim, at times beside another that is right, wrong or not taken up."""
    first, other = (make(rng) for make in rng.choices(list(_WRITTEN), list(_WRITTEN.values()), k=2))
    twins, roll = list(first.twins(rng)), rng.random()
    right, wrong = other.twins(rng)
    if first.question and roll < 0.06:  # The evidence is about something else, and one answer says so.
        declined = write(phrases("contrasts/claims")["frames"]["declined"], rng)
        answers = declined, marked(twins[0].answer)
        return [Draft(right.evidence, answer, twins[0].question) for answer in answers]
    if roll < 0.33 and not _names(first) & _names(other):
        beside = wrong if rng.random() < 0.1 else right
        is_said = not other.question and not first.question and rng.random() < 0.6
        said = beside.answer if is_said else ""
        orders = rng.choice([1, -1]), rng.choice([1, -1])
        twins = [
            Draft(
                " ".join([twin.evidence, beside.evidence][:: orders[0]]),
                " ".join([twin.answer, said][:: orders[1]]).strip(),
                twin.question,
            )
            for twin in twins
        ]
    return _dressed(twins, rng)


def converted(rng: random.Random) -> list[Draft]:
    return list(written.conversion(rng).twins(rng))


def from_corpus(corpus: Corpus, rng: random.Random) -> list[Draft]:
    """One of the user's sentences with an edit, or a built-in claim if few of them can take one."""
    for _ in range(_TRIES):
        if (found := corpus.grounded()) and (contrast := edits.edited(*found, rng)):
            return _dressed(list(contrast.twins(rng)), rng)
    return from_patterns(rng)


def _names(contrast: Contrast) -> set[str]:
    """Two claims about one thing could contradict each other."""
    return set(re.findall(r"(?i)(?<=the )\w+|\w{6,}", contrast.evidence))


def _dressed(twins: list[Draft], rng: random.Random) -> list[Draft]:
    """Markup and polite words change nothing."""
    frames, roll = phrases("contrasts/claims")["frames"], rng.random()
    # Both are drawn even if they go unused, so that a stopped run makes the same pairs again.
    opening = write(frames["before"], rng)
    closing = " [1]" if roll > 0.985 else write(frames["after"], rng)
    before = opening if roll < 0.1 else ""
    after = closing if roll > 0.94 else ""
    stressed, stars = (
        rng.choice(re.findall(r"\w{3,}", twins[0].answer) or [""]),
        rng.choice(["**", "**", "*", "`"]),
    )

    def dress(answer: str) -> str:
        if stressed and 0.1 < roll < 0.17:
            answer = re.sub(
                rf"\x02?\b{stressed}\b\x03?", lambda word: stars + word[0] + stars, answer, count=1
            )
        if before.endswith((", ", "that ")):
            answer = re.sub(r"^(The|A|An|It|You|There|In|On)\b", lambda word: word[0].lower(), answer)
        return before + answer + after

    return [twin._replace(answer=dress(twin.answer)) for twin in twins]
