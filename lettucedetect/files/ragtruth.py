"""RAGTruth's own layout: response.jsonl joined to source_info.jsonl."""

import json
from collections.abc import Iterator
from pathlib import Path

from lettucedetect.schema import Json


def ragtruth_rows(folder: Path) -> Iterator[Json]:
    """One flat record for each answer, in the file's order."""
    sources = {
        line["source_id"]: line for _, line in _lines(folder / "source_info.jsonl", "prompt", "task_type")
    }
    for where, line in _lines(folder / "response.jsonl", "response", "split", "labels"):
        if (source := sources.get(line["source_id"])) is None:
            raise ValueError(f"{where}: source_id {line['source_id']!r} is not in source_info.jsonl")
        yield {name: line.get(name) for name in ("id", "source_id", "model", "split")} | {
            "task_type": source["task_type"],
            "prompt": source["prompt"],
            "answer": line["response"],
            "labels": [
                {"start": s.get("start"), "end": s.get("end"), "label": s.get("label_type")}
                for s in line["labels"]
            ],
        }


def _lines(path: Path, *required: str) -> Iterator[tuple[str, Json]]:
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
