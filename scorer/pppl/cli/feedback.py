"""What goes to standard error: the progress bar, the summary and messages."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Self, TypeVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn, TimeRemainingColumn

from pppl.reports.shading import rounded
from pppl.reports.summary import Summary, Tally
from pppl.reports.table import printable
from pppl.types import OnRows

Item = TypeVar("Item")
_console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def say(message: str, style: str | None = None) -> None:
    _console.print(printable(message), style=style)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


@contextmanager
def resumable(kept: bool = True) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        say("Stopped." + " Run the same command to carry on." * kept)
        raise


class Bar:
    """Advances by work, which grows with the square of a text's length, so its estimate holds."""

    def __init__(self) -> None:
        columns = BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), "left", TimeRemainingColumn()
        self._progress = Progress(
            *columns,
            console=_console,
            transient=True,
            refresh_per_second=2,
            redirect_stdout=False,
            speed_estimate_period=120,
            disable=not _console.is_terminal,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if not self._progress.disable:
            self._progress.stop()

    def watch(self, work: Iterable[float] | None) -> OnRows | None:
        if self._progress.disable:
            return None
        task = self._progress.add_task("", total=None if work is None else sum(work))

        def advance(done: float) -> None:
            self._progress.start()  # Not before, since a model's download has a bar of its own.
            self._progress.advance(task, done)

        return advance

    def making_way(self, items: Iterable[Item], on_terminal: bool) -> Iterator[Item]:
        """Takes the bar off the terminal before each result is printed there."""
        for item in items:
            if on_terminal:
                self.__exit__()
            yield item


def report_failures(tally: Tally) -> int:
    """Returns the exit status."""
    if tally.failed:
        share = f"{tally.failed:,} of {counted(tally.rows, 'row')}"
        say(f"{share} could not be scored. The first: {tally.first_error}", "red")
    return int(tally.failed > 0)


def summarise(summary: Summary) -> int:
    """Returns the exit status."""
    for model, totals in summary.models.items():
        unknown = f" ({totals.unknown:,} unknown)" if totals.unknown else ""
        sizes = f"{counted(totals.texts, 'text')}, {counted(totals.tokens, 'token')}{unknown}"
        say(f"{model}: {sizes}, corpus perplexity {rounded(totals.ppl)}")
    if summary.models:
        resumed = f"; {counted(summary.resumed, 'row')} came from the unfinished job" * bool(summary.resumed)
        say(f"{summary.seconds:.1f} s, {summary.tokens_per_second:,.0f} tokens a second{resumed}", "dim")
    return report_failures(summary)
