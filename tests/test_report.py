"""The HTML report, in headless Chromium."""

import shutil
from contextlib import ExitStack

import pytest

from lettucedetect import compare_runs, score_file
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


def fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    return page.evaluate("document.documentElement.scrollWidth") <= 360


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


@pytest.mark.browser
def test_two_runs_side_by_side(detect, show, tmp_path):
    runs = {"old": ["blue", "red", HOSTILE], "new": ["blue", "blue", f"red {HOSTILE}"]}
    for name, answers in runs.items():
        rows = [
            {"id": f"{HOSTILE}{n}", "prompt": "sky", "answer": answer} for n, answer in enumerate(answers)
        ]
        score_file(detect(flagging(red=0.9)), write_rows(tmp_path / f"{name}.jsonl", rows), tmp_path / name)
    compare_runs(tmp_path / "old", tmp_path / "new", report=tmp_path / "r.html")
    page = show(tmp_path / "r.html")
    assert page.locator(".status").all_inner_texts() == ["worse", "better", "same verdict"]
    old, new = page.locator(".answer").all()[:2]
    assert (old.inner_text(), new.inner_text(), page.locator("img").count()) == (HOSTILE, f"red {HOSTILE}", 0)
    assert old.bounding_box()["y"] == new.bounding_box()["y"]
    assert fits_a_phone(page)
