"""Redact files and streams, or restore them, and write each back in its own format."""

import json
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from queue import Empty, Queue
from tempfile import SpooledTemporaryFile
from typing import TYPE_CHECKING, BinaryIO

from lettucedetect import checks
from lettucedetect.files.outputs import check_target, lock, replacing
from lettucedetect.files.rewriting.leaves import rewritten
from lettucedetect.files.streams import COMPRESSIONS, Source, is_stream
from lettucedetect.jobs.pieces import Inputs, Piece
from lettucedetect.redaction.results import RedactionResult, summed
from lettucedetect.redaction.vault import Vault

if TYPE_CHECKING:  # Restoring needs no torch.
    from lettucedetect.redaction.redactor import Redactor

_PATIENCE = 0.1  # Seconds that a line waits for company.
_MOST_TEXTS, _MOST_CHARS = 1024, 1_000_000
_READ_AHEAD = 32


def is_live(target: Source | None) -> bool:
    """Whether others can read the output while the job still runs."""
    return target is None or is_stream(target)


@contextmanager
def open_output(target: Source | None, files: Sequence[Source], overwrite: bool) -> Iterator[BinaryIO]:
    """Standard output, or a file that is locked now and appears when the job is done."""
    if target is None or target == "-":
        yield sys.stdout.buffer
        return
    check_target(target, files, overwrite)
    with ExitStack() as stack:
        if is_stream(target):
            yield stack.enter_context(open(target, "wb"))
            return
        stack.enter_context(lock(target))
        file = stack.enter_context(replacing(target))
        compression = COMPRESSIONS.get(Path(target).suffix.lower())
        yield stack.enter_context(compression[1](file, "wb")) if compression else file


def redact_inputs(
    redactor: "Redactor",
    inputs: Inputs,
    output: BinaryIO,
    as_json: bool = False,
    vault_file: Source | None = None,
    live: bool = True,
) -> None:
    """Write the inputs redacted, in order. The vault is saved before any output that needs it can be read,
    which is only once unless the output is ``live``."""
    vault, saved = None, -1
    if vault_file:
        vault = Vault.load(vault_file) if Path(vault_file).exists() else Vault()

    def save() -> None:
        nonlocal saved
        if vault and vault_file and saved != (saved := len(vault)):
            vault.save(vault_file)

    def redact(pieces: list[Piece]) -> Iterator[bytes]:
        outcomes = iter(list(redactor._outcomes([text for p in pieces for text in p.texts], vault=vault)))
        if live:
            save()
        for piece in pieces:
            own = list(islice(outcomes, len(piece.texts)))
            if error := next((outcome.error for outcome in own if outcome.error), None):
                raise RuntimeError(f"{piece.place}: {error}; nothing from there on was written")
            results = [outcome.result for outcome in own if outcome.result]
            if piece.record and piece.record.is_header and any(result.detected_spans for result in results):
                checks.warn(
                    UserWarning(f"{piece.place} was redacted as data; with --field it stays a header")
                )
            yield (
                _as_json(piece, results, redactor.output_mode)
                if as_json
                else piece.render([r.redacted_text for r in results])
            )

    _rewrite(inputs, redact, output)
    save()


def restore_inputs(vault: Vault, inputs: Inputs, output: BinaryIO) -> None:
    _rewrite(inputs, lambda pieces: (p.render([*map(vault.restore, p.texts)]) for p in pieces), output)


def _as_json(piece: Piece, results: list[RedactionResult], mode: str) -> bytes:
    """One result for the whole record, with offsets into the record as it was written."""
    if not (record := piece.record):
        raise ValueError("--format json needs text input, which Parquet is not")
    spans = []
    for leaf, result in zip(record.leaves, results, strict=True):
        for span in result.detected_spans:
            start, end = leaf.raw_at(span.start), leaf.raw_at(span.end)
            spans.append(replace(span, start=start, end=end, text=record.raw[start:end]))
    redacted = rewritten(record.raw, record.leaves, [result.redacted_text for result in results])
    return json.dumps(summed(record.raw, spans, redacted, mode).to_dict()).encode() + b"\n"


def _rewrite(inputs: Inputs, change: Callable[[list[Piece]], Iterator[bytes]], output: BinaryIO) -> None:
    with SpooledTemporaryFile(1 << 26) as held:
        for pieces in _as_they_come(inputs):
            try:
                for piece, written in zip(pieces, change(pieces), strict=True):
                    if piece.is_settled and held.tell():
                        held.seek(0)
                        shutil.copyfileobj(held, output)
                        held.truncate(held.seek(0))
                    (output if piece.is_settled else held).write(written)
            except UnicodeEncodeError as error:  # Its own message would quote the value.
                raise ValueError(
                    f"a value can't be written in {error.encoding}; save the input as UTF-8"
                ) from None
            finally:
                output.flush()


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
        item, ready, count, size = arrived.get(), [], 0, 0
        deadline = time.monotonic() + _PATIENCE
        with suppress(Empty):
            while isinstance(item, Piece):
                ready.append(item)
                count, size = count + max(len(item.texts), 1), size + sum(map(len, item.texts))
                if count >= _MOST_TEXTS or size >= _MOST_CHARS:
                    break
                item = arrived.get(timeout=max(deadline - time.monotonic(), 0))
        yield ready
        if isinstance(item, Exception):
            raise item
        if item is None:
            return
