"""Reviewing answers in the report, in headless Chromium."""

import json

import pytest

from tests.browser import HOSTILE, card_of, click, download, drag, fits_a_phone, names, press

pytestmark = pytest.mark.browser

AWKWARD = "😀👩‍👩‍👧 hi\r\n\r\nsky is red\r\n𝒜 paris cafe, 北京很大"


def rows_of(**answers):
    return [{"id": name, "context": ["sky", "is blue"], "answer": text} for name, text in answers.items()]


def quotes(line):
    return [line["answer"][label["start"] : label["end"]] for label in line["labels"]]


def test_only_reviewed_answers_are_downloaded_and_evaluate_reads_them(report, show, cli, tmp_path):
    rows = rows_of(accepted="is red", rejected="is green", whole="😀 it is", skipped="is red", open="is red")
    page = show(report([row | {"question": "Why?"} for row in rows]))
    assert page.is_disabled("#download")
    click(card_of(page, "accepted"), "Accept")
    click(card_of(page, "rejected"), "Right")
    click(card_of(page, "whole"), "Wrong")
    click(card_of(page, "open"), "Reject")  # That one flag is false does not make the answer right.
    assert page.inner_text("#reviewed") == "3 of 5 reviewed"

    shared = {"review": 1, "context": ["sky", "is blue"], "question": "Why?"}
    assert download(page, tmp_path) == [
        shared | {"row": row, "id": name, "answer": answer, "labels": labels, "granularity": granularity}
        for row, name, answer, labels, granularity in [
            (0, "accepted", "is red", [{"start": 3, "end": 6}], "span"),
            (1, "rejected", "is green", [], "span"),
            (2, "whole", "😀 it is", [{"start": 0, "end": 7}], "answer"),
        ]
    ]
    figures = json.loads(cli("evaluate", "review.jsonl", "--json").out)
    assert (figures["rows"], figures["example"]["recall"], figures["span"]["recall"]) == (3, 0.5, 1)

    page.select_option("#show", "to review")
    assert names(page) == ["skipped", "open"]
    assert fits_a_phone(page)


def test_the_mouse_selects_whole_words_after_emoji_and_crlf(report, show, tmp_path):
    page = show(report(rows_of(a=AWKWARD), sentences=True))
    card = card_of(page, "a")
    card.locator(".sentence").first.click()  # Its evidence now stands amid the answer.
    evidence = card.locator(".evidence").all_inner_texts()
    for start, end in [(("cafe", 2), ("paris", 1)), (("hi", 0), ("sky", 3))]:
        drag(card, start, end)
        click(card, "Mark missed words")
    click(card, "Reject")
    (line,) = download(page, tmp_path)
    assert (line["answer"], quotes(line)) == (AWKWARD, ["hi\r\n\r\nsky", "paris cafe"])
    assert card.locator(".evidence").all_inner_texts() == evidence != []

    click(card.get_by_role("group", name="Missed: paris cafe"), "Remove")
    assert quotes(*download(page, tmp_path)) == ["hi\r\n\r\nsky"]


def test_a_whole_review_by_the_keyboard_alone(report, show, tmp_path):
    page = show(report(rows_of(a=AWKWARD, b="is green", c="is blue", d="it is")))
    press(page, "j a m ArrowRight Shift+ArrowRight Enter m ArrowDown Home Escape m End ArrowLeft m")
    press(page, "j x r j w j r c k")
    assert page.inner_text("article:focus b") == "c"

    def tab_to_download(page):
        press(page, "k k")
        page.keyboard.press("Shift+Tab")
        assert page.locator("#download:focus").count() == 1
        page.keyboard.press("Enter")

    first, second, third = download(page, tmp_path, tab_to_download)
    assert quotes(first) == ["👩‍👩‍👧 hi", "red", "北京"]
    assert (second["labels"], third["granularity"]) == ([], "answer")

    press(page, "Tab Tab Enter")  # The buttons work without the letter keys too, and keep the focus.
    assert page.inner_text("button:focus") == "Accept"
    page.press("#search", "r")
    assert page.inner_text("#reviewed") == "3 of 4 reviewed"


def test_an_undecided_flag_is_never_saved_as_supported(report, show, tmp_path):
    page = show(report(rows_of(a="red is green")))
    press(page, "j a")
    assert "until you decide 1 more" in page.inner_text(".verdict")
    (line,) = download(page, tmp_path)
    assert (quotes(line), line["granularity"]) == (["red is green"], "answer")
    press(page, "j x")
    (line,) = download(page, tmp_path)
    assert (quotes(line), line["granularity"]) == (["red"], "span")


def test_a_files_labels_can_be_corrected(report, show, tmp_path):
    page = show(
        report([{"prompt": "sky", "answer": "paris is red cafe", "labels": ["paris", "red", "cafe"]}])
    )
    assert page.inner_text("#reviewed") == "0 of 1 reviewed"
    press(page, "j a x a")
    (line,) = download(page, tmp_path)
    assert (line["prompt"], "id" in line, quotes(line)) == ("sky", False, ["red", "cafe"])


