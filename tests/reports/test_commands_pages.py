"""Each command's HTML report: what it says, and how it lays out."""

import html
import json
import re
import shutil

import pytest

from tests.service.page.steps import fits_the_screen

SENTENCE = "the unhappy cats sat on the mat playing their book on a desk"
LONG_ID = "0123456789" * 12
GROUP = {
    "reference": "the cat sat",
    "candidates": [{"text": "the cat sat", "score": -9}, {"text": SENTENCE, "score": 0}],
}
INPUTS = {
    "score": ("in.tsv", f"id\ttext\n{LONG_ID}\t{SENTENCE}\nreview-2\t{'a' * 200}\nreview-3\t今天很好\nreview-4\t\n"),
    "pairs": ("in.tsv", f"good\tbad\n{SENTENCE}\tsat cat\nthe mat\t \n"),
    "rank": ("in.jsonl", json.dumps({"id": "first", **GROUP})),
    "compare": ("in.txt", SENTENCE),
    "words": ("in.tsv", f"participant\tcondition\tlist\ttext\nparticipant-000017\treduced relative\tA\t{SENTENCE}\n"),
    "check": ("in.txt", SENTENCE),
}
CLIPPED_CELLS = """[...document.querySelectorAll("td")]
  .filter((cell) => cell.scrollWidth > cell.clientWidth + 1).map((cell) => cell.textContent)"""
BROKEN_WORDS = r"""[...document.querySelectorAll("td, td span")].flatMap((cell) => [...cell.childNodes])
  .flatMap((node) => [...(node.data ?? "").matchAll(/\b[a-z]{2,20}\b/g)].filter(({ 0: word, index }) => {
    const range = new Range();
    range.setStart(node, index), range.setEnd(node, index + word.length);
    return range.getClientRects().length > 1;
  }).map(String))"""


@pytest.fixture
def report(command, bert_flags, tmp_path):
    def write(name):
        source, page = tmp_path / INPUTS[name][0], tmp_path / f"{name}.html"
        source.write_text(INPUTS[name][1], "utf-8")
        assert command(name, source, *bert_flags, "-o", page).status in (0, 1)
        return page

    return write


def text_of(page):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", page.read_text("utf-8").split("<body>")[1])).split())


@pytest.mark.parametrize("name", INPUTS)
def test_the_title_names_the_command_and_the_file(report, name):
    assert re.search(rf"<title>pppl {name}: .*{INPUTS[name][0]}</title>", report(name).read_text("utf-8"))


def test_pairs_shows_those_that_failed(report):
    text = text_of(report("pairs"))
    assert "could not be scored: 1 of 2 pairs" in text and "the mat" in text.split("Not scored")[1]


def test_rank_opens_with_its_error_rates_and_weights(report):
    head = text_of(report("rank")).split("first")[0]
    assert "before after at best 366.67%" in head and "prior 1 logprob 0.3 length 0" in head


def test_score_shows_a_long_id_whole(report):
    assert LONG_ID in text_of(report("score"))


def test_compare_says_so_when_no_text_moves(command, bert_flags, tmp_path):
    (tmp_path / "in.txt").write_text("the cat\na dog sat\non the mat\n")  # Each word is one piece.
    command("compare", tmp_path / "in.txt", *bert_flags, "-o", tmp_path / "out.html")
    assert text_of(tmp_path / "out.html").endswith("correlation of 1.000 No text moves.")


@pytest.mark.extra
@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
def test_every_report_fits_the_window_and_neither_breaks_a_word_nor_clips_a_cell(report):
    from playwright.sync_api import sync_playwright

    paths = [report(name) for name in INPUTS]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for path in paths:
            page.goto(path.as_uri())
            for width in 390, 700, 1200:
                page.set_viewport_size({"width": width, "height": 800})
                faults = page.evaluate(BROKEN_WORDS) + page.evaluate(CLIPPED_CELLS)
                assert (fits_the_screen(page), faults) == (True, []), (path.name, width)


@pytest.mark.extra
@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
def test_the_table_of_scores_is_sorted_and_searched(report):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(report("score").as_uri())
        figures = page.locator("#all td[data-label=perplexity]:visible")
        for descending in False, True:
            page.click("#all th:has-text('perplexity') button")
            *scored, failed = [float(cell.get_attribute("data-value") or "nan") for cell in figures.all()]
            assert scored == sorted(scored, reverse=descending) and failed != failed
        page.fill("#search", "REVIEW-3")
        assert page.locator("#all .text:visible").all_inner_texts() == ["今天很好"]
