"""A conversation's way out through the redactor and back through the vault."""

import asyncio
import copy
import hmac
import json
import pickle
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lettucedetect import PredictionError, Redactor, Vault
from lettucedetect.redaction.vault import UnknownPlaceholderError, UnknownPlaceholderWarning
from tests.fakes import BIO, TOKENIZER, id_of, tagger

PEOPLE = {"bob": "B-PER", "ada": "B-PER", "test": "I-PER"}
NAME = "Summer Field"


def build(tags=PEOPLE, **options):
    options = {"output_text_only": True} | options
    return Redactor(tagger(tags, BIO), tokenizer=TOKENIZER, device="cpu", **options)


def holding(*values, name="PRIVATE_PERSON"):
    numbered = {f"<{name}_{number}>": value for number, value in enumerate(values, 1)}
    return Vault.from_dict({"format": 1, "values": numbered})


def only_after_hi():
    """A redactor whose model knows a name only when "hi" comes before it."""
    redactor = build()
    lookup = redactor.model.rule
    redactor.model.rule = lambda ids: lookup(ids * (ids.roll(1, 1) == id_of("hi")))
    return redactor


def test_a_value_in_the_vault_is_masked_in_later_texts():
    texts = ["Bob is", "hi Bob", "Bob's is", "Bobby"]
    assert only_after_hi().redact_many(texts, vault=Vault()) == [
        "Bob is",
        "hi <PER_1>",
        "<PER_1>'s is",
        "Bobby",
    ]


@pytest.mark.parametrize(
    ("value", "text", "expected"),
    [
        (NAME, "Summer Field booked it.", "<PRIVATE_PERSON_1> booked it."),
        (NAME, "SUMMER\nFIELD, Summer Fields", "<PRIVATE_PERSON_2>, Summer Fields"),
        ("Field", "Ms Field's field", "Ms <PRIVATE_PERSON_1>'s field"),
        (NAME, "Summer_Field_cv.pdf", "<PRIVATE_PERSON_2>_cv.pdf"),
        ("José", "Jose\u0301 is", "<PRIVATE_PERSON_2> is"),
        ("Li", "Li likes Lima", "<PRIVATE_PERSON_1> likes Lima"),
        ("李伟", "请找李伟吧", "请找<PRIVATE_PERSON_1>吧"),
        ("Will", "Will you tell Will that I will?", "Will you tell <PRIVATE_PERSON_1> that I will?"),
        ("4821", "PIN 4821, not 48210", "PIN <PRIVATE_PERSON_1>, not 48210"),
        *(
            (value, f"So {value} it is", f"So {value} it is")
            for value in ["A", "12", "737", "2024", "The", "-"]
        ),
    ],
)
def test_short_and_common_values(value, text, expected):
    vault = holding(value)
    assert build({}).redact(text, vault=vault) == expected
    assert vault.restore(expected) == text


def test_with_a_vault_a_value_is_masked_in_the_rest_of_its_own_text():
    assert only_after_hi().redact("Bob, hi Bob", vault=Vault()) == "<PER_1>, hi <PER_1>"


def test_a_vault_of_the_last_release_opens_and_its_values_stay_hidden(tmp_path):
    (path := tmp_path / "vault.json").write_text('{"format": 1, "values": {"<PER_4>": "Summer Field"}}')
    assert build().redact("Summer Field, Bob", vault=Vault.load(path)) == "<PER_4>, <PER_5>"


def test_allowed_phrases_spare_the_vaults_values_too():
    redactor = build({}, allow=["Field Museum"])
    assert redactor.redact("Field Museum", vault=holding("Field")) == "Field Museum"


def test_many_values_and_long_ones():
    long_value = " ".join(f"w{number}" for number in range(100))
    vault = holding(long_value, *(f"Summer Field{number}" for number in range(20_000)))
    redacted = build({}).redact(f"Summer Field19999 said {long_value}.", vault=vault)
    assert redacted == "<PRIVATE_PERSON_20001> said <PRIVATE_PERSON_1>."


