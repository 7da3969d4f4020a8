"""What the report shows, in headless Chromium."""

import json
import re
import zlib

import pytest

from lettucedetect.evaluation.records import record_at
from tests.browser import HOSTILE, card_of, faint_texts, fits_a_phone, names, press
from tests.fakes import write_rows


def test_users_text_cannot_leave_the_data(report):
    page = report([{"prompt": HOSTILE, "answer": HOSTILE}]).read_text(encoding="utf-8")
    assert (page.count("</script>"), page.count("<img")) == (2, 0)


@pytest.mark.browser
def test_what_a_reader_sees(report, show):
    class Typer:
        def type_spans(self, answer, context, spans):
            spans[0]["category"] = "contradiction"

    rows = [
        {"id": HOSTILE, "context": [HOSTILE], "answer": HOSTILE, "team": HOSTILE},
        {"id": "mild", "context": ["sky"], "answer": "is green", "team": "a"},
        "oops",
        {
            "id": "worst",
            "context": ["sky", "is blue"],
            "answer": "😀 is red",
            "team": "a",
            "labels": [{"start": 2, "end": 8}],
        },
    ]
    page = show(report(rows, Typer(), group_by="team"))
    assert page.inner_text("#rate") == "66.7%"
    assert page.inner_text("#errors").endswith(": 1")
    assert page.locator("#histogram > div > div").count() == 3
    assert page.locator("article b").all_inner_texts() == ["worst", "mild", HOSTILE, "row 2"]
    assert page.locator("article mark").all_inner_texts() == ["red", "green"]
    assert (
        len(
            {
                mark.evaluate("m => getComputedStyle(m).backgroundColor")
                for mark in page.locator("article mark").all()
            }
        )
        == 2
    )
    assert page.locator("article .gold").all_text_contents() == ["is ", "red"]
    assert page.locator(".type").first.inner_text() == "contradiction"
    assert (page.locator("img").count(), page.locator(".answer").nth(2).inner_text()) == (0, HOSTILE)

    context = page.locator(".passages").first
    assert not context.is_visible()
    page.locator("summary").first.click()
    assert context.inner_text().splitlines() == ["Passage 1", "sky", "Passage 2", "is blue"]

    page.select_option("#show", "error")
    assert "not valid JSON" in page.inner_text("#rows")
    page.select_option("#show", "")
    page.select_option("#group", "a")
    assert page.locator("article").count() == 2
    page.fill("#search", "GREEN")
    assert page.locator("article b").all_inner_texts() == ["mild"]


@pytest.mark.browser
def test_a_click_on_a_sentence_shows_its_evidence_in_place(report, show):
    rows = [{"context": ["cafe", f"The sky is blue {HOSTILE}"], "answer": "😀 The sky is red. Paris is big."}]
    page = show(report(rows, sentences=True))
    assert page.inner_text("#model").endswith("threshold 0.5")
    assert not page.is_visible("#accuracy")
    first, second = page.locator(".sentence").all()
    first.click()
    assert page.inner_text(".sentence + .evidence").endswith(f"Passage 2The sky is blue {HOSTILE}")
    first.click()
    second.press("Enter")
    assert "Nothing in the sources" in page.inner_text(".evidence")
    assert page.locator("img").count() == 0


@pytest.mark.browser
def test_ten_thousand_labelled_rows_on_a_phone(report, show):
    rows = [
        {
            "id": f"n{n}",
            "prompt": "sky",
            "answer": "blue" if n % 10 else "red " + "x" * 99,
            "labels": n % 4 == 0,
        }
        for n in range(10_000)
    ]
    page = show(report(rows))
    assert fits_a_phone(page)
    assert page.inner_text("#shown").startswith("Showing 100 of 10,000")
    assert page.locator("#precision b, #recall b").all_inner_texts() == ["50.0%", "20.0%"]
    assert page.get_attribute("#chosen", "d") == "M20 50h0"
    assert page.get_attribute("#line", "d") == "M20 50L100 75L100 75"
    page.click("#more")
    assert page.locator("article").count() == 200
    for kind, count in ("miss", "2,000"), ("false alarm", "500"):
        page.select_option("#show", kind)
        assert f"of {count}," in page.inner_text("#shown")
    page.fill("#search", "n9990")
    assert page.locator("article b").all_inner_texts() == ["n9990"]


