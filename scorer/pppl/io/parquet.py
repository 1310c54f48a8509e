"""Parquet, a batch of rows at a time. Columns that are carried from one file to another stay Arrow data."""

import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime, time
from itertools import groupby
from typing import IO, Any

import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from pppl.errors import PpplError, first_line
from pppl.io.header import column_names
from pppl.io.options import TableOptions
from pppl.io.table import Layout, OutputTable, Row, Spool, Table, Wanted, as_string, escaped, in_batches

_BATCH_ROWS = 500
_ROW_GROUP_BYTES = 16 << 20
_TYPES = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}
_UNFIT = (pa.ArrowException, OverflowError, TypeError, ValueError)
_UNNAMED_INDEX = "__index_level_0__"  # As pandas calls it in a file.


class _BatchColumns(dict[str, Sequence[Any]]):
    """A batch's columns as Python's values. Each is converted only if something reads it."""

    def __init__(self, batch: Any, places: Mapping[str, int]) -> None:
        self.batch, self.places = batch, places

    def __missing__(self, name: str) -> Sequence[Any]:
        return self.setdefault(name, _values(self.batch.column(self.places[name])))


class _Cells(Mapping[str, Any]):
    def __init__(self, columns: _BatchColumns, index: int) -> None:
        self._columns, self._index = columns, index

    def __getitem__(self, name: str) -> Any:
        return self._columns[name][self._index]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns.places)

    def __len__(self) -> int:
        return len(self._columns.places)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def read(stream: IO[bytes], name: str, options: TableOptions, wanted: Wanted) -> Table:
    def unreadable(error: Exception) -> PpplError:
        return PpplError(f"{name} is not a whole Parquet file: {first_line(error)}")

    def rows() -> Iterator[Row]:
        done = 0
        try:
            for batch in _batches(file):
                columns = _BatchColumns(batch, places)
                columns.update({label: ids[done : done + len(batch)] for label, ids in index.items()})
                yield from (Row(done + at + 1, _Cells(columns, at), (batch, at)) for at in range(len(batch)))
                done += len(batch)
        except (pa.ArrowException, OSError) as error:
            raise unreadable(error) from None

    try:
        file = _open(stream, _int96_unit(stream))
    except (pa.ArrowException, OSError) as error:
        raise unreadable(error) from None
    schema, index = file.schema_arrow, _range_index(file)
    names = column_names([*schema.names, *index], len(schema) + len(index))
    index = dict(zip(names[len(schema) :], index.values(), strict=True))
    places = {each: place for place, each in enumerate(names)}
    layout = Layout("parquet", names, dialect=schema, implied=dict.fromkeys(index, int))
    return Table(name, layout, rows(), lambda done: done / file.metadata.num_rows)


def _open(stream: IO[bytes], int96_unit: str) -> Any:
    # With a buffer, a file that is one huge row group is not read whole.
    return pq.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False, coerce_int96_timestamp_unit=int96_unit)


def _batches(file: Any, columns: list[str] | None = None) -> Iterator[Any]:
    for group in range(file.num_row_groups):
        yield from file.iter_batches(_BATCH_ROWS, [group], columns, use_threads=False)


def _int96_unit(stream: IO[bytes]) -> str:
    """Spark's timestamps reach beyond the years that 64 bits of nanoseconds hold, and Hive's are finer than Spark's."""
    coarse, fine, unit = _open(stream, "us"), _open(stream, "ns"), "us"
    names = [one.name for one, other in zip(coarse.schema_arrow, fine.schema_arrow, strict=True) if one != other]
    for micro, nano in zip(_batches(coarse, names), _batches(fine, names), strict=True) if names else ():
        try:
            unit = unit if micro.cast(nano.schema).equals(nano) else "ns"
        except pa.ArrowInvalid:
            return "us"
    return unit


def _pandas_metadata(schema: Any) -> dict[str, Any]:
    try:
        return dict(schema.pandas_metadata or {})
    except (TypeError, ValueError):
        return {}


def _range_index(file: Any) -> dict[str, range]:
    """pandas stores evenly spaced ids only in its metadata. Those that merely count the rows are left there."""
    match _pandas_metadata(file.schema_arrow).get("index_columns"):
        case [{"kind": "range", "name": name, "start": int(start), "stop": int(stop), "step": int(step)}] if step:
            ids = range(start, stop, step)
            if len(ids) == file.metadata.num_rows and (name is not None or ids != range(len(ids))):
                return {_UNNAMED_INDEX if name is None else str(name): ids}
    return {}


def _values(column: Any) -> list[Any]:
    if not pa.types.is_nested(column.type) or "map<" not in str(column.type):
        try:
            return list(column.to_pylist())
        except (OverflowError, ValueError):
            pass
    return list(map(_value, column))


def _value(scalar: Any) -> Any:
    """The slow way, for maps and for values that Python has no type for."""
    if not scalar.is_valid:
        return None
    if isinstance(scalar, pa.StructScalar):
        return {each.name: _value(scalar[place]) for place, each in enumerate(scalar.type)}
    if isinstance(scalar, pa.MapScalar):
        pairs = list(zip(*map(_values, scalar.values.flatten()), strict=True))
        is_object = pa.types.is_string(scalar.type.key_type) and len(dict(pairs)) == len(pairs)
        return dict(pairs) if is_object else pairs
    if isinstance(scalar, pa.ListScalar):
        return _values(scalar.values)
    try:
        return scalar.as_py()
    except UnicodeDecodeError:
        return scalar.as_buffer().to_pybytes()
    except (OverflowError, ValueError):  # Python's dates have neither nanoseconds nor a year 10000.
        return scalar.cast(pa.string()).as_py()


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
            if (size := size + group[-1].get_total_buffer_size()) >= _ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group))
                group, size = [], 0
        if group:
            writer.write_table(pa.Table.from_batches(group))


