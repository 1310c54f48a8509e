"""Takes the docs' pictures of the web page: `python -m scripts.screenshot`."""

import shutil

from playwright.sync_api import sync_playwright

from scripts.measuring import PPPL, RESULTS, serving

TEXT = """今天天气很好，我们去公园散布吧。
We left our coats over their by the door.
今天天气很好。"""
DRAFT = """少先队员因该为老人让坐。
I recieved your letter and put it on the the desk."""


def main() -> None:
    with serving([*PPPL, "serve", "--port"]) as address, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1000, "height": 780}, device_scale_factor=1.5)
        page.goto(address)
        page.fill("#text", TEXT)
        page.press("#text", "Control+Enter")
        page.locator(".token", has_text="their").click()
        page.locator("#tip", has_text="The model expected").wait_for()
        page.screenshot(path=RESULTS.parent / "docs/page.png")
        page.fill("#text", DRAFT)
        page.get_by_role("button", name="Proofread").click()
        page.get_by_role("button", name="Replace recieved with received").click()
        page.screenshot(path=RESULTS.parent / "docs/proofreading.png")


if __name__ == "__main__":
    main()
