"""Sources as assistants hold them: data, passage objects, escaped JSON and conversations."""

import json
import pickle
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

from lettucedetect import TransformerDetector
from lettucedetect.files.answers import AnswerFile
from lettucedetect.inputs import context_example, conversation_example, prompt_example
from lettucedetect.passages import trace_evidence
from lettucedetect.schema import InputError, InputTypeError
from tests.fakes import flagging, write_rows

ORDER = {"order_id": "A-1", "status": "shipped"}
ORDER_TEXT = '{"order_id": "A-1", "status": "shipped"}'
POLICY = {"title": "Refund policy", "updated": "2025-03-02", "text": "Refunds take 5 days."}
POLICY_TEXT = "title: Refund policy\nupdated: 2025-03-02\nRefunds take 5 days."
CONTACT = {"city": "Zürich", "contact": "José Núñez"}

OPENAI = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "My order is 5521."},
    {"role": "assistant", "content": "You have a voucher."},
    {"role": "user", "content": [{"type": "text", "text": "Where is it?"}, {"type": "image_url"}]},
    {"role": "assistant", "content": None, "tool_calls": [{"id": "1", "function": {"arguments": "voucher"}}]},
    {"role": "tool", "tool_call_id": "1", "content": ORDER_TEXT},
]
ANTHROPIC = [
    *OPENAI[:4],
    {
        "role": "assistant",
        "content": [{"type": "text", "text": "voucher"}, {"type": "tool_use", "input": {}}],
    },
    {"role": "user", "content": [{"type": "tool_result", "content": [{"type": "text", "text": ORDER_TEXT}]}]},
]
RESPONSES = [
    *OPENAI[:4],
    {"type": "reasoning", "summary": [{"type": "summary_text", "text": "voucher"}]},
    {"type": "function_call", "call_id": "1", "arguments": "voucher"},
    {"type": "function_call_output", "call_id": "1", "output": ORDER_TEXT},
]
PAIRS = [
    ("system", "Be brief."),
    ("human", "My order is 5521."),
    ("ai", "You have a voucher."),
    ("human", "Where is it?"),
    ("tool", ORDER),
]
LANGCHAIN = [SimpleNamespace(type=kind, content=content) for kind, content in PAIRS]
STORED = [{"type": kind, "data": {"type": kind, "content": content}} for kind, content in PAIRS]
CONVERSATION = (["Be brief.", ORDER_TEXT], "My order is 5521.\nWhere is it?")
REPLY = {"role": "assistant", "content": "It has shipped."}


@dataclass(slots=True)
class Hit:
    text: str
    page: int


class Order(BaseModel):
    order_id: str
    status: str


def read(context, question=None):
    return context_example(context, "a", question, 10**6).source


@pytest.mark.parametrize(
    ("passage", "text"),
    [
        (ORDER, ORDER_TEXT),
        ([ORDER, 2], f"[{ORDER_TEXT}, 2]"),
        (Order(**ORDER), ORDER_TEXT),
        (CONTACT, '{"city": "Zürich", "contact": "José Núñez"}'),
        ({"name": "Ann", "role": "assistant"}, '{"name": "Ann", "role": "assistant"}'),
        ({"content": [ORDER], "page": 1}, f'{{"content": [{ORDER_TEXT}], "page": 1}}'),
        ([date(2025, 3, 2), Decimal("1.50"), np.int64(3)], '["2025-03-02", "1.50", 3]'),
        (POLICY, POLICY_TEXT),
        ({"type": "ai", "text": "News."}, "type: ai\nNews."),
        ({"text": "T", "embedding": [0.1], "dense": np.ones(3), "vector": "AAAA", "url": None}, "T"),
        ({"text": "T", "price": 9.5, "tags": ["a", "b"], "day": pd.NaT}, "price: 9.5\ntags: a, b\nT"),
        (SimpleNamespace(id=None, metadata={"url": "u"}, page_content="T", type="Document"), "url: u\nT"),
        (Hit("T", 4), "page: 4\nT"),
        ({"content": [{"type": "text", "text": "T"}]}, "T"),
    ],
)
def test_what_the_model_reads_of_a_passage(passage, text):
    assert read([passage]).passages == [text]
    if not isinstance(passage, list):
        assert read(passage).passages == [text]


