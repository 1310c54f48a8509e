import pytest
from hypothesis import given
from hypothesis import strategies as st

from pppl.tasks.words.user_words import DividedText


def parts(divided):
    return [divided.text[start:end] for start, end in divided.parts]


@pytest.mark.parametrize(
    ("cells", "text"),
    [
        ("While|Anna|dressed,|the baby|slept.", "While Anna dressed, the baby slept."),
        ("Anna|dressed|,|and|did|n't|go|(|yet|)|.", "Anna dressed, and didn't go (yet)."),
        ('He|said|"|no|"|twice|,|"|no|.|"', 'He said "no" twice, "no."'),
        ("pre-|and|post-war|-|it|cost|$|5", "pre- and post-war - it cost $5"),
        ("said,|'What|boar?'|ducks'|backs", "said, 'What boar?' ducks' backs"),
        (" the ||\u200b|end", "the end"),
        ("他|说|“|5|%|”|太|少|了|。", "他说“5%”太少了。"),
        ("我们|去|Apple|Store|看看", "我们去Apple Store看看"),
    ],
)
def test_cells_are_joined_as_a_writer_would(cells, text):
    assert DividedText.of_cells(cells.split("|")).text == text


@pytest.mark.parametrize(
    ("text", "segmented", "words"),
    [
        ("While Anna dressed,\xa0the well-fed\nbaby", False, ["While", "Anna", "dressed,", "the", "well-fed", "baby"]),
        ("我们去图书馆。 OK!", False, ["我们", "去", "图书馆", "。", "OK!"]),
        ("我 们去 图书馆。", True, ["我", "们去", "图书馆。"]),
    ],
)
def test_spaces_divide_a_text(text, segmented, words):
    assert parts(DividedText.into_words(text, segmented)) == words


@given(st.lists(st.text('ab ,"(今。', max_size=4)))
def test_each_cell_can_be_found_again(cells):
    divided = DividedText.of_cells(cells)
    spaced = divided.singly_spaced(everywhere=True)
    assert parts(divided) == [cell.strip() for cell in cells]
    assert parts(spaced) == [" ".join(cell.split()) for cell in cells]
    assert spaced.text.split() == " ".join(cells).split()
