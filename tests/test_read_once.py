"""Models that read their passages once: the same results for less work, and nothing new for other models."""

import gc
import weakref
from dataclasses import replace

import numpy as np
import pytest
import torch

from lettucedetect.detectors.request import Request
from lettucedetect.engine.backends.modernbert import ModernBert
from lettucedetect.engine.backends.read_once import ReadOnce
from lettucedetect.engine.memory import Memory
from lettucedetect.engine.rows import encoder_for
from lettucedetect.inputs import Context, Example
from lettucedetect.models.entry import run_detector
from tests import fakes

ENCODER = encoder_for(fakes.TOKENIZER)
LONG, SHORT = [fakes.words(150, 1), fakes.words(200, 2)], ["sky is blue"]
CONTEXTS = [LONG, SHORT, LONG, LONG, SHORT, LONG, LONG, [""]]
QUESTIONS = ["hi", None, "hi", fakes.words(80, 3), "hi", None, "hi", "hi"]
ANSWERS = ["it is red", "sky", fakes.words(300, 4), "it is red", "", fakes.words(70, 5), "it is red", "a"]
pytestmark = pytest.mark.filterwarnings("ignore:.*the context is empty")


def row_of(passages, question, answer):
    first, asked, second = ENCODER.ids([passages, question, answer])
    return ENCODER.pair(first, second, range(len(second) + 1), asked)


def stock_logits(model, row):
    """The stock model under masks that are spelt out here, one pair of tokens at a time."""
    parts = [sum(at >= start for start in row.breaks) for at in range(len(row))]
    places = [at + (row.gap if part else 0) for at, part in enumerate(parts)]
    sees = torch.tensor([[other <= part for other in parts] for part in parts])
    near = torch.tensor([[abs(other - place) <= 64 for other in places] for place in places])
    masks = {"full_attention": sees[None, None], "sliding_attention": (sees & near)[None, None]}
    ids = torch.from_numpy(row.ids).long()[None]
    return model(ids, attention_mask=masks, position_ids=torch.tensor([places])).logits[0, row.keep]


@pytest.fixture
def embedded(mocker):
    """Counts the tokens that the fast path has read."""
    spy = mocker.spy(torch.nn.functional, "embedding")
    return lambda: sum(call.args[0].numel() for call in spy.call_args_list)


