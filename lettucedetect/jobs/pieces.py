"""The inputs of `redact` and `restore` as pieces: some texts, and how to write them back."""

import codecs
import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import BinaryIO, NamedTuple

from lettucedetect import checks
from lettucedetect.files.rewriting import leaves
from lettucedetect.files.rewriting.leaves import Fields
from lettucedetect.files.rewriting.records import Cutter, Record
from lettucedetect.files.streams import Source, is_stream, name_of, open_bytes, open_text, suffix_of

_NOT_TEXT = {
    rb"PK[\x03\x05]": "a zip archive, such as xlsx or docx",
    rb"\xd0\xcf\x11\xe0": "an old Office document",
    rb"\s*%PDF-": "a PDF",
    rb"\{\\rtf": "an RTF document",
    rb"7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd|(?s:.{257})ustar": "an archive",
}


class Piece(NamedTuple):
    """``render`` takes the new texts. Nothing may be shown until an ``is_settled`` piece comes, since till
    then a field may turn out to match nothing."""

    place: str
    texts: list[str]
    render: Callable[[Sequence[str]], bytes]
    is_settled: bool = True
    record: Record | None = None


@dataclass(frozen=True)
class Inputs:
    """``mode`` is "line" or "whole" for plain text, or None to go by each input's format."""

    texts: Sequence[str]
    files: Sequence[Source]
    mode: str | None = None
    fields: Sequence[str] = ()
    encoding: str | None = None
    max_chars: int = checks.MAX_CHARS

    def __iter__(self) -> Iterator[Piece]:
        encode = partial(str.encode, errors="surrogateescape")
        for number, text in enumerate(self.texts, 1):
            yield _piece(f"text {number}", Record(text, [leaves.plain(text)], "\n"), encode)
        for number, file in enumerate(self.files, 1):
            fields = Fields(self.fields)
            with open_bytes(file) as stream:
                try:
                    for piece in self._pieces(file, stream, fields, is_last=number == len(self.files)):
                        self._check_size(piece)
                        yield piece._replace(is_settled=not fields.unmatched)
                    if fields.unmatched:
                        raise ValueError(f"it has no field {next(iter(fields.unmatched.values()))!r}")
                except ValueError as error:
                    cause = "it is not text in its encoding" if isinstance(error, UnicodeError) else error
                    raise ValueError(f"cannot read {name_of(file)}: {cause}") from None

    def _pieces(
        self, file: Source, stream: io.BufferedReader, fields: Fields, is_last: bool
    ) -> Iterator[Piece]:
        head = stream.peek(512)
        if kind := next((kind for magic, kind in _NOT_TEXT.items() if re.match(magic, head)), None):
            raise ValueError(f"it is {kind}; export it as text, CSV, JSON or Parquet")
        if head.startswith(b"PAR1\x15"):
            if len(self.files) + len(self.texts) > 1 or is_stream(file) or self.mode:
                raise ValueError("Parquet must be the only input, be a file, and have no --stdin-mode")
            yield from _parquet_pieces(name_of(file), stream, fields)
            return
        text = open_text(stream, file, self.encoding)
        encode = codecs.getincrementalencoder(text.encoding)().encode
        cutter = Cutter(fields, self.mode == "line" or (not self.mode and file == "-"), self.max_chars)
        for record in cutter.as_plain(text) if self.mode else cutter.as_found(text, suffix_of(file)):
            if not is_last and not (record.raw + record.ending).endswith(("\n", "\r")):
                record = record._replace(ending="\n")  # Or it would run into the next file.
            yield _piece(name_of(file) + f", line {record.line}" * bool(record.line), record, encode)

    def _check_size(self, piece: Piece) -> None:
        if any(len(text) > self.max_chars for text in piece.texts):
            raise ValueError(
                f"a text at {piece.place} has more than {self.max_chars:,} characters; "
                "read it with --stdin-mode line, or raise --max-chars"
            )


def _piece(place: str, record: Record, encode: Callable[[str], bytes]) -> Piece:
    def render(texts: Sequence[str]) -> bytes:
        return encode(leaves.rewritten(record.raw, record.leaves, texts) + record.ending)

    return Piece(place, [leaf.text for leaf in record.leaves], render, record=record)


def _parquet_pieces(name: str, stream: BinaryIO, fields: Fields) -> Iterator[Piece]:
    from pyarrow import RecordBatch
    from pyarrow.parquet import ParquetFile, ParquetWriter

    from lettucedetect.files.rewriting import parquet

    file, written = ParquetFile(stream, buffer_size=1 << 20), io.BytesIO()
    columns, writer = (
        parquet.text_columns(file.schema_arrow, fields),
        ParquetWriter(written, file.schema_arrow),
    )

    def render(batch: RecordBatch | None, texts: Sequence[str]) -> bytes:
        writer.close() if batch is None else writer.write_batch(
            parquet.with_texts(batch, columns, fields, texts)
        )
        fresh = written.getvalue()
        written.truncate(written.seek(0))
        return fresh

    first = 0
    for batch in file.iter_batches(4096):
        yield Piece(
            f"{name}, rows from {first}", parquet.texts_of(batch, columns, fields), partial(render, batch)
        )
        first += len(batch)
    yield Piece(name, [], partial(render, None))
