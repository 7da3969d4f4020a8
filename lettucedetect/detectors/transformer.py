"""Detection with a token classifier, in real batches."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import compress
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForTokenClassification, AutoTokenizer, PreTrainedTokenizerBase

from lettucedetect import checks, prompts
from lettucedetect.detectors import checkpoint, decoding
from lettucedetect.detectors import taxonomy_head as heads
from lettucedetect.detectors.base import Outcomes, Request, confident
from lettucedetect.detectors.chunking import Chunker, Part
from lettucedetect.detectors.pipeline import Pipeline
from lettucedetect.detectors.prompt_utils import Folder, Formatter
from lettucedetect.engine import loading
from lettucedetect.engine.devices import pick_device
from lettucedetect.engine.engine import MAX_BATCH_TOKENS, Engine, EngineOwner
from lettucedetect.engine.models import Model, reads_once
from lettucedetect.engine.rows import Floats, encoder_for
from lettucedetect.inputs import Example
from lettucedetect.outcomes import Outcome
from lettucedetect.schema import InputError, Json, PredictionError

DEFAULT_MODEL = "KRLabsOrg/lettucedect-base-modernbert-en-v1"

_MERGES = {"min": np.minimum, "max": np.maximum}
_TRUNCATED = "the prompt was truncated to fit max_length={}, so its end was not read"
_PRODUCT_A_CHARACTER = 250  # Context tokens x answer tokens are limited to this many times max_chars.
_HUB_OPTIONS = ("cache_dir", "token", "local_files_only", "trust_remote_code")


class TransformerDetector(EngineOwner, Pipeline):
    """Flags the tokens of an answer that a two-label token classifier finds unsupported.

    Rows are grouped by length, and each group is one padded batch and one call of ``model``.
    One detector can be shared between threads.

    Args:
        model_path: A Hugging Face model id, a folder, or ``"starter"`` for the bundled detector.
        max_length: The most tokens in a row, prompt and answer together.
        device: By default CUDA, else MPS, else the CPU.
        lang: The language of `predict`'s templates: en, de, fr, es, it, pl, cn or hu.
        taxonomy_head: An encoder that gives each span a category and a subcategory.
        include_taxonomy: The labels for that; see `resolve_taxonomy`.
        batch_size: The most rows in a batch. By default 16, and 256 on CUDA.
        max_batch_tokens: The most rows x longest row in a batch. A longer row runs alone.
        attn_implementation: ``"sdpa"`` or ``"eager"``. By default SDPA where the model has it.
        fast: Use the fast forward for ModernBERT under SDPA.
        precision: ``"fp32"``, ``"int8"`` (CPU, fast path), ``"bf16"``, ``"fp16"``, or ``"auto"`` for the
            fastest on this device. The attribute then holds the one chosen.
        threshold: A token is flagged when its probability is above this. By default the one that was
            stored with the model in training, else 0.5.
        overflow: What `predict_prompt*` does with a pair over ``max_length``: ``"truncate"`` the
            prompt, with a warning, or ``"window"`` it. `predict` always reads everything.
        chunk_merge: Over chunks, a token gets its lowest (``"min"``) or highest (``"max"``) probability.
        max_chars: A longer prompt, context or answer is refused.
        templates: A folder of ``{qa,summary}_prompt_<lang>.txt`` to use in `predict`.
        progress: Show a bar during batch calls.
        model: A live model or a spy, used in place of loading one.
        tokenizer: A live fast tokenizer, used in place of loading one.
        **kwargs: Passed to both loaders, such as ``revision`` or ``cache_dir``.
    """

    def __init__(
        self,
        model_path: str | os.PathLike[str] = DEFAULT_MODEL,
        max_length: int = 4096,
        device: str | torch.device | None = None,
        lang: str = "en",
        taxonomy_head: str | os.PathLike[str] | None = None,
        include_taxonomy: prompts.Taxonomy = True,
        *,
        batch_size: int | None = None,
        max_batch_tokens: int = MAX_BATCH_TOKENS,
        attn_implementation: str | None = None,
        fast: bool = True,
        precision: str = "fp32",
        threshold: float | None = None,
        overflow: str = "truncate",
        chunk_merge: str = "min",
        max_chars: int = checks.MAX_CHARS,
        templates: Folder = None,
        progress: bool = False,
        model: Model = None,
        tokenizer: PreTrainedTokenizerBase | None = None,
        **kwargs: Any,
    ) -> None:
        self.model_path, self.lang, self.templates, self.progress = model_path, lang, templates, progress
        device = pick_device(device)
        engine = Engine(device, precision, attn_implementation, fast, batch_size, max_batch_tokens)
        self.max_length = checks.positive_int("max_length", max_length)
        self.max_chars = checks.positive_int("max_chars", max_chars)
        if threshold is not None:
            checks.probability("threshold", threshold)
        self.overflow = checks.one_of("overflow", overflow, ("truncate", "window"))
        self.chunk_merge = checks.one_of("chunk_merge", chunk_merge, _MERGES)
        Formatter(lang, templates)  # A bad language or folder fails before the slow part.
        categories, subcategories = prompts.resolve_taxonomy(include_taxonomy)
        if isinstance(model, str | os.PathLike):
            raise TypeError("model takes a live model; give a name or a folder as model_path")

        saved = checkpoint.DetectorCheckpoint(model_path, kwargs)
        with loading.known_keywords(kwargs, type(self)):
            loader = AutoModelForTokenClassification
            self._own(engine.load(saved, loader) if model is None else engine.adopt(model))
        self._expects_old_wording = model is None and checkpoint.is_published(model_path)
        checkpoint.check_labels(self.model)
        self.tokenizer = saved.tokenizer(AutoTokenizer) if tokenizer is None else tokenizer
        self.threshold = checkpoint.threshold_of(self.model) if threshold is None else float(threshold)
        self.typer: heads.TaxonomyTyper | None = None
        if taxonomy_head is not None:
            self.typer = heads.TaxonomyTyper(
                taxonomy_head,
                device=self.device,
                categories=categories,
                subcategories=subcategories,
                attn_implementation=attn_implementation,
                fast=fast,
                # Only some heads have an int8, and "auto" takes it where they do.
                precision="auto" if self.precision == "int8" else self.precision,
                **{name: kwargs[name] for name in _HUB_OPTIONS if name in kwargs},
            )

    @property
    def reads_once(self) -> bool:
        """Whether the model reads passages once, for all the answers that share them."""
        return reads_once(self.model)

    def result_settings(self) -> Json:
        model, precision = self._engine().as_run()
        names = ("max_length", "lang", "threshold", "overflow", "chunk_merge")
        typer = self.typer if hasattr(type(self.typer), "result_settings") else None
        return {
            **super().result_settings(),
            **{name: getattr(self, name) for name in names},
            "precision": precision,
            "model": loading.digest(model, self.tokenizer),
            "templates": Formatter(self.lang, self.templates).texts(),
            "taxonomy": typer and typer.result_settings(),
        }

    def _detect(self, examples: Sequence[Example], request: Request, tick: Callable[[], object]) -> Outcomes:
        """A row's whole way: encode, run in batches, merge its chunks, decode, filter and type."""
        engine, tokenizer = self._engine(request.batch_size), self.tokenizer
        encoder = encoder_for(tokenizer)
        default_threshold = checks.probability("threshold", self.threshold)
        length = loading.usable_length(engine.model, self.max_length)
        chunker = Chunker(encoder, length, Formatter(self.lang, self.templates, reads_once(engine.model)))
        truncate = self.overflow == "truncate" and not request.strict
        memories = [request.of(index).memory for index in range(len(examples))]
        max_product = _PRODUCT_A_CHARACTER * self.max_chars
        parts, answers, cut, refused = chunker.plan(examples, truncate, max_product, memories)
        if refused and not request.strict:
            raise InputError(f"row {min(refused)}: {refused[min(refused)]}")
        self._warn_of_wording(examples)

        outcomes: Outcomes = [Outcome(error=refused.get(index)) for index in range(len(examples))]
        for index in cut:
            outcomes[index].notes.append(_TRUNCATED.format(length) + '; overflow="window" reads all of it')
        spell = cache(lambda id_: str(tokenizer.decode([id_], clean_up_tokenization_spaces=False)))
        for index, probs in self._merged(parts, engine.run([part.row for part in parts], encoder.pad_id)):
            outcome, (ids, offsets), own = outcomes[index], answers[index], request.of(index)
            threshold = default_threshold if own.threshold is None else own.threshold
            if np.isnan(probs).any():
                outcome.error = "the model returned NaN for the answer's tokens"
            elif own.output_format == "tokens":
                outcome.result = decoding.to_tokens(np.append(ids, encoder.closing), probs, threshold, spell)
            else:
                spans, outcome.score = decoding.to_spans(examples[index].answer, offsets, probs, threshold)
                outcome.result = confident(spans, own.min_confidence)
                if own.output_format == "sentences":
                    outcome.tokens = decoding.scored_tokens(offsets, probs)
            tick()
        typed = [at for at in range(len(examples)) if request.of(at).output_format != "tokens"]
        if typed and self.typer is not None:
            _type_spans(self.typer, [examples[at] for at in typed], [outcomes[at] for at in typed], engine)
        return outcomes

    def _warn_of_wording(self, examples: Sequence[Example]) -> None:
        if (
            self._expects_old_wording
            and not self.templates
            and not all(isinstance(s, str) for s, _ in examples)
        ):
            self._expects_old_wording = False
            checks.warn(
                UserWarning(
                    checkpoint.OTHER_WORDING.format(self.model_path, "prompt templates", "templates=...")
                )
            )

    def _merged(
        self, parts: Sequence[Part], run: Iterator[tuple[int, Floats]]
    ) -> Iterator[tuple[int, Floats]]:
        """Each example's probabilities, merged over its chunks, as soon as its last row has run."""
        merge = _MERGES[self.chunk_merge]
        waiting = Counter(part.example for part in parts)
        pieces: dict[int, dict[int, Floats]] = {}
        for at, logits in run:
            _, index, first = parts[at]
            probs, seen = decoding.probabilities(logits), pieces.setdefault(index, {})
            seen[first] = merge(seen.get(first, probs), probs)
            waiting[index] -= 1
            if not waiting[index]:
                yield index, np.concatenate([probs for _, probs in sorted(pieces.pop(index).items())])


def _type_spans(
    typer: heads.TaxonomyTyper, examples: Sequence[Example], found: Outcomes, engine: Engine
) -> None:
    answers, contexts = [example.answer for example in examples], [example.evidence for example in examples]
    spans = [outcome.result or [] for outcome in found]
    try:
        if hasattr(type(typer), "type_spans_batch"):
            typer.type_spans_batch(answers, contexts, spans, engine.batch_size, engine.max_batch_tokens)
        else:  # A user's own typer, or a mock.
            for row in compress(zip(answers, contexts, spans, strict=True), spans):
                typer.type_spans(*row)
    except PredictionError as error:
        for index, cause in error.failures.items():
            found[index].error = cause
