"""The rows of words.toml, and the forms of its verbs."""

import re
from functools import cache
from typing import NamedTuple

from lettucedetect.training.synthetic.writing import phrases


class Meaning(NamedTuple):
    """Synonyms and their opposites, with what they are said of and, for a verb, done to."""

    subjects: str
    words: list[str]
    opposites: list[str]
    objects: str = ""


def lines(table: str) -> list[str]:
    return phrases("contrasts/words")[table].strip().splitlines()


def split(text: str, separator: str = ",") -> list[str]:
    return [word.strip() for word in text.split(separator) if word.strip()]


@cache
def meanings(table: str) -> list[Meaning]:
    found = []
    for line in lines(table):
        subjects, senses, *objects = split(line, "|") if "|" in line else ("", line)
        for sense in split(senses, ";"):
            words, _, opposites = sense.partition("/")
            found.append(Meaning(subjects, split(words), split(opposites), *objects))
    return found


def forms(verb: str) -> dict[str, str]:
    """By the ending of their slots: the plain form, -s, the past and the participle."""
    head, space, particle = verb.partition(" ")
    stem = re.sub(r"(?<=[^aeiou])y$", "ie", head)
    past = _irregular().get(head) or [stem.removesuffix("e") + "ed"] * 2
    present = stem + ("es" if re.search("(s|sh|ch|x)$", stem) else "s")
    spelt = zip(("", "s", "ed", "en"), (head, present, *past), strict=True)
    return {ending: form + space + particle for ending, form in spelt}


@cache
def relatives() -> dict[str, tuple[list[str], list[str]]]:
    """For a word as it stands in a sentence: its synonyms, itself among them, and its opposites."""
    rows = [row[1:3] for table in ("opposites", "adjectives", "synonyms") for row in meanings(table)]
    rows += [
        ([forms(verb)[ending] for verb in row.words], [forms(verb)[ending] for verb in row.opposites])
        for row in meanings("verbs")
        for ending in ("ed", "s", "")
    ]
    found: dict[str, tuple[list[str], list[str]]] = {}
    for words, opposites in rows:
        for same, other in (words, opposites), (opposites, words):
            # The later words of a row have other senses too often to be replaced blindly.
            found |= {word: (same[:2], other[:2]) for word in same[:2] if word not in found}
    return found


@cache
def _irregular() -> dict[str, list[str]]:
    entries = (entry.split() for line in lines("irregular") for entry in split(line, ";"))
    return {plain: rest for plain, *rest in entries}
