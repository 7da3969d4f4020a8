"""Random files of every format, nested in each other, with or without one planted value."""

import csv
import gzip
import io
import json
import random
import re
import unicodedata
from typing import NamedTuple
from urllib.parse import quote, unquote

import pyarrow as pa
import pyarrow.parquet as pq

CARDS = ["4111111111111111", "5555555555554444", "4012888888881881"]
KEYS = ["AKIAIOSFODNN7EXAMPLE", "ghp_" + "Zq8Lm3Vx7Kd2Rw9Ty4Bn6Hc1Jf5Gs0PaUeXo"]
ADDRESSES = ["nancy.quill@example.com", "tom_vogel@mail.example.org"]
WORDS = [
    "pay",
    "it",
    "Note",
    "café",
    "a/b",
    "谢谢",
    "😀",
    "it's",
    'say "hi"',
    "a,b",
    "x;y",
    "C:\\new",
    "[",
    "{",
    '"',
]
GAPS = [" ", " ", "\n", "\r\n", "\t", ", ", ": ", ' "']
ENCODINGS = ["utf-8"] * 5 + ["utf-16-le", "utf-16-be", "utf-32-be"]


class File(NamedTuple):
    name: str  # "-" for standard input.
    content: bytes
    encoding: str
    fields: list
    mode: str | None
    is_broken: bool


