"""How people are shown a score: its text cut into stretches that are shaded by surprise, and the terminal's table."""

import codecs
import io
import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple, cast

import regex
from rich.console import Console
from rich.text import Text

from pppl.reports.summary import is_repetitive, logprob_of
from pppl.score import REPEATS_ITSELF
from pppl.types import Record

# Surprise in nats at which each darker shade begins: probabilities of 37%, 5%, 0.2% and 0.01%.
SHADES = (1.0, 3.0, 6.0, 9.0)


class Stretch(NamedTuple):
    text: str
    logprob: float | None = None
    """None between tokens."""
    unknown: bool = False
    is_weakest: bool = False

    @property
    def shade(self) -> int:
        return bisect_right(SHADES, -(self.logprob or 0.0))


def stretches(record: Record) -> Iterator[Stretch]:
    """The whole text. Tokens that share a character are shown as one."""
    text, at = record["text"], 0
    merged: list[tuple[int, int, float, bool]] = []
    weakest = record["weakest"] if expectation(record) else {"start": 0, "end": 0}
    if not record.get("tokens") and weakest["end"]:
        yield from (
            Stretch(text[: weakest["start"]]),
            Stretch(text[weakest["start"] : weakest["end"]], is_weakest=True),
        )
        at = weakest["end"]
    for token in record.get("tokens", ()):
        start, end, unknown = token["start"], token["end"], token.get("unknown", False)
        logprob = logprob_of(token)
        if merged and start < merged[-1][1]:
            start, _, before, was_unknown = merged.pop()
            logprob, unknown = logprob + before, unknown or was_unknown
        merged.append((start, end, logprob, unknown))
    for start, end, logprob, unknown in merged:
        if start > at:
            yield Stretch(text[at:start])
        is_weakest = weakest["start"] <= start < end <= weakest["end"]
        yield Stretch(text[start:end] or ("∎" if end == len(text) else ""), logprob, unknown, is_weakest)
        at = end
    if at < len(text):
        yield Stretch(text[at:])


def expectation(record: Record) -> str:
    """As `低 → 高`, or only the word if the model cannot say. Nothing if the model expected just that word."""
    if not (weakest := record.get("weakest")):
        return ""
    if weakest["expected"] is None:
        return str(weakest["text"])
    return (
        "" if weakest["expected"].casefold() == weakest["text"].casefold() else "{text} → {expected}".format(**weakest)
    )


def rounded(value: float | None) -> str:
    if value is None or math.isinf(value):
        return "-inf" if value and value < 0 else "inf"
    return f"{value:.2e}" if abs(value) >= 1e7 else f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.2f}"


def notes(record: Record) -> list[str]:
    found = [f"{record['repetition']:.0%} repetition"] if is_repetitive(record) else []
    found += [record["flaw"]] if record.get("flaw") not in (None, REPEATS_ITSELF) else []
    return found + ([f"{record['unknown']} unknown"] if record["unknown"] else [])


# Each shade is darker than the last, so the order survives colour blindness.
_STYLES = ("", "black on #fff3b0", "black on #fec44f", "black on #f0802b", "bold #ffffff on #a8300a")
_LEGEND = ("over 37%", "5-37%", "0.2-5%", "0.01-0.2%", "less")
_HEADINGS = {"fluency": "fluency", "ppl": "perplexity", "word_ppl": "per word"}
_CONTROL = regex.compile(r"[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}\p{Cs}]")


def printable(text: str) -> str:
    """Control characters would let a text move the cursor, or rewrite the screen."""
    return _CONTROL.sub(lambda found: " " if found[0] in "\t\r\n" else "\ufffd", text)


def console_on(stream: IO[bytes]) -> Console:
    on_terminal = stream.isatty()
    return Console(
        file=cast(io.TextIOBase, codecs.getwriter("utf-8")(stream)),  # type: ignore[arg-type]
        force_terminal=on_terminal,
        width=None if on_terminal else 160,
        markup=False,
        emoji=False,
        highlight=False,
    )


def shaded(record: Record) -> Text:
    return Text.assemble(
        *(
            (
                printable(part.text),
                _STYLES[part.shade]
                + (" italic" if part.unknown else "")
                + (" bold underline" if part.is_weakest else ""),
            )
            for part in stretches(record)
        )
    )


def score_lines(records: Iterable[Record], with_legend: bool) -> Iterator[Text]:
    count, shown = 0, list[str]()
    for count, record in enumerate(records, 1):
        # A failed row does not show which figures there will be.
        figures: list[str] = [name for name in _HEADINGS if name in record or name in shown]
        if count == 1 or figures != shown:
            headings = "".join(f" {_HEADINGS[name]:>10}" for name in figures)
            yield Text(f"{'line':>5}{headings} {'tokens':>6}  text", style="bold")
            shown = figures
        failed = "error" in record
        values = {"ppl": "error"} if failed else {name: rounded(record[name]) for name in shown if name in record}
        cells = [f"{record.get('line', count):>5}", *(f"{values.get(name, ''):>10}" for name in shown)]
        remark = record["error"] if failed else ", ".join(notes(record))
        yield Text.assemble(
            " ".join(cells),
            f" {record['length']:>6}  ",
            shaded(record),
            (printable(f"  ({pointed})") if (pointed := expectation(record)) else "", "dim"),
            (printable(f"  [{remark}]") if remark else "", "red"),
        )
    if count and with_legend:
        keys = [part for label, style in zip(_LEGEND, _STYLES, strict=True) for part in (" ", (f" {label} ", style))]
        yield Text.assemble(("\nprobability:", "dim"), *keys, "  ", ("most out of place", "bold underline"))
