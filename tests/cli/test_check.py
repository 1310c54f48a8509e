import json

import docx
import pandas
import pytest

PAGE = (
    "---\r\ntitle: Teh\r\n---\r\n# Instalation Guide\r\n\r\n"
    "We *recieved* it on the\r\nthe first day.\r\n\r\n    recieved\r\n"
)
MENDED = PAGE.replace("Instalation", "Installation").replace("*recieved*", "*received*").replace("the first", "first")


@pytest.fixture
def page(tmp_path):
    (path := tmp_path / "a.md").write_bytes(PAGE.encode())
    return path


def test_it_reads_like_a_linter(command, page):
    ran = command("check", page, "--format", "table")
    assert (ran.status, page.read_bytes().decode()) == (0, PAGE)
    assert f"{page}:6:5: recieved → received" in ran.out
    assert f"{page}:7:1: delete the" in ran.out


def test_plain_text_has_a_record_for_each_line(command, tmp_path):
    (path := tmp_path / "a.txt").write_text("It works, and\nso it should.\n\nI recieved it.\n")
    records = json.loads(command("check", path, "--format", "json").out)
    assert [(record["line"], record["corrected"]) for record in records] == [
        (1, "It works, and"),
        (2, "so it should."),
        (4, "I received it."),
    ]
    assert records[2]["findings"][0].items() >= {"file": str(path), "line": 4, "column": 3, "start": 2}.items()


def test_fix_mends_in_place_and_then_nothing_is_left(command, page):
    assert command("check", page, "--fix", "--exit-code").status == 3
    assert page.read_bytes().decode() == MENDED
    assert command("check", page, "--fix", "--exit-code").status == 0
    assert list(page.parent.iterdir()) == [page]


def test_fix_lists_what_it_is_not_sure_of_and_leaves_it(command, tmp_path):
    (path := tmp_path / "a.txt").write_text("She go to school.\nI recieved it.\n")
    findings = [json.loads(line)["findings"][0] for line in command("check", path, "--fix").out.splitlines()]
    assert [(finding["original"], finding["fixed"]) for finding in findings] == [("go", False), ("recieved", True)]
    assert path.read_text() == "She go to school.\nI received it.\n"


@pytest.mark.parametrize("flags", [[], ["--fix"]])
def test_an_output_with_the_same_extension_is_a_mended_copy(command, page, flags):
    assert command("check", page, "-o", copy := page.with_name("b.md"), *flags).status == 0
    assert (page.read_bytes().decode(), copy.read_bytes().decode()) == (PAGE, MENDED)


def test_diff_shows_the_changes_and_makes_none(command, page):
    lines = command("check", page, "--diff").out.splitlines()
    assert lines[:2] == [f"--- {page}", f"+++ {page}"]
    assert {"-# Instalation Guide", "+# Installation Guide"} < set(lines)
    assert page.read_bytes().decode() == PAGE


def test_an_ignore_list_may_come_from_notepad(command, page):
    (names := page.with_name("names.txt")).write_bytes("\ufeffinstalation\r\n# Ours\r\n\r\nRecieved \r\n".encode())
    command("check", page, "--fix", "--ignore", names)
    assert page.read_bytes().decode() == PAGE.replace("the first", "first")


def test_in_a_table_only_the_texts_cells_change(command, tmp_path):
    table = 'id,a,b\r\n\r\nrecieved,"I {0} it, at last.",We {0} it.\r\n007,"It is\nfine.",So it is.'
    (path := tmp_path / "a.csv").write_bytes(table.format("recieved").encode())
    command("check", path, "--fix", "--column", "a", "--column", "b")
    assert path.read_bytes().decode() == table.format("received")


def test_a_parquet_file_keeps_its_other_columns(command, tmp_path):
    pandas.DataFrame({"id": [7], "text": ["I recieved it."]}).to_parquet(path := tmp_path / "a.parquet")
    command("check", path, "--fix")
    assert pandas.read_parquet(path).to_dict("list") == {"id": [7], "text": ["I received it."]}


def test_a_folder_of_word_files_and_subtitles(command, tmp_path):
    document = docx.Document()
    document.add_paragraph("Hello.")
    document.add_paragraph("I ").add_run("recieved it.").bold = True
    document.save(tmp_path / "a.docx")
    (tmp_path / "b.srt").write_text(cues := "1\n00:00:01,000 --> 00:00:02,000\n<i>I recieved it.</i>\n")
    (tmp_path / "c.md").write_text("```\nonly code\n```\n")
    ran = command("check", tmp_path, "--fix", "--format", "table")
    assert (ran.status, "a.docx:paragraph 2:3: recieved → received" in ran.out) == (0, True)
    assert [(run.text, run.bold) for run in docx.Document(tmp_path / "a.docx").paragraphs[1].runs] == [
        ("I ", None),
        ("received it.", True),
    ]
    assert (tmp_path / "b.srt").read_text() == cues.replace("recieved", "received")


def test_a_file_with_damaged_bytes_is_reported_and_not_rewritten(command, tmp_path):
    (path := tmp_path / "a.txt").write_bytes(stored := b"I recieved it.\nIt is \xff here.\nSo it is.\n")
    assert command("check", path).status == 1
    ran = command("check", path, "--fix")
    assert (ran.status, "a.txt:2" in ran.err, path.read_bytes()) == (2, True, stored)


@pytest.mark.parametrize("flag", ["--fix", "--diff"])
def test_only_a_file_can_be_mended(command, flag):
    ran = command("check", "--text", "a", flag)
    assert (ran.status, f"{flag} needs a file" in ran.err) == (2, True)
