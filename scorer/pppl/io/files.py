"""Telling files apart, compressing them, and writing one so that it is either finished or untouched."""

import errno
import glob
import hashlib
import io
import os
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from importlib import import_module
from pathlib import Path
from typing import IO, Any, NamedTuple

from pppl.errors import Option, PpplError, first_line

STDIN = Path("-")
SHARED_MODE = 0o666
_LONGEST_NAME = 255  # In bytes, on the usual file systems.
_LARGEST_ZSTD_WINDOW = 31  # As a power of two. `zstd --long=31` makes such files, and the default limit is 27.


class _Compression(NamedTuple):
    name: str
    module: str


_COMPRESSIONS = {
    ".gz": _Compression("gzip", "gzip"),
    ".zst": _Compression("zstd", "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"),
    ".bz2": _Compression("bzip2", "bz2"),
    ".xz": _Compression("xz", "lzma"),
}
_COMPRESSIONS[".zstd"] = _COMPRESSIONS[".zst"]


def compression(path: Path) -> str:
    """The suffix that says how the file is compressed, such as `.gz`, or else an empty string."""
    return suffix if (suffix := path.suffix.lower()) in _COMPRESSIONS else ""


def extension(path: Path) -> str:
    """In lower case, without the dot, and looking past the compression's suffix."""
    return (path.with_suffix("") if compression(path) else path).suffix.lower().removeprefix(".")


def shown(path: Path) -> str:
    """The path as text, with an escape for each byte of it that is not UTF-8."""
    return os.fsencode(path).decode(errors="backslashreplace")


def with_suffix_added(name: str, suffix: str, spare: int = 0) -> str:
    """A name that would be too long, with `spare` bytes more, is shortened and given a checksum of the whole."""
    if len(os.fsencode(name + suffix)) + spare > _LONGEST_NAME:
        name = f"{name[:50]}~{zlib.crc32(os.fsencode(name)):08x}"
    return name + suffix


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


class _Decompressed(io.RawIOBase):
    """Names the file when its data is damaged, for which each library raises its own errors."""

    def __init__(self, stream: IO[bytes], path: Path) -> None:
        self._path, self._compression = path, _COMPRESSIONS[compression(path)]
        module = import_module(self._compression.module)
        if self._compression.name == "zstd":
            options = {module.DecompressionParameter.window_log_max: _LARGEST_ZSTD_WINDOW}
            self._stream = module.open(stream, options=options)
        else:
            self._stream = module.open(stream)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            return int(self._stream.readinto(buffer))
        except Exception as error:
            cause = first_line(error).rstrip(".")
            raise PpplError(f"{self._path} is not a whole {self._compression.name} file: {cause}.") from None


def decompressed(stream: IO[bytes], path: Path) -> IO[bytes]:
    return io.BufferedReader(_Decompressed(stream, path)) if compression(path) else stream


def _compressed(stream: IO[bytes], path: Path) -> Any:
    if not (suffix := compression(path)):
        return nullcontext(stream)
    module = import_module(_COMPRESSIONS[suffix].module)
    # With no name and no time in its header, the same content gives the same gzip file.
    packed = module.GzipFile("", "wb", 1, stream, 0) if suffix == ".gz" else module.open(stream, "wb")
    packed.write(b"")  # zstd begins its frame at the first write, and a file with no frame cannot be read.
    return io.BufferedWriter(packed, 1 << 16)


def check_output(output: Path, *inputs: Path | None, option: str = "output") -> None:
    """Raises now if writing `output` would fail, or would destroy one of `inputs`. Creates nothing."""
    if any(same_file(Path("/dev/stdin") if path == STDIN else path, output) for path in inputs if path):
        raise PpplError(f"The output {output} is the input, or another output. Choose another ", Option(option), ".")
    if output.is_dir():
        raise PpplError(f"The output {output} is a folder. Give ", Option(option), " a file name.")
    try:
        if output.exists() and not os.access(output, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        if not is_stream(output):
            tempfile.TemporaryFile(dir=next(filter(Path.exists, output.resolve().parents))).close()
    except OSError as error:
        raise PpplError(f"Cannot write {output}: {error.strerror}. Choose another ", Option(option), ".") from None


@contextmanager
def replacing(path: Path, draft: Path | None = None, mode: int = SHARED_MODE) -> Iterator[IO[bytes]]:
    """`path` is replaced only once the block has ended well and the bytes are on disk.

    A new file gets at most the permissions of `mode`. An old one keeps its own, its owner, its extended attributes and
    its hard links. A long job gives a `draft` inside its folder of unfinished work.
    """
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = draft or _draft_beside(target)
    draft.unlink(missing_ok=True)
    existed = target.exists()
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600 if existed else mode)) as file:
            can_stand_in = not existed or _copy_metadata(target, draft)
            with _compressed(file, path) as stream:
                yield stream
            file.flush()
            os.fsync(file.fileno())
        os.utime(draft)
        if can_stand_in:
            draft.replace(target)
        else:
            _overwrite(target, draft)
    finally:
        draft.unlink(missing_ok=True)


def _draft_beside(target: Path) -> Path:
    """Also clears away the drafts of this file that killed processes left."""
    stem = with_suffix_added(f".{target.name}", ".", spare=20)
    for old in target.parent.glob(f"{glob.escape(stem)}*.draft"):
        process = old.name.removeprefix(stem).removesuffix(".draft")
        if process.isdecimal() and not _may_be_writing(int(process)):
            with suppress(OSError):
                old.unlink()
    return target.with_name(f"{stem}{os.getpid()}.draft")


def _may_be_writing(process: int) -> bool:
    if sys.platform == "win32":
        return False  # There, a draft that is still open cannot be deleted.
    with suppress(PermissionError):
        try:
            os.kill(process, 0)
        except (ProcessLookupError, OverflowError):
            return False
    return True


def _copy_metadata(target: Path, draft: Path) -> bool:
    """Returns whether the draft can now take the file's place with nothing lost."""
    status = target.stat()
    if sys.platform != "win32":
        try:
            os.chown(draft, status.st_uid, status.st_gid)
        except OSError:
            return False
    shutil.copystat(target, draft)
    return status.st_nlink == 1


def _overwrite(target: Path, draft: Path) -> None:
    """This is not atomic, so the new content waits under a visible name until the file holds all of it."""
    whole = target.with_name(with_suffix_added(target.name, f".{os.getpid()}.new"))
    draft.replace(whole)
    try:
        with whole.open("rb") as content, target.open("r+b") as file:
            shutil.copyfileobj(content, file)
            file.truncate()
            os.fsync(file.fileno())
    except OSError as error:
        raise PpplError(f"Cannot write {target}: {error.strerror}. Its new content is in {whole}.") from None
    whole.unlink()


@contextmanager
def writing(path: Path | None, draft: Path | None = None, mode: int = SHARED_MODE) -> Iterator[IO[bytes]]:
    """Standard output if `path` is None."""
    if path is None:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    else:
        with path.open("wb") if is_stream(path) else replacing(path, draft, mode) as stream:
            yield stream
