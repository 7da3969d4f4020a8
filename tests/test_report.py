"""The HTML report, in headless Chromium."""

import shutil
from contextlib import ExitStack

import pytest

from lettucedetect import score_file
from tests.fakes import flagging, write_rows

HOSTILE = "</script><img src=x onerror=\"document.title='hacked'\"><!-- {{data}}"
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture
def report(detect, tmp_path):
    def write(rows, typer=None, **options):
        detector = detect(flagging(red=0.95, green=0.6))
        detector.typer = typer
        source = write_rows(tmp_path / "in.jsonl", rows)
        score_file(detector, source, tmp_path / "out.jsonl", report=tmp_path / "report.html", **options)
        return tmp_path / "report.html"

    return write


@pytest.fixture
def show():
    """Opens a file, and checks afterwards that it raised no error and fetched nothing else."""
    from playwright.sync_api import sync_playwright

    problems = []
    with ExitStack() as stack:
        chromium = stack.enter_context(sync_playwright()).chromium
        page = stack.enter_context(
            chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        ).new_page()
        page.on("pageerror", lambda error: problems.append(error))

        def open_file(path):
            page.on("request", lambda request: request.url == path.as_uri() or problems.append(request.url))
            page.goto(path.as_uri())
            return page

        yield open_file
    assert problems == []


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

    context = page.locator("details .text").first
    assert not context.is_visible()
    page.locator("summary").first.click()
    assert context.inner_text() == "sky\n\nis blue"

    page.select_option("#show", "error")
    assert "not valid JSON" in page.inner_text("#rows")
    page.select_option("#show", "")
    page.select_option("#group", "a")
    assert page.locator("article").count() == 2
    page.fill("#search", "GREEN")
    assert page.locator("article b").all_inner_texts() == ["mild"]


@pytest.mark.browser
def test_ten_thousand_rows_are_shown_a_page_at_a_time(report, show):
    page = show(
        report(
            [{"id": f"n{n}", "prompt": "sky", "answer": "blue" if n % 9 else "red"} for n in range(10_000)]
        )
    )
    assert page.inner_text("#shown").startswith("Showing 100 of 10,000")
    page.click("#more")
    assert page.locator("article").count() == 200
    page.fill("#search", "n9998")
    assert page.locator("article b").all_inner_texts() == ["n9998"]
