"""What pppl did not compute comes out as it went in."""

import datetime as dt
import gzip
import json
import subprocess
import sys
import tempfile

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pppl
from pppl.io import json as json_format
from pppl.io.options import TableOptions
from pppl.io.source import Source
from pppl.io.table import Wanted
from tests.io.reading import opened, rows, texts

TEXTS = ["the cat sat", "mat the on sat", "cat sat on", "on the the"]
CELL_TEXT = st.text(st.characters(codec="utf-8", exclude_categories=["Cc"]) | st.sampled_from('\t\n",;'), max_size=6)
TIMES = st.datetimes(dt.datetime(1901, 1, 1)).map(lambda time: time.replace(microsecond=0))
LEAVES = {
    pa.string(): CELL_TEXT,
    pa.string_view(): CELL_TEXT,
    pa.large_binary(): st.binary(max_size=4),
    pa.int8(): st.integers(-128, 127),
    pa.uint64(): st.integers(0, 2**64 - 1),
    pa.float32(): st.floats(width=32, allow_nan=False),
    pa.bool_(): st.booleans(),
    pa.decimal128(20, 2): st.decimals(-1000, 1000, places=2),
    pa.date32(): st.dates(),
    pa.timestamp("us", "UTC"): TIMES,
    pa.timestamp("ns"): st.integers(-(2**62), 2**62),
    pa.duration("ns"): st.integers(-(2**62), 2**62),
}


def nested(inner):
    def wrap(pair, shape):
        kind, values = pair[0], st.none() | pair[1]
        keyed = st.dictionaries(st.integers(0, 9), values, max_size=2).map(lambda each: list(each.items()))
        return [
            (pa.list_(kind), st.lists(values, max_size=2)),
            (pa.struct({"a": kind}), st.fixed_dictionaries({"a": values})),
            (pa.map_(pa.int32(), kind), keyed),
        ][shape]

    return st.builds(wrap, inner, st.integers(0, 2))


@st.composite
def arrow_tables(draw):
    columns = {"text": pa.array(TEXTS)}
    for name in draw(st.lists(st.sampled_from(["a", " b ", "ppl", "列"]), unique=True)):
        kind, values = draw(st.recursive(st.sampled_from(list(LEAVES.items())), nested, max_leaves=2))
        columns[name] = pa.array(draw(st.lists(st.none() | values, min_size=4, max_size=4)), kind)
    return pa.table(columns, metadata={"mine": "kept"})


def frames(*cells):
    columns = st.sampled_from(cells).flatmap(lambda cell: st.lists(cell, min_size=4, max_size=4))
    return st.dictionaries(st.sampled_from(["a", "b", "列"]), columns).map(lambda each: {"text": TEXTS, **each})


@pytest.fixture(scope="module")
def keep_all(ngram, tmp_path_factory):
    def run(name, write):
        source = tmp_path_factory.mktemp("table") / name
        output = source.with_stem("out")
        write(source)
        assert pppl.filter_file(ngram, source, output, best=100) == {"kept": 4}
        return source, output

    return run


@given(arrow_tables())
def test_parquet_comes_back_equal_and_has_a_form_in_other_formats(keep_all, ngram, table):
    source, output = keep_all("in.parquet", lambda path: pq.write_table(table, path, row_group_size=3))
    assert pq.read_table(output).equals(pq.read_table(source), check_metadata=True)
    for format in "csv", "jsonl":
        assert not pppl.score_file(ngram, source, output.with_suffix(f".{format}")).failed


@given(
    frames(CELL_TEXT, st.integers(-99, 99), st.floats(), TIMES),
    st.sampled_from([pd.RangeIndex(4), pd.RangeIndex(101, 105, name="id"), pd.RangeIndex(9, 1, -2), [*"wxyz"]]),
)
@settings(max_examples=30)
def test_a_frame_comes_back_equal_from_parquet(keep_all, columns, index):
    source, output = keep_all("in.parquet", pd.DataFrame(columns, index).to_parquet)
    pd.testing.assert_frame_equal(pd.read_parquet(output), pd.read_parquet(source))
    assert pq.read_table(output).schema == pq.read_table(source).schema


@pytest.mark.parametrize(("name", "separator"), [("in.csv", ","), ("in.tsv", "\t")])
@given(frames(CELL_TEXT, st.integers(), st.floats(), TIMES))
def test_delimited_text_comes_back_byte_for_byte(keep_all, name, separator, columns):
    source, output = keep_all(name, lambda path: pd.DataFrame(columns).to_csv(path, sep=separator, index=False))
    assert output.read_bytes() == source.read_bytes()


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(10**30), 10**30) | st.floats() | st.text(st.characters(), max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(CELL_TEXT, inner, max_size=2),
    max_leaves=3,
)


