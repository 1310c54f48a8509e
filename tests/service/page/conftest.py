import shutil

import pytest

OWN_ADDRESSES = ("http://127.0.0.1", "data:", "blob:")
# Playwright drives the system's Firefox through WebDriver BiDi.
BROWSERS = {"chromium": (["chromium"], None), "firefox": (["firefox-esr", "firefox"], "moz-firefox")}


@pytest.fixture(scope="package", params=BROWSERS)
def browser(request):
    from playwright.sync_api import sync_playwright

    programs, channel = BROWSERS[request.param]
    if not (program := next(filter(None, map(shutil.which, programs)), None)):
        pytest.skip(f"{request.param} is not installed")
    with sync_playwright() as playwright:
        yield getattr(playwright, request.param).launch(executable_path=program, channel=channel)


@pytest.fixture(scope="session")
def address(serving, bert_flags):
    with serving(*bert_flags, "--max-work", "20000") as (_, address):
        yield address


@pytest.fixture(scope="package")
def context(browser):
    return browser.new_context(viewport={"width": 390, "height": 800})


@pytest.fixture
def page(context, address):
    """The page as a first visitor sees it, on a phone. A script's error or an outside request fails the test."""
    page, problems = context.new_page(), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda sent: sent.url.startswith(OWN_ADDRESSES) or problems.append(sent))
    page.goto(f"{address}/static/icon.svg")
    page.evaluate("localStorage.clear()")
    page.goto(address)
    yield page
    page.close()
    assert not problems


@pytest.fixture(scope="session")
def expect():
    from playwright.sync_api import expect

    expect.set_options(timeout=30_000)
    return expect
