"""Pairs cut from the user's own passages and answers."""

import random
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from lettucedetect.training.pairs import Judged, Pair, passages_of
from lettucedetect.training.synthetic.facts import another_number
from lettucedetect.training.synthetic.writing import Draft, marked, phrases, unmarked, write

_SENTENCE = re.compile(
    r"\S.*?(?:(?<=[^\W\dA-Z]{2}|.[\d%)\"])(?<!^\d\d)[.!?]\"?(?= )|[。！？]|$)", re.MULTILINE
)
NUMBER = re.compile(r"(?<=[ $(])\d+(?:[,.]\d+)*(?![\w:])")
NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]{2,}\b")
_CITATION = re.compile(r"(?i)\b(?:passages?|steps?|options?)(?:\W+(?:and )?\d+)+")
_LABEL = re.compile(r"^\w+ \d+: ?")

_COVERED = 0.8  # Of a sentence's words that its whole source has, the share that an excerpt must keep.
_GROUNDED = 0.6
_SHORT = 400  # Characters, of a sentence and its evidence together.
_FOREIGN = 0.35  # A sentence with fewer of its words in the evidence is taken as unsupported.


class Sentence(NamedTuple):
    text: str  # Marked, in an answer.
    words: frozenset[str]


class Answer(NamedTuple):
    document: list[Sentence]
    sentences: list[Sentence]


class Corpus:
    """The passages and the labelled answers, as sentences."""

    def __init__(self, pairs: Sequence[Pair], rng: random.Random) -> None:
        self._rng = rng
        texts = ["\n".join(_LABEL.sub("", text) for text in passages) for passages in passages_of(pairs)]
        split = {text: _sentences(text) for text in dict.fromkeys(texts)}
        self.documents = [found for sentences in split.values() if (found := _quotable(sentences))]
        self.answers = [
            Answer(split[text], sentences)
            for text, pair in zip(texts, pairs, strict=True)
            if split[text] and not (isinstance(pair, Judged) and pair.spans)
            if (sentences := _sentences(pair.example.answer, pair.spans))
        ]
        everything = "\n".join([*split, *(pair.example.answer for pair in pairs)])
        ordinary = {word.capitalize() for word in re.findall(r"\b[a-z]+\b", everything)}
        self._names = sorted({name for text in split for name in NAME.findall(text)} - ordinary)
        # Sentences of a source's answers that plainly rest on it, and so are unsupported without their part.
        self._siblings: dict[int, list[Sentence]] = {}
        for document, sentences in self.answers:
            known = {word for _, words in document for word in words}
            self._siblings.setdefault(id(document), []).extend(
                s for s in _quotable(sentences) if len(s.words & known) >= _GROUNDED * len(s.words)
            )

    def quotation(self) -> Draft:
        """Sentences of a passage as their own answer, some changed and some from elsewhere."""
        rng = self._rng
        document = rng.choice(self.documents)
        first = rng.randrange(len(document))
        evidence = document[first : first + rng.randint(1, 3)]
        answer = [sentence.text for sentence in rng.sample(evidence, min(len(evidence), 2))]
        draft = self._spoil(evidence, answer, rng.choice([document, rng.choice(self.documents)]), 0.45)
        return draft._replace(answer=write(phrases("facts")["leads"], rng) + draft.answer)

    def excerpt(self, swaps: float = 0.25) -> Draft:
        """A few sentences of a real answer beside those that they reword, with their real labels."""
        rng = self._rng
        document, sentences = rng.choice(self.answers)
        first = rng.randrange(len(sentences))
        answer = sentences[first : first + rng.choice([1, 2, 2, 3, 3])]
        chosen = {at for sentence in answer for at in _support(sentence, document)}
        if not chosen or rng.random() < 0.3:
            chosen.add(rng.randrange(len(document)))
        evidence = [document[at] for at in sorted(chosen)]
        return self._spoil(evidence, [text for text, _ in answer], self._siblings[id(document)], swaps)

    def grounded(self) -> tuple[str, str] | None:
        """Short evidence and a sentence that it supports, or None if the one drawn won't do."""
        rng = self._rng
        if not self.answers or rng.random() < 0.3:
            quoted = rng.choice(rng.choice(self.documents)).text if self.documents else ""
            return (quoted, quoted) if 0 < len(quoted) < _SHORT / 3 else None
        document, sentences = rng.choice(self.answers)
        sentence = rng.choice(sentences)
        if (
            unmarked(sentence.text) != sentence.text
            or not _quotable([sentence])
            or _CITATION.search(sentence.text)
        ):
            return None
        evidence = " ".join(document[at].text for at in sorted(_support(sentence, document)))
        is_close = len(sentence.words & words_of(evidence)) >= _GROUNDED * len(sentence.words)
        return (evidence, sentence.text) if is_close and len(evidence + sentence.text) < _SHORT else None

    def _spoil(
        self, evidence: list[Sentence], answer: list[str], others: list[Sentence], swaps: float
    ) -> Draft:
        rng, text = self._rng, " ".join(sentence.text for sentence in evidence)
        answer = [self._swap(sentence, text) if rng.random() < swaps else sentence for sentence in answer]
        known = words_of(text)
        foreign = [
            other.text
            for other in rng.sample(others, min(len(others), 20))
            if len(other.words & known) < _FOREIGN * len(other.words)
            and other.text not in answer
            and "passage" not in other.text.lower()
        ]
        if foreign and rng.random() < 0.22:
            answer.insert(rng.randint(0, len(answer)), marked(foreign[0]))
        return Draft(text, " ".join(answer))

    def _swap(self, sentence: str, evidence: str) -> str:
        """Change a number or a name that the evidence has, in a sentence with no label yet."""
        plain = _CITATION.sub(lambda citation: " " * len(citation[0]), sentence)
        found = [old for old in (*NUMBER.finditer(plain), *NAME.finditer(plain)) if old[0] in evidence]
        if not found or unmarked(sentence) != sentence:
            return sentence
        old = self._rng.choice(found)
        is_number = old[0][0].isdigit()
        new = another_number(old[0], self._rng) if is_number else self._rng.choice(self._names or [old[0]])
        if re.search(rf"\b{re.escape(new)}\b", evidence):
            return sentence
        return sentence[: old.start()] + marked(new) + sentence[old.end() :]


