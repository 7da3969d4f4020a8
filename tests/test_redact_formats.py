"""lettucedetect redact and restore on JSON, tables, other encodings and what is no text."""

import csv
import gzip
import io
import json
import os
import signal
import stat
import subprocess
import sys
import time
import zipfile
from datetime import date
from pathlib import Path
from unittest.mock import Mock

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from lettucedetect import Redactor, Vault, redact_file
from lettucedetect.files.outputs import lock
from lettucedetect.files.rewriting import texts
from tests.fakes import BIO, TOKENIZER, parse_lines, tagger

TAGS = {"bob": "B-PER", "ada": "B-PER", "test": "I-PER", "red": {"O": float("nan")}}
reusing_fixtures = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture
def run(cli, loaded, monkeypatch):
    """Redacts ``content`` as the file ``name``, or as standard input for "-"."""
    loaded.return_value = tagger(TAGS, BIO)

    def redact(name, content, *flags, command="redact"):
        Path("out").unlink(missing_ok=True)
        if name == "-":
            monkeypatch.setattr(sys, "stdin", io.StringIO(content, newline=""))
        else:
            Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        done = cli(command, "-f", name, "-o", "out", *flags)
        done.bytes = Path("out").read_bytes() if Path("out").exists() else None
        done.text = done.bytes and done.bytes.decode(errors="replace")
        return done

    return redact


@pytest.mark.parametrize("name", ["-", "a.jsonl", "a.json", "a.log"])
@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (r'{"text": "Hello,\nBob Test here."}', r'{"text": "Hello,\n<PER> here."}'),
        (
            r'{"a":[1.10,{"b":"B\u00f6b"}],  "c": "\u00e9"}' + "\r\n\n",
            r'{"a":[1.10,{"b":"<PER>"}],  "c": "\u00e9"}' + "\r\n\n",
        ),
        ('{\n "bob": [\n  "é Bob"\n ]\n}\n{\n}', '{\n "bob": [\n  "é <PER>"\n ]\n}\n{\n}'),
        ('{"Bob Test": 1, "Ada": 2}', '{"<PER>": 1, "<PER> 2": 2}'),
        (r'{"arguments": "{\"to\": \"hi\\nBob\"}"}', r'{"arguments": "{\"to\": \"hi\\n<PER>\"}"}'),
    ],
)
def test_json_is_redacted_as_decoded_strings_and_all_else_stays(run, name, given, expected):
    assert run(name, given).text == expected


@pytest.mark.parametrize("name", ["-", "a.log"])
def test_a_log_can_mix_text_and_json(run, name):
    assert run(name, '[INFO] Bob\n{"a": "x\\nBob"}\nAda').text == '[INFO] <PER>\n{"a": "x\\n<PER>"}\n<PER>'


def test_with_a_mode_the_input_is_plain_text(run):
    assert run("a.jsonl", '{"bob": "Ada"\n', "--stdin-mode", "line").text == '{"<PER>": "<PER>"\n'


@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        ("a.tsv", "1\tBob\tTest\tlate\n", "1\t<PER>\t<PER>\tlate\n"),
        ("-", "1\tBob\tTest\tlate\n", "1\t<PER>\t<PER>\tlate\n"),
        (
            "a.csv",
            'bob,note\r\n007,"a ""Bob""\r\nAda"\r\n\r\nBob,Test',
            'bob,note\r\n007,"a ""<PER>""\r\n<PER>"\r\n\r\n<PER>,<PER>',
        ),
        ("a.CSV", 'Id; Name\n1; "Bob; hi"\n', 'Id; Name\n1; "<PER>; hi"\n'),
        ("a.tsv", 'a\tb\n1\t"Bob\n2\tAda 5"\n', 'a\tb\n1\t"<PER>\n2\t<PER> 5"\n'),
        ("a.csv", 'a\n"[""x\\nBob""]"\n', 'a\n"[""x\\n<PER>""]"\n'),
    ],
)
def test_tables_are_redacted_by_cell(run, name, given, expected):
    assert run(name, given).text == expected


