"""ESPnet's decoding folders: `1best_recog`, `2best_recog` and so on, each with a `text` and a `score`."""

import re
from collections.abc import Iterator
from pathlib import Path

from pppl.errors import PpplError
from pppl.nbest import kaldi
from pppl.nbest.gathering import Listed, keyed_file
from pppl.nbest.options import NbestOptions

_FOLDER = re.compile(r"([0-9]{1,9})best_recog")


def _folders(root: Path) -> dict[Path, str]:
    """At any depth, since each job of a decoding has its own. Each comes with the `-N` of its hypotheses."""
    # Sorting by length first puts output.2 before output.10.
    paths = sorted([root, *root.rglob("*best_recog")], key=lambda path: (len(str(path)), path))
    if not (found := {path: f"-{name[1]}" for path in paths if (name := _FOLDER.fullmatch(path.name))}):
        raise PpplError(f"{root} holds no folder such as 1best_recog, so it is not ESPnet's output.")
    return found


def is_evident(path: Path) -> bool:
    return path.is_dir() and (bool(_FOLDER.fullmatch(path.name)) or any(path.rglob("*best_recog")))


def files(root: Path) -> list[Path]:
    return [folder / name for folder in _folders(root) for name in ("text", "score")]


def read(root: Path, options: NbestOptions) -> Iterator[Listed]:
    folders = _folders(root)
    hypotheses = (
        line._replace(key=line.key + suffix)
        for folder, suffix in folders.items()
        for line in keyed_file(folder / "text", options.encoding)
    )
    return kaldi.join(hypotheses, options, [(folder / "score", suffix) for folder, suffix in folders.items()])
