"""The reference detector against what lettucedetect 0.2.3 returned for the same weights."""

import runpy

import pytest

from lettucedetect import TransformerDetector
from lettucedetect.engine.backends.padded import Padded
from tests.fakes import probs

pytestmark = pytest.mark.real_model


@pytest.fixture(scope="module")
def folder(shared, tmp_path_factory):
    built = tmp_path_factory.mktemp("reference")
    runpy.run_path(str(shared("reference/build_checkpoint.py")))["build"](built)
    return built


@pytest.fixture(scope="module")
def reference(folder):
    return TransformerDetector(folder)


@pytest.fixture(scope="module")
def expected(shared):
    return shared("reference/expected_0.2.3.jsonl")


def assert_same(calls, run):
    tokens, spans = run("tokens"), run("spans")
    assert probs(tokens) == pytest.approx(probs(call["tokens"] for call in calls), abs=1e-4)
    for call, our_tokens, our_spans in zip(calls, tokens, spans, strict=True):
        assert [token["token"] for token in our_tokens] == [token["token"] for token in call["tokens"]]
        if all(abs(token["prob"] - 0.5) > 1e-4 for token in call["tokens"]):
            assert our_spans == [pytest.approx(span, abs=1e-4) for span in call["spans"]]


@pytest.mark.parametrize("mode", ["batch", "single", "stock sdpa", "eager"])
def test_prompts_agree_with_0_2_3(folder, reference, expected, mode, mocker):
    calls = [call for call in expected if call["method"] == "predict_prompt"]
    options = {"stock sdpa": {"fast": False}, "eager": {"attn_implementation": "eager"}}.get(mode)
    detector = TransformerDetector(folder, batch_size=3, **options) if options else reference
    stock_call = mocker.spy(Padded, "run")
    prompts, answers = ([call["arguments"][name] for call in calls] for name in ("prompt", "answer"))

    def run(output_format):
        if mode == "single":
            return [
                detector.predict_prompt(*pair, output_format) for pair in zip(prompts, answers, strict=True)
            ]
        return detector.predict_prompt_batch(prompts, answers, output_format)

    assert_same(calls, run)
    assert stock_call.called == bool(options)  # The other modes took the fast path.


def test_predict_agrees_with_0_2_3_given_its_templates(reference, expected, shared, monkeypatch):
    monkeypatch.setattr(reference, "templates", shared("reference/templates"))
    calls = [call for call in expected if call["method"] == "predict"]

    def run(output_format):
        found = []
        for call in calls:
            monkeypatch.setattr(reference, "lang", call["lang"])
            found.append(reference.predict(**call["arguments"], output_format=output_format))
        return found

    assert_same(calls, run)
