import csv
import gzip
import io
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pppl import PpplError
from pppl.batch.rows import InputOptions, open_table, read_table
from pppl.planners.passages import MAX_CHARACTERS

CLEAN = "id,text,note\n007,今天很好。,NA\n1e5,null,\n"
EXPECTED = [("今天很好。", {"id": "007", "note": "NA"}), ("null", {"id": "1e5", "note": ""})]


def read(content, name="in.csv", **options):
    data = content.encode() if isinstance(content, str) else content
    return list(read_table(io.BytesIO(data), Path(name), InputOptions(**options)).rows)


def texts(rows):
    return [None if row.error else row.text for row in rows]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", CLEAN),
        ("A.CSV", CLEAN.replace("text", " Sentence ")),
        ("a.csv", CLEAN.replace(",", ";")),
        ("a.csv", "sep=;\n" + CLEAN.replace(",", ";")),
        ("a.csv", CLEAN.replace("\n", "\r\n").encode("utf-8-sig")),
        ("a.csv", CLEAN.replace("\n", "\r")),
        ("a.csv", "Export of May,,\n,,\n" + CLEAN.replace("NA\n", "NA\n,,\n\n")),
        ("a.csv", CLEAN.replace("\n", ",,\n")),
        ("a.csv", CLEAN.replace("null,\n", "null")),
        ("a.tsv", CLEAN.replace(",", "\t").encode("utf-16")),
        ("a.tsv", ("\ufeff" + CLEAN.replace(",", "\t")).encode("utf-16-be")),
        ("a.tsv", '"id"\t"text"\t"note"\n"007"\t"今天很好。"\t"NA"\n"1e5"\t"null"\t""\n'),
        ("a.jsonl", '{"id":"007","Text":"今天很好。","note":"NA"}\n\n{"id":"1e5","text":"null","note":""}'),
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(name, content):
    assert [(row.text, row.fields) for row in read(content, name)] == EXPECTED


def test_gzip_is_read_and_a_cut_one_is_refused(tmp_path):
    path, packed = tmp_path / "a.csv.gz", gzip.compress(CLEAN.encode())
    path.write_bytes(packed)
    with open_table(path) as table:
        assert [(row.text, row.fields) for row in table.rows] == EXPECTED
    path.write_bytes(packed[:-12])
    with pytest.raises(PpplError, match="gzip"), open_table(path) as table:
        list(table.rows)


@pytest.mark.parametrize("name", ["a.txt", "a.tsv"])
def test_a_line_is_a_record_whatever_it_holds(name):
    rows = read('"open quote\n\na\u2028b\x0cc\nlast', name)
    assert [(row.line, row.text) for row in rows] == [(1, '"open quote'), (3, "a\u2028b\x0cc"), (4, "last")]


@given(
    st.lists(st.tuples(*[st.text('ab今 ,;"\n\t', max_size=8).map("x{}".format)] * 2), max_size=8),
    st.sampled_from(",;"),
)
def test_csv_reads_back_what_the_csv_module_wrote(pairs, delimiter):
    written = io.StringIO()
    csv.writer(written, delimiter=delimiter).writerows([("other", "text"), *pairs])
    assert [(row.fields["other"], row.text) for row in read(written.getvalue())] == pairs


@given(
    st.binary(max_size=60) | st.text('a,;"\t\n{}[]:text', max_size=40),
    st.sampled_from(["txt", "tsv", "csv", "jsonl"]),
)
def test_any_bytes_give_rows_or_a_message(content, kind):
    try:
        lines = [row.line for row in read(content, f"a.{kind}")]
    except PpplError as error:
        assert f"a.{kind}" in str(error)
    else:
        assert lines == sorted(set(lines))


@pytest.mark.parametrize("content", ["id,body\n1,hi\n", "text,sentence\na,b\n", "Hello, world\nYes, you\n"])
def test_an_open_choice_of_column_is_refused_with_the_columns(content):
    with pytest.raises(PpplError, match=r"columns are: 1 '\w+', 2 '\w+'.*--column"):
        read(content)