def numbered(count):
    return [{"id": f"n{n}", "prompt": "sky", "answer": "red" if n % 2 else "blue"} for n in range(count)]


@pytest.mark.browser
def test_back_brings_the_filters_and_their_list_back_together(report, show):
    page = show(report(numbered(500)))
    page.select_option("#show", "flagged")
    page.fill("#search", "red")
    page.click("#more")
    listed = names(page)
    page.goto("about:blank")
    page.go_back()
    assert (page.input_value("#show"), page.input_value("#search")) == ("flagged", "red")
    assert (names(page), len(listed)) == (listed, 200)


@pytest.mark.browser
def test_show_more_moves_the_focus_to_the_first_new_answer(report, show):
    page = show(report(numbered(210)))
    page.select_option("#order", "file")
    page.press("#more", "Enter")
    assert page.inner_text("article:focus b") == "n100"
    card_of(page, "n199").focus()
    press(page, "j")
    assert (page.inner_text("article:focus b"), page.is_visible("#more")) == ("n200", False)


@pytest.mark.browser
def test_search_ignores_stray_spaces_and_puts_an_exact_id_first(report, show):
    long_id = 2**63 - 1
    page = show(report([*numbered(400), {"id": long_id, "prompt": "sky", "answer": "paris\r\nis  big"}]))
    page.fill("#search", " n2 ")
    assert (names(page)[0], page.inner_text("#shown")) == ("n2", "Showing 100 of 111, worst first.")
    for wanted in "paris is big\t", str(long_id), "row 400":
        page.fill("#search", wanted)
        assert names(page) == [str(long_id)]


@pytest.mark.browser
def test_rows_with_bad_labels_are_counted_and_say_why(report, show):
    labels = {"good": ["red"], "outside": [{"start": 0, "end": 99}], "absent": [HOSTILE], "none": None}
    rows = [{"id": name, "prompt": "sky", "answer": "red", "labels": value} for name, value in labels.items()]
    page = show(report(rows))
    assert page.inner_text("#labelled") == "Against 1 labelled answer"
    assert re.search(
        "2 rows with labels that can't be used.* 1 row with no labels", page.inner_text("#notices")
    )
    page.select_option("#show", "bad labels")
    assert names(page) == ["outside", "absent"]
    assert "(0, 99) lies outside" in card_of(page, "outside").inner_text()

    page = show(report(rows[1:2]))
    assert ("1 row with labels" in page.inner_text("#notices"), page.is_visible("#accuracy")) == (True, False)


@pytest.mark.browser
@pytest.mark.parametrize(
    ("answer", "label", "shown"),
    [("blue", True, ["not defined", "0.0%"]), ("red", False, ["0.0%", "not defined"])],
)
def test_a_figure_that_is_not_defined_is_not_shown_as_zero(report, show, answer, label, shown):
    page = show(report([{"prompt": "sky", "answer": answer, "labels": label}]))
    assert page.locator("#precision b, #recall b").all_inner_texts() == shown
    assert page.get_attribute("#chosen", "d") is None


@pytest.mark.browser
@pytest.mark.filterwarnings("ignore::lettucedetect.schema.RowWarning")
def test_groups_are_listed_worst_first(report, show):
    answers = {"a": ["blue"], "b": [""], "c": ["red", "blue"], "d": ["red"]}
    rows = [{"prompt": "sky", "answer": text, "topic": name} for name in answers for text in answers[name]]
    page = show(report(rows, group_by="topic"))
    assert page.locator(".group b").all_inner_texts() == ["d", "c", "a", "b"]
    assert page.locator(".group span").all_inner_texts()[1:] == [
        "50.0% · 1 of 2",
        "0.0% · 0 of 1",
        "none scored · 1 left out",
    ]


