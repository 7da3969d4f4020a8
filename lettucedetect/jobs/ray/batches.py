"""Classes for ``Dataset.map_batches``. Ray builds one in each actor, so a model loads once there."""

from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from lettucedetect import checks
from lettucedetect.files.answers import Item
from lettucedetect.files.columns import Roles, has_content
from lettucedetect.files.conversations import with_conversation
from lettucedetect.jobs.ray.cluster import claim_resources
from lettucedetect.jobs.scorer import LocalScorer, results_for
from lettucedetect.models.inference import HallucinationDetector
from lettucedetect.redaction.redactor import Redactor

_PLACE = {"start": pa.int64(), "end": pa.int64()}
_WORDS = dict.fromkeys(("text", "category", "subcategory", "reasoning", "rule"), pa.string())
_SCORE = {"score": pa.float64()}
_DETECTED = {
    "spans": pa.list_(pa.struct(_PLACE | {"confidence": pa.float64()} | _WORDS)),
    "score": pa.float64(),
    "hallucinated": pa.bool_(),
    "error": pa.string(),
}
_REDACTED = {
    "redacted_text": pa.string(),
    "detected_spans": pa.list_(
        pa.struct(_PLACE | {"label": pa.string(), "placeholder": pa.string()} | _SCORE)
    ),
    "error": pa.string(),
}


class RayDetector:
    """Adds ``spans``, ``score``, ``hallucinated`` and ``error``. With an error, the other three are null.

    It finds its columns as `score_file` does, and reads all of a long input. For an empty answer,
    ``hallucinated`` is null. The new columns have the same Arrow types in every block, and with
    ``batch_format="pyarrow"`` so do yours. An actor uses a thread for each of its CPUs, and CUDA if Ray gave
    it a GPU.

    Args:
        columns: Column names by role (prompt, context, question, answer), in place of the usual ones.
        prefix: Put before the names of the new columns. A name that is already taken is an error.
        min_confidence: Drop less confident spans.
        **kwargs: The arguments of `HallucinationDetector`.
    """

    def __init__(
        self,
        *,
        columns: Mapping[str, str] | None = None,
        prefix: str = "",
        min_confidence: float = 0.0,
        **kwargs: Any,
    ) -> None:
        self._roles, self._prefix = Roles(columns, "the data set"), prefix
        device = claim_resources()
        placed = device if kwargs.get("method", "transformer") == "transformer" else {}
        self._scorer = LocalScorer(HallucinationDetector(**placed | kwargs), min_confidence)

    def __call__(self, batch: object) -> pa.Table:
        """Return the batch with the results' columns added.

        Args:
            batch: An Arrow table, a pandas frame or a dict of arrays.
        """
        table = _table(batch, self._prefix, _DETECTED)
        items = self._items(table)
        return _extend(table, self._prefix, _DETECTED, results_for(items, self._scorer.score(items)))

    def _items(self, table: pa.Table) -> list[Item]:
        """Read the rows as those of a file are read. Columns that play no role stay in Arrow."""
        used = [name for name in table.column_names if self._roles.reads(name)]
        records = [with_conversation(record, self._roles) for record in table.select(used).to_pylist()]
        readable = [record for record in records if isinstance(record, dict)]
        if records and not readable:
            return [Item(row, {}, str(record)) for row, record in enumerate(records)]
        names = list(dict.fromkeys([*table.column_names, *(name for record in readable for name in record)]))
        if not records and "messages" in names:
            return []

        def is_filled(name: str) -> bool:
            return any(has_content(record.get(name)) for record in readable)

        columns = self._roles.choose(names, ("source",), is_filled)
        return [
            Item(row, {role: record.get(name) for role, name in columns.items()})
            if isinstance(record, dict)
            else Item(row, {}, str(record))
            for row, record in enumerate(records)
        ]


class RayRedactor:
    """Replaces a column with ``redacted_text``, ``detected_spans`` and ``error``, none of which quotes it.

    Each span has ``start``, ``end``, ``label``, ``placeholder`` and ``score``.

    Args:
        column: The column of texts.
        prefix: Put before the names of the new columns.
        **kwargs: The arguments of `Redactor`.
    """

    def __init__(self, *, column: str = "text", prefix: str = "", **kwargs: Any) -> None:
        self._column, self._prefix = column, prefix
        self._redactor = Redactor(**claim_resources() | kwargs)

    def __call__(self, batch: object) -> pa.Table:
        """Return the batch with the results' columns in place of the texts.

        Args:
            batch: An Arrow table, a pandas frame or a dict of arrays.
        """
        table = _table(batch, self._prefix, _REDACTED)
        checks.one_of("column", self._column, table.column_names)
        results: list[dict[str, Any]] = [{}] * len(table)
        texts = {}
        for row, text in enumerate(table[self._column].to_pylist()):
            try:
                texts[row] = checks.text("the text", text)
            except TypeError as error:
                results[row] = {"error": str(error)}
        for row, outcome in zip(texts, self._redactor.outcomes(texts.values()), strict=True):
            results[row] = outcome.result.to_dict() if outcome.result else {"error": outcome.error}
        return _extend(table.drop_columns(self._column), self._prefix, _REDACTED, results)


def _table(batch: Any, prefix: str, added: Mapping[str, pa.DataType]) -> pa.Table:
    """Convert any of Ray's batch formats to Arrow, which alone can say the type of an empty list."""
    if isinstance(batch, Mapping):
        batch = pa.table({name: _column(values) for name, values in batch.items()})
    elif not isinstance(batch, pa.Table):
        batch = pa.Table.from_pandas(batch, preserve_index=False).replace_schema_metadata()
    if taken := [prefix + name for name in added if prefix + name in batch.column_names]:
        raise ValueError(f"the data set already has a column {taken[0]!r}; give the new ones a prefix=")
    return batch


def _column(values: Any) -> Any:
    """Arrow takes an array of two or more dimensions only as a list of its rows."""
    return list(values) if getattr(values, "ndim", 1) > 1 else values


def _extend(
    table: pa.Table, prefix: str, added: Mapping[str, pa.DataType], rows: Sequence[Mapping[str, object]]
) -> pa.Table:
    new = {prefix + name: pa.array([row.get(name) for row in rows], kind) for name, kind in added.items()}
    return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | new)
