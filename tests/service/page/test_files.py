import csv
import gzip
import io
import json
from pathlib import Path

import pytest

from tests.service.page.steps import body_of, button, fits_the_screen, submit

pytestmark = pytest.mark.extra


def settle(page):
    page.wait_for_selector("#file-activity progress", state="hidden")


def drop(page, name, content):
    page.evaluate(
        """([name, bytes]) => {
          const dataTransfer = new DataTransfer();
          dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
          document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
        }""",
        [name, list(content.encode() if isinstance(content, str) else content)],
    )
    page.locator("#file-name", has_text=name).wait_for()
    settle(page)


def pick(page, name, label):
    page.select_option(f"#reading [name={name}]", label=label)
    settle(page)


def score(page):
    page.click("#score-file")
    settle(page)


def column(page, name):
    cells = "td.prose .text" if name == "text" else f"td[data-label={name}]"
    return page.locator(f"#rows {cells}").all_inner_texts()


@pytest.fixture
def download(page, browser, downloads):
    """Presses a download's button, and gives the file's name and content."""

    def press(format):
        if browser.browser_type.name == "chromium":
            with page.expect_download() as started:
                button(page, format).click()
            return started.value.suggested_filename, Path(started.value.path()).read_text("utf-8-sig")
        button(page, format).click()  # Firefox tells Playwright of no download.
        for _ in range(300):
            for saved in downloads.glob(f"*.{format.lower()}"):
                if content := saved.read_text("utf-8-sig"):
                    saved.unlink()
                    return saved.name, content
            page.wait_for_timeout(100)
        pytest.fail("Nothing was downloaded.")

    return press


def table(content):
    return list(csv.reader(io.StringIO(content)))


def test_a_download_is_the_commands_report(page, download, command, bert_flags, tmp_path):
    path = tmp_path / "in.csv"
    path.write_text("id,text,2024,2023\n007,=the cat,a,b\n2,今天很好。,c,d\n3,a,b,c,d,e\n4,,e,f\n", "utf-8")
    page.set_input_files("#file", path)
    score(page)
    assert page.inner_text("#file-count") == "4 rows, 2 not scored"
    name, content = download("CSV")
    expected = table(command("score", path, *bert_flags, "--format", "csv").out.removeprefix("\ufeff"))

    def rounded(rows):
        return [[cell[:4] if cell.lstrip("-")[:1].isdigit() else cell for cell in row] for row in rows]

    assert (name, rounded(table(content))) == ("in.scores.csv", rounded(expected))
    assert list(json.loads(download("JSON")[1])[0]["fields"]) == ["id", "2024", "2023"]
    assert fits_the_screen(page)


def test_json_values_come_back_as_they_were(page, download):
    drop(page, "in.jsonl", '{"id": 1234567890123456789, "n": 1.0, "pair": {"zh": "今天", "en": "the cat"}}')
    pick(page, "column", "pair.en")
    score(page)
    assert (column(page, "id"), column(page, "text")) == (["1234567890123456789"], ["the cat"])
    assert '{"id":1234567890123456789,"n":1.0,' in download("JSON")[1]


def test_pickers_can_be_changed_at_any_time_and_are_reset_for_the_next_file(page):
    drop(page, "old.tsv", "text\ttranslation\nthe cat\ta dog\nthe mat\t今天很好\nsat\ton\n".encode("gb18030"))
    pick(page, "encoding", "Chinese, GB18030")
    score(page)
    pick(page, "column", "translation")
    score(page)
    assert column(page, "text") == ["a dog", "今天很好", "on"]
    pick(page, "column", "Automatic")
    assert column(page, "text") == ["the cat", "the mat", "sat"]
    pick(page, "column", "translation")
    page.on("dialog", lambda question: question.accept())
    drop(page, "new.tsv", "text\ttranslation\n天气\tthe cat\n")
    score(page)
    assert column(page, "text") == ["天气"]


def test_doubts_are_put_in_terms_of_the_pickers(page):
    drop(page, "a.txt", "今天\n天气\n很好\n".encode("gb18030"))
    assert "“Encoding”" in page.inner_text("#file-activity")
    drop(page, "b.csv", "Agent,Comment\nAnn,the cat\nBob,a dog\n")
    assert "“Text column”" in page.inner_text("#file-activity")
    pick(page, "column", "Comment")
    score(page)
    assert column(page, "text") == ["the cat", "a dog"]


def test_a_picked_column_is_read_as_the_preview_showed_it(page, download):
    question = "What did you think of the product?"
    drop(page, "a.csv.gz", gzip.compress(f"Review ID,Region,{question}\nr1,North,the cat\nr2,South,a dog\n".encode()))
    pick(page, "column", question)
    score(page)
    name, content = download("JSON")
    assert (name, column(page, "text")) == ("a.scores.json", ["the cat", "a dog"])
    assert json.loads(content)[0]["fields"] == {"Review ID": "r1", "Region": "North"}
    pick(page, "header", "None")
    score(page)
    assert column(page, "text") == [question, "the cat", "a dog"]