@pytest.mark.parametrize(
    ("name", "given", "fields", "expected"),
    [
        ("a.csv", "Report\nBob,Full Name\nAda,Ada\n", ["full name"], "Report\nBob,Full Name\nAda,<PER>\n"),
        ("-", "Bob,b\nAda,Ada\n", ["Bob"], "Bob,b\n<PER>,Ada\n"),
        (
            "a.jsonl",
            '{"a": "Bob"}\n{"b": [{"c": "Bob", "d": "Bob"}]}',
            ["b.c"],
            '{"a": "Bob"}\n{"b": [{"c": "<PER>", "d": "Bob"}]}',
        ),
        (
            "a.json",
            '[{"a": {"b": "Bob"}, "c": null, "d": "Bob"}]',
            ["a", "c"],
            '[{"a": {"b": "<PER>"}, "c": null, "d": "Bob"}]',
        ),
    ],
)
def test_fields_limit_it(run, name, given, fields, expected):
    assert run(name, given, *(f"--field={field}" for field in fields)).text == expected


def test_a_number_that_a_field_names_is_redacted(run):
    done = run("a.jsonl", '{"card": 4111111111111111, "n": 5}', "--field", "card", "--field", "n", "--rules")
    assert done.text == '{"card": "<ACCOUNT_NUMBER>", "n": 5}'


@pytest.mark.parametrize(
    ("name", "given"), [("a.csv", "name\nBob\n"), ("a.jsonl", '{"name": "Bob"}\n' * 2000), ("a.txt", "Bob")]
)
def test_a_field_that_matches_nothing_is_an_error_and_nothing_is_shown(run, cli, name, given):
    assert run(name, given, "--field", "nmae").bytes is None
    done = cli("redact", "-f", name, "--field", "nmae", "-o", "-")
    assert (done.code, done.out, "no field 'nmae'" in done.err) == (1, "", True)


def test_parquet_keeps_its_rows_columns_and_types(run):
    def table(name):
        nested = [{"who": [name, None], "age": 3}, None]
        columns = {"bob": pa.array([1, 2], pa.int8()), "text": [f"hi {name}", None], "nested": nested}
        return pa.concat_tables(
            [pa.table(columns | {"kind": pa.array([name, "x"]).dictionary_encode()})] * 2100
        )

    pq.write_table(table("Bob"), source := io.BytesIO())
    found = pq.read_table(io.BytesIO(run("a.parquet", source.getvalue()).bytes))
    assert (found.schema, found.to_pylist()) == (pq.read_schema(source), table("<PER>").to_pylist())
    row = pq.read_table(
        io.BytesIO(run("a.parquet", source.getvalue(), "--field", "nested.who").bytes)
    ).to_pylist()[0]
    assert (row["text"], row["nested"]["who"]) == ("hi Bob", ["<PER>", None])
    assert "no field 'nested.how'" in run("a.parquet", source.getvalue(), "--field", "nested.how").err


def parquet(**columns):
    pq.write_table(pa.table(columns), written := io.BytesIO())
    return written.getvalue()


def test_parquet_names_and_numbers_are_text_too(run):
    columns = {"ann@example.com": ["hi"], "bo@example.com": [{"Bob": 1}], "n": [4111111111111111]}
    done = run("a.parquet", parquet(**columns, date_of_birth=[date(1990, 1, 2)], age=[7]), "--rules")
    (row,) = pq.read_table(io.BytesIO(done.bytes)).to_pylist()
    renamed = {"<PRIVATE_EMAIL>": "hi", "<PRIVATE_EMAIL> 2": {"<PER>": 1}}
    assert row == {**renamed, "n": None, "date_of_birth": None, "age": 7}
    assert "values of type int64 became null" in done.err
    assert "'photo' holds binary data" in run("a.parquet", parquet(photo=[b"Bob"])).err


CARD, TOKEN = "4111111111111111", "ghp_" + "Zq8Lm3Vx7Kd2Rw9Ty4Bn6Hc1Jf5Gs0PaUeXo"


