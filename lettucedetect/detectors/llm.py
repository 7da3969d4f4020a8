"""Detection with a language model as the judge. This module does not import torch."""

import math
import os
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from typing import Any, Literal

from lettucedetect import checks
from lettucedetect.detectors.judge import quotes
from lettucedetect.detectors.judge.cache import ReplyCache
from lettucedetect.detectors.judge.calls import JudgePipeline
from lettucedetect.detectors.judge.prompt import SYSTEM, Judge, read_examples
from lettucedetect.detectors.judge.reply import Item, UnreadableReply, parse
from lettucedetect.detectors.judge.threads import concurrently, stop_if_cancelled
from lettucedetect.detectors.llm_client import LLMClient, NowhereToSend, OpenAIClient, make_llm_client
from lettucedetect.detectors.prompt_utils import Folder, Formatter
from lettucedetect.detectors.request import Outcomes, Request, confident
from lettucedetect.inputs import Example
from lettucedetect.outcomes import Outcome, best_confidence
from lettucedetect.prompts import Taxonomy
from lettucedetect.schema import Span
from lettucedetect.wording import option

_GIVE_UP_AFTER = 100  # Failed requests in a row. By then the key, the address or the quota is at fault.


class LLMDetector(JudgePipeline):
    """Asks a language model to quote the unsupported parts, one request a row, many rows at once.

    It has the calls of `HallucinationDetector`. Their default format is ``"spans"`` here, and stays
    ``"tokens"`` through ``HallucinationDetector("llm")``.

    A quote takes its first occurrence that no earlier quote took, and prefers one that stands alone to one
    inside a word or number. Case and spacing may differ, and spans that overlap are joined. Tokens are the
    answer's words: ``prob`` is 0.1 for a clean one, and otherwise the span's confidence, or 0.9. The score is
    the highest confidence, 1 if the spans have none, and 0 with no span. A call's ``threshold`` keeps the
    spans whose confidence is above it, and with a warning those that have none.

    JSON is also read from a code fence or after a model's thinking, but never from inside the thinking.
    Prose, a refusal, a cut reply and a list of only empty quotes are unreadable. After Ctrl-C nothing more is
    sent, and the call returns within a second. Its threads end with it, unless they are still connecting,
    pausing before a retry, or inside your own client.

    Args:
        model: The model's name at the provider.
        temperature: Its sampling temperature. None leaves it out, for models that refuse one.
        lang: The language of the texts: en, de, fr, es, it, pl, cn or hu.
        zero_shot: Leave out the few-shot examples.
        fewshot_path: A JSON list of ``{source, answer, hallucination_list}`` to use as examples. The built-in
            ones are in English.
        prompt_path: A template to use in place of the judge prompt, with ``${context}`` and ``${answer}``,
            and optionally ``${lang}``, ``${fewshot_block}`` and ``${response_format_block}``.
        cache_file: Where to keep replies; by default in the user's cache folder. False keeps none. A file
            that cannot be written is still read, with a warning, and so is a ``NAME.spare`` beside it. A
            ``NAME.json`` is taken for 0.2.3's cache and left alone, and ``NAME.json.sqlite`` is used.
        provider: Only ``"openai"``, which covers any compatible server.
        client: Your own `LLMClient`, in place of ``provider`` and ``client_kwargs``.
        include_reasoning: Give each span ``reasoning`` and ``confidence``.
        include_taxonomy: Give each span ``category`` and ``subcategory``; see `resolve_taxonomy`. Your own
            categories alone give no subcategory.
        min_confidence: Drop less confident spans from every call.
        verify: Check the spans with a second request, and remove those that it rejects.
        max_workers: The most requests in flight.
        on_error: For a reply that is unreadable twice, ``"raise"``, or ``"ignore"`` it with a warning and no
            spans. A failed request always fails its row.
        max_chars: A longer prompt, context or answer is refused.
        templates: A folder of ``{qa,summary}_prompt_<lang>.txt`` to use in `predict`.
        progress: Show a bar during batch calls.
        batch_size: Has no effect, here or in a call.
        **client_kwargs: Passed to `OpenAIClient`, such as ``base_url`` or ``timeout``.
    """

    def __init__(
        self,
        model: str = "gpt-4.1-mini",
        temperature: float | None = 0.0,
        lang: str = "en",
        zero_shot: bool = False,
        fewshot_path: str | os.PathLike[str] | None = None,
        prompt_path: str | os.PathLike[str] | None = None,
        cache_file: str | os.PathLike[str] | Literal[False] | None = None,
        provider: str = "openai",
        client: LLMClient | None = None,
        include_reasoning: bool = False,
        include_taxonomy: Taxonomy = False,
        min_confidence: float = 0.0,
        verify: bool = False,
        *,
        max_workers: int = 30,
        on_error: str = "raise",
        max_chars: int = checks.MAX_CHARS,
        templates: Folder = None,
        progress: bool = False,
        batch_size: int | None = None,
        **client_kwargs: Any,
    ) -> None:
        if client_kwargs.pop("native", None):
            raise ValueError(
                "the native generative mode of lettucedetect 0.2.3 is not provided by this rework"
            )
        checks.no_typos(client_kwargs, type(self), OpenAIClient)
        self.model, self.temperature, self.lang, self.verify = model, temperature, lang, verify
        self.templates, self.progress = templates, progress
        self.min_confidence = checks.probability("min_confidence", min_confidence)
        self.max_workers = checks.positive_int("max_workers", max_workers)
        self.max_chars = checks.positive_int("max_chars", max_chars)
        self.on_error = checks.one_of("on_error", on_error, ("raise", "ignore"))
        Formatter(lang, templates)  # A bad language or folder fails here, not at the first call.
        examples = [] if zero_shot else read_examples(fewshot_path)
        self._judge = Judge(prompt_path, examples, include_reasoning, include_taxonomy)
        self._cache = None if cache_file is False else ReplyCache(cache_file)
        self.client = make_llm_client(provider, **client_kwargs) if client is None else client

    def result_settings(self) -> dict[str, Any]:
        """Return all that decides this detector's results, as JSON."""
        return {
            **super().result_settings(),
            **{name: getattr(self, name) for name in ("model", "temperature", "verify")},
            "endpoint": self._endpoint(),
            "prompt": self._judge.question("${context}", "${answer}", self.lang),
            "schema": self._judge.schema,
            "templates": Formatter(self.lang, self.templates).texts(),
            "detector_min_confidence": self.min_confidence,
        }

    def _endpoint(self) -> str:
        client = self.client
        return str(client.endpoint) if isinstance(client, LLMClient) else type(client).__qualname__

    def _detect(self, examples: Sequence[Example], request: Request, tick: Callable[[], object]) -> Outcomes:
        formatter = Formatter(self.lang, self.templates)
        pairs = [(formatter.prompt(source), answer) for source, answer in examples]

        def judge(row: int) -> Outcome[list[Any]]:
            return self._judged(*pairs[row], request.of(row))

        outcomes: dict[int, Outcome[list[Any]]] = {}
        streak, cause = 0, ""
        with closing(concurrently(judge, len(pairs), self.max_workers)) as finished:
            for row, result in finished:
                if isinstance(result, NowhereToSend):
                    raise result
                tick()
                if isinstance(result, Outcome):
                    outcomes[row], streak = result, 0
                    continue
                streak += 1
                if streak == _GIVE_UP_AFTER:
                    cause = f"gave up after {streak} failed requests in a row; the last: {result}"
                    break
                outcomes[row] = Outcome(error=str(result) or type(result).__name__)
        return [outcomes.get(row) or Outcome(error=cause, gave_up=True) for row in range(len(pairs))]

    def _judged(self, prompt: str, answer: str, request: Request) -> Outcome[list[Any]]:
        """Judge one row. A request that fails is raised, and an unreadable reply is the row's error."""
        notes = []
        try:
            spans, lost = self._find(prompt, answer)
            if lost and not spans and request.strict:  # A count of verdicts would take the row for clean.
                return Outcome(error="the judge found a fault, but what it quoted is not in the answer")
            if lost:
                notes.append("the judge quoted text that is not in the answer; it gives no span")
        except UnreadableReply as error:
            if request.strict or self.on_error != "ignore":
                return Outcome(error=str(error))
            spans = []
            notes.append('the reply was unreadable, and on_error="ignore" reports no spans')
        score = best_confidence(spans)
        if request.threshold is not None:
            if any("confidence" not in span for span in spans):
                advice = f"{option('include_reasoning=True')} asks the judge for one"
                notes.append(f"a span with no confidence is kept at any threshold; {advice}")
            spans = [span for span in spans if span.get("confidence", math.inf) > request.threshold]
        if request.output_format == "tokens":
            return Outcome(quotes.to_words(answer, spans), notes=notes)
        return Outcome(quotes.disjoint(answer, confident(spans, request.min_confidence)), score, notes=notes)

    def _find(self, prompt: str, answer: str) -> tuple[list[Span], int]:
        """Return one row's spans, and how many of the judge's quotes are not in the answer."""
        if not answer.strip():
            return [], 0
        question = self._judge.question(prompt, answer, self.lang)
        spans, lost = quotes.locate(answer, self._ask(question, self._judge.schema, "hallucination_list"))
        spans = confident(spans, self.min_confidence)
        if self.verify and spans:
            spans = self._verified(prompt, answer, spans)
        return spans, lost

    def _verified(self, prompt: str, answer: str, spans: list[Span]) -> list[Span]:
        """Ask again about the spans, and drop the rejected ones. Repeated texts are matched in order."""
        question = self._judge.verify_question(prompt, answer, [span["text"] for span in spans])
        rulings: dict[str, list[bool]] = {}
        for item in self._ask(question, self._judge.verify_schema, "verifications"):
            rulings.setdefault(item["text"], []).append(item.get("is_hallucination", True))
        kept = []
        for span in spans:
            waiting = rulings.get(span["text"])
            if not waiting or waiting.pop(0):
                kept.append(span)
        return kept

    def _ask(self, question: str, schema: dict[str, Any], field: str) -> list[Item]:
        """Return the items of the cached reply, or of a new one. An unreadable one is asked for again."""
        request: dict[str, Any] = {"system": SYSTEM, "user": checks.encodable(question), "schema": schema}
        request |= {"model": self.model, "temperature": self.temperature}
        key = ReplyCache.key(self._endpoint(), request)
        if self._cache:
            with suppress(UnreadableReply):
                return parse(self._cache.get(key), field)
        for _ in range(2):
            stop_if_cancelled()
            reply = self.client.complete(**request)
            try:
                items = parse(reply, field)
            except UnreadableReply as error:
                cause = str(error)
                continue
            if self._cache:
                self._cache.put(key, reply)
            return items
        raise UnreadableReply(f"the judge's reply was unreadable twice: {cause}")
