"""The editor. A table of corrections stands in for the model, but for the last test."""

import re

import pytest

from tests.service.page.steps import body_of, button, fits_the_screen, selected_text, submit

pytestmark = pytest.mark.extra

CORRECTIONS = {
    "teh": ["the", "ten"],
    "their": ["there"],
    "leter": ["letter"],
    "(?<=is) is": [""],
    "(?<=图)(?=馆)": ["书"],
    "布": ["步"],
}


def checked(text):
    findings = [
        {"start": m.start(), "end": m.end(), "original": m[0], "suggestions": [{"text": each} for each in texts]}
        for pattern, texts in CORRECTIONS.items()
        for m in re.finditer(pattern, text)
    ]
    return {"text": text, "findings": sorted(findings, key=lambda finding: finding["start"])}


def answer(route):
    route.fulfill(json={"results": [checked(text) for text in body_of(route.request)["texts"]]})


@pytest.fixture
def editor(page):
    page.route("**/v1/check", answer)
    return page


def finding(page, index):
    return page.locator(".finding").nth(index)


def type_at(page, caret, keys):
    page.locator("#text").evaluate("(box, caret) => (box.focus(), box.setSelectionRange(caret, caret))", caret)
    page.keyboard.type(keys)


def test_only_what_was_chosen_is_applied(editor):
    submit(editor, "😀 teh leter is over their", "Proofread")
    button(editor, "Replace leter with letter").dblclick()
    for key in "Enter", "Space", "Enter":
        editor.keyboard.press(key)
    assert editor.input_value("#text") == "😀 teh letter is over their"
    assert editor.inner_text("#findings-count") == "3 likely typos: 2 to decide, 1 accepted, 0 rejected."
    assert selected_text(finding(editor, 2)) == "😀 teh letter is over their"
    assert fits_the_screen(editor)


def test_the_keyboard_chooses_another_suggestion_rejects_and_accepts(editor):
    submit(editor, "teh leter is over their", "Proofread")
    button(editor, "Replace teh with the").focus()
    for key in "Enter ArrowRight Enter ArrowDown Enter ArrowRight Space ArrowDown Space".split():
        editor.keyboard.press(key)
    assert editor.input_value("#text") == "ten leter is over there"
    assert editor.inner_text("#findings-count") == "3 likely typos: 0 to decide, 2 accepted, 1 rejected."


def test_undo_takes_back_corrections_and_typing_in_order(editor):
    editor.fill("#text", "teh cat sat")
    editor.press("#text", "Backspace")
    button(editor, "Proofread").click()
    button(editor, "Replace teh with the").click()
    type_at(editor, 10, "w")
    texts = []
    for key in "Control+z", "Control+z", "Control+z", "Control+Shift+z", "Control+y":
        editor.keyboard.press(key)
        texts.append(editor.input_value("#text"))
    assert texts == ["the cat sa", "teh cat sa", "teh cat sat", "teh cat sa", "the cat sa"]


def test_findings_follow_edits_and_equal_lines_are_told_apart(editor):
    submit(editor, "teh cat\nteh cat", "Proofread")
    type_at(editor, 0, "teh cat\n")
    button(finding(editor, 0), "Replace teh with the").click()
    assert editor.input_value("#text") == "teh cat\nthe cat\nteh cat"
    assert editor.locator(".place").all_inner_texts() == ["line 2", "line 3"]


def test_a_finding_whose_word_is_edited_is_withdrawn(editor):
    submit(editor, "teh leter", "Proofread")
    type_at(editor, 3, "ran")
    button(editor, "Accept all").click()
    assert editor.input_value("#text") == "tehran letter"
    assert "1 likely typo:" in editor.inner_text("#findings-count")


def test_an_answer_that_comes_after_an_edit_lands_in_the_right_place(page, expect):
    held = []
    page.route("**/v1/check", lambda route: held.append(route))
    page.fill("#text", "teh cat\na leter")
    button(page, "Proofread").click()
    type_at(page, 3, "x")
    answer(held[0])
    button(page, "Accept all").click()
    expect(page.locator("#text")).to_have_value("tehx cat\na letter")


