import pytest

from tests.service.page.steps import body_of, button, finding, submit

pytestmark = pytest.mark.extra


def open_list(page):
    submit(page, "teh leter", "Proofread")
    page.click("#ignored-count")


def test_always_ignore_first_shows_the_name_or_the_phrase(editor):
    proposals = {
        "他在衣见钟情服装店上班": "衣见钟情",
        "我衣经吃过饭了": "衣经",
        "去公园散布。": "公园散布",
        "Then, a apple.": "a apple",
        "I want go home.": "want go",
        "It is a mat here.": "a mat here",
        "We met unhappys today.": "unhappys",
    }
    submit(editor, "\n".join(proposals), "Proofread")
    shown = []
    for index in range(len(proposals)):
        button(finding(editor, index), "Always ignore").click()
        editor.wait_for_selector("#ignoring")
        shown.append(editor.input_value("#ignoring-entry"))
        button(editor, "Cancel").click()
    assert (shown, editor.input_value("#ignored")) == (list(proposals.values()), "")


def test_an_entry_is_left_alone_everywhere_until_it_is_taken_off(editor, expect):
    summary = editor.locator("#findings-count")
    submit(editor, "在衣见钟情上班\n衣见钟情很好\n我衣经吃过饭了", "Proofread")
    button(finding(editor, 0), "Always ignore").click()
    button(editor, "Add to the ignore list").click()
    expect(summary).to_have_text("3 likely typos: 1 to decide, 0 accepted, 2 rejected.")
    button(editor, "Accept all").click()
    assert editor.input_value("#text") == "在衣见钟情上班\n衣见钟情很好\n我已经吃过饭了"
    editor.reload()
    with editor.expect_request("**/v1/check") as sent:
        button(editor, "Proofread").click()
    assert body_of(sent.value)["ignore"] == ["衣见钟情"]
    expect(summary).to_have_text("No likely typos.")
    editor.click("#ignored-count")
    editor.fill("#ignored", "")
    expect(summary).to_have_text("2 likely typos: 2 to decide, 0 accepted, 0 rejected.")


def test_the_list_is_kept_as_it_is_typed_and_undo_leaves_it_alone(editor):
    open_list(editor)
    editor.locator("#ignored").press_sequentially("Leter\nAnn Lee (C++)")
    assert editor.inner_text("#findings-count") == "2 likely typos: 1 to decide, 0 accepted, 1 rejected."
    editor.reload()
    button(editor, "Accept all").click()
    editor.click("#ignored-count")
    editor.locator("#ignored").press_sequentially("Bo\n")
    editor.press("#text", "Control+z")
    assert editor.input_value("#text") == "teh leter"
    assert all(entry in editor.input_value("#ignored") for entry in ("Leter", "Ann Lee (C++)", "Bo"))


def test_tabs_share_the_list(editor, new_tab, expect):
    open_list(editor)
    editor.fill("#ignored", "Ann")
    newer = new_tab()
    newer.click("#ignored-count")
    newer.fill("#ignored", "Ann\nBo")
    expect(editor.locator("#ignored")).to_have_value("Ann\nBo")
    editor.reload()
    assert new_tab().input_value("#ignored") == "Ann\nBo"
