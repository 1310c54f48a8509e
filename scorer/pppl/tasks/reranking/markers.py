"""What recognisers write that was not said: `[NOISE]`, `<sil>`, and the tags of Whisper and SenseVoice, as `<|zh|>`."""

import regex

TAG = regex.compile(r"<\|[^<>|\s]{0,40}\|>")
_NOISE = r"<[A-Za-z_/-]+>|\[[A-Za-z_-]+\]|\{[A-Za-z_-]+\}|\+\+[A-Za-z_]+\+\+"
# One that touches a Latin word is a part of the text, as in `items[i]` or `<b>bold</b>`.
MARKER = regex.compile(rf"({TAG.pattern}|(?<![A-Za-z0-9])(?:{_NOISE})(?![A-Za-z0-9]))")
_MARKERS = regex.compile(rf"(?:(?<!\s)\s++)?(?:{MARKER.pattern}\s*+)+")
_UNKNOWN_WORD = regex.compile(r"[^\w|]+(unk|unknown|oov|spoken_noise)\W+", regex.IGNORECASE)
_SPACED_SIDES = regex.compile(r"\p{ASCII}[A-Za-z0-9]")


def without_markers(text: str) -> str:
    """A marker of an unknown word stays, since a word was said there."""

    def replacement(run: regex.Match[str]) -> str:
        if unknown := list(filter(_UNKNOWN_WORD.fullmatch, run.captures(1))):
            return f" {' '.join(unknown)} "
        sides = text[max(0, run.start() - 1) : run.start()] + text[run.end() : run.end() + 1]
        return " " if _SPACED_SIDES.fullmatch(sides) or run[0] != run[0].rstrip() else ""

    return _MARKERS.sub(replacement, text).strip() if MARKER.search(text) else text
