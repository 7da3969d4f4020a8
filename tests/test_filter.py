"""The live guard that gives text back: whole, or without what was flagged."""

import asyncio
import gc
import pickle
import threading
import weakref
from itertools import pairwise

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from lettucedetect import AsyncDetector, LLMDetector, PredictionError
from lettucedetect.detectors.base import BaseDetector
from lettucedetect.engine.memory import Memory
from lettucedetect.sentences.splitting import Splitter
from lettucedetect.serving.filtering import FlaggedSentence
from tests import fakes
from tests.test_async import Held, collect
from tests.test_sentences import Quoting
from tests.test_splitting import FRAGMENTS

SKY = ["The sky is blue."]
MARKDOWN = """  # The sky

It is blue.  It is big.[1]\r
\r
1. One. **Two. Three.**
   - Four

```python
x = items[2]

print(x)
```

| a | b |
|---|:-:|
| 1 | 2 |

> Five. \n\n"""


class Reading(BaseDetector):
    """Records each answer that it is given, and flags nothing."""

    predict_prompt = predict_prompt_batch = None

    def __init__(self):
        self.answers = []

    def predict(self, context, answer, question=None, output_format="spans", min_confidence=0.0):
        self.answers.append(answer)
        return []


@pytest.fixture
def guard(detect):
    return AsyncDetector(detect(fakes.flagging(red=0.9, green=0.6, bob=float("nan"))))


def sent(guard, deltas, **options):
    return asyncio.run(collect(guard.filter(SKY, deltas, **options)))


def in_step(guard, sentences, **options):
    """Filter an answer whose writer waits for each verdict, so that each sentence has a check of its own."""

    async def main():
        texts, seen = [], asyncio.Semaphore(1)

        async def deltas():
            for sentence in sentences:
                yield sentence
                await seen.acquire()

        async for text in guard.filter(SKY, deltas(), **options):
            texts.append(text)
            seen.release()
        return texts

    return asyncio.run(main())


@pytest.mark.parametrize("text", [MARKDOWN, "", " \n", "No stop"])
def test_what_is_not_flagged_comes_back_exactly(guard, text):
    assert "".join(sent(guard, text)) == "".join(guard.filter_sync(SKY, iter(text))) == text


@given(
    st.lists(st.sampled_from([*FRAGMENTS, " red "])).map("".join), st.lists(st.integers(0, 40)).map(sorted)
)
def test_however_it_is_cut_the_same_text_is_sent(detect, text, cuts):
    guard = AsyncDetector(detect(fakes.flagging(red=0.9)))

    async def deltas():
        for start, end in pairwise([0, *cuts, None]):
            yield text[start:end]
            await asyncio.sleep(0.001)

    assert sent(guard, deltas()) == sent(guard, text)
    assert "".join(sent(guard, deltas(), on_flag=lambda sentence: sentence["text"])) == text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It is. It is red.[1] Go.\n", "It is. X Go.\n"),
        (
            "## Red\n\n1. Is red. Go.\n2. Two\n   - [x] red\n\n> > red",
            "## X\n\n1. X Go.\n2. Two\n   - [x] X\n\n> > X",
        ),
        ("| red | b |\n|---|---|\n| 1 | a \\| red |", "| X | X |\n|---|---|\n| X | X |"),
        ("A | red\n--|--\n1 | 2", "X | X\n--|--\n1 | 2"),
        ("```red\nif a:\n    red()\n```\nGo.", "```red\nif a:\n    X\n```\nGo."),
        ("```py is red\na\n```", "```\na\n```"),
        ("**Is red. Two.** Go. *One. Is red.* Go.", "**X Two.** Go. *One. X* Go."),
        ("- ***Is red. Two.*** Is 2 * 3 or a_b `*` red.", "- ***X Two.*** X"),
    ],
)
def test_a_notice_takes_the_sentences_place_and_the_markdown_stays_valid(guard, text, expected):
    def structure(markdown):
        blocks = MarkdownIt().enable("table").parse(markdown)
        inline = [child for block in blocks for child in block.children or () if child.nesting]
        return [token.type for token in blocks + inline]

    assert "".join(sent(guard, text, notice="X")) == expected
    assert "".join(sent(guard, text)) == expected.replace("X", "[withheld]")
    assert structure(expected.replace("X", "[withheld]")) == structure(text)


def test_emphasis_within_the_sentence_goes_with_it(guard):
    assert sent(guard, "- **Sky:** it is *red*.", notice="X") == ["- X"]
    assert sent(guard, "| red |", notice="a|b") == ["| a\\|b |"]


