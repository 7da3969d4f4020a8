"""Redact files and streams, keeping their encoding and line endings."""

import codecs
import io
import json
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from queue import Empty, Queue
from typing import BinaryIO, NamedTuple

from lettucedetect.files.streams import Source, encoding_of, open_bytes
from lettucedetect.redaction.redactor import BUFFER_CHARS, Redactor

_PATIENCE = 0.1  # Seconds that a line waits for company.
_MOST_TEXTS = 1024
_READ_AHEAD = 64


class Piece(NamedTuple):
    text: str
    ending: str
    encoder: codecs.IncrementalEncoder
    place: str


def redact_inputs(
    redactor: Redactor,
    texts: Sequence[str],
    files: Sequence[Source],
    mode: str | None,
    as_json: bool,
    output: BinaryIO,
) -> None:
    """Write each text redacted, in order. ``mode`` is "line", "whole", or None for the usual one."""
    for pieces in _as_they_come(_pieces(texts, files, mode)):
        try:
            for piece, outcome in zip(pieces, redactor._outcomes(p.text for p in pieces), strict=True):
                if outcome.result is None:
                    raise RuntimeError(f"{piece.place}: {outcome.error}; nothing from there on was written")
                line = json.dumps(outcome.result.to_dict()).encode() + b"\n" if as_json else None
                output.write(line or piece.encoder.encode(outcome.result.redacted_text + piece.ending))
        finally:
            output.flush()


def _pieces(texts: Sequence[str], files: Sequence[Source], mode: str | None) -> Iterator[Piece]:
    for number, text in enumerate(texts, 1):
        yield Piece(text, "\n", codecs.getincrementalencoder("utf-8")("surrogateescape"), f"text {number}")
    for number, file in enumerate(files, 1):
        name = "standard input" if file == "-" else str(file)
        by_line = mode == "line" or (mode is None and file == "-")
        # So that one file's last line doesn't run into the next file.
        separator = "\n" if number < len(files) else ""
        with open_bytes(file) as stream:
            encoding = encoding_of(stream)
            encoder = codecs.getincrementalencoder(encoding)("surrogateescape")
            lines = io.TextIOWrapper(stream, encoding, "surrogateescape", newline="\n")
            try:
                if not by_line:
                    text = lines.read()
                    yield Piece(text, "" if text.endswith("\n") else separator, encoder, name)
                    continue
                for count, line in enumerate(lines, 1):
                    text = line.rstrip("\r\n")
                    yield Piece(text, line[len(text) :] or separator, encoder, f"{name}, line {count}")
            except UnicodeError:
                raise ValueError(f"{name} is not valid {encoding}") from None


def _as_they_come(pieces: Iterable[Piece]) -> Iterator[list[Piece]]:
    """Full lists while input is plentiful, and whatever has arrived when it trickles."""
    arrived: Queue[Piece | Exception | None] = Queue(_READ_AHEAD)

    def read() -> None:
        try:
            for piece in pieces:
                arrived.put(piece)
            arrived.put(None)
        except Exception as error:
            arrived.put(error)

    threading.Thread(target=read, daemon=True).start()
    while True:
        item, ready, size = arrived.get(), [], 0
        deadline = time.monotonic() + _PATIENCE
        with suppress(Empty):
            while isinstance(item, Piece):
                ready.append(item)
                size += len(item.text)
                if len(ready) >= _MOST_TEXTS or size >= BUFFER_CHARS:
                    break
                item = arrived.get(timeout=max(deadline - time.monotonic(), 0))
        yield ready
        if isinstance(item, Exception):
            raise item
        if item is None:
            return
