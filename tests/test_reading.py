"""Files as people save them give the same rows as a clean one."""

import csv
import gzip
import io
import json
from pathlib import Path

import datasets
import openpyxl
import pandas as pd
import pytest

from lettucedetect.files.answers import AnswerFile
from lettucedetect.inputs import Context
from tests.fakes import write_rows

ROWS = [
    {"id": "007", "context": ["a, b; c", "it's „Spaß“"], "question": None, "answer": "N/A"},
    {"id": "008", "context": ["café"], "question": "why?", "answer": 'one\n"two"'},
]
EXPECTED = [(row["id"], (row["context"], row["question"]), row["answer"]) for row in ROWS]
JSONL = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


def read(path, **options):
    return [item.error or (item.id, *item.example(10**6)) for item in AnswerFile(path, **options)]


def table(delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows(
        [list(ROWS[0]), *(row.values() for row in ROWS)]
    )
    return text.getvalue()


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.filterwarnings("ignore:.* is read as")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.jsonl", JSONL),
        ("a.json", "\n" + JSONL.replace("\n", "\r\n\r\n")),
        ("a.json", json.dumps(ROWS, indent=1, ensure_ascii=False)),
        ("a.csv", table()),
        ("a.tsv", table("\t")),
        ("a.txt", table().replace("\n", "\r\n")),
        ("a.csv", "sep=;\n" + table(";") + ";;;\n\n"),
        (
            "a.csv",
            'Answers, "week 3\n\nanswer\n'
            + table().replace("id,context,question,answer", "ID, Context ,QUESTION,Answer"),
        ),
    ],
)
def test_text_formats(name, text, encoding):
    Path(name).write_bytes(text.encode(encoding))
    assert read(name) == EXPECTED


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.csv", lambda name: pd.DataFrame(ROWS).to_csv(name)),
        ("a.csv", lambda name: datasets.Dataset.from_list(ROWS).to_csv(name)),
        ("a.parquet", lambda name: pd.DataFrame(ROWS).to_parquet(name)),
        ("a.xlsx", lambda name: pd.DataFrame(ROWS).to_excel(name, startrow=2, startcol=1)),
        ("a.jsonl.gz", lambda name: Path(name).write_bytes(gzip.compress(JSONL.encode()))),
        ("saved", lambda name: datasets.Dataset.from_list(ROWS).save_to_disk(name)),
    ],
)
def test_what_libraries_write(name, write):
    write(name)
    assert read(name) == EXPECTED


def test_a_hub_data_set_with_several_splits_needs_one_named(mocker):
    splits = {"train": datasets.Dataset.from_list(ROWS[:1]), "test": datasets.Dataset.from_list(ROWS)}
    load = mocker.patch("datasets.load_dataset", return_value=datasets.DatasetDict(splits))
    assert read("owner/answers", split="test") == EXPECTED
    with pytest.raises(ValueError, match="train, test; choose one with split="):
        read("owner/answers")
    load.reset_mock()
    with pytest.raises(FileNotFoundError, match="no such file"):
        read("owner/answers.csv")
    load.assert_not_called()


def test_ragtruths_folder(tmp_path):
    write_rows("source_info.jsonl", [{"source_id": 1, "prompt": "p", "task_type": "QA"}])
    write_rows(
        "response.jsonl",
        [{"id": s, "source_id": 1, "response": "a", "split": s, "labels": []} for s in ("train", "test")],
    )
    assert read(tmp_path, split="test") == [("test", "p", "a")]


def test_a_workbooks_sheets_and_numbers():
    book = openpyxl.Workbook()
    book.active.append(["notes"])
    for title in ("May", "June"):
        sheet = book.create_sheet(title)
        sheet.append(["id", "prompt", "answer"])
        sheet.append([7, title, 42])
        sheet["A2"].number_format = "000"
    book.save("a.xlsx")
    assert read("a.xlsx", split="June") == [("007", "June", "42")]
    with pytest.raises(ValueError, match="May, June all hold answers"):
        read("a.xlsx")


