"""The LLM detector, through the real openai client and a server on loopback."""

import json
import logging
import signal
import subprocess
import sys
import threading
import traceback

import pytest
from fastapi.testclient import TestClient

from lettucedetect import (
    AsyncDetector,
    HallucinationDetector,
    LLMDetector,
    PredictionError,
    RowWarning,
    score_file,
)
from lettucedetect.detectors.llm_client import LLMClient, make_llm_client
from lettucedetect.serving.app import make_app
from tests.fakes import places
from tests.judge_server import listing

pytestmark = pytest.mark.usefixtures("server")
ANSWERS = [f"it is n{row}" for row in range(20)]


def texts(results):
    return [[span["text"] for span in spans] for spans in results]


def test_the_request_and_both_formats(server):
    detector = LLMDetector("judge", 0.2, "de")
    assert detector.predict(["Der Turm ist blau."], "er ist rot", "Farbe?") == [
        {"start": 7, "end": 10, "text": "rot"}
    ]
    (request,) = server.requests
    assert (request["model"], request["temperature"], request["key"]) == ("judge", 0.2, "EMPTY")
    assert request["response_format"]["json_schema"]["strict"] is True
    assert all(
        part in request["messages"][1]["content"]
        for part in ("Passage 1: Der Turm", "Farbe?", "German", "<example>")
    )
    assert HallucinationDetector("llm").predict_prompt("\ud800", "is  red") == [
        {"token": "is", "pred": 0, "prob": 0.1},
        {"token": "red", "pred": 1, "prob": 0.9},
    ]


def test_rows_run_concurrently_and_come_back_in_order(server):
    together = threading.Barrier(5, timeout=20)
    server.reply = lambda answer: (together.wait(), listing(answer.split()[-1]))[1]
    found = LLMDetector(max_workers=5).predict_prompt_batch(["p"] * 20, ANSWERS, batch_size=1)
    assert texts(found) == [[f"n{row}"] for row in range(20)]


def test_arguments_are_checked_before_any_request(server):
    with pytest.raises(ValueError, match="2 prompts and 1 answers"):
        LLMDetector().predict_prompt_batch(["a", "b"], ["c"])
    with pytest.raises(TypeError, match="row 1: passage 1"):
        LLMDetector().predict_batch([["a"], [None]], ["c", "d"])
    assert LLMDetector().predict_prompt_batch([], []) == LLMDetector().predict_prompt("p", " ") == []
    assert server.requests == []


@pytest.mark.parametrize("wrapper", ["```json\n{}\n```", "Here it is:\n```\n{}\n```\nDone."])
def test_fenced_json_is_parsed(server, wrapper):
    server.script(wrapper.format(listing("red")))
    assert places(LLMDetector().predict_prompt("p", "is red")) == [(3, 6)]


@pytest.mark.parametrize(
    "reply",
    [
        "It all looks fine.",
        None,
        "",
        '{"hallucination_list": ["re',
        '{"spans": []}',
        '{"hallucination_list": "red"}',
        listing(5),
        listing(""),
        listing({"text": " "}, {"text": "is", "is_hallucination": False}),
        listing({"text": "red", "confidence": "high"}),
    ],
)
def test_an_unreadable_reply_is_asked_for_once_more_and_never_cached(server, reply):
    server.script(reply, reply, reply, listing("red"))
    with pytest.raises(PredictionError, match=r"row 0: .*unreadable"):
        LLMDetector().predict_prompt("p", "is red")
    assert len(server.requests) == 2
    assert places(LLMDetector().predict_prompt("p", "is red")) == [(3, 6)]


def test_ignore_covers_unreadable_replies_but_not_failed_requests(server):
    server.script("no", "no", 400)
    with pytest.warns(RowWarning, match="row 0: .*unreadable"):
        assert LLMDetector(on_error="ignore").predict_prompt("p", "is red") == []
    with pytest.raises(PredictionError, match="400"):
        LLMDetector(on_error="ignore").predict_prompt("p", "is red")