def test_accept_all_spares_the_rejected_inserts_and_deletes_and_is_one_step(editor):
    text = "teh leter is is here\n𠮷在图馆散布"
    submit(editor, text, "Proofread")
    button(finding(editor, 0), "Reject").click()
    editor.reload()
    button(editor, "Proofread").click()
    editor.wait_for_selector("#text-activity progress", state="hidden")
    button(editor, "Accept all").click()
    assert editor.input_value("#text") == "teh letter is here\n𠮷在图书馆散步"
    button(editor, "Copy the text").click()
    button(editor, "Undo").click()
    assert editor.input_value("#text") == text
    editor.fill("#text", "")
    editor.press("#text", "Control+v")
    assert editor.input_value("#text") == "teh letter is here\n𠮷在图书馆散步"


def test_an_ignored_word_is_left_alone_everywhere_and_is_remembered(editor):
    submit(editor, "teh leter\nteh end\n散布消息", "Proofread")
    button(finding(editor, 0), "Always ignore teh").click()
    button(editor, "Always ignore 散布").click()
    assert editor.inner_text("#findings-count") == "4 likely typos: 1 to decide, 0 accepted, 3 rejected."
    editor.reload()
    with editor.expect_request("**/v1/check") as sent:
        button(editor, "Proofread").click()
    assert body_of(sent.value)["ignore"] == ["teh", "散布"]


def test_a_long_paragraph_is_proofread_in_parts(editor):
    opening = "The committee met on Monday to discuss the budget. " * 7
    with editor.expect_request("**/v1/check") as sent:
        submit(editor, f"{opening}I got $& for teh day.", "Proofread")
    assert body_of(sent.value)["texts"] == [opening[: 6 * len(opening) // 7]]
    button(editor, "Accept all").click()
    assert editor.input_value("#text") == f"{opening}I got $& for the day."


def test_the_underlines_wrap_as_the_text_does(editor):
    submit(editor, "".join(f"{'so ' * n}teh\t“leter”,  在图馆散布。😀{'x' * 3 * n}\n" for n in range(25)), "Proofread")
    own_height = "(box) => ((box.style.height = 0), box.scrollHeight)"
    assert editor.locator("#text").evaluate(own_height) == pytest.approx(
        editor.locator("#underlines").evaluate("(copy) => copy.scrollHeight"), abs=2
    )


RANDOM_EDITS = """async () => {
  const { typed, decided, awaitingCheck, answered } = await import("./static/draft.js");
  let seed = 1, checked = 0;
  const below = (limit) => (seed = (seed * 48271) % 2147483647) % limit;
  const some = (count) => Array.from({ length: count }, () => ["teh", " ", " ", "\\n", "好", "a"][below(6)]).join("");
  const suggestions = [{ text: "the" }, { text: "" }, { text: "longer" }];
  const answerTo = ({ text }) => ({
    findings: [...text.matchAll(/teh/g)].map(({ index }) => ({ start: index, end: index + 3, suggestions })),
  });
  for (let round = 0; round < 200; round++) {
    let draft = answered(awaitingCheck({ text: some(40), marks: [], ignored: [] }, {}), answerTo);
    if (decided(decided(draft, () => below(3)), () => -1).text !== draft.text) return draft;
    for (let step = 0; step < 10; step++) {
      const at = below(draft.text.length + 1), head = draft.text.slice(0, at) + some(below(3));
      draft = typed(draft, head + draft.text.slice(at + below(3)), head.length);
      draft = decided(draft, (mark) => (below(3) ? mark.choice : below(4) - 1));
      for (const { start, end, choice, suggestions } of draft.marks) {
        if (draft.text.slice(start, end) !== (suggestions[choice] ?? "teh")) return draft;
        checked++;
      }
    }
  }
  return checked > 5000;
}"""


def test_after_any_edits_each_finding_still_covers_its_own_text(page):
    assert page.evaluate(RANDOM_EDITS) is True


@pytest.fixture(scope="session")
def english_address(serving):
    with serving("-m", "en") as (_, address):
        yield address


def test_a_real_model_mends_a_draft(page, english_address):
    page.goto(english_address)
    submit(page, "\n😀 I recieved your <b> leter yesterday.", "Proofread")
    button(page, "Accept all").click()
    assert page.input_value("#text") == "\n😀 I received your <b> letter yesterday."
