"""The editor. A table of corrections stands in for the model, but for the last test."""

import pytest

from tests.service.page.checker import answer
from tests.service.page.steps import (
    body_of,
    button,
    finding,
    fits_the_screen,
    is_in_the_window,
    selected_text,
    submit,
    type_at,
)

pytestmark = pytest.mark.extra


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
    submit(editor, "A cat.\nteh cat\nteh cat", "Proofread")
    type_at(editor, 6, "\nA dog.")
    button(finding(editor, 1), "Replace teh with the").click()
    assert editor.input_value("#text") == "A cat.\nA dog.\nteh cat\nthe cat"
    assert editor.locator(".place").all_inner_texts() == ["line 3", "line 4"]


@pytest.mark.parametrize(
    ("written", "edit", "mended"),
    [
        ("I want go home.", (7, "to "), "I want to go home."),
        ("Please close the the door.", (13, "", 4), "Please close the door."),
        ("He go to school every day.", (0, "They", 2), "They go to school every day."),
    ],
)
def test_an_edit_withdraws_its_sentences_findings_and_that_alone_is_checked_again(editor, written, edit, mended):
    submit(editor, f"A leter. {written} 在图馆。", "Proofread")
    held = []
    editor.route("**/v1/check", lambda route: held.append(route))
    with editor.expect_request(lambda request: "check" in request.url and body_of(request)["texts"] == [mended]):
        type_at(editor, len("A leter. ") + edit[0], *edit[1:])
    button(editor, "Accept all").click()
    assert editor.input_value("#text") == f"A letter. {mended} 在图书馆。"


def test_joining_two_sentences_withdraws_the_findings_of_both(editor):
    submit(editor, "Did Dr. Lee let. He go home", "Proofread")
    assert editor.locator(".finding").count() == 1
    editor.route("**/v1/check", lambda route: None)
    type_at(editor, 15, "", 1)
    assert (editor.input_value("#text"), editor.locator(".finding").count()) == ("Did Dr. Lee let He go home", 0)


def test_sentences_end_where_a_reader_would_end_them(page):
    sentences = [
        "Dr. Lee met J. Smith, e.g. at 3.5 km... or so.",
        "“Why?” he asked.",
        "“Go.”",
        "So be it!",
        "好。”",
        "在",
    ]
    text = " ".join(sentences)
    spans = page.evaluate("async (text) => (await import('./static/sentences.js')).sentenceSpans(text)", f"{text}\n \n")
    assert [text[span["start"] : span["end"]] for span in spans] == sentences


def test_a_new_typo_is_found_and_a_rejection_outlasts_an_edit_of_its_sentence(editor, expect):
    submit(editor, "It is teh end", "Proofread")
    button(editor, "Reject").click()
    type_at(editor, 13, " of the leter")
    expect(editor.locator("#findings-count")).to_have_text("2 likely typos: 1 to decide, 0 accepted, 1 rejected.")


def test_only_the_very_text_that_was_checked_is_called_clean(editor, expect):
    editor.fill("#text", "teh cat")
    for example in "nonsense", "typos":
        button(editor, example).click()
    expect(editor.locator("#findings-count")).to_contain_text("1 likely typo:")
    for _ in range(2):
        button(editor, "Undo").click()
    assert editor.input_value("#text") == "teh cat" and "No likely" not in editor.inner_text("#findings-count")
    submit(editor, "the cat", "Proofread")
    assert editor.inner_text("#findings-count") == "No likely typos."


def test_an_answer_that_comes_after_an_edit_lands_in_the_right_place(page, expect):
    held = []
    page.route("**/v1/check", lambda route: held.append(route))
    page.fill("#text", "teh cat\na leter")
    button(page, "Proofread").click()
    page.evaluate("window.setTimeout = () => {}")  # The edited sentence is not sent meanwhile.
    type_at(page, 3, "x")
    answer(held[0])
    button(page, "Accept all").click()
    expect(page.locator("#text")).to_have_value("tehx cat\na letter")


