"""Rules, patterns and allowed phrases beside the model, and the vault."""

import json
import os
import re
import traceback

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lettucedetect import Redactor, Vault
from tests.fakes import BIO, TOKENIZER, id_of, tagger


def build(tags=None, **options):
    return Redactor(
        tagger(tags or {}, BIO), tokenizer=TOKENIZER, device="cpu", output_text_only=True, **options
    )


FOUND = {
    "<PRIVATE_EMAIL>": ["a.b+c@example.co.uk", "o'neil@example.ie", "jürgen@müller.de"],
    "<ACCOUNT_NUMBER>": [
        "4111111111111111",
        "4111-1111-1111-1111",
        "4111\u00a01111\u00a01111\u00a01111",
        "3782 822463 10005",
        "DE89 3704 0044 0532 0130 00",
        "BE68 5390 0754 7034",
        "gb82west12345698765432",
    ],
    "<PRIVATE_PHONE>": ["+44 20 7946 0958", "(415) 555-2671", "+1-415-555-2671x12", "020 7946 0958"],
    "<IP_ADDRESS>": ["192.0.2.17", "2001:db8::8a2e:370:7334"],
    "<SECRET>": [
        "AKIA" + "A1" * 8,
        "ghp_" + "a1" * 18,
        "sk-proj-" + "A1" * 12,
        "eyJhbGciOiJub25lIn0.eyJzdWIiOiIxIn0.c2ln",
        "-----BEGIN " + "PRIVATE KEY-----\nAAAA\n-----END " + "PRIVATE KEY-----",
    ],
}


@pytest.mark.parametrize(("placeholder", "value"), [(key, value) for key in FOUND for value in FOUND[key]])
@pytest.mark.parametrize("frame", ["{}", "Use {}.", "to ({}), OK", "TO {} WITH THIS NOTE"])
def test_checked_patterns_are_masked_and_the_words_around_them_stay(frame, placeholder, value):
    found = build(rules=True).redact(frame.format(value))
    assert found.replace("(", "").replace(")", "") == frame.format(placeholder).replace("(", "").replace(
        ")", ""
    )
    assert build().redact(value) == value


@pytest.mark.parametrize(
    "text",
    [
        "4111 1111 1111 1112",
        "DE88 3704 0044 0532 0130 01",
        "version 1.2.3.4.5 or 999.1.1.1",
        "call on 2024-03-05 at 10:30:15",
        "it cost 1,234,567.89 in 1999-2004",
        "order 5551234567 at 1709640000000",
        "std::abs and sk-learn-is-a-well-known-library",
    ],
)
def test_what_only_looks_like_one_stays(text):
    assert build(rules=True).redact(text) == text


def test_a_number_is_found_beside_others_and_after_a_word_that_announces_it():
    text = "4111 1111 1111 1111 1225 123; Mobile: 467 3395"
    assert build(rules=True).redact(text) == "<ACCOUNT_NUMBER> 1225 123; Mobile: <PRIVATE_PHONE>"


def test_a_value_that_is_found_once_is_masked_wherever_it_stands_whole():
    redactor = build({"bob": "B-PER"}, rules=True)
    lookup = redactor.model.rule
    redactor.model.rule = lambda ids: lookup(ids * (ids.roll(1, 1) == id_of("hi")))
    assert redactor.redact_many(["Bob, hi Bob. Bobby's Bob", "Bob"]) == [
        "<PER>, hi <PER>. Bobby's <PER>",
        "Bob",
    ]


def test_patterns_overlaps_and_labels():
    patterns = {"order_id": r"ORD-\d+", "tail": re.compile(r"\d+ Bob is"), "nothing": "x*"}
    assert build({"bob": "B-PER"}, patterns=patterns).redact("ORD-12, ORD-345 Bob is") == "<ORDER_ID>, <TAIL>"
    only = build({"bob": "B-PER"}, patterns=patterns, rules=True, labels=["order_id", "private_email"])
    assert only.redact("ORD-1 Bob a@b.org 192.0.2.1") == "<ORDER_ID> Bob <PRIVATE_EMAIL> 192.0.2.1"