def test_stop_raises_after_the_text_before_and_stops_reading(guard):
    texts, closed = [], []

    async def deltas():
        try:
            yield "It is blue. It is red. It"
            await asyncio.Event().wait()
        finally:
            closed.append(True)

    async def main():
        with pytest.raises(FlaggedSentence) as caught:  # noqa: PT012
            async for text in guard.filter(SKY, deltas(), on_flag="stop"):
                texts.append(text)
        assert closed
        return caught.value

    error = asyncio.run(main())
    assert (texts, error.sentence["text"], error.sentence["start"]) == (["It is blue."], "It is red.", 12)
    assert "red" not in f"{error} {error!r}"
    assert pickle.loads(pickle.dumps(error)).sentence == error.sentence


def test_a_function_gives_the_text_to_send(guard):
    async def corrected(sentence):
        return sentence["evidence"][0]["text"]

    assert sent(guard, "Hi. The sky is red.", on_flag=corrected) == ["Hi.", " The sky is blue."]
    assert sent(guard, "Is red.", on_flag=lambda sentence: "") == []
    with pytest.raises(TypeError, match="on_flag's result must be a string"):
        sent(guard, "Is red.", on_flag=lambda sentence: None)


@pytest.mark.parametrize(
    "bad", [{"on_flag": "hide"}, {"on_error": "ignore"}, {"timeout": 0}, {"threshold": 2}, {"notice": None}]
)
def test_a_bad_setting_fails_at_the_call(guard, bad):
    for call in guard.filter, guard.filter_sync:
        with pytest.raises((ValueError, TypeError), match=next(iter(bad))):
            call(SKY, "It is.", **bad)


def test_one_model_serves_a_strict_use_and_a_lenient_one(guard):
    async def flags(threshold):
        return [
            bool(await guard.predict(SKY, "Is green.", None, "spans", threshold=threshold)),
            bool(await guard.predict_prompt("sky", "Is green.", "spans", threshold=threshold)),
            (await collect(guard.stream(SKY, "Is green.", threshold=threshold)))[0]["flagged"],
            await collect(guard.filter(SKY, "Is green.", threshold=threshold)) == ["[withheld]"],
        ]

    async def together():
        return await asyncio.gather(flags(None), flags(0.7))

    assert asyncio.run(together()) == [[True] * 4, [False] * 4]


def test_a_failed_check_raises_unless_text_may_pass(guard):
    with pytest.raises(PredictionError, match="NaN"):
        next(guard.filter_sync(SKY, "Hi bob."))
    with pytest.warns(RuntimeWarning, match="failed with PredictionError.*unchecked"):
        assert sent(guard, "Hi bob.\n", on_error="pass") == ["Hi bob.", "\n"]


def test_a_judge_that_misquotes_is_a_failed_check():
    with pytest.raises(PredictionError, match="not in the answer"):
        sent(AsyncDetector(LLMDetector(client=Quoting("elsewhere"), cache_file=False)), "It is red.")


def test_a_slow_check_raises_unless_text_may_pass(detect):
    model = Held()
    guard = AsyncDetector(detect(model))
    try:
        with pytest.raises(TimeoutError, match=r"timeout=0\.05"):
            next(guard.filter_sync(SKY, "Is red.", timeout=0.05))
        with pytest.warns(RuntimeWarning, match="longer than timeout.*unchecked"):
            assert sent(guard, "Is red.", timeout=0.05, on_error="pass") == ["Is red."]
    finally:
        model.free.set()


def test_a_broken_writers_unfinished_sentence_is_not_sent(guard):
    def deltas():
        yield "It is blue. It is"
        raise ConnectionError

    texts = guard.filter_sync(SKY, deltas(), on_error="pass")
    assert next(texts) == "It is blue."
    with pytest.raises(ConnectionError):
        next(texts)


def test_the_plain_twin_works_inside_a_running_loop_and_leaves_no_thread(guard):
    async def in_a_notebook():
        texts = guard.filter_sync(SKY, "Is red. Is blue.")
        first = next(texts)
        texts.close()
        return first

    assert asyncio.run(in_a_notebook()) == "[withheld]"
    for thread in threading.enumerate():
        if thread.name in ("lettucedetect-filter", "lettucedetect-deltas"):
            thread.join(60)
            assert not thread.is_alive()


def test_the_text_that_checks_read_grows_linearly():
    def read(count):
        reading = Reading()
        in_step(AsyncDetector(reading), ["The ferry carries many passengers. "] * count)
        assert len(reading.answers) == count
        return sum(map(len, reading.answers))

    assert read(320) < 5 * read(80)


def test_offsets_are_into_the_whole_answer_past_the_look_back(guard):
    answer = "The sky is blue.\n" * 600 + "It is red."
    sentences = asyncio.run(collect(guard.stream(SKY, answer)))
    assert sentences == guard.detector.predict(SKY, answer, output_format="sentences")