@pytest.mark.parametrize(
    ("answer", "quotes", "expected"),
    [
        ("Oslo, then Oslo", ["Oslo", "Oslo"], [(0, 4), (11, 15)]),
        ("Oslo, then Rome", ["Rome", "Oslo", "Oslo"], [(0, 4), (11, 15)]),
        ("In 1950 it had 5 gates", ["5"], [(15, 16)]),
        ("3.5 or 5", ["5"], [(7, 8)]),
        ("It has Five\n gates", ["five gates"], [(7, 18)]),
        ("oslo or Oslo", ["Oslo"], [(8, 12)]),
        ("塔是红色的", ["红色"], [(2, 4)]),
        ("one two three", ["one two", "two three", ""], [(0, 13)]),
    ],
)
def test_quotes_are_located(server, answer, quotes, expected):
    server.script(listing(*quotes))
    assert places(LLMDetector().predict_prompt("p", answer)) == expected


def test_a_quote_that_is_not_in_the_answer_is_warned_of(server):
    server.script(listing("green", "red"))
    with pytest.warns(RowWarning, match="row 0: .*not in the answer"):
        assert places(LLMDetector().predict_prompt("p", "is red")) == [(3, 6)]


def test_a_job_and_the_server_never_count_a_misquoted_fault_as_clean(server, tmp_path):
    server.reply = lambda answer: listing("green")
    (tmp_path / "in.jsonl").write_text(json.dumps({"prompt": "p", "answer": "is red"}))
    summary = score_file(LLMDetector(), tmp_path / "in.jsonl", tmp_path / "out.jsonl")
    assert (summary.errors, summary.scored) == (1, 0)
    assert "not in the answer" in json.loads((tmp_path / "out.jsonl").read_text())["error"]

    with TestClient(make_app(AsyncDetector(LLMDetector()), None, None, 1000)) as client:
        body = {"contexts": ["p"], "question": "q", "answer": "is red"}
        response = client.post("/v1/lettucedetect/spans", json=body)
    assert (response.is_server_error, "not in the answer" in response.text) == (True, True)


def test_429_500_and_a_slow_reply_are_retried(server):
    released, replies = threading.Event(), [429, 500, "slow", listing("red")]

    def reply(answer):
        if (found := replies.pop(0)) == "slow":
            released.wait(20)
        return found

    server.reply = reply
    assert places(LLMDetector(timeout=1, max_retries=3).predict_prompt("p", "is red")) == [(3, 6)]
    released.set()
    assert len(server.requests) == 4


def test_a_lasting_429_names_its_row_and_a_rerun_pays_only_for_it(server):
    good = server.reply
    server.reply = lambda answer: 429 if answer == ANSWERS[7] else good(answer)
    with pytest.raises(PredictionError, match="row 7: RateLimitError") as caught:
        LLMDetector().predict_prompt_batch(["p"] * 20, ANSWERS)
    assert [spans is None for spans in caught.value.results] == [row == 7 for row in range(20)]
    server.reply, server.requests = good, []
    assert len(LLMDetector().predict_prompt_batch(["p"] * 20, ANSWERS)) == 20
    assert len(server.requests) == 1


def test_it_gives_up_when_every_request_fails(server):
    server.reply = lambda answer: 401
    with pytest.raises(PredictionError, match="row 0: AuthenticationError") as caught:
        LLMDetector(max_workers=2).predict_prompt_batch(["p"] * 1000, ["a"] * 1000)
    assert len(caught.value.failures) == 1000
    assert len(server.requests) < 500


def test_no_key_reaches_an_error_a_log_or_the_cache(server, tmp_path, caplog):
    key = "sk-test-0123456789"
    caplog.set_level(logging.DEBUG)
    server.script(listing(), 401)
    detector = LLMDetector(api_key=key, cache_file=tmp_path / "cache.db")
    detector.predict_prompt("p", "a")
    with pytest.raises(PredictionError, match=r"refused for \[key\]") as caught:
        detector.predict_prompt("p", "b")
    assert server.requests[0]["key"] == key
    assert key not in "".join(traceback.format_exception(caught.value)) + caplog.text
    assert key.encode() not in (tmp_path / "cache.db").read_bytes()


