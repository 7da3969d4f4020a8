"""One token classifier, from texts to the places that it tags."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import (
    AutoModelForTokenClassification,
    AutoTokenizer,
    PreTrainedTokenizerBase,
)

from lettucedetect.engine import loading
from lettucedetect.engine.engine import Engine
from lettucedetect.engine.rows import Floats, encoder_for
from lettucedetect.outcomes import Outcome
from lettucedetect.redaction.characters import with_narrow_words, without_colours, without_symbols
from lettucedetect.redaction.results import Place
from lettucedetect.redaction.tags import TagSet
from lettucedetect.redaction.viterbi import Moves, viterbi
from lettucedetect.redaction.windows import stitched_scores
from lettucedetect.redaction.words import places_of, word_at

_WINDOW = 4096
# Taggers with a short table of positions learnt from sentences, and miss names late in a full window.
_SHORT_WINDOW = 128


class LoadedTagger(NamedTuple):
    """A model that is ready to run, its tokenizer, and its checkpoint if it was loaded from one."""

    engine: Engine
    tokenizer: PreTrainedTokenizerBase
    checkpoint: loading.Checkpoint | None


def load_tagger(
    model: object, tokenizer: PreTrainedTokenizerBase | None, engine: Engine, options: Mapping[str, Any]
) -> LoadedTagger:
    """Put a model on an engine. ``model`` is a model id, a folder or a live model."""
    if isinstance(model, str | os.PathLike):
        checkpoint = loading.Checkpoint(model, options)
        engine = engine.load(checkpoint, AutoModelForTokenClassification, as_stored=True)
        if tokenizer is None:
            tokenizer = checkpoint.tokenizer(AutoTokenizer)
        return LoadedTagger(engine, tokenizer, checkpoint)
    if tokenizer is None:
        raise TypeError("a live model needs its tokenizer too")
    return LoadedTagger(engine.adopt(model), tokenizer, None)


def default_window(engine: Engine) -> int:
    """Choose the most tokens in a window for the engine's model."""
    return _SHORT_WINDOW if loading.usable_length(engine.model, _WINDOW) < _WINDOW else _WINDOW


@dataclass(frozen=True)
class Tagger:
    """A model with all the settings that turn its scores into places.

    Attributes:
        engine: Runs the model.
        tokenizer: The model's tokenizer.
        tags: The model's tags.
        window: The most tokens in a window, with the control tokens.
        categories: The categories that are wanted.
        moves: The moves for Viterbi. With None, each token takes its best tag.
        trim_whitespace: Leave the whitespace at a place's edges out of it.
        bonus: What is added to each tag's log-probability before the tags are chosen.
    """

    engine: Engine
    tokenizer: PreTrainedTokenizerBase
    tags: TagSet
    window: int
    categories: Collection[str]
    moves: Moves | None
    trim_whitespace: bool
    bonus: Floats | None = None

    def tag(self, texts: Sequence[str]) -> list[Outcome[list[Place]]]:
        """Find each text's places, in shared batches. A text on which the model fails fails alone."""
        overhead = encoder_for(self.tokenizer).single_overhead
        size = loading.usable_length(self.engine.model, self.window) - overhead
        if size < 1:
            raise ValueError(f"context_window_length={self.window} leaves no room for text")
        return self._tag_or_halve(texts, size)

    def _tag_or_halve(self, texts: Sequence[str], size: int) -> list[Outcome[list[Place]]]:
        try:
            return self._tag(texts, size)
        except torch.OutOfMemoryError as error:  # Only the engine's own message is known to quote no text.
            cause = str(error)
        except Exception as error:
            cause = f"the model failed with {type(error).__name__} (its message is withheld)"
        if len(texts) <= 1:
            return [Outcome(error=cause) for _ in texts]
        middle = len(texts) // 2
        return self._tag_or_halve(texts[:middle], size) + self._tag_or_halve(texts[middle:], size)

    def _tag(self, texts: Sequence[str], size: int) -> list[Outcome[list[Place]]]:
        encoder = encoder_for(self.tokenizer)
        plain = [with_narrow_words(without_colours(text)) for text in texts]
        read = [without_symbols(text) for text in plain] if encoder.loses_words else plain
        encoded = encoder.words(read)
        scores = stitched_scores(self.engine, encoder, [tokens.ids for tokens, _ in encoded], size)

        outcomes: list[Outcome[list[Place]]] = [Outcome([]) for _ in texts]
        for row in list(scores):
            if fault := self._fault_in(scores[row]):
                outcomes[row] = Outcome(error=fault)
                del scores[row]

        for row, path in zip(scores, self._best_tags(list(scores.values())), strict=True):
            tokens, words = encoded[row]
            entities = self.tags.entities(
                path, scores[row], partial(word_at, read[row], tokens.offsets, words)
            )
            wanted = [entity for entity in entities if entity.category in self.categories]
            outcomes[row] = Outcome(list(places_of(plain[row], tokens.offsets, wanted, self.trim_whitespace)))
        return outcomes

    def _best_tags(self, scores: list[Floats]) -> list[NDArray[np.intp]]:
        if self.bonus is not None:
            scores = [text_scores + self.bonus for text_scores in scores]
        if self.moves is None:
            return [text_scores.argmax(axis=1) for text_scores in scores]
        return viterbi(scores, self.moves)

    def _fault_in(self, scores: Floats) -> str | None:
        expected = len(self.tags.tags)
        if scores.shape[1] != expected:
            return f"the model gives {scores.shape[1]} scores a token, but its config names {expected} tags"
        if np.isnan(scores).any():
            return "the model returned NaN"
        return None
