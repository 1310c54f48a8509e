"""Errors whose messages are meant for users."""


class PpplError(Exception):
    """Says what is wrong and what to do about it."""


class TextError(PpplError):
    """One text cannot be scored. It becomes an error record, and the others go on."""


def first_line(error: BaseException) -> str:
    """Another library's complaint, short enough to quote."""
    return (str(error).strip() or type(error).__name__).splitlines()[0][:300]
