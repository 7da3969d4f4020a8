"""Training, on a toy task: "red" is unsupported wherever the context does not say "green"."""

import json
import random
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from transformers import BertConfig, BertForMaskedLM, ModernBertForMaskedLM

from lettucedetect import RowWarning, TransformerDetector, train_file
from lettucedetect.detectors import checkpoint
from lettucedetect.engine.backends.modernbert import ModernBert
from lettucedetect.engine.rows import encoder_for
from lettucedetect.training.forward import Forward
from lettucedetect.training.loss import summed_loss
from lettucedetect.training.steps import SOMEWHERE, Labelled
from tests import fakes

QUICK = {"epochs": 1, "step_tokens": 400, "device": "cpu"}
THOROUGH = {"epochs": 10, "step_tokens": 200, "learning_rate": 1e-2, "device": "cpu"}


def toy_rows(count, seed=0):
    rng, rows = random.Random(seed), []
    plain = [word for word in fakes.WORDS if word not in ("red", "green")]
    for number in range(count):
        is_supported = rng.random() < 0.5
        context = rng.sample([*rng.sample(plain, 4), "green" if is_supported else "blue"], 5)
        answer = " ".join(rng.sample([*rng.sample(plain, 3), "red"], 4))
        start = answer.index("red")
        labels = [] if is_supported else [{"start": start, "end": start + 3}]
        rows.append({"id": f"r{number}", "prompt": " ".join(context), "answer": answer, "labels": labels})
    return rows


def spans(detector, rows):
    return detector.predict_prompt_batch([r["prompt"] for r in rows], [r["answer"] for r in rows], "spans")


def exactly_right(found, rows):
    return sum(
        fakes.places(ours) == fakes.places(row["labels"]) for ours, row in zip(found, rows, strict=True)
    )


def weights(folder):
    return load_file(next(Path(folder).glob("*.safetensors")))


def same_weights(first, second):
    first, second = weights(first), weights(second)
    return first.keys() == second.keys() and all(torch.equal(first[name], second[name]) for name in first)


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    layers = {"num_hidden_layers": 2, "layer_types": ["full_attention", "sliding_attention"]}
    return fakes.save(tmp_path_factory.mktemp("encoder"), fakes.tiny_model(ModernBertForMaskedLM, **layers))


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return fakes.write_rows(tmp_path_factory.mktemp("data") / "rows.jsonl", toy_rows(160))


