"""Detection with a token classifier, in real batches."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForTokenClassification, AutoTokenizer

from lettucedetect import checks, prompts
from lettucedetect.detectors import checkpoint, decoding
from lettucedetect.detectors import taxonomy_head as heads
from lettucedetect.detectors.arguments import Example
from lettucedetect.detectors.base import BatchDetector, Tick, confident
from lettucedetect.detectors.chunking import Chunker, Part
from lettucedetect.detectors.prompt_utils import Folder, Formatter
from lettucedetect.engine import loading
from lettucedetect.engine.devices import pick_device
from lettucedetect.engine.engine import MAX_BATCH_TOKENS, Engine, EngineOwner
from lettucedetect.engine.rows import Floats, encoder_for
from lettucedetect.schema import PredictionError, Span

DEFAULT_MODEL = "KRLabsOrg/lettucedect-base-modernbert-en-v1"

_MERGES = {"min": np.minimum, "max": np.maximum}
_HUB_OPTIONS = ("cache_dir", "token", "local_files_only", "trust_remote_code")


class TransformerDetector(EngineOwner, BatchDetector):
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
        include_taxonomy: Any = True,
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
        model: Any = None,
        tokenizer: Any = None,
        **kwargs: Any,
    ) -> None:
        self.model_path, self.lang, self.templates, self.progress = model_path, lang, templates, progress
        engine = Engine(
            pick_device(device), precision, attn_implementation, fast, batch_size, max_batch_tokens
        )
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
        self._own(
            engine.load(saved, AutoModelForTokenClassification) if model is None else engine.adopt(model)
        )
        checkpoint.check_labels(self.model)
        self.tokenizer = saved.tokenizer(AutoTokenizer) if tokenizer is None else tokenizer
        self.threshold = checkpoint.threshold_of(self.model) if threshold is None else float(threshold)
        self.typer: Any = None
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

    def result_settings(self) -> dict[str, Any]:
        names = ("max_length", "lang", "threshold", "overflow", "chunk_merge")
        model, precision = self._engine().as_run()
        return (
            super().result_settings()
            | {name: getattr(self, name) for name in names}
            | {
                "precision": precision,
                "model": loading.digest(model, self.tokenizer),
                "templates": Formatter(self.lang, self.templates).texts(),
                "taxonomy": self.typer.result_settings()
                if hasattr(type(self.typer), "result_settings")
                else None,
            }
        )

    def _detect(
        self,
        examples: Sequence[Example],
        output: str,
        min_confidence: float,
        batch_size: int | None,
        tick: Tick,
    ) -> list[Any]:
        model, tokenizer, threshold = self.model, self.tokenizer, self.threshold
        encoder = encoder_for(tokenizer)
        batch_size = self.batch_size if batch_size is None else batch_size
        engine = self._engine(batch_size)
        chunker = Chunker(
            encoder, loading.usable_length(model, self.max_length), Formatter(self.lang, self.templates)
        )
        parts, answers = chunker.plan(examples, truncate=self.overflow == "truncate")

        spell = cache(lambda id_: str(tokenizer.decode([id_], clean_up_tokenization_spaces=False)))
        results: list[Any] = [None] * len(examples)
        failures = {}
        for index, probs in self._probabilities(engine, encoder.pad_id, parts):
            tick()
            ids, offsets = answers[index]
            if np.isnan(probs).any():
                failures[index] = "the model returned NaN for the answer's tokens"
            elif output == "tokens":
                results[index] = decoding.to_tokens(np.append(ids, encoder.closing), probs, threshold, spell)
            else:
                spans, score = decoding.to_spans(examples[index].answer, offsets, probs, threshold)
                results[index] = {"spans": confident(spans, min_confidence), "score": score}

        if output != "tokens":
            found: list[list[Span]] = [verdict["spans"] if verdict else [] for verdict in results]
            failures |= self._type_spans(examples, found, batch_size)
            results = found if output == "spans" else results
        if failures:
            raise PredictionError(failures, results)
        return results

    def _probabilities(
        self, engine: Engine, pad_id: int, parts: Sequence[Part]
    ) -> Iterator[tuple[int, Floats]]:
        """Each example's probabilities, merged over its chunks, as soon as its last row has run."""
        merge = _MERGES[self.chunk_merge]
        waiting = Counter(part.example for part in parts)
        pieces: dict[int, dict[int, Floats]] = {}
        for at, logits in engine.run([part.row for part in parts], pad_id):
            _, index, first = parts[at]
            probs, seen = decoding.probabilities(logits), pieces.setdefault(index, {})
            seen[first] = merge(seen.get(first, probs), probs)
            waiting[index] -= 1
            if not waiting[index]:
                yield index, np.concatenate([probs for _, probs in sorted(pieces.pop(index).items())])

    def _type_spans(
        self, examples: Sequence[Example], spans: list[list[Span]], batch_size: int | None
    ) -> dict[int, str]:
        """Type the spans in place. Returns the rows where that failed."""
        if self.typer is None:
            return {}
        answers, contexts = (
            [example.answer for example in examples],
            [example.evidence for example in examples],
        )
        try:
            if hasattr(type(self.typer), "type_spans_batch"):
                self.typer.type_spans_batch(answers, contexts, spans, batch_size, self.max_batch_tokens)
            else:  # A user's own typer, or a mock.
                for answer, context, found in zip(answers, contexts, spans, strict=True):
                    if found:
                        self.typer.type_spans(answer, context, found)
        except PredictionError as error:
            return error.failures
        return {}
