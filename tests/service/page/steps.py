import json
from urllib.parse import unquote


def body_of(request):
    return json.loads(unquote(request.headers["x-body"]))


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def submit(page, text, action):
    page.fill("#text", text)
    button(page, action).click()
    page.wait_for_selector("#text-activity progress", state="hidden")


def fits_the_screen(page):
    """Neither the page nor any table in it needs scrolling sideways."""
    widths = "[document.documentElement, ...document.querySelectorAll('.scrolls:not(#preview)')]"
    return page.evaluate(f"{widths}.every((each) => each.scrollWidth <= each.clientWidth)")


def selected_text(locator):
    return locator.evaluate("(card) => (getSelection().selectAllChildren(card), getSelection().toString().trim())")