@pytest.fixture(scope="module")
def trained(encoder, data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("out") / "adapter"
    return folder, train_file(data, folder, base=encoder, **THOROUGH)


def test_it_finds_spans_in_new_rows_and_a_copy_gives_the_same(trained, tmp_path):
    folder, result = trained
    rows = toy_rows(40, seed=1)
    detector = TransformerDetector(folder)
    found = spans(detector, rows)
    assert exactly_right(found, rows) >= 36
    assert min(result.example_f1, result.span_f1) > 0.9
    assert (result.training_rows, result.validation_rows) == (136, 24)
    assert TransformerDetector(detector.model_path, precision="int8").precision == "int8"  # The fast path.
    assert spans(TransformerDetector(shutil.copytree(folder, tmp_path / "moved")), rows) == found
    assert sorted(path.name for path in folder.iterdir()) == [
        "adapter_config.json",
        "adapter_model.safetensors",
        "lettucedetect.json",
    ]
    assert len({path.stat().st_mode for path in folder.iterdir()}) == 1  # Whoever can read one can read all.


def test_merging_agrees_with_peft(trained, encoder, detect):
    from peft import PeftModel
    from transformers import AutoModelForTokenClassification

    theirs = PeftModel.from_pretrained(AutoModelForTokenClassification.from_pretrained(encoder), trained[0])
    pair = (["sky is blue", "green cafe"], ["it is red", "red paris"])
    assert fakes.probs(TransformerDetector(trained[0]).predict_prompt_batch(*pair)) == pytest.approx(
        fakes.probs(detect(theirs).predict_prompt_batch(*pair)), abs=1e-4
    )


@pytest.mark.parametrize("full", [False, True])
def test_the_threshold_is_stored_and_can_be_overruled(encoder, data, tmp_path, full):
    result = train_file(data, tmp_path / "m", base=encoder, full=full, **QUICK)
    assert result.threshold < 0.4  # So little training leaves every probability low.
    assert TransformerDetector(tmp_path / "m").threshold == result.threshold
    assert TransformerDetector(tmp_path / "m", threshold=0.5).threshold == 0.5
    assert (tmp_path / "m" / "model.safetensors").exists() == full


@pytest.mark.parametrize("full", [False, True])
def test_a_trained_adapter_can_be_the_base_and_is_not_needed_afterwards(trained, data, tmp_path, full):
    base = shutil.copytree(trained[0], tmp_path / "base")
    result = train_file(data, tmp_path / "m", base=base, full=full, learning_rate=1e-5, **QUICK)
    assert result.span_f1 > 0.9
    assert not same_weights(base, tmp_path / "m")
    shutil.rmtree(base)
    rows = toy_rows(40, seed=1)
    assert exactly_right(spans(TransformerDetector(tmp_path / "m"), rows), rows) >= 36


def test_a_folder_from_an_earlier_starter_gives_the_same_results(
    encoder, trained, data, tmp_path, monkeypatch
):
    monkeypatch.setattr(checkpoint, "STARTER", trained[0])
    result, rows = train_file(data, tmp_path / "mine", **QUICK), toy_rows(9, seed=1)
    expected = spans(TransformerDetector(tmp_path / "mine"), rows)
    train_file(data, tmp_path / "newer", base=encoder, **QUICK)
    monkeypatch.setattr(checkpoint, "STARTER", tmp_path / "newer")
    assert train_file(data, tmp_path / "mine", resume=True, **QUICK) == result
    assert spans(TransformerDetector(tmp_path / "mine"), rows) == expected
    with pytest.raises(ValueError, match="cannot resume"):
        train_file(data, shutil.copytree(tmp_path / "newer", tmp_path / "plain"), resume=True, **QUICK)


def test_another_architecture_learns_too(data, tmp_path):
    config = BertConfig(
        vocab_size=300, hidden_size=32, intermediate_size=48, num_hidden_layers=2, num_attention_heads=2
    )
    base = fakes.save(tmp_path / "bert", fakes.tiny_model(BertForMaskedLM, config))
    assert train_file(data, tmp_path / "m", base=base, **THOROUGH | {"learning_rate": 4e-3}).span_f1 > 0.8


def test_the_fast_forward_has_the_stock_gradients():
    model, encoder = fakes.tiny_model(), encoder_for(fakes.TOKENIZER)
    texts = [encoder.ids([fakes.words(size, size), fakes.words(9)]) for size in (200, 30)]
    rows = [encoder.pair(prompt, answer, range(10)) for prompt, answer in texts]
    stock = [model(torch.from_numpy(row.ids).long()[None]).logits[0, row.keep] for row in rows]
    found, expected = (
        torch.autograd.grad(logits.square().mean(), list(model.parameters()))
        for logits in (ModernBert(model).outputs(rows), torch.cat(stock))
    )
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-3)


def test_a_distant_row_is_read_as_the_stock_model_reads_masked_tokens_after_the_prompt():
    model, encoder = fakes.tiny_model(), encoder_for(fakes.TOKENIZER)
    near = encoder.pair(*encoder.ids([fakes.words(30, 30), fakes.words(9)]), range(10))
    ids, at, gap = torch.from_numpy(near.ids).long(), near.keep.start - 1, 150
    padded = torch.cat([ids[:at], ids.new_zeros(gap), ids[at:]])
    mask = torch.ones_like(padded).index_fill(0, torch.arange(at, at + gap), 0)
    expected = (
        model(padded[None], mask[None]).logits[0, gap:][near.keep],
        model(ids[None]).logits[0, near.keep],
    )

    found = Forward(model, 0, torch.device("cpu"), "fp32")([replace(near, gap=gap), near])
    torch.testing.assert_close(found, torch.cat(expected), atol=1e-4, rtol=1e-3)
    assert not torch.allclose(*expected, atol=1e-2)