@pytest.mark.parametrize("layers", [4, 5])  # The last layer is a global one, then a local one.
@pytest.mark.parametrize("gap", [0, 64, 150])
def test_a_tree_has_the_stock_logits_and_gradients(layers, gap):
    model, passages = fakes.tiny_model(num_hidden_layers=layers), fakes.words(200)
    texts = [(passages, "hi ada", "it is red"), ("sky", "", "a"), (passages, "hi ada", fakes.words(280, 1))]
    rows = [replace(row_of(*three), gap=gap) for three in [*texts, (passages, "", "bob"), texts[0]]]
    ours, stock = ReadOnce(model).outputs(rows), torch.cat([stock_logits(model, row) for row in rows])
    torch.testing.assert_close(ours, stock, atol=1e-4, rtol=1e-3)
    assert not torch.allclose(ours, ModernBert(model).outputs(rows), atol=1e-2)
    gradients = [torch.autograd.grad(x.square().mean(), list(model.parameters())) for x in (ours, stock)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("device", fakes.DEVICES)
@pytest.mark.parametrize("max_length", [4096, 256])
@pytest.mark.parametrize(
    "options", [{}, {"batch_size": 2}, {"fast": False}, {"attn_implementation": "eager"}], ids=str
)
def test_a_row_is_the_same_alone_and_shared_on_every_path(detect, device, max_length, options):
    model = fakes.tiny_model(read_once=True)
    plain = detect(model, max_length=max_length)
    alone = list(map(plain.predict, CONTEXTS, ANSWERS, QUESTIONS))
    shared = detect(model, device=device, max_length=max_length, **options)
    assert fakes.probs(shared.predict_batch(CONTEXTS, ANSWERS, QUESTIONS)) == pytest.approx(
        fakes.probs(alone), abs=1e-4
    )


def test_int8_gives_the_same_alone_and_shared(detect):
    model = fakes.tiny_model(read_once=True)
    detector = detect(model, precision="int8", batch_size=3)
    shared = fakes.probs(detector.predict_batch(CONTEXTS, ANSWERS, QUESTIONS))
    assert shared == pytest.approx(fakes.probs(map(detector.predict, CONTEXTS, ANSWERS, QUESTIONS)), abs=1e-4)
    exact = fakes.probs(detect(model).predict_batch(CONTEXTS, ANSWERS, QUESTIONS))
    assert np.abs(np.subtract(shared, exact)).mean() < 0.02


def test_the_kernels_for_other_devices_read_a_tree_as_the_cpu_does(monkeypatch):
    model = fakes.tiny_model()
    rows = [row_of(fakes.words(size), "hi", fakes.words(count)) for size in (200, 9) for count in (3, 90)]
    expected = ReadOnce(model).outputs(rows)
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    torch.testing.assert_close(ReadOnce(model).outputs(rows), expected, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("batch_size", [16, 2])
def test_passages_are_read_once_a_call_however_the_rows_are_ordered(detect, embedded, batch_size):
    detector = detect(fakes.tiny_model(read_once=True), batch_size=batch_size)
    prompts = [fakes.words(100, 1), fakes.words(200, 2)] * 5
    detector.predict_prompt_batch(prompts, [fakes.words(3, seed) for seed in range(10)])
    assert embedded() == (1 + 100) + (1 + 200) + 10 * (1 + 3 + 1)


def test_long_passages_are_cut_alike_for_answers_of_like_length(detect, embedded):
    detector = detect(fakes.tiny_model(read_once=True), max_length=256)
    detector.predict(LONG, "it is red", "hi")
    alone = embedded()
    detector.predict_batch([LONG] * 3, ["it is red", "sky", "it is a big red cafe"], ["hi"] * 3)
    assert embedded() - alone < 1.15 * alone


def test_a_memory_makes_later_checks_cost_only_the_answer(detect, embedded):
    detector, memory = detect(fakes.tiny_model(read_once=True)), Memory()

    def check(answer):
        (outcome,) = run_detector(
            detector, [Example(Context(LONG, "hi"), answer)], Request("tokens", memory=memory)
        )
        return fakes.probs([outcome.result])

    check("")
    before = embedded()
    remembered = check("it is red")
    assert embedded() - before == 1 + 3 + 1
    assert remembered == pytest.approx(fakes.probs([detector.predict(LONG, "it is red", "hi")]), abs=1e-4)

    detector.model = fakes.tiny_model(read_once=True, hidden_size=64)  # The old reading is of no use to it.
    assert check("sky") == pytest.approx(fakes.probs([detector.predict(LONG, "sky", "hi")]), abs=1e-4)
    gone = weakref.ref(memory)
    memory = None
    gc.collect()
    assert gone() is None


def test_a_watched_model_is_called_once_a_batch(detect):
    model, calls = fakes.tiny_model(read_once=True), []
    expected = fakes.probs(detect(model).predict_batch(CONTEXTS, ANSWERS, QUESTIONS))
    model.register_forward_hook(lambda *_: calls.append(1))
    watched = detect(model, batch_size=3).predict_batch(CONTEXTS, ANSWERS, QUESTIONS)
    assert len(calls) == 3
    assert fakes.probs(watched) == pytest.approx(expected, abs=1e-4)


def test_a_spy_in_its_place_gets_the_template_and_two_padded_tensors(detect):
    detector, spy, plain = detect(fakes.tiny_model(read_once=True)), fakes.constant(0.1), fakes.constant(0.1)
    detector.model = spy
    for spied in detector, detect(plain):
        spied.predict_batch(CONTEXTS, ANSWERS, QUESTIONS)
    assert not detector.reads_once
    assert len(spy.calls) == 1
    assert spy.rows == plain.rows