def chat(name, speaker):
    arguments = json.dumps({"guest": name, "nights": 2})
    call = {"id": "call_bob", "type": "function", "function": {"name": "bob", "arguments": arguments}}
    return [
        {"role": "system", "content": f"{name} is a guest."},
        {"role": "user", "name": speaker, "content": [{"type": "text", "text": f"hi {name}"}]},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "call_bob", "name": "bob", "content": json.dumps({name: True})},
        {
            "role": "assistant",
            "content": [{"type": "tool_use", "id": "bob", "name": "bob", "input": {"id": name}}],
        },
    ]


@pytest.mark.parametrize("make", [build, only_after_hi])
def test_a_chat_keeps_its_shape_roles_ids_and_function_names(make):
    redactor, vault, messages = make(), Vault(), chat("Bob", "Bob")
    before = copy.deepcopy(messages)
    redacted = redactor.redact_data(messages, vault=vault)
    assert redacted == chat("<PER_1>", "PER_1")
    assert len(redactor.model.calls) == 1
    assert vault.restore_data(redacted) == messages == before
    assert redactor.redact_data(messages) == chat("<PER>", "PER")


def test_in_plain_data_no_key_spares_its_value():
    data = {"id": "Bob", "role": "Bob", "name": "Bob", "function": {"name": "Bob", "grade": 3}}
    assert "Bob" not in json.dumps(build().redact_data(data))
    message = {"role": "user", "id": "4111111111111111", "type": "ann@example.com"}
    expected = {"role": "user", "id": "<ACCOUNT_NUMBER>", "type": "<PRIVATE_EMAIL>"}
    assert build(rules=True).redact_data(message) == expected


def test_a_key_is_no_id_and_a_name_beside_a_value_counts():
    data = [{"role": "user", "id": "AKIAIOSFODNN7EXAMPLE"}, {"name": "DB_PASSWORD", "value": "abc"}]
    expected = [{"role": "user", "id": "<SECRET>"}, {"name": "DB_PASSWORD", "value": "<SECRET>"}]
    assert build(rules=True).redact_data(data) == expected


def test_keys_numbers_and_tuples():
    data = {"Bob": (1, 2.5, None), "Ada": [4111111111111111], "cvv": 737, 7: '{"cvv": 737, "n": 737}'}
    assert build(rules=True).redact_data(data) == {
        "<PER>": (1, 2.5, None),
        "<PER> 2": ["<ACCOUNT_NUMBER>"],
        "cvv": "<SECRET>",
        7: '{"cvv": "<SECRET>", "n": 737}',
    }


def test_a_tools_schema_stays_and_an_image_is_passed_on_with_a_warning():
    schema = {"type": "object", "properties": {"last_name": {"type": "string"}}, "required": ["last_name"]}
    tools = [{"type": "function", "function": {"name": "bob", "parameters": schema}}]
    assert build(rules=True).redact_data(tools) == tools
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,Bob/AAAA"}}
    with pytest.warns(UserWarning, match="1 attachment"):
        assert build().redact_data(image) == image


def test_data_that_cannot_be_read_is_refused():
    with pytest.raises(TypeError, match=r"a bytes at \*\.note.*model_dump"):
        build().redact_data({"Ada Test": {"note": b"Bob"}})
    loop = []
    loop.append(loop)
    with pytest.raises(ValueError, match="holds itself"):
        Vault().restore_data(loop)
    with pytest.raises(PredictionError, match="NaN, for the text at note"):
        build({"red": {"O": float("nan")}}).redact_data({"name": "is", "note": "red"})


def test_a_value_with_quotes_is_restored_into_valid_json():
    call = {"arguments": json.dumps({"guest": "<PRIVATE_PERSON_1>"}), "note": "<PRIVATE_PERSON_1>"}
    restored = holding('Robert "Bob" Tanner').restore_data(call)
    assert json.loads(restored["arguments"])["guest"] == restored["note"] == 'Robert "Bob" Tanner'