def test_the_seed_decides_the_weights(encoder, data, tmp_path):
    for name, seed in ("a", 1), ("b", 1), ("c", 2):
        train_file(data, tmp_path / name, base=encoder, seed=seed, synthetic=6, **QUICK)
    assert same_weights(tmp_path / "a", tmp_path / "b")
    assert not same_weights(tmp_path / "a", tmp_path / "c")


def test_a_killed_run_resumes_to_the_same_weights(encoder, data, trained, tmp_path):
    folder = tmp_path / "m"
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in THOROUGH.items()]
    command = [sys.executable, "-m", "lettucedetect", "train", data, "-o", folder, "--base", encoder, *flags]
    with subprocess.Popen(command) as process:
        while process.poll() is None and not list(folder.glob("unfinished/checkpoint-*/complete")):
            time.sleep(0.01)
        process.kill()
    (folder / "unfinished" / "checkpoint-999").mkdir()  # As a kill during a save leaves it.
    with pytest.raises(OSError, match="could not load"):
        TransformerDetector(folder)
    with pytest.raises(FileExistsError, match="stopped run; use resume=True"):
        train_file(data, folder, base=encoder, **THOROUGH)
    with pytest.raises(ValueError, match=r"cannot resume.*seed"):
        train_file(data, folder, base=encoder, resume=True, seed=5, **THOROUGH)
    for _ in range(2):  # Resuming a finished run changes nothing.
        assert train_file(data, folder, base=encoder, resume=True, **THOROUGH) == trained[1]
        assert same_weights(folder, trained[0])


def test_every_bad_row_is_named_before_a_model_loads(cli, loaded):
    rows = toy_rows(6)
    rows[1]["labels"] = [{"start": 2, "end": 99}]
    rows[3]["labels"] = None
    rows[4] = "{torn"
    done = cli("train", fakes.write_rows("rows.jsonl", rows), "-o", "m")
    assert done.code == 1
    for cause in ("row 1 (r1): the label (2, 99) lies outside", "row 3 (r3): it has no labels", "row 4:"):
        assert cause in done.err
    assert not loaded.called
    assert not Path("m").exists()


