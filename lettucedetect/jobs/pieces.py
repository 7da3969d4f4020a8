"""The inputs of `redact` and `restore` as pieces: some texts, and how to write them back."""

import codecs
import io
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from queue import Empty, Queue
from typing import BinaryIO, NamedTuple

from lettucedetect.files.formats import PARQUET, binary_format, sniff_text
from lettucedetect.files.leaves import Edit, Leaf
from lettucedetect.files.rewriting.fields import Fields
from lettucedetect.files.rewriting.records import Record
from lettucedetect.files.rewriting.texts import prose_record, records_of
from lettucedetect.files.streams import (
    Source,
    encoding_advice,
    is_stream,
    name_of,
    open_bytes,
    open_text,
    suffix_of,
)
from lettucedetect.wording import option

_PATIENCE = 0.1  # Seconds that a line of a pipe waits for company.
_MOST_TEXTS, _MOST_CHARS = 4096, 1_000_000
_READ_AHEAD = 32


class Piece(NamedTuple):
    """A part of an input.

    Attributes:
        place: Where it is, for messages.
        leaves: Its texts.
        render: Takes each leaf's edits, and returns the bytes to write. Pieces must be rendered in order.
        record: The record of a text file that it is, if any.
        is_settled: Whether each field has matched by now. Nothing may be shown before that.
    """

    place: str
    leaves: list[Leaf]
    render: Callable[[Sequence[Sequence[Edit]]], bytes]
    record: Record | None = None
    is_settled: bool = True


@dataclass(frozen=True)
class Inputs:
    """Texts and files, and how to read them.

    Attributes:
        texts: Each is written on a line of its own, before the files.
        files: Paths, or "-" for standard input.
        mode: "line" or "whole" to read prose, or None to go by each input's format.
        fields: The columns or dotted paths to limit the job to.
        encoding: Of the text files. By default it is detected.
        max_chars: Refuse a longer text.
        text_only: Refuse Parquet.
    """

    texts: Sequence[str]
    files: Sequence[Source]
    mode: str | None = None
    fields: Sequence[str] = ()
    encoding: str | None = None
    max_chars: int | None = None
    text_only: bool = False

    def in_batches(self) -> Iterator[list[Piece]]:
        """Full lists while input is plentiful, and whatever has arrived when a pipe trickles.

        An error comes after the pieces that were read before it.
        """
        pieces = _with_pauses(self._pieces()) if any(map(is_stream, self.files)) else self._pieces()
        batch: list[Piece] = []
        texts = characters = 0
        try:
            for piece in pieces:
                if piece is not None:
                    batch.append(piece)
                    texts += max(len(piece.leaves), 1)
                    characters += sum(len(leaf.text) for leaf in piece.leaves)
                if piece is None or texts >= _MOST_TEXTS or characters >= _MOST_CHARS:
                    yield batch
                    batch, texts, characters = [], 0, 0
        except Exception:
            yield batch
            raise
        yield batch

    def _pieces(self) -> Iterator[Piece]:
        encode = partial(str.encode, errors="surrogateescape")
        for number, text in enumerate(self.texts, 1):
            yield _piece(f"text {number}", prose_record(text, "\n"), encode)
        for number, file in enumerate(self.files, 1):
            fields = Fields(self.fields)
            with open_bytes(file) as stream:
                try:
                    for piece in self._pieces_of(file, stream, fields, is_last=number == len(self.files)):
                        self._check_size(piece)
                        yield piece._replace(is_settled=not fields.unmatched)
                    if fields.unmatched:
                        raise ValueError(f"it has no field {next(iter(fields.unmatched.values()))!r}")
                except ValueError as error:
                    cause = str(error)
                    if isinstance(error, UnicodeError):  # Its own message may quote the text.
                        cause = f"it is not text in its encoding; {encoding_advice()}"
                    raise ValueError(f"cannot read {name_of(file)}: {cause}") from None

    def _pieces_of(
        self, file: Source, stream: io.BufferedReader, fields: Fields, is_last: bool
    ) -> Iterator[Piece]:
        name = name_of(file)
        kind = binary_format(stream)
        if kind == PARQUET:
            self._check_parquet(file)
            yield from _parquet_pieces(name, stream, fields)
            return
        if kind:
            raise ValueError(f"it is {kind}; export it as text, CSV, JSON or Parquet")

        decoded = open_text(stream, file, self.encoding)
        encode = codecs.getincrementalencoder(decoded.encoding)().encode
        text = sniff_text(decoded, suffix_of(file))
        if text.bom:
            yield Piece(name, [], lambda _: encode(text.bom))
        for record in records_of(text, fields, self.mode, is_stdin=file == "-"):
            if not is_last and not (record.ending or record.raw.endswith(("\n", "\r"))):
                record = record._replace(ending="\n")  # Or it would run into the next file.
            yield _piece(f"{name}, line {record.line}" if record.line else name, record, encode)

    def _check_parquet(self, file: Source) -> None:
        if self.text_only:
            raise ValueError("--format json needs text input, which Parquet is not")
        if len(self.files) + len(self.texts) > 1 or is_stream(file) or self.mode:
            mode = option("mode", "--stdin-mode")
            raise ValueError(f"Parquet must be the only input, be a file, and have no {mode}")

    def _check_size(self, piece: Piece) -> None:
        if self.max_chars and any(len(leaf.text) > self.max_chars for leaf in piece.leaves):
            raise ValueError(
                f"a text at {piece.place} has more than {self.max_chars:,} characters; "
                "read it with --stdin-mode line, or raise --max-chars"
            )


def _piece(place: str, record: Record, encode: Callable[[str], bytes]) -> Piece:
    return Piece(place, record.leaves, lambda edits: encode(record.rewritten(edits) + record.ending), record)


def _parquet_pieces(name: str, stream: BinaryIO, fields: Fields) -> Iterator[Piece]:
    from lettucedetect.files.rewriting.parquet import ParquetRewriter

    rewriter = ParquetRewriter(stream, fields)
    yield Piece(f"{name}, its schema", rewriter.schema_leaves(), rewriter.write_schema)
    first = 0
    for batch in rewriter.batches():
        columns = rewriter.batch_leaves(batch)
        render = partial(rewriter.write_batch, batch, [len(leaves) for leaves in columns])
        yield Piece(f"{name}, rows from {first}", [leaf for leaves in columns for leaf in leaves], render)
        first += len(batch)
    yield Piece(name, [], lambda _: rewriter.finish())


def _with_pauses(pieces: Iterable[Piece]) -> Iterator[Piece | None]:
    """Read in a thread, and yield None once the first piece since the last None has waited long enough."""
    arrived: Queue[Piece | Exception | None] = Queue(_READ_AHEAD)

    def read() -> None:
        try:
            for piece in pieces:
                arrived.put(piece)
            arrived.put(None)
        except Exception as error:
            arrived.put(error)

    threading.Thread(target=read, daemon=True).start()
    deadline = None
    while True:
        try:
            item = arrived.get(timeout=None if deadline is None else max(deadline - time.monotonic(), 0))
        except Empty:
            deadline = None
            yield None
            continue
        if item is None:
            return
        if isinstance(item, Exception):
            raise item
        yielded_at = time.monotonic()
        yield item
        # If the consumer has just worked off a full batch, the wait starts again.
        if deadline is None or time.monotonic() - yielded_at > _PATIENCE:
            deadline = time.monotonic() + _PATIENCE
