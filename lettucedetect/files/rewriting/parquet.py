"""The texts of a Parquet file, and the same file with those texts edited."""

import io
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from numbers import Number
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from lettucedetect import checks
from lettucedetect.files.json_scan import Trail
from lettucedetect.files.leaves import Edit, Leaf, put_back, take_apart
from lettucedetect.files.rewriting.fields import Fields
from lettucedetect.wording import option

_ROWS_AT_ONCE = 4096

Edits = Sequence[Sequence[Edit]]  # For each leaf, its edits.
# It takes a string and its trail, and returns the string as it is to be written.
Change = Callable[[str, Trail], str]


class ParquetRewriter:
    """Gives the leaves of the schema and of each batch, and then writes them edited, in the same order.

    Each part is walked twice by the same code: once to collect its leaves, and once to put the edits back.
    """

    def __init__(self, stream: BinaryIO, fields: Fields) -> None:
        self._file = pq.ParquetFile(stream, buffer_size=1 << 20)
        self._schema = self._file.schema_arrow
        self._fields = fields
        self._written = io.BytesIO()
        self._writer: Any = None
        for column in self._schema:
            self._check_type(column.type, (column.name,))

    def batches(self) -> Iterator[pa.RecordBatch]:
        return iter(self._file.iter_batches(_ROWS_AT_ONCE))

    def schema_leaves(self) -> list[Leaf]:
        """The names of the columns and of their fields, and the metadata, are texts too."""
        leaves: list[Leaf] = []
        self._changed_schema(self._collector(leaves, are_names=True))
        return leaves

    def batch_leaves(self, batch: pa.RecordBatch) -> list[list[Leaf]]:
        """The leaves of each column."""
        leaves: list[list[Leaf]] = [[] for _ in self._schema]
        for column, array, column_leaves in zip(self._schema, batch.columns, leaves, strict=True):
            if self._fields.reach((column.name,)):
                _changed_column(column, array, self._collector(column_leaves))
        return leaves

    def write_schema(self, edits: Edits) -> bytes:
        self._writer = pq.ParquetWriter(self._written, self._changed_schema(self._editor(edits)))
        return self._fresh_bytes()

    def write_batch(self, batch: pa.RecordBatch, leaf_counts: Sequence[int], edits: Edits) -> bytes:
        """Write a batch whose columns have that many leaves each."""
        schema = self._writer.schema
        remaining = iter(edits)
        arrays = batch.columns
        try:
            for at, column in enumerate(self._schema):
                column_edits = list(islice(remaining, leaf_counts[at]))
                if any(column_edits) or schema[at].type != column.type or self._may_hide_values(column):
                    values = _changed_column(column, arrays[at], self._editor(column_edits))
                    arrays[at] = pa.array(values[: len(batch)], schema[at].type)
            self._writer.write_batch(pa.RecordBatch.from_arrays(arrays, schema=schema))
        except pa.ArrowException:  # Its own message may quote a value.
            cause = "a column's type can hold neither a placeholder nor null; cast it to text"
            raise ValueError(
                f"{cause}, or name other columns with {option('fields=...', '--field')}"
            ) from None
        return self._fresh_bytes()

    def finish(self) -> bytes:
        self._writer.close()
        return self._fresh_bytes()

    def _may_hide_values(self, column: pa.Field) -> bool:
        """Unless it is made anew, a dictionary is written with values that no row of the batch has."""
        has_dictionary = "dictionary<" in str(column.type) and not _has_ordered_categories(column.type)
        return has_dictionary and self._fields.reach((column.name,))

    def _fresh_bytes(self) -> bytes:
        fresh = self._written.getvalue()
        self._written.seek(0)
        self._written.truncate()
        return fresh

    def _collector(self, leaves: list[Leaf], are_names: bool = False) -> Change:
        def collect(string: str, trail: Trail) -> str:
            for leaf in self._fields.selected(take_apart(string, trail)):
                leaves.append(leaf._replace(kind="key") if are_names else leaf)
            return string

        return collect

    def _editor(self, edits: Edits) -> Change:
        remaining = iter(edits)

        def edit(string: str, trail: Trail) -> str:
            leaves = self._fields.selected(take_apart(string, trail))
            return put_back(string, leaves, islice(remaining, len(leaves)))

        return edit

    def _check_type(self, kind: pa.DataType, trail: Trail) -> None:
        is_reached = self._fields.reach(trail)
        if pa.types.is_struct(kind):
            for field in kind:
                self._check_type(field.type, (*trail, field.name))
        elif pa.types.is_map(kind):
            self._check_type(kind.key_type, trail)
            self._check_type(kind.item_type, trail)
        elif inner := getattr(kind, "storage_type", None) or getattr(kind, "value_type", None):
            self._check_type(inner, trail)
        elif is_reached and "binary" in str(kind) and not pa.types.is_fixed_size_binary(kind):
            advice = option("fields=...", "--field")
            raise ValueError(
                f"the column {trail[0]!r} holds binary data, not text; name others with {advice}"
            )

    def _changed_schema(self, change: Change) -> pa.Schema:
        columns = _renamed_fields(list(self._schema), (), change)
        return pa.schema(columns, _clean_metadata(self._schema.metadata, (), change))