@pytest.mark.parametrize(
    ("start", "filler", "last", "kept"),
    [
        (["So 80 + 15 = 95. ", "Hello. "], "It is a fine day. ", "It is 95.", "So 80 + 15 = 95.\nIt is a"),
        (["Hello.\n`", "``python\n"], "x = items[2] + more\n", "y = 1", "```python\nx = items"),
        (
            ["Hello.\n|", " Day | Price |\n"],
            "| Monday | twelve |\n",
            "| Sunday | one |",
            "| Day | Price |\n| Monday",
        ),
    ],
)
def test_the_look_back_keeps_what_a_sentence_depends_on(start, filler, last, kept):
    reading = Reading()
    sent(AsyncDetector(reading), "".join(start) + filler * (4000 // len(filler) + 1) + last)
    assert reading.answers[-1].startswith(kept)
    assert "Hello" not in reading.answers[-1]


def test_no_splitting_runs_on_the_event_loop(guard, monkeypatch):
    threads, feed = set(), Splitter.feed
    monkeypatch.setattr(
        Splitter, "feed", lambda *given: threads.add(threading.current_thread()) or feed(*given)
    )
    assert "".join(sent(guard, ["word "] * 50)) == "word " * 50
    assert threads
    assert threading.current_thread() not in threads


def test_waiting_plain_iterators_hold_up_no_other_stream(guard):
    everyone, free = threading.Barrier(41, timeout=60), threading.Event()

    def waiting():
        everyone.wait()
        free.wait(60)
        yield "Late."

    async def main():
        slow = [asyncio.create_task(collect(guard.filter(SKY, waiting()))) for _ in range(40)]
        await asyncio.to_thread(everyone.wait)
        assert await collect(guard.filter(SKY, iter(["Ready."]))) == ["Ready."]
        assert not any(task.done() for task in slow)
        free.set()
        assert await asyncio.gather(*slow) == [["Late."]] * 40

    asyncio.run(main())


def test_a_model_that_reads_once_starts_before_the_first_delta_and_then_forgets(detect, monkeypatch):
    detector = detect(fakes.tiny_model(read_once=True))
    memories, kept, has_read, keep = [], [], threading.Event(), Memory.keep

    def recorded(memory, reader, path, reading):
        memories.append(weakref.ref(memory))
        kept.append(reading)
        keep(memory, reader, path, reading)
        has_read.set()

    def deltas():
        assert has_read.wait(60)
        yield from ("The sky is red. ", "It is big.")

    guard, passages = AsyncDetector(detector), [fakes.words(80)]
    expected = detector.predict(passages, "The sky is red. It is big.", "why", "sentences")
    monkeypatch.setattr(Memory, "keep", recorded)
    sentences = asyncio.run(collect(guard.stream(passages, deltas(), "why")))
    assert sentences[-1]["score"] == pytest.approx(expected[-1]["score"], abs=1e-4)
    assert len(set(map(id, kept))) == 2 < len(kept)  # The passages and the question were each read once.

    asyncio.run(guard.predict(["sky"], "Hi."))  # The worker has now let go of its last batch.
    gc.collect()
    assert memories[0]() is None


@pytest.mark.parametrize(
    ("gap", "reads_once", "first_read"), [(" ", True, 2), ("\n- ", True, 0), (" ", False, 0)]
)
def test_within_a_line_a_model_that_reads_once_looks_back_one_sentence(detect, gap, reads_once, first_read):
    detector = detect(fakes.tiny_model(read_once=reads_once), threshold=0.0)
    sentences = ["The sky is red. ", "It is green. ", f"It is big.{gap}", "The sea is blue."]
    answer, seen = "".join(sentences), []

    def record(sentence):
        seen.append(sentence)
        return sentence["text"]

    assert "".join(in_step(AsyncDetector(detector), sentences, on_flag=record)) == answer
    read = "".join(sentences[first_read:])
    expected = detector.predict(SKY, read, output_format="sentences")[-1]
    assert seen[-1]["score"] == pytest.approx(expected["score"], abs=1e-5)
    assert [answer[span["start"] : span["end"]] for span in seen[-1]["spans"]] == [expected["text"]]


def test_the_rules_judge_a_long_stream_as_they_judge_the_whole_answer(detect):
    detector = detect(fakes.Spy(lambda ids: torch.where(ids == fakes.id_of("9"), 0.9, 0.1)), rules=True)
    passages = ["The room costs $80 a night.", "Parking costs $15 a night."]
    filler = "It is a fine day for a walk by the sea. " * 110
    code = "\n```\n" + "x = items[7] + more_items[8]\n" * 150 + "```\n"
    answer = f"The room costs $80. [5] So it is $80 + $15 = $95. {filler}{code}Room and parking come to $95."

    sentences = asyncio.run(collect(AsyncDetector(detector).stream(passages, answer)))
    whole = detector.predict(passages, answer, output_format="sentences")
    assert [sentence["spans"] for sentence in sentences] == [sentence["spans"] for sentence in whole]
    assert [span["text"] for sentence in sentences for span in sentence["spans"]] == ["[5]"]
    assert sentences[-1]["working"]