def test_an_allowed_phrase_spares_only_what_lies_inside_it():
    redactor = build(
        {"bob": "B-PER", "cafe": "I-PER", "test": "I-PER"}, rules=True, allow=["Bob Cafe", "acme"]
    )
    texts = ["BOB\ncafe.", "Bob Cafe and Bob", "Bob Cafe Test", "x@acme.com"]
    assert redactor.redact_many(texts) == ["BOB\ncafe.", "Bob Cafe and <PER>", "<PER>", "<PRIVATE_EMAIL>"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"patterns": {"id": "("}}, "'id' is no regular"),
        ({"patterns": ["a"]}, "must map"),
        ({"allow": "Acme"}, "must be a list"),
    ],
)
def test_bad_rules_are_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        build(**options)


PEOPLE = {"bob": "B-PER", "ada": "B-PER", "paris": "B-LOC"}


@pytest.mark.parametrize("batch_size", [1, 2, 16])
def test_one_number_for_one_value_in_input_order(batch_size):
    redactor, vault = build(PEOPLE, batch_size=batch_size), Vault()
    texts = ["Ada", "it is Bob, is it Ada, in Paris", "Bob"]
    assert redactor.redact_many(texts, vault=vault) == [
        "<PER_1>",
        "it is <PER_2>, is it <PER_1>, in <LOC_1>",
        "<PER_2>",
    ]
    assert [redactor.redact("BOB", vault=vault), *redactor.redact_iter(["Ada"], vault=vault)] == [
        "<PER_3>",
        "<PER_1>",
    ]
    with pytest.warns(UserWarning, match="<PER_9>"):
        assert vault.restore("**<PER_2>**'s friend <PER_9> <PER>") == "**Bob**'s friend <PER_9> <PER>"


@settings(max_examples=60)
@given(
    texts=st.lists(
        st.lists(
            st.sampled_from(
                ["Ada", "Bob", " ", "<PER_1>", "<PER_2>", "<LITERAL_1>", "<REDACTED_1>", "<", "_1>"]
            )
            | st.text(max_size=3)
        ).map("".join),
        max_size=4,
    ),
    mode=st.sampled_from(["typed", "redacted"]),
)
def test_restoring_undoes_redacting(texts, mode):
    redactor, vault = build(PEOPLE, rules=True, output_mode=mode), Vault()
    redacted = [redactor.redact(text, vault=vault) for text in texts]
    assert list(map(vault.restore, redacted)) == texts


def test_a_saved_vault_is_private_and_goes_on_counting(tmp_path):
    (path := tmp_path / "vault.json").write_text("")
    build(PEOPLE).redact("Ada", vault=(vault := Vault()))
    vault.save(path)
    assert json.loads(path.read_text()) == {"format": 1, "values": {"<PER_1>": "Ada"}}
    assert os.name == "nt" or path.stat().st_mode & 0o777 == 0o600
    assert build(PEOPLE).redact("Bob Ada", vault=Vault.load(path)) == "<PER_2> <PER_1>"
    assert repr(vault) == "<Vault of 1 values>"


@pytest.mark.parametrize(
    "content",
    [
        b'{"format": 2, "values": {}}',
        b'{"format": 1, "values": {"Ada": "x"}}',
        b'{"format": 1, "values": ["Ada"]}',
        b'{"Ada',
        b"Ada\xff",
    ],
)
def test_a_bad_vault_is_named_and_not_quoted(tmp_path, content):
    (path := tmp_path / "vault.json").write_bytes(content)
    with pytest.raises(ValueError, match=r"vault\.json") as caught:
        Vault.load(path)
    assert "Ada" not in "".join(traceback.format_exception_only(caught.value))
