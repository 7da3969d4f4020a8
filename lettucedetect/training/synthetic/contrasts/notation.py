"""A claim with two readings, from which come pairs that only a comparison can tell apart."""

import random
import re
from typing import NamedTuple

from lettucedetect.training.synthetic.writing import Draft, capitalised, marked

# Private-use characters, so that users' text can stand between them.
OPEN, OR, OR_MORE, CLOSE = "\ue000", "\ue001", "\ue002", "\ue003"
FORK = re.compile(f"{OPEN}(2:)?(.*?)([{OR}{OR_MORE}])(.*?){CLOSE}", re.DOTALL)

_ARTICLE = re.compile(r"\b([Aa])(?= \x02?[aeio])")
_START = re.compile(r"(^|(?<!\b[A-Z][a-z])(?<![ap]\.m)[.!?] |\n\d\. |\n- )(\x02?[a-z])")


def fork(first: str, second: str, one_way: bool = False) -> str:
    return f"{OPEN}{first}{OR_MORE if one_way else OR}{second}{CLOSE}"


class Contrast(NamedTuple):
    """Evidence and an answer with `fork`s in them. The answer is right where both take the same side."""

    evidence: str
    answer: str
    question: str | None = None
    is_written: bool = True  # From our patterns, whose capitals and articles are still to be set.

    def twins(self, rng: random.Random) -> tuple[Draft, Draft]:
        """A right pair and a wrong one, which share either their evidence or their answer."""
        side = 0 if OR_MORE in self.answer else rng.randrange(2)
        right = rng.randrange(2) if OPEN in self.evidence else 0
        if OPEN not in self.evidence:
            side = 0
        return self._read(right, right), self._read(side, 1 - side)

    def _read(self, evidence: int, answer: int) -> Draft:
        def said(found: re.Match[str]) -> str:
            text = found[2 + 2 * answer]
            core = text.strip(" ,")
            return text.replace(core, marked(core, evidence != answer), 1)

        texts = FORK.sub(lambda found: found[2 + 2 * evidence], self.evidence), FORK.sub(said, self.answer)
        if not self.is_written:
            return Draft(*texts, self.question)
        first, second = map(_tidied, texts)
        return Draft(first, second, self.question and capitalised(self.question))


def _tidied(text: str) -> str:
    return _START.sub(lambda found: found[1] + found[2].upper(), _ARTICLE.sub(r"\1n", text))
