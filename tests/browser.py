"""Fixtures and helpers for the tests that drive the pages in headless Chromium."""

import shutil
from pathlib import Path

import pytest

from lettucedetect import score_file
from tests.fakes import flagging, parse_lines, write_rows

HOSTILE = "</script><img src=x onerror=\"document.title='hacked'\"><!-- {{data}}"
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]

# Where the nth character of a piece of text is, in a card's answer.
_POINT = """(answer, [text, offset]) => {
  const piece = [...answer.querySelectorAll("[data-start]")].find(node => node.textContent.includes(text));
  const range = new Range(), at = piece.textContent.indexOf(text) + offset;
  range.setStart(piece.firstChild, at);
  const box = range.getClientRects()[0];
  return [box.x, box.y + box.height / 2];
}"""

# Each visible text whose contrast with the backgrounds behind it, blended, is below 4.5 to 1.
_FAINT = """() => {
  const parts = colour => colour.match(/[\\d.]+/g).map(Number);
  const over = (below, [r, g, b, alpha = 1]) => [r, g, b].map((c, i) => alpha * c + (1 - alpha) * below[i]);
  const behind = node => node
    ? over(behind(node.parentElement), parts(getComputedStyle(node).backgroundColor)) : [255, 255, 255];
  const linear = c => c <= 10 ? c / 255 / 12.92 : ((c / 255 + 0.055) / 1.055) ** 2.4;
  const light = ([r, g, b]) => 0.2126 * linear(r) + 0.7152 * linear(g) + 0.0722 * linear(b) + 0.05;
  const hasText = node => node.placeholder || [...node.childNodes].some(child => child.data?.trim());
  return [...document.body.querySelectorAll("*")].filter(node => {
    if (!node.checkVisibility() || !hasText(node)) return false;
    const ink = parts(getComputedStyle(node, node.placeholder ? "::placeholder" : null).color);
    const ratio = light(over(behind(node), ink)) / light(behind(node));
    return Math.max(ratio, 1 / ratio) < 4.5;
  }).map(node => node.outerHTML);
}"""


@pytest.fixture
def report(detect, tmp_path):
    """Scores rows with a spy that flags "red" and "green", and gives the report's path."""

    def write(rows, typer=None, name="report", **options):
        detector = detect(flagging(red=0.95, green=0.6, big=0.45))
        detector.typer = typer
        source = rows if isinstance(rows, Path) else write_rows(tmp_path / "in.jsonl", rows)
        page = tmp_path / f"{name}.html"
        score_file(detector, source, tmp_path / "out.jsonl", report=page, overwrite=True, **options)
        return page

    return write


@pytest.fixture(scope="module")
def chromium():
    from playwright.sync_api import sync_playwright

    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET) as browser,
    ):
        yield browser


@pytest.fixture
def show(chromium):
    """Opens a file in a new tab, and checks afterwards that it raised no error and fetched nothing else."""
    problems, opened = [], set()
    with chromium.new_context(viewport={"width": 1100, "height": 1000}) as context:
        context.on("weberror", lambda error: problems.append(error.error))
        context.on("request", lambda request: request.url in opened or problems.append(request.url))

        def open_file(path):
            opened.add(path.as_uri())
            page = context.new_page()
            page.goto(path.as_uri())
            return page

        yield open_file
    assert problems == []


def names(page):
    return page.locator("article b").all_inner_texts()


def card_of(page, name):
    return page.get_by_role("article", name=name, exact=True)


def click(within, label):
    within.get_by_role("button", name=label, exact=True).click()


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def drag(card, start, end):
    """Select with the mouse. Each end is a text of the answer and an offset into that text."""
    answer, mouse = card.locator(".answer"), card.page.mouse
    answer.scroll_into_view_if_needed()
    mouse.move(*answer.evaluate(_POINT, list(start)))
    mouse.down()
    mouse.move(*answer.evaluate(_POINT, list(end)), steps=3)
    mouse.up()


def download(page, folder, start=lambda page: click(page, "Download review")):
    """Save the review in the folder, and give its rows."""
    with page.expect_download() as started:
        start(page)
    path = Path(folder, started.value.suggested_filename)
    started.value.save_as(path)
    return parse_lines(path.read_text(encoding="ascii"))


def fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    return page.evaluate("document.documentElement.scrollWidth") <= 360


def faint_texts(page):
    return page.evaluate(_FAINT)
