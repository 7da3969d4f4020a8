"""RAGTruth's own layout: response.jsonl joined to source_info.jsonl."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any


def ragtruth_rows(folder: Path) -> Iterator[dict[str, Any]]:
    """One flat record for each answer, in the file's order."""
    source_lines = _lines(folder / "source_info.jsonl", "prompt", "task_type")
    sources = {line["source_id"]: line for _, line in source_lines}
    for where, line in _lines(folder / "response.jsonl", "response", "split", "labels"):
        source = sources.get(line["source_id"])
        if source is None:
            raise ValueError(f"{where}: source_id {line['source_id']!r} is not in source_info.jsonl")
        labels = [
            {"start": label.get("start"), "end": label.get("end"), "label": label.get("label_type")}
            for label in line["labels"]
        ]
        yield {
            **{name: line.get(name) for name in ("id", "source_id", "model", "split")},
            "task_type": source["task_type"],
            "prompt": source["prompt"],
            "answer": line["response"],
            "labels": labels,
        }


def _lines(path: Path, *required: str) -> Iterator[tuple[str, dict[str, Any]]]:
    with path.open(encoding="utf-8-sig") as file:
        for number, text in enumerate(file, 1):
            if not text.strip():
                continue
            where = f"{path}, line {number}"
            try:
                line = json.loads(text)
            except ValueError as error:
                raise ValueError(f"{where}: not JSON ({error})") from None
            if not isinstance(line, dict) or not {"source_id", *required} <= line.keys():
                raise ValueError(f"{where}: expected an object with source_id, {', '.join(required)}")
            yield where, line