@pytest.mark.parametrize(
    ("row", "columns", "source"),
    [
        ({"user_input": "q", "retrieved_contexts": ["c"], "response": "a"}, {}, Context(["c"], "q")),
        (
            {"input": "q", "context": ["ideal"], "retrieval_context": ["c"], "Actual Output": "a"},
            {},
            Context(["c"], "q"),
        ),
        ({"Prompt": "p", "contexts": ["c"], "answer": "a"}, {}, "p"),
        ({"prompt": "p", "docs": "c", "answer": "a"}, {"context": "docs"}, Context(["c"], None)),
        ({"prompt": "p", "answer": "gold", "response": "a"}, {"answer": "response"}, "p"),
        (
            {"context": "['json', 'has real lists']", "answer": "a"},
            {},
            Context(["['json', 'has real lists']"], None),
        ),
    ],
)
def test_columns_are_found(row, columns, source):
    assert read(write_rows("a.jsonl", [row]), columns=columns) == [(None, source, "a")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"prompt,answer,response\np,a,b\n", "two columns that could be the answer"),
        ("a.csv", b"prompt,answer,answer\np,a,b\n", "two columns that could be the answer"),
        ("a.csv", b"prompt;reply\np;a\n", "no answer column. It has: prompt, reply. .*columns="),
        ("a.jsonl", b'{"question": "q", "answer": "a"}', "no prompt or context column"),
        ("a.csv", b"", "no rows"),
        ("a.jsonl", b"{oops\n", "no rows that can be read: line 1 is not valid JSON"),
        ("a.json", b'{\n"rows": []}', "one JSON object"),
        ("a.json", b'[{"prompt": "p", "answer"', r"cannot read a.json: it is not valid JSON \(Expecting"),
        ("a.xlsx", b"PK\x03\x04 torn", "cannot read a.xlsx"),
        ("a.xls", b"\xd0\xcf\x11\xe0", "save it as"),
    ],
)
def test_what_is_ambiguous_or_broken_names_the_cause(name, content, message):
    Path(name).write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read(name)


def test_a_bad_row_is_an_error_in_its_place():
    long = "[1] " + "é" * 200_000
    Path("a.csv").write_bytes(f'context,answer\n{long},a\nc,one,two\nc,"x"y\n'.encode() + b"c,\xff\nc,b\n")
    first, extra, quote, undecoded, last = read("a.csv")
    assert (first, last) == ((None, ([long], None), "a"), (None, (["c"], None), "b"))
    assert extra.startswith("line 3 has 3 cells")
    assert quote.startswith("lines 4 to 4 have unbalanced quotes")
    assert undecoded.startswith("line 5 has bytes")


@pytest.mark.parametrize("cell", [{}, {"context": None}, {"context": float("nan")}])
def test_a_row_without_a_context_says_so(cell):
    rows = [{"answer": "a", **cell}, {"answer": "a", "context": []}, ROWS[0]]
    missing, emptied, _ = AnswerFile(write_rows("a.jsonl", rows))
    with pytest.raises(ValueError, match="its context is missing or null"):
        missing.example(100)
    assert emptied.example(100) == (([], None), "a")


def test_a_stray_first_line_does_not_hide_the_rows():
    first, *rest = read(write_rows("a.jsonl", ["[INFO] exported", *ROWS]))
    assert (first.startswith("line 1 is not valid JSON"), rest) == (True, EXPECTED)


def test_labels_saved_as_floats_or_text_are_read():
    (item,) = AnswerFile(
        write_rows("a.jsonl", [{"prompt": "p", "answer": "ab", "labels": [{"start": 1.0, "end": "2"}]}])
    )
    assert item.gold().spans == [(1, 2)]


def test_cp1252_is_noticed_late_in_a_file_and_another_encoding_can_be_named():
    Path("a.csv").write_bytes(f"prompt,answer\n{'p' * 100_000},a\np,caf\xe9\n".encode("cp1252"))
    with pytest.warns(UserWarning, match="cp1252"):
        assert read("a.csv")[1][2] == "café"
    assert read("a.csv", encoding="cp1251")[1][2] == "cafй"