@pytest.mark.browser
def test_evidence_names_its_passage_and_its_record(report, show):
    orders = [{"id": "Å-1", "colour": "blue"}, {"id": "Å-2", "shipping": {"city": "paris"}}]
    context = [
        {"role": "assistant", "content": "not a source"},
        json.dumps({"orders": orders}),
        {"text": "Nothing else.", "author": "bob"},
    ]
    page = show(
        report([{"context": context, "answer": "Its city is paris. The author is bob."}], sentences=True)
    )
    for sentence in page.locator(".sentence").all():
        sentence.click()
    assert page.locator(".evidence span").all_inner_texts() == [
        "Passage 2 › orders › id: Å-2 › shipping",
        "Passage 3 › author",
    ]
    page.check("#sources")
    assert page.locator(".passages .soft").all_inner_texts() == ["Passage 2", "Passage 3"]


@pytest.mark.parametrize(
    ("passage", "path"),
    [
        ('[{"sku": 1, "size": 2}, {"sku": 7, "HERE": 3}]', ["sku: 7"]),
        ('Result: {"HERE": true, "userName": "ada"} Done.', ["userName: ada"]),
        ('{"a": {"name": "x"}, "b": {"tags": ["p", "HERE"]}}', ["b", "tags"]),
        ('{"items": [{"title": "T", "HERE": 1, "cut": "sho', ["items", "title: T"]),
        ('{"paid": 1, "HERE": 2}', []),
        ('{"id": 1} and "HERE" is prose', []),
    ],
)
def test_the_record_of_a_place(passage, path):
    assert record_at(passage, passage.index('"HERE"')) == path


@pytest.mark.browser
def test_a_pdf_keeps_the_highlights_the_histogram_and_all_groups(report, show):
    page = show(report([row | {"topic": row["id"]} for row in numbered(12)], group_by="topic"))
    page.emulate_media(color_scheme="dark")
    streams = re.findall(rb"stream\r?\n(x.*?)endstream", page.pdf(print_background=False), re.S)
    drawing = b"".join(zlib.decompress(stream) for stream in streams).decode("latin-1")
    painted = re.findall(r"([\d.]+) ([\d.]+) ([\d.]+) rg", drawing)
    fills = [tuple(round(255 * float(part)) for part in colour) for colour in painted]
    assert (95, 148, 112) in fills  # The histogram's bar of answers that are not flagged.
    assert fills.count((222, 64, 48)) >= 6 + 6  # The flagged groups' bars, and the flags.

    page.emulate_media(media="print")
    assert page.eval_on_selector("#groups", "list => list.scrollHeight === list.clientHeight")
    assert page.eval_on_selector("h1", "title => getComputedStyle(title).color") == "rgb(27, 34, 30)"
    assert page.locator("button:visible, select:visible").count() == 0


@pytest.mark.browser
@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_all_text_meets_wcag_aa(report, show, scheme):
    class Typer:
        def type_spans(self, answer, context, spans):
            spans[0]["category"] = "contradiction"

    row = {"context": ["sky is blue"], "question": "Why?", "answer": "sky is red, green", "labels": ["is"]}
    rows = [row, row, row | {"labels": ["?"]}, "oops"]
    page = show(report(rows, Typer(), sentences=True, group_by="question"))
    page.emulate_media(color_scheme=scheme)
    press(page, "j a x m Enter s j r")
    page.locator(".sentence").first.click()
    assert faint_texts(page) == []


@pytest.mark.browser
def test_results_without_their_sources_are_shown_but_not_reviewed(cli, show, tmp_path):
    write_rows("in.jsonl", [{"prompt": "sky", "answer": "is red"}])
    write_rows("labels.jsonl", [{"answer": "is red", "labels": True}])
    cli("score", "in.jsonl", "-o", "out.jsonl")
    assert cli("evaluate", "labels.jsonl", "--predictions", "out.jsonl", "--report", "r.html").code == 0
    page = show(tmp_path / "r.html")
    assert (page.inner_text("article mark"), page.inner_text("#reviewed")) == ("red", "0 of 0 reviewed")
    assert "can't be reviewed without its sources" in page.inner_text("article")
