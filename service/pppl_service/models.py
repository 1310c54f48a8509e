"""The models that the operator listed. A request can name no other."""

from pppl.loading import auto_scorer, open_scorer
from pppl.options import LoadOptions
from pppl.scoring.pipeline import Pipeline
from pppl_service.errors import Refusal


class Models:
    def __init__(self, names: list[str], options: LoadOptions) -> None:
        self._names = names
        self._options = options
        self._loaded: dict[str, Pipeline] = {}

    def load(self) -> None:
        loaded = {name: open_scorer(name, self._options, "fp32") for name in self._names}
        if {"zh", "en"} <= loaded.keys():
            loaded = {"auto": auto_scorer(loaded.__getitem__, self._options), **loaded}
        self._loaded = loaded

    @property
    def all(self) -> dict[str, Pipeline]:
        """The first is the default."""
        if not self._loaded:
            raise Refusal(503, "loading", "The models are loading. Try again shortly.", {"Retry-After": "2"})
        return self._loaded

    def get(self, name: str | None) -> Pipeline:
        for listed, scorer in self.all.items():
            if name in (None, listed, scorer.name):
                return scorer
        raise Refusal(422, "unknown_model", f"This service has no such model. Use one of: {', '.join(self.all)}.")
