"""What ``recall="high"`` adds: a second tagger for names, and a readier decoder for addresses.

The two bonuses and `_MAX_WORDS_ADDED` were chosen on the first half of the texts of benchmarks/recall.py.
"""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from transformers import PreTrainedTokenizerBase

from lettucedetect.engine.engine import Engine
from lettucedetect.engine.rows import Floats
from lettucedetect.redaction.calibration import read_biases
from lettucedetect.redaction.results import Place
from lettucedetect.redaction.tagger import Tagger, default_window, load_tagger
from lettucedetect.redaction.tags import Tag, TagSet

DEFAULT_NAME_MODEL = "dslim/bert-base-NER"

_ACCESS_OPTIONS = ("cache_dir", "token", "local_files_only")  # A revision belongs to the main model alone.
_PERSON = re.compile(r"per|(private_)?person(_?name)?|name|(first|last|middle|given|family|sur)_?name", re.I)
_ADDRESS = "private_address"
_NAME_BONUS = 1.0
# The bonus is only for tokens inside an address. One for starting an address finds far more false ones.
_INSIDE_ADDRESS_BONUS = 9.0
_MAX_WORDS_ADDED = 6
_NEXT_WORD = re.compile(r",? ?(?:\r?\n)?[ ,>]{0,3}(\w[\w-]{0,30}+)(?![\w:])")
_NEW_SENTENCE = re.compile(r"\r?\n[A-Z][a-z]{1,30} [a-z]")
_NUMBER_BEFORE = re.compile(r"\b\d{1,6} \Z")


def person_label(categories: Iterable[str]) -> str:
    """Choose the label for the second tagger's names: the main model's own, if it has one for people."""
    return next(filter(_PERSON.fullmatch, categories), "private_person")


def load_name_tagger(
    model: object, tokenizer: PreTrainedTokenizerBase | None, engine: Engine, options: Mapping[str, Any]
) -> Tagger:
    """Make a tagger that finds only people, and leans towards finding one.

    Args:
        model: A model id, a folder or a live model. With None it is the default one.
        tokenizer: That of a live model.
        engine: The main model's settings.
        options: The main model's options for loading.
    """
    if engine.precision == "int8":  # BERT has no int8 path.
        engine = replace(engine, precision="auto")
    access = {name: options[name] for name in _ACCESS_OPTIONS if name in options}
    loaded = load_tagger(DEFAULT_NAME_MODEL if model is None else model, tokenizer, engine, access)
    tags = TagSet(loaded.engine.model.config.id2label)
    people = set(filter(_PERSON.fullmatch, tags.categories))
    if not people:
        raise ValueError(
            f"name_model needs a tag for people, such as B-PER; it has {', '.join(tags.categories[:8])}"
        )
    return Tagger(
        loaded.engine,
        loaded.tokenizer,
        tags,
        default_window(loaded.engine),
        people,
        tags.moves(read_biases(None)),
        trim_whitespace=True,
        bonus=_bonus(tags, [tag for tag in tags.tags if tag.category in people], _NAME_BONUS),
    )


def leaning_to_addresses(tagger: Tagger) -> Tagger:
    """Make a tagger slower to end an address.

    This needs Viterbi and BIOES tags. Otherwise an inside tag can open an address anywhere.
    """
    if tagger.moves is None or tagger.tags.is_bio:
        return tagger
    return replace(tagger, bonus=_bonus(tagger.tags, [Tag("I", _ADDRESS)], _INSIDE_ADDRESS_BONUS))


def with_whole_addresses(text: str, places: Iterable[Place]) -> list[Place]:
    """Extend each address over a house number before it, and over the town, country or postcode after it."""
    return [_whole_address(text, place) if place.label == _ADDRESS else place for place in places]


def _whole_address(text: str, address: Place) -> Place:
    end = address.end
    for _ in range(_MAX_WORDS_ADDED):
        word = _NEXT_WORD.match(text, end)
        if not word or word[1] == "I" or _NEW_SENTENCE.match(text, end):
            break
        if not (word[1][0].isupper() or word[1][0].isdigit()):
            break
        end = word.end()
    number = _NUMBER_BEFORE.search(text, max(address.start - 8, 0), address.start)
    return address._replace(start=number.start() if number else address.start, end=end)


def _bonus(tags: TagSet, favoured: Collection[Tag], amount: float) -> Floats:
    return np.array([amount if tag in favoured else 0 for tag in tags.tags], np.float32)
