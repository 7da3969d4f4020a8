"""Detection with a language model as the judge. Imports no torch."""

import os
import threading
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing, suppress
from queue import Empty, SimpleQueue
from typing import Any, Literal

from lettucedetect import checks
from lettucedetect.detectors import llm_judge, llm_quotes
from lettucedetect.detectors.arguments import Example
from lettucedetect.detectors.base import BatchDetector, Passages, Tick, confident, verdict_from
from lettucedetect.detectors.llm_cache import ReplyCache
from lettucedetect.detectors.llm_client import LLMClient, make_llm_client
from lettucedetect.detectors.llm_judge import Item, UnreadableReply
from lettucedetect.detectors.prompt_utils import Folder, Formatter
from lettucedetect.schema import EndpointError, PredictionError, RowWarning, Span

_GIVE_UP_AFTER = 100  # Failed requests in a row. By then the key, the address or the quota is at fault.


class LLMDetector(BatchDetector):
    """Asks a language model to quote the unsupported parts, one request a row, many rows at once.

    Args:
        model: The model's name at the provider.
        temperature: Its sampling temperature.
        lang: The language of the texts: en, de, fr, es, it, pl, cn or hu.
        zero_shot: Leave out the few-shot examples.
        fewshot_path: A JSON list of ``{source, answer, hallucination_list}`` to use as examples.
        prompt_path: A template to use in place of the judge prompt.
        cache_file: Where to keep replies; by default in the user's cache folder. False keeps none.
        provider: Only ``"openai"``, which covers any compatible server.
        client: Your own `LLMClient`, in place of ``provider`` and ``client_kwargs``.
        include_reasoning: Give each span ``reasoning`` and ``confidence``.
        include_taxonomy: Give each span ``category`` and ``subcategory``; see `resolve_taxonomy`.
        min_confidence: Drop less confident spans from every call.
        verify: Check the spans found with a second request.
        max_workers: The most requests in flight.
        on_error: For a reply that is unreadable twice, ``"raise"``, or ``"ignore"`` and warn.
        max_chars: A longer prompt, context or answer is refused.
        templates: A folder of ``{qa,summary}_prompt_<lang>.txt`` to use in `predict`.
        progress: Show a bar during batch calls.
        batch_size: Has no effect, here or in a call.
        **client_kwargs: Passed to `OpenAIClient`, such as ``base_url`` or ``timeout``.
    """

    def __init__(
        self,
        model: str = "gpt-4.1-mini",
        temperature: float = 0.0,
        lang: str = "en",
        zero_shot: bool = False,
        fewshot_path: str | os.PathLike[str] | None = None,
        prompt_path: str | os.PathLike[str] | None = None,
        cache_file: str | os.PathLike[str] | Literal[False] | None = None,
        provider: str = "openai",
        client: LLMClient | None = None,
        include_reasoning: bool = False,
        include_taxonomy: Any = False,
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
        self.model, self.temperature, self.lang, self.verify = model, temperature, lang, verify
        self.templates, self.progress = templates, progress
        self.min_confidence = checks.probability("min_confidence", min_confidence)
        self.max_workers = checks.positive_int("max_workers", max_workers)
        self.max_chars = checks.positive_int("max_chars", max_chars)
        self.on_error = checks.one_of("on_error", on_error, ("raise", "ignore"))
        Formatter(lang, templates)  # A bad language or folder fails here, not at the first call.
        examples = [] if zero_shot else llm_judge.read_examples(fewshot_path)
        self._judge = llm_judge.Judge(prompt_path, examples, include_reasoning, include_taxonomy)
        self._cache = None if cache_file is False else ReplyCache(cache_file)
        self.client = make_llm_client(provider, **client_kwargs) if client is None else client

    # These four differ from the inherited ones only in their default format.

    def predict(
        self,
        context: Passages,
        answer: str,
        question: str | None = None,
        output_format: str = "spans",
        min_confidence: float = 0.0,
    ) -> list[Any]:
        return super().predict(context, answer, question, output_format, min_confidence)

    def predict_prompt(
        self, prompt: str, answer: str, output_format: str = "spans", min_confidence: float = 0.0
    ) -> list[Any]:
        return super().predict_prompt(prompt, answer, output_format, min_confidence)

    def predict_prompt_batch(
        self,
        prompts: Iterable[str],
        answers: Iterable[str],
        output_format: str = "spans",
        *args: Any,
        **kwargs: Any,
    ) -> list[list[Any]]:
        return super().predict_prompt_batch(prompts, answers, output_format, *args, **kwargs)

    def predict_batch(
        self,
        contexts: Iterable[Passages],
        answers: Iterable[str],
        questions: Iterable[str | None] | None = None,
        output_format: str = "spans",
        *args: Any,
        **kwargs: Any,
    ) -> list[list[Any]]:
        return super().predict_batch(contexts, answers, questions, output_format, *args, **kwargs)

    def result_settings(self) -> dict[str, Any]:
        return (
            super().result_settings()
            | {name: getattr(self, name) for name in ("model", "temperature", "verify")}
            | {
                "endpoint": self._endpoint(),
                "prompt": self._judge.question("${context}", "${answer}", self.lang),
                "schema": self._judge.schema,
                "templates": Formatter(self.lang, self.templates).texts(),
                "detector_min_confidence": self.min_confidence,
            }
        )

    def _endpoint(self) -> str:
        return (
            str(self.client.endpoint)
            if isinstance(self.client, LLMClient)
            else type(self.client).__qualname__
        )

    def _detect(
        self,
        examples: Sequence[Example],
        output: str,
        min_confidence: float,
        batch_size: int | None,
        tick: Tick,
    ) -> list[Any]:
        formatter = Formatter(self.lang, self.templates)
        pairs = [(formatter.prompt(source), answer) for source, answer in examples]
        results: list[Any] = [None] * len(pairs)
        failures, ignored, misquoted, streak = {}, [], [], 0
        with closing(_concurrently(self._find, pairs, self.max_workers)) as outcomes:
            for row, outcome in outcomes:
                tick()
                unreadable = isinstance(outcome, UnreadableReply)
                streak = streak + 1 if isinstance(outcome, Exception) and not unreadable else 0
                if unreadable and self.on_error == "ignore":
                    ignored.append(row)
                    outcome = [], 0
                if not isinstance(outcome, Exception):
                    misquoted += [row] * bool(outcome[1])
                    results[row] = _shape(pairs[row][1], outcome[0], output, min_confidence)
                elif streak < _GIVE_UP_AFTER:
                    failures[row] = str(outcome) or type(outcome).__name__
                else:
                    cause = f"gave up after {streak} failed requests in a row; the last: {outcome}"
                    unsent = {row: cause for row, result in enumerate(results) if result is None}
                    raise EndpointError(unsent | failures, results)
        if misquoted:
            checks.warn(
                RowWarning("the judge quoted text that is not in the answer; it gives no span", misquoted)
            )
        if ignored:
            checks.warn(
                RowWarning('the reply was unreadable, and on_error="ignore" reports no spans', ignored)
            )
        if failures:
            raise PredictionError(failures, results)
        return results

    def _find(self, prompt: str, answer: str) -> tuple[list[Span], int]:
        """One row's spans, and how many of the judge's quotes are not in the answer."""
        if not answer.strip():
            return [], 0
        question = self._judge.question(prompt, answer, self.lang)
        spans, lost = llm_quotes.locate(answer, self._ask(question, self._judge.schema, "hallucination_list"))
        spans = confident(spans, self.min_confidence)
        if self.verify and spans:
            question = self._judge.verify_question(prompt, answer, [span["text"] for span in spans])
            rulings: dict[str, list[Any]] = {}
            for item in self._ask(question, self._judge.verify_schema, "verifications"):
                rulings.setdefault(item["text"], []).append(item.get("is_hallucination"))
            spans = [span for span in spans if (rulings.get(span["text"]) or [True]).pop(0) is not False]
        return spans, lost

    def _ask(self, question: str, schema: dict[str, Any], field: str) -> list[Item]:
        request: dict[str, Any] = {
            "system": llm_judge.SYSTEM,
            "user": checks.encodable(question),
            "model": self.model,
            "temperature": self.temperature,
            "schema": schema,
        }
        key = ReplyCache.key(self._endpoint(), request)
        if self._cache:
            with suppress(UnreadableReply):
                return llm_judge.parse(self._cache.get(key), field)
        for _ in range(2):
            reply = self.client.complete(**request)
            try:
                items = llm_judge.parse(reply, field)
            except UnreadableReply as error:
                cause = str(error)
                continue
            if self._cache:
                self._cache.put(key, reply)
            return items
        raise UnreadableReply(f"the judge's reply was unreadable twice: {cause}")


def _shape(answer: str, spans: list[Span], output: str, min_confidence: float) -> Any:
    if output == "tokens":
        return llm_quotes.to_words(answer, spans)
    kept = llm_quotes.disjoint(answer, confident(spans, min_confidence))
    return kept if output == "spans" else {**verdict_from(spans), "spans": kept}


def _concurrently(
    work: Callable[..., Any], calls: Sequence[Any], workers: int
) -> Generator[tuple[int, Any], None, None]:
    """Yield each call's index and its result or exception, as it ends. Closing cancels those not begun.

    The threads are daemons, unlike an executor's, so Ctrl-C need not wait for a slow server.
    """
    pending: SimpleQueue[int] = SimpleQueue()
    done: SimpleQueue[tuple[int, Any]] = SimpleQueue()
    cancelled = threading.Event()

    def serve() -> None:
        with suppress(Empty):
            while not cancelled.is_set():
                index = pending.get_nowait()
                try:
                    done.put((index, work(*calls[index])))
                except BaseException as error:
                    done.put((index, error))

    try:
        for index in range(len(calls)):
            pending.put(index)
        for _ in range(min(workers, len(calls))):
            threading.Thread(target=serve, daemon=True).start()
        for _ in calls:
            index, outcome = done.get()
            if isinstance(outcome, KeyboardInterrupt | SystemExit):
                raise outcome
            yield index, outcome
    finally:
        cancelled.set()