def _sentences(text: str, spans: Iterable[tuple[int, int]] = ()) -> list[Sentence]:
    wrong = {at for start, end in spans for at in range(start, end)}
    found = []
    for match in _SENTENCE.finditer(text):
        flags = "".join("x" if at in wrong else " " for at in range(*match.span()))
        runs = re.finditer("x+| +", flags)
        parts = (marked(unmarked(match[0][run.start() : run.end()]), "x" in run[0]) for run in runs)
        found.append(Sentence("".join(parts), words_of(match[0])))
    return [sentence for sentence in found if sentence.words and len(sentence.text) < 600]


def _quotable(sentences: list[Sentence]) -> list[Sentence]:
    return [s for s in sentences if len(s.words) >= 4 and len(s.text) < 240 and s.text[-1] not in ":?"]


def words_of(text: str) -> frozenset[str]:
    """Rough stems of the words that carry meaning."""
    common = phrases("facts")["common_words"].split()
    return frozenset(word[:5] for word in re.findall(r"\w{3,}|\d+", text.lower()) if word not in common)


def _support(sentence: Sentence, document: list[Sentence]) -> list[int]:
    """The fewest sentences of the document that hold nearly all that it shares with ``sentence``."""
    missing = {word for other in document for word in sentence.words & other.words}
    exact = words_of(" ".join(NUMBER.findall(sentence.text) + NAME.findall(sentence.text)))
    allowed, chosen = (1 - _COVERED) * len(missing), []
    while len(missing) > allowed or missing & exact:
        needed = missing if len(missing) > allowed else missing & exact
        gains = [(len(needed & words), len(sentence.words & words)) for _, words in document]
        chosen.append(gains.index(max(gains)))
        missing -= document[chosen[-1]].words
    return chosen
