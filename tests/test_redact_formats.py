"""lettucedetect redact and restore on JSON, tables, other encodings and what is no text."""

import csv
import gzip
import io
import json
import sys
import zipfile
from pathlib import Path
from unittest.mock import Mock

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from lettucedetect import Vault
from lettucedetect.files.outputs import lock
from tests.fakes import BIO, parse_lines, tagger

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
    assert "is of type int8" in run("a.parquet", source.getvalue(), "--field", "bob").err
    assert "no field 'nested.how'" in run("a.parquet", source.getvalue(), "--field", "nested.how").err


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
        ("a.txt.gz", gzip.compress(b"Bob " * 1_000_000), "more than 2,000,000 characters"),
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
    save, seen = Vault.save, []

    def spy(vault, path):
        seen.append((len(vault), Path("out").exists()))
        save(vault, path)

    monkeypatch.setattr(Vault, "save", spy)
    given = "".join(json.dumps({"a": f"case {n}"}) + "\n" for n in range(2100))
    redacted = run("a.jsonl", given, "--vault", "v.json", "--pattern", r"case=case \d+").text
    assert seen == [(2100, False)]
    assert run("a.jsonl", redacted, "--vault", "v.json", command="restore").text == given


def test_a_vault_that_cannot_be_saved_leaves_no_output_file(run, monkeypatch):
    monkeypatch.setattr(Vault, "save", Mock(side_effect=OSError("no space left")))
    done = run("a.txt", "Ada", "--vault", "v.json")
    assert (done.code, done.text, "no space left" in done.err) == (1, None, True)
