"""Parquet, a batch of rows at a time. Columns that are carried from one file to another stay Arrow data."""

import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from pppl.errors import PpplError, first_line
from pppl.tables.header import column_names
from pppl.tables.options import TableOptions
from pppl.tables.table import Layout, OutputTable, Row, Table, Wanted, as_string, in_batches, spooled

_BATCH_ROWS = 500
_ROW_GROUP_BYTES = 16 << 20
_TYPES = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}
_UNFIT = (pa.ArrowException, OverflowError, TypeError, ValueError)


def read(stream: IO[bytes], name: str, options: TableOptions, wanted: Wanted) -> Table:
    def unreadable(error: Exception) -> PpplError:
        return PpplError(f"{name} is not a whole Parquet file: {first_line(error)}")

    def rows() -> Iterator[Row]:
        number = 0
        try:
            for group in range(file.num_row_groups):
                for batch in file.iter_batches(_BATCH_ROWS, [group], use_threads=False):
                    for index, values in enumerate(zip(*map(_values, batch.columns), strict=True)):
                        number += 1
                        yield Row(number, dict(zip(columns, values, strict=True)), (batch, index))
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise unreadable(error) from None

    try:
        # With a buffer, a file that is one huge row group is not read whole.
        file = pq.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
    except (pa.ArrowException, OSError) as error:
        raise unreadable(error) from None
    schema = file.schema_arrow
    columns = column_names(schema.names, len(schema))
    return Table(name, Layout("parquet", columns, dialect=schema), rows(), lambda done: done / file.metadata.num_rows)


def _values(column: Any) -> list[Any]:
    try:
        return list(column.to_pylist(maps_as_pydicts="lossy") if _has_text_keys(column.type) else column.to_pylist())
    except (OverflowError, ValueError):  # Python's dates have neither nanoseconds nor a year 10000.
        return list(column.cast(pa.string()).to_pylist())


def _has_text_keys(kind: Any) -> bool:
    return bool(pa.types.is_map(kind) and pa.types.is_string(kind.key_type))


def with_cell(stored: tuple[Any, int], column: int, value: Any) -> tuple[Any, int]:
    """A row's Arrow data, with another value in one column."""
    row = stored[0].slice(stored[1], 1)
    field = row.schema.field(column)
    return row.set_column(column, field, pa.array([value], field.type)), 0


def _declared_type(kind: Any) -> Any:
    if isinstance(kind, list):
        return pa.list_(pa.struct({name: _declared_type(part) for name, part in kind[0].items()}))
    return _TYPES[kind]


def write(table: OutputTable, stream: IO[bytes]) -> None:
    own = [_declared_type(kind) for kind in table.own.values()]
    convert = _with_arrow_columns if table.source.format == "parquet" else _with_python_cells
    schema, batches = convert(replace(table, appended=False), own)
    schema = pa.schema(table.arranged(list(schema)), schema.metadata)
    with pq.ParquetWriter(stream, schema, compression="zstd") as writer:
        group, size = [], 0
        for arrays in batches:
            group.append(pa.record_batch(table.arranged(arrays), schema))
            if (size := size + group[-1].nbytes) >= _ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group))
                group, size = [], 0
        if group:
            writer.write_table(pa.Table.from_batches(group))


def _arrays(rows: Iterable[Sequence[Any]], types: Sequence[Any]) -> list[Any]:
    def array(values: Sequence[Any], kind: Any) -> Any:
        try:
            return pa.array(values, kind)
        except _UNFIT:
            return pa.array([value if value is None else as_string(value) for value in values], kind)

    return [array(values, kind) for values, kind in zip(zip(*rows, strict=True), types, strict=True)]


def _with_arrow_columns(table: OutputTable, own: list[Any]) -> tuple[Any, Iterator[list[Any]]]:
    source = table.source.dialect
    carried = {index: name for index, name in enumerate(table.source.columns or ()) if not table.left_out(name)}
    fields = [*(pa.field("", kind) for kind in own), *map(source.field, carried)]
    named = [each.with_name(name) for each, name in zip(fields, table.header(carried.values()), strict=True)]

    def batches() -> Iterator[list[Any]]:
        stored = ((values, *row.raw) for values, row in table.rows if row)
        for _, group in groupby(stored, lambda each: id(each[1])):
            values, (batch, *_), indices = zip(*group, strict=True)
            yield [*_arrays(values, own), *batch.select(list(carried)).take(list(indices)).columns]

    # What pandas and datasets note in a schema describes the whole table, so only the same columns keep it.
    return pa.schema(named, None if own else source.metadata), batches()


def _with_python_cells(table: OutputTable, own: list[Any]) -> tuple[Any, Iterator[list[Any]]]:
    names, rows = table.flattened()
    types = [*own, *[pa.string()] * (len(names) - len(own))]
    if len(names) > len(own) and table.source.format not in ("txt", "tsv", "csv"):
        types[len(own) :] = [pa.null()] * (len(names) - len(own))

        def widen(some: list[list[Any]]) -> None:
            for index in range(len(own), len(names)):
                types[index] = _common_type(types[index], [row[index] for row in some])

        rows = spooled(rows, widen)
        types = [kind if _is_writable(kind) else pa.string() for kind in types]
    return pa.schema(zip(names, types, strict=True)), (_arrays(some, types) for some in in_batches(rows, _BATCH_ROWS))


def _common_type(known: Any, values: list[Any]) -> Any:
    """Values that no one type holds are written as text."""
    try:
        schemas = [pa.schema({"value": kind}) for kind in (known, pa.array(values).type)]
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except _UNFIT:
        return pa.string()


def _is_writable(kind: Any) -> bool:
    """Parquet has no type for an object without keys."""
    try:
        pq.write_table(pa.schema({"value": kind}).empty_table(), io.BytesIO())
    except pa.ArrowException:
        return False
    return True