@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        ("-", f'"Alice" {CARD}', '"Alice" <ACCOUNT_NUMBER>'),
        ("a.log", f'["vip"] {CARD}', '["vip"] <ACCOUNT_NUMBER>'),
        ("-", rf'INFO got {{"msg": "pay\n{CARD}"}}', r'INFO got {"msg": "pay\n<ACCOUNT_NUMBER>"}'),
        ("a.log", r'INFO got {"msg": "key\nAKIAIOSFODNN7EXAMPLE', r'INFO got {"msg": "key\n<SECRET>'),
        ("a.log", r'INFO got {"msg": "B\u00f6b\/"}', r'INFO got {"msg": "<PER>\/"}'),
        ("a.jsonl", f'{{"{TOKEN}": 1}}', '{"<SECRET>": 1}'),
        ("a.csv", f"{TOKEN},a\nb,c\n", "<SECRET>,a\nb,c\n"),
        ("a.jsonl", f'{{"n": {CARD}, "m": 1.50}}', '{"n": "<ACCOUNT_NUMBER>", "m": 1.50}'),
        ("-", "card ４１１１ １１１１ １１１１ １１１１", "card <ACCOUNT_NUMBER>"),
    ],
)
def test_what_once_leaked_is_masked(run, name, given, expected):
    assert run(name, given, "--rules").text == expected


@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("a.csv", "id,routing_number,cvv\n1,021000021,737\n"),
        ("-", "id,routing_number,cvv\n1,021000021,737\n"),
        ("a.txt", "\nid;Routing Number;CVV\r\n1;021000021;737\r\n1;737"),
        ("a.csv", "Cards, May,,\n\nExported on,2025-05-02,\nid,cvv,x\n1,737,a\n1,a,737,a\n1,a,a\n"),
        ("a.csv", ",cvv,x\n1,737,a\n737,a\n"),
        ("a.tsv", "cvv\n737\n"),
        ("-", "Cards\nExported by,Jo\nid, cvv, Routing No.,\n1, 737, 021000021,\n\n2, 737\n"),
        ("a.md", "Cards\n\n| id | name | cvv |\n|---|---|---|\n| 1 | x | 737 |\nThe end\n"),
        ("a.csv", "Setting,Value\nhost,db\ncvv,737\n"),
        ("a.json", '{"env": [{"name": "CVV", "value": 737}]}'),
        ("a.csv", "Customer,Payment\nname,cvv\nJo,737\n"),
        ("-", "Exported by,Jo\nid,cvv\n1,737\n"),
        ("-", "Cards, May, final\nid;Amount (€);cvv\n1;5;737\n# page two\n2;5;737\n"),
        ("-", " id | cvv \n----+-----\n  1 | 737\n(1 row)\n"),
        ("a.txt", "hi\n" * 20 + "id\tcvv\n1\t737\n"),
        ("a.jsonl", r'{"role": "tool", "content": "id,cvv\n1,737"}'),
        ("a.jsonl", '{"cvv": 737, "user": {"lastName": "Field"}, "id": 1}'),
        ("a.log", 'got {"cvv": "737", "id": 1, "msg": "torn'),
        ("-", "1\tpassword:\t737\n"),
    ],
)
def test_a_value_is_masked_for_the_name_above_it(run, name, given):
    redacted = run(name, given, "--rules").text
    assert [value for value in ("737", "021000021", "Field") if value in redacted] == []
    assert run(name, given, "--rules", "--no-sensitive-keys").text.count("737") == given.count("737")


def test_more_sensitive_keys_can_be_named(run):
    redacted = json.loads(
        run("a.json", '{"Badge No": 7, "n": 7}', "--rules", "--sensitive-key", "badge_no").text
    )
    assert (redacted["Badge No"][0], redacted["n"]) == ("<", 7)


def test_no_cell_of_a_ragged_row_is_spared(run):
    given = "id,name,email\n1,Ada,Bob\n2,ann@example.com\n3,Bob,Ada,Bob\n4,Ada,Bob,\n"
    expected = "id,name,email\n1,Ada,<PER>\n2,<PRIVATE_EMAIL>\n3,<PER>,<PER>,<PER>\n4,<PER>,<PER>,\n"
    assert run("a.csv", given, "--rules", "--field", "email").text == expected
    assert "Bob" not in run("a.tsv", 'a\tb\n1\t"hi\nBob"\t2\n', "--field", "b").text


