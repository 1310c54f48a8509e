"""A table of corrections that stands in for the model."""

import re

from tests.service.page.steps import body_of

CORRECTIONS = {
    "teh": ("spelling", ["the", "ten"]),
    "their": ("spelling", ["there"]),
    "leter": ("spelling", ["letter"]),
    "unhappys": ("spelling", ["unhappy"]),
    "(?<=a )mat": ("spelling", ["map"]),
    "布": ("spelling", ["步"]),
    "衣(?=见)": ("spelling", ["一"]),
    "衣(?=经)": ("spelling", ["已"]),
    "(?<=is) is": ("extra", [""]),
    "(?<=the) the": ("extra", [""]),
    "(?<=图)(?=馆)": ("missing", ["书"]),
    "(?<=want )(?=go)": ("missing", ["to "]),
    r"(?<=He )go\b": ("form", ["goes"]),
    r"\ba(?= apple)": ("form", ["an"]),
}


def checked(text, ignore):
    protected = [found.span() for entry in ignore for found in re.finditer(re.escape(entry), text)]
    findings = [
        {"start": found.start(), "end": found.end(), "kind": kind, "suggestions": [{"text": each} for each in texts]}
        for pattern, (kind, texts) in CORRECTIONS.items()
        for found in re.finditer(pattern, text)
        if not any(start < found.end() and found.start() < end for start, end in protected)
    ]
    return {"text": text, "findings": sorted(findings, key=lambda finding: finding["start"])}


def answer(route):
    body = body_of(route.request)
    route.fulfill(json={"results": [checked(text, body.get("ignore", [])) for text in body["texts"]]})
