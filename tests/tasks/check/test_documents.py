import io
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pppl.errors import PpplError
from pppl.io.source import Source
from pppl.jobs.job import Entry
from pppl.tasks.check import Checked, Finding, Suggestion
from pppl.tasks.check.documents import format_of, read_sections
from pppl.tasks.check.documents.document import Role
from pppl.tasks.check.fixing import Fixing, ProseOptions
from pppl.text.edits import Edit


@pytest.fixture
def saved(tmp_path):
    def save(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return Source(tmp_path / name)

    return save


def document_of(source, encoding="utf-8"):
    ((document, _, _),) = read_sections(source, format_of(source.path), encoding)
    return document


def prose(source):
    return [part.strip() for part in document_of(source).prose.text.split("\n\n") if part.strip()]


def reviewed(text, edits):
    findings = [Finding(start, end, text[start:end], [Suggestion(new, 1)], 1, "spelling") for start, end, new in edits]
    return Entry(None, 1, None, None), Checked(text, findings)


def rewritten(source, results, encoding="utf-8"):
    Fixing(source, ProseOptions(encoding=encoding)).write(results, stream := io.BytesIO())
    return stream.getvalue()


def changes_for(source, old, new, offset=0, length=None, encoding="utf-8"):
    """Replaces the first `old` in the prose, or `length` of its characters from `offset`, if that does no harm."""
    document = document_of(source, encoding)
    start = document.prose.text.index(old) + offset
    edit = document.place(Edit(start, start + (len(old) if length is None else length), new))
    return [reviewed(document.text, document.harmless([edit] if edit else []))]


def mended(source, *edit, encoding="utf-8"):
    return rewritten(source, changes_for(source, *edit, encoding=encoding), encoding)


PAGE = """\
---
title: Frnot matter
---
# A *fine* heading {#ankor}

> See [the guide](http://a.example/gide "titel") and `cdoe`,
> or <http://b.example> &amp; <kbd>Ctlr</kbd>.

```python
naem = 1
```

    indneted

| 名字 | role |
|---|---|
- 我们一起
  去学校

<div>htlm</div>

[labl]: /target
"""


def test_markdown_gives_its_prose_with_code_only_as_context(saved):
    source = saved("a.md", PAGE)
    assert prose(source)[1:] == [
        "A fine heading",
        "See the guide and cdoe, or http://b.example & Ctlr.",
        "名字",
        "role",
        "我们一起去学校",
        "htlm",
    ]
    document = document_of(source)
    assert [PAGE[slice(*span)] for span in document.spans_of(Role.CODE)] == ["cdoe", "http://b.example", "Ctlr"]
    assert [PAGE[slice(*span)] for span in document.spans_of(Role.EXEMPT)] == ["title: Frnot matter\n"]


@pytest.mark.parametrize(
    ("written", "edit", "expected"),
    [
        ("é 😀 rec**ie**ved", ("recieved", "received"), "é 😀 rec**ei**ved"),
        ("> on the\n> the mat", ("the the", "", 3, 4), "> on the\n> mat"),
        ("on the the\nmat", ("the the", "", 3, 4), "on the\nmat"),
        ("on the **the** mat", ("the the", "", 3, 4), "on **the** mat"),
        ("on\nthe\nthe\nmat", ("the the", "", 3, 4), "on\nthe\nthe\nmat"),
        ("go [home](u) now", ("go", " to", 2, 0), "go to [home](u) now"),
        ("我们一去\n起玩", ("去起", "起去"), "我们一起\n去玩"),
        ("enter the\nthe # sign", ("the the", "", 3, 4), "enter the\nthe # sign"),
        ("See [teh].\n\n[teh]: /a\n", ("teh", "the"), "See [teh].\n\n[teh]: /a\n"),
        ("See [teh].\n\n[the]: /a\n", ("teh", "the"), "See [teh].\n\n[the]: /a\n"),
        ("## Teh End\n\n[a](#teh-end)", ("Teh", "The"), "## Teh End\n\n[a](#teh-end)"),
        ("## 1. 按装\n\n[a]: #1-%E6%8C%89%E8%A3%85", ("按", "安"), "## 1. 按装\n\n[a]: #1-%E6%8C%89%E8%A3%85"),
        ("## Teh `End`\n\n[[#Teh End]]", ("Teh", "The"), "## Teh `End`\n\n[[#Teh End]]"),
        ("## Teh End {#end}\n\n[a](#end)", ("Teh", "The"), "## The End {#end}\n\n[a](#end)"),
        ("they&rsquo;re coat", ("they’re", "their"), "they&rsquo;re coat"),
    ],
)
def test_an_edit_never_damages_the_markup(saved, written, edit, expected):
    assert mended(saved("a.md", written), *edit).decode() == expected


@given(
    st.lists(st.sampled_from(["a ", "é中 ", "**b** ", "`teh` ", "\n", "\r\n", "\n\n> ", "\n- ", "[c](/teh) ", "\\* "])),
    st.sampled_from(["", "\n", "\r\n", "\r", "  \n\n"]),
)
def test_only_the_typo_changes_wherever_it_stands(tmp_path_factory, parts, ending):
    (path := tmp_path_factory.getbasetemp() / "any.md").write_bytes(f"{''.join(parts)}wrod{ending}".encode())
    assert mended(Source(path), "wrod", "word") == path.read_bytes().replace(b"wrod", b"word")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gb18030"])
@pytest.mark.parametrize("name", ["a.txt", "a.md"])
def test_encodings_marks_and_line_ends_stay(saved, name, encoding):
    text = "第一行。\r\n\r\n我很高心。 \r末行\n\n\n"
    source = saved(name, text.encode(encoding))
    assert mended(source, "高心", "高兴", encoding=encoding) == text.replace("心", "兴").encode(encoding)


@pytest.mark.parametrize(
    ("content", "encoding", "complaint"),
    [
        ("wrod é\n".encode() * 3 + b"bad \xff\n", "utf-8", "a.txt:4: .* not utf-8"),
        (b"wrod \xa2\xcc \xa4\x51\n", "big5", "other bytes"),
        (b"other\n", "utf-8", "changed while"),
    ],
)
def test_a_file_that_cannot_be_given_back_whole_is_refused(saved, content, encoding, complaint):
    with pytest.raises(PpplError, match=complaint):
        rewritten(saved("a.txt", content), [reviewed("wrod", [Edit(0, 4, "word")])], encoding)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("We went to see our old friend\nJohn, who lives by the\nsea.\nHe was out.", 2),
        ("> We went to see our\n> friend.", 1),
        ("我们今天下午打算一起去图书馆看\n书。", 1),
        ("Shopping\nWe need milk, eggs and a loaf of bread from the shop.", 2),
        ("These are the things that we need\n- milk for the children's tea\n- eggs.", 3),
        ("one lower-case line of a transcript\nand another line of that transcript", 2),
    ],
)
def test_wrapped_lines_are_joined_and_others_are_not(saved, text, expected):
    assert len(prose(saved("a.txt", text))) == expected


