"""Calls that share batches, and streams."""

import asyncio
import os
import subprocess
import sys
import threading
from unittest.mock import Mock

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from lettucedetect import AsyncDetector, LLMDetector, PredictionError, RowWarning
from lettucedetect.detectors.base import BaseDetector
from lettucedetect.schema import InputTypeError
from tests import fakes
from tests.test_sentences import Quoting

ANSWER = 'Dr. Bob paid 240.50 for it. The sky is red!\n- one\n| a. B | 2 |\nHe said "Go. Now." 好。停车。 End'


class Held:
    """A model whose forwards wait until the test lets them go."""

    def __init__(self, **probabilities):
        self.spy, self.sizes = fakes.flagging(red=0.9, **probabilities), []
        self.entered, self.free = threading.Event(), threading.Event()

    def __call__(self, input_ids, attention_mask):
        self.sizes.append(len(input_ids))
        self.entered.set()
        assert self.free.wait(60)
        if (input_ids == fakes.id_of("cafe")).any():
            raise KeyError("cafe")
        return self.spy(input_ids=input_ids, attention_mask=attention_mask)

    async def running(self, call):
        task = asyncio.ensure_future(call)
        await asyncio.to_thread(self.entered.wait, 60)
        return task


async def collect(sentences):
    return [sentence async for sentence in sentences]


def test_waiting_calls_of_any_format_share_a_forward_and_equal_single_calls(detect):
    spy = fakes.flagging(red=0.9, green=0.6)
    detector = detect(spy)
    calls = [
        ("sky", "Is red. So green.", form, least)
        for form in ("tokens", "spans", "sentences")
        for least in (0, 0.7)
    ]
    guard, model = AsyncDetector(detector), Mock(side_effect=spy)
    expected = [*(detector.predict_prompt(*call) for call in calls), detector.predict(["sky"], "red", "why")]
    detector.model = model

    async def together():
        return await asyncio.gather(
            *(guard.predict_prompt(*call) for call in calls), guard.predict(["sky"], "red", "why")
        )

    for forwards in (1, 2):  # Each run has an event loop of its own.
        assert asyncio.run(together()) == expected
        assert model.call_count == forwards


def test_one_callers_fault_or_cancellation_touches_no_other(detect):
    model = Held(bob=float("nan"))
    guard = AsyncDetector(detect(model))

    async def main():
        first = await model.running(guard.predict_prompt("sky", "red", "spans"))
        answers = ["red", None, "bob", "cafe", "paris", "blue"]
        tasks = [asyncio.ensure_future(guard.predict_prompt("sky", answer, "spans")) for answer in answers]
        await asyncio.sleep(0.01)
        first.cancel(), tasks[4].cancel()
        await asyncio.sleep(0.01)
        model.free.set()
        return await asyncio.gather(*tasks, return_exceptions=True)

    found = asyncio.run(main())
    assert list(map(type, found)) == [
        list,
        InputTypeError,
        PredictionError,
        KeyError,
        asyncio.CancelledError,
        list,
    ]
    assert (fakes.places(found[0]), found[-1], model.sizes[:2]) == ([(0, 3)], [], [1, 4])


def test_a_full_queue_is_an_error_and_a_cancelled_call_frees_its_place(detect):
    model = Held()
    guard = AsyncDetector(detect(model), max_queue=1)

    async def main():
        first = await model.running(guard.predict("sky", "red"))
        waiting = asyncio.ensure_future(guard.predict("sky", "red"))
        await asyncio.sleep(0.01)
        with pytest.raises(asyncio.QueueFull, match="max_queue"):
            await guard.predict("sky", "red")
        waiting.cancel()
        await asyncio.sleep(0.01)
        last = asyncio.ensure_future(guard.predict("sky", "red"))
        await asyncio.sleep(0.01)
        model.free.set()
        assert await first == await last

    asyncio.run(main())


def test_notes_are_the_callers_warnings(detect):
    with pytest.warns(RowWarning, match="context is empty"):
        asyncio.run(AsyncDetector(detect(fakes.constant(0.1))).predict([], "red"))


def test_a_judge_keeps_its_default_format_and_its_requests_overlap():
    everyone = threading.Barrier(3, timeout=60)

    class Meeting(Quoting):
        def complete(self, **request):
            everyone.wait()
            return super().complete(**request)

    guard = AsyncDetector(LLMDetector(client=Meeting("red"), cache_file=False))

    async def main():
        return await asyncio.gather(*(guard.predict("sky", "is red") for _ in range(3)))

    assert asyncio.run(main()) == [[{"start": 3, "end": 6, "text": "red"}]] * 3


def test_the_threads_end_with_the_guard():
    before = set(threading.enumerate())
    guard = AsyncDetector(LLMDetector(client=Quoting("red"), cache_file=False))
    assert asyncio.run(collect(guard.stream("sky", "is red")))[0]["flagged"]
    started = set(threading.enumerate()) - before
    assert started
    del guard
    for thread in started:
        thread.join(20)
        assert not thread.is_alive(), thread.name


