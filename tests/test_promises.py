"""What was written against a release keeps working, and what it stored still opens.

Everything in released/ was made by that release's own code, and never changes.
"""

import json
import shutil
from pathlib import Path

import pytest

from lettucedetect import LLMDetector, TransformerDetector, score_file, train_file
from lettucedetect.detectors.llm_client import LLMClient
from lettucedetect.files.answers import AnswerFile
from lettucedetect.jobs.score import Job
from lettucedetect.jobs.scorer import LocalScorer
from tests import fakes, surface

RELEASES = sorted(Path(__file__).with_name("released").iterdir())


@pytest.fixture(params=RELEASES, ids=lambda path: path.name, autouse=True)
def _in_a_copy(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "stored"))


def test_every_signature_and_flag_still_works():
    signatures, flags = surface.signatures(), surface.flags()
    for name, old in json.loads(Path("surface.json").read_text()).items():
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
