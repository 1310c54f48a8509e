"""The files of `rank`: groups of candidates, and saved weights."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from itertools import chain, islice
from pathlib import Path

import orjson

from pppl.errors import PpplError, TextError
from pppl.files import writing
from pppl.jobs.entries import Entry, Input
from pppl.reports.strict_json import write_document
from pppl.tables.header import SAMPLE_ROWS
from pppl.tables.options import TableOptions
from pppl.tables.source import Source
from pppl.tables.table import Row, Wanted
from pppl.tasks.rank import Group, Weights

_WEIGHTS_FORMAT = 1


@contextmanager
def read_groups(encoding: str, source: Source) -> Iterator[Input]:
    """A group with no id gets its line number."""

    def entry(row: Row) -> Entry:
        if row.error:
            return Entry(None, row.line, row.error)
        try:
            group = Group.of(row.cells)
        except TextError as error:
            return Entry(None, row.line, PpplError(*error.parts, line=row.line))
        return Entry(group._replace(id=row.line) if group.id is None else group, row.line)

    with source.open(TableOptions(input_format="jsonl", encoding=encoding), Wanted()) as table:
        entries = map(entry, table.rows)
        if (first := list(islice(entries, SAMPLE_ROWS))) and all(each.error for each in first):
            example = '{"id": 1, "candidates": ["a text", "another"]}'
            raise PpplError(f"{table.name} has no groups: each line must be like {example}. {first[0].error}")
        yield Input(chain(first, entries), table.layout, table.share_read)


def save_weights(weights: Weights, path: Path) -> None:
    with writing(path) as stream:
        write_document({"format": _WEIGHTS_FORMAT, **asdict(weights)}, stream)


def load_weights(path: Path) -> Weights:
    try:
        stored = orjson.loads(path.read_text("utf-8-sig"))
        if stored.get("format", _WEIGHTS_FORMAT) > _WEIGHTS_FORMAT:
            raise PpplError(f"{path} is from a newer pppl. Upgrade pppl to use it.")
        return Weights(
            float(stored["prior"]), float(stored["logprob"]), float(stored["length"]), stored.get("fitted_with")
        )
    except (AttributeError, KeyError, TypeError, ValueError):
        raise PpplError(f'{path} must be a JSON object with the numbers "prior", "logprob" and "length".') from None