def test_a_users_own_or_patched_methods_are_the_ones_called(detect):
    span = {"start": 0, "end": 2, "text": "It"}

    class Own(BaseDetector):
        predict = predict_prompt = predict_prompt_batch = lambda *_, **__: [span]

    patched = detect(fakes.constant(0.1))
    patched.predict = Mock(return_value=[span])
    for guard in AsyncDetector(Own()), AsyncDetector(patched):
        assert asyncio.run(guard.predict("sky", "It is.", output_format="spans")) == [span]
        assert asyncio.run(collect(guard.stream("sky", ["It is."])))[0]["spans"] == [span]


@given(st.lists(st.integers(0, len(ANSWER))))
def test_however_it_is_cut_a_stream_gives_the_whole_answers_sentences(detect, cuts):
    detector = detect(fakes.flagging(red=0.9))

    async def deltas():
        for start, end in zip([0, *sorted(cuts)], [*sorted(cuts), None], strict=True):
            yield ANSWER[start:end]
            await asyncio.sleep(0.002)

    found = asyncio.run(collect(AsyncDetector(detector).stream(["The sky is blue."], deltas())))
    assert found == detector.predict(["The sky is blue."], ANSWER, output_format="sentences")


def test_a_sentence_comes_at_once_but_half_a_number_is_never_judged(detect):
    async def main():
        deltas = asyncio.Queue()

        async def written():
            while delta := await deltas.get():
                yield delta

        stream, seen = AsyncDetector(detect(fakes.constant(0.1))).stream("sky", written()), []
        for delta in "It is big. ", "It has 24", ".", "5 cars. It has 24", "0":
            deltas.put_nowait(delta)
            if ". " in delta:
                seen.append(await asyncio.wait_for(anext(stream), 60))
            await asyncio.sleep(0.01)
        deltas.put_nowait("")
        return [sentence["text"] for sentence in seen + await collect(stream)]

    assert asyncio.run(main()) == ["It is big.", "It has 24.5 cars.", "It has 240"]


def test_when_checking_falls_behind_one_forward_covers_the_rest(detect):
    model = Held()

    async def deltas():
        yield "It is one. "
        await asyncio.to_thread(model.entered.wait, 60)
        for _ in range(9):
            yield "It is more. "
        model.free.set()

    assert len(asyncio.run(collect(AsyncDetector(detect(model)).stream("sky", deltas())))) == 10
    assert len(model.sizes) == 2


@pytest.mark.parametrize(
    ("last", "error"), [(ConnectionError(), ConnectionError), (b"x", TypeError), ("x" * 99, ValueError)]
)
def test_a_broken_stream_gives_its_whole_sentences_and_then_the_error(detect, last, error):
    def deltas():
        yield from ("It is one. ", None, "It has 24")
        if isinstance(last, Exception):
            raise last
        yield last

    async def main():
        stream = AsyncDetector(detect(fakes.constant(0.1), max_chars=99)).stream("sky", deltas())
        assert (await anext(stream))["text"] == "It is one."
        with pytest.raises(error):
            await anext(stream)

    asyncio.run(main())


def test_leaving_a_stream_stops_reading_it(detect):
    closed = []

    async def deltas():
        try:
            yield "It is one. "
            await asyncio.Event().wait()
        finally:
            closed.append(True)

    async def main():
        stream = AsyncDetector(detect(fakes.constant(0.1))).stream("sky", deltas())
        await anext(stream)
        await stream.aclose()
        assert closed

    asyncio.run(main())


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_loading_threads_idle_helpers_end_and_its_settings_stay(detect):
    detector, before = detect(fakes.flagging(red=0.9)), torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        torch.ones(1 << 20).exp()
        running = set(os.listdir("/proc/self/task"))
        AsyncDetector(detector)
        assert torch.get_num_threads() == 3
        assert torch.ones(1 << 20).sum() == 1 << 20
        assert len(set(os.listdir("/proc/self/task")) - running) == 2  # Its helpers had to start again.
    finally:
        torch.set_num_threads(before)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_workers_helpers_end_after_each_batch():
    def predict(*args, **kwargs):
        torch.set_num_threads(3)
        running = set(os.listdir("/proc/self/task"))
        torch.ones(1 << 20).exp()
        started.append(len(set(os.listdir("/proc/self/task")) - running))
        return []

    started, before, guard = [], torch.get_num_threads(), AsyncDetector(Mock(predict=predict))
    try:
        for _ in range(3):
            assert asyncio.run(guard.predict(["The sky."], "Blue.", output_format="spans")) == []
    finally:
        torch.set_num_threads(before)
    assert started == [2, 2, 2]


FORKING = """
import asyncio, os, signal, torch
from unittest.mock import Mock
from lettucedetect import TransformerDetector

torch.set_num_threads(2)
torch.ones(1 << 20).exp()
if os.fork():
    raise SystemExit(os.waitstatus_to_exitcode(os.wait()[1]))
signal.alarm(30)
from lettucedetect import AsyncDetector

guard = AsyncDetector(Mock(predict=lambda *_, **__: [int(torch.ones(1 << 20).sum())]))
print(asyncio.run(guard.predict(["The sky."], "Blue.", output_format="tokens")), flush=True)
os._exit(0)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_worker_forked_after_torch_has_run_can_serve():
    done = subprocess.run([sys.executable, "-c", FORKING], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, f"[{1 << 20}]\n"), done.stderr