@pytest.mark.parametrize(
    "bad", [{"epochs": 0}, {"synthetic": -1}, {"learning_rate": 0}, {"validation": 1}, {"seed": 0.5}]
)
def test_bad_settings_are_named(data, tmp_path, bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        train_file(data, tmp_path / "m", base="unused", **bad)


def test_contexts_train_through_the_template_and_long_rows_are_named(encoder, tmp_path):
    rows = [{"context": [row.pop("prompt")], "question": "hi", **row} for row in toy_rows(30)]
    for at, row in enumerate(rows[:6]):
        row["context"].append(fakes.words(400, at))
    data = fakes.write_rows(tmp_path / "rows.jsonl", rows)
    with pytest.warns(RowWarning, match="left out of training") as caught:
        result = train_file(data, tmp_path / "m", base=encoder, max_length=300, **QUICK)
    left_out = caught.pop(RowWarning).message.rows
    assert set(left_out) <= set(range(6))
    assert result.training_rows + result.validation_rows + len(left_out) == 30


def test_nothing_is_overwritten_unasked(encoder, data, trained, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(FileExistsError, match="did not write"):
        train_file(data, tmp_path, base=encoder, overwrite=True)
    folder = shutil.copytree(trained[0], tmp_path / "m")
    with pytest.raises(FileExistsError, match="overwrite=True"):
        train_file(data, folder, base=encoder)
    with pytest.raises(ValueError, match="is the base model"):
        train_file(data, folder, base=folder, overwrite=True)
    with pytest.raises(RuntimeError, match="diverged"):
        train_file(data, folder, base=encoder, overwrite=True, learning_rate=1e30, **QUICK)
    assert same_weights(folder, trained[0])

    (folder / "notes.txt").write_text("mine")
    train_file(data, folder, base=encoder, overwrite=True, full=True, **QUICK)
    assert not list(folder.glob("adapter*"))
    assert (folder / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("lettucedetect.json", {"format": 3}, "needs a newer lettucedetect"),
        ("lettucedetect.json", {"base_digest": "0"}, "no longer has the weights"),
        ("adapter_config.json", {"use_dora": True}, "not a plain LoRA"),
        (
            "adapter_config.json",
            {"base_model_name_or_path": "/no/such/base"},
            "/no/such/base.*the base model",
        ),
    ],
)
def test_an_adapter_that_would_load_wrongly_is_refused(trained, tmp_path, name, change, cause):
    path = shutil.copytree(trained[0], tmp_path / "m") / name
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(OSError, match=cause):
        TransformerDetector(path.parent)


def test_the_command_prints_the_figures(encoder, data, tmp_path, capsys):
    from lettucedetect.cli.main import main

    assert main(["train", str(data), "-o", str(tmp_path / "m"), "--base", encoder, "--epochs", "1"]) == 0
    record = json.loads((tmp_path / "m" / "lettucedetect.json").read_text())
    out, f1 = capsys.readouterr().out, record["validation"]["example_f1"]
    assert out.startswith(
        f"Trained on 136 rows. At threshold {record['threshold']:.2f}:\n\nHeld out: 24 answers"
    )
    assert f"{f1:.3f} (" in out


def test_several_files_are_read_by_their_weights_and_reported_apart(encoder, tmp_path, capsys):
    from lettucedetect.cli.main import main

    sizes = {"big": 100, "small": 20, "own": 10}
    files = [fakes.write_rows(tmp_path / f"{n}.jsonl", toy_rows(size, size)) for n, size in sizes.items()]
    flags = ["--weights", "0.5", "2", "0", "--validation", "0.2", "--epochs", "1", "--base", encoder]
    assert main(["train", *map(str, files), "-o", str(tmp_path / "m"), *flags]) == 0
    out = capsys.readouterr().out
    assert out.startswith(f"Trained on {80 // 2 + 16} rows.")
    for title, rows in zip(["Held out", *files], (34, 20, 4, 10), strict=True):
        assert f"{title}: {rows} answers" in out
    for weights, cause in ([1], "one number for each"), ([0, 0, 0], "above 0"), ([1, -1, 1], "a weight"):
        with pytest.raises(ValueError, match=cause):
            train_file(files, tmp_path / "n", base="unused", weights=weights)


def test_verdicts_on_whole_answers_teach_where_the_mistake_is(encoder, tmp_path):
    rows = [row | {"labels": bool(row["labels"])} for row in toy_rows(160)]
    result = train_file(
        fakes.write_rows(tmp_path / "rows.jsonl", rows), tmp_path / "m", base=encoder, **THOROUGH
    )
    assert result.example_f1 > 0.9
    assert result.span_f1 is None


def test_only_the_highest_token_of_a_judged_answer_is_pushed_up():
    logits = torch.tensor([[1.0, 0.0], [0.0, 0.5], [2.0, 0.0]], requires_grad=True)
    summed_loss(logits, [Labelled(None, np.full(3, SOMEWHERE))]).backward()
    assert logits.grad[:, 1].sign().tolist() == [0, -1, 0]


def test_a_further_stage_holds_out_the_same_sources_and_draws_other_rows(trained, data, tmp_path):
    records = []
    for name, base in ("a", trained[0]), ("b", tmp_path / "a"):
        train_file(data, tmp_path / name, base=base, weights=[0.3], learning_rate=1e-6, **QUICK)
        records.append(json.loads((tmp_path / name / "lettucedetect.json").read_text()))
    assert records[0]["run"]["plan"] != records[1]["run"]["plan"]
    assert records[0]["validation"]["held_out"] == records[1]["validation"]["held_out"]


@pytest.mark.parametrize("full", [False, True])
def test_bf16_is_taken_where_the_cpu_has_it_and_learns_the_same(encoder, data, tmp_path, cpu_with, full):
    options = {"base": encoder, "full": full, **QUICK, "learning_rate": 1e-3}
    cpu_with("avx512_bf16")
    for name in ("auto", "bf16", "fp32"):
        train_file(data, tmp_path / name, precision=name, **options)
    assert same_weights(tmp_path / "auto", tmp_path / "bf16")
    assert not same_weights(tmp_path / "auto", tmp_path / "fp32")
    rounded, exact = (
        fakes.probs([TransformerDetector(tmp_path / name).predict_prompt("sky is blue", "it is red")])
        for name in ("bf16", "fp32")
    )
    assert rounded == pytest.approx(exact, abs=0.03)
