"""How the queue groups calls, lets short ones pass long ones, and stops those that nobody waits for."""

import asyncio
import threading

import pytest

from lettucedetect import AsyncDetector, TransformerDetector
from lettucedetect.serving.batcher import Batcher, Limits
from tests import fakes

LONG = [fakes.words(20_000)]  # Five rows of the model, which would fit one of its batches.


class Stepped:
    """A model that runs one forward for each permit, and records whether it was for a long call."""

    def __init__(self):
        self.spy, self.order = fakes.flagging(red=0.9), []
        self.entered, self.permits = threading.Event(), threading.Semaphore(0)

    def __call__(self, input_ids, attention_mask):
        self.order.append("long" if input_ids.shape[1] > 500 else "short")
        self.entered.set()
        assert self.permits.acquire(timeout=60)
        return self.spy(input_ids=input_ids, attention_mask=attention_mask)


async def beside_a_long_call(guard, model, other):
    long = asyncio.create_task(guard.predict(LONG, "Is red.", None, "spans"))
    await asyncio.to_thread(model.entered.wait, 60)
    waiting = asyncio.create_task(guard.predict(other, "So red.", None, "spans"))
    await asyncio.sleep(0.01)
    return long, waiting


def test_a_short_call_runs_after_one_batch_of_a_long_one(detect):
    model = Stepped()

    async def main():
        long, short = await beside_a_long_call(AsyncDetector(detect(model)), model, ["sky"])
        model.permits.release(2)
        assert fakes.places(await short) == [(3, 6)]
        assert not long.done()
        model.permits.release(99)
        assert fakes.places(await long) == [(3, 6)]

    asyncio.run(main())
    assert model.order[:4] == ["long", "short", "long", "long"]


def test_a_long_call_that_is_cancelled_stops_at_its_next_batch(detect):
    model = Stepped()

    async def main():
        guard = AsyncDetector(detect(model))
        long, short = await beside_a_long_call(guard, model, ["sky"])
        long.cancel()
        await asyncio.sleep(0.01)
        model.permits.release(99)
        assert await short == await guard.predict(["sky"], "So red.", None, "spans")

    asyncio.run(main())
    assert model.order == ["long", "short", "short"]


def test_nothing_runs_inside_a_users_own_method():
    class Locked(TransformerDetector):
        lock = threading.Lock()

        def predict(self, *args, **kwargs):
            assert not self.lock.locked()
            with self.lock:
                return super().predict(*args, **kwargs)

    model = Stepped()
    guard = AsyncDetector(Locked(model=model, tokenizer=fakes.TOKENIZER, device="cpu"))

    async def main():
        calls = await beside_a_long_call(guard, model, ["sky"])
        model.permits.release(99)
        return await asyncio.gather(*calls)

    assert list(map(fakes.places, asyncio.run(main()))) == [[(3, 6)]] * 2
    assert model.order[-1] == "short"


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        ([(70, "")] * 4, [[0, 1], [2, 3]]),
        ([(10, "a" * 60)] * 4, [[0, 1, 2, 3]]),
        ([(10, "a" * 60), (10, "b" * 60), (10, "c" * 60)], [[0, 1], [2]]),
        ([(10, ""), (500, ""), (10, ""), (500, "")], [[0, 2], [1], [3]]),
        ([(10, "a" * 500), (10, ""), (10, "a" * 500), (10, "a" * 500)], [[0, 2, 3], [1]]),
    ],
)
def test_shared_text_counts_once_and_a_long_call_holds_up_no_other(calls, expected):
    batches = []
    batcher = Batcher(lambda items: batches.append(items) or items, Limits(rows=8, size=100), 99)

    async def main():
        return await asyncio.gather(*(batcher.submit(at, *call) for at, call in enumerate(calls)))

    assert asyncio.run(main()) == list(range(len(calls)))
    assert batches == expected
