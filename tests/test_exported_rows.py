"""Rows as frameworks and spreadsheets export them. Nothing that is misread counts as clean."""

import csv
import gzip
import json
import zipfile
from datetime import datetime, time, timedelta
from pathlib import Path
from types import SimpleNamespace

import openpyxl
import pandas as pd
import pytest

from lettucedetect.files.answers import AnswerFile
from lettucedetect.files.cell_formats import shown
from lettucedetect.files.streams import MAX_LINE
from tests.fakes import flagging, parse_lines, words, write_rows

pytestmark = pytest.mark.usefixtures("cli")

PLAIN = ((["The shop opens at 9."], "When?"), "At 9.")
ASKED = [
    {"type": "ai", "content": "Hello"},
    {"type": "human", "content": "When?"},
]
CHAT = [
    {"role": "user", "content": [{"type": "text", "text": "When?"}]},
    {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]},
    {"role": "tool", "content": "The shop opens at 9."},
    {"role": "assistant", "content": "At 9."},
]


def read(path, **options):
    def example(item):
        try:
            return tuple(item.example(10**6))
        except (TypeError, ValueError) as error:
            return str(error)

    return list(map(example, AnswerFile(path, **options)))


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv", "a.xlsx", "a.parquet", "a.json"])
@pytest.mark.parametrize(
    "row",
    [
        {
            "input": "When?",
            "actual_output": "At 9.",
            "retrieval_context": None,
            "context": ["The shop opens at 9."],
        },
        {
            "prompt": "",
            "input": "When?",
            "answer": "At 9.",
            "response": "",
            "contexts": [],
            "context": "The shop opens at 9.",
        },
        {
            "question": "When?",
            "answer": "At 9.",
            "contexts": [{"embedding": [0.5, 0.25], "text": "The shop opens at 9."}],
        },
        {"user_input": ASKED, "response": "At 9.", "contexts": [{"page_content": "The shop opens at 9."}]},
        {"messages": [{**CHAT[0], "content": "When?"}, *CHAT[2:]]},
    ],
)
def test_what_frameworks_export(row, name):
    table = pd.DataFrame([row] * 2)
    writers = {
        "csv": table.to_csv,
        "xlsx": table.to_excel,
        "parquet": table.to_parquet,
        "json": table.to_json,
    }
    writers.get(name[2:], lambda name: write_rows(name, [row] * 2))(name)
    assert read(name) == [PLAIN] * 2


@pytest.mark.parametrize("rows", [1, 2])
def test_a_row_that_is_only_messages(rows):
    assert read(write_rows("a.jsonl", [CHAT] * rows)) == [PLAIN] * rows
    Path("a.json").write_text(json.dumps([CHAT] * rows, indent=1))
    assert read("a.json") == [PLAIN] * rows
    assert read(write_rows("a.jsonl", [CHAT, CHAT[:1]]))[1] == "its messages have none from the assistant"


def test_a_column_that_is_filled_late_is_not_empty():
    rows = [{"retrieval_context": [], "context": ["ideal"], "answer": "a"}] * 150
    found = read(write_rows("a.jsonl", [*rows, rows[0] | {"retrieval_context": ["late"]}]))
    assert (found[0][0].passages, found[-1][0].passages) == ([], ["late"])


def test_python_calls_take_the_same_objects(detect):
    spy = flagging(red=0.9)
    documents = [SimpleNamespace(page_content="sky"), {"content": "cafe"}]
    detect(spy).predict(documents, "red", [SimpleNamespace(type="human", content="hi")])
    detect(spy).predict(["sky", "cafe"], "red", "hi")
    assert spy.rows[0] == spy.rows[1]
    with pytest.raises(TypeError, match="passage 1 must be a string, got dict"):
        detect(spy).predict([{"text": None}], "red")


@pytest.mark.filterwarnings("default::lettucedetect.RowWarning")
def test_an_empty_answer_is_counted_apart(cli):
    write_rows("a.jsonl", [{"prompt": "sky", "answer": answer, "labels": []} for answer in ("red", " ", "")])
    done = cli("score", "a.jsonl")
    assert [(line["hallucinated"], line.get("empty")) for line in parse_lines(done.out)][:2] == [
        (True, None),
        (None, True),
    ]
    assert "100.0% (1 of 1 answers" in done.err
    assert "; 2 empty" in done.err
    assert json.loads(cli("evaluate", "a.jsonl", "--json").out).items() >= {"rows": 1, "empty": 2}.items()
    assert cli("score", write_rows("a.jsonl", [{"prompt": "sky", "answer": ""}]), "--fail-above", 0).code == 1


MOMENT = datetime(2024, 3, 5, 14, 7)


@pytest.mark.parametrize(
    ("value", "pattern", "text"),
    [
        (0.15, "0%", "15%"),
        (0.12345, "0.00%", "12.35%"),
        (1234.5, '"$"#,##0.00', "$1,234.50"),
        (1234.5, "#,##0.00\\ [$€-407]", "1,234.50 €"),
        (-1234.5, '_("$"* #,##0.00_);[Red]_("$"* \\(#,##0.00\\);_("$"* "-"??_)', "$(1,234.50)"),
        (-2.5, "0", "-3"),
        (0.5, "0.0#", "0.5"),
        (0, "0", "0"),
        (7, "000", "007"),
        (5551234, "000-0000", "555-1234"),
        (2_500_000, '0.0,,"M"', "2.5M"),
        (12345, "0.00E+00", "1.23E+04"),
        (0.1 + 0.2, "General", "0.3"),
        (True, "General", "TRUE"),
        (MOMENT, "d mmmm yyyy", "5 March 2024"),
        (MOMENT, "[$-409]ddd, mm/dd/yy h:mm AM/PM;@", "Tue, 03/05/24 2:07 PM"),
        (time(9, 5), "hh:mm:ss", "09:05:00"),
        (timedelta(hours=30, minutes=5), "[h]:mm", "30:05"),
    ],
)
def test_a_cell_is_what_its_format_shows(value, pattern, text):
    assert shown(value, pattern) == text