class Builder:
    """Builds a seed's file. It counts the places that can hold text, and plants a value at ``plant_at``."""

    def __init__(self, seed, plant_at=None):
        self.random, self.places, self.plant_at = random.Random(seed), 0, plant_at
        self.planted = None
        # The planted value has its own draws, so that all before it is the same as in the file without it.
        self.planting = random.Random(f"{seed} planted")
        self.is_broken = False
        self.fields = []

    def file(self):
        pick = self.random.choice
        names, build = pick(
            [
                (["a.txt", "a.log", "-"], self.log),
                (["a.jsonl", "a.log", "-"], self.json_lines),
                (["a.json", "a.txt", "-"], lambda: self.json(3, pick(["", " ", "\n", "\r\n\t"]))),
                (["a.csv"], lambda: self.table(pick(",;|"))),
                (["a.tsv"], lambda: self.table("\t")),
                (["-", "a.txt"], lambda: self.table(pick(",\t"), may_name_fields=False)),
                (["a.parquet"], self.parquet),
            ]
        )
        name = pick(names)
        encoding = "utf-8" if name == "-" else pick(ENCODINGS)
        bom = "\ufeff" if encoding != "utf-8" else pick(["", "", "\ufeff"])
        is_packed = name != "-" and self.chance(0.1)
        mode = pick([None] * 8 + ["line", "whole"])
        content = build()
        if isinstance(content, bytes):
            return File(name, content, "", [], None, False)
        content = (bom + content).encode(encoding)
        if is_packed:
            name, content = f"{name}.gz", gzip.compress(content)
        return File(name, content, encoding, [] if mode else self.fields, mode, self.is_broken)

    def chance(self, share):
        return self.random.random() < share

    def some(self, build, most=3):
        return [build() for _ in range(self.random.randint(1, most))]

    def is_the_place(self):
        self.places += 1
        return self.places - 1 == self.plant_at

    def word(self):
        word = self.random.choice(WORDS)
        if not self.is_the_place():
            return word
        self.planted = value = self.planting.choice(CARDS + KEYS + ADDRESSES)
        if value in CARDS:
            value = self.planting.choice(["", " ", "-"]).join(re.findall("....", value))
        spelling = self.planting.random()
        if spelling < 0.2:
            value = value.translate({code: code + 0xFEE0 for code in range(0x21, 0x7F)})
        elif spelling < 0.3:
            value = quote(f"q={value}")
        return value

    def number(self):
        number = self.random.choice([0, 7, -12])
        if not self.is_the_place():
            return number
        self.planted = self.planting.choice(CARDS)
        return int(self.planted)

    def text(self, depth):
        """Prose, JSON, or prose with JSON in it that may be torn."""
        if depth and self.chance(0.15):
            return self.json(depth - 1)

        def part():
            if not depth or self.chance(0.7):
                return self.word()
            embedded = self.json(depth - 1)
            return embedded.rstrip('}]"') if self.chance(0.2) else embedded

        first, *rest = self.some(part)
        return first + "".join(self.random.choice(GAPS) + more for more in rest)

    def json_string(self, text):
        written = json.dumps(text, ensure_ascii=self.chance(0.5))
        if self.chance(0.2):
            written = written.replace("/", "\\/")
        if self.chance(0.1):
            written = re.sub(
                r"\\u....|\\.|([@14A])", lambda m: f"\\u{ord(m[0]):04X}" if m[1] else m[0], written
            )
        return written

    def json(self, depth, space=" "):
        kind = self.random.choice(["string", "number", "null", *["object", "object", "array"] * depth])
        if kind == "object":
            items = self.some(
                lambda: f"{self.json_string(self.text(depth // 2))}: {self.json(depth - 1, space)}"
            )
            return "{" + space + f",{space}".join(items) + space + "}"
        if kind == "array":
            return "[" + f",{space}".join(self.some(lambda: self.json(depth - 1, space))) + "]"
        if kind == "number":
            return str(self.number())
        return self.json_string(self.text(depth)) if kind == "string" else "null"

    def lines(self, lines):
        ending = self.random.choice(["\n", "\r\n", "\n\n"])
        return ending.join(lines) + self.random.choice(["", ending])

    def log(self):
        return self.lines(self.some(lambda: self.text(2), 4))

    def json_lines(self):
        def line():
            if not self.chance(0.1):
                return self.json(2)
            self.is_broken = True
            return f"{self.json(1)} {self.word()}"

        return self.lines(self.some(line))

    def table(self, delimiter, may_name_fields=True):
        width = self.random.randint(2, 3)
        rows = []
        if may_name_fields and self.chance(0.3):
            # Only the field gets places. A ragged row has them in each cell, as any could be the field's.
            self.fields = ["note"]
            rows.append(["id", "kind", "note"][-width:])
            for _ in range(2):
                is_ragged = self.chance(0.3)
                cells = [self.text(1) for _ in range(self.random.choice([1, width + 1]) if is_ragged else 1)]
                rows.append(cells if is_ragged else ["x"] * (width - 1) + cells)
        else:
            rows += self.random.choice([[], [["id", "kind", "note"][-width:]]])
            for _ in range(2):
                rows.append([self.text(1) for _ in range(width + self.random.choice([0, 0, 0, -1, 1]))])
        quoting = self.random.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        csv.writer(written := io.StringIO(), delimiter=delimiter, quoting=quoting).writerows(rows)
        return written.getvalue()

    def parquet(self):
        columns = [
            lambda: pa.array([self.text(1), None]),
            lambda: pa.array([self.text(0), "x"]).dictionary_encode(),
            lambda: pa.array([self.number(), None]),
            lambda: pa.array([float(self.number()), 0.5]),
            lambda: pa.array([[self.text(1)], []], pa.large_list(pa.large_string())),
            lambda: pa.array([[{self.word(): self.text(1)}], None]),
            lambda: pa.array([[(self.word(), self.number())], []], pa.map_(pa.string(), pa.int64())),
        ]
        arrays = self.some(lambda: self.random.choice(columns)())
        names = [f"{self.word()} {letter}" for letter, _ in zip("abc", arrays, strict=False)]
        table = pa.table(arrays, names, metadata={"about": self.text(1)})
        pq.write_table(table, written := io.BytesIO())
        return written.getvalue()


def clean_file(seed):
    return Builder(seed).file()


def planted_file(seed):
    """The seed's file with a value at one of its places, and that value. It is None if there is no place."""
    counting = Builder(seed)
    counting.file()
    builder = Builder(seed, random.Random(seed).randrange(counting.places or 1))
    return builder.file(), builder.planted


def traces_of(value, file, output):
    """The runs of eight of the value's letters and digits that the output holds, however they are spelt."""
    if file.name.endswith(".parquet"):
        table = pq.read_table(io.BytesIO(output))
        text = ascii([table.schema.metadata, table.schema.names, table.to_pylist()])
        text += str(table.schema.metadata and [entry.decode() for entry in table.schema.metadata.values()])
    else:
        text = output.decode(file.encoding)
    undone = 1
    while undone:  # The digits of an escape may be escaped in their turn.
        text, undone = re.subn(r"\\+u([0-9a-fA-F]{4})", lambda escape: chr(int(escape[1], 16)), text)
    text = unquote(text)
    text, value = (re.sub(r"[^A-Za-z0-9]", "", unicodedata.normalize("NFKC", it)) for it in (text, value))
    return [value[at : at + 8] for at in range(len(value) - 7) if value[at : at + 8] in text]