def test_verdicts_survive_a_reload_and_stay_with_their_report(report, show, tmp_path):
    path = report(rows_of(a="sky is red", b="blue"))
    page, second_tab = show(path), show(path)
    press(page, "j a m Enter")
    second_tab.get_by_text("1 of 2 reviewed").wait_for()
    press(second_tab, "j j r")
    page.get_by_text("2 of 2 reviewed").wait_for()
    page.reload()
    assert page.locator("article .chosen").all_inner_texts() == ["sky", "red"]
    assert [quotes(line) for line in download(page, tmp_path)] == [["sky", "red"], []]

    next_night = report(rows_of(a="sky is red", b="it is"))
    assert (next_night, show(next_night).inner_text("#reviewed")) == (path, "0 of 2 reviewed")
    written_again = report(rows_of(a="sky is red", b="blue"), name="again")
    assert show(written_again).inner_text("#reviewed") == "2 of 2 reviewed"


def test_the_page_says_when_it_cannot_keep_verdicts(report, show, tmp_path):
    page = show(report(rows_of(a="red")))
    assert not page.is_visible("#unsaved")
    page.evaluate("() => { Storage.prototype.setItem = () => { throw new DOMException('full'); }; }")
    press(page, "j a")
    assert page.is_visible("#unsaved")
    assert quotes(*download(page, tmp_path)) == ["red"]


@pytest.mark.filterwarnings("ignore::lettucedetect.schema.RowWarning")
def test_the_least_certain_can_come_first(report, show):
    page = show(report(rows_of(empty="", sure="red", clean="blue", above="green", below="big")))
    page.select_option("#order", "uncertain")
    assert names(page) == ["below", "above", "clean", "sure", "empty"]


def test_texts_and_ids_come_back_exactly(report, show, tmp_path):
    text = f"{HOSTILE}\u2028\x85\ud83d\0 red"
    ids = [HOSTILE, 2**63 - 1, 7.0, "007"]
    rows = [
        {"id": name, "context": [text * 300], "question": text, "answer": text, "t": text} for name in ids
    ]
    page = show(report(rows, group_by="t"))
    press(page, "j a m Enter j a j a j a")
    lines = download(page, tmp_path)
    assert [repr(line["id"]) for line in lines] == list(map(repr, ids))
    assert quotes(lines[0]) == ["<", "red"]
    assert [lines[0][name] for name in ("context", "question", "answer", "group")] == [
        [text * 300],
        *[text] * 3,
    ]
    assert page.locator("img").count() == 0


@pytest.mark.filterwarnings("ignore::lettucedetect.schema.RowWarning")
def test_a_review_holds_the_sources_that_the_model_read(report, show, cli, loaded, tmp_path):
    messages = [("system", "sky is blue"), ("user", "hi"), ("assistant", "bob"), ("user", "it?")]
    rows = [
        {"context": [{"text": "sky", "title": "cafe"}, {"é": [1]}], "question": None, "answer": "red"},
        {"context": [], "question": [{"role": r, "content": c} for r, c in messages], "answer": "red"},
        {"context": [], "question": "hi", "answer": "red"},
        {"context": None, "question": "hi", "answer": "red"},
        {"context": ["sky"], "question": "hi", "answer": " "},
    ]
    page = show(report(rows))
    press(page, "j a " * len(rows))
    assert page.inner_text("#reviewed") == "3 of 3 reviewed"
    assert "can't be reviewed without its sources" in card_of(page, "row 3").inner_text()
    download(page, tmp_path)

    def read_by_the_model(file):
        loaded.return_value.calls.clear()
        cli("score", file)
        return {tuple(row) for row in loaded.return_value.rows}

    reviewed = read_by_the_model("review.jsonl")
    assert (len(reviewed), reviewed <= read_by_the_model("in.jsonl")) == (3, True)


def test_a_review_labels_the_csv_that_was_scored_even_after_a_second_review(report, show, cli, tmp_path):
    logs = tmp_path / "logs.csv"
    logs.write_bytes('context,answer\r\nsky,blue\r\nsky,"😀 hi\r\n\r\nis red"\r\n'.encode())
    page = show(report(logs))
    press(page, "j a")
    download(page, tmp_path)
    cli("evaluate", "review.jsonl", "--report", "again.html")
    page = show(tmp_path / "again.html")
    press(page, "j a m End ArrowLeft Enter")
    (line,) = download(page, tmp_path)
    assert (line["row"], quotes(line)) == (1, ["is", "red"])

    done = cli("evaluate", "logs.csv", "--labels", "review.jsonl", "--json", "--report", "labelled.html")
    figures = json.loads(done.out)
    assert (figures["rows"], figures["unlabelled"], figures["span"]["recall"]) == (1, 1, 0.6)
    page = show(tmp_path / "labelled.html")
    assert page.locator("article .gold").all_inner_texts() == ["is", "red"]
    assert "1 row with no labels" in page.inner_text("#notices")
