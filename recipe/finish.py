"""Make a trained stage the starter: turn its rules on, and choose its threshold for few false alarms."""

import json
import shutil
from pathlib import Path

import numpy as np
from scene_rows import Row

from lettucedetect import TransformerDetector

CREDITS = Path(__file__).resolve().parents[1] / "lettucedetect" / "starter" / "CREDITS.md"
FALSE_ALARMS = 0.13


def threshold_for(stage: Path, rows: list[Row]) -> float:
    """The lowest threshold at which no more than `FALSE_ALARMS` of the right answers are flagged."""
    right = [row for row in rows if not row["labels"]]
    columns = ([row[key] for row in right] for key in ("context", "answer", "question"))
    verdicts = TransformerDetector(stage, rules=True).score_batch(*columns)
    score = np.quantile([verdict["score"] for verdict in verdicts], 1 - FALSE_ALARMS, method="higher")
    return float(np.ceil(100 * score) / 100)


def finish(stage: Path, rows: list[Row], output: Path) -> None:
    """Write the folder that the package ships. The stage's own figures are for another threshold."""
    record = json.loads((stage / "lettucedetect.json").read_text())
    del record["validation"], record["run"]
    record |= {"rules": True, "threshold": threshold_for(stage, rows)}
    shutil.copytree(stage, output, dirs_exist_ok=True)
    shutil.copy(CREDITS, output)
    (output / "lettucedetect.json").write_text(json.dumps(record, indent=2) + "\n")
    print(f"{output} has a threshold of {record['threshold']}")
