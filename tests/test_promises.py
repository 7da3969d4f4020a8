"""What was written against a release keeps working, and what it stored still opens.

Everything in released/ was made by that release's own code, and never changes.
"""

import json
import shutil
from pathlib import Path

import openpyxl
import pytest

from lettucedetect import (
    LLMDetector,
    Redactor,
    TransformerDetector,
    Vault,
    compare_runs,
    score_file,
    train_file,
)
from lettucedetect.detectors import checkpoint
from lettucedetect.detectors.llm_client import LLMClient
from lettucedetect.files.answers import AnswerFile
from lettucedetect.jobs.score import Job
from lettucedetect.jobs.scorer import LocalScorer
from tests import fakes, surface
from tests.test_train import same_weights

RELEASED = Path(__file__).with_name("released")
FIRST, SECOND = RELEASED / "0e8c68e", RELEASED / "187666a"


@pytest.fixture(params=sorted(RELEASED.iterdir()), ids=lambda path: path.name, autouse=True)
def _in_a_copy(request, tmp_path, monkeypatch):
    """Later releases were given the first one's inputs and base model, which are stored once."""
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "stored"))
    shutil.copytree(FIRST / "base", "base", dirs_exist_ok=True)
    for name in ("answers.jsonl", "judged-answers.jsonl", "labelled.jsonl"):
        shutil.copy(FIRST / name, name)


def only(release):
    return pytest.mark.parametrize("_in_a_copy", [release], ids=[release.name], indirect=True)


def test_every_signature_and_flag_still_works():
    signatures, flags, routes = surface.signatures(), surface.flags(), surface.routes()
    for name, old in json.loads(Path("surface.json").read_text()).items():
        if name.startswith(("GET ", "POST ")):
            required = {field for field in routes[name] if field.endswith("!")}
            assert {field for field in old if not field.endswith("!")} <= set(routes[name]), name
            assert required <= set(old), name
            continue
        if name in flags:
            assert set(old) <= set(flags[name]), name
            continue
        new, placed = signatures[name], [argument for argument in old if not argument.startswith("*")]
        assert new[: len(placed)] == placed, name
        assert set(old) - {"*"} <= {*new, *["**"] * ("*" in old)}, (
            name
        )  # With *, it passed them on to a parent.
        assert all("=" in argument or argument == "**" for argument in set(new) - set(old)), name


@pytest.mark.parametrize(("output", "in_parts"), [("results.jsonl", False), ("parts", True)])
def test_a_stopped_job_resumes(detect, output, in_parts):
    spy = fakes.flagging(red=0.9)
    job = Job(AnswerFile("answers.jsonl"), output, None, resume=True, overwrite=False, in_parts=in_parts)
    summary = job.run(LocalScorer(detect(spy), 0), progress=False)
    assert (summary.scored, summary.flagged, summary.errors, len(spy.rows)) == (3, 2, 1, 1)


def rows_of(path):
    return fakes.parse_lines(Path(path).read_text())


@only(FIRST)
def test_a_workbook_resumes_and_the_rows_that_are_now_read_differently_are_scored_again(detect):
    spy = fakes.flagging(red=0.9)
    summary = score_file(detect(spy), "dates.xlsx", "dates.jsonl", resume=True)
    assert (summary.scored, summary.flagged, len(spy.rows)) == (4, 3, 2)
    assert "5 mar 2024" in fakes.TOKENIZER.decode(spy.rows[0])
    assert [row["id"] for row in rows_of("dates.jsonl")] == list("abcd")
    assert score_file(detect(spy), "dates.xlsx", "dates.jsonl", resume=True) == summary
    assert len(spy.rows) == 2


@only(FIRST)
@pytest.mark.parametrize("cause", ["the input", "threshold"])
def test_an_earlier_job_is_still_refused_and_left_alone_if_something_did_change(detect, cause):
    if cause == "the input":
        book = openpyxl.load_workbook("dates.xlsx")
        book.active["C2"] = "is blue"
        book.save("dates.xlsx")
    detector = detect(fakes.flagging(red=0.9), threshold=0.7 if cause == "threshold" else 0.5)
    with pytest.raises(ValueError, match=f"{cause} changed"):
        score_file(detector, "dates.xlsx", "dates.jsonl", resume=True)
    for name in ("dates.jsonl", "dates.jsonl.meta.json"):
        assert Path(name).read_bytes() == (FIRST / name).read_bytes()


def test_a_cp1252_file_resumes_once_its_unclear_encoding_is_named(detect, request):
    spy = fakes.flagging(red=0.9)
    with pytest.raises(ValueError, match="may be cp1252 or cp1251; name it with encoding="):
        score_file(detect(spy), "western.csv", "western.jsonl", resume=True)
    summary = score_file(detect(spy), "western.csv", "western.jsonl", resume=True, encoding="cp1252")
    misread = 1 if SECOND.name in request.node.name else 0  # That release took the first row for Cyrillic.
    assert (summary.scored, summary.flagged, len(spy.rows)) == (3, 1, 1 + misread)


