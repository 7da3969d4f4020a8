"""Redaction with any BIOES or BIO token classifier, in real batches."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import chain
from typing import Any

import numpy as np
import torch
from transformers import (
    AutoModelForTokenClassification,
    AutoTokenizer,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)

from lettucedetect import checks
from lettucedetect.engine import loading
from lettucedetect.engine.devices import pick_device
from lettucedetect.engine.engine import MAX_BATCH_TOKENS, Engine, EngineOwner
from lettucedetect.engine.models import Model
from lettucedetect.engine.rows import Floats, encoder_for
from lettucedetect.outcomes import Outcome, results_of
from lettucedetect.redaction.calibration import own_calibration, read_biases
from lettucedetect.redaction.results import DecodeOptions, Entry, RedactionResult, build_result
from lettucedetect.redaction.rules import Rules, merged
from lettucedetect.redaction.tags import TagSet
from lettucedetect.redaction.vault import Vault, lookalikes
from lettucedetect.redaction.viterbi import Moves, viterbi
from lettucedetect.redaction.windows import stitched_scores
from lettucedetect.redaction.words import places_of, without_colours, without_symbols, word_at
from lettucedetect.schema import Json, PredictionError

Redacted = Any  # A `RedactionResult`, or a string with ``output_text_only``.

DEFAULT_MODEL = "openai/privacy-filter"
_BUFFER_CHARS = 1_000_000

_BUFFER_BATCHES, _BUFFER_TEXTS = 64, 4096
# Taggers with a short table of positions learnt from sentences, and miss names late in a full window.
_WINDOW, _SHORT_WINDOW = 4096, 128
_DECODE_MODES = ("viterbi", "argmax")


class Redactor(EngineOwner):
    """Replaces personal data with placeholders. It fails closed, and no error quotes a text.

    Args:
        model: A Hugging Face model id or a folder; or a live model or spy with ``config.id2label``.
        context_window_length: The most tokens in a window. By default 4,096, and 128 for BERT and its like.
        trim_whitespace: Leave the whitespace at a span's edges in the text.
        device: By default CUDA, else MPS, else the CPU.
        output_mode: ``"typed"`` writes ``<LABEL>``, and ``"redacted"`` writes ``<REDACTED>``.
        decode_mode: ``"viterbi"`` takes the best legal sequence of tags, ``"argmax"`` each best tag.
        viterbi_calibration_path: Biases for Viterbi. By default the checkpoint's own, else none.
        output_text_only: Return the redacted string in place of a `RedactionResult`.
        labels: Redact only these categories.
        rules: Add checked patterns for emails, phones, cards, IBANs, IP addresses and keys, and mask each
            further occurrence of a value in its text.
        patterns: Regular expressions of your own, by label.
        allow: Phrases that stay in clear.
        batch_size: The most windows in a batch. By default 16, 256 on CUDA, and 2,048 for
            privacy-filter, whose batches are then set by ``max_batch_tokens``.
        max_batch_tokens: The most rows x longest row in a batch.
        attn_implementation: ``"sdpa"`` or ``"eager"``. By default SDPA where the model has it.
        fast: Use the tuned back end, for privacy-filter and ModernBERT.
        precision: As for `TransformerDetector`.
        tokenizer: A live fast tokenizer; needed with a live model.
        **kwargs: Passed to both loaders, such as ``revision`` or ``cache_dir``.
    """

    def __init__(
        self,
        model: Model = DEFAULT_MODEL,
        *,
        context_window_length: int | None = None,
        trim_whitespace: bool = True,
        device: str | torch.device | None = None,
        output_mode: str = "typed",
        decode_mode: str = "viterbi",
        viterbi_calibration_path: str | os.PathLike[str] | None = None,
        output_text_only: bool = False,
        labels: Iterable[str] | None = None,
        rules: bool = False,
        patterns: Mapping[str, str | re.Pattern[str]] | None = None,
        allow: Iterable[str] | None = None,
        batch_size: int | None = None,
        max_batch_tokens: int = MAX_BATCH_TOKENS,
        attn_implementation: str | None = None,
        fast: bool = True,
        precision: str = "fp32",
        tokenizer: PreTrainedTokenizerBase | None = None,
        **kwargs: Any,
    ) -> None:
        self.trim_whitespace, self.output_text_only = trim_whitespace, output_text_only
        device = pick_device(device)
        engine = Engine(device, precision, attn_implementation, fast, batch_size, max_batch_tokens)
        self.output_mode = checks.one_of("output_mode", output_mode, ("typed", "redacted"))
        self.decode_mode = checks.one_of("decode_mode", decode_mode, _DECODE_MODES)
        if context_window_length is not None:
            checks.positive_int("context_window_length", context_window_length)
        self._rules = Rules(rules, patterns, allow)

        if isinstance(model, str | os.PathLike):
            saved = loading.Checkpoint(model, kwargs)
            with loading.known_keywords(kwargs, type(self)):
                self._own(engine.load(saved, AutoModelForTokenClassification, as_stored=True))
            tokenizer = saved.tokenizer(AutoTokenizer) if tokenizer is None else tokenizer
            if viterbi_calibration_path is None and isinstance(self.model, PreTrainedModel):
                viterbi_calibration_path = own_calibration(saved)
        elif tokenizer is None:
            raise TypeError("a live model needs its tokenizer too")
        else:
            with loading.known_keywords(kwargs, type(self)):
                self._own(engine.adopt(model))
        self.tokenizer = tokenizer
        is_short = loading.usable_length(self.model, _WINDOW) < _WINDOW
        self.context_window_length = int(context_window_length or (_SHORT_WINDOW if is_short else _WINDOW))
        self._tags = TagSet(self.model.config.id2label)
        self._moves = self._tags.moves(read_biases(viterbi_calibration_path))
        self.labels = {*self._tags.categories, *self._rules.labels}
        if labels is not None:
            # A misspelt label must not pass for one that never occurs.
            wanted = [
                checks.one_of("each of labels", label, sorted(self.labels))
                for label in checks.ordered("labels", labels)
            ]
            if not wanted:
                raise ValueError("labels is empty, so nothing would be redacted")
            self.labels = set(wanted)

    def redact(
        self, text: str, *, decode: DecodeOptions | None = None, vault: Vault | None = None
    ) -> Redacted:
        """Redact one text. With a ``vault``, placeholders are numbered, and can be restored."""
        added: Json = {"vault": vault} if vault else {}  # A subclass's redact_many need not know it.
        return self.redact_many([text], decode=decode, **added)[0]

    def redact_many(
        self,
        texts: Iterable[str],
        *,
        decode: DecodeOptions | None = None,
        batch_size: int | None = None,
        vault: Vault | None = None,
    ) -> list[Redacted]:
        """`redact` for many texts: one result for each, in input order."""
        outcomes = list(
            self._outcomes(list(_checked(checks.ordered("texts", texts))), decode, batch_size, vault)
        )
        return results_of(outcomes, list(map(self._shown, outcomes)))

    def redact_iter(
        self,
        texts: Iterable[str],
        *,
        decode: DecodeOptions | None = None,
        batch_size: int | None = None,
        vault: Vault | None = None,
    ) -> Iterator[Redacted]:
        """`redact_many` for any iterable, endless or not. It reads at most 64 batches ahead.

        At a failure it yields the results before that row, and then raises.
        """
        outcomes = self._outcomes(_checked(checks.ordered("texts", texts)), decode, batch_size, vault)

        def results() -> Iterator[Redacted]:
            for row, outcome in enumerate(outcomes):
                if outcome.error:
                    raise PredictionError({row: outcome.error})
                yield self._shown(outcome)

        return results()

    def _shown(self, outcome: Outcome[RedactionResult]) -> Redacted:
        return outcome.result.redacted_text if outcome.result and self.output_text_only else outcome.result

    def _outcomes(
        self,
        texts: Iterable[str],
        decode: DecodeOptions | None = None,
        batch_size: int | None = None,
        vault: Vault | None = None,
    ) -> Iterator[Outcome[RedactionResult]]:
        entries = (Entry(text, vault=vault) for text in texts)
        return self.outcomes(entries, decode=decode, batch_size=batch_size)

    def outcomes(
        self,
        entries: Iterable[str | Entry],
        *,
        decode: DecodeOptions | None = None,
        batch_size: int | None = None,
    ) -> Iterator[Outcome[RedactionResult]]:
        """One outcome for each entry, in order. Settings are checked at once, and entries are read lazily."""
        engine, decode = self._engine(batch_size), decode or DecodeOptions()
        moves, path = None, decode.viterbi_calibration_path
        if checks.one_of("decode_mode", decode.decode_mode or self.decode_mode, _DECODE_MODES) == "viterbi":
            moves = self._moves if path is None else self._tags.moves(read_biases(path))
        buffers = _buffers((Entry(e) if isinstance(e, str) else e for e in entries), engine.batch_size)
        return chain.from_iterable(self._redact(buffer, engine, moves) for buffer in buffers)

    def _redact(
        self, entries: Sequence[Entry], engine: Engine, moves: Moves | None
    ) -> list[Outcome[RedactionResult]]:
        """A text's whole way. With no ``moves``, each token takes its best tag."""
        texts = [entry.text for entry in entries]
        encoder = encoder_for(self.tokenizer)
        size = loading.usable_length(engine.model, self.context_window_length) - encoder.single_overhead
        if size < 1:
            raise ValueError(f"context_window_length={self.context_window_length} leaves no room for text")
        try:
            plain = list(map(without_colours, texts))
            read = list(map(without_symbols, plain)) if encoder.loses_words else plain
            encoded = encoder.words(read)
            scores = stitched_scores(engine, encoder, [tokens.ids for tokens, _ in encoded], size)
        except Exception as error:  # Only the engine's own message is known to quote no text.
            cause = f"the model failed with {type(error).__name__} (its message is withheld)"
            cause = str(error) if isinstance(error, torch.OutOfMemoryError) else cause
            return [Outcome(error=cause) for _ in texts]

        faults = {at: fault for at, found in scores.items() if (fault := self._fault_in(found))}
        good = {at: found for at, found in scores.items() if at not in faults}
        best = viterbi([*good.values()], moves) if moves else [own.argmax(axis=1) for own in good.values()]
        paths = dict(zip(good, best, strict=True))
        outcomes: list[Outcome[RedactionResult]] = []
        for at, (text, ((_, offsets), words)) in enumerate(zip(texts, encoded, strict=True)):
            vault = entries[at].vault
            entities = (
                self._tags.entities(paths[at], partial(word_at, read[at], offsets, words))
                if at in paths
                else ()
            )
            tagged = places_of(
                plain[at], offsets, (e for e in entities if e[0] in self.labels), self.trim_whitespace
            )
            places = merged(
                self._rules.apply(plain[at], tagged, self.labels) + (lookalikes(text) if vault else [])
            )
            result = (
                None
                if at in faults
                else build_result(text, places, self.output_mode, vault._placeholder if vault else None)
            )
            outcomes.append(Outcome(result, error=faults.get(at)))
        return outcomes

    def _fault_in(self, scores: Floats) -> str | None:
        if scores.shape[1] != (tags := len(self._tags.tags)):
            return f"the model gives {scores.shape[1]} scores a token, but its config names {tags} tags"
        return "the model returned NaN" if np.isnan(scores).any() else None


def redact(text: str) -> str:
    """Redact one text with the default model, which is loaded once and kept."""
    return _default()(text)


@cache
def _default() -> Callable[[str], str]:
    return Redactor(output_text_only=True).redact


def _checked(texts: Iterable[object]) -> Iterator[str]:
    return (checks.text(f"row {row}: the text", text) for row, text in enumerate(texts))


def _buffers(texts: Iterable[Entry], batch_size: int | None) -> Iterator[list[Entry]]:
    """Runs of texts that are long enough to sort well. An error comes after the texts before it."""
    rows = batch_size or _BUFFER_TEXTS
    buffer, size, most = [], 0, min(_BUFFER_BATCHES * rows, max(rows, _BUFFER_TEXTS))
    try:
        for text in texts:
            buffer.append(text)
            size += len(text.text)
            if len(buffer) >= most or size >= _BUFFER_CHARS:
                yield buffer
                buffer, size = [], 0
    except Exception:
        yield buffer
        raise
    yield buffer