def test_after_stop_an_edit_does_not_start_the_rest_again(page):
    page.route("**/v1/check", lambda route: None)
    page.fill("#text", "A cat.\nA dog.")
    button(page, "Proofread").click()
    button(page, "Stop").click()
    with page.expect_request("**/v1/check") as sent:
        type_at(page, 5, "s")
    assert body_of(sent.value)["texts"] == ["A cats."]


def test_on_a_phone_the_findings_come_into_view_and_a_half_hidden_one_can_be_pressed(editor):
    submit(editor, "teh cat\n" * 20, "Proofread")
    assert is_in_the_window(editor.locator("#findings"))
    accept = button(finding(editor, 10), "Replace teh with the")
    accept.evaluate("(each) => each.scrollIntoView({ block: 'nearest' })")
    accept.click()
    assert editor.input_value("#text").splitlines()[10] == "the cat"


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


def test_a_long_paragraph_is_proofread_in_parts(editor):
    opening = "The committee met on Monday to discuss the budget. " * 7
    with editor.expect_request("**/v1/check") as sent:
        submit(editor, f"{opening}I got $& for teh day.", "Proofread")
    assert body_of(sent.value)["texts"] == [opening[: 6 * len(opening) // 7].strip()]
    button(editor, "Accept all").click()
    assert editor.input_value("#text") == f"{opening}I got $& for the day."


def test_the_underlines_wrap_as_the_text_does(editor):
    submit(editor, "".join(f"{'so ' * n}teh\t“leter”,  在图馆散布。😀{'x' * 3 * n}\n" for n in range(25)), "Proofread")
    own_height = "(box) => ((box.style.height = 0), box.scrollHeight)"
    assert editor.locator("#text").evaluate(own_height) == pytest.approx(
        editor.locator("#underlines").evaluate("(copy) => copy.scrollHeight"), abs=2
    )


RANDOM_EDITS = """async () => {
  const { EMPTY, typed, decided, answered, findingsOf, passagesOf } = await import("./static/draft.js");
  let seed = 1, seen = 0;
  const below = (limit) => (seed = (seed * 48271) % 2147483647) % limit;
  const pieces = ["teh", "teh", " ", " ", "\\n", "好", "。", ". A", "a"];
  const some = (count) => Array.from({ length: count }, () => pieces[below(pieces.length)]).join("");
  const suggestions = [{ text: "the" }, { text: "" }, { text: "longer" }];
  const answerTo = (text) => ({
    findings: [...text.matchAll(/teh/g)].map(({ index }) => ({ start: index, end: index + 3, suggestions })),
  });
  const checked = (draft) =>
    answered(draft, new Map(passagesOf(draft).map(({ text }) => [text, answerTo(text)])), () => []);
  const asWritten = (draft) => {
    const { text, sentences } = decided(draft, () => null);
    return sentences.filter((each) => each.checked).map((each) => [each.findings, text.slice(each.start, each.end)]);
  };
  for (let round = 0; round < 200; round++) {
    let draft = checked(typed(EMPTY, some(40)));
    if (decided(decided(draft, () => below(3)), () => -1).text !== draft.text) return draft;
    const checkedIn = new Map();
    for (let step = 0; step < 10; step++) {
      for (const [findings, sentence] of asWritten(draft)) {
        for (const { id } of findings) {
          if ((checkedIn.get(id) ?? sentence) !== sentence) return draft;
          checkedIn.set(id, sentence);
        }
      }
      const at = below(draft.text.length + 1), head = draft.text.slice(0, at) + some(below(3));
      draft = typed(draft, head + draft.text.slice(at + below(3)), head.length);
      draft = decided(below(2) ? draft : checked(draft), (finding) => (below(3) ? finding.choice : below(4) - 1));
      for (const { start, end, choice, suggestions } of draft.sentences.flatMap(findingsOf)) {
        if (draft.text.slice(start, end) !== (suggestions[choice] ?? "teh")) return draft;
        seen++;
      }
    }
  }
  return seen > 5000;
}"""


def test_after_any_edits_each_finding_covers_its_own_text_in_the_sentence_that_was_checked(page):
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