@pytest.mark.parametrize("name", ["-", "a.txt"])
@pytest.mark.parametrize("start", ["Hi,there\n", "id,cvv\nx,\nThe end\n", "{\n"])
def test_prose_that_only_starts_like_a_table_or_json_is_read_as_prose(run, name, start):
    assert run(name, start + 'hi\nBob Test, "Ada" x,y\n"Bob', "--rules").text == (
        start + 'hi\n<PER>, "<PER>" x,y\n"<PER>'
    )


def test_a_sentence_with_commas_is_not_cut_into_cells(run, loaded):
    run("-", "Hi, it is Bob, the big\nis it, Ada\n")
    assert len(loaded.return_value.rows) == 2


def test_a_table_in_markdown_keeps_its_ruling(run):
    given = "| n | cvv |\n|---|:-:|\n| 1 | {} |\n"
    assert run("a.md", given.format(737), "--rules").text == given.format("<SECRET>")


@pytest.mark.parametrize(
    ("name", "frame", "flags"),
    [("-", "{}", []), ("a.txt", "web | {}", ["--stdin-mode", "line"]), ("a.jsonl", '{{"log": "{}"}}', [])],
)
def test_a_private_key_that_comes_a_line_at_a_time_is_masked(run, name, frame, flags):
    lines = ["-----BEGIN RSA PRIVATE KEY-----", "MIIEow/+" * 8, "Zq8=", "-----END RSA PRIVATE KEY-----"]
    given = "".join(frame.format(line) + "\n" for line in [*lines, "/usr/local/share/fonts"])
    redacted = run(name, given, "--rules", *flags).text
    assert ["MIIE" in redacted, "Zq8" in redacted, "fonts" in redacted] == [False, False, True]


def test_with_rules_a_value_is_masked_in_all_of_its_row(run):
    given = "note,last_name\nField rang,Field\nField day,\n"
    expected = "note,last_name\n<PRIVATE_PERSON> rang,<PRIVATE_PERSON>\nField day,\n"
    assert run("a.csv", given, "--rules").text == expected


def test_a_chat_in_a_file_keeps_its_ids_and_function_names(run):
    def chat(name):
        call = {"id": "call_bob", "function": {"name": "bob", "arguments": json.dumps({"id": name})}}
        return json.dumps([{"tool_calls": [call]}, {"tool_call_id": "call_bob", "id": name}])

    assert run("a.jsonl", chat("Bob")).text == chat("<PER>")


def test_an_object_that_a_path_cannot_enter_is_not_spared(run):
    given = 'user\n"{""name"": ""Ada""}"\n"{\'name\': \'Bob\'}"\n"{""n"": 1, ""name"": ""Bob"\n'
    assert run("a.csv", given, "--field", "user.name").text == given.replace("Ada", "Bob").replace(
        "Bob", "<PER>"
    )


@pytest.mark.parametrize("ordered", [False, True])
def test_a_category_that_no_row_of_a_parquet_file_has_is_not_left_in_it(run, ordered):
    def categories(*names):
        column = pa.DictionaryArray.from_arrays([1, 0], names, ordered=ordered)
        table = pq.read_table(io.BytesIO(run("a.parquet", parquet(kind=column)).bytes))
        assert table["kind"].to_pylist() == ["high", "low"]
        return table["kind"].chunk(0).dictionary.to_pylist()

    assert sorted(categories("low", "high", "Bob")) == ["high", "low"]
    if ordered:
        assert categories("low", "high", "top") == ["low", "high", "top"]


