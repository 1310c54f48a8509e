"""Telling files apart, and writing one so that it is either finished or untouched."""

import gzip
import hashlib
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, cast


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def extension(path: Path) -> str:
    """In lower case, without the dot, and looking past `.gz`."""
    return (path.with_suffix("") if is_gzipped(path) else path).suffix.lower().removeprefix(".")


def is_stream(path: Path) -> bool:
    """A pipe or device, which can be neither read twice nor replaced."""
    return path.exists() and not path.is_file() and not path.is_dir()


def same_file(one: Path, other: Path) -> bool:
    if one.exists() and other.exists():
        return one.is_file() and one.samefile(other)
    return one.resolve() == other.resolve()


def digest(paths: Iterable[Path]) -> str:
    combined = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            combined.update(hashlib.file_digest(file, "sha256").digest())
    return combined.hexdigest()


@contextmanager
def replacing(path: Path, draft: Path | None = None) -> Iterator[IO[bytes]]:
    """`path` is replaced only once the block has ended well and the bytes are on disk."""
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = draft or target.with_name(f".{target.name}.{os.getpid()}.draft")
    try:
        with draft.open("wb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            with gzip.GzipFile("", "wb", 3, file, 0) if is_gzipped(path) else nullcontext(file) as stream:
                yield cast(IO[bytes], stream)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def writing(path: Path | None, draft: Path | None = None) -> Iterator[IO[bytes]]:
    """Standard output if `path` is None."""
    if path is None:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    else:
        with path.open("wb") if is_stream(path) else replacing(path, draft) as stream:
            yield stream
