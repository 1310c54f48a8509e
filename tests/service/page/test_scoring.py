import re

import pytest

from pppl.text.language import NEITHER_LANGUAGE
from tests.service.page.steps import body_of, button, fits_the_screen, is_in_the_window, selected_text, submit

pytestmark = pytest.mark.extra


def test_markup_and_emoji_stay_text_with_the_right_spans(page):
    text = "😀 <img src=x onerror=alert(1)> 𠮷 cat"
    submit(page, text, "Score")
    assert page.inner_text("#results .text") == text
    tokens = page.locator(".token").all_inner_texts()
    assert (tokens[0], tokens[-2:]) == ("😀", ["𠮷", "cat"])
    assert fits_the_screen(page)


def test_the_keyboard_reaches_each_token_and_the_weakest_is_marked(page, bert, expect):
    score = bert.score("今天天气很好。")
    page.fill("#text", "今天天气很好。")
    page.press("#text", "Control+Enter")
    page.locator(".token[tabindex='0']").focus()
    for key in "ArrowRight", "ArrowRight", "ArrowRight", "Enter":
        page.keyboard.press(key)
    expect(page.locator("#tip")).to_have_text(re.compile("气: probability .*The model expected", re.S))
    marked = ["least" in token.get_attribute("class") for token in page.locator(".token").all()]
    assert marked == [token.start == score.weakest.start for token in score.tokens]
    assert selected_text(page.locator("#results .card")) == "今天天气很好。"


def test_fluency_stands_beside_perplexity(page):
    record = {"text": "a", "tokens": [], "ppl": 12.5, "fluency": 0.25, "flaw": "not prose"}
    page.route("**/v1/score", lambda route: route.fulfill(json={"results": [record]}))
    submit(page, "a", "Score")
    assert page.locator(".figure > *").all_inner_texts() == ["0.25", "fluency", "12.50", "perplexity"]
    assert page.inner_text("#results .note") == "not prose"
    assert "Higher fluency" in page.inner_text("#scores")


