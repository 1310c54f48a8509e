"""The input and output that commands have in common."""

import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from pppl.batch.job import check_output
from pppl.batch.lines import STDIN, open_bytes
from pppl.batch.rows import InputOptions, Row, Table, open_table
from pppl.errors import PpplError
from pppl.files import is_stream, writing
from pppl.options import OptionSet, option
from pppl.reports import Format, format_of
from pppl.reports.sheets import Result

MODEL_HELP = "auto, zh, en, multilingual, a hub name or a folder."
File = Annotated[Path | None, typer.Argument(metavar="FILE", help="Text, TSV, CSV or JSON Lines; - is standard input.")]
Texts = Annotated[list[str] | None, typer.Option("--text", "-t", help="A text, instead of a file. Repeatable.")]
Model = Annotated[str, typer.Option("--model", "-m", help=MODEL_HELP)]
Restart = Annotated[bool, typer.Option("--restart", help="Throw away unfinished work on this output.")]


@dataclass(frozen=True, kw_only=True)
class Output(OptionSet):
    """Where results go."""

    output: Path | None = option(None, "A file, instead of standard output.", flags=["--output", "-o"])
    format: Format | None = option(
        None, "By default the output's extension says; else a table on a terminal and JSON Lines in a pipe."
    )

    @property
    def path(self) -> Path | None:
        return None if self.output == STDIN else self.output

    @property
    def chosen(self) -> Format:
        if self.format or self.path is None or is_stream(self.path):
            return self.format or ("table" if self.on_terminal else "jsonl")
        return format_of(self.path)

    @property
    def on_terminal(self) -> bool:
        return self.path is None and sys.stdout.isatty()

    def check(self, *inputs: Path | None) -> None:
        """Fails now, rather than after the work."""
        if self.chosen and self.path:
            for source in inputs:
                check_output(source or STDIN, self.path)

    def write(self, result: Result) -> None:
        with writing(self.path) as stream:
            result.write(self.chosen, stream)


@dataclass(frozen=True)
class Source:
    """`--text`, a file or standard input."""

    file: Path | None
    texts: list[str] | None
    reading: InputOptions

    def __post_init__(self) -> None:
        if self.file and self.texts:
            raise PpplError("Give either a file or --text, not both.")
        if not self.file and not self.texts and sys.stdin.isatty():
            raise PpplError("Give a file, --text TEXT, or - to type texts.")

    @property
    def path(self) -> Path:
        return self.file or STDIN

    @property
    def rereadable(self) -> bool:
        return bool(self.texts) or (self.path != STDIN and not is_stream(self.path))

    @property
    def typed(self) -> bool:
        return not self.texts and self.path == STDIN and sys.stdin.isatty()

    @contextmanager
    def open(self) -> Iterator[Table]:
        if self.texts:
            yield Table(Row(None, text) for text in self.texts)
        else:
            with open_table(self.path, self.reading) as table:
                yield table

    def work(self, estimate: Callable[[str], float]) -> Iterable[float] | None:
        """Each row's share of the progress bar, where the rows can be read ahead."""

        def each() -> Iterator[float]:
            with self.open() as table:
                yield from (estimate(row.usable) for row in table.rows)

        return each() if self.rereadable else None

    @contextmanager
    def as_file(self) -> Iterator[Path]:
        """A job reads its input more than once, so a pipe is copied first."""
        if self.rereadable:
            yield self.path
            return
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, "input" if self.path == STDIN else self.path.name.removesuffix(".gz"))
            with open_bytes(self.path) as stream, copy.open("wb") as file:
                shutil.copyfileobj(stream, file)
            yield copy
