"""Reasoning models, and the habits of real servers, on a mock on loopback."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress

import pytest

from lettucedetect import LLMDetector, PredictionError
from tests.fakes import write_rows
from tests.judge_server import listing

pytestmark = pytest.mark.usefixtures("server")
VERDICT, DRAFT = listing("11"), f"Maybe\n```json\n{listing()}\n```\nbut no."


def quoted(answer="It leaves at 11.", prompt="It leaves at 9.", **options):
    return [span["text"] for span in LLMDetector(**options).predict_prompt(prompt, answer)]


def body(content=VERDICT, read=0, finish="stop"):
    choice = {"index": 0, "finish_reason": finish, "message": {"role": "assistant", "content": content}}
    return 200, {"choices": [choice], "usage": {"prompt_tokens": read}}


@pytest.mark.parametrize(
    "reply",
    [
        f"<think>{DRAFT}</think>\n{VERDICT}",
        f"<think></think>{VERDICT}",
        f"{DRAFT}</think>\n```json\n{VERDICT}\n```",
        f"<think>a</think><think>{DRAFT}</think>{VERDICT}",
        f"[THINK]{DRAFT}[/THINK]{VERDICT}",
        body(
            [
                {"type": "thinking", "thinking": [{"type": "text", "text": DRAFT}]},
                {"type": "text", "text": VERDICT},
            ]
        ),
    ],
)
def test_the_verdict_is_what_follows_the_thinking(server, reply):
    server.script(reply)
    assert quoted() == ["11"]


@pytest.mark.parametrize(
    "reply", [f"<think>{DRAFT}", f"<think>{DRAFT}</think>", body(DRAFT, finish="length")]
)
def test_a_draft_alone_is_never_clean(server, reply):
    server.script(reply, reply)
    with pytest.raises(PredictionError, match="unreadable"):
        quoted()


def test_a_quote_may_hold_the_tag(server):
    server.script(f"<think>hm</think>{listing('</think> 11')}")
    assert quoted("It is </think> 11") == ["</think> 11"]


@pytest.mark.parametrize(("size", "counts"), [(5000, [2048]), (1900, [2048, 2048])])
def test_a_prompt_that_the_server_cut_is_an_error_and_is_not_cached(server, size, counts):
    server.script(*(body(listing(), count) for count in counts), body(read=size + 700))
    with pytest.raises(PredictionError, match=r"read only 2,048 tokens.*OLLAMA_CONTEXT_LENGTH"):
        quoted(prompt="word " * size)
    assert quoted(prompt="word " * size) == ["11"]


def test_a_whole_prompt_that_is_as_long_as_a_context_length_passes(server):
    server.script(body(read=2048), body(read=2128))
    assert quoted(prompt="word " * 1500) == ["11"]


def test_a_server_that_runs_one_request_at_a_time_gets_through_them_all(server):
    turn = threading.Lock()

    def reply(answer):
        with turn:
            time.sleep(0.06)
        return listing(answer)

    server.reply, answers = reply, [f"n{row}" for row in range(30)]
    found = LLMDetector(timeout=1, max_retries=0).predict_prompt_batch(["p"] * 30, answers)
    assert [spans[0]["text"] for spans in found] == answers


def test_a_server_that_answers_nobody_is_given_up(server):
    released = threading.Event()
    server.reply = lambda answer: (released.wait(60), listing())[1]
    with pytest.raises(PredictionError) as caught:
        LLMDetector(timeout=0.2, max_retries=0).predict_prompt_batch(["p"] * 30, map(str, range(30)))
    left = judge_threads()
    released.set()
    assert (len(caught.value.failures), left) == (30, [])


def test_with_no_key_and_no_address_nothing_is_sent(monkeypatch, mocker):
    monkeypatch.delenv("OPENAI_API_BASE")
    monkeypatch.delenv("OPENAI_BASE_URL")
    client = mocker.patch("openai.OpenAI")
    with pytest.raises(ValueError, match="nothing was sent: set OPENAI_API_KEY"):
        quoted(cache_file=False)
    client.return_value.chat.completions.create.assert_not_called()


@pytest.mark.parametrize("ending", ["", "/chat/completions"])
def test_an_azure_address_and_headers(server, ending):
    server.script(VERDICT)
    address = f"{server.url}/deployments/d{ending}?api-version=2024-10-21"
    assert quoted(base_url=address, api_key="not-a-key", default_headers={"x-team": "a"}) == ["11"]
    (request,) = server.requests
    assert request["path"] == "/v1/deployments/d/chat/completions?api-version=2024-10-21"
    assert (request["headers"]["api-key"], request["headers"]["x-team"]) == ("not-a-key", "a")


def test_a_model_that_refuses_a_temperature(server, cli):
    refusal = 400, {"error": {"message": "Unsupported value: 'temperature' does not support 0"}}
    server.reply = lambda answer: refusal if "temperature" in server.requests[-1] else VERDICT
    with pytest.raises(PredictionError, match="temperature=None leaves it out"):
        quoted()
    assert quoted(temperature=None) == ["11"]
    score = "score", write_rows("in.jsonl", [{"prompt": "p", "answer": "11"}]), "--method", "llm"
    assert "--temperature none leaves it out" in cli(*score).err
    assert json.loads(cli(*score, "--temperature", "none").out)["hallucinated"]


@pytest.mark.parametrize(
    "reply",
    [
        (400, {"detail": "x" * 600 + " no such schema"}),
        (400, "no such schema"),
        (200, {"error": {"message": "no such schema"}}),
    ],
)
def test_the_servers_own_reason_is_in_the_error(server, reply):
    server.script(reply)
    with pytest.raises(PredictionError, match="no such schema"):
        quoted()


def judge_threads():
    return [thread for thread in threading.enumerate() if thread.name.startswith("lettucedetect-judge")]


def test_a_request_that_others_keep_overtaking_is_given_up_and_leaves_no_thread(server):
    released, stuck = threading.Event(), []

    def reply(answer):
        if answer == "stuck":
            stuck.append(answer)
            released.wait(60)
        return listing()

    server.reply, detector = reply, LLMDetector(timeout=0.2, max_retries=1, cache_file=False)
    with ThreadPoolExecutor(1) as pool:
        call, deadline = pool.submit(detector.predict_prompt, "p", "stuck"), time.monotonic() + 30
        while not wait([call], 0.05).done and time.monotonic() < deadline:
            with suppress(PredictionError):  # A busy machine can miss so short a timeout.
                detector.predict_prompt("p", "fine")
        left = judge_threads()
        released.set()
    assert isinstance(call.exception(), PredictionError)
    assert (len(stuck) <= 2 * 2, left) == (True, [])


def test_a_call_that_ends_early_hangs_up_on_its_other_requests(server):
    released = threading.Event()
    server.reply = lambda answer: (released.wait(60), listing())[1] if answer == "stuck" else 401
    answers = ["stuck"] * 3 + ["refused"] * 100
    with pytest.raises(PredictionError, match="gave up after 100"):
        LLMDetector(max_workers=4, cache_file=False).predict_prompt_batch(["p"] * 103, answers)
    left = judge_threads()
    released.set()
    assert (left, len(server.requests)) == ([], 103)
