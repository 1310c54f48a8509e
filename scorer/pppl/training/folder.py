"""A model's folder appears whole or not at all, and replaces nothing unasked."""

import errno
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pppl.errors import Option, PpplError
from pppl.jobs.legacy import migrated_job
from pppl.jobs.workspace import Workspace
from pppl.models import hub
from pppl.models.folder import FILES, MANIFEST
from pppl.training.options import Destination

CHECKPOINT = "checkpoint.pt"
LABELS = "labels.jsonl"
_OUT_OF_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class TrainingError(PpplError):
    """Running the same command again would end the same way, so the unfinished work is thrown away."""


def _check_replaceable(output: Path, overwrite: bool) -> None:
    if output.exists() and not output.is_dir():
        raise PpplError(f"{output} is a file. Give ", Option("output"), " a folder.")
    names = [path.name for path in output.iterdir()] if output.exists() else []
    of_a_model = hub.matching(names, *FILES, *hub.SETTINGS, *hub.TOKENIZERS, *hub.WEIGHTS, *hub.FOR_GENERATING)
    if names and (set(names) != set(of_a_model) or not {MANIFEST, "config.json"} & set(names)):
        raise PpplError(f"{output} holds files that are not a model's. Choose another ", Option("output"), ".")
    if names and not overwrite:
        raise PpplError(
            f"{output} already holds a model. Choose another ",
            Option("output"),
            ", or pass ",
            Option("overwrite", True),
            ".",
        )


@contextmanager
def _explaining_full_disk(output: Path) -> Iterator[None]:
    """torch, safetensors and tokenizers each wrap the system's error in one of their own, which keeps its wording."""
    try:
        yield
    except Exception as error:
        for cause in map(os.strerror, _OUT_OF_SPACE):
            if cause in f"{error} {error.__context__}":
                raise PpplError(
                    f"Cannot write {output}: {cause}. Make room, and run the same command again."
                ) from error
        raise


@contextmanager
def new_folder(output: Path, destination: Destination, identity: Mapping[str, Any]) -> Iterator[tuple[Path, Path]]:
    """Gives a draft folder, which takes `output`'s place when the block ends well, and a folder for progress.

    Raises if the output has unfinished training with another `identity`.
    """
    _check_replaceable(output, destination.overwrite)
    workspace = Workspace(output)
    with _explaining_full_disk(output), workspace.held(CHECKPOINT, LABELS):
        workspace.begin(migrated_job(dict(identity)), {}, destination.restart)
        draft, replaced = workspace.folder / "draft", workspace.folder / "replaced"
        for leftover in draft, replaced:
            shutil.rmtree(leftover, ignore_errors=True)
        draft.mkdir()
        try:
            yield draft, workspace.folder
        except TrainingError:
            workspace.finish()
            raise
        for path in draft.iterdir():
            path.chmod(draft.stat().st_mode & 0o666)  # safetensors makes its files private.
            with path.open("rb+") as file:
                os.fsync(file.fileno())
        _check_replaceable(output, destination.overwrite)
        target = output.resolve()
        if target.exists():
            target.rename(replaced)
        draft.rename(target)
        workspace.finish()
