"""Take three turns and a tool call through a mock LLM, and check that no personal data reaches it."""

import json
import re
from types import SimpleNamespace

import pytest
import torch
from openai.types.chat import ChatCompletionChunk
from private_chat import PrivateChat
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

from lettucedetect import Redactor

VOCABULARY = {"[UNK]": 0, "is": 1, "Summer": 2, "Field": 3}


class MockLLM:
    """Stands in for the OpenAI client. It records each request, and streams its replies in small pieces."""

    def __init__(self):
        self.requests = []
        self.chat = SimpleNamespace(completions=self)

    def create(self, *, messages, **settings):
        self.requests.append(json.dumps(messages))
        name = re.search(r"<PRIVATE_PERSON_\d+>", self.requests[-1])[0]
        last = messages[-1]
        if last["role"] == "tool":
            deltas = says(f"Two nights, with passport {json.loads(last['content'])['passport_number']}.")
        elif "booked" in last["content"]:
            deltas = calls("find_booking", json.dumps({"guest": name}))
        else:
            deltas = says(f"Thank you, {name.lower()}.")  # LLMs don't always copy a placeholder exactly.
        header = {"id": "1", "created": 0, "model": "mock", "object": "chat.completion.chunk"}
        return (ChatCompletionChunk(**header, choices=[{"index": 0, "delta": delta}]) for delta in deltas)


def pieces(text):
    return [text[start : start + 5] for start in range(0, len(text), 5)]


def says(text):
    return [{"content": piece} for piece in pieces(text)]


def calls(function, arguments):
    parts = [{"id": "call_1", "function": {"name": function}}]
    parts += [{"function": {"arguments": piece}} for piece in pieces(arguments)]
    return [{"tool_calls": [{"index": 0, **part}]} for part in parts]


class ForgetfulTagger:
    """Finds the name only after "is", as a real model finds it in one sentence and misses it in the next."""

    config = SimpleNamespace(id2label={0: "O", 1: "B-private_person", 2: "I-private_person"})

    def __call__(self, input_ids, attention_mask):
        first = (input_ids == VOCABULARY["Summer"]) & (input_ids.roll(1, 1) == VOCABULARY["is"])
        tags = first.long() + 2 * first.roll(1, 1).long()
        return SimpleNamespace(logits=10.0 * torch.nn.functional.one_hot(tags, 3))


def spy_redactor():
    backend = Tokenizer(models.WordLevel(VOCABULARY, unk_token="[UNK]"))
    backend.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend, unk_token="[UNK]")
    return Redactor(ForgetfulTagger(), tokenizer=tokenizer, rules=True)


def real_redactor():
    return Redactor(rules=True, recall="high")


@pytest.mark.parametrize("make", [spy_redactor, pytest.param(real_redactor, marks=pytest.mark.real_model)])
def test_no_value_reaches_the_llm(make):
    llm = MockLLM()
    chat = PrivateChat(llm, make())
    questions = [
        "My name is Summer Field, and my email is s.field@example.com.",
        "Summer Field booked a room. For how long?",
        "Please charge 4111 1111 1111 1111.",
    ]
    assert ["".join(chat.ask(question)) for question in questions] == [
        "Thank you, Summer Field.",
        "Two nights, with passport X4821937.",
        "Thank you, Summer Field.",
    ]
    assert len(llm.requests) == 4
    assert not re.search("summer|field|example.com|4111|X4821937", "".join(llm.requests), re.IGNORECASE)

    *_, call, reply, _, _ = json.loads(llm.requests[-1])
    assert call["tool_calls"][0]["function"]["name"] == "find_booking"
    assert call["tool_calls"][0]["id"] == reply["tool_call_id"] == "call_1"
    assert json.loads(chat.history[5]["content"])["guest"] == "Summer Field"
