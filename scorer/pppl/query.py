"""What is asked about one text."""

from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

from pppl.errors import PpplError, TextError
from pppl.types import Span


@dataclass(frozen=True)
class Query:
    """A text, with more to say about what is wanted of it."""

    text: str
    span: Span | None = None
    """Score only the tokens that overlap these characters. The rest of the text is context."""
    distributions: bool = False
    """Keep each scored position's whole distribution: 4 bytes per vocabulary entry and token."""
    _: KW_ONLY
    together: bool = False
    """Hide all the tokens of `span` at once, whatever the masking. A left-to-right model ignores it."""
    context: str = ""
    """What precedes this text, or its source. It follows the `context` option, if that is given too."""
    word_ends: tuple[int, ...] = ()
    """Where the caller's own words end. Asks for the tokens' `entropy` and `boundary_logprob` too, and so for the end
    of the text as a last token, if the model reads left to right."""

    @property
    def whole(self) -> bool:
        """Whether it asks for the plain score of all of the text."""
        return self.span is None and not self.distributions and not self.word_ends

    @classmethod
    def of(cls, text: "str | Query") -> "Query":
        """None, or the NaN of an empty cell in pandas, counts as an empty text."""
        if isinstance(text, str | Query):
            return text if isinstance(text, Query) else cls(text)
        if isinstance(text, list | tuple | dict | bytes):
            raise PpplError(f"A text must be a string, not {type(text).__name__}. For many texts, call score_many.")
        if str(text) not in ("None", "nan", "<NA>"):
            raise TextError(f"A text must be a string, not {type(text).__name__}.")
        return cls("")


class Blank(NamedTuple):
    """A place in a text for one token, which the model is asked to predict."""

    text: str
    span: Span
    others: tuple[Span, ...] = ()
    """More spans that each become one token, which is hidden from the model."""
