"""The rows that `filter` dropped, each with its reason and its scores."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from pppl.files import writing
from pppl.jobs.entries import Input
from pppl.jobs.filter_rules import KEPT
from pppl.tables.formats import named_format, writer_of
from pppl.tables.options import TableFormat
from pppl.tables.source import Source, output_mode
from pppl.tables.table import OutputTable, Row, in_batches
from pppl.types import Record


def rejected_format(path: Path) -> TableFormat:
    """Plain text has no columns for the reason."""
    format = named_format(path)
    return "tsv" if format is None or format == "txt" else format


def write_rejected(
    path: Path, opened: Input, sources: Sequence[Source], judged: Iterable[tuple[Sequence[Record], str]]
) -> None:
    """Of a row with several texts, it gives the lowest fluency and the highest perplexity."""
    pooled = len(sources) > 1
    own: dict[str, type] = {"file": str} if pooled else {}
    own |= {"line": int, "reason": str, "fluency": float, "ppl": float, "error": str}

    def rows() -> Iterator[tuple[list[Any], Row]]:
        for entries, (records, verdict) in zip(
            in_batches(opened.entries, len(opened.text_columns)), judged, strict=False
        ):
            if verdict != KEPT:
                found = {key: [each[key] for each in records if each.get(key) is not None] for key in own}
                fluency, ppl = min(found["fluency"], default=None), max(found["ppl"], default=None)
                first, error = entries[0], next(filter(None, found["error"]), None)
                yield [*[first.file] * pooled, first.line, verdict, fluency, ppl, error], first.origin.row

    with writing(path, mode=output_mode(sources)) as stream:
        writer_of(rejected_format(path))(OutputTable(own, rows(), opened.layout), stream)
