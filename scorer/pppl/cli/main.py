"""The commands, and the one place where errors become messages."""

import atexit
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from pppl.batch.distributed import LOCAL
from pppl.cli import check, compare, filter, pairs, predict, rank, score, serve, train
from pppl.cli.declaring import as_flag, with_flags
from pppl.cli.feedback import say
from pppl.errors import PpplError

app = typer.Typer(
    help="How natural a Chinese or English sentence is, and where it goes wrong.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    score.score,
    compare.compare,
    filter.filter,
    check.check,
    rank.rank,
    pairs.pairs,
    predict.suggest,
    predict.generate,
):
    app.command()(with_flags(command))
app.command()(with_flags(serve.serve, environment="PPPL_"))
training = typer.Typer(help="Make a model from your own text.", no_args_is_help=True)
for trainer in train.ngram, train.char, train.embedding, train.adapt:
    training.command()(with_flags(trainer))
app.add_typer(training, name="train")


def _with_ray_address(words: list[str]) -> list[str]:
    """Typer has no options whose value is optional, as that of `--ray [ADDRESS]` is."""
    return [
        f"--ray={LOCAL}" if word == "--ray" and ":" not in following and following not in ("auto", LOCAL) else word
        for word, following in zip(words, [*words[1:], ""], strict=False)
    ]


@contextmanager
def reporting_errors() -> Iterator[None]:
    try:
        yield
    except PpplError as error:
        _fail(error.worded(as_flag))
    except MemoryError:
        _fail("Out of memory. Try --sentences or a smaller --window, and split very long texts.")
    except OSError as error:
        _fail(f"{error.filename}: " * bool(error.filename) + f"{error.strerror}." if error.strerror else str(error))


def _fail(message: str) -> None:
    say(f"pppl: {message}", "red")
    sys.exit(2)


def main(words: list[str] | None = None) -> None:
    # Importing torch makes very many objects, and collecting among them slows both start and exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    with reporting_errors():
        app(_with_ray_address(sys.argv[1:] if words is None else words), prog_name="pppl")
