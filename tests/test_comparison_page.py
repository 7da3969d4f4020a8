"""The page that compares two runs, in headless Chromium."""

import pytest

from lettucedetect import compare_runs, score_file
from tests.browser import HOSTILE, fits_a_phone
from tests.fakes import flagging, write_rows

pytestmark = pytest.mark.browser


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
