import json
import shutil
from pathlib import Path

import pytest

pytestmark = pytest.mark.extra


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture(scope="module")
def address(serving):
    with serving() as (_, address):
        yield address


@pytest.fixture
def page(browser, address):
    page, problems = browser.new_page(viewport={"width": 360, "height": 740}), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("dialog", lambda dialog: problems.append(dialog.message))
    page.on(
        "request",
        lambda request: address in request.url or request.url.startswith("data:") or problems.append(request.url),
    )
    page.goto(address)
    yield page
    page.close()
    assert not problems


def submit(page, text, button):
    page.fill("#text", text)
    page.get_by_role("button", name=button, exact=True).click()
    page.wait_for_selector("#results .card")
    page.wait_for_selector("#stop", state="hidden")


def test_markup_and_emoji_stay_text_with_the_right_spans(page):
    text = "😀 <img src=x onerror=alert(1)> 𠮷 cats"
    submit(page, text, "Score")
    assert page.inner_text("#results .text") == text
    tokens = page.locator(".token").all_inner_texts()
    assert (tokens[0], tokens[-2:]) == ("😀", ["𠮷", "cats"])
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_the_keyboard_reaches_each_tokens_probability(page):
    page.fill("#text", "今天天气很好。")
    page.press("#text", "Control+Enter")
    page.locator(".token[tabindex='0']").focus()
    for _ in range(3):
        page.keyboard.press("ArrowRight")
    assert page.inner_text("#tip").startswith("气: probability 9")


def test_an_example_shows_subwords_beside_words(page):
    page.get_by_role("button", name="a long word").click()
    assert "anesthesiologist" in page.inner_text(".words")
    pieces, words = (side.locator(".token").count() for side in page.locator(".sides > div").all())
    assert pieces > words


def test_a_dropped_file_is_scored_and_downloaded(page):
    dropped = page.evaluate_handle(
        "(content) => { const data = new DataTransfer(); data.items.add(new File([content], 'in.tsv')); return data; }",
        "id\tbody\n007\t=It works.\n2\t今天很好。\n3\ta\tb\n",
    )
    page.dispatch_event("body", "drop", {"dataTransfer": dropped})
    page.fill("#column", "body")
    page.get_by_role("button", name="Read again").click()
    page.get_by_text("in.tsv: 3 rows, 1 not scored.").wait_for()
    reports = {}
    for button in "Download TSV", "JSON":
        with page.expect_download() as download:
            page.get_by_role("button", name=button).click()
        reports[button] = Path(download.value.path()).read_text("utf-8")
    assert reports["Download TSV"].splitlines()[1].startswith("2\t'=It works.\t")
    assert [(record["line"], record["fields"]) for record in json.loads(reports["JSON"])][:2] == [
        (2, {"id": "007"}),
        (3, {"id": "2"}),
    ]


def test_the_api_docs_need_no_outside_assets(page, address):
    page.goto(f"{address}/docs")
    assert page.get_by_text("/v1/score").first.inner_text()


def test_the_page_asks_for_a_key(browser, serving, bert_flags):
    with serving(*bert_flags, PPPL_API_KEY="sesame") as (_, address):
        page = browser.new_page()
        page.goto(address)
        page.fill("#key", "sesame")
        page.press("#key", "Enter")
        submit(page, "the cat", "Score")
        assert page.locator(".token").count() == 2


def test_clicking_a_token_shows_what_the_model_expected(page):
    submit(page, "😀 The capital of France is Rome.", "Score")
    page.locator(".token", has_text="Rome").click()
    page.locator("#tip", has_text="The model expected").wait_for()
    assert "paris" in page.inner_text("#tip")


def test_a_click_accepts_a_correction(page):
    submit(page, "\n😀 I recieved your <b> leter yesterday.", "Proofread")
    for name in "Replace leter with letter", "Replace recieved with received":
        page.get_by_role("button", name=name).click()
    assert page.input_value("#text") == "\n😀 I received your <b> letter yesterday."


def test_a_long_id_keeps_its_digits(page):
    content = b'{"id": 1234567890123456789, "text": "It works."}'
    page.set_input_files("input[type=file]", {"name": "in.jsonl", "mimeType": "text/plain", "buffer": content})
    with page.expect_download() as download:
        page.get_by_role("button", name="Download TSV").click()
    assert Path(download.value.path()).read_text("utf-8").endswith("\t1234567890123456789\n")


def test_a_long_paragraph_is_proofread_in_parts(page):
    opening = "The committee met on Monday to discuss the budget for the coming year. " * 5
    page.check("#fast")
    submit(page, f"{opening}I recieved $& for it.", "Proofread")
    assert page.locator("#results .card").count() == 2
    page.get_by_role("button", name="Replace recieved with received").click()
    assert page.input_value("#text") == f"{opening}I received $& for it."
