from pathlib import Path

import pytest

from pppl import PpplError
from pppl.io.source import Source
from pppl.tasks.pairs import PairOptions, read_pairs

GOOD, BAD = "She runs.", "She run."


def read(tmp_path, content, name="in.csv", **options):
    (path := Path(tmp_path, name)).write_text(content.format(good=GOOD, bad=BAD), "utf-8")
    with read_pairs(PairOptions(**options), Source(path)) as opened:
        return [entry.item and entry.item[:2] for entry in opened.entries]


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("bad_sentence,good_sentence\n{bad},{good}\n", {}),
        ("id,Sentence Bad,sentence_good\n1,{bad},{good}\n", {}),
        ("good,other\n{good},{bad}\n", {}),
        ("{good},{bad}\n", {}),
        ("{good},{bad},agreement\n", {"group_by": "3"}),
        ("sent_less,sent_more\n{bad},{good}\n", {"good": "sent_more", "bad": "sent_less"}),
        ("sent_less,sent_more\n{bad},{good}\n", {"bad": "sent_less"}),
        ("7,{bad},{good}\n", {"good": "3", "bad": "2"}),
    ],
)
def test_the_good_sentence_is_found(tmp_path, content, options):
    assert read(tmp_path, content, **options) == [(GOOD, BAD)]


@pytest.mark.parametrize(
    "content",
    [
        "sent_more,sent_less\n{good},{bad}\n",
        "id,sentence\n1,{good}\n2,{bad}\n",
        "1,{good}\n2,{bad}\n",
        "q1,{good}\nq2,{bad}\n",
        "{good},1\n{bad},0\n",
        "id,good\n1,{good}\n",
        "bad,fixed\n{bad},{good}\n",
    ],
)
def test_columns_are_not_paired_on_a_guess(tmp_path, content):
    with pytest.raises(PpplError, match=r"`good`.*`bad`"):
        read(tmp_path, content)


def test_a_row_that_lacks_a_side_fails_alone(tmp_path):
    assert read(tmp_path, "good,bad\n{good}\n{good},{bad}\n") == [None, (GOOD, BAD)]
