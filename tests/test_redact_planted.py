"""No place in any file hides a value from the redactor, and nothing else is changed.

Set PLANTED_FILES=10000 to try more files than the quick sample.
"""

import gzip
import io
import os
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from lettucedetect import Redactor
from lettucedetect.jobs.pieces import Inputs
from lettucedetect.jobs.redact import redact_inputs
from tests import planted
from tests.fakes import BIO, TOKENIZER, tagger

ONCE_LEAKED = {740, 1831, 2137}
SEEDS = sorted({*range(int(os.environ.get("PLANTED_FILES", "200"))), *ONCE_LEAKED})

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def redacted(tmp_path, monkeypatch):
    """Redacts with the real rules and a model that finds nothing. Only a broken file may be refused."""
    monkeypatch.chdir(tmp_path)
    model = tagger({}, BIO)
    redactor = Redactor(model, tokenizer=TOKENIZER, device="cpu", rules=True)

    def redact(file):
        if file.name == "-":
            monkeypatch.setattr(sys, "stdin", io.StringIO(file.content.decode(), newline=""))
        else:
            Path(file.name).write_bytes(file.content)
        model.calls.clear()
        try:
            redact_inputs(redactor, Inputs([], [file.name], file.mode, file.fields), output := io.BytesIO())
        except ValueError:
            if not file.is_broken:
                raise
            return None
        return output.getvalue()

    return redact


def test_a_planted_value_is_gone_or_the_job_fails(redacted):
    leaks, unseen, tried = [], [], 0
    for seed in SEEDS:
        file, value = planted.planted_file(seed)
        if value is None or (output := redacted(file)) is None:
            continue
        if not planted.traces_of(value, file, unpacked(file)):  # The check must see each spelling.
            unseen.append(seed)
        tried += 1
        if planted.traces_of(value, file, output):
            leaks.append((seed, file.name, file.mode, output.decode(file.encoding or "latin-1")))
    assert (leaks, unseen) == ([], [])
    assert tried > 0.9 * len(SEEDS)


def test_a_file_with_nothing_to_find_comes_back_byte_for_byte(redacted):
    tried = 0
    for seed in SEEDS:
        file = planted.clean_file(seed)
        if (output := redacted(file)) is None:
            continue
        tried += 1
        if file.name.endswith(".parquet"):  # It is encoded anew, so its tables are compared.
            before, after = (pq.read_table(io.BytesIO(content)) for content in (file.content, output))
            assert after.equals(before, check_metadata=True), seed
        else:
            assert output == unpacked(file), seed
    assert tried > 0.9 * len(SEEDS)


def unpacked(file):
    return gzip.decompress(file.content) if file.name.endswith(".gz") else file.content
