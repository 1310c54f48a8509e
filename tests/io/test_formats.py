"""Tables written by other programs are read as they wrote them, and ours open in those programs."""

import csv
import io
import json
import sys
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pppl import PpplError
from pppl.io.formats import read_table, writer_of
from pppl.io.options import InputOptions
from pppl.io.table import OutputTable, Wanted
from tests.io.reading import rows, texts

CELLS = st.text('ab今 ,;"\n\t=1', max_size=8).filter(lambda cell: cell.strip() and cell[0] not in " =")
PAIRS = st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=8)


def by_csv(delimiter, quoting=csv.QUOTE_MINIMAL):
    def write(table):
        csv.writer(text := io.StringIO(), delimiter=delimiter, quoting=quoting).writerows(table)
        return text.getvalue()

    return write


def by_pandas(method, **how):
    def write(table):
        getattr(pd.DataFrame(table[1:], columns=table[0]), method)(stream := io.BytesIO(), **how)
        return stream.getvalue()

    return write


def by_openpyxl(*tables):
    book = openpyxl.Workbook()
    for number, table in enumerate(tables):
        sheet = book.create_sheet(f"Part {number}") if number else book.active
        for row in table:
            sheet.append(row)
    book.save(stream := io.BytesIO())
    return stream.getvalue()


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.csv", by_csv(",")),
        ("a.csv", by_csv(";")),
        ("a.tsv", by_csv("\t")),
        ("a.tsv", by_csv("\t", csv.QUOTE_ALL)),
        ("a.csv", by_pandas("to_csv", index=False)),
        ("a.tsv", by_pandas("to_csv", index=False, sep="\t")),
        ("a.txt", by_pandas("to_csv", index=False, sep="\t", encoding="utf-16")),
        ("a.jsonl", by_pandas("to_json", orient="records", lines=True)),
        ("a.json", by_pandas("to_json", orient="records")),
        ("a.parquet", by_pandas("to_parquet")),
        ("a.xlsx", by_openpyxl),
    ],
)
@given(PAIRS)
def test_what_other_programs_write_is_read_back(name, write, pairs):
    assert rows(write([("other", "text"), *pairs]), name) == [(text, {"other": other}) for other, text in pairs]


def converted(content, name, format, own=None):
    table = read_table(
        io.BytesIO(content.encode() if isinstance(content, str) else content), Path(name), InputOptions(), Wanted()
    )
    values = [1] * len(own or ())
    writer_of(format)(
        OutputTable(own or {}, ((values, row) for row in table.rows), table.layout), stream := io.BytesIO()
    )
    stream.seek(0)
    return stream


@pytest.mark.parametrize(
    ("format", "read"),
    [
        ("csv", lambda stream: pd.read_csv(stream, dtype=str)),
        ("tsv", lambda stream: pd.read_csv(stream, dtype=str, sep="\t")),
        ("jsonl", lambda stream: pd.read_json(stream, lines=True, dtype=False)),
        ("json", lambda stream: pd.read_json(stream, dtype=False)),
        ("parquet", pd.read_parquet),
        ("xlsx", lambda stream: pd.read_excel(stream, dtype=str, engine="openpyxl")),
    ],
)
@given(PAIRS)
def test_what_we_write_opens_in_pandas(format, read, pairs):
    frame = read(converted(by_csv(",")([("other", "text"), *pairs]), "a.csv", format))
    assert list(zip(frame["other"], frame["text"], strict=True)) == pairs


TYPED = pa.table(
    {
        "text": pa.array(["a", "b", None], pa.large_string()),
        "small": pa.array([1, None, 3], pa.int8()),
        "when": pa.array([1, 2, 3], pa.timestamp("ns", "UTC")),
        "far": pa.array([2**55, 0, None], pa.timestamp("us")),
        "price": pa.array([Decimal("1.10"), None, Decimal(2)], pa.decimal128(5, 2)),
        "kind": pa.array(["x", "y", "x"]).dictionary_encode(),
        "blob": [b"\xff", b"", None],
        "tags": pa.array([[("k", 1)], [], None], pa.map_(pa.string(), pa.int16())),
        "nested": [{"en": ["a"]}, None, {"en": []}],
    }
)


