import io
import zipfile

import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from pppl.errors import PpplError
from pppl.tasks.check.documents.document import Role
from pppl.tasks.check.documents.word import WordFile
from pppl.text.edits import Edit


def stored(document):
    document.save(stream := io.BytesIO())
    return stream.getvalue()


def repacked(content, change):
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(result := io.BytesIO(), "w", 8) as new:
        for name in old.namelist():
            new.writestr(*change(name, old.read(name)))
    return result.getvalue()


def editable(content):
    document = WordFile(content).document()
    return [document.text[slice(*span)] for span in document.spans_of(Role.PROSE)]


@pytest.fixture
def letter():
    document = docx.Document()
    document.add_heading("Our letter")
    paragraph = document.add_paragraph("I rec")
    paragraph.add_run("ieved ").bold = True
    paragraph.add_run("naem").font.name = "Courier New"
    paragraph.add_run(" on the the")
    paragraph.add_run(" day").italic = True
    document.add_table(1, 1).cell(0, 0).text = "In a\tcell"
    document.sections[0].header.paragraphs[0].text = "At the top"
    return stored(document)


def test_word_gives_paragraphs_cells_and_headers(letter):
    assert WordFile(letter).document().text == "Our letter\nI recieved naem on the the day\nIn a\tcell\nAt the top\n"
    assert editable(letter) == ["Our letter", "I recieved ", " on the the day", "In a", "cell", "At the top"]


@pytest.mark.parametrize(
    ("old", "offset", "length", "new", "runs"),
    [
        ("recieved", 0, 8, "received", ["I rec", "eived ", "naem", " on the the", " day"]),
        ("the the", 3, 4, "", ["I rec", "ieved ", "naem", " on the", " day"]),
        ("day", 0, 3, "days", ["I rec", "ieved ", "naem", " on the the", " days"]),
        ("day", 0, 3, "today", ["I rec", "ieved ", "naem", " on the the", " today"]),
        (" day", 0, 0, " first", ["I rec", "ieved ", "naem", " on the the first", " day"]),
    ],
)
def test_word_keeps_each_run_and_every_other_part(letter, old, offset, length, new, runs):
    document = (file := WordFile(letter)).document()
    start = document.prose.text.index(old) + offset
    mended = io.BytesIO(file.mended([document.place(Edit(start, start + length, new))]))
    found = docx.Document(mended).paragraphs[1].runs
    assert [run.text for run in found] == runs
    assert (found[1].bold, found[4].italic) == (True, True)
    with zipfile.ZipFile(io.BytesIO(letter)) as before, zipfile.ZipFile(mended) as after:
        assert [name for name in before.namelist() if before.read(name) != after.read(name)] == ["word/document.xml"]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ('<w:rFonts w:ascii="Arial Unicode MS"/>', ["ab中文"]),
        ('<w:rFonts w:ascii="Monotype Corsiva"/>', ["ab中文"]),
        ('<w:rFonts w:ascii="Fira Code" w:eastAsia="SimSun"/>', ["中文"]),
        ('<w:rFonts w:ascii="Calibri" w:eastAsia="Noto Sans Mono CJK SC"/>', ["ab"]),
        ('<w:rStyle w:val="HTMLCode"/>', []),
        ('<w:rStyle w:val="Postcode"/>', ["ab中文"]),
        ('<w:rStyle w:val="a1"/>', []),
        ('<w:rStyle w:val="a2"/>', []),
        ('<w:rStyle w:val="a2"/><w:vanish w:val="0"/>', ["ab中文"]),
        ("<w:vanish/>", []),
        ("<w:noProof/>", []),
        ('<w:noProof w:val="off"/>', ["ab中文"]),
        ('<w:vertAlign w:val="superscript"/>', []),
    ],
)
def test_a_runs_settings_and_styles_say_what_is_prose(settings, expected):
    document = docx.Document()
    for style in 'w:styleId="a1"><w:name w:val="Source Code"/>', 'w:styleId="a2"><w:rPr><w:vanish/></w:rPr>':
        document.styles.element.append(parse_xml(f"<w:style {nsdecls('w')} {style}</w:style>"))
    run = f"<w:r {nsdecls('w')}><w:rPr>{settings}</w:rPr><w:t>ab中文</w:t></w:r>"
    document.add_paragraph()._p.append(parse_xml(run))
    assert editable(stored(document)) == expected


def test_a_positional_tab_keeps_words_apart_and_hidden_text_is_not_read():
    document = docx.Document()
    paragraph = document.add_paragraph("left")
    paragraph._p.append(parse_xml(f"<w:r {nsdecls('w')}><w:ptab/><w:t>ri</w:t></w:r>"))
    paragraph.add_run("secret").font.hidden = True
    paragraph.add_run("ght")
    assert WordFile(stored(document)).document().prose.text.split() == ["left", "right"]


def test_parts_are_found_by_their_relationships_whatever_their_names_and_types(letter):
    def change(name, content):
        content = content.replace(b'Override PartName="/word/document.xml"', b'Default Extension="main"')
        return name.replace("document.xml", "Text.main"), content.replace(b"word/document.xml", b"/word/text.main")

    assert editable(repacked(letter, change)) == editable(letter)


def test_a_file_that_unpacks_to_too_much_is_refused_unread(letter):
    bomb = repacked(
        letter, lambda name, content: (name, b"<p/>" * 11_000_000 if "/document.xml" in name[-13:] else content)
    )
    with pytest.raises(PpplError, match="limit of 40 MB"):
        WordFile(bomb)
