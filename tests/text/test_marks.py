import pytest
from hypothesis import given
from hypothesis import strategies as st

from pppl.text.marks import VARIANTS, with_usual_marks


def usual(text):
    return with_usual_marks(text, lambda variant: True)


@pytest.mark.parametrize(
    ("typed", "read"),
    [
        ("It’s “fine”, ‘he’ said…", "It's \"fine\", 'he' said..."),
        ("One goal—to win – or 10–15.", "One goal - to win - or 10-15."),
        ("Yes，I know（now）！It is １，０００。", "Yes, I know (now)! It is 1,000."),
        ("A ﬁne\xa0impor\xadtant day", "A fine important day"),
        ("今天下雨,我们不去了.", "今天下雨，我们不去了。"),
        ('他问:"你去哪里?"', '他问："你去哪里？"'),
        ("会议(周五)用的是Windows.", "会议（周五）用的是Windows。"),
        ("他生于１９８５年，涨了３．５％。", "他生于1985年，涨了3.5%。"),
    ],
)
def test_marks_take_their_usual_form(typed, read):
    assert usual(typed).text == read


@pytest.mark.parametrize(
    "text",
    [
        "价格是3.5元到1,000元之间",
        "请在12:30之前发到a.b@example.com这个邮箱",
        "详情请见https://example.com/北京?page=2这一页",
        "请打开报告.docx这个文件",
        "使用.NET开发",
        "1.打开电脑",
        "他说的是Hello, world这句话",
        "我也不知道...算了",
        "函数f(x)的值很大",
    ],
)
def test_numbers_addresses_and_english_inside_chinese_stay(text):
    assert usual(text).text == text


def test_every_probe_shows_its_variant():
    assert all(list(variant.edits(probe)) for variant in VARIANTS for probe in variant.probes)


@given(st.text("ab 1今天,.(’“—–…，\xa0ﬁ１)", max_size=20))
def test_letters_keep_their_places(text):
    edited = usual(text)
    kept = [edited.original_span((at, at + 1)) for at, letter in enumerate(edited.text) if letter in "ab今天"]
    assert kept == [(at, at + 1) for at, letter in enumerate(text) if letter in "ab今天"]