@pytest.mark.parametrize(
    ("written", "text"),
    [
        (json.dumps(CONTACT), json.dumps(CONTACT, ensure_ascii=False)),
        (json.dumps(["é😀"], indent=1), '[\n "é😀"\n]'),
        (json.dumps("é"), '"é"'),
        (r'Reply: {"a": "\u00E9"} and \u00e9', r'Reply: {"a": "é"} and \u00e9'),
        (r'{"a": "\u00e9", "cut": "\u00fc', '{"a": "é", "cut": "ü'),
        *[
            (same, same)
            for same in (
                r'{"a": "\\u00e9 \u0022 \u000a \ud83d"}',
                r'"\u00e9" is how Python writes ["\u00e9"].',
                r"C:\users\u1234",
            )
        ],
    ],
)
def test_escapes_are_decoded_in_json_and_nowhere_else(written, text):
    assert read([written]).passages == [text]


@given(st.dictionaries(st.text(), st.text(), min_size=1), st.data())
def test_any_stretch_of_decoded_json_leads_back_to_the_callers_string(record, data):
    written = json.dumps(record).replace("\\u007f", "\x7f")
    (passage,) = pickle.loads(pickle.dumps(read([written]).passages))
    assert passage == json.dumps(record, ensure_ascii=False)
    start = data.draw(st.integers(0, len(passage) - 1))
    end = data.draw(st.integers(start + 1, len(passage)))
    (traced,) = trace_evidence(
        {"passage": 0, "start": start, "end": end, "text": passage[start:end]}, passage
    )
    assert traced["text"] == written[traced["start"] : traced["end"]]
    assert json.loads(written[: traced["start"]] + passage[start:end] + written[traced["end"] :]) == record


def test_evidence_points_into_what_the_caller_gave(detect):
    def evidence(answer, context, question=None):
        (sentence,) = detect(flagging()).predict(context, answer, question, "sentences")
        return sentence["evidence"][0]

    written = json.dumps(CONTACT)
    contact = evidence("The contact is José Núñez.", [OPENAI[2], written])
    assert contact["passage"] == 1
    assert (
        contact["text"]
        == written[contact["start"] : contact["end"]]
        == r'"contact": "Jos\u00e9 N\u00fa\u00f1ez"'
    )
    assert evidence("Refunds take 5 days.", POLICY) == {
        "passage": 0,
        "start": 0,
        "end": 20,
        "text": POLICY["text"],
    }
    dated = {"passage": 0, "start": 0, "end": 10, "text": "2025-03-02", "field": "updated"}
    assert evidence("It was updated on 2025-03-02.", POLICY) == dated
    assert evidence("Its status is shipped.", ["Sky."], OPENAI)["passage"] == 1 + 5


@pytest.mark.parametrize("messages", [OPENAI, ANTHROPIC, RESPONSES, PAIRS, LANGCHAIN, STORED])
def test_a_conversation_is_read_without_what_the_assistant_said(messages):
    assert read(None, messages) == read([], messages) == CONVERSATION
    assert read([POLICY], messages) == ([POLICY_TEXT, *CONVERSATION[0]], CONVERSATION[1])
    assert conversation_example([*messages, REPLY], None, None, 999) == (CONVERSATION, REPLY["content"])
    assert conversation_example(messages, None, "Soon.", 999) == (CONVERSATION, "Soon.")
    everything = ["Be brief.", "My order is 5521.", "Where is it?", ORDER_TEXT]
    assert read(messages).passages == everything
    assert prompt_example(messages, "a", 999).source == "\n\n".join(everything)


def test_langchains_own_objects():
    messages = pytest.importorskip("langchain_core.messages")
    documents = pytest.importorskip("langchain_core.documents")
    turns = [*messages.convert_to_messages(PAIRS[:4]), messages.ToolMessage(ORDER_TEXT, tool_call_id="1")]
    assert read([], turns) == read([], messages.messages_to_dict(turns)) == CONVERSATION
    document = documents.Document(
        POLICY["text"], metadata={"title": "Refund policy", "updated": "2025-03-02"}
    )
    assert read([document]).passages == [POLICY_TEXT]


def test_with_no_other_source_the_users_turns_are_the_passages():
    assert read([], OPENAI[1:4]) == (["My order is 5521.", "Where is it?"], None)


