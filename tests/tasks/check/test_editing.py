import io

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pppl.io.formats import with_text, write_rows
from tests.io.reading import opened, rows


def edited(content, name, change, **options):
    texts = opened(content, name, **options)
    changed = (with_text(texts.layout, each.row, each.path, change(each.text)) for each in texts)
    write_rows(texts.layout.format, texts.layout, changed, stream := io.BytesIO())
    return stream.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "column"),
    [
        ("a.txt", "\ufeff  @ one\r\n@", None),
        ("a.csv", 'Title\r\nteh;text;n\r\n"teh";@;"1"\r\nteh;"a ""@""\nb";\r\n', None),
        ("a.csv", 'id, text\nteh, "@, too"\n', None),
        ("a.tsv", 'id\ttext\n"teh\t"@," he said\n', None),
        ("a.jsonl", '{ "x":"teh" ,"n":1.10, "Text" : "@ \\u00e9" }\n"@"\n', None),
        ("a.jsonl", '{"a":"teh","t":[{"say":"teh"},{"say":"é @"}]}\n', "t.1.say"),
    ],
)
def test_only_the_texts_own_bytes_change(name, content, column):
    before, after = content.replace("@", "teh"), content.replace("@", "the")
    assert edited(before, name, lambda text: text.replace("teh", "the"), column=column).decode() == after


CELL = st.text('ab ,"\n\t', min_size=1, max_size=6).filter(lambda cell: cell == cell.strip())


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.json", "a.parquet", "a.xlsx"])
@given(st.lists(st.tuples(CELL, CELL), min_size=1, max_size=4), CELL)
def test_an_edited_table_reads_back_with_the_new_text(name, pairs, new):
    frame, stream = pd.DataFrame(pairs, columns=["other", "text"]), io.BytesIO()
    if "json" in name:
        frame.to_json(stream, orient="records", lines=name == "a.jsonl")
    else:
        {"a.csv": frame.to_csv, "a.parquet": frame.to_parquet, "a.xlsx": frame.to_excel}[name](stream, index=False)
    assert rows(edited(stream.getvalue(), name, lambda text: new), name) == [
        (new, {"other": other}) for other, _ in pairs
    ]