ALTERED = [
    *(
        "<private_person_1>",
        "<Private_Person_1>",
        "PRIVATE_PERSON_1",
        "private_person_1",
        "<PRIVATE PERSON 1>",
    ),
    *("&lt;PRIVATE_PERSON_1&gt;", "&#60;PRIVATE_PERSON_1&#62;", "&amp;lt;PRIVATE_PERSON_1&amp;gt;"),
    *(r"<PRIVATE\_PERSON\_1>", r"\<PRIVATE\_PERSON\_1\>", r"\<PRIVATE_PERSON_1\>", r"PRIVATE\_PERSON\_1"),
    *(r"\u003cPRIVATE_PERSON_1\u003e", "%3CPRIVATE_PERSON_1%3E", "<PRIVATE_PERSON_1", "PRIVATE_PERSON_1>"),
]


@pytest.mark.parametrize("altered", ALTERED)
@pytest.mark.parametrize("frame", ["{}", "Dear {},", "_{}_", "请{}吧"])
def test_altered_placeholders_are_restored(frame, altered):
    vault, text = holding(NAME), frame.format(altered)
    assert vault.restore(text) == "".join(vault.restore_stream(text)) == frame.format(NAME)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "text", ["secret_1 = 2", "MY_SECRET_1", "SECRET_1_KEY", "<item_1>", "ROW_1", "<SECRET>"]
)
def test_everyday_identifiers_are_neither_restored_nor_masked(text):
    vault = holding("hunter2", name="SECRET")
    assert vault.restore(text) == build({}).redact(text, vault=vault) == text


@pytest.mark.parametrize("unknown", ["<PRIVATE_PERSON_7>", "PRIVATE_PERSON_7", "&lt;private_email_7&gt;"])
def test_an_unknown_placeholder_stays_with_a_warning_or_raises(unknown):
    vault, text = holding(NAME), f"<PRIVATE_PERSON_1> and {unknown}, {unknown}"
    calls = [
        vault.restore,
        vault.restore_data,
        lambda text, **how: "".join(vault.restore_stream(text, **how)),
    ]
    for restore in calls:
        with pytest.warns(UnknownPlaceholderWarning, match="_7>, which this vault never gave") as caught:
            assert restore(text) == f"{NAME} and {unknown}, {unknown}"
        assert len(caught) == 1
        with pytest.raises(UnknownPlaceholderError) as error:
            restore(text, strict=True)
        assert pickle.loads(pickle.dumps(error.value)).placeholders == vault.unknown_in([text])


def test_a_stream_holds_back_only_what_may_become_a_placeholder():
    deltas = ["Dear <PRIVATE_", None, "PERSON_1>", ", 1 <", " 2 in P", "aris", " &", " PRIVATE_PERSON_1"]
    expected = ["Dear ", NAME, ", 1 ", "< 2 in ", "Paris", " ", "& ", NAME]
    assert list(holding(NAME).restore_stream(deltas)) == expected

    async def source():
        for delta in deltas:
            yield delta

    async def read():
        return [piece async for piece in holding(NAME).restore_stream(source())]

    assert asyncio.run(read()) == expected


FRAGMENTS = st.sampled_from(
    [
        *(
            "Ada",
            "Bob",
            " ",
            "PER",
            "per",
            "PER_1",
            "<PER_1>",
            "<PER_2>",
            "LITERAL_1",
            "PRIVATE_PERSON_1",
            "_",
            "1",
        ),
        *("<", ">", "\\", "\\_", "&lt;", "&gt;", "&", "\\u003c", "\\u003e", "%3E", "_1", "x", "<X", "-", "é"),
    ]
)
TEXTS = st.lists(FRAGMENTS, max_size=12).map("".join)


@settings(max_examples=400, derandomize=True)
@given(text=TEXTS, cuts=st.lists(st.integers(0, 60)))
def test_however_a_text_is_cut_its_stream_joins_to_what_restore_gives(text, cuts):
    values = {"<PER_1>": "Ada", "<PER_11>": "<PER_1>", "<PRIVATE_PERSON_1>": NAME}
    vault = Vault.from_dict({"format": 1, "values": values})
    edges = [0, *sorted(cuts), len(text)]
    for deltas in (text, [text[start:end] for start, end in pairwise(edges)]):
        assert "".join(vault.restore_stream(iter(deltas), warn=False)) == vault.restore(text, warn=False)


