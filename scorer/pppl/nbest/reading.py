"""Groups of candidates from a file or folder of any format."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from io import BufferedReader
from itertools import chain, islice
from pathlib import Path
from typing import Any, cast

from pppl.errors import Option, PpplError, TextError
from pppl.files import decompressed
from pppl.nbest import espnet, grouped_table, kaldi, mlm_scoring
from pppl.nbest.gathering import Listed, Lookup, as_number
from pppl.nbest.options import NamedScore, NbestOptions
from pppl.tables.formats import named_format, read_table
from pppl.tables.header import SAMPLE_ROWS
from pppl.tables.lines import Lines
from pppl.tables.source import Source
from pppl.tables.table import Wanted
from pppl.tasks.reranking.groups import Group

_REFERENCE = "reference"
_EXAMPLE = '{"id": 1, "candidates": ["a text", "another"]}'


def read_groups(source: Path | Source, options: NbestOptions | None = None) -> Iterator[Group]:
    """A group that cannot be read has an `error`. One with no id gets its line's number."""
    source = source if isinstance(source, Source) else Source(source)
    with open_groups(source, options or NbestOptions()) as groups:
        yield from (group for group, _ in groups)


@contextmanager
def open_groups(source: Source, options: NbestOptions) -> Iterator[Iterator[tuple[Group, float]]]:
    """Each group comes with about what share of the source has been read. Raises at once if none can be read."""
    with ExitStack() as stack:
        references = stack.enter_context(closing(Lookup(options.encoding)))
        for path in options.references or ():
            references.add(_REFERENCE, path)
        if source.path.is_dir() or options.input_format == "espnet":
            listed = espnet.read(source.path, options)
        else:
            stored = stack.enter_context(source.stored_bytes())
            listed = _listed(cast(BufferedReader, decompressed(stored, source.path)), source, options)
            if size := not source.is_pipe and source.size:
                listed = (each._replace(share_read=each.share_read or stored.tell() / size) for each in listed)
        groups = ((_group(each, references), each.share_read or 0.0) for each in listed)
        first = list(islice(groups, SAMPLE_ROWS))
        if first and all(group.error for group, _ in first):
            raise PpplError(f"{source.name} has no group that can be read. {first[0][0].error}")
        yield chain(first, groups)


def side_files(options: NbestOptions) -> list[Path]:
    """What else groups are read from."""
    return [*(score.file for score in options.named_scores if score.file), *(options.references or ())]


def _listed(stream: BufferedReader, source: Source, options: NbestOptions) -> Iterator[Listed]:
    path, format = source.path, options.input_format
    if format == "kaldi":
        return kaldi.read(Lines(stream, source.name, options.encoding), options)
    if options.group_by:
        return grouped_table.read(read_table(stream, path, options, grouped_table.wanted(options)), options)
    if format == "mlm-scoring" or (format in (None, "json") and mlm_scoring.is_evident(stream)):
        listed = mlm_scoring.read(Lines(stream, source.name, options.encoding))
    else:
        listed = _objects(stream, source, options)
    return (_with_scores(each, options.named_scores) for each in listed)


def _objects(stream: BufferedReader, source: Source, options: NbestOptions) -> Iterator[Listed]:
    """JSON Lines, a JSON array or Parquet, with a whole group in each row."""
    format = options.input_format or named_format(source.path)
    advice = (
        f" Each line must be like {_EXAMPLE}. For a candidate in each row of a table, pass ",
        *(Option("group_by", "COLUMN"), "; for lines `UTT-N words`, ", Option("input_format", "kaldi"), "."),
    )
    if format in ("tsv", "csv", "xlsx"):
        raise PpplError(f"{source.name} is a table.", *advice)
    options = replace(options, input_format=format if format in ("json", "parquet") else "jsonl")
    try:
        rows = read_table(stream, source.path, options, Wanted()).rows
    except PpplError as error:
        raise PpplError(*error.parts, *advice) from None
    first = list(islice(rows, SAMPLE_ROWS))
    if first and not any("candidates" in row.cells for row in first):
        raise PpplError(f"{source.name} has no groups.", *advice)
    return (Listed(row.line, row.cells.get("id"), row.error or dict(row.cells)) for row in chain(first, rows))


def _with_scores(listed: Listed, scores: Sequence[NamedScore]) -> Listed:
    """Moves the fields that are named as scores among each candidate's `scores`."""
    if (
        not scores
        or isinstance(content := listed.content, PpplError)
        or not isinstance(content.get("candidates"), list)
    ):
        return listed

    def moved(candidate: Any) -> dict[str, Any]:
        fields = dict(candidate) if isinstance(candidate, Mapping) else {"text": candidate}
        own = dict(fields["scores"]) if isinstance(fields.get("scores"), Mapping) else {}
        for score in scores:
            value = (fields if score.place in fields else own).pop(score.place, None)
            own[score.name] = as_number(value, f"a candidate's {score.place!r}", score.sign)
        return fields | {"scores": own}

    try:
        return listed._replace(content=content | {"candidates": list(map(moved, content["candidates"]))})
    except TextError as error:
        return listed._replace(content=TextError(*error.parts, line=listed.line))


def _group(listed: Listed, references: Lookup) -> Group:
    name = listed.line if listed.id is None else listed.id
    if isinstance(listed.content, PpplError):
        return Group(listed.id, [], error=str(listed.content))
    try:
        group = Group.of(listed.content)._replace(id=name)
    except TextError as error:
        return Group(listed.id, [], error=str(TextError(*error.parts, line=listed.line)))
    found = references.find(_REFERENCE, str(name))
    return group._replace(reference=found[0]) if found else group
