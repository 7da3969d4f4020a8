"""Every example and benchmark, on the real models and small inputs."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from lettucedetect import Redactor, TransformerDetector
from tests import fakes, isolated

ROOT = Path(__file__).parents[1]
PLAIN = {
    "examples/rag_evaluation.py": "6 verdicts match",
    "examples/dataset_map.py": "[' Singapore']",
    "benchmarks/detection.py --data rows.jsonl --workloads shared --rounds 1 --contenders auto-once": "once",
    "benchmarks/redaction.py rows.jsonl --model dslim/bert-base-NER --workloads short --rounds 1": "| fp32 |",
    "benchmarks/recall.py rows.jsonl --rules --model dslim/bert-base-NER": "| PERSON | 2 | 100.0% |",
    "benchmarks/scaling.py redact --scale 0.01": "redact 1,000:",
    "benchmarks/precision.py rows.jsonl int8": "| int8 |",
    f"benchmarks/wording.py rows.jsonl {ROOT}/lettucedetect/prompts": "0 of 2 verdicts differ",
    "benchmarks/everyday.py starter --nli --rows rows.jsonl": "| All | 2 | 100% |  |",
    "benchmarks/evidence.py cited.jsonl --timed 1": "1 lines: ours 100.0%",
    "benchmarks/serving.py --rows 2 --rounds 1 --overload 0.2": "Against stock:",
    "benchmarks/serving.py --live rows.jsonl --scale 0.01": "A short request's wait",
    "benchmarks/clean_lines.py rows.jsonl --model dslim/bert-base-NER": "| rows.jsonl |",
    "benchmarks/rules.py --rows 1": "The rules alone, right sums and dates: 80.0% (64 of 80) cleared",
    "benchmarks/sample_rows.py rows.jsonl 1": '"prompt"',
    f"benchmarks/few_rows.py starter {ROOT}/recipe/everyday.jsonl --others rows.jsonl --sizes 12 "
    "--settings 2e-4:1 --test-rows 8": "| 12 | 0.0002 | 1 | too few rows |",
    "benchmarks/gate.py --trials 2 --label-trials 1": "With labels, from AUROC 0.9 to 0.75",
}
ON_RAY = {
    "examples/ray_data.py": "14 days in the <LOC> region",
    "benchmarks/ray_workers.py rows.jsonl --workers 2": "| 2 |",
}


@pytest.fixture
def run(tmp_path):
    text = "Ada Lovelace was born in 1815."
    row = {"prompt": text, "answer": "She was born in 1851.", "labels": [{"start": 16, "end": 20}]}
    row |= {
        "context": [text],
        "question": None,
        "text": text,
        "spans": [{"start": 0, "end": 12, "label": "PERSON"}],
    }
    fakes.write_rows(tmp_path / "rows.jsonl", [row] * 2)
    fakes.write_rows(tmp_path / "cited.jsonl", [row | {"answer": "She was born in 1815 (passage 1)."}])

    def output(command, wrap=lambda *arguments: [sys.executable, *arguments], **environment):
        script, *arguments = command.split()
        done = subprocess.run(
            wrap(ROOT / script, *arguments),
            cwd=tmp_path,
            env=os.environ | environment,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return output


def test_none_is_left_out():
    files = [*ROOT.glob("examples/*.py"), *ROOT.glob("benchmarks/*.py")]
    sources = "".join(path.read_text() for path in files)
    scripts = {
        path.relative_to(ROOT).as_posix()
        for path in files
        if not path.name.startswith("test_")
        and not re.search(rf"^ *(from|import) {path.stem}\b", sources, re.M)
    }
    assert scripts == {command.split()[0] for command in PLAIN | ON_RAY}


@pytest.mark.real_model
@pytest.mark.parametrize("command", PLAIN)
def test_it_runs(run, command):
    assert PLAIN[command] in run(command)


@pytest.mark.real_model
@pytest.mark.parametrize("command", ON_RAY)
def test_it_runs_on_ray(run, command):
    if not isolated.available():
        pytest.skip("needs unshare -rn")
    TransformerDetector("starter"), Redactor("dslim/bert-base-NER")  # Downloads, which Ray can't do in there.
    assert ON_RAY[command] in run(command, isolated.command, HF_HUB_OFFLINE="1")
