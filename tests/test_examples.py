"""The examples and the README's first command, on the real models."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.real_model


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("-m lettucedetect score examples/answers.jsonl --model starter", '"text": " Singapore"'),
        ("examples/rag_evaluation.py", "6 verdicts match"),
        ("examples/dataset_map.py", "[' Singapore']"),
        ("examples/benchmark.py --workloads short --scale 0.05 --rounds 1 --contenders fp32", "| fp32 |"),
    ],
)
def test_it_runs(command, expected):
    done = subprocess.run(
        [sys.executable, *command.split()], cwd=Path(__file__).parents[1], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert expected in done.stdout