def test_long_prose_is_cut_between_lines_and_not_inside_a_private_key(run, monkeypatch):
    monkeypatch.setattr(texts, "PIECE", 100)
    key = "-----BEGIN PRIVATE KEY-----\n" + "abcd\n" * 8 + "-----END PRIVATE KEY-----\n"
    given = "hi Bob\n" * 15 + key + "hi Bob\n" * 30
    results = parse_lines(run("a.txt", given, "--rules", "--format", "json").text)
    assert (len(results), "".join(result["text"] for result in results)) == (3, given)
    assert run("a.txt", given, "--rules").text == given.replace(key, "<SECRET>\n").replace("Bob", "<PER>")


def test_a_value_where_a_very_long_line_is_cut_is_masked_whole(run, monkeypatch):
    monkeypatch.setattr("lettucedetect.redaction.entries._LONGEST_TEXT", 100)
    given = " " * 90 + "4111 1111 1111 1111 Bob"
    assert run("a.txt", given, "--rules").text.lstrip() == "<ACCOUNT_NUMBER> <PER>"


def test_max_chars_refuses_a_longer_text(run):
    assert "more than 5 characters" in run("a.txt", "hi Bob", "--max-chars", 5).err


def test_operators_as_flags(run, monkeypatch):
    assert run("a.txt", CARD, "--rules", "--operator", "account_number=partial").text == "•••• 1111"
    hashing = ["--rules", "--operator", "account_number=hash"]
    monkeypatch.delenv("LETTUCEDETECT_HASH_KEY", raising=False)
    assert "set LETTUCEDETECT_HASH_KEY" in run("a.txt", CARD, *hashing).err
    hashes = []
    for key in ("a first key of some length", "a first key of some length", "a second key of some length"):
        monkeypatch.setenv("LETTUCEDETECT_HASH_KEY", key)
        hashes.append(run("a.txt", CARD, *hashing).text)
    assert hashes[0] == hashes[1] != hashes[2]


def test_redact_file_does_what_the_command_does(run):
    given = "id,note\nBob,Ada and Bob\n"
    expected = run("a.csv", given, "--field", "note", "--vault", "v.json").text
    redactor, vault = Redactor(tagger(TAGS, BIO), tokenizer=TOKENIZER), Vault()
    redact_file(redactor, Path("a.csv"), "b.csv", fields=["note"], vault=vault)
    redact_file(redactor, "a.csv", "c.csv", fields="note", vault="w.json")
    assert Path("b.csv").read_text() == Path("c.csv").read_text() == expected
    assert vault.restore(expected) == Vault.load("w.json").restore(expected) == given
    with pytest.raises(FileExistsError, match="overwrite=True"):
        redact_file(redactor, "a.csv", "b.csv")


def test_format_json_gives_one_result_a_record_with_offsets_into_it(run):
    line = r'{"a": "\u00e9\nB\u00f6b", "b": "Ada"}'
    (found,) = parse_lines(run("-", line + "\n", "--format", "json").text)
    assert (found["text"], json.loads(found["redacted_text"])) == (line, {"a": "é\n<PER>", "b": "<PER>"})
    assert [line[span["start"] : span["end"]] for span in found["detected_spans"]] == [r"B\u00f6b", "Ada"]


@pytest.mark.parametrize(
    ("encoding", "name", "text"),
    [
        ("cp1250", "Łukasz Żółć", "Please ask {} and Paweł Wałęsa."),
        ("cp1251", "Иван Петров", "Пожалуйста, спросите об этом у {} завтра утром."),
        ("gbk", "王小明", "请明天早上联系{}，他负责这个项目的所有工作。"),
        ("shift_jis", "山田太郎", "明日の朝、{}さんに連絡してください。"),
        ("mac_roman", "Jürgen Müller", "Bitte fragen Sie {} nach der Größe der Tür."),
    ],
)
def test_other_encodings_are_read_said_and_kept(run, encoding, name, text):
    for flags in ([], ["--encoding", encoding]):
        done = run("a.txt", text.format(name).encode(encoding), f"--pattern=name={name}", *flags)
        assert done.bytes.decode(encoding) == text.format("<NAME>")
        assert ("is read as" in done.err) == (not flags)


