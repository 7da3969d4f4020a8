"""Classes for ``Dataset.map_batches``. Ray builds one in each actor, so a model loads once there."""

from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from lettucedetect import checks
from lettucedetect.files.answers import Item
from lettucedetect.files.columns import Roles, has_content
from lettucedetect.jobs.ray.cluster import claim_resources
from lettucedetect.jobs.scorer import LocalScorer, results_for
from lettucedetect.models.inference import HallucinationDetector
from lettucedetect.redaction.redactor import Redactor
from lettucedetect.schema import Json

_PLACE = {"start": pa.int64(), "end": pa.int64()}
_WORDS = dict.fromkeys(("text", "category", "subcategory", "reasoning"), pa.string())
_DETECTED = {
    "spans": pa.list_(pa.struct(_PLACE | {"confidence": pa.float64()} | _WORDS)),
    "score": pa.float64(),
    "hallucinated": pa.bool_(),
    "error": pa.string(),
}
_REDACTED = {
    "redacted_text": pa.string(),
    "detected_spans": pa.list_(pa.struct(_PLACE | {"label": pa.string(), "placeholder": pa.string()})),
    "error": pa.string(),
}


class RayDetector:
    """Adds ``spans``, ``score``, ``hallucinated`` and ``error``. With an error, the other three are null.

    Args:
        columns: Column names by role (prompt, context, question, answer), in place of the usual ones.
        prefix: Put before the names of the new columns.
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
        table = _table(batch, self._prefix, _DETECTED)
        chosen = self._roles.choose(
            table.column_names, ("source",), lambda name: any(map(has_content, table[name].to_pylist()))
        )
        values = pa.table({role: table[name] for role, name in chosen.items()}).to_pylist()
        items = [Item(row, value) for row, value in enumerate(values)]
        return _extend(table, self._prefix, _DETECTED, results_for(items, self._scorer.score(items)))


class RayRedactor:
    """Replaces a column with ``redacted_text``, ``detected_spans`` and ``error``, none of which quotes it.

    Args:
        column: The column of texts.
        prefix: Put before the names of the new columns.
        **kwargs: The arguments of `Redactor`.
    """

    def __init__(self, *, column: str = "text", prefix: str = "", **kwargs: Any) -> None:
        self._column, self._prefix = column, prefix
        self._redactor = Redactor(**claim_resources() | kwargs)

    def __call__(self, batch: object) -> pa.Table:
        table = _table(batch, self._prefix, _REDACTED)
        checks.one_of("column", self._column, table.column_names)
        found: list[Json] = [{}] * len(table)
        texts = {}
        for row, text in enumerate(table[self._column].to_pylist()):
            try:
                texts[row] = checks.text("the text", text)
            except TypeError as error:
                found[row] = {"error": str(error)}
        for row, outcome in zip(texts, self._redactor._outcomes(texts.values()), strict=True):
            found[row] = outcome.result.to_dict() if outcome.result else {"error": outcome.error}
        return _extend(table.drop_columns(self._column), self._prefix, _REDACTED, found)


def _table(batch: Any, prefix: str, added: Mapping[str, pa.DataType]) -> pa.Table:
    """Any of Ray's batch formats as Arrow, which alone can say the type of an empty list."""
    if isinstance(batch, Mapping):
        batch = pa.table({name: list(v) if getattr(v, "ndim", 1) > 1 else v for name, v in batch.items()})
    elif not isinstance(batch, pa.Table):
        batch = pa.Table.from_pandas(batch, preserve_index=False).replace_schema_metadata()
    if taken := [prefix + name for name in added if prefix + name in batch.column_names]:
        raise ValueError(f"the data set already has a column {taken[0]!r}; give the new ones a prefix=")
    return batch


def _extend(
    table: pa.Table, prefix: str, added: Mapping[str, pa.DataType], rows: Sequence[Mapping[str, object]]
) -> pa.Table:
    new = {prefix + name: pa.array([row.get(name) for row in rows], kind) for name, kind in added.items()}
    return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | new)
