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


def finding(page, index):
    return page.locator(".finding").nth(index)


def type_at(page, caret, keys, replacing=0):
    select = "(box, [start, end]) => (box.focus(), box.setSelectionRange(start, end))"
    page.locator("#text").evaluate(select, [caret, caret + replacing])
    if replacing:
        page.keyboard.press("Delete")
    page.keyboard.type(keys)


def is_in_the_window(locator):
    inside = "({ top, left, bottom, right }) => top >= 0 && left >= 0 && bottom <= innerHeight && right <= innerWidth"
    return locator.evaluate(f"(each) => ({inside})(each.getBoundingClientRect())")


def fits_the_screen(page):
    """Neither the page nor any table in it needs scrolling sideways."""
    widths = "[document.documentElement, ...document.querySelectorAll('.scrolls:not(#preview)')]"
    return page.evaluate(f"{widths}.every((each) => each.scrollWidth <= each.clientWidth)")


def selected_text(locator):
    return locator.evaluate("(card) => (getSelection().selectAllChildren(card), getSelection().toString().trim())")
