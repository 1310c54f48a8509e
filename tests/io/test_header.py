import pytest

from pppl import PpplError
from tests.io.reading import rows, texts


@pytest.mark.parametrize("first", ["-1", "", "N/A", ".5", "+3", "1e-3", "NaN", "2024-05-01", "$4"])
@pytest.mark.parametrize(("name", "separator"), [("a.tsv", "\t"), ("a.csv", ",")])
def test_a_first_row_of_data_is_never_taken_for_a_header(first, name, separator):
    assert texts(f"{first}{separator}First.\n1{separator}Second.\n", name, column=2) == ["First.", "Second."]


@pytest.mark.parametrize(
    ("content", "column", "expected"),
    [
        ("id,body\n1,hi\n", 2, ["hi"]),
        ("Title\nid,Body\n1,hi\n", "body", ["hi"]),
        ("Details,,Values\nid,body,n\n1,hi,2\n", "body", ["hi"]),
        ("Title\nid,body\n1,hi\n2,ho\n", 2, ["hi", "ho"]),
        ("Ticket,Comment,Rating\nT-1,Fine.,4\nT-2,Bad.,N/A\n", 2, ["Fine.", "Bad."]),
        ("序号,评论内容\n1,很好\n", 2, ["很好"]),
        ("name,text\nx,hi\n", 2, ["hi"]),
        ("1,good\n2,bad\n", 2, ["good", "bad"]),
        ("pos,good\nneg,bad\npos,fine\n", 2, ["good", "bad", "fine"]),
        (",First.\n2,Sentence\n", 2, ["First.", "Sentence"]),
        ("It rained.\nIt stopped.\n", None, ["It rained.", "It stopped."]),
        ("the cat sat\nthe dog\n", None, ["the cat sat", "the dog"]),
        ("今天天气很好我们去公园\n好\n", None, ["今天天气很好我们去公园", "好"]),
    ],
)
def test_clear_evidence_needs_no_flag(content, column, expected):
    assert texts(content, column=column) == expected


@pytest.mark.parametrize(
    ("content", "column"),
    [
        ("Ticket,Agent,Comment,Rating\nT-1,Ann,Fine.,good\nT-2,Bo,Slow.,4\n", 3),
        ("Review\nIt works.\nIt broke.\n", None),
        ("Customer review text\nIt works.\nIt broke.\n", 1),
        ("评论\n很好用。\n坏了。\n", None),
        ("unknown,First.\n1,Second.\n2,Third.\n", 2),
        ("text,A cat.\nimage,A dog.\nsound,A bird.\n", 2),
        ("0,1\n5,First.\n6,Second.\n", 2),
    ],
)
def test_a_doubtful_first_row_stops_and_either_flag_settles_it(content, column):
    with pytest.raises(PpplError, match=r"Line 1 .*header=True.*header=False"):
        texts(content, column=column)
    everything = texts(content, column=column, header=False)
    assert (len(everything), texts(content, column=column, header=True)) == (3, everything[1:])


@pytest.mark.parametrize("column", [None, 1])
def test_a_later_row_that_reads_like_a_name_drops_nothing(column):
    content = "First.\nSecond.\nSentence\nFourth.\n"
    with pytest.raises(PpplError, match=r"Line 3.*header=False"):
        texts(content, "a.tsv", column=column)
    assert len(texts(content, "a.tsv", column=column, header=False)) == 4
    assert texts(content, "a.tsv", column=column, header=True) == ["Second.", "Sentence", "Fourth."]
    assert texts("Title\ntext\nThird.\n", "a.tsv", column="text") == ["Third."]


@pytest.mark.parametrize(
    ("content", "column"),
    [("id,body\n1,hi\n", None), ("text,sentence\na,b\n", None), ("Hello, world\nYes, you\n", None), ("id,a\n1,b\n", 3)],
)
def test_an_open_choice_of_column_is_refused_with_the_columns(content, column):
    with pytest.raises(PpplError, match=r"columns are: 1 '\w+', 2 '\w+'.*`column`"):
        texts(content, column=column)


def test_columns_without_a_name_of_their_own_get_one():
    assert rows("a\tB b.\n", "a.tsv", column=2) == [("B b.", {"column1": "a"})]
    assert rows(",n,n,text\n1,2,3,hi\n") == [("hi", {"column1": "1", "n": "2", "n_3": "3"})]