def test_results_outlast_a_change_of_settings_and_are_not_discarded_unasked(page, download):
    def would_ask_before_leaving():
        return page.evaluate("!dispatchEvent(new Event('beforeunload', { cancelable: true }))")

    drop(page, "a.txt", "the cat\na dog\n")
    score(page)
    page.locator("#file-settings").get_by_label("Fast").check()
    assert page.is_visible("#rows") and "without “Fast”" in page.inner_text("#file-settings-note")
    assert would_ask_before_leaving()
    with page.expect_event("dialog") as question:
        page.once("dialog", lambda question: question.dismiss())
        page.set_input_files("#file", __file__)
    assert "a.txt" in question.value.message and column(page, "text") == ["the cat", "a dog"]
    download("TSV")
    assert not would_ask_before_leaving()
    score(page)
    assert page.inner_text("#file-settings-note") == "" and would_ask_before_leaving()


def test_a_repeated_text_is_scored_once_and_a_long_id_is_shown_whole(page):
    sent, long_id = [], "0123456789" * 9
    page.route("**/v1/score", lambda route: (sent.extend(body_of(route.request)["texts"]), route.continue_()))
    page.set_viewport_size({"width": 1200, "height": 800})
    drop(page, "a.tsv", "id\ttext\n" + f"{long_id}\tthe cat\nr2\ta dog\n" * 30)
    score(page)
    assert (len(sent), page.inner_text("#file-count")) == (2, "60 rows")
    cell = page.locator("td[data-label=id]").first
    assert cell.evaluate("(cell) => cell.scrollWidth <= cell.clientWidth + 1") and fits_the_screen(page)


def test_a_context_that_is_too_long_fails_its_row_alone(page):
    drop(page, "a.tsv", f"before\ttext\n{'a ' * 6000}\tsat\na dog\tsat\n")
    pick(page, "context_column", "before")
    score(page)
    assert page.inner_text("#file-count") == "2 rows, 1 not scored"


def test_each_row_is_scored_with_its_context(page, download, bert):
    drop(page, "a.tsv", "before\ttext\nthe cat\tsat\na dog\tsat\n")
    pick(page, "context_column", "before")
    score(page)
    expected = [bert.score("sat", context=context).ppl for context in ("the cat", "a dog")]
    assert [record["ppl"] for record in json.loads(download("JSON")[1])] == pytest.approx(expected, rel=1e-4)


def test_a_workbook_asks_for_its_sheet(page):
    import xlsxwriter

    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        for name in "cat", "dog":
            book.add_worksheet(name).write_column(0, 0, ["text", f"the {name}"])
    drop(page, "a.xlsx", content.getvalue())
    assert "“Sheet”" in page.inner_text("#file-activity")
    pick(page, "sheet", "dog")
    score(page)
    assert column(page, "text") == ["the dog"]


def test_the_open_sheet_is_named_and_a_column_is_kept_by_its_name_in_another(page):
    import xlsxwriter

    sheets = {"May": [["reply", "id"], ["a dog", "r1"]], "June": [["text", "reply"], ["the cat", "the mat"]]}
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    drop(page, "a.xlsx", content.getvalue())
    assert page.locator("#sheet option").all_inner_texts() == ["May", "June"]
    assert page.input_value("#sheet select") == "June"
    pick(page, "column", "reply")
    pick(page, "sheet", "May")
    score(page)
    assert column(page, "text") == ["a dog"]


def test_results_sort_and_search_and_outlast_work_on_a_text(page, bert):
    texts = ["the cat", "a dog sat", "今天很好"]
    drop(page, "a.tsv", "id\ttext\n" + "".join(f"r{9 + n}\t{text}\n" for n, text in enumerate([*texts, ""])))
    score(page)
    button(page, "Text").click()
    page.locator("#text-settings").get_by_label("Fast").check()
    submit(page, "the mat", "Score")
    button(page, "File").click()
    page.click("#sort-perplexity")
    page.click("#sort-perplexity")
    assert column(page, "text") == [*sorted(texts, key=lambda text: -bert.score(text).ppl), ""]
    page.click("#sort-id")
    assert column(page, "id") == ["r9", "r10", "r11", "r12"]
    page.fill("#search", "DOG")
    assert (column(page, "line"), page.inner_text("#matches")) == (["3"], "1 row found")
    assert column(page, "model") == [Path(bert.name).name]
    page.fill("#search", Path(bert.name).name)
    assert page.inner_text("#matches") == "0 rows found"


@pytest.mark.parametrize("interruption", ["Stop", "network"])
def test_an_interrupted_run_is_named_partial_and_goes_on(page, download, expect, interruption):
    texts, sent = [f"the cat sat on mat {n}" for n in range(130)], []

    def interrupt_the_second(route):
        sent.append(body_of(route.request)["texts"])
        if len(sent) != 2:
            route.continue_()
        elif interruption == "network":
            route.abort()

    page.route("**/v1/score", interrupt_the_second)
    drop(page, "a.txt", "\n".join(texts))
    page.click("#score-file")
    expect(page.locator("#file-count")).to_have_text("5 of 130 rows")
    assert download("TSV")[0] == "a.partial-5-of-130.scores.tsv"
    if interruption == "Stop":
        button(page, "Stop").click()
    # The download has shown that the service can be reached again.
    expect(page.locator("#file-activity")).to_contain_text("Stopped" if interruption == "Stop" else "is back")
    button(page, "Continue: 125 rows left").click()
    settle(page)
    name, content = download("JSON")
    assert (name, [record["text"] for record in json.loads(content)]) == ("a.scores.json", texts)
    assert sum(map(len, sent)) - len(sent[1]) == 130
    button(page, "Show more").click()
    assert column(page, "text") == texts
