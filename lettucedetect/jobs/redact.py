"""Redact files and streams, or restore them, and write each back in its own format."""

import json
import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import TYPE_CHECKING, BinaryIO

from lettucedetect import checks
from lettucedetect.files.leaves import Edit, without_overlaps
from lettucedetect.files.outputs import check_target, lock, replacing
from lettucedetect.files.rewriting.records import Record
from lettucedetect.files.streams import COMPRESSIONS, Source, is_stream
from lettucedetect.jobs.pieces import Inputs, Piece
from lettucedetect.outcomes import Outcome
from lettucedetect.redaction.entries import FileEntries, Part
from lettucedetect.redaction.results import DetectedSpan, RedactionResult, summed
from lettucedetect.redaction.vault import Vault
from lettucedetect.wording import option

if TYPE_CHECKING:  # Restoring needs no torch.
    from lettucedetect.redaction.redactor import Redactor


def redact_file(
    redactor: "Redactor",
    source: Source,
    output: Source,
    *,
    fields: Iterable[str] = (),
    vault: Vault | Source | None = None,
    keep_placeholders: bool = False,
    mode: str | None = None,
    encoding: str | None = None,
    overwrite: bool = False,
) -> None:
    """Write a redacted copy of a file, in its own format, as `lettucedetect redact` does.

    The output appears whole or, at any failure, not at all.

    Until then it is a locked draft that only its owner can read. Keys and column names that become equal get
    a number, except in the header of a CSV or TSV file.

    Args:
        redactor: Finds the personal data.
        source: A file of text, JSON, JSONL, CSV, TSV or Parquet, which may be compressed.
        output: The file to write. It is compressed if its name ends in .gz, .bz2 or .xz.
        fields: Redact only these columns or dotted paths, and all that lies inside them. A list's items have
            the list's path, and case and separators don't matter. By default everything is redacted.
        vault: Number the placeholders and keep their values, in this `Vault` or in the vault file at this
            path. The file is added to if it exists, and is saved before the output appears.
        keep_placeholders: Leave the vault's own placeholders as they are.
        mode: ``"line"`` or ``"whole"`` reads the file as prose, each line or all of it as one text.
        encoding: Of a text file. By default it is detected.
        overwrite: Replace an existing output.
    """
    fields = [fields] if isinstance(fields, str) else list(fields)
    if mode is not None:
        checks.one_of("mode", mode, ("line", "whole"))
        if fields:
            raise ValueError("fields and mode exclude each other, since prose has no fields")
    inputs = Inputs([], [source], mode, fields, encoding)
    vault_file = None if isinstance(vault, Vault) else vault
    with open_output(output, inputs.files, overwrite, vault_file) as file:
        redact_inputs(
            redactor, inputs, file, vault, keep_placeholders=keep_placeholders, live=is_live(output)
        )


def is_live(target: Source | None) -> bool:
    """Whether others can read the output while the job still runs."""
    return target is None or is_stream(target)


def check_paths(target: Source | None, files: Sequence[Source], vault_file: Source | None) -> None:
    """Refuse an input that is not there, and a vault that is an input or the output."""
    for file in files:
        if file != "-" and (os.path.isdir(file) or not os.path.exists(file)):
            raise FileNotFoundError(f"there is no file {file}")
    if vault_file:
        check_target(vault_file, files, replace=True)
        if target and Path(target).resolve() == Path(vault_file).resolve():
            raise ValueError("the vault and the output must be different files")


@contextmanager
def open_output(
    target: Source | None, files: Sequence[Source], overwrite: bool, vault_file: Source | None = None
) -> Iterator[BinaryIO]:
    """Standard output, or a file that is locked now and appears when the job is done.

    A ``vault_file`` that the job will write is locked too.
    """
    check_paths(target, files, vault_file)
    with ExitStack() as stack:
        if vault_file:
            stack.enter_context(lock(vault_file))
        if target is None or target == "-":
            yield sys.stdout.buffer
            return
        check_target(target, files, overwrite)
        if is_stream(target):
            yield stack.enter_context(open(target, "wb"))
            return
        stack.enter_context(lock(target))
        file = stack.enter_context(replacing(target))
        compression = COMPRESSIONS.get(Path(target).suffix.lower())
        yield stack.enter_context(compression.open(file, "wb")) if compression else file


