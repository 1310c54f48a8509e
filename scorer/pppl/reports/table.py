"""The terminal's view: each token coloured by its surprise."""

import codecs
import io
from collections.abc import Iterable
from typing import IO, cast

import regex
from rich.console import Console
from rich.text import Text

from pppl.reports.shading import notes, rounded, stretches
from pppl.types import Record

# Each shade is darker than the last, so the order survives colour blindness.
_STYLES = ("", "black on #fff3b0", "black on #fec44f", "black on #f0802b", "bold #ffffff on #a8300a")
_LEGEND = ("over 37%", "5-37%", "0.2-5%", "0.01-0.2%", "less")
_HEADINGS = {"fluency": "fluency", "word_ppl": "per word"}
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
        *((printable(part.text), _STYLES[part.shade] + " underline" * part.unknown) for part in stretches(record))
    )


def write_table(records: Iterable[Record], stream: IO[bytes]) -> None:
    console = console_on(stream)
    count, shown = 0, list[str]()
    for count, record in enumerate(records, 1):
        # A failed row does not show which figures there will be.
        figures: list[str] = [name for name in _HEADINGS if name in record or name in shown]
        if count == 1 or figures != shown:
            headings = "".join(f" {_HEADINGS[name]:>10}" for name in figures)
            console.print(f"{'line':>5} {'perplexity':>10}{headings} {'tokens':>6}  text", style="bold")
            shown = figures
        failed = "error" in record
        cells = [f"{record.get('line', count):>5}", f"{'error' if failed else rounded(record['ppl']):>10}"]
        cells += [f"{rounded(record[name]) if name in record else '':>10}" for name in shown]
        remark = record["error"] if failed else ", ".join(notes(record))
        line = Text.assemble(
            " ".join(cells),
            f" {record['length']:>6}  ",
            shaded(record),
            (printable(f"  [{remark}]") * bool(remark), "red"),
        )
        console.print(line, soft_wrap=True)
    if count and console.is_terminal:
        keys = [part for label, style in zip(_LEGEND, _STYLES, strict=True) for part in (" ", (f" {label} ", style))]
        console.print(Text.assemble(("\nprobability:", "dim"), *keys))