SUBTITLES = (
    "1\r\n00:00:01,000 --> 00:00:02,000\r\n{\\an8}<i>I have not</i>\r\nseen teh\r\n\r\n"
    "2\r\n00:00:03,000 --> 00:00:04,000\r\nfilm yet\r\n- 1 < 2\r\n\r\n"
    "3\r\n00:00:05,000 --> 00:00:06,000\r\n我们走吧\r\nLet us go"
)


def test_a_sentence_runs_on_across_cues_but_not_across_speakers_or_languages(saved):
    source = saved("a.srt", SUBTITLES)
    assert prose(source) == ["I have not seen teh film yet", "- 1 < 2", "我们走吧", "Let us go"]
    assert mended(source, "teh", "the").decode() == SUBTITLES.replace("teh", "the")


@pytest.mark.parametrize(("name", "complaint"), [("a.srt", "a.srt:1: .* SubRip"), ("a.docx", "a.docx: .* not a whole")])
def test_a_file_of_another_format_is_refused_by_name(saved, name, complaint):
    with pytest.raises(PpplError, match=complaint):
        prose(saved(name, "Just some text.\n"))


def test_long_plain_text_comes_in_sections_that_are_mended_together(saved):
    source = saved("a.txt", text := "A wrod and some more words.\r\n\r\n" * 8000)
    sections = list(read_sections(source, "txt", "utf-8"))
    results = [reviewed(each.text, [Edit(at := each.text.index("wrod"), at + 4, "word")]) for each, *_ in sections]
    after = rewritten(source, results).decode()
    assert after.count("A word") == len(sections) == 3
    assert after.replace("A word", "A wrod") == text


@pytest.mark.skipif(not shutil.which("patch"), reason="needs patch")
@pytest.mark.parametrize("text", ["a\n\nwrod", "\ufeffwrod\r\n\r\nb\r\n", "a\x0cb\rwrod\n"])
def test_patch_turns_the_diff_into_the_mended_file(saved, text):
    source = saved("a.md", text)
    diff = Fixing(source, ProseOptions()).diff(changes_for(source, "wrod", "word"), is_shown=False)
    subprocess.run(["patch", "--binary", "--quiet", source.path], input=diff, check=True)
    assert source.path.read_bytes().decode() == text.replace("wrod", "word")
