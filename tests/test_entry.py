"""Jobs, the evaluator and async calls all reach a detector, and a user's changes to it, the same way."""

import asyncio
import inspect
from unittest.mock import Mock

import pytest

from lettucedetect import (
    AsyncDetector,
    HallucinationDetector,
    HallucinationSample,
    LLMDetector,
    TransformerDetector,
    score_file,
)
from lettucedetect.detectors import BaseDetector
from lettucedetect.models.evaluator import evaluate_detector_char_level
from lettucedetect.schema import PredictionError
from tests.fakes import TOKENIZER, flagging, parse_lines, write_rows

SPAN = {"start": 0, "end": 2, "text": "is"}
CALLS = [
    "predict",
    "predict_prompt",
    "predict_batch",
    "predict_prompt_batch",
    "score_batch",
    "score_prompt_batch",
]


def live():
    return {"model": flagging(red=0.9, green=0.4), "tokenizer": TOKENIZER, "device": "cpu"}


def scored(detector, folder, *rows):
    score_file(detector, write_rows(folder / "in.jsonl", rows), folder / "out.jsonl", overwrite=True)
    return parse_lines((folder / "out.jsonl").read_text())


class Batch:
    def predict_prompt_batch(self, prompts, answers, output_format="tokens", min_confidence=0.0):
        return [[SPAN] for _ in answers]


class Single:
    def predict_prompt(self, prompt, answer, output_format="tokens", min_confidence=0.0):
        return [SPAN]


class Own(Batch, Single, BaseDetector):
    def predict(self, context, answer, question=None, output_format="tokens", min_confidence=0.0):
        return [SPAN]


@pytest.mark.parametrize("change", [Batch, Single])
@pytest.mark.parametrize("where", ["detector", "facade", "behind the facade"])
def test_an_overridden_call_decides_everywhere(tmp_path, change, where):
    parent = HallucinationDetector if where == "facade" else TransformerDetector
    detector = type("Changed", (change, parent), {})(**live())
    if where == "behind the facade":
        detector, inner = HallucinationDetector(**live()), detector
        detector.detector = inner
    sample = HallucinationSample("sky", "is red", [{"start": 0, "end": 2}], "test", "QA", "own", "en")
    assert scored(detector, tmp_path, {"prompt": "sky", "answer": "is red"})[0]["spans"] == [SPAN]
    assert evaluate_detector_char_level(detector, [sample])["f1"] == 1
    assert asyncio.run(AsyncDetector(detector).predict_prompt("sky", "is red", "spans")) == [SPAN]
    # The calls for passages were not changed.
    assert scored(detector, tmp_path, {"context": "sky", "answer": "is red"})[0]["spans"][0]["text"] == "red"


def test_an_override_may_loop_over_the_other_calls(tmp_path):
    class Looping(TransformerDetector):
        def predict_prompt_batch(self, prompts, answers, output_format="tokens", min_confidence=0.0):
            return [verdict["spans"] for verdict in self.score_prompt_batch(prompts, answers)]

    assert scored(Looping(**live()), tmp_path, {"prompt": "sky", "answer": "red"})[0]["hallucinated"]


def test_a_users_failures_stay_with_their_rows_and_are_never_clean(tmp_path):
    detector = Own()
    detector.predict = Mock(side_effect=[[], PredictionError({0: "down"}), None])
    lines = scored(detector, tmp_path, *[{"context": "sky", "answer": "is red"}] * 3)
    assert [line.get("error") for line in lines] == [None, "down", "the detector's predict returned None"]
    detector.predict_prompt_batch = Mock(return_value=[[]])
    with pytest.raises(ValueError, match="predict_prompt_batch returned 1 results for 2 rows"):
        detector.score_prompt_batch(["a", "b"], ["c", "d"])


def test_neighbouring_rows_reach_the_detector_in_one_call_and_in_order(tmp_path):
    detector, answers = Own(), [f"answer {row}" for row in range(40)]
    detector.predict_batch = Mock(return_value=[[]] * 40)
    scored(detector, tmp_path, *({"context": ["sky"], "answer": answer} for answer in answers))
    assert [call.args[1] for call in detector.predict_batch.call_args_list] == [answers]


@pytest.mark.parametrize("kind", [HallucinationDetector, TransformerDetector])
@pytest.mark.parametrize("name", CALLS)
def test_a_threshold_holds_for_one_call(kind, name):
    call = getattr(kind(**live()), name)

    def flagged(**options):
        if name.startswith("score"):
            spans = call(["sky"], ["red is green"], **options)[0]["spans"]
        elif name.endswith("batch"):
            spans = call(["sky"], ["red is green"], output_format="spans", **options)[0]
        else:
            spans = call("sky", "red is green", output_format="spans", **options)
        return [span["text"] for span in spans]

    assert (flagged(threshold=0.3), flagged(threshold=0.95), flagged()) == (["red", "green"], [], ["red"])
    assert flagged(threshold=0) == ["red is green"]
    with pytest.raises(ValueError, match="threshold must be"):
        flagged(threshold=2)


def test_a_users_detector_gets_a_threshold_only_when_one_is_given():
    facade = HallucinationDetector(**live())
    facade.detector = Own()
    assert facade.score_batch([["sky"]], ["is"]) == [{"spans": [SPAN], "score": 1.0}]
    with pytest.raises(TypeError, match="threshold"):
        facade.score_batch([["sky"]], ["is"], threshold=0.2)
    facade.detector.predict = Mock(return_value=[])
    facade.score_batch([["sky"]], ["is"], threshold=0.2)
    assert facade.detector.predict.call_args.kwargs["threshold"] == 0.2


@pytest.mark.parametrize("kind", [BaseDetector, HallucinationDetector, LLMDetector, TransformerDetector])
def test_help_gives_every_argument_of_every_call(kind):
    for name in CALLS:
        method = getattr(kind, name)
        _, *arguments = inspect.signature(method).parameters
        assert [argument for argument in arguments if f"{argument}: " not in method.__doc__] == [], name
