import csv
import tracemalloc

import pytest

from pppl import PpplError
from pppl.io.lines import MAX_ROW_CHARACTERS
from pppl.io.options import InputOptions
from pppl.io.source import Source
from pppl.io.table import Wanted
from tests.io.reading import opened, rows, texts

CLEAN = "id,text,note\n007,今天很好。,NA\n1e5,null,\n"
EXPECTED = [("今天很好。", {"id": "007", "note": "NA"}), ("null", {"id": "1e5", "note": ""})]
JSON_LINES = '{"id":"007","Text":"今天很好。","note":"NA"}\n\n{"id":"1e5","text":"null","note":""}'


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
        ("a.csv", CLEAN.replace("\n", ",\n").replace("note,", "note")),
        ("a.csv", CLEAN.replace("null,\n", "null")),
        ("a.tsv", CLEAN.replace(",", "\t").encode("utf-16")),
        ("a.tsv", CLEAN.replace(",", "\t").encode("utf-32")),
        ("a.tsv", ("\ufeff" + CLEAN.replace(",", "\t")).encode("utf-16-be")),
        ("a.tsv", '"id"\t"text"\t"note"\n"007"\t"今天很好。"\t"NA"\n"1e5"\t"null"\t""\n'),
        ("a.jsonl", JSON_LINES),
        ("a.json", JSON_LINES),
        ("a.json", "\ufeff [" + JSON_LINES.replace("\n\n", ",") + "]"),
        ("-", JSON_LINES),
        ("-", CLEAN),
        ("-", CLEAN.replace(",", "\t")),
        ("Unicode Text.txt", CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16")),
        ("Unicode Text.txt", ("Title,,\n" + CLEAN).replace(",", "\t").encode("utf-16")),
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(name, content):
    assert rows(content, name) == EXPECTED


@pytest.mark.parametrize("name", ["a.txt", "a.tsv"])
def test_a_line_is_a_record_whatever_it_holds(name):
    found = [(each.row.line, each.text) for each in opened('"open quote\n\na\u2028b\x0cc\nlast', name)]
    assert found == [(1, '"open quote'), (3, "a\u2028b\x0cc"), (4, "last")]


@pytest.mark.parametrize(
    "content",
    ["{curly} prose\nmore\n", "\tIndented.\n\tAgain.\n", "One\ttab.\nNone.\nNone.\n", "A word, text, more\nb\n"],
)
def test_prose_that_hints_at_a_table_is_still_prose(content):
    assert texts(content, "a.txt") == content.splitlines()


def test_a_text_file_of_columns_is_not_scored_as_whole_lines():
    with pytest.raises(PpplError, match=r"`column`.*input_format='txt'"):
        texts("1\tFirst.\n2\tSecond.\n", "a.txt")
    assert texts("1\tFirst.\n2\tSecond.\n", "a.txt", column=2) == ["First.", "Second."]
    assert texts("1\tFirst.\n2\tSecond.\n", "a.txt", input_format="txt") == ["1\tFirst.", "2\tSecond."]
    with pytest.raises(PpplError, match="header=True"):
        texts("Sentence\nFirst.\n", "a.txt")
    with pytest.raises(PpplError, match="input_format='csv'"):
        texts(CLEAN, "a.tsv")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ('1\t"He said ""hi""."\n', ['He said "hi".']),
        ('1\t"Two\nlines."\n2\tOne.\n', ["Two\nlines.", "One."]),
        ('1\t"A\ttab."\n', ["A\ttab."]),
        ('1\t"Yes, I do."\r\n2\tNo.\r\n', ["Yes, I do.", "No."]),
        ('1\t"Yes, I do."\n2\tNo.\n', ['"Yes, I do."', "No."]),
        ('1\t"Hi," he said.\n2\t"Bye."\n', ['"Hi," he said.', '"Bye."']),
        ('1\t"I am going\n2\thome."\n', ['"I am going', 'home."']),
        ('1\t"Never closed\n2\tFine.\n', ['"Never closed', "Fine."]),
        ("1\tPlain.\n" * 3000 + '2\t"A ""late"" one."\n', ["Plain."] * 3000 + ['A "late" one.']),
    ],
    ids=range(9),
)
def test_tsv_is_read_with_or_without_quoting_as_it_was_written(body, expected):
    assert texts("id\ttext\n" + body, "a.tsv") == expected


@pytest.mark.parametrize(
    ("content", "quoted", "as_text"),
    [
        ('text\n"I am going\nhome."\n', ["I am going\nhome."], ['"I am going', 'home."']),
        ('text\n"A ""b""."\n"Hi," he said.\n', ['A "b".', None], ['"A ""b""."', '"Hi," he said.']),
    ],
)
def test_doubtful_quoting_stops_and_either_flag_settles_it(content, quoted, as_text):
    with pytest.raises(PpplError, match=r"line 2 .*quoting=True.*quoting=False"):
        texts(content, "a.tsv")
    assert (texts(content, "a.tsv", quoting=True), texts(content, "a.tsv", quoting=False)) == (quoted, as_text)


def test_bad_rows_fail_alone_and_name_their_line():
    content = b'id,text\n1,"never closed\n2,fine\n3,a,b\n4\n5,dama\xffged\n6,"two\nlines"\n'
    assert texts(content) == [None, "fine", None, None, None, "two\nlines"]
    assert [each.error.line for each in opened(content, "a.csv") if each.error] == [2, 4, 5, 6]


@pytest.mark.parametrize("others", ["", "2,Fine.,ok\n"])
def test_a_stray_comma_is_named_even_when_the_last_cell_is_empty(others):
    first, *_ = opened(f"id,text,note\n1,Hello, world,\n{others}", "a.csv")
    assert (first.text, first.error.line, "4 cells" in str(first.error)) == ("1,Hello, world,", 2, True)


def test_a_stray_comma_is_named_in_a_table_with_no_header():
    assert texts("1,First.\n2,Hello, world\n3,Third.\n", column=2) == ["First.", None, "Third."]


@pytest.mark.parametrize(("name", "quote"), [("a.txt", ""), ("a.csv", ""), ("a.csv", '"')])
def test_an_oversized_row_fails_without_being_held_in_memory(tmp_path, name, quote):
    (tmp_path / name).write_text(f"First.\n{quote}{'x' * 20 * MAX_ROW_CHARACTERS}{quote}\nlast\n")
    tracemalloc.start()
    with Source(tmp_path / name).open(InputOptions(), Wanted()) as table:
        first, second, last = table.rows
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (first.error, "limit" in str(second.error), last.error) == (None, True, None)
    assert peak < 6 * MAX_ROW_CHARACTERS


def test_a_long_quoted_cell_is_read_and_the_csv_modules_limit_stays():
    limit = csv.field_size_limit()
    assert texts(f'id,text\n1,"{"x" * 200_000}\ny"\n') == [f"{'x' * 200_000}\ny"]
    assert csv.field_size_limit() == limit


def test_spaces_in_a_csv_cell_stay_unless_the_header_has_them_too():
    assert rows("id,text\n  7,  a dog\n") == [("  a dog", {"id": "  7"})]
    assert texts('id, text\n7, "a dog, too"\n') == texts('id,text\n7, "a dog, too"\n') == ["a dog, too"]


def test_broken_quotations_are_not_read_again_and_again(monkeypatch):
    fed, reader = [], csv.reader
    monkeypatch.setattr(csv, "reader", lambda lines, **how: reader((fed.append(1) or line for line in lines), **how))
    assert texts("id,text\n" + '1","b\n' * 2000 + "2,fine\n") == [None] * 2000 + ["fine"]
    assert len(fed) < 20_000