@only(SECOND)
@pytest.mark.parametrize("in_parts", [False, True])
def test_conversations_resume_and_are_scored_again(detect, in_parts):
    output = "chatted.jsonl"
    if in_parts:
        Path(output := "chatted").mkdir()
        fakes.write_rows(
            "chatted/part-000000000000.jsonl", Path("chatted.jsonl").read_text().splitlines()[:2]
        )
        shutil.copy("chatted.jsonl.meta.json", "chatted/.meta.json")
    spy = fakes.flagging(red=0.9)
    job = Job(AnswerFile("chats.jsonl"), output, None, resume=True, overwrite=False, in_parts=in_parts)
    summary = job.run(LocalScorer(detect(spy), 0), progress=False)
    assert (summary.scored, summary.flagged, len(spy.rows)) == (3, 2, 3)


@only(FIRST)
def test_an_empty_answer_is_left_out_by_compare_as_by_score(detect):
    before = compare_runs("empty.jsonl", "empty.jsonl")
    summary = score_file(detect(fakes.flagging(red=0.9)), "empty-answers.jsonl", "empty.jsonl", resume=True)
    assert (before.old_rate, before.empty["old"]) == (summary.rate, summary.empty) == (1.0, 1)
    Path("empty-answers.jsonl").unlink()
    assert compare_runs("empty.jsonl", "empty.jsonl") == before


@only(FIRST)
def test_compare_warns_if_it_cannot_look_for_empty_answers():
    Path("empty-answers.jsonl").unlink()
    with pytest.warns(UserWarning, match="may count as a clean one"):
        compare_runs("empty.jsonl", "empty.jsonl")


@only(FIRST)
@pytest.mark.parametrize("gap", [" ", "\n"])
def test_a_text_of_over_two_million_characters_is_redacted(cli, loaded, gap):
    loaded.return_value = fakes.tagger({"bob": "B-PER"}, fakes.BIO)
    text = ("hi Bob".ljust(9999) + gap + gap) * 210
    Path("long.txt").write_text(text)
    assert cli("redact", "-f", Path("long.txt").resolve()).out == text.replace("Bob", "<PER>")


@only(SECOND)
def test_a_vault_opens_and_numbers_on():
    vault = Vault.load("vault.json")
    restored = vault.restore("<PER_1>, <PER_2>, <LITERAL_1> and <PRIVATE_EMAIL_1>")
    assert restored == "Ada, Böb, <PER_9> and ada@example.com"
    redactor = Redactor(fakes.tagger({"ada": "B-PER", "test": "B-PER"}, fakes.BIO), tokenizer=fakes.TOKENIZER)
    assert redactor.redact("Test and Ada", vault=vault).redacted_text == "<PER_3> and <PER_1>"


class Unplugged(LLMClient):
    endpoint = "recorded"

    def complete(self, **request):
        raise ConnectionError("the cache should have had this")


@pytest.mark.parametrize("name", ["llm.sqlite", "llm.sqlite.spare"])
def test_cached_replies_are_found(name):
    Path("llm.sqlite").rename(name)
    detector = LLMDetector(client=Unplugged(), cache_file="llm.sqlite", include_reasoning=True)
    span = {"start": 3, "end": 6, "text": "red", "confidence": 0.8, "reasoning": "it is blue"}
    assert detector.predict(["sky is blue"], "is red", "what colour?") == [span]


def test_a_judges_results_resume():
    detector = LLMDetector(client=Unplugged(), cache_file=False, include_reasoning=True)
    assert score_file(detector, "judged-answers.jsonl", "judged.jsonl", resume=True).flagged == 1


def test_a_trained_folder_gives_the_same_results_and_counts_as_finished():
    expected, detector = json.loads(Path("trained-expected.json").read_text()), TransformerDetector("trained")
    assert detector.threshold == expected["threshold"]
    assert fakes.probs([detector.predict_prompt("sky is blue", "it is red")]) == pytest.approx(
        expected["probs"], abs=1e-5
    )

    # The base's digest also covers transformers' defaults, which change between its releases.
    record = json.loads(Path("trained/lettucedetect.json").read_text())
    train_file("labelled.jsonl", "again", base="base", epochs=1)
    record["run"]["base"] = json.loads(Path("again/lettucedetect.json").read_text())["run"]["base"]
    Path("trained/lettucedetect.json").write_text(json.dumps(record))
    resumed = train_file("labelled.jsonl", "trained", base="base", epochs=1, synthetic=10, resume=True)
    assert resumed.threshold == expected["threshold"]


def test_a_run_that_was_stopped_on_the_starter_goes_on(monkeypatch):
    """Each release stopped this run after one step, with the first's "trained" folder as the starter."""
    shutil.copytree(FIRST / "trained", "older")
    train_file("labelled.jsonl", "newer", base="base", read_once=True, epochs=1)
    for name in "older", "newer":
        monkeypatch.setattr(checkpoint, "STARTER", Path(name))
        train_file("labelled.jsonl", shutil.copytree("stopped", f"after-{name}"), step_tokens=60, resume=True)
    assert same_weights("after-older", "after-newer")
    assert not same_weights("after-older", "older")
    assert not TransformerDetector("after-newer").reads_once
