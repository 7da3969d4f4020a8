"""Made-up business listings, with nulls, opening hours and reviews, and overviews of them."""

import json
import random
import re
from typing import Any

from lettucedetect.training.synthetic.facts import value
from lettucedetect.training.synthetic.listings import hours
from lettucedetect.training.synthetic.prose import Corpus
from lettucedetect.training.synthetic.writing import Draft, capitalised, listed, marked, phrases, write

_SLIPS = 0.2  # The share of claims about a known flag that contradict it.


def draft(corpus: Corpus, rng: random.Random) -> Draft:
    """Most listings have only some parts: a short pair teaches the same lookup for less."""
    listing = _Listing(rng)
    whole = rng.random() < 0.22
    if whole or rng.random() < 0.35:
        listing.introduce()
    if whole or rng.random() < 0.4:
        listing.add_hours()
    if whole or not listing.sentences or rng.random() < 0.75:
        listing.add_attributes(whole)
    if whole or rng.random() < 0.25:
        listing.add_reviews(corpus)
    record = listing.record if rng.random() < 0.8 else _snake_case(listing.record)
    evidence = repr(record) if rng.random() < 0.7 else json.dumps(record)
    return Draft(evidence, " ".join(map(capitalised, listing.sentences)))


class _Listing:
    """A record and its overview, which grow together."""

    def __init__(self, rng: random.Random) -> None:
        self.rng, self.say = rng, phrases("listings/phrases")
        self.name = write(self.say["names"], rng, surname=value("surname", rng), place=value("place", rng))
        self.record: dict[str, Any] = {"name": self.name}
        self.sentences: list[str] = []

    def write(self, patterns: Any, **slots: object) -> str:
        subject = write(self.say["subjects"], self.rng, name=self.name)
        return write(patterns, self.rng, name=self.name, subject=subject, **slots)

    def introduce(self) -> None:
        rng = self.rng
        kinds = rng.sample(self.say["categories"], rng.randint(2, 4))
        code, state = rng.choice(self.say["states"]).split(" ", 1)
        place = {"address": value("address", rng), "city": value("city", rng)}
        categories = ", ".join(rng.sample([*kinds, "Restaurants"], len(kinds) + 1))
        self.record |= place | {"state": code, "categories": categories}
        said = {kind: self._slip(text, value(kind, rng), 0.04) for kind, text in place.items()}
        first, *rest = (rng.choice([kind, kind.lower()]) for kind in kinds)
        rest[-1] = self._slip(rest[-1], rng.choice(self.say["categories"]).lower(), 0.08, categories)
        slots = {"state": rng.choice([code, state]), "kind": first, "kinds": listed(rest, "and", rng)}
        self.sentences.append(self.write(self.say["introductions"], **said, **slots))

    def add_hours(self) -> None:
        week = hours.invent(self.rng) if self.rng.random() < 0.92 else {}
        self.record["hours"] = hours.as_record(week, self.rng) or None
        self.sentences.append(hours.describe(week, self.rng, self.write("$subject")))

    def add_attributes(self, whole: bool) -> None:
        rng, claims = self.rng, []
        attributes: dict[str, Any] = {}
        for key, about in self.say["attributes"].items():
            if rng.random() >= about.get("rarity", 0) and (
                whole or "parts" not in about or rng.random() < 0.5
            ):
                attributes[key], found = self._attribute(about)
                claims += found
        self.record["attributes"] = attributes
        rng.shuffle(claims)
        sentences = []
        while claims:
            about, true, said = claims[0]
            alike = [claim for claim in claims if claim[2] is said and "noun" in claim[0]][
                : rng.randint(1, 4)
            ]
            if "noun" in about and (len(alike) > 1 or said is None or rng.random() < 0.3):
                claims = [claim for claim in claims if claim not in alike]
                sentences.append(self._list(alike, said))
            else:
                claims.pop(0)
                sentences.append(marked(self.write(about[json.dumps(said)]), true is not said))
        while sentences:
            count = min(len(sentences), rng.choice([1, 2, 2]))
            first, second, sentences = sentences[0], sentences[count - 1], sentences[count:]
            self.sentences.append(self.write(self.say["clauses"][count - 1], first=first, second=second))

    def add_reviews(self, corpus: Corpus) -> None:
        rng = self.rng
        stars = self.record["business_stars"] = rng.randint(3, 10) / 2
        if rng.random() < 0.7:
            said = self._slip(f"{stars:g}", f"{rng.randint(3, 10) / 2:g}", 0.15)
            if said.isdigit() and stars > 3:
                said += ".0"
            sentence = self.write(self.say["ratings"], stars=said)
            self.sentences.insert(rng.choice([min(1, len(self.sentences)), len(self.sentences)]), sentence)
        topics = rng.sample(self.say["topics"], 7)
        reviews = self.record["review_info"] = []
        for _ in range(rng.choice([1, 2, 2, 3])):
            mood = rng.choice(["good", "good", "bad"])
            raised = [(topics.pop(), value("dish", rng)) for _ in range(rng.randint(1, 2))]
            text = [self.write(topic[mood][0], dish=dish) for topic, dish in raised]
            text.insert(rng.randint(0, len(text)), self.write(self.say["chatter"][mood]))
            told = [self.write(topic[mood][1], dish=dish) for topic, dish in raised]
            if rng.random() < 0.16:
                told.append(marked(self.write(topics[0][mood][1], dish=value("dish", rng))))
            self.sentences.append(self.write(self.say["reports"][mood], points=listed(told, "and", rng)))
            if corpus.answers and rng.random() < 0.15:  # So that free text in a record is not always ours.
                excerpt = corpus.excerpt(swaps=0.1)
                text.append(excerpt.evidence)
                self.sentences.append(excerpt.answer)
            rating = float(rng.choice([4, 5] if mood == "good" else [1, 2, 3]))
            reviews.append(
                {
                    "review_stars": rating,
                    "review_date": value("timestamp", rng),
                    "review_text": " ".join(text),
                }
            )
        moods = {"good" if review["review_stars"] > 3 else "bad" for review in reviews}
        if rng.random() < 0.6:
            self.sentences.append(self.write(self.say["endings"]["mixed" if len(moods) > 1 else moods.pop()]))

    def _attribute(self, about: dict[str, Any]) -> tuple[Any, list[tuple[Any, bool | None, bool | None]]]:
        """A value, and claims about it: the phrases, what is true, and what the overview will say."""
        rng = self.rng
        is_null = rng.random() < about.get("nulls", 0.3)
        if "parts" not in about:
            true = None if is_null else rng.random() < 0.55
            stored = None if true is None else about.get("values", [False, True])[true]
            return stored, [(about, true, self._claim(true))] if rng.random() < 0.75 else []
        flags = {
            part: None if is_null or rng.random() < 0.08 else rng.random() < 0.3 for part in about["parts"]
        }
        weights = [5 if flag else 1 for flag in flags.values()]
        claims = []
        for part in dict.fromkeys(rng.choices(list(flags), weights, k=rng.randint(1, about["claims"]))):
            words = write(about["parts"][part], rng)
            phrasing = {
                key: about[key].replace("$part", words) for key in ("noun", "true", "false") if key in about
            }
            said = (
                self._claim(flags[part])
                if "noun" in about
                else flags[part] is not False or rng.random() < 0.7
            )
            claims.append((phrasing, flags[part], said))
        return None if is_null else flags, claims

    def _claim(self, true: bool | None) -> bool | None:
        if true is None:
            return self.rng.choice([True, True, False, False, False, None, None])
        return true != (self.rng.random() < _SLIPS)

    def _list(self, claims: list[Any], said: bool | None) -> str:
        nouns = [marked(self.write(about["noun"]), true is not said) for about, true, _ in claims]
        items = listed(nouns, "and" if said else "or", self.rng)
        clause = self.write(self.say["lists"][json.dumps(said)], items=items)
        return marked(clause, not said and all(true is not said for _, true, _ in claims))

    def _slip(self, true: str, other: str, chance: float, known: str = "") -> str:
        is_new = other != true and other.lower() not in known.lower()
        return marked(other) if is_new and self.rng.random() < chance else true


def _snake_case(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {
        re.sub(
            r"(?<=[a-z]{2})(?=[A-Z])", "_", re.sub("^(Restaurants|Business)", "", key)
        ).lower(): _snake_case(inner)
        for key, inner in value.items()
    }