def _changed_column(column: pa.Field, array: pa.Array, change: Change) -> list[Any]:
    """Each row's value after the change. Ordered categories follow, as a new dictionary loses their order."""
    values = array.to_pylist()
    if _has_ordered_categories(column.type):
        values += array.dictionary.to_pylist()
    return [_changed(value, column.type, (column.name,), change) for value in values]


def _has_ordered_categories(kind: pa.DataType) -> bool:
    return bool(pa.types.is_dictionary(kind) and kind.ordered)


def _changed(value: Any, kind: pa.DataType, trail: Trail, change: Change) -> Any:
    """A value of that type after the change. A struct becomes a tuple, as its fields may be renamed."""
    kind = getattr(kind, "storage_type", kind)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        return change(value, trail)
    if pa.types.is_struct(kind):
        return tuple(_changed(value[field.name], field.type, (*trail, field.name), change) for field in kind)
    if pa.types.is_map(kind):
        return [
            (
                _changed(key, kind.key_type, trail, change),
                _changed(item, kind.item_type, (*trail, str(key)), change),
            )
            for key, item in value
        ]
    if isinstance(value, list):
        return [_changed(item, kind.value_type, trail, change) for item in value]

    # In brackets it is JSON, so that it is known to be a number.
    text = f"[{_as_text(value)}]" if isinstance(value, Number) else _as_text(value)
    if change(text, trail) == text:
        return value
    cause = "a column that is not text can't hold a placeholder"
    checks.warn(UserWarning(f"{cause}, so values of type {kind} became null, and can't be restored"))
    return None


def _as_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():  # pandas stores integers so, if any is missing.
        return str(int(value))
    return value.decode(errors="ignore") if isinstance(value, bytes) else str(value)


def _renamed_fields(fields: Sequence[pa.Field], trail: Trail, change: Change) -> list[pa.Field]:
    """Names that would become equal get a number."""
    taken = {field.name for field in fields}
    renamed = []
    for field in fields:
        name = plain_name = change(field.name, trail)
        number = 1
        while name != field.name and name in taken:
            number += 1
            name = f"{plain_name} {number}"
        taken.add(name)
        renamed.append(_with_renamed_insides(field, (*trail, field.name), change).with_name(name))
    return renamed


def _with_renamed_insides(field: pa.Field, trail: Trail, change: Change) -> pa.Field:
    kind = field.type
    if pa.types.is_struct(kind):
        kind = pa.struct(_renamed_fields(list(kind), trail, change))
    elif pa.types.is_map(kind):
        key, item = (_with_renamed_insides(part, trail, change) for part in (kind.key_field, kind.item_field))
        kind = pa.map_(key, item, kind.keys_sorted)
    elif pa.types.is_large_list(kind):
        kind = pa.large_list(_with_renamed_insides(kind.value_field, trail, change))
    elif pa.types.is_list(kind) or pa.types.is_fixed_size_list(kind):
        kind = pa.list_(
            _with_renamed_insides(kind.value_field, trail, change), getattr(kind, "list_size", -1)
        )
    return pa.field(field.name, kind, field.nullable, _clean_metadata(field.metadata, trail, change))


def _clean_metadata(
    metadata: dict[bytes, bytes] | None, trail: Trail, change: Change
) -> dict[bytes, bytes] | None:
    """An entry in which anything is found is left out: the program that wrote it could not read it edited."""
    kept = {}
    for key, value in (metadata or {}).items():
        texts = [_as_text(key), _as_text(value)]
        if [change(text, trail) for text in texts] == texts:
            kept[key] = value
    return kept or None
