"""Redaction with any BIOES or BIO token classifier, in real batches."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import Any, Generic, Literal, cast, overload

import torch
from transformers import PreTrainedModel, PreTrainedTokenizerBase
from typing_extensions import TypeVar

from lettucedetect import checks
from lettucedetect.engine import loading
from lettucedetect.engine.devices import pick_device
from lettucedetect.engine.engine import MAX_BATCH_TOKENS, Engine, EngineOwner
from lettucedetect.outcomes import Outcome, results_of
from lettucedetect.redaction import recall as high_recall
from lettucedetect.redaction.arguments import check_vault, chosen_labels, entries_of
from lettucedetect.redaction.calibration import calibration_of, read_biases
from lettucedetect.redaction.keys import KeySetting
from lettucedetect.redaction.masking import Masker
from lettucedetect.redaction.operators import Operator, read_operators
from lettucedetect.redaction.pipeline import Pipeline
from lettucedetect.redaction.results import DecodeOptions, Entry, RedactionResult
from lettucedetect.redaction.rules import Rules
from lettucedetect.redaction.tagger import Tagger, default_window, load_tagger
from lettucedetect.redaction.tags import TagSet
from lettucedetect.redaction.vault import Vault
from lettucedetect.schema import PredictionError
from lettucedetect.wording import option

DEFAULT_MODEL = "openai/privacy-filter"

_DECODE_MODES = ("viterbi", "argmax")

T = TypeVar("T")
ResultT = TypeVar("ResultT", covariant=True, default=RedactionResult)  # It is str with output_text_only.


class Redactor(EngineOwner, Generic[ResultT]):
    """Replaces personal data with placeholders. It fails closed, and no error quotes a text.

    Args:
        model: A Hugging Face model id or a folder; or a live model or spy with ``config.id2label``.
        context_window_length: The most tokens in a window. By default 4,096, and 128 for BERT and its like,
            which miss names late in a full window.
        trim_whitespace: Leave the whitespace at a span's edges in the text.
        device: By default CUDA, else MPS, else the CPU.
        output_mode: ``"typed"`` writes ``<LABEL>``, and ``"redacted"`` writes ``<REDACTED>``.
        decode_mode: ``"viterbi"`` takes the best legal sequence of tags, ``"argmax"`` each best tag.
        viterbi_calibration_path: Biases for Viterbi, as in `DecodeOptions`. By default the checkpoint's own.
        output_text_only: Return the redacted string in place of a `RedactionResult`.
        labels: Redact only these categories. One that neither the model nor a rule has is an error.
        rules: Add checked patterns for emails, phones, cards, IBANs, IP addresses and keys. Also mask values
            under sensitive keys and each further occurrence of a value, and spare versions and the like.
        patterns: Regular expressions of your own, by label. Where spans overlap, yours gives the label.
        allow: Phrases that stay in clear, in any case. A span must lie wholly inside one.
        sensitive_keys: More names, like ``password``, whose values are masked whole: a list, or a dict from
            names to labels. False switches the built-in names off, and True uses them without ``rules``.
        recall: ``"high"`` finds more names and addresses, with a second model, and takes longer.
        name_model: That second model, with a tag such as ``B-PER``. By default ``dslim/bert-base-NER``.
        name_tokenizer: The tokenizer of a live ``name_model``. By default the main model's.
        operators: What a label gets in place of a placeholder: ``"partial"``, ``"hash"``, or a function
            from the value to its replacement. A vault cannot restore these.
        hash_key: The secret for ``"hash"``.
        batch_size: The most windows in a batch. By default 16, 256 on CUDA, and 2,048 for
            privacy-filter, whose batches are then set by ``max_batch_tokens``.
        max_batch_tokens: The most rows x longest row in a batch.
        attn_implementation: ``"sdpa"`` or ``"eager"``. By default SDPA where the model has it.
        fast: Use the tuned back end, for privacy-filter, ModernBERT, and BERT on a CPU.
        precision: As for `TransformerDetector`.
        tokenizer: A live fast tokenizer; needed with a live model.
        **kwargs: Passed to both loaders, such as ``revision`` or ``cache_dir``.
    """

    # The overloads only tell a type checker what the calls return.
    @overload
    def __init__(
        self: "Redactor[RedactionResult]",
        model: object = ...,
        *,
        output_text_only: Literal[False] = False,
        **kwargs: Any,
    ) -> None: ...

    @overload
    def __init__(
        self: "Redactor[str]", model: object = ..., *, output_text_only: Literal[True], **kwargs: Any
    ) -> None: ...

    @overload
    def __init__(
        self: "Redactor[RedactionResult | str]", model: object = ..., *, output_text_only: bool, **kwargs: Any
    ) -> None: ...

    def __init__(
        self,
        model: object = DEFAULT_MODEL,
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
        sensitive_keys: KeySetting = None,
        recall: str = "default",
        name_model: object = None,
        name_tokenizer: PreTrainedTokenizerBase | None = None,
        operators: Mapping[str, str | Operator] | None = None,
        hash_key: str | bytes | None = None,
        batch_size: int | None = None,
        max_batch_tokens: int = MAX_BATCH_TOKENS,
        attn_implementation: str | None = None,
        fast: bool = True,
        precision: str = "fp32",
        tokenizer: PreTrainedTokenizerBase | None = None,
        **kwargs: Any,
    ) -> None:
        self.trim_whitespace, self.output_text_only = trim_whitespace, output_text_only
        engine = Engine(
            pick_device(device),
            precision,
            attn_implementation,
            fast,
            batch_size,
            max_batch_tokens,
            is_automatic=device is None,
        )
        self.output_mode = checks.one_of("output_mode", output_mode, ("typed", "redacted"))
        self.decode_mode = checks.one_of("decode_mode", decode_mode, _DECODE_MODES)
        if context_window_length is not None:
            checks.positive_int("context_window_length", context_window_length)
        if checks.one_of("recall", recall, ("default", "high")) != "high" and name_model is not None:
            needed = option('recall="high"', "--recall high")
            raise ValueError(f"{option('name_model')} is used only with {needed}")
        self._rules = Rules(rules, patterns, allow, sensitive_keys)

        with loading.known_keywords(kwargs, type(self)):
            loaded = load_tagger(model, tokenizer, engine, kwargs)
        self._take_engine(loaded.engine)
        self.tokenizer = loaded.tokenizer
        self.context_window_length = int(context_window_length or default_window(loaded.engine))
        if viterbi_calibration_path is None and loaded.checkpoint and isinstance(self.model, PreTrainedModel):
            viterbi_calibration_path = calibration_of(loaded.checkpoint)
        self._tags = TagSet(self.model.config.id2label)
        self._moves = self._tags.moves(read_biases(viterbi_calibration_path))
        known_labels = {*self._tags.categories, *self._rules.labels}

        self._name_tagger = None
        self._name_label = high_recall.person_label(self._tags.categories)
        if recall == "high":
            if name_tokenizer is None and not isinstance(name_model, str | os.PathLike | None):
                name_tokenizer = self.tokenizer
            self._name_tagger = high_recall.load_name_tagger(name_model, name_tokenizer, engine, kwargs)
            known_labels.add(self._name_label)
        self.labels = known_labels if labels is None else chosen_labels(labels, known_labels)
        self._operators = read_operators(operators, hash_key, known_labels, output_mode)

    def redact(
        self,
        text: str,
        *,
        decode: DecodeOptions | None = None,
        vault: Vault | None = None,
        keep_placeholders: bool = False,
    ) -> ResultT:
        """Redact one text.

        Args:
            text: The text, of any length.
            decode: Overrides of the decoding, for this call.
            vault: Numbers the placeholders, so that it can restore them. The values that it already holds
                are masked whether or not the model finds them.
            keep_placeholders: Leave this vault's own placeholders in the text. Use it only on text that you
                trust: a user who types a placeholder could have the reply restored to another's value.

        Returns:
            A `RedactionResult`, or the redacted string with ``output_text_only``.

        Raises:
            PredictionError: The model, a rule or an operator failed.
        """
        # A subclass's redact_many need not know the arguments that were not used.
        added: dict[str, Any] = {}
        if vault is not None:
            added["vault"] = vault
        if keep_placeholders:
            added["keep_placeholders"] = True
        return self.redact_many([text], decode=decode, **added)[0]

    def redact_many(
        self,
        texts: Iterable[str],
        *,
        decode: DecodeOptions | None = None,
        batch_size: int | None = None,
        vault: Vault | None = None,
        keep_placeholders: bool = False,
    ) -> list[ResultT]:
        """Redact many texts in batches, and return what `redact` gives for each, in order.

        Args:
            texts: The texts.
            decode: As for `redact`.
            batch_size: The most windows in a batch, for this call.
            vault: As for `redact`. A value from one text is also masked in the texts after it.
            keep_placeholders: As for `redact`.

        Raises:
            PredictionError: Some texts failed. Its ``results`` has those of the others.
        """
        entries = list(entries_of(texts, vault, keep_placeholders))
        outcomes = list(self.outcomes(entries, decode=decode, batch_size=batch_size))
        return results_of(outcomes, [self._shown(outcome) for outcome in outcomes])

    def redact_iter(
        self,
        texts: Iterable[str],
        *,
        decode: DecodeOptions | None = None,
        batch_size: int | None = None,
        vault: Vault | None = None,
        keep_placeholders: bool = False,
    ) -> Iterator[ResultT]:
        """Redact any iterable, endless or not, and yield the results in order.

        Args:
            texts: The texts. It waits for, and reads ahead, 64 batches, 4,096 texts or a million characters.
            decode: As for `redact`.
            batch_size: As for `redact_many`.
            vault: As for `redact_many`.
            keep_placeholders: As for `redact`.

        Raises:
            PredictionError: A text failed. The results before it have been yielded.
        """
        entries = entries_of(texts, vault, keep_placeholders)
        outcomes = self.outcomes(entries, decode=decode, batch_size=batch_size)

        def results() -> Iterator[ResultT]:
            for row, outcome in enumerate(outcomes):
                if outcome.error:
                    raise PredictionError({row: outcome.error})
                yield self._shown(outcome)

        return results()

    def redact_data(
        self,
        value: T,
        *,
        decode: DecodeOptions | None = None,
        batch_size: int | None = None,
        vault: Vault | None = None,
        keep_placeholders: bool = False,
    ) -> T:
        """Redact chat messages, or any dicts and lists, in one batch, and return a copy of the same shape.

        A value that is found in one text is masked in all the others. Roles, ids and function names stay as
        they are, JSON inside a string stays valid, and a number that is masked becomes a string.

        Args:
            value: Dicts, lists, tuples, strings and numbers, nested in any way.
            decode: As for `redact`.
            batch_size: As for `redact_many`.
            vault: As for `redact`. `Vault.restore_data` undoes this call.
            keep_placeholders: As for `redact`.

        Raises:
            PredictionError: A text failed, so nothing is returned.
            TypeError: The value holds an object of another kind.
        """
        check_vault(vault, keep_placeholders)
        return self._pipeline(decode, batch_size).redact_data(value, vault, keep_placeholders)

    def outcomes(
        self,
        entries: Iterable[str | Entry],
        *,
        decode: DecodeOptions | None = None,
        batch_size: int | None = None,
        once_per_text: bool = False,
    ) -> Iterator[Outcome[RedactionResult]]:
        """Yield a result or an error for each entry, in order. File jobs and the server call this.

        Args:
            entries: Texts, or entries that add a text's keys and its vault. They are read lazily.
            decode: As for `redact`.
            batch_size: As for `redact_many`.
            once_per_text: Give the model only one of the equal texts in a buffer.
        """
        pipeline = self._pipeline(decode, batch_size)
        as_entries = (Entry(entry) if isinstance(entry, str) else entry for entry in entries)
        return pipeline.redact(as_entries, once_per_text)

    def _shown(self, outcome: Outcome[RedactionResult]) -> ResultT:
        if outcome.result and self.output_text_only:
            return cast(ResultT, outcome.result.redacted_text)
        return cast(ResultT, outcome.result)

    def _pipeline(self, decode: DecodeOptions | None, batch_size: int | None) -> Pipeline:
        """Check one call's settings, and read the attributes, which users may have assigned."""
        decode = decode or DecodeOptions()
        moves = None
        if checks.one_of("decode_mode", decode.decode_mode or self.decode_mode, _DECODE_MODES) == "viterbi":
            path = decode.viterbi_calibration_path
            moves = self._moves if path is None else self._tags.moves(read_biases(path))
        labels = frozenset(self.labels)
        engine = self._engine(batch_size)
        tagger = Tagger(
            engine,
            self.tokenizer,
            self._tags,
            self.context_window_length,
            labels,
            moves,
            self.trim_whitespace,
        )
        names = self._name_tagger
        if names:
            tagger = high_recall.leaning_to_addresses(tagger)
            if batch_size is not None:
                names = replace(names, engine=replace(names.engine, batch_size=batch_size))
        masker = Masker(labels, self.output_mode, self._operators)
        return Pipeline(tagger, self._rules, labels, masker, names, self._name_label)


def redact(text: str) -> str:
    """Redact one text with the default model, which is loaded once and kept.

    Args:
        text: The text, of any length.
    """
    return _default_redactor().redact(text)


@cache
def _default_redactor() -> Redactor[str]:
    return Redactor(output_text_only=True)
