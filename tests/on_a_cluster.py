"""Checks that need a running Ray. test_ray_cluster.py runs this file inside its namespace."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pytest
import torch

from lettucedetect import RayDetector, RayRedactor, Redactor, TransformerDetector, score_file
from lettucedetect.files.answers import AnswerFile
from lettucedetect.jobs.ray.cluster import Pool, connect
from lettucedetect.jobs.score import Job
from tests import fakes


class Reporting(RayDetector):
    def __call__(self, batch):
        table = super().__call__(batch)
        return table.append_column("threads", pa.array([torch.get_num_threads()] * len(table)))


def check_map_batches(ray, checkpoint, tagger):
    ray.data.DataContext.get_current().execution_options.preserve_order = True
    answers = [None, "", "it is red", "sky is blue"]  # One row a block: only an error, then no spans.
    data = ray.data.from_items([{"context": ["sky", "cafe"], "answer": answer} for answer in answers])
    common = {"compute": ray.data.ActorPoolStrategy(size=1), "batch_size": 1}

    scored = data.map_batches(
        Reporting, fn_constructor_kwargs={"model_path": checkpoint}, num_cpus=2, **common
    )
    rows = scored.take_all()
    expected = TransformerDetector(checkpoint).score_batch([["sky", "cafe"]] * 3, answers[1:])
    assert [row["score"] for row in rows[1:]] == pytest.approx([row["score"] for row in expected], abs=1e-4)
    assert rows[0]["hallucinated"] is None, rows
    # Ray may hand a null over as NaN.
    assert rows[0]["error"] in [f"the answer must be a string, got {null}" for null in ("None", "NaN")], rows
    assert {row["threads"] for row in rows} == {2}, rows

    options = {"model": tagger, "column": "answer"}
    rows = data.map_batches(RayRedactor, fn_constructor_kwargs=options, num_cpus=1, **common).take_all()
    expected = Redactor(tagger, output_text_only=True).redact_many(answers[1:])
    assert [row["redacted_text"] for row in rows] == [None, *expected]


def check_joining_by_address(ray, source, checkpoint, folder):
    """It finishes a folder that holds the first rows."""
    folder.mkdir()
    score_file(TransformerDetector(checkpoint), source, local := folder.with_name("local"))
    (folder / "part-000000000000.jsonl").write_text("".join(local.read_text().splitlines(True)[:1000]))
    Path(f"{local}.meta.json").rename(folder / ".meta.json")

    def score(model):
        options = ["--ray", ray.get_runtime_context().gcs_address, "--workers", "1", "--resume"]
        command = [sys.executable, "-m", "lettucedetect", "score", source, "-o", folder, "--model", model]
        return subprocess.run([*command, *options], capture_output=True, text=True).stderr

    said = score(checkpoint)
    assert "Wrote" in said, said
    lines = [line for line in said.splitlines() if "RAY_BACKEND_LOG_LEVEL" not in line]  # Ray always says it.
    assert len(lines) == 5, said  # The columns, two bad rows, the rate and the folder.
    said = score("/no/such/model")
    assert "could not load '/no/such/model'" in said, said
    assert "Traceback" not in said, said
    assert len(fakes.parse_lines((folder / "part-000000000000.jsonl").read_text())) == 1000


def check_gpu_workers(source, checkpoint, folder):
    """Ray only counts GPUs, so a cluster can claim one that is not there."""
    from lettucedetect.jobs.ray.scorer import ClusterScorer  # It imports Ray, which `connect` must do first.

    answers = AnswerFile(source)
    arguments = {"model_path": checkpoint, "device": "cpu", "precision": "auto"}
    scorer = ClusterScorer(
        Pool(1, {"num_cpus": 1, "num_gpus": 1}), answers, 1200, arguments, {"min_confidence": 0}
    )
    assert Job(answers, folder, None, False, False, in_parts=True).run(scorer, False).scored == 1198
    assert json.loads((folder / ".meta.json").read_text())["settings"]["precision"] != "auto"


def check_a_row_that_kills_its_workers(source):
    from lettucedetect.jobs.ray.scorer import ClusterScorer

    answers = AnswerFile(source)
    arguments = {"model": lambda **_: os._exit(1), "tokenizer": fakes.TOKENIZER}
    scorer = ClusterScorer(Pool(1, {"num_cpus": 1}), answers, 1200, arguments, {"min_confidence": 0})
    with pytest.raises(RuntimeError, match="killed their worker 4 times"):
        Job(answers, None, None, False, False).run(scorer, False)


if __name__ == "__main__":
    source, checkpoint, tagger, folder = sys.argv[1:]
    os.environ["RAY_OVERRIDE_RESOURCES"] = '{"GPU": 1}'
    with connect("local", 1, gpus_per_worker=1):
        check_map_batches(sys.modules["ray"], checkpoint, tagger)
        check_joining_by_address(sys.modules["ray"], source, checkpoint, Path(folder))
        check_gpu_workers(source, checkpoint, Path(f"{folder}-gpu"))
        check_a_row_that_kills_its_workers(source)