def redact_inputs(
    redactor: "Redactor",
    inputs: Inputs,
    output: BinaryIO,
    vault: Vault | Source | None = None,
    *,
    keep_placeholders: bool = False,
    as_json: bool = False,
    live: bool = True,
) -> None:
    """Write the inputs redacted, in order.

    A vault that is given as a path is on disk before any output that needs it can be read. It is written at
    the end, and for a ``live`` output each batch's new values are added to a journal before that.
    """
    vault_file = None
    if vault is not None and not isinstance(vault, Vault):
        vault_file = vault
        vault = Vault.load(vault_file) if Path(vault_file).exists() else Vault()
    if keep_placeholders and vault is None:
        raise ValueError(f"{option('keep_placeholders=True')} needs {option('vault=...')}")

    entries = FileEntries(vault, keep_placeholders)

    def redact(pieces: list[Piece]) -> Iterator[bytes]:
        parts = [entries.parts_of(piece.leaves, is_one_record=piece.record is not None) for piece in pieces]
        to_read = [part.entry for piece_parts in parts for part in piece_parts]
        outcomes = iter(list(redactor.outcomes(to_read, once_per_text=True)))
        if live and vault and vault_file:
            vault.save_new(vault_file)
        for piece, piece_parts in zip(pieces, parts, strict=True):
            spans = _spans_of_piece(piece, piece_parts, outcomes)
            if not as_json:
                yield piece.render(list(map(_edits_for, spans)))
            else:
                yield _as_json(piece.record, spans, redactor.output_mode) if piece.record else b""

    is_done = False
    try:
        _rewrite(inputs, redact, output)
        is_done = True
    finally:
        # A live output that stops early has been read too, so its vault should be whole in one file.
        if vault and vault_file and (is_done or live):
            vault.save(vault_file)


def restore_inputs(vault: Vault, inputs: Inputs, output: BinaryIO, strict: bool = False) -> None:
    """Write the inputs with the vault's values in place of its placeholders.

    With ``strict``, a placeholder that the vault never gave is an error.
    """

    def restore(pieces: list[Piece]) -> Iterator[bytes]:
        for piece in pieces:
            try:
                edits = [vault.edits(leaf.text, strict=strict) for leaf in piece.leaves]
            except ValueError as error:
                raise ValueError(f"{piece.place}: {error}") from None
            yield piece.render(edits)

    _rewrite(inputs, restore, output)


def _spans_of_piece(
    piece: Piece, parts: Iterable[Part], outcomes: Iterator[Outcome[RedactionResult]]
) -> list[list[DetectedSpan]]:
    """Take the outcome of each part, and list what was found in each leaf."""
    spans: list[list[DetectedSpan]] = [[] for _ in piece.leaves]
    for part in parts:
        outcome = next(outcomes)
        if outcome.result is None:
            raise RuntimeError(f"{piece.place}: {outcome.error}; nothing from there on was written")
        for span in outcome.result.detected_spans:
            spans[part.leaf].append(replace(span, start=part.start + span.start, end=part.start + span.end))
    if piece.record and piece.record.is_header and any(spans):
        advice = option("fields=...", "--field")
        checks.warn(UserWarning(f"{piece.place} was redacted as data; with {advice} it stays a header"))
    return spans


def _edits_for(spans: Iterable[DetectedSpan]) -> list[Edit]:
    return without_overlaps(Edit(span.start, span.end, span.placeholder) for span in spans)


def _as_json(record: Record, spans: Sequence[Sequence[DetectedSpan]], output_mode: str) -> bytes:
    """One result for the whole record, with offsets into the record as it was written."""
    placed: dict[Edit, DetectedSpan] = {}
    remaining = iter(spans)
    for cell in record.cells:
        for leaf in cell.leaves:
            for span in next(remaining):
                start, end = (cell.offset_in_record(leaf.offset_of(at)) for at in (span.start, span.end))
                placed.setdefault(Edit(start, end, span.placeholder), span)
    by_end = {(edit.end, edit.new): span for edit, span in placed.items()}
    kept = [
        replace(by_end[end, placeholder], start=start, end=end, text=record.raw[start:end])
        for start, end, placeholder in without_overlaps(placed)
    ]
    result = summed(record.raw, kept, record.rewritten(list(map(_edits_for, spans))), output_mode)
    return json.dumps(result.to_dict()).encode() + b"\n"


def _rewrite(inputs: Inputs, change: Callable[[list[Piece]], Iterator[bytes]], output: BinaryIO) -> None:
    """Write what ``change`` makes of each batch. Output is held back until each field has matched."""
    with SpooledTemporaryFile(1 << 26) as held:
        for pieces in inputs.in_batches():
            try:
                for piece, written in zip(pieces, change(pieces), strict=True):
                    if not piece.is_settled:
                        held.write(written)
                        continue
                    if held.tell():
                        held.seek(0)
                        shutil.copyfileobj(held, output)
                        held.seek(0)
                        held.truncate()
                    output.write(written)
            except UnicodeEncodeError as error:  # Its own message would quote the value.
                cause = f"a value can't be written in {error.encoding}; save the input as UTF-8"
                raise ValueError(cause) from None
            finally:
                output.flush()
