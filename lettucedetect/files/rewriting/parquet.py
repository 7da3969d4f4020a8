"""The texts in a Parquet file's batches, and the same batches with other texts."""

from collections.abc import Callable, Iterator, Sequence

import pyarrow as pa

from lettucedetect.files.rewriting import leaves
from lettucedetect.files.rewriting.leaves import Fields, Trail


def text_columns(schema: pa.Schema, fields: Fields) -> list[int]:
    """The columns that hold selected text. A field that names only other types is an error."""
    found = []
    for at, column in enumerate(schema):
        kinds = [kind for trail, kind in _ends(column.type, (column.name,)) if fields.reach(trail)]
        if any(map(_is_binary, kinds)) or (fields and kinds and not any(map(_is_text, kinds))):
            raise ValueError(
                f"the column {column.name!r} is of type {column.type}, not text; name others with --field"
            )
        found += [at] * any(map(_is_text, kinds))
    return found


def texts_of(batch: pa.RecordBatch, columns: Sequence[int], fields: Fields) -> list[str]:
    texts: list[str] = []

    def collect(text: str) -> str:
        texts.append(text)
        return text

    for at in columns:
        _mapped(batch[at].to_pylist(), (batch.schema.names[at],), fields, collect)
    return texts


def with_texts(
    batch: pa.RecordBatch, columns: Sequence[int], fields: Fields, texts: Sequence[str]
) -> pa.RecordBatch:
    new, arrays = iter(texts), batch.columns
    for at in columns:
        values = _mapped(batch[at].to_pylist(), (batch.schema.names[at],), fields, lambda _: next(new))
        arrays[at] = pa.array(values, batch[at].type)
    return pa.RecordBatch.from_arrays(arrays, schema=batch.schema)


def _mapped(value: object, trail: Trail, fields: Fields, change: Callable[[str], str]) -> object:
    if isinstance(value, dict):
        return {key: _mapped(inner, (*trail, key), fields, change) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_mapped(inner, trail, fields, change) for inner in value)
    if not isinstance(value, str):
        return value
    found = list(leaves.opened(leaves.plain(value), fields, trail))
    return leaves.rewritten(value, found, [change(leaf.text) for leaf in found])


def _ends(kind: pa.DataType, trail: Trail) -> Iterator[tuple[Trail, pa.DataType]]:
    if pa.types.is_struct(kind):
        for field in kind:
            yield from _ends(field.type, (*trail, field.name))
    elif pa.types.is_map(kind):
        yield from (*_ends(kind.key_type, trail), *_ends(kind.item_type, trail))
    elif inner := getattr(kind, "storage_type", None) or getattr(kind, "value_type", None):
        yield from _ends(inner, trail)
    else:
        yield trail, kind


def _is_text(kind: pa.DataType) -> bool:
    return "string" in str(kind)


def _is_binary(kind: pa.DataType) -> bool:
    return "binary" in str(kind) and not pa.types.is_fixed_size_binary(kind)
