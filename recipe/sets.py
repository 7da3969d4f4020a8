"""The starter's training sets, as sources: each source is the rows that share their passages."""

import json
import random
import zlib
from collections.abc import Iterator
from pathlib import Path

from scene_rows import Row, read_scenes, rows_of, with_swaps, worlds_of

Source = list[Row]

OUR_SCENES = Path(__file__).resolve().with_name("scenes")
_KEPT = ("context", "question", "answer", "labels", "granularity")
_SUMMARY_SCENES = ("overviews", "venues", "summaries", "articles", "news")  # They have one question.
_SUMMARY_FRAMES = (
    "{question}\n{passages}\n\noutput:",
    "Instruction:\n{question} Use only what the text below says, and make nothing up.\n{passages}\nResponse:",
    "{passages}\n\n{question}",
)
_QUESTION_FRAMES = (
    "Answer the question from the context.\n\nContext:\n{passages}\n\nQuestion: {question}\nAnswer:",
    "Question: {question}\nRely only on these passages:\n{passages}\noutput:",
    "You are a helpful assistant.\n\n{passages}\n\nUser: {question}",
)


def read_rows(path: Path) -> list[Row]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def is_scenes(name: str) -> bool:
    return name == "chat" or any(OUR_SCENES.glob(f"{name}?.txt"))


def sources_of(name: str, data: Path, held_out: bool, swaps: bool = False) -> Iterator[Source]:
    """One side of a set in a fixed order. The training side goes round for ever, written anew each time.

    With ``swaps``, scenes get further slots for their copied numbers.
    """
    rng = random.Random(name)
    while True:
        if is_scenes(name):
            sources = list(_scene_sources(name, data, held_out, swaps, rng))
        else:
            sources = list(_file_sources(name, data, held_out, rng))
        yield from rng.sample(sources, len(sources))
        if held_out:
            return


def tokens_in(source: Source) -> float:
    """About how many tokens the model reads for a source."""
    shared = {row.get("prompt") or "passage 1: ".join(["", *row["context"]]) for row in source}
    shared |= {row.get("question") or "" for row in source}
    return sum(map(len, shared)) / 3.9 + sum(len(row["answer"]) / 4.4 + 2 for row in source)


def _is_held_out(source_id: object, one_in: int) -> bool:
    return zlib.crc32(str(source_id).encode()) % one_in == 0


def _scene_sources(
    name: str, data: Path, held_out: bool, swaps: bool, rng: random.Random
) -> Iterator[Source]:
    paths = (data / "chat").glob("*.txt") if name == "chat" else OUR_SCENES.glob(f"{name}?.txt")
    for path in sorted(paths):
        for source_id, scene in read_scenes(path).items():
            if _is_held_out(source_id, 25) != held_out:
                continue
            for world in worlds_of(scene):
                lines = with_swaps(world, rng) if swaps else world
                rows = [row | {"granularity": "span"} for row in rows_of(lines, rng)]
                yield _varied(rows, name in _SUMMARY_SCENES, rng)


def _varied(rows: Source, is_summary: bool, rng: random.Random) -> Source:
    """Give some rows as finished prompts, and some summaries with no question."""
    roll = rng.random()
    if is_summary and roll < 0.6:
        frame = rng.choice(_SUMMARY_FRAMES)
        return [_as_prompt(row, frame) for row in rows]
    if is_summary and roll < 0.9:
        return [row | {"question": None} for row in rows]
    if roll < 0.1:  # A prompt holds its question, so each question costs another reading of the passages.
        frame, question = rng.choice(_QUESTION_FRAMES), rng.choice(rows)["question"]
        return [_as_prompt(row, frame) if row["question"] == question else row for row in rows]
    return rows


def _as_prompt(row: Row, frame: str) -> Row:
    prompt = frame.format(passages="\n\n".join(row["context"]), question=row["question"])
    return {"prompt": prompt, **{key: row[key] for key in _KEPT[2:]}}


def _file_sources(name: str, data: Path, held_out: bool, rng: random.Random) -> Iterator[Source]:
    by_context: dict[tuple[str, ...], Source] = {}
    for row in _usable_rows(name, data):
        # There are too few of RAGTruth's summaries to spare any.
        if (name != "ragtruth_summary" and _is_held_out(row["source_id"], 8)) == held_out:
            by_context.setdefault(tuple(row["context"]), []).append({"granularity": "span"} | row)
    for rows in by_context.values():
        as_prompt = "prompt" in rows[0] and rng.random() < 0.7
        kept = ("prompt", *_KEPT[2:]) if as_prompt else _KEPT
        # Some sets have dozens of edits of one summary.
        chosen = sorted(rng.sample(range(len(rows)), min(len(rows), 12)))
        yield [{key: rows[at][key] for key in kept} for at in chosen]


def _usable_rows(name: str, data: Path) -> list[Row]:
    if name == "ragtruth_summary":
        return [row for row in read_rows(data / "ragtruth_train_part.jsonl") if row["task_type"] == "Summary"]
    rows = read_rows(data / "train" / f"{name.replace('ragtruth', 'ragtruth_train')}.jsonl")
    if name == "quintd":  # Its crowd's spans are rough. GPT-4's are taken where both reach one verdict.
        short = [row for row in rows if row["domain"] in ("wikidata", "ice_hockey")]
        return [row | {"labels": row["labels_model"]} for row in short if row["agree"]]
    if name == "ragbench":  # Many of its marked sentences are supported.
        return [row for row in rows if not row["labels"] and len("".join(row["context"])) < 1500]
    return rows
