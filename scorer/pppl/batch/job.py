"""Scoring a whole file into another, carrying on from wherever an earlier attempt stopped."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import IO, Any

from pppl.batch.journal import Journal
from pppl.batch.lines import STDIN, Row
from pppl.batch.records import score_rows
from pppl.batch.rows import NO_TEXTS, InputOptions, Table, open_table
from pppl.batch.workspace import Workspace
from pppl.errors import PpplError
from pppl.files import digest, same_file, writing
from pppl.options import Options
from pppl.reports import Format, format_of, write_report
from pppl.reports.summary import Summary
from pppl.scorer import Scorer
from pppl.types import OnRows, Record

ScoreRows = Callable[[Scorer, Iterable[Row], Options, bool, OnRows | None], Iterator[Record]]
Watch = Callable[[Iterable[float]], OnRows | None]
"""Given each remaining row's estimated work, returns who wants to hear of progress."""

_RECORDS = "records.jsonl"


def check_output(source: Path, output: Path) -> None:
    if same_file(Path("/dev/stdin") if source == STDIN else source, output):
        raise PpplError(f"The output {output} is the input, or another output. Choose another -o.")
    if output.is_dir():
        raise PpplError(f"The output {output} is a folder. Give -o a file name.")


@dataclass(frozen=True)
class Finished:
    records: Iterable[Record]
    """Can be gone through more than once."""
    table: Table
    summary: Summary
    stream: IO[bytes]


@dataclass(frozen=True)
class Job:
    scorer: Scorer
    source: Path
    output: Path
    options: Options = field(default_factory=Options)
    reading: InputOptions = field(default_factory=InputOptions)
    detail: bool = True
    restart: bool = False
    score: ScoreRows = score_rows
    watch: Watch = lambda work: None

    def write(self, format: Format | None = None) -> Summary:
        format = format or format_of(self.output)
        with self.run() as finished:
            write_report(format, finished.records, finished.stream, finished.table.columns)
        return finished.summary

    @contextmanager
    def run(self) -> Iterator[Finished]:
        """Scores what is left. The output is replaced, and the job forgotten, once the block ends well."""
        check_output(self.source, self.output)
        workspace = Workspace(self.output)
        with open_table(self.source, self.reading) as table, workspace.held(_RECORDS):
            stamp = _stamp(self.source)
            chosen = Options.within(self.scorer.using(self.options).options)
            options = Options.of(workspace.begin(self._asked(), chosen, self.restart))
            journal, summary = Journal(workspace.folder / _RECORDS), Summary()
            self._recover(journal, summary, options, workspace)
            on_work = self.watch(self._remaining_work(summary.resumed, options))
            rows = islice(table.rows, summary.resumed, None)
            records = self.score(self.scorer, rows, options, self.detail, on_work)
            journal.extend(summary.counting(records))
            if _stamp(self.source) != stamp:
                raise PpplError(f"{self.source} changed while it was being scored. Run again with --restart.")
            if not summary.rows:
                raise PpplError(NO_TEXTS)
            with writing(self.output, workspace.folder / "draft") as stream:
                yield Finished(journal, table, summary, stream)
            workspace.finish()

    def _asked(self) -> dict[str, Any]:
        return {
            "input": digest([self.source]),
            "model": self.scorer.name,
            "detail": self.detail,
            **Options.within(self.options),
            **InputOptions.within(self.reading),
        }

    def _recover(self, journal: Journal, summary: Summary, options: Options, workspace: Workspace) -> None:
        checked = {None}
        for record in journal.recover():
            summary.add(record)
            if (signature := record["signature"]) not in checked:
                checked.add(signature)
                if self.scorer.for_group([record["text"]]).using(options).signature != signature:
                    raise workspace.conflict(f"was begun with another version or setting of {record['model']}")
        summary.mark_resumed()

    def _remaining_work(self, done: int, options: Options) -> Iterator[float]:
        scorer = self.scorer.using(options)
        with open_table(self.source, self.reading) as table:
            for row in islice(table.rows, done, None):
                yield scorer.work(row.usable)


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def score_file(
    scorer: Scorer,
    source: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    format: Format | None = None,
    detail: bool = True,
    restart: bool = False,
    **options: Any,
) -> Summary:
    """What `pppl score SOURCE -o OUTPUT` does. `options` are the fields of `Options` and `InputOptions`."""
    reading = InputOptions.take(options)
    return Job(scorer, Path(source), Path(output), Options.of(options), reading, detail, restart).write(format)
