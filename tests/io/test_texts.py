import pytest

from pppl import PpplError
from tests.io.reading import opened, rows, texts

PARALLEL = '{"id":1,"translation":{"en":"Hello.","zh":"你好。"}}\n{"id":2,"translation":{"zh":"再见。"}}\n'


def test_a_nested_field_is_picked_by_its_path():
    assert texts(PARALLEL, "a.jsonl", column="translation.en") == ["Hello.", None]
    assert texts('{"turns":[{"say":"Hi."}]}', "a.jsonl", column="turns.0.say") == ["Hi."]
    assert texts('{"a.b":"Flat.","a":{"b":"Nested."}}', "a.jsonl", column="a.b") == ["Flat."]


@pytest.mark.parametrize("column", [None, "translation.fr"])
def test_a_refusal_lists_the_nested_fields(column):
    with pytest.raises(PpplError, match=r"translation\.en, translation\.zh"):
        texts(PARALLEL, "a.jsonl", column=column)


def test_every_column_that_is_asked_for_gives_a_text():
    found = opened("id,zh,en\n1,你好。,Hello.\n", "a.csv", column=["zh", "EN"])
    assert [(each.column, each.text, found.other_cells(each.row)) for each in found] == [
        ("zh", "你好。", {"id": "1"}),
        ("en", "Hello.", {"id": "1"}),
    ]


def test_each_row_has_its_own_context():
    found = opened("before,text\nIt rained.,We left.\n,Hello.\n", "a.csv", context_column="before")
    assert [(each.context, each.text) for each in found] == [("It rained.", "We left."), ("", "Hello.")]
    with pytest.raises(PpplError, match=r"holds the context.*`context_column`"):
        opened("a,text\nb,c\n", "a.csv", context_column="source")


def test_bad_json_lines_fail_alone():
    lines = ['{"text":"a"}', "{oops", '{"text":3}', "[1]", '{"text":"\\ud800"}', "[" * 100_000, '"bare"']
    assert texts("\n".join(lines), "a.jsonl") == ["a", None, None, None, "\ud800", None, "bare"]


@pytest.mark.parametrize(("name", "pattern"), [("a.jsonl", "{}"), ("a.json", "[{}]")])
def test_a_long_identifier_keeps_its_digits(name, pattern):
    content = pattern.format('{"text":"a","id":123456789012345678901234,"x":0.1}')
    assert rows(content, name) == [("a", {"id": 123456789012345678901234, "x": 0.1})]
