import shutil

import pytest

from tests.service.page.checker import answer

OWN_ADDRESSES = ("http://127.0.0.1", "data:", "blob:")
# Playwright drives the system's Firefox through WebDriver BiDi. From 1.65 it needs a newer one than the ESR.
BROWSERS = {"chromium": (["chromium"], None), "firefox": (["firefox-esr", "firefox"], "moz-firefox")}
# In Firefox, Playwright cannot read the body of a request that it has intercepted.
COPY_BODIES_TO_HEADERS = """{
  const send = fetch;
  window.fetch = (url, options) => {
    const copy = /(score|check)$/.test(url) && options.body.length < 9000 && encodeURIComponent(options.body);
    return send(url, copy ? { ...options, headers: { ...options.headers, "x-body": copy } } : options);
  };
}"""


@pytest.fixture(scope="session")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="module", params=BROWSERS)
def browser(request, downloads):
    from playwright.sync_api import sync_playwright

    programs, channel = BROWSERS[request.param]
    if not (program := next(filter(None, map(shutil.which, programs)), None)):
        pytest.skip(f"{request.param} is not installed")
    with sync_playwright() as playwright:
        saving = {"browser.download.folderList": 2, "browser.download.dir": str(downloads)}
        yield getattr(playwright, request.param).launch(
            executable_path=program, channel=channel, downloads_path=downloads, firefox_user_prefs=saving
        )


@pytest.fixture(scope="session")
def address(serving, bert_flags):
    with serving(*bert_flags, "--max-work", "20000") as (_, address):
        yield address


@pytest.fixture(scope="module")
def context(browser):
    context = browser.new_context(viewport={"width": 390, "height": 800})
    context.add_init_script(COPY_BODIES_TO_HEADERS)
    return context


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


@pytest.fixture
def editor(page):
    page.route("**/v1/check", answer)
    return page


@pytest.fixture
def new_tab(context, address, page):
    """Opens the page again in the same browser."""
    tabs = []

    def open_tab():
        tabs.append(context.new_page())
        tabs[-1].goto(address)
        return tabs[-1]

    yield open_tab
    for tab in tabs:
        tab.close()


@pytest.fixture(scope="session")
def expect():
    from playwright.sync_api import expect

    expect.set_options(timeout=30_000)
    return expect
