"""Reading minimal pairs."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from pppl.errors import Option, PpplError
from pppl.jobs.entries import Entry, Input
from pppl.options import option
from pppl.tables.header import is_number
from pppl.tables.options import TableOptions
from pppl.tables.source import Source
from pppl.tables.table import Row, Table, Wanted, as_string
from pppl.tables.texts import Column, Columns, cell
from pppl.tasks.pairs import Pair

_SENTENCE = "(?:sentence|sent|text)"
_GOOD = re.compile(rf"({_SENTENCE}[ _-])?(good|grammatical|acceptable|correct)([ _-]{_SENTENCE})?")
_BAD = re.compile(rf"({_SENTENCE}[ _-])?(bad|ungrammatical|unacceptable|incorrect|wrong)([ _-]{_SENTENCE})?")
_GROUPS = ("linguistics_term", "phenomenon")
_LABEL = re.compile(r"[\w.:/-]*\w", re.ASCII)


@dataclass(frozen=True, kw_only=True)
class PairOptions(TableOptions):
    """How a file is read."""

    good: str | None = option(
        None, "Name or number (from 1) of the column with the good sentence.", flags=["--good", "--column"]
    )
    bad: str | None = option(None, "Name or number (from 1) of the column with the bad sentence.")
    group_by: str | None = option(
        None, "The column with each pair's group; by default `linguistics_term` or `phenomenon`."
    )


@contextmanager
def read_pairs(options: PairOptions, source: Source) -> Iterator[Input]:
    asked = [name for name in (options.good, options.bad) if name]
    wanted = Wanted(asked, lambda name: bool(_GOOD.fullmatch(name) or _BAD.fullmatch(name)), 2 + bool(options.group_by))
    with source.open(options, wanted) as table:
        if table.layout.format == "txt" and next(table.rows, None):
            raise PpplError(f"{table.name} is not a table. Pairs need two columns, or the keys good and bad.")
        columns = Columns(table)
        if not columns.sample:
            yield Input(iter(()))
            return
        if options.group_by:
            group = columns.asked(options.group_by, "the group", "group_by")
        else:
            group = next(filter(None, (columns.usual(name.__eq__) for name in _GROUPS)), ())
        sides = _sides(table, columns, options, group)

        def entry(row: Row) -> Entry:
            good, bad = (columns.text(row, side) for side in sides)
            if isinstance(good, str) and isinstance(bad, str):
                return Entry(Pair(good, bad, as_string(cell(row, group)) if group else None), row.line)
            return Entry(None, row.line, next(each for each in (good, bad) if isinstance(each, PpplError)))

        yield Input(map(entry, columns.rows), table.layout, table.share_read)


def _sides(table: Table, columns: Columns, options: PairOptions, group: Column) -> tuple[Column, Column]:
    good = columns.asked(options.good, "the good sentence", "good") if options.good else None
    bad = columns.asked(options.bad, "the bad sentence", "bad") if options.bad else None
    good = good or columns.usual(lambda name: bool(_GOOD.fullmatch(name)))
    bad = bad or columns.usual(lambda name: bool(_BAD.fullmatch(name)))
    others: list[Column] = [(name,) for name in columns.stored_names if (name,) != group]
    if len(others) < 2 and not (good and bad):
        raise PpplError(f"{table.name} has no pairs, which need two columns.")
    if len(others) == 2 and not (good and bad) and not _has_labels(columns, others):
        if options.good or options.bad:
            (other,) = [each for each in others if each != (good or bad)][:1]
            good, bad = good or other, bad or other
        elif not table.layout.has_header or good == others[0]:
            good, bad = others
    if not good or not bad or good == bad:
        error = columns.undecided("the good sentence, and which the bad", Option("good"), Option("bad"))
        may_be_a_pair = bool(table.layout.has_header and table.layout.columns and not options.header)
        raise PpplError(*error.parts, *((" If these are a pair, pass ", Option("header", False), ".") * may_be_a_pair))
    return good, bad


def _has_labels(columns: Columns, sides: list[Column]) -> bool:
    """Whether one column holds numbers or single words, such as ids, beside the other's sentences."""
    first, second = ([as_string(cell(row, side)).strip() for row in columns.sample if not row.error] for side in sides)

    def are_labels(values: list[str]) -> bool:
        return all(is_number(value) or (len(values) > 1 and _LABEL.fullmatch(value)) for value in values)

    return are_labels(first) != are_labels(second)
