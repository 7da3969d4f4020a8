"""Give spans a category and a subcategory: the labels whose descriptions embed closest to them."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

from lettucedetect import checks, prompts
from lettucedetect.detectors import checkpoint
from lettucedetect.engine import loading
from lettucedetect.engine.devices import pick_device
from lettucedetect.engine.engine import MAX_BATCH_TOKENS, Engine, EngineOwner
from lettucedetect.engine.rows import Encoder, Floats, Row, Tokens, encoder_for
from lettucedetect.prompts import resolve_taxonomy
from lettucedetect.schema import PredictionError, Span
from lettucedetect.wording import option

__all__ = ["TaxonomyTyper", "resolve_taxonomy"]

_MARKER = "[CTX]"


class TaxonomyTyper(EngineOwner):
    """Types spans with a plain encoder. The labels are embedded once, here."""

    def __init__(
        self,
        model_path: str | os.PathLike[str],
        device: str | torch.device | None = None,
        max_length: int = 1024,
        categories: Mapping[str, str | None] | None = None,
        subcategories: Mapping[str, str | None] | None = None,
        *,
        attn_implementation: str | None = None,
        fast: bool = True,
        precision: str = "fp32",
        **kwargs: Any,
    ) -> None:
        self.max_length = checks.positive_int("max_length", max_length)
        engine = Engine(
            pick_device(device),
            precision,
            attn_implementation,
            fast,
            output="last_hidden_state",
            is_automatic=device is None,
        )
        saved = loading.Checkpoint(model_path, kwargs)
        self.tokenizer = saved.tokenizer(AutoTokenizer)
        # Its weights stay in fp32, since results name the head by a digest of those.
        with loading.known_keywords(kwargs, type(self)):
            loaded = replace(engine, precision="fp32").load(saved, AutoModel)
            self._take_engine(replace(engine, device=loaded.device).adopt(loaded.model))
        if checkpoint.is_published(model_path) and not (categories and subcategories):
            warning = checkpoint.OTHER_WORDING.format(
                model_path, "label descriptions", option("include_taxonomy=...")
            )
            checks.warn(UserWarning(warning))
        self._taxonomy = {
            "category": dict(categories or prompts.CATEGORIES),
            "subcategory": dict(subcategories or prompts.SUBCATEGORIES),
        }
        self._labels = {field: self._embed_labels(labels) for field, labels in self._taxonomy.items()}

    def result_settings(self) -> dict[str, Any]:
        model = loading.digest(self.model, self.tokenizer)
        return {"model": model, "max_length": self.max_length, **self._taxonomy}

    def type_spans(self, answer: str, context: str, spans: list[Span]) -> list[Span]:
        """Add ``category`` and ``subcategory`` to the spans, in place, and return them."""
        return self.type_spans_batch([answer], [context], [spans])[0]

    def type_spans_batch(
        self,
        answers: Sequence[str],
        contexts: Sequence[str],
        spans: Sequence[list[Span]],
        batch_size: int | None = None,
        max_batch_tokens: int = MAX_BATCH_TOKENS,
    ) -> list[list[Span]]:
        """`type_spans` for many answers. Those without a span never reach the model."""
        inputs = enumerate(zip(answers, contexts, spans, strict=True))
        texts = {
            index: f"{answer} {_MARKER} {context}" for index, (answer, context, found) in inputs if found
        }
        indices, encoded, rows = list(texts), self._tokens(list(texts.values())), []
        for index, (ids, offsets) in zip(indices, encoded, strict=True):
            row = self._encoder.single(ids)
            needed = int((offsets[:, 0] < len(answers[index])).sum())
            rows.append(replace(row, keep=range(max(len(row.pieces[0]) + needed, 1))))

        failures = {}
        engine = replace(self._engine(batch_size), max_batch_tokens=max_batch_tokens)
        for at, hidden in engine.run(rows, self._encoder.pad_id):
            if np.isfinite(hidden).all():
                self._type(spans[indices[at]], hidden, rows[at], encoded[at])
            else:
                failures[indices[at]] = "the taxonomy head returned NaN or infinity"
        if failures:
            raise PredictionError(failures, spans)
        return list(spans)

    def _type(self, spans: list[Any], hidden: Floats, row: Row, tokens: Tokens) -> None:
        starts, ends = tokens.offsets.T
        for span in spans:
            inside = np.flatnonzero((ends > starts) & (starts < span["end"]) & (ends > span["start"]))
            vector = hidden[inside + len(row.pieces[0])].mean(axis=0) if len(inside) else hidden[0]
            for field, (names, vectors) in self._labels.items():
                span[field] = names[int((vectors @ vector).argmax())]

    def _embed_labels(self, labels: Mapping[str, str | None]) -> tuple[list[str], Floats]:
        """The names, and their unit vectors (labels, hidden size)."""
        texts = [f"{name}: {description}" if description else name for name, description in labels.items()]
        rows = [self._encoder.single(ids) for ids, _ in self._tokens(texts)]
        hidden = dict(self._engine().run(rows, self._encoder.pad_id))
        vectors = np.stack([hidden[index].mean(axis=0) for index in range(len(texts))])
        return list(labels), vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)

    def _tokens(self, texts: list[str]) -> list[Tokens]:
        room = loading.usable_length(self.model, self.max_length) - self._encoder.single_overhead
        return [Tokens(ids[:room], offsets[:room]) for ids, offsets in self._encoder.tokens(texts)]

    @property
    def _encoder(self) -> Encoder:
        return encoder_for(self.tokenizer, _MARKER)