@given(frames(JSON_VALUES), st.sampled_from([None, 2]))
def test_json_comes_back_byte_for_byte_and_has_a_form_in_other_formats(keep_all, ngram, columns, indent):
    objects = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    contents = {"in.json": json.dumps(objects, indent=indent), "in.jsonl": "\n".join(map(json.dumps, objects))}
    for name, content in contents.items():
        source, output = keep_all(name, lambda path, content=content: path.write_text(content + "\n"))
        assert output.read_bytes() == source.read_bytes()
    for format in "csv", "json", "parquet":
        assert not pppl.score_file(ngram, source, output.with_suffix(f".{format}")).failed


@given(frames(CELL_TEXT.map("a{}".format), st.integers(-(10**9), 10**9), st.floats(-1e6, 1e6), TIMES, st.booleans()))
@settings(max_examples=20)
def test_a_workbook_comes_back_equal(keep_all, columns):
    source, output = keep_all("in.xlsx", lambda path: pd.DataFrame(columns).to_excel(path, index=False))
    pd.testing.assert_frame_equal(pd.read_excel(output), pd.read_excel(source))


@pytest.mark.parametrize(
    ("unit", "values"), [("us", [dt.datetime(9999, 12, 31), dt.datetime(1, 1, 1)] * 2), ("ns", [1, 2, 3, 10**18 + 1])]
)
def test_int96_timestamps_keep_their_range_and_their_precision(keep_all, unit, values):
    table = pa.table({"text": TEXTS, "until": pa.array(values, pa.timestamp(unit))})
    _, output = keep_all("in.parquet", lambda path: pq.write_table(table, path, use_deprecated_int96_timestamps=True))
    assert pq.read_table(output) == table


def test_parquet_keeps_its_odd_names_and_text_may_be_plain_bytes(keep_all):
    table = pa.table([pa.array(TEXTS, pa.binary()), *[[1, 2, 3, 4]] * 3], ["text", "a", " b ", "a"])
    _, output = keep_all("in.parquet", lambda path: pq.write_table(table, path))
    assert pq.ParquetFile(output).read() == table


def test_ids_that_pandas_keeps_in_its_metadata_follow_their_rows(ngram, tmp_path):
    frame = pd.DataFrame({"id": [101, 102, 103, 104], "review": TEXTS}).set_index("id")
    frame.to_parquet(source := tmp_path / "in.parquet")
    pppl.filter_file(ngram, source, tmp_path / "kept.parquet", best=50)
    kept = pd.read_parquet(tmp_path / "kept.parquet")
    pd.testing.assert_frame_equal(kept, frame[frame["review"].isin(kept["review"])])
    assert len(kept) == 2
    for name, read in ("x.csv", pd.read_csv), ("x.parquet", pd.read_parquet):
        pppl.score_file(ngram, source, tmp_path / name)
        assert read(tmp_path / name)["id"].tolist() == [101, 102, 103, 104]


@pytest.mark.parametrize("format", ["parquet", "csv"])
def test_a_hive_folders_columns_stay_in_one_output_and_in_the_folders_of_many(ngram, tmp_path, format):
    frame = pd.DataFrame({"text": TEXTS, "lang": ["a/b", "a/b", "en", "en"], "year": [2020, 2020, 2020, 2021]})
    pa.dataset.write_dataset(
        pa.Table.from_pandas(frame),
        tmp_path / "in",
        format=format,
        partitioning=["lang", "year"],
        partitioning_flavor="hive",
    )
    read = getattr(pd, f"read_{format}")
    pppl.filter_file(ngram, tmp_path / "in", tmp_path / f"one.{format}", best=100)
    pppl.score_file(ngram, tmp_path / "in", tmp_path / f"scores.{format}")
    pppl.filter_file(ngram, tmp_path / "in", f"{tmp_path}/many/", best=100)
    for name in "one", "scores":
        assert read(tmp_path / f"{name}.{format}")[list(frame)].values.tolist() == frame.values.tolist()
    assert list(read(tmp_path / f"many/lang=en/year=2021/part-0.{format}")) == ["text"]


