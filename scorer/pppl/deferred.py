"""Lists of tokens and words that are made only when they are first read."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

from pppl.types import Floats


class _Deferred(Sequence[Any]):
    """It compares, prints and pickles as the list that it stands for."""

    @property
    def parts(self) -> list[Any]:
        raise NotImplementedError

    def __getitem__(self, index: Any) -> Any:
        return self.parts[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.parts)

    def __eq__(self, other: object) -> bool:
        return self.parts == other

    def __repr__(self) -> str:
        return repr(self.parts)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self.parts,)


class DeferredTokens(_Deferred):
    def __init__(self, make_score: Callable[[], Any], logprobs: Floats, unknown: int) -> None:
        """`make_score` gives a score that has the tokens and words themselves."""
        self._make_score, self.logprobs, self.unknown = make_score, logprobs, unknown

    @cached_property
    def score(self) -> Any:
        return self._make_score()

    @property
    def parts(self) -> list[Any]:
        return self.score.tokens  # type: ignore[no-any-return]

    def __len__(self) -> int:
        return len(self.logprobs)


class DeferredWords(_Deferred):
    """Where each token is a word."""

    def __init__(self, tokens: DeferredTokens) -> None:
        self._tokens = tokens

    @property
    def parts(self) -> list[Any]:
        return self._tokens.score.words  # type: ignore[no-any-return]

    def __len__(self) -> int:
        return len(self._tokens.logprobs)