def _arrays(rows: Iterable[Sequence[Any]], types: Sequence[Any]) -> list[Any]:
    def array(values: Sequence[Any], kind: Any) -> Any:
        try:
            return pa.array(_with_times(values) if pa.types.is_timestamp(kind) else values, kind)
        except _UNFIT:
            return pa.array([value if value is None else escaped(as_string(value)) for value in values], kind)

    return [array(values, kind) for values, kind in zip(zip(*rows, strict=True), types, strict=True)]


def _with_arrow_columns(table: OutputTable, own: list[Any]) -> tuple[Any, Iterator[list[Any]]]:
    source = table.source.dialect
    places = [place for place in range(len(source)) if not table.left_out((table.source.columns or ())[place])]
    implied = {name: _TYPES[kind] for name, kind in table.source.implied.items() if not table.left_out(name)}
    carried = [*map(source.field, places), *pa.schema(implied)]
    fields = [*(pa.field("", kind) for kind in own), *carried]
    names = table.header(each.name for each in carried)

    def batches() -> Iterator[list[Any]]:
        for _, group in groupby(((values, row) for values, row in table.rows if row), lambda each: id(each[1].raw[0])):
            values, rows = zip(*group, strict=True)
            stored = _taken(rows[0].raw[0].select(places), [row.raw[1] for row in rows])
            added = _arrays(([row.cells[name] for name in implied] for row in rows), list(implied.values()))
            yield [*_arrays(values, own), *stored.columns, *added]

    schema = pa.schema([each.with_name(name) for each, name in zip(fields, names, strict=True)])
    return schema.with_metadata(_metadata(source, names[len(own) :], list(implied), bool(own))), batches()


def _taken(batch: Any, indices: Sequence[int]) -> Any:
    """Slices serve for every type, whereas Arrow's `take` lacks some."""
    runs = [list(run) for _, run in groupby(enumerate(indices), lambda pair: pair[1] - pair[0])]
    return pa.concat_batches([batch.slice(run[0][1], len(run)) for run in runs])


def _metadata(source: Any, carried: list[str], implied: list[str], is_report: bool) -> dict[bytes, bytes]:
    """What programs note in a schema describes the whole table, so a report keeps only pandas' types of the columns."""
    metadata, pandas = {} if is_report else dict(source.metadata or {}), _pandas_metadata(source)
    match pandas:
        case {"columns": list(described)} if is_report:
            kept = set(carried) - {*map(str, pandas.get("index_columns", ()))}
            pandas |= {"index_columns": [], "column_indexes": []}
            pandas["columns"] = [each for each in described if each.get("name") in kept]
        case {"index_columns": [{"kind": "range", "name": name, "start": start, "step": step}]} if implied and (
            name is not None or (start, step) != (0, 1)
        ):
            index = {"name": name, "field_name": implied[0], "pandas_type": "int64", "numpy_type": "int64"}
            pandas |= {"index_columns": implied[:1], "columns": [*pandas["columns"], index | {"metadata": None}]}
        case _:
            return metadata
    return metadata | {b"pandas": orjson.dumps(pandas)}


def _with_python_cells(table: OutputTable, own: list[Any]) -> tuple[Any, Iterator[list[Any]]]:
    names, rows = table.flattened()
    types, others = [*own, *[pa.string()] * (len(names) - len(own))], range(len(own), len(names))
    batches: Iterable[list[list[Any]]] = in_batches(rows, _BATCH_ROWS)
    if others and (table.source.format not in ("txt", "tsv", "csv") or table.source.implied):
        types[len(own) :] = [pa.null()] * len(others)

        def widen(some: list[list[Any]]) -> None:
            for place in others:
                types[place] = _common_type(types[place], [row[place] for row in some])

        batches = Spool(rows, widen)
        for some in batches:  # A type that a later batch widened may no longer hold an earlier one's values.
            widen(some)
        types = [kind if _is_writable(kind) else pa.string() for kind in types]
    return pa.schema(zip(map(escaped, names), types, strict=True)), (_arrays(some, types) for some in batches)


def _with_times(values: Sequence[Any]) -> list[Any]:
    return [datetime.combine(value, time()) if type(value) is date else value for value in values]


def _common_type(known: Any, values: list[Any]) -> Any:
    """Values that no one type holds exactly are written as text."""
    kinds = set(map(type, values)) - {type(None)}
    if bool in kinds and len(kinds) > 1:
        return pa.string()
    if kinds <= {date, datetime} and (datetime in kinds or pa.types.is_timestamp(known)):
        known, values = pa.null() if pa.types.is_date(known) else known, _with_times(values)
    try:
        schemas = [pa.schema({"value": kind}) for kind in (known, pa.array(values).type)]
        return pa.array(values, pa.unify_schemas(schemas, promote_options="permissive").types[0]).type
    except _UNFIT:
        return pa.string()


def _is_writable(kind: Any) -> bool:
    """Parquet has no type for an object without keys."""
    try:
        pq.write_table(pa.schema({"value": kind}).empty_table(), io.BytesIO())
    except pa.ArrowException:
        return False
    return True
