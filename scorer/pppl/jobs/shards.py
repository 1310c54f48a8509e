"""Many files with an output for each: which files they are, what the outputs are called, and which are finished."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import orjson

from pppl.errors import Option, PpplError
from pppl.files import compression, extension, replacing
from pppl.jobs.output import Output, Target
from pppl.jobs.workspace import Workspace
from pppl.reports import Format
from pppl.tables.formats import FORMATS, ONLY_READ, named_format
from pppl.tables.options import FormatOptions
from pppl.tables.source import Source
from pppl.types import Record

STATE = ".pppl"
"""The hidden folder, among the outputs, that says what each was made from."""
_RECEIPT_FORMAT = 1
_LOCK_SECONDS = 30  # A shard is retried at once when its machine is lost, whose lock may last a little longer.


def is_table(path: Path) -> bool:
    return bool(named_format(path)) or not extension(path)


def find_sources(
    paths: Sequence[Path],
    output: Path | None,
    reading: FormatOptions | None = None,
    is_input: Callable[[Path], bool] = is_table,
) -> tuple[list[Source], list[Path]]:
    """The files, with each folder's in the order of their names, and those in folders that are no inputs."""
    sources, others = [], []
    for path in paths:
        if not path.is_dir():
            sources.append(Source(path))
            continue
        files = list(_files_in(path, output.resolve() if output else None))
        taken = dict.fromkeys(files if reading and reading.input_format else filter(is_input, files))
        others += [file for file in files if file not in taken]
        if not (found := [Source(file, inner_path=file.relative_to(path)) for file in taken]):
            raise PpplError(f"{path} has no files of a known format. Name theirs with ", Option("input_format"), ".")
        sources += found
    return sources, others


def _files_in(folder: Path, output: Path | None) -> Iterator[Path]:
    """Leaves out hidden files, Spark's `_SUCCESS`, Office's `~$` files, and a job's own files."""
    for path in sorted(folder.iterdir()):
        if not (path.name.startswith((".", "_", "~$")) or path.suffix == ".unfinished" or path.resolve() == output):
            yield from _files_in(path, output) if path.is_dir() else [path]


def _report_name(source: Source, format: Format | None) -> tuple[Path, Format]:
    """A shard's report has the shard's name and format. Plain text has no place for scores, so it gets JSON Lines."""
    name, own = source.inner_name, named_format(source.path)
    if own and own != "txt" and format in (None, own) and (own != "xlsx" or extension(name) == own):
        return name, own
    format = format or (own if own and own != "txt" else "jsonl")
    is_binary = format in FORMATS and FORMATS[format].extra
    return renamed(name, "txt" if format == "table" else format, "" if is_binary else compression(name)), format


def renamed(name: Path, new_extension: str, new_compression: str) -> Path:
    stem = name.with_suffix("") if compression(name) else name
    stem = stem.with_suffix("") if named_format(stem) else stem
    return stem.with_name(f"{stem.name}.{new_extension}{new_compression}")


@dataclass(frozen=True)
class Shard:
    source: Source
    folder: Path
    name: Path
    """Of its output, inside the folder."""
    format: Format = "jsonl"

    @property
    def output(self) -> Path:
        return self.folder / self.name

    @property
    def workspace(self) -> Workspace:
        return Workspace(self.output, self._state_path("unfinished"), _LOCK_SECONDS)

    def _state_path(self, suffix: str) -> Path:
        return self.folder / STATE / "shards" / f"{self.name}.{suffix}"

    def finished(self, made_from: Record) -> Record | None:
        """What `mark_finished` was told, if the output is still the one that was made from just this."""
        with suppress(OSError, ValueError, KeyError, TypeError):
            receipt = orjson.loads(self._state_path("receipt").read_bytes())
            # An option that a later release adds makes no difference while it is unset.
            asked = {name: value for name, value in made_from.items() if name in receipt["made_from"] or _is_set(value)}
            fits = receipt["format"] == _RECEIPT_FORMAT and receipt["made_from"] == asked
            if fits and receipt["output"] == Source(self.output).digest():
                return dict(receipt["outcome"])
        return None

    def mark_finished(self, made_from: Record, outcome: Record) -> None:
        receipt = {"format": _RECEIPT_FORMAT, "made_from": made_from, "output": Source(self.output).digest()}
        with replacing(self._state_path("receipt"), self.workspace.draft) as file:
            file.write(orjson.dumps({**receipt, "outcome": outcome}))


def _is_set(value: object) -> bool:
    return any(value) if isinstance(value, list) else bool(value)


def shards_of(sources: Sequence[Source], target: Target) -> list[Shard]:
    folder = target.folder
    assert folder
    if isinstance(target, Output):
        return [Shard(source, folder, *_report_name(source, target.format)) for source in sources]
    names = [source.inner_name for source in sources]
    names = [renamed(name, "xlsx", compression(name)) if extension(name) in ONLY_READ else name for name in names]
    return [Shard(source, folder, name) for source, name in zip(sources, names, strict=True)]


def check_shards(shards: Sequence[Shard]) -> None:
    """Raises if an output would replace an input or another output."""
    if any(shard.source.texts or shard.source.is_pipe or shard.source.copy for shard in shards):
        raise PpplError("A folder takes an output for each input file. Give ", Option("output"), " a file name.")
    taken = {shard.source.path.resolve(strict=True): "an input" for shard in shards}
    for shard in shards:
        if (output := shard.output.resolve()) in taken:
            raise PpplError(
                f"The output of {shard.source.name} would be {shard.output}, which is {taken[output]}. Rename one, "
                "give the folder that holds both, or choose another ",
                *(Option("output"), "."),
            )
        taken[output] = f"that of {shard.source.name}"