@settings(max_examples=200, derandomize=True)
@given(texts=st.lists(TEXTS, max_size=4))
def test_restoring_gives_the_original_whatever_looks_like_a_placeholder(texts):
    vault = Vault()
    redacted = build(patterns={"per": "Ada|Bob"}).redact_many(texts, vault=vault)
    assert [vault.restore(text, strict=True) for text in redacted] == texts


def test_keep_placeholders_keeps_only_this_vaults_own():
    redactor, vault = build(PEOPLE | {"<": "I-PER", "p": "I-PER"}), holding("Ada", name="PER")
    history = "Bob <PER_1> is <SECRET_9>"
    kept = redactor.redact(history, vault=vault, keep_placeholders=True)
    assert kept == "<PER_2> <PER_1> is <LITERAL_1>"
    assert redactor.redact_data([kept], vault=vault, keep_placeholders=True) == [kept]
    assert redactor.redact("<PER_1>", vault=vault) == "<LITERAL_2>"
    with pytest.raises(ValueError, match="keep_placeholders needs the vault"):
        redactor.redact(history, keep_placeholders=True)


def test_operators():
    operators = {"account_number": "partial", "secret": "partial", "private_email": "hash", "PER": str.lower}
    redactor, vault = build(rules=True, operators=operators, hash_key="k"), Vault()
    digest = hmac.new(b"k", b"a@example.com", "sha256").hexdigest()[:16]
    redacted = redactor.redact("4111-1111-1111-1111 cvv=737 a@example.com BOB 192.0.2.1", vault=vault)
    assert redacted == f"•••• 1111 cvv=•••• <PRIVATE_EMAIL:{digest}> bob <IP_ADDRESS_1>"
    assert len(vault) == 1


@pytest.mark.parametrize(
    ("operators", "message"),
    [({"PER": "hash"}, "hash_key"), ({"PER": "blur"}, "'partial', 'hash'"), ({"person": "partial"}, "'PER'")],
)
def test_bad_operators_are_named(operators, message):
    with pytest.raises(ValueError, match=message):
        build(operators=operators)


@pytest.mark.parametrize("operator", [int, len])
def test_a_failing_operator_fails_its_text_alone_and_quotes_nothing(operator):
    with pytest.raises(PredictionError, match="row 0: the operator for PER") as caught:
        build(operators={"PER": operator}).redact_many(["Bob", "is"])
    assert caught.value.results == [None, "is"]
    assert "Bob" not in str(caught.value)


def test_a_vault_travels_as_json_and_a_bad_one_is_not_quoted():
    record = json.loads(json.dumps(holding(NAME).to_dict()))
    assert Vault.from_dict(record).restore("<PRIVATE_PERSON_1>") == NAME
    for bad in [None, {"format": 2, "values": {}}, {"format": 1, "values": {NAME: NAME}}, {"values": [NAME]}]:
        with pytest.raises(ValueError, match="vault") as caught:
            Vault.from_dict(bad)
        assert NAME not in str(caught.value)


def test_new_values_go_to_a_journal_that_survives_a_torn_line(tmp_path):
    path, journal, vault = tmp_path / "vault.json", tmp_path / "vault.json.journal", Vault()
    vault.save_new(path)
    empty = path.read_bytes()
    for name in ("Ada", "Ada", "Bob"):
        build().redact(name, vault=vault)
        vault.save_new(path)
    assert (path.read_bytes(), len(journal.read_text().splitlines())) == (empty, 2)
    journal.write_text(journal.read_text() + '{"<PER_3>": "Te')
    loaded = Vault.load(path)
    assert loaded.to_dict() == vault.to_dict()
    loaded.save_new(path)
    assert not journal.exists()
    assert json.loads(path.read_text()) == vault.to_dict()