def test_reasoning_taxonomy_and_confidence(server):
    kept = {
        "text": "red",
        "confidence": 0.6,
        "reasoning": "blue",
        "category": "contradiction",
        "subcategory": "value",
    }
    server.reply = lambda _: listing(
        kept, {"text": "is", "is_hallucination": False}, {"text": "it", "confidence": 0.1}
    )
    detector = LLMDetector(include_reasoning=True, include_taxonomy=True, min_confidence=0.2)
    assert detector.predict_prompt("p", "it is red") == [{"start": 6, "end": 9, **kept}]
    assert detector.predict_prompt("p", "it is red", min_confidence=0.7) == []
    assert [word["prob"] for word in detector.predict_prompt("p", "it is red", "tokens", 0.7)] == [
        0.1,
        0.1,
        0.6,
    ]
    item = server.requests[0]["response_format"]["json_schema"]["schema"]["properties"]["hallucination_list"][
        "items"
    ]
    assert set(item["required"]) == {*kept, "is_hallucination"}


def test_a_threshold_keeps_the_spans_that_are_more_confident(server):
    server.reply = lambda _: listing({"text": "it", "confidence": 0.3}, {"text": "red", "confidence": 0.6})
    detector = LLMDetector(include_reasoning=True)
    assert places(detector.predict_prompt("p", "it is red", threshold=0.3)) == [(6, 9)]
    assert [word["pred"] for word in detector.predict("p", "it is red", None, "tokens", threshold=0.3)] == [
        0,
        0,
        1,
    ]
    assert detector.score_batch(["p"], ["it is red"], threshold=0.9) == [{"spans": [], "score": 0.6}]
    server.reply = lambda _: listing("red")
    with pytest.warns(RowWarning, match="no confidence is kept at any threshold"):
        assert places(LLMDetector().predict_prompt("p", "is red", threshold=1)) == [(3, 6)]


def test_verify_removes_only_what_it_rejects(server):
    rulings = [{"text": "a", "is_hallucination": False}, {"text": "b", "is_hallucination": True}]
    server.script(listing("a", "b", "c"), json.dumps({"verifications": rulings}), listing())
    detector = LLMDetector(verify=True, max_workers=1)
    assert texts(detector.predict_prompt_batch(["p", "p"], ["a b c", "d"])) == [["b", "c"], []]
    assert len(server.requests) == 3


def test_a_custom_prompt_examples_and_client(tmp_path):
    class Recorder(LLMClient):
        def complete(self, *, system, user, model, temperature, schema):
            self.user = user
            return listing()

    (tmp_path / "prompt.txt").write_text("${lang}|${context}|${answer}|${fewshot_block}|costs $5")
    (tmp_path / "shots.json").write_text(
        json.dumps([{"source": "S1", "answer": "A1", "hallucination_list": []}])
    )
    options = {
        "client": Recorder(),
        "prompt_path": tmp_path / "prompt.txt",
        "fewshot_path": tmp_path / "shots.json",
    }
    LLMDetector(**options).predict_prompt("${answer}", "a")
    assert options["client"].user.startswith("English|${answer}|a|<example>\nSource: S1")
    LLMDetector(zero_shot=True, **options).predict_prompt("p", "a")
    assert options["client"].user == "English|p|a||costs $5"


def test_what_is_not_provided_says_so(monkeypatch):
    with pytest.raises(ValueError, match="not provided"):
        make_llm_client("bedrock")
    with pytest.raises(ValueError, match="not provided"):
        LLMDetector(native=True)
    with pytest.raises(ImportError, match="not provided"):
        from lettucedetect import RAGFactChecker  # noqa: F401
    monkeypatch.setitem(sys.modules, "openai", None)
    with pytest.raises(ImportError, match=r'pip install ".\[llm\]"'):
        LLMDetector()


def test_it_imports_no_torch():
    code = (
        "import sys, lettucedetect as l; assert l.HallucinationDetector('llm').predict('p', 'a'); "
        "assert 'torch' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_ctrl_c_cancels_what_is_pending(server):
    asked, released = threading.Event(), threading.Event()
    server.reply = lambda answer: (asked.set(), released.wait(60), listing())[-1]
    code = (
        "import signal, lettucedetect as l; signal.signal(signal.SIGINT, signal.default_int_handler); "
        "l.LLMDetector(max_workers=2).predict_prompt_batch(['p'] * 50, map(str, range(50)))"
    )
    with subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.PIPE) as process:
        assert asked.wait(60)
        process.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in process.communicate(timeout=30)[1]
    released.set()
    assert len(server.requests) <= 2