def test_a_workbooks_formats_formulas_and_merged_cells():
    book = openpyxl.Workbook()
    rows = [
        ["answer", "context", "total"],
        [0.15, "shared", "=SUM(A1:A2)"],
        ["=== Summary"],
        ["=> see this"],
        ["=A2*2", "c"],
        ["#REF!", "c"],
    ]
    for row in rows:
        book.active.append(row)
    book.active["A2"].number_format = "0%"
    book.active.merge_cells("B2:B4")
    book.save("a.xlsx")
    *good, formula, error = read("a.xlsx")
    assert good == [((["shared"], None), answer) for answer in ("15%", "=== Summary", "=> see this")]
    assert formula.startswith("cell A5 is a formula with no saved value")
    assert error == "cell A6 holds the error #REF!"


def test_quotes_in_an_unquoted_tsv_are_text():
    answers = ["fine", '"Big, he said', 'it is 5"', '"Yes" it is', "last"]
    Path("a.tsv").write_text("prompt\tanswer\n" + "".join(f"p\t{answer}\n" for answer in answers))
    assert read("a.tsv") == [("p", answer) for answer in answers]


def test_labels_count_the_crlfs_of_their_cell():
    answer = "Seats:\r\n\r\nabout 410 people"
    with open("a.csv", "w", newline="") as file:
        csv.writer(file).writerows(
            [["prompt", "answer", "labels"], ["p", answer, '[{"start": 16, "end": 19}]']]
        )
    (item,) = AnswerFile("a.csv")
    assert [item.answer[start:end] for start, end in item.gold().spans] == [answer[16:19]] == ["410"]


def test_a_header_cell_can_have_two_lines():
    Path("a.csv").write_text('id,"notes\n(free text)",prompt,answer\n1,n,p,a\n')
    assert read("a.csv") == [("p", "a")]


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1251", "Магазин открывается в девять часов утра."),
        ("gbk", "商店每天早上九点开门，晚上十点关门。"),
        ("cp1250", "Sklep otwiera się o dziewiątej, żeby zdążyć."),
    ],
)
def test_other_encodings_are_read_and_said(encoding, text):
    Path("a.csv").write_bytes(f'prompt,answer\n"{text}","{text}"\n'.encode(encoding))
    with pytest.warns(UserWarning, match="is read as"):
        assert read("a.csv") == [(text, text)]


@pytest.mark.parametrize("kind", ["deep", "number", "long"])
@pytest.mark.parametrize("at", [0, 1])
def test_a_row_that_cannot_be_parsed_fails_alone(kind, at):
    rows = [{"prompt": "p", "answer": "a"}] * 2
    rows.insert(
        at, '{"a": ' + {"deep": "[" * 100_000, "number": "1" * 5000, "long": " " * MAX_LINE + "1"}[kind] + "}"
    )
    found = read(write_rows("a.jsonl", rows))
    assert found.pop(at).startswith(f"line {at + 1} has")
    assert found == [("p", "a")] * 2


@pytest.mark.parametrize("orient", ["columns", "index", "split", "table", "records"])
@pytest.mark.parametrize("indent", [0, 2])
def test_every_orientation_of_pandas(orient, indent):
    pd.DataFrame({"prompt": ["p", "q"], "answer": ["a", "b"]}).to_json("a.json", orient=orient, indent=indent)
    assert read("a.json") == [("p", "a"), ("q", "b")]


def test_zip_and_gzip():
    pd.DataFrame({"prompt": ["p"], "answer": ["é"]}).to_csv("a.csv.zip")
    Path("A.JSONL.GZ").write_bytes(gzip.compress('{"prompt": "p", "answer": "é"}'.encode()))
    assert read("a.csv.zip") == read("A.JSONL.GZ") == [("p", "é")]
    with zipfile.ZipFile("a.csv.zip", "a") as archive:
        archive.writestr("b.csv", "")
    with pytest.raises(ValueError, match="zip archive of 2 files"):
        read("a.csv.zip")


@pytest.mark.parametrize("notes", ["buy milk", "{"])
def test_resume_leaves_someone_elses_file_alone(cli, notes):
    Path("notes.txt").write_text(notes)
    done = cli(
        "score", write_rows("a.jsonl", [{"prompt": "sky", "answer": "red"}]), "-o", "notes.txt", "--resume"
    )
    assert (done.code, "cannot resume" in done.err, Path("notes.txt").read_text()) == (1, True, notes)


def test_a_long_context_with_a_long_answer_is_refused_at_once(cli, detect, loaded):
    spy, long = flagging(), words(2000)
    with pytest.raises(ValueError, match=r"row 1: .*their product"):
        detect(spy, max_length=512, max_chars=12_000).predict_batch([["sky"], [long]], ["red", long])
    assert spy.calls == []
    rows = write_rows("a.jsonl", [{"prompt": long, "answer": long}, {"prompt": long, "answer": "red"}])
    refused, scored = parse_lines(cli("score", rows, "--max-length", 512, "--max-chars", 12_000).out)
    assert ("their product" in refused["error"], scored["hallucinated"]) == (True, True)
