"""What an output was made from, kept in a hidden folder beside it."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import orjson

from pppl.io.files import replacing, with_suffix_added
from pppl.io.source import Source
from pppl.io.table import dump_json
from pppl.types import Record

STATE = ".pppl"
_FORMAT = 1


def differences(stored: Mapping[str, object], asked: Mapping[str, object], defaults: Mapping[str, object]) -> list[str]:
    """The settings that differ. One that an earlier release did not have counts as having been left at its default."""
    return [name for name in {**stored, **asked} if stored.get(name, defaults.get(name)) != asked.get(name)]


@dataclass(frozen=True)
class Receipt:
    folder: Path
    name: Path
    """Of the output, inside the folder."""

    @property
    def output(self) -> Path:
        return self.folder / self.name

    def state_path(self, suffix: str) -> Path:
        return self.folder / STATE / "shards" / self.name.with_name(with_suffix_added(self.name.name, f".{suffix}"))

    def _stored(self) -> Record | None:
        """None unless the output is still the one that the receipt was written for."""
        with suppress(OSError, ValueError, KeyError, TypeError):
            stored: Record = orjson.loads(self.state_path("receipt").read_bytes())
            if stored["format"] == _FORMAT and stored["output"] == Source(self.output).digest():
                return stored
        return None

    def is_ours(self) -> bool:
        """Whether pppl wrote the output. A job that was killed just then has left its work, and no receipt yet."""
        return self.state_path("unfinished").is_dir() or self._stored() is not None

    def outcome(self, made_from: Record, defaults: Record) -> Record | None:
        """What `write` was told, if the output was made from just this."""
        stored = self._stored()
        return stored["outcome"] if stored and not differences(stored["made_from"], made_from, defaults) else None

    def write(self, made_from: Record, outcome: Record) -> None:
        receipt = {"format": _FORMAT, "made_from": made_from, "output": Source(self.output).digest()}
        with replacing(self.state_path("receipt")) as file:
            file.write(dump_json({**receipt, "outcome": outcome}))


def outputs_in(folder: Path) -> Iterator[Path]:
    """The files that have a receipt."""
    files = (path for path in sorted(folder.rglob("*")) if STATE not in path.relative_to(folder).parts)
    return (path for path in files if Receipt(folder, path.relative_to(folder)).state_path("receipt").is_file())
