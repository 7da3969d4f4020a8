"""Detection with a token classifier, in real batches."""

import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import accumulate, compress, pairwise
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForTokenClassification, AutoTokenizer, PreTrainedTokenizerBase

from lettucedetect import checks, prompts, wording
from lettucedetect.detectors import checkpoint, decoding, ruling
from lettucedetect.detectors import taxonomy_head as heads
from lettucedetect.detectors.chunking import Chunker, Part, Plan
from lettucedetect.detectors.pipeline import Pipeline
from lettucedetect.detectors.prompt_utils import Folder, Formatter
from lettucedetect.detectors.request import Outcomes, Request, confident
from lettucedetect.engine import loading
from lettucedetect.engine.devices import pick_device
from lettucedetect.engine.engine import MAX_BATCH_TOKENS, Engine, EngineOwner
from lettucedetect.engine.models import reads_once
from lettucedetect.engine.rows import Floats, Tokens, encoder_for
from lettucedetect.inputs import Example
from lettucedetect.outcomes import Outcome
from lettucedetect.rules import apply_rules
from lettucedetect.rules.findings import Findings
from lettucedetect.schema import InputError, PredictionError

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
        model_path: A Hugging Face model id, a folder, or ``"starter"`` for the bundled detector. The default
            is LettuceDetect's English base model. One without a trained two-label classifier is refused.
        max_length: The most tokens in a row, prompt and answer together. The model's own limit applies if it
            is lower.
        device: By default CUDA, else MPS, else the CPU.
        lang: The language of `predict`'s templates: en, de, fr, es, it, pl, cn or hu.
        taxonomy_head: A plain encoder that gives each span a category and a subcategory. It runs in the
            detector's precision, or in ``"auto"`` in place of int8.
        include_taxonomy: The labels for that; see `resolve_taxonomy`.
        batch_size: The most rows in a batch. By default 16, and 256 on CUDA.
        max_batch_tokens: The most rows x longest row in a batch. A longer row runs alone. Under eager
            attention, rows x length squared is also kept below 512 times this.
        attn_implementation: ``"sdpa"`` or ``"eager"``. By default SDPA where the model has it.
        fast: Use the tuned back end for the model, unless attention is ``"eager"``.
        precision: ``"fp32"``, ``"int8"`` (CPU, fast path), ``"bf16"``, ``"fp16"``, or ``"auto"`` for the
            fastest on this device. The attribute then holds the one chosen.
        threshold: A token is flagged when its probability is above this. By default the one that was
            stored with the model in training, else 0.5.
        rules: Also check citations, literals and worked figures by rule. By default as the model's record
            says, which is on for the starter and off for other models.
        overflow: What `predict_prompt*` does with a pair over ``max_length``: ``"truncate"`` the
            prompt, with a warning, or ``"window"`` it. `predict` always reads everything.
        chunk_merge: Over chunks, a token gets its lowest (``"min"``) or highest (``"max"``) probability.
        max_chars: A longer prompt, context or answer is refused. So is an answer that must be cut, if its
            tokens times the context's are over 250 times this.
        templates: A folder to use in `predict`, with ``qa_prompt_<lang>.txt`` (``${question}``,
            ``${num_passages}``, ``${context}``) and ``summary_prompt_<lang>.txt`` (``${text}``). They are not
            stripped.
        progress: Show a bar during batch calls.
        model: A live model or a spy, used in place of loading one. A transformers model is never changed, so
            detectors can share it. For a lower precision it is copied, and the copy follows
            ``load_state_dict`` but not edits through ``.data``. Any other stand-in is moved to the device and
            put in eval mode.
        tokenizer: A live fast tokenizer, used in place of loading one.
        **kwargs: Passed to both loaders, such as ``revision``, ``token``, ``cache_dir`` or
            ``trust_remote_code``. A misspelt name raises a TypeError.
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
        rules: bool | None = None,
        overflow: str = "truncate",
        chunk_merge: str = "min",
        max_chars: int = checks.MAX_CHARS,
        templates: Folder = None,
        progress: bool = False,
        model: Any = None,
        tokenizer: PreTrainedTokenizerBase | None = None,
        **kwargs: Any,
    ) -> None:
        self.model_path, self.lang, self.templates, self.progress = model_path, lang, templates, progress
        settings = precision, attn_implementation, fast, batch_size, max_batch_tokens
        engine = Engine(pick_device(device), *settings, is_automatic=device is None)
        self.max_length = checks.positive_int("max_length", max_length)
        self.max_chars = checks.positive_int("max_chars", max_chars)
        if threshold is not None:
            checks.probability("threshold", threshold)
        if rules is not None and not isinstance(rules, bool):
            raise TypeError(f"rules must be True, False or None, not {rules!r}")
        self.overflow = checks.one_of("overflow", overflow, ("truncate", "window"))
        self.chunk_merge = checks.one_of("chunk_merge", chunk_merge, _MERGES)
        Formatter(lang, templates)  # A bad language or folder fails before the slow part.
        categories, subcategories = prompts.resolve_taxonomy(include_taxonomy)
        if isinstance(model, str | os.PathLike):
            raise TypeError("model takes a live model; give a name or a folder as model_path")

        saved = checkpoint.DetectorCheckpoint(model_path, kwargs)
        with loading.known_keywords(kwargs, type(self)):
            loader = AutoModelForTokenClassification
            self._take_engine(engine.load(saved, loader) if model is None else engine.adopt(model))
        self._expects_old_wording = model is None and checkpoint.is_published(model_path)
        checkpoint.check_labels(self.model)
        self.tokenizer = saved.tokenizer(AutoTokenizer) if tokenizer is None else tokenizer
        self.threshold = checkpoint.threshold_of(self.model) if threshold is None else float(threshold)
        self.rules = checkpoint.rules_of(self.model) if rules is None else rules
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
        return reads_once(self.model) and self._engine().shares_readings

    def result_settings(self) -> dict[str, Any]:
        """Return all that decides this detector's results, as JSON. A job resumes only if it is unchanged."""
        model, precision = self._engine().as_run()
        names = ("max_length", "lang", "threshold", "overflow", "chunk_merge")
        typer = self.typer if hasattr(type(self.typer), "result_settings") else None
        settings = {
            **super().result_settings(),
            **{name: getattr(self, name) for name in names},
            "precision": precision,
            "model": loading.digest(model, self.tokenizer),
            "templates": Formatter(self.lang, self.templates).texts(),
            "taxonomy": typer.result_settings() if typer else None,
        }
        if self.rules:  # Jobs from before the rules have no such key, and must still resume.
            settings["rules"] = True
        return settings

    def _detect(self, examples: Sequence[Example], request: Request, tick: Callable[[], object]) -> Outcomes:
        """Take each row its whole way: encode, run in batches, merge chunks, apply the rules and decode."""
        engine, encoder = self._engine(request.batch_size), encoder_for(self.tokenizer)
        checks.probability("threshold", self.threshold)
        length = loading.usable_length(engine.model, self.max_length)
        chunker = Chunker(encoder, length, Formatter(self.lang, self.templates, reads_once(engine.model)))
        plan, outcomes = self._plan(chunker, examples, request)
        findings = [
            apply_rules(example, self.lang, request.of(index).places)
            if self.rules and index not in plan.refused
            else Findings()
            for index, example in enumerate(examples)
        ]
        claims = self._add_claims(chunker, plan, findings)

        spell = cache(lambda id_: str(self.tokenizer.decode([id_], clean_up_tokenization_spaces=False)))
        run = engine.run([part.row for part in plan.parts], encoder.pad_id)
        for index, scored in _with_claims(self._merged(plan.parts, run), plan.answers, claims):
            outcome, wanted = outcomes[index], request.of(index)
            threshold = self.threshold if wanted.threshold is None else wanted.threshold
            if any(np.isnan(text.probs).any() for text in scored):
                outcome.error = "the model returned NaN for the answer's tokens"
            else:
                answer = ruling.ruled(scored[0], findings[index], scored[1:], threshold)
                if wanted.output_format == "tokens":
                    ids = np.append(plan.answers[index].ids, encoder.closing)
                    outcome.result = decoding.to_tokens(ids, answer.probs, threshold, spell)
                else:
                    _put_spans(outcome, examples[index].answer, answer, findings[index], wanted, threshold)
            tick()
        typed = [at for at in range(len(examples)) if request.of(at).output_format != "tokens"]
        if typed and self.typer is not None:
            _type_spans(self.typer, [examples[at] for at in typed], [outcomes[at] for at in typed], engine)
        return outcomes

    def _plan(self, chunker: Chunker, examples: Sequence[Example], request: Request) -> tuple[Plan, Outcomes]:
        """Fit the examples into rows, and start each one's outcome with what that refused or cut."""
        truncate = self.overflow == "truncate" and not request.strict
        memories = [request.of(index).memory for index in range(len(examples))]
        skipped = [request.of(index).skipped_chars for index in range(len(examples))]
        read = [
            example._replace(answer=example.answer[chars:])
            for example, chars in zip(examples, skipped, strict=True)
        ]
        plan = chunker.plan(read, truncate, _PRODUCT_A_CHARACTER * self.max_chars, memories)
        for index, (ids, offsets) in enumerate(plan.answers):
            plan.answers[index] = Tokens(ids, offsets + skipped[index])
        if plan.refused and not request.strict:
            row = min(plan.refused)
            raise InputError(plan.refused[row], row, "context")
        self._warn_of_wording(examples)
        outcomes: Outcomes = [Outcome(error=plan.refused.get(index)) for index in range(len(examples))]
        advice = wording.option('overflow="window"', "--overflow window")
        for index in plan.cut:
            outcomes[index].notes.append(f"{_TRUNCATED.format(chunker.max_length)}; {advice} reads all of it")
        return plan, outcomes

    def _add_claims(self, chunker: Chunker, plan: Plan, findings: Sequence[Findings]) -> list[range]:
        """Add each doubted citation's claim to the plan as an answer. Return their indices by example."""
        first = len(plan.answers)
        edges = accumulate((len(found.doubts) for found in findings), initial=first)
        indices = [range(start, stop) for start, stop in pairwise(edges)]
        if claims := [doubt.example for found in findings for doubt in found.doubts]:
            more = chunker.plan(claims, False, sys.maxsize)
            plan.parts.extend(part._replace(example=first + part.example) for part in more.parts)
            plan.answers.extend(more.answers)
        return indices

    def _warn_of_wording(self, examples: Sequence[Example]) -> None:
        """Say once that a published model was trained on other prompt templates than ours."""
        uses_template = not all(isinstance(example.source, str) for example in examples)
        if self._expects_old_wording and uses_template and not self.templates:
            self._expects_old_wording = False
            advice = wording.option("templates=...")
            checks.warn(
                UserWarning(checkpoint.OTHER_WORDING.format(self.model_path, "prompt templates", advice))
            )

    def _merged(
        self, parts: Sequence[Part], run: Iterator[tuple[int, Floats]]
    ) -> Iterator[tuple[int, Floats]]:
        """Yield each answer's probabilities, merged over its chunks, as soon as its last row has run."""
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


