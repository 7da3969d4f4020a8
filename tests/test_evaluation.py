"""Samples, training tensors, metrics and the evaluator."""

import json
import math
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lettucedetect import HallucinationData, HallucinationDataset, HallucinationDetector, HallucinationSample
from lettucedetect.datasets.ragtruth import load_ragtruth
from lettucedetect.evaluation import metrics
from lettucedetect.models import evaluator
from tests.fakes import TOKENIZER, flagging, words


def sample(answer, *spans, prompt="sky is blue"):
    labels = [{"start": start, "end": end, "label": "x"} for start, end in spans]
    return HallucinationSample(prompt, answer, labels, "test", "QA", "own", "en")


SAMPLES = [sample("is red", (3, 6)), sample("is green", (3, 8)), sample("is blue"), sample("red sky")]


def test_samples_round_trip_and_old_files_get_defaults():
    data = HallucinationData(SAMPLES)
    assert HallucinationData.from_json(json.loads(json.dumps(data.to_json()))) == data
    old = {"prompt": "p", "answer": "a", "labels": [], "split": "test", "task_type": "QA"}
    assert HallucinationSample.from_json(old | {"id": 1}).to_json() == old | {
        **{"dataset": "unknown", "language": "en", "context_modality": "prose", "metadata": {}},
        **dict.fromkeys(["category", "subcategory", "context", "question"]),
    }
    with pytest.raises(ValueError, match="row 1: the sample has no prompt"):
        HallucinationData.from_json([old, {}])


@pytest.mark.filterwarnings("ignore::lettucedetect.RowWarning")
@pytest.mark.parametrize("prompt", ["sky [SEP]", words(50)])
def test_the_data_set_encodes_as_inference_does(detect, prompt):
    (item,) = HallucinationDataset([sample("  it is red", (9, 10), prompt=prompt)], TOKENIZER, 16)
    spy = flagging()
    detect(spy, max_length=16).predict_prompt(prompt, "  it is red")
    assert [item["input_ids"].tolist()] == spy.rows
    assert item["labels"].tolist() == [-100] * (len(spy.rows[0]) - 4) + [0, 0, 1, 0]
    assert item["attention_mask"].all()


def test_prepare_tokenized_input():
    encoding, labels, offsets, first = HallucinationDataset.prepare_tokenized_input(
        TOKENIZER, "sky is", "red"
    )
    expected = TOKENIZER(["sky is"], ["red"], return_offsets_mapping=True, return_tensors="pt")
    assert encoding.input_ids.equal(expected.input_ids)
    assert offsets.equal(expected.offset_mapping[0])
    assert (labels, first) == ([-100] * 6, 4)


def test_a_label_outside_its_answer_names_the_row(detect):
    bad = [sample("red"), sample("red", (1, 9))]
    with pytest.raises(ValueError, match=r"row 1: the label \(1, 9\)"):
        HallucinationDataset(bad, TOKENIZER)[1]
    with pytest.raises(ValueError, match=r"row 1: the label \(1, 9\)"):
        evaluator.evaluate_detector_char_level(detect(flagging()), bad)


def test_the_evaluator_batches_and_takes_auroc_from_scores(capsys):
    spy = flagging(red=0.9, green=0.4)
    detector = HallucinationDetector(model=spy, tokenizer=TOKENIZER, device="cpu")
    half = {"precision": 0.5, "recall": 0.5, "f1": 0.5}
    expected = {"supported": half, "hallucinated": half, "auroc": 0.625}
    assert evaluator.evaluate_detector_example_level(detector, SAMPLES) == expected
    assert "0.6250" in capsys.readouterr().out
    assert evaluator.evaluate_detector_example_level_batch(detector, SAMPLES, 3, verbose=False) == expected
    assert evaluator.evaluate_detector_char_level(detector, SAMPLES) == {
        "precision": 0.5,
        "recall": 3 / 8,
        "f1": 3 / 7,
    }
    assert [rows for rows, _ in spy.shapes] == [4, 3, 1, 4]
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize("method", ["predict_prompt", "predict_prompt_batch"])
def test_any_object_with_a_predict_method_can_be_evaluated(detect, method):
    detector = SimpleNamespace(**{method: getattr(detect(flagging(red=0.9)), method)})
    assert evaluator.evaluate_detector_char_level(detector, SAMPLES)["precision"] == 0.5


def test_identical_gold_spans_count_once(detect):
    found = evaluator.evaluate_detector_char_level(
        detect(flagging(red=0.9)), [sample("is red", (3, 6), (3, 6))]
    )
    assert found == {"precision": 1.0, "recall": 1.0, "f1": 1.0}


def test_a_set_with_no_hallucination_prints(detect, capsys):
    found = evaluator.evaluate_detector_example_level(detect(flagging()), [sample("blue")])
    assert math.isnan(found["auroc"])
    assert (found["supported"]["f1"], found["hallucinated"]["f1"]) == (1, 0)
    assert "undefined" in capsys.readouterr().out


@given(*[st.lists(st.integers(0, 4), min_size=1, max_size=8)] * 2)
def test_auroc_equals_counting_pairs(positive, negative):
    wins = [(a > b) + (a == b) / 2 for a in positive for b in negative]
    gold = [True] * len(positive) + [False] * len(negative)
    assert metrics.auroc(gold, positive + negative) == pytest.approx(sum(wins) / len(wins))


def test_ragtruths_layout(tmp_path):
    (tmp_path / "source_info.jsonl").write_text(
        json.dumps({"source_id": "7", "prompt": "p", "task_type": "QA"})
    )
    label = {"start": 0, "end": 1, "label_type": "Evident Conflict"}
    lines = [
        {"id": split, "source_id": "7", "response": "a", "split": split, "labels": [label]}
        for split in ("train", "test")
    ]
    (tmp_path / "response.jsonl").write_text("\n".join(map(json.dumps, lines)))
    (found,) = load_ragtruth(tmp_path, "test").samples
    assert (found.prompt, found.answer, found.task_type, found.metadata["id"]) == ("p", "a", "QA", "test")
    assert found.labels == [{"start": 0, "end": 1, "label": "Evident Conflict"}]
    (tmp_path / "response.jsonl").write_text(json.dumps(lines[0] | {"source_id": "8"}))
    with pytest.raises(ValueError, match="line 1: source_id '8'"):
        load_ragtruth(tmp_path)
