"""The scorer that picks the Chinese or the English model for each text."""

import threading
from collections.abc import Callable, Iterable

from pppl.options import Options
from pppl.scoring.passages import check_text
from pppl.scoring.pipeline import Pipeline, Plan
from pppl.text.language import Language, language_of
from pppl.types import Query


class AutoScorer(Pipeline):
    """Loads a model when the first text needs it."""

    name = "auto"
    pseudo = maskable = True

    def __init__(
        self,
        open_model: Callable[[Language], Pipeline],
        settle: Callable[[Options], Options],
        estimate: Callable[[str, Options], float],
    ) -> None:
        self._open_model = open_model
        self._settle = settle
        self._estimate = estimate
        self._models: dict[Language, Pipeline] = {}
        self._opening = threading.Lock()

    def _model_for(self, text: str) -> Pipeline:
        language = language_of(text)
        with self._opening:
            if language not in self._models:
                self._models[language] = self._open_model(language)
            return self._models[language]

    def plan(self, query: Query, options: Options) -> Plan:
        check_text(query.text, may_be_empty=query.blank)
        return self._model_for(query.text).plan(query, options)

    def for_group(self, texts: Iterable[str]) -> Pipeline:
        return self._model_for("\n".join(texts)).through(self._runner)

    def settle(self, options: Options) -> Options:
        return self._settle(options)

    def signature(self, options: Options) -> str:
        return self.name

    def estimate(self, text: str, options: Options) -> float:
        return self._estimate(text, options)