def _with_claims(
    merged: Iterator[tuple[int, Floats]], answers: Sequence[Tokens], claims: Sequence[range]
) -> Iterator[tuple[int, list[ruling.Scored]]]:
    """Yield each example's scored answer, followed by its scored claims, as soon as all of them have run."""
    example_of = {claim: index for index, indices in enumerate(claims) for claim in indices}
    done: dict[int, ruling.Scored] = {}
    for at, probs in merged:
        done[at] = ruling.Scored(answers[at].offsets, probs)
        index = example_of.get(at, at)
        needed = [index, *claims[index]]
        if all(text in done for text in needed):
            yield index, [done.pop(text) for text in needed]


def _put_spans(
    outcome: Outcome[list[Any]],
    text: str,
    answer: ruling.Scored,
    findings: Findings,
    wanted: Request,
    threshold: float,
) -> None:
    """Give an outcome its spans and score, and what its sentences will need if they were asked for."""
    spans, outcome.score = ruling.spans_and_score(text, answer, findings.flags, threshold)
    outcome.result = confident(spans, wanted.min_confidence)
    if wanted.output_format == "sentences":
        outcome.tokens = decoding.scored_tokens(answer.offsets, answer.probs)
        outcome.workings = sorted(clearing for clearing in findings.clearings if clearing.working)


def _type_spans(
    typer: heads.TaxonomyTyper, examples: Sequence[Example], outcomes: Outcomes, engine: Engine
) -> None:
    """Give each span a category and a subcategory. A row that can't be typed gets an error."""
    answers, contexts = [example.answer for example in examples], [example.evidence for example in examples]
    spans = [outcome.result or [] for outcome in outcomes]
    try:
        if hasattr(type(typer), "type_spans_batch"):
            typer.type_spans_batch(answers, contexts, spans, engine.batch_size, engine.max_batch_tokens)
        else:  # This is a typer that the user wrote, or a mock.
            for row in compress(zip(answers, contexts, spans, strict=True), spans):
                typer.type_spans(*row)
    except PredictionError as error:
        for index, cause in error.failures.items():
            outcomes[index].error = cause