def test_the_model_gets_what_the_plain_strings_would_give(detect):
    spy = flagging()
    detect(spy).predict([POLICY, json.dumps(CONTACT)], "red", OPENAI)
    passages = [POLICY_TEXT, json.dumps(CONTACT, ensure_ascii=False), *CONVERSATION[0]]
    detect(spy).predict(passages, "red", CONVERSATION[1])
    assert spy.rows[0] == spy.rows[1]


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv"])
@pytest.mark.parametrize(
    ("row", "passages"),
    [
        ({"messages": [*OPENAI, REPLY]}, []),
        ({"messages": [*ANTHROPIC, REPLY], "contexts": [POLICY, ORDER]}, [POLICY_TEXT, ORDER_TEXT]),
        ({"messages": [*ANTHROPIC[1:], REPLY], "system": "Be brief."}, []),
        ({"messages": OPENAI, "answer": REPLY["content"]}, []),
        ({"question": OPENAI, "context": None, "answer": REPLY["content"]}, []),
    ],
)
def test_a_files_row_means_the_same(tmp_path, name, row, passages):
    path = tmp_path / name
    if name == "a.csv":
        pd.DataFrame([row] * 2).to_csv(path, index=False)
    else:
        write_rows(path, [row] * 2)
    expected = ([*passages, *CONVERSATION[0]], CONVERSATION[1]), REPLY["content"]
    assert [item.example(999) for item in AnswerFile(path)] == [expected] * 2
    assert all(item.is_read_differently for item in AnswerFile(path))


def test_a_stopped_jobs_digest_of_conversations_can_still_be_made(tmp_path):
    path = write_rows(tmp_path / "a.jsonl", [{"messages": [*chat, REPLY]} for chat in (OPENAI, ANTHROPIC)])
    assert (
        AnswerFile(path, as_released=True).survey()["sha256"]
        == "449dc469d202792bfef2fa03cc8e4ef9aa7afaae7949e218cad6a4d9ce1d1d64"
    )


@pytest.mark.parametrize(
    ("arguments", "kind", "field", "cause"),
    [
        (([7], "a", None), InputTypeError, "context", "passage 1 must be a string, got int"),
        ((None, "a", "q"), InputTypeError, "context", "the context must be a list"),
        (([{"text": None}], "a", None), InputTypeError, "context", "passage 1 must be a string, got dict"),
        (
            (["s", {"a": {1}}], "a", None),
            InputTypeError,
            "context",
            "passage 2 cannot be read: it holds a set",
        ),
        (([ORDER], "a", None), InputError, "context", "passage 1 has 40 characters"),
        ((["s"], "a", [{"role": "wizard"}]), InputTypeError, "question", "the question must be a string"),
        ((["s"], "a", OPENAI[1:4]), InputError, "question", "the question has 30 characters"),
        ((["s"], None, None), InputTypeError, "answer", "the answer must be a string, got None"),
    ],
)
def test_an_error_carries_its_row_and_field(detect, arguments, kind, field, cause):
    with pytest.raises(kind, match=f"^row 1: {cause}") as caught:
        detect(flagging(), max_chars=20).predict_batch(*zip((["s"], "a", "q"), arguments, strict=True))
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.row, error.field, error.cause[: len(cause)]) == (1, field, cause)


def test_data_that_holds_itself_or_is_too_deep_is_refused():
    loop, deep = {}, []
    loop["self"] = loop
    for _ in range(100_000):
        deep = [deep]
    for passage in loop, deep:
        with pytest.raises(InputError, match="passage 1 cannot be read"):
            read([passage])


@pytest.fixture(scope="module")
def starter():
    return TransformerDetector("starter", device="cpu")


VOUCHER = "You also have a 20 euro voucher for your next order."
SHIPPED = [
    {"role": "system", "content": "Order 77 has shipped."},
    {"role": "user", "content": "Where is it?"},
]
REPEATED = [*SHIPPED, {"role": "assistant", "content": VOUCHER}, {"role": "user", "content": "Really?"}]


@pytest.mark.real_model
@pytest.mark.parametrize(
    ("context", "question", "answer", "is_flagged"),
    [
        (ORDER, "Has order A-1 shipped?", "Order A-1 has shipped.", False),
        (POLICY, "When was the refund policy updated?", "It was updated on 2025-03-02.", False),
        (json.dumps(CONTACT), "Who is the contact?", "The contact in Zürich is José Núñez.", False),
        ([], SHIPPED, VOUCHER, True),
        ([], REPEATED, VOUCHER, True),
        ("The order has shipped.", OPENAI[1:4], "Order 5521 has shipped.", False),
    ],
)
def test_the_starter_on_these_sources(starter, context, question, answer, is_flagged):
    assert bool(starter.predict(context, answer, question, "spans")) == is_flagged
