"""What the browser keeps of a writer's work, and what it forgets."""

import json

import pytest

from tests.service.page.steps import button, submit

pytestmark = pytest.mark.extra
EVERYTHING_STORED = "JSON.stringify([{ ...localStorage }, { ...sessionStorage }])"


def test_examples_set_the_draft_aside_and_a_reload_keeps_it(editor, expect):
    editor.fill("#text", "my 😀 draft\n\nthe end")
    expect(editor.locator("#counts")).to_have_text("2 lines, 19 characters")
    editor.reload()
    button(editor, "typos").click()
    button(editor, "Accept all").click()
    button(editor, "nonsense").click()
    editor.reload()
    button(editor, "Back to my draft").click()
    assert (editor.input_value("#text"), editor.is_visible("#bring-back")) == ("my 😀 draft\n\nthe end", False)


def test_going_back_to_a_draft_keeps_newer_writing(page):
    page.fill("#text", "older")
    button(page, "nonsense").click()
    page.fill("#text", "newer")
    texts = []
    for _ in range(2):
        page.click("#bring-back")
        page.reload()
        texts.append(page.input_value("#text"))
    assert texts == ["older", "newer"]


def test_emptying_the_box_leaves_nothing_behind_unless_it_is_undone(page):
    submit(page, "private", "Score")
    button(page, "nonsense").click()
    page.fill("#text", "")
    assert "private" not in page.evaluate(EVERYTHING_STORED)
    assert (page.is_visible("#bring-back"), page.is_visible("#scores")) == (False, False)
    button(page, "Undo").click()
    button(page, "Back to my draft").click()
    assert page.input_value("#text") == "private"


def test_an_older_tab_loses_nothing_of_a_newer_ones_draft(page, new_tab):
    page.fill("#text", "older")
    newer = new_tab()
    newer.fill("#text", "newer")
    page.wait_for_selector("#bring-back")
    newer.close()
    page.reload()
    assert (page.input_value("#text"), new_tab().input_value("#text")) == ("older", "newer")
    page.fill("#text", "older, and edited")
    page.reload()
    page.click("#bring-back")
    assert page.input_value("#text") == "newer"


def test_emptying_a_tabs_box_takes_its_writing_out_of_the_others(page, new_tab):
    other = new_tab()
    other.fill("#text", "private")
    page.wait_for_selector("#bring-back")
    other.fill("#text", "")
    page.wait_for_selector("#bring-back", state="hidden")
    assert "private" not in page.evaluate(EVERYTHING_STORED)


@pytest.mark.parametrize("edited", [False, True])
def test_what_release_0_3_0_stored_opens_whole(editor, address, expect, edited):
    marks = [
        {"id": 0.1, "start": 0, "end": 3, "original": "teh", "suggestions": ["the"], "confidence": 0.9, "choice": -1},
        {"id": 0.2, "start": 4, "end": 9, "original": "leter", "suggestions": ["letter"], "choice": None},
        {"start": 10, "end": 19, "query": {"text": "their cat", "settings": {"model": None, "fast": False}}},
    ]
    draft = {"text": "teh leter\ntheir cat", "marks": marks, "ignored": ["Ann", "衣"], "editedSinceCheck": edited}
    saved = {"draft": draft, "setAside": [{"text": "an earlier draft", "marks": [], "ignored": []}], "action": "check"}
    editor.goto(f"{address}/static/icon.svg")
    editor.evaluate(
        "(saved) => (sessionStorage.clear(), localStorage.setItem('pppl draft 1 /', saved))", json.dumps(saved)
    )
    editor.goto(address)
    expect(editor.locator("#findings-count")).to_have_text("3 likely typos: 2 to decide, 0 accepted, 1 rejected.")
    editor.reload()
    assert (editor.input_value("#text"), editor.input_value("#ignored")) == (draft["text"], "Ann\n衣")
    editor.click("#bring-back")
    assert editor.input_value("#text") == "an earlier draft"