def zipped():
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("word/document.xml", "Bob")
    return data.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.docx", zipped(), "zip archive, such as xlsx or docx"),
        ("a.txt", b"%PDF-1.4\nBob", "a PDF"),
        ("a.bin", bytes(range(256)) * 4, "not text"),
        ("a.txt.gz", gzip.compress(b"Bob " * 9999)[:-20], "cut short"),
        ("a.txt.gz", gzip.compress(b"Bob " * 12_500_001, 1), "more than 50,000,000 characters"),
        ("a.jsonl", b'["vip"] 4111 1111 1111 1111', "line 1 is not valid JSON"),
        ("a.csv", "id,context,answer\n1,Le café ouvre,Señor à 9\n".encode("cp1252"), "--encoding"),
        ("a.jsonl", b'{"a": "hi"}\n{"a": "x\\nBob\n', "line 2 is not valid JSON"),
        ("a.csv", b'a,b\n1,"Bob\n', "unbalanced quotes"),
        ("a.txt", "é".encode() * 40_000 + b"\nB\xf6b", "line 2 has bytes"),
        ("a.jsonl", b'{"a": "Bob"}\n{"a": "red"}\n', "line 2: the model returned NaN"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_redacted_is_refused_by_name_and_leaves_no_output(run, name, content, cause):
    done = run(name, content)
    assert (done.code, cause in done.err, name in done.err, len(done.err.splitlines())) == (1, True, True, 1)
    assert [path.name for path in Path().iterdir()] == [name]


def test_gzip_in_and_out(run, cli):
    assert run("NOTES.TXT.GZ", gzip.compress(b"hi Bob")).text == "hi <PER>"
    cli("redact", "-f", "NOTES.TXT.GZ", "-o", "out.gz")
    assert gzip.decompress(Path("out.gz").read_bytes()) == b"hi <PER>"


def test_a_second_job_on_one_output_is_refused(run):
    with lock("out"):
        assert "another job is writing out" in run("a.txt", "Bob", "--overwrite").err


def test_patterns_and_allowed_phrases_as_flags(run):
    Path("allowed.txt").write_text("Ada\n")
    flags = ["--pattern", r"order=ORD-\d+", "--allow", "allowed.txt", "--allow", "Bob Test"]
    assert run("a.txt", "Ada, Bob Test, Bob, ORD-1", *flags).text == "Ada, Bob Test, <PER>, <ORDER>"
    assert run("a.txt", "", "--pattern", "ORD").code == 2


CELLS = st.lists(st.sampled_from(["Bob", "Ada", " ", '"', ",", "\n", "\\", "<PER_1>", "é"]), max_size=6).map(
    "".join
)


@reusing_fixtures
@given(
    rows=st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=4), name=st.sampled_from(["a.csv", "a.jsonl"])
)
def test_restore_undoes_redact_in_each_format(run, rows, name):
    csv.writer(table := io.StringIO()).writerows([("a", "b"), *rows])
    given = table.getvalue() if name == "a.csv" else "".join(json.dumps({"a": row}) + "\n" for row in rows)
    flags = ["--vault", "vault.json", "--pattern", r'odd=Bob[",\n\\]+', "--encoding", "utf-8"]
    redacted = run(name, given, *flags).text
    assert run(name, redacted, *flags[:2], *flags[4:], command="restore").text == given


def test_the_vault_is_on_disk_before_the_output_and_lasts_between_runs(run, cli):
    assert run("a.txt", "Ada", "--vault", "v.json").text == "<PER_1>"
    done = cli("redact", "--vault", "v.json", "Bob and Ada", "red")
    assert (done.code, done.out) == (1, "<PER_2> and <PER_1>\n")
    assert cli("restore", "--vault", "v.json", "Dear <PER_2>").out == "Dear Bob\n"
    assert "different files" in cli("redact", "--vault", "v.json", "-o", "v.json", "--overwrite", "a").err


def test_for_an_output_file_the_vault_is_written_once_and_first(run, monkeypatch):
    monkeypatch.setattr("lettucedetect.jobs.pieces._MOST_TEXTS", 100)
    save, seen = Vault.save, []

    def spy(vault, path):
        seen.append((len(vault), Path("out").exists()))
        save(vault, path)

    monkeypatch.setattr(Vault, "save", spy)
    given = "".join(json.dumps({"a": f"case {n}"}) + "\n" for n in range(210))
    redacted = run("a.jsonl", given, "--vault", "v.json", "--pattern", r"case=case \d+").text
    assert seen == [(210, False)]
    assert run("a.jsonl", redacted, "--vault", "v.json", command="restore").text == given


