"""`auto`: the Chinese or the English model, whichever suits each text."""

import threading
from collections.abc import Callable

from pppl.engines.by_precision import Precisions
from pppl.model import Model
from pppl.options import Options
from pppl.planners.masked import MASKED
from pppl.text.language import Language, language_of


class ModelByLanguage:
    """Opens each model when the first text needs it."""

    name = "auto"
    family = MASKED
    has_fluency = True

    def __init__(
        self,
        open_model: Callable[[Language], Model],
        precisions: Precisions,
        reopen: Callable[[], "ModelByLanguage"],
        lowercase: bool | None = None,
    ) -> None:
        self._lowercase = lowercase
        self._reopen = reopen
        self.precisions = precisions
        self._open_model = open_model
        self._models: dict[Language, Model] = {}
        self._opening = threading.Lock()

    def __reduce__(self) -> tuple[Callable[..., "ModelByLanguage"], tuple[object, ...]]:
        return self._reopen, ()

    def signature(self, options: Options) -> str:
        """Each text's score has the whole signature of its own model."""
        return self.name if self._lowercase is None else f"{self.name}|case:{'lower' if self._lowercase else 'kept'}"

    def for_text(self, text: str) -> Model:
        language = language_of(text)
        with self._opening:
            if language not in self._models:
                self._models[language] = self._open_model(language)
            return self._models[language]
