"""The input and output that commands have in common."""

import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Annotated, Protocol, TypeVar

import typer

from pppl.batch.job import check_output
from pppl.batch.lines import STDIN, Row, open_bytes
from pppl.batch.records import alongside
from pppl.batch.rows import NO_TEXTS, InputOptions, Table, open_table
from pppl.errors import PpplError
from pppl.files import is_stream, writing
from pppl.options import OptionSet, option
from pppl.reports import Format, format_of
from pppl.reports.sheets import Result
from pppl.reports.summary import Tally

MODEL_HELP = "auto, zh, en, multilingual, a hub name or a folder."
File = Annotated[Path | None, typer.Argument(metavar="FILE", help="Text, TSV, CSV or JSON Lines; - is standard input.")]
Texts = Annotated[list[str] | None, typer.Option("--text", "-t", help="A text, instead of a file. Repeatable.")]
Model = Annotated[str, typer.Option("--model", "-m", help=MODEL_HELP)]
Restart = Annotated[bool, typer.Option("--restart", help="Throw away unfinished work on this output.")]


class _Fallible(Protocol):
    @property
    def error(self) -> str | None: ...


Outcome = TypeVar("Outcome", bound=_Fallible)


@dataclass(frozen=True, kw_only=True)
class Target(OptionSet):
    """Where results go."""

    output: Path | None = option(None, "A file, instead of standard output.", flags=["--output", "-o"])

    @property
    def path(self) -> Path | None:
        # Opening /dev/stdout anew would empty a file that the shell appends to.
        return None if self.output in (STDIN, Path("/dev/stdout")) else self.output

    @property
    def file(self) -> Path | None:
        """The path, if it is one that a job can keep its unfinished work beside."""
        return self.path if self.path and not is_stream(self.path) else None

    def check(self, *inputs: Path | None) -> None:
        """Fails now, rather than after the work."""
        if self.path:
            for source in inputs:
                check_output(source or STDIN, self.path)

    @contextmanager
    def as_file(self) -> Iterator[Path]:
        if self.file:
            yield self.file
            return
        with tempfile.TemporaryDirectory() as folder:
            yield (draft := Path(folder, "output"))
            with draft.open("rb") as finished, writing(self.path) as stream:
                shutil.copyfileobj(finished, stream)


@dataclass(frozen=True, kw_only=True)
class Output(Target):
    """Where results go."""

    format: Format | None = option(
        None, "By default the output's extension says; else a table on a terminal and JSON Lines in a pipe."
    )

    @property
    def chosen(self) -> Format:
        return self.format or (format_of(self.file) if self.file else "table" if self.on_terminal else "jsonl")

    @property
    def on_terminal(self) -> bool:
        return self.path is None and sys.stdout.isatty()

    def check(self, *inputs: Path | None) -> None:
        if self.chosen:
            super().check(*inputs)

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
                if (first := next(table.rows, None)) is None:
                    raise PpplError(NO_TEXTS)
                yield replace(table, rows=chain([first], table.rows))

    @contextmanager
    def through(
        self, task: Callable[[Iterable[str]], Iterable[Outcome]], tally: Tally
    ) -> Iterator[Iterator[tuple[Row, Outcome]]]:
        """Runs `task` on the texts, and tallies the rows that fail."""

        def counted(results: Iterable[tuple[Row, Outcome]]) -> Iterator[tuple[Row, Outcome]]:
            for row, outcome in results:
                tally.count(row.error or outcome.error, row.line)
                yield row, outcome

        with self.open() as table:
            yield counted(alongside(table.rows, task))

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