def test_a_vault_that_cannot_be_saved_leaves_no_output_file(run, monkeypatch):
    monkeypatch.setattr(Vault, "save", Mock(side_effect=OSError("no space left")))
    done = run("a.txt", "Ada", "--vault", "v.json")
    assert (done.code, done.text, "no space left" in done.err) == (1, None, True)


def test_for_a_pipe_the_vault_is_added_to_and_not_rewritten(cli, loaded, monkeypatch, mocker):
    loaded.return_value = tagger(TAGS, BIO)
    Path("a.jsonl").write_text("".join(f'["case {n}"]\n' for n in range(30)))
    monkeypatch.setattr("lettucedetect.jobs.pieces._MOST_TEXTS", 10)
    save, on_disk, shown = mocker.spy(Vault, "save"), [], io.BytesIO()
    output = Mock(write=shown.write)
    output.flush = lambda: on_disk.append((len(Vault.load("v.json")), shown.getvalue().count(b"\n")))
    monkeypatch.setattr(sys, "stdout", Mock(buffer=output))
    assert cli("redact", "-f", "a.jsonl", "--vault", "v.json", "--pattern", r"case=case \d+").code == 0
    assert on_disk[:3] == [(10, 10), (20, 20), (30, 30)]
    assert save.call_count == 2
    assert sorted(os.listdir()) == ["a.jsonl", "v.json"]


def test_a_vaults_own_placeholders_are_kept_only_if_asked(run):
    assert run("a.txt", "Ada", "--vault", "v.json").text == "<PER_1>"
    assert run("a.txt", "<PER_1> Bob", "--vault", "v.json", "--keep-placeholders").text == "<PER_1> <PER_2>"
    assert run("a.txt", "<PER_1>", "--vault", "v.json").text == "<LITERAL_1>"
    assert run("a.txt", "<PER_1>", "--keep-placeholders").code == 2


def test_an_unknown_placeholder_is_a_warning_or_with_strict_an_error(run):
    run("a.txt", "Ada", "--vault", "v.json")
    given = '["<per_1>"]\n["<PER_7>"]\n'
    done = run("a.jsonl", given, "--vault", "v.json", command="restore")
    assert (done.code, done.text, "<PER_7>" in done.err) == (0, '["Ada"]\n["<PER_7>"]\n', True)
    done = run("a.jsonl", given, "--vault", "v.json", "--strict", command="restore")
    assert (done.code, done.text, "a.jsonl, line 2" in done.err) == (1, None, True)


@pytest.mark.skipif(os.name != "posix", reason="needs signals and file modes")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_a_stopped_restore_leaves_no_values_that_others_can_read(run, name):
    run("a.txt", "Ada", "--vault", "v.json", "--overwrite")
    Path("out").unlink()
    command = [sys.executable, "-m", "lettucedetect", "restore", "--vault", "v.json", "-o", "out"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        process.stdin.write(b"Dear <PER_1>\n")
        process.stdin.flush()
        while process.poll() is None and not (
            drafts := [*filter(os.path.getsize, Path().glob(".out.*.draft"))]
        ):
            time.sleep(0.05)
        assert (drafts[0].read_text(), stat.S_IMODE(drafts[0].stat().st_mode)) == ("Dear Ada\n", 0o600)
        process.send_signal(getattr(signal, name))
        process.wait()
    if name == "SIGTERM":
        assert (process.returncode, sorted(os.listdir())) == (143, ["a.txt", "v.json"])
    assert run("a.txt", "<PER_1>", "--vault", "v.json", command="restore").text == "Ada"
    assert sorted(os.listdir()) == ["a.txt", "out", "v.json"]
    assert Path("out").stat().st_mode == Path("a.txt").stat().st_mode
