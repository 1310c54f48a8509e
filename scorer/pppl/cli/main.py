"""The commands, and the one place where errors become messages."""

import os
import sys

import typer

from pppl.batch.distributed import LOCAL
from pppl.cli import compare, filter, score
from pppl.cli.declaring import with_flags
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
for command in score.score, compare.compare, filter.filter:
    app.command()(with_flags(command))


def _with_ray_address(words: list[str]) -> list[str]:
    """Typer has no options whose value is optional, as that of `--ray [ADDRESS]` is."""
    return [
        f"--ray={LOCAL}"
        if word == "--ray" and ":" not in following and following not in ("auto", LOCAL)
        else word
        for word, following in zip(words, [*words[1:], ""], strict=False)
    ]


def main(words: list[str] | None = None) -> None:
    try:
        app(_with_ray_address(sys.argv[1:] if words is None else words), prog_name="pppl")
    except PpplError as error:
        say(f"pppl: {error}", "red")
    except MemoryError:
        say("pppl: Out of memory.", "red")
    except OSError as error:
        say(
            f"pppl: {f'{os.fspath(error.filename)}: ' if error.filename else ''}{error.strerror or error}.",
            "red",
        )
    sys.exit(2)
