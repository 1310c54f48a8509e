"""Errors meant for users. They keep their parts, so that each interface can word them in its own terms."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple


class Option(NamedTuple):
    """An option that a message mentions, by its name in the library, and perhaps the value to give it."""

    name: str
    value: object = None

    def as_keyword(self) -> str:
        return f"`{self.name}`" if self.value is None else f"`{self.name}={self.value!r}`"


class PpplError(Exception):
    """Says what is wrong and what to do about it: `PpplError("Pass ", Option("restart", True), ".")`."""

    def __init__(self, *parts: str | Option, line: int | None = None) -> None:
        super().__init__(*parts)
        self.parts = parts
        self.line = line

    def worded(self, spell: Callable[[Option], str]) -> str:
        """The message, with each option written as `spell` writes it."""
        message = "".join(spell(part) if isinstance(part, Option) else part for part in self.parts)
        return message if self.line is None else f"Line {self.line}: {message}"

    def __str__(self) -> str:
        return self.worded(Option.as_keyword)


class TextError(PpplError):
    """One text cannot be scored. It becomes an error record, and the others go on."""


def first_line(error: BaseException) -> str:
    """Another library's complaint, short enough to quote."""
    return (str(error).strip() or type(error).__name__).splitlines()[0][:300]


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Names the model in whatever goes wrong. Damaged files raise all kinds of errors in the libraries."""
    try:
        yield
    except PpplError as error:
        place = f"Line {error.line}: " if error.line else ""
        raise PpplError(f"Cannot use {name}. {place}", *error.parts) from error
    except Exception as error:
        cause = f"{type(error).__name__}: {first_line(error)}"
        raise PpplError(f"Cannot use {name}. Its files are damaged or not supported ({cause}).") from error
