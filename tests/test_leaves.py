"""Taking a string apart into texts, and putting changes back."""

import json
import re

import pytest

from lettucedetect.files.leaves import Edit, put_back, take_apart, take_json_apart


def replaced(string, pattern, new):
    leaves = take_apart(string)
    edits = [[Edit(*match.span(), new) for match in re.finditer(pattern, leaf.text)] for leaf in leaves]
    return put_back(string, leaves, edits)


@pytest.mark.parametrize(
    ("string", "texts"),
    [
        ("Hello Bob", ["Hello Bob"]),
        (" \n", []),
        ('"Hello," he said', ['"Hello," he said']),
        ('row["password"] = 1', ['row["password"] = 1']),
        ("[555] 123-4567", ["[555] 123-4567"]),
        ("[1.5, true, null]", ["1.5"]),
        ('["vip"] 41', ["vip", " 41"]),
        (r'got {"msg": "pay\n41", "n": 7} ok', ["got ", "msg", "pay\n41", "n", "7", " ok"]),
        (r'body="{\"a\": \"x\\ny\"}" ok', ["body=", "a", "x\ny", " ok"]),
        (r"C:\nancy", [r"C:\nancy", "C:\nancy"]),
        (r'{"a": 1, "b": "x\ny', ["a", "1", r' "b": "x\ny', ' "b": "x\ny']),
        ('{"a": 4111 1111}', ['{"a": 4111 1111}']),
    ],
)
def test_the_texts_of_a_string(string, texts):
    assert [leaf.text for leaf in take_apart(string)] == texts


def test_each_text_knows_its_kind_and_the_keys_above_it():
    string = json.dumps({"user": json.dumps({"cvv": [737, "x"]})})
    assert [(leaf.text, leaf.kind, leaf.names) for leaf in take_apart(string, ("row",))] == [
        ("user", "key", ()),
        ("cvv", "key", ()),
        ("737", "number", ("row", "user", "cvv")),
        ("x", "text", ("row", "user", "cvv")),
    ]


@pytest.mark.parametrize("new", ['Robert "Bob" Tanner', "a\\b\nc", "é😀", "\ud800"])
def test_new_text_is_escaped_for_its_depth(new):
    string = json.dumps({"call": json.dumps({"to": "😀\n41 \\", "n": 41})})
    arguments = json.loads(json.loads(replaced(string, "41", new).encode())["call"])
    assert arguments == {"to": f"😀\n{new} \\", "n": new}


@pytest.mark.parametrize(
    ("string", "expected"),
    [
        (r'{"a":"\/x \u00E9 Bob\t"}', r'{"a":"\/x \u00E9 <P>\t"}'),
        ('{"Bob": 1, "B\\u006fb": {"Bob": 2}}', '{"<P>": 1, "<P> 2": {"<P>": 2}}'),
        (r"hi\nBob and C:\Bob", r"hi\n<P> and C:\<P>"),
        (r"C:\nancy", r"C:\<P>"),
    ],
)
def test_all_else_stays_as_it_was_written(string, expected):
    assert replaced(string, r"\b(Bob|nancy)\b", "<P>") == expected


@pytest.mark.parametrize("string", ['{"a": 1', '{"a": 1} x', "0123", '"a\\x"', "[" * 999 + "]" * 999])
def test_what_must_be_json_is_refused_if_it_is_not(string):
    with pytest.raises(ValueError, match="not valid JSON"):
        take_json_apart(string)


def test_endless_escaping_is_refused():
    with pytest.raises(ValueError, match="escaped more than 16 times"):
        take_apart("\\" + "u005c" * 10_000)
