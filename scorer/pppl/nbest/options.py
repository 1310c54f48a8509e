"""How N-best lists are read."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pppl.errors import Option, PpplError
from pppl.files import digest
from pppl.options import option
from pppl.tables.options import InputOptions, TableFormat

NbestFormat = Literal[TableFormat, "kaldi", "espnet", "mlm-scoring"]


class NamedScore(NamedTuple):
    name: str
    place: str
    """A file, a column or a field."""
    option: Literal["score", "cost"]

    @property
    def file(self) -> Path | None:
        path = Path(os.path.expanduser(self.place))  # noqa: PTH111 - pathlib's own raises for an unknown user.
        return path if path.is_file() else None

    @property
    def sign(self) -> int:
        return -1 if self.option == "cost" else 1


@dataclass(frozen=True, kw_only=True)
class NbestOptions(InputOptions):
    """How a file is read."""

    input_format: NbestFormat | None = option(None, "By default the file says. Only kaldi has to be named.")  # type: ignore[assignment]
    group_by: str | None = option(None, "For a table with a candidate in each row, the column that names its group.")
    score: list[str] | None = option(
        None,
        "NAME=FILE, with a line `UTT-N number` for each candidate; for a table or JSON, NAME=COLUMN or just COLUMN. "
        "Higher is better. Repeatable.",
    )
    cost: list[str] | None = option(None, "Like score, where lower is better, as in Kaldi's ac_cost and lm_cost.")
    references: list[Path] | None = option(None, "A file with a line `UTT words` for each group. Repeatable.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.column or ()) > 1:
            raise PpplError("A candidate has one text. Give one ", Option("column"), ".")

    def settings(self) -> dict[str, Any]:
        """A file counts by its content, so that it may be a pipe, or be moved."""
        places = [
            [score.name, score.option, digest([score.file]) if score.file else score.place]
            for score in self.named_scores
        ]
        references = digest(self.references or ())
        return super().settings() | {"score": None, "cost": None, "scores": places, "references": references}

    @property
    def named_scores(self) -> list[NamedScore]:
        given: list[tuple[Literal["score", "cost"], list[str] | None]] = [("score", self.score), ("cost", self.cost)]
        parts = [(kind, *each.partition("=")) for kind, listed in given for each in listed or ()]
        return [NamedScore(name, place or name, kind) for kind, name, _, place in parts]
