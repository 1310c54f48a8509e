"""The models that the operator listed. A request can name no other."""

from pppl.loading import by_language, open_model
from pppl.options import LoadOptions
from pppl.scorer import Scorer
from pppl_service.abandoning import stoppable
from pppl_service.errors import Refusal


class Models:
    def __init__(self, names: list[str], options: LoadOptions) -> None:
        self._names = names
        self._options = options
        self._loaded: dict[str, Scorer] = {}

    def load(self) -> None:
        models = {name: open_model(name, self._options) for name in self._names}
        for model in models.values():
            model.engines["fp32"]
            # Estimating and planning tokenize each text and sentence, so an abandoned request can stop there.
            model.tokenizer.encode = stoppable(model.tokenizer.encode)  # type: ignore[method-assign]
        auto = {"auto": Scorer(by_language(models.__getitem__, self._options))} if {"zh", "en"} <= models.keys() else {}
        self._loaded = auto | {name: Scorer(model) for name, model in models.items()}

    @property
    def all(self) -> dict[str, Scorer]:
        """The first is the default."""
        if not self._loaded:
            raise Refusal(503, "loading", "The models are loading. Try again shortly.", headers={"Retry-After": "2"})
        return self._loaded

    def get(self, name: str | None) -> Scorer:
        for listed, scorer in self.all.items():
            if name in (None, listed, scorer.name):
                return scorer
        raise Refusal(422, "unknown_model", f"This service has no such model. Use one of: {', '.join(self.all)}.")