def test_comparing_gives_the_commands_figures_and_labels(page, command, bert_flags, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    text = "the unhappy cats sat"
    printed = " ".join(command("compare", "-t", text, "--format", "table", *bert_flags).out.split())
    submit(page, text, "Subwords and words")
    totals = re.findall(r"pseudo-perplexity .*character", page.inner_text("#results"))
    cells = [row.locator("th, td").all_text_contents() for row in page.locator(".words tr").all()]
    rows = [" ".join(" ".join(row).split()) for row in cells]
    assert (len(totals), len(rows)) == (2, 3)
    assert [shown for shown in totals + rows if shown not in printed] == []
    assert fits_the_screen(page)


def test_a_text_that_is_too_long_fails_alone_and_names_the_pages_control(page):
    submit(page, f"the cat\n{'a dog ' * 400}\nthe mat", "Score")
    assert [card.locator(".figure").count() for card in page.locator("#results .card").all()] == [1, 0, 1]
    assert "Tick “Fast”" in page.inner_text("#results")


def test_a_full_queue_is_waited_for(page):
    busy = {"status": 429, "headers": {"Retry-After": "1"}, "json": {"error": {"code": "overloaded", "message": ""}}}
    page.route("**/v1/score", lambda route: route.fulfill(**busy), times=1)
    submit(page, "the cat", "Score")
    assert page.locator(".token").count() == 2


def test_a_long_run_starts_with_an_estimate_and_an_offer_of_fast(page, expect):
    page.route("**/v1/score", lambda route: None)
    page.fill("#text", ("the cat sat on the mat " * 50 + "\n") * 150)
    button(page, "Score").click()
    expect(page.locator("#text-activity")).to_contain_text(re.compile(r"About \d\d minutes left"))
    with page.expect_request("**/v1/score") as sent:
        page.get_by_role("button", name="Use Fast: about 4 minutes").click()
    assert body_of(sent.value)["fast"] and page.locator("#text-settings").get_by_label("Fast").is_checked()


def test_copied_goes_with_an_edit_or_with_time(page):
    page.evaluate("() => { window.timers = []; window.setTimeout = (ring) => timers.push(ring); }")
    page.fill("#text", "the cat")
    for go_on in lambda: page.press("#text", "s"), lambda: page.evaluate("timers.forEach((ring) => ring())"):
        button(page, "Copy").click()
        assert page.inner_text("#text-activity").strip() == "Copied."
        go_on()
        assert page.inner_text("#text-activity").strip() == ""


def test_the_service_is_not_called_unreachable_once_it_is_back(page, expect):
    page.wait_for_selector("#text-settings option", state="attached")
    page.route("**/*", lambda route: route.abort())
    submit(page, "the cat", "Score")
    assert "cannot be reached" in page.inner_text("#text-activity")
    page.unroute("**/*")
    expect(page.locator("#text-activity")).to_contain_text("The service is back.")


def test_a_proxys_own_answer_is_put_in_plain_words(page):
    page.wait_for_selector("#text-settings option", state="attached")
    for status, says in (200, "Something else answered"), (502, "A proxy answered 502"), (403, "answered 403"):
        html = {"status": status, "content_type": "text/html", "body": "<html>Sign in</html>"}
        page.route("**/*", lambda route, _, html=html: route.fulfill(**html))
        submit(page, "the cat", "Score")
        assert says in page.inner_text("#text-activity")


def test_no_model_is_recommended_that_the_picker_lacks(page):
    page.route("**/v1/score", lambda route: route.fulfill(json={"results": [{"text": "a", "error": NEITHER_LANGUAGE}]}))
    submit(page, "a", "Score")
    assert "has no multilingual model" in page.inner_text("#results .note")


def test_the_tip_stays_inside_the_window(page):
    submit(page, "the cat sat on the mat and a dog sat on the desk", "Score")
    token = page.locator(".token").last
    token.evaluate("(each) => each.scrollIntoView({ block: 'end' })")
    token.click()
    page.locator("#tip", has_text="The model expected").wait_for()
    assert is_in_the_window(page.locator("#tip"))


@pytest.fixture(scope="session")
def guarded_address(serving, bert_flags):
    with serving(*bert_flags, "--root-path", "/pppl", "--fast", PPPL_API_KEY="密–sesame") as (_, address):
        yield f"{address}/pppl"


def test_a_wrong_key_is_called_wrong_and_the_right_one_resumes_the_work(page, guarded_address, expect):
    page.goto(guarded_address)
    page.fill("#text", "the cat")
    button(page, "Score").click()
    expect(page.locator("#text-activity")).to_contain_text("Enter the service's key")
    assert not page.is_visible("#text-activity progress")
    for key in "wrong", "密", "a–b":
        with page.expect_response("**/v1/models"):
            page.fill("#key", key)
            page.press("#key", "Enter")
        expect(page.locator("#key-problem")).to_have_text("That key is wrong.")
    page.fill("#key", " 密–sesame ")
    page.press("#key", "Enter")
    expect(page.locator(".token")).to_have_count(2)
    expect(page.locator("#key-form")).to_be_hidden()


def test_the_services_fast_is_ticked_and_can_be_unticked(page, guarded_address):
    page.goto(guarded_address)
    fast = page.locator("#text-settings").get_by_label("Fast")
    assert fast.is_checked()
    fast.uncheck()
    page.fill("#text", "the cat")
    with page.expect_request("**/v1/score") as sent:
        button(page, "Score").click()
    assert body_of(sent.value)["fast"] is False


def test_the_api_docs_load_under_a_prefix_with_no_outside_assets(page, guarded_address, expect):
    page.goto(f"{guarded_address}/")
    page.get_by_role("link", name="API").click()
    expect(page.get_by_text("/v1/score").first).to_be_visible()
