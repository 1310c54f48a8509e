"""Errors whose messages are meant for users."""

from collections.abc import Iterator
from contextlib import contextmanager


class PpplError(Exception):
    """Says what is wrong and what to do about it."""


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
        raise PpplError(f"Cannot use {name}. {error}") from error
    except Exception as error:
        cause = f"{type(error).__name__}: {first_line(error)}"
        raise PpplError(f"Cannot use {name}. Its files are damaged or not supported ({cause}).") from error
