"""The starter's recipe: its scenes, its stages, and its fused training step against the package's own."""

import importlib
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from peft import LoraConfig, get_peft_model

from lettucedetect import TransformerDetector
from lettucedetect.engine.kernels import cpu
from lettucedetect.engine.rows import Row
from lettucedetect.training.forward import Forward
from tests.fakes import tiny_model, write_rows

RECIPE = Path(__file__).parents[1] / "recipe"


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.syspath_prepend(RECIPE)


def test_every_scene_gives_right_and_wrong_rows_with_no_slot_left():
    scene_rows = importlib.import_module("scene_rows")
    for path in (RECIPE / "scenes").glob("*.txt"):
        worlds = [
            world for scene in scene_rows.read_scenes(path).values() for world in scene_rows.worlds_of(scene)
        ]
        rows = [row for world in worlds for row in scene_rows.rows_of(world, random.Random(0))]
        assert {bool(row["labels"]) for row in rows} == {False, True}, path
        assert not set("⟦⟧⟪⟫") & set(repr(rows)), path


def test_a_swap_offers_another_number_of_the_same_form_and_leaves_citations_and_slots():
    scene_rows = importlib.import_module("scene_rows")
    passages = "P: Bikes cost $12 and boats $30. We open at 9:15 for 10 hours, with 1 or 2 guides."
    answer = "A: A bike is $12 [1], from ⟦9:15|9:45⟧."
    answers = {scene_rows.with_swaps([passages, answer], random.Random(seed))[1] for seed in range(20)}
    assert answers == {answer, "A: A bike is ⟦$12|$30⟧ [1], from ⟦9:15|9:45⟧."}


@pytest.mark.skipif(not (shutil.which("g++") and cpu.has_compiler("avx2")), reason="needs g++ and AVX2")
def test_the_fused_step_has_the_gradients_of_the_exact_one():
    base = tiny_model(hidden_size=128, intermediate_size=192, read_once=True)
    targets = r".*layers\.[123]\.(attn\.(Wqkv|Wo)|mlp\.(Wi|Wo))"
    adapter = LoraConfig(
        task_type="TOKEN_CLS", r=16, lora_alpha=16, target_modules=targets, init_lora_weights=False
    )
    model = get_peft_model(base, adapter)
    ids = np.random.default_rng(0).integers(5, 300, (2, 190), dtype=np.int32)
    ids[1, :140] = ids[0, :140]
    rows = [Row((row,), range(150, 190), (140, 150)) for row in ids]

    def gradient(kind, precision):
        model.zero_grad()
        kind(model, 0, torch.device("cpu"), precision)(rows).log_softmax(1)[::2, 1].sum().backward()
        return torch.cat([weight.grad.flatten() for weight in model.parameters() if weight.grad is not None])

    fused, exact = gradient(importlib.import_module("fused").FusedForward, "int8"), gradient(Forward, "fp32")
    assert (fused - exact).norm() < 0.1 * exact.norm()


def test_the_recipe_gives_one_starter_whether_or_not_it_is_stopped(monkeypatch, tmp_path, checkpoint):
    """A tiny base reads a few of the project's own scenes in each stage."""
    recipe = importlib.import_module("train_starter")
    rows = recipe.read_rows(recipe.EVERYDAY)[::30]
    monkeypatch.setattr(recipe, "EVERYDAY", write_rows(tmp_path / "chat_dev.jsonl", rows))
    monkeypatch.setattr(recipe, "BASE", str(checkpoint))
    monkeypatch.setattr(recipe, "STAGES", [(2, rate, seed) for _, rate, seed in recipe.STAGES])
    monkeypatch.setattr(recipe, "MIX", {"short": [0.3] * len(recipe.STAGES)})
    monkeypatch.setattr(recipe, "HELD_OUT", {})
    monkeypatch.chdir(tmp_path)

    def run(work, *flags):
        monkeypatch.setattr("sys.argv", ["train_starter.py", str(tmp_path), str(tmp_path / work), *flags])
        recipe.main()
        return (tmp_path / work / "starter" / "adapter_model.safetensors").read_bytes()

    whole = run("whole")
    assert run("stopped", "--stages", "2") != whole
    assert run("stopped") == whole
    starter = TransformerDetector(tmp_path / "whole" / "starter")
    assert starter.reads_once
    assert starter.rules