@pytest.mark.parametrize("values", [[2**63 + 1, 0.5], [2**60 + 1] * 500 + [0.5], [True, 0.5], [10**22, 1]])
def test_numbers_that_no_parquet_type_holds_keep_their_digits(ngram, tmp_path, values):
    (tmp_path / "in.jsonl").write_text("".join(json.dumps({"text": "a", "n": each}) + "\n" for each in values))
    pppl.score_file(ngram, tmp_path / "in.jsonl", tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet")["n"].to_pylist() == list(map(json.dumps, values))


@pytest.mark.parametrize(("name", "pattern"), [("in.json", "[{}]"), ("in.jsonl", "{}")])
def test_a_report_keeps_a_huge_integer_and_half_of_an_emoji(ngram, tmp_path, name, pattern):
    fields = {"id": 12345678901234567890123, "cut": "ok \ud83d"}
    (tmp_path / name).write_text(pattern.format(json.dumps({"text": "the cat", **fields, "x": float("nan")})))
    pppl.score_file(ngram, tmp_path / name, tmp_path / "out.jsonl")
    assert json.loads((tmp_path / "out.jsonl").read_text())["fields"] == fields | {"x": None}


@given(st.lists(JSON_VALUES, max_size=5), st.integers(1, 9))
def test_an_array_reads_alike_wherever_the_buffer_ends(values, size):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_format, "_FIRST_READ", size)
        items = [each for value in values for each in ({"text": "a", "v": value}, 1.5e30)]
        found = [each.row.raw.strip() for each in opened(json.dumps(items), "in.json", column="text")]
    assert found == list(map(json.dumps, items))


def test_an_oversized_item_is_refused_without_being_read_to_its_end():
    with pytest.raises(pppl.PpplError, match="at item 2: An item is damaged, or over the limit"):
        texts('["a", "' + "b" * 30_000_000, "in.json")


def workbook(path, *listed, **formats):
    book = openpyxl.Workbook()
    for row in listed:
        book.active.append(row)
    for cell, pattern in formats.items():
        book.active[cell].number_format = pattern
    book.save(path)
    return path


def test_excels_times_and_number_formats_are_kept(ngram, tmp_path):
    times = [dt.date(2024, 1, 1), dt.datetime(2024, 1, 2, 15, 30)]
    source = workbook(tmp_path / "in.xlsx", ["text", "at", "share"], *(["a", time, 0.15] for time in times), C3="0%")
    pppl.score_file(ngram, source, tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet")["at"].to_pylist() == [dt.datetime(2024, 1, 1), times[1]]
    pppl.score_file(ngram, source, tmp_path / "out.xlsx")
    shares = [row[-1] for row in openpyxl.load_workbook(tmp_path / "out.xlsx").active.iter_rows(min_row=2)]
    assert [(cell.value, cell.number_format) for cell in shares] == [(0.15, "General"), (0.15, "0%")]


def test_a_word_that_the_sheet_shows_in_another_way_is_named(command, ngram_folder, tmp_path):
    source = workbook(tmp_path / "in.xlsx", ["item", "word"], [1, "in"], [1, 1990], [1, 0.15], B4="0%")
    status, _, err = command("words", source, "--group-by", "item", "-m", ngram_folder)
    assert (status, "Line 4: The cell under 'word' holds 0.15" in err) == (2, True)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on memory")
def test_a_stray_cell_far_down_a_sheet_takes_no_memory(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["A2"], book.active["XFD1048576"] = "text", "a", "stray"
    book.save(tmp_path / "in.xlsx")
    code = (
        "import resource; from tests.io.reading import texts; import pppl.io.excel\n"
        "resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))\n"
        f"print(texts(open({str(tmp_path / 'in.xlsx')!r}, 'rb').read(), 'in.xlsx'))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "['a', None]\n"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("in.tsv", "text\tzh\nThe shop opens\rat nine.\t商店九点开门。\n"),
        ("in.csv", 'text,zh\r\nThe shop opens\rat nine.,"商店九点开门。"\r\n'),
        ("in.tsv", 'text\tzh\r"The shop opens\rat nine."\t商店九点开门。\r'),
    ],
)
def test_a_lone_cr_ends_a_row_only_in_a_file_whose_rows_end_so(name, content):
    assert rows(content, name) == [("The shop opens\rat nine.", {"zh": "商店九点开门。"})]


def test_json_lines_that_are_called_json_are_not_unpacked_to_tell(ngram, tmp_path, monkeypatch):
    (tmp_path / "c4.json.gz").write_bytes(gzip.compress(b'{"text": "the cat"}\n'))
    monkeypatch.setattr(tempfile, "TemporaryFile", None)
    with Source(tmp_path / "c4.json.gz").open(TableOptions(), Wanted()) as table:
        assert table.layout.format == "jsonl"


def test_a_huge_column_number_is_only_a_name_that_is_not_there():
    with pytest.raises(pppl.PpplError, match="Cannot tell which column"):
        texts("a,b\n1,2\n", column="1" * 5000)