def test_a_column_is_picked_by_name_or_number():
    assert texts(read("Title\nid,Body\n1,hi\n", column="body")) == ["hi"]
    assert texts(read("id,body\n1,hi\n", column="2")) == ["hi"]
    assert texts(read("Title\nid,body\n1,hi\n2,ho\n", column="2")) == ["hi", "ho"]
    assert texts(read("name,body\nx,hi\n", column="2", header=True)) == ["hi"]
    assert [(row.text, row.fields) for row in read("a\tb\n", "a.tsv", column="2")] == [("b", {"column1": "a"})]
    with pytest.raises(PpplError, match="columns are"):
        read("id,body\n1,hi\n", column="3")


def test_csv_named_tsv_is_not_scored_as_whole_lines():
    with pytest.raises(PpplError, match="--input-format csv"):
        read(CLEAN, "a.tsv")


def test_a_doubtful_header_in_one_column_is_not_guessed():
    with pytest.raises(PpplError, match="Line 2"):
        read("first\ntext\nthird\n", "a.tsv")
    assert texts(read("first\ntext\nthird\n", "a.tsv", header=False)) == ["first", "text", "third"]
    assert texts(read("first\ntext\nthird\n", "a.tsv", column="text")) == ["third"]


def test_bad_rows_fail_alone_and_name_their_line():
    rows = read(b'id,text\n1,"never closed\n2,fine\n3,a,b\n4\n5,dama\xffged\n6,"two\nlines"\n')
    assert texts(rows) == [None, "fine", None, None, None, "two\nlines"]
    assert all(row.error.startswith(f"Line {row.line} ") for row in rows if row.error)


def test_bad_json_lines_fail_alone():
    lines = ['{"text":"a"}', "{oops", '{"text":3}', "[1]", '{"text":"\\ud800"}', "[" * 100_000, '"bare"']
    assert texts(read("\n".join(lines), "a.jsonl")) == ["a", None, None, None, None, None, "bare"]


def test_a_long_identifier_keeps_its_digits():
    assert read('{"text":"a","id":123456789012345678901234}', "a.jsonl")[0].fields == {"id": "123456789012345678901234"}


def test_a_legacy_encoding_is_refused_until_named():
    legacy = CLEAN.replace("null", "我们去公园").encode("gb18030")
    with pytest.raises(PpplError, match=r"--encoding.*gb18030"):
        read(legacy)
    assert texts(read(legacy, encoding="gb18030")) == ["今天很好。", "我们去公园"]


@pytest.mark.parametrize("name", ["a.txt", "a.csv"])
def test_an_oversized_row_fails_without_being_held_in_memory(tmp_path, name):
    (tmp_path / name).write_text("first\n" + "x" * (20 * MAX_CHARACTERS) + "\nlast\n")
    tracemalloc.start()
    with open_table(tmp_path / name) as table:
        rows = list(table.rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert texts(rows) == ["first", None, "last"]
    assert "limit" in rows[1].error
    assert peak < 6 * MAX_CHARACTERS


def test_spaces_in_a_csv_cell_stay_unless_the_header_has_them_too():
    assert [(row.text, row.fields) for row in read("id,text\n  7,  a dog\n")] == [("  a dog", {"id": "  7"})]
    assert texts(read('id, text\n7, "a dog, too"\n')) == texts(read('id,text\n7, "a dog, too"\n')) == ["a dog, too"]


def test_broken_quotations_are_not_read_again_and_again(monkeypatch):
    fed, reader = [], csv.reader
    monkeypatch.setattr(csv, "reader", lambda lines, **how: reader((fed.append(1) or line for line in lines), **how))
    rows = read("id,text\n" + '1","b\n' * 2000 + "2,fine\n")
    assert texts(rows) == [None] * 2000 + ["fine"] and len(fed) < 10 * len(rows)


@pytest.mark.parametrize("encoding", ["hz-gb-2312", "x-user-defined"])
def test_an_encoding_that_only_browsers_know_is_refused(encoding):
    with pytest.raises(PpplError, match="no encoding named"):
        read(CLEAN, encoding=encoding)