def as_parquet(table, **how):
    pq.write_table(table, stream := io.BytesIO(), **how)
    return stream.getvalue()


def test_parquet_keeps_its_columns_types_and_values():
    content = as_parquet(TYPED, row_group_size=2)
    back = pq.read_table(converted(content, "a.parquet", "parquet", {"small": int}))
    original = pq.read_table(io.BytesIO(content)).rename_columns({"small": "input_small"})
    assert back.drop_columns(["small", "kind"]).equals(original.drop_columns("kind"))
    assert (back["kind"].type, back["kind"].to_pylist()) == (original["kind"].type, ["x", "y", "x"])


@pytest.mark.parametrize("format", ["jsonl", "csv", "xlsx"])
def test_every_parquet_type_has_a_form_in_other_formats(format):
    first, *_ = rows(converted(as_parquet(TYPED), "a.parquet", format).read(), f"a.{format}")
    assert (first[1]["price"], first[1]["blob"], first[1]["when"][:10]) == ("1.10", "/w==", "1970-01-01")


def test_parquet_takes_its_types_from_all_rows_of_json():
    lines = [{"text": "a", "n": 1, "mixed": 1, "empty": {}}] * 1200 + [
        {"text": "b", "n": 1.5, "mixed": "x", "late": True}
    ]
    back = pq.read_table(converted("\n".join(map(json.dumps, lines)), "a.jsonl", "parquet")).to_pylist()
    assert back[0] == {"text": "a", "n": 1.0, "mixed": "1", "empty": "{}", "late": None}
    assert back[-1] == {"text": "b", "n": 1.5, "mixed": "x", "empty": None, "late": True}


def test_a_workbook_keeps_its_values_and_its_texts_stay_texts():
    table = [["Title"], [], ["id", "text", "day"], [7, "a", date(2024, 5, 1)], ["007", 42, datetime(2024, 5, 1, 9)]]
    assert rows(by_openpyxl(table), "a.xlsx") == [
        ("a", {"id": 7, "day": date(2024, 5, 1)}),
        ("42", {"id": "007", "day": datetime(2024, 5, 1, 9)}),
    ]
    sheet = openpyxl.load_workbook(converted('{"text":"=1+1","id":12345678901234567}', "a.jsonl", "xlsx")).active
    assert [(cell.value, cell.data_type) for cell in sheet[2]] == [("=1+1", "s"), ("12345678901234567", "s")]


def test_a_table_away_from_the_corner_has_excels_own_numbers():
    content = by_openpyxl([[], [], [None, None, "id", "body"], [None, None, 1, "Hi."]])
    table = read_table(io.BytesIO(content), Path("a.xlsx"), InputOptions(), Wanted(["4"]))
    assert [(row.line, row.cells["body"]) for row in table.rows] == [(4, "Hi.")]
    assert texts(content, "a.xlsx", column=4) == ["Hi."]


def test_one_of_several_sheets_is_not_picked_on_a_guess():
    content = by_openpyxl([["text"], ["a"]], [["text"], ["b"]])
    with pytest.raises(PpplError, match=r"2 'Part 1'.*`sheet`"):
        texts(content, "a.xlsx")
    assert texts(content, "a.xlsx", sheet="part 1") == texts(content, "a.xlsx", sheet="2") == ["b"]
    assert texts(by_openpyxl([], [["Read me first."]], [["text"], ["b"]]), "a.xlsx") == ["b"]


def test_a_cell_too_long_for_excel_is_not_cut():
    with pytest.raises(PpplError, match="32,767 characters"):
        converted("x" * 40_000, "a.txt", "xlsx")


@pytest.mark.parametrize(
    ("format", "library", "extra"), [("parquet", "pyarrow", "parquet"), ("xlsx", "xlsxwriter", "excel")]
)
def test_a_missing_extra_is_named(monkeypatch, format, library, extra):
    monkeypatch.setitem(sys.modules, library, None)
    monkeypatch.delitem(sys.modules, f"pppl.io.{extra}", raising=False)
    with pytest.raises(PpplError, match=rf"pip install 'pppl\[{extra}\]'"):
        writer_of(format)
