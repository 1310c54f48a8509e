"""ARPA files: reading one, many lines at a time, and writing a counted model as one with the same probabilities."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import IO, NamedTuple

import numpy as np

from pppl.engines.backoff import NgramTable, hash_ngrams
from pppl.engines.ngram import NgramEngine, find
from pppl.errors import PpplError
from pppl.text.whole_tokens import CONTROL, END, START, UNKNOWN
from pppl.types import Floats, Ints

_BLOCK_LINES = 1 << 15
_COUNT = re.compile(rb"ngram\s+(\d+)\s*=\s*(\d{1,18})")
_UNLISTED_UNKNOWN = -100.0  # What KenLM gives `<unk>` where the file does not list it.
# Python splits at these two controls, which an ARPA word may hold. No text can match such a word.
_INNER_CONTROLS = bytes.maketrans(b"\v\f", b"\0\1")


class Arpa(NamedTuple):
    labels: list[str]
    """The words by id, beginning with `CONTROL`."""
    tables: list[NgramTable]
    sha256: str
    """Of the n-grams' lines, so it is the same for a compressed copy."""


class _Entries(NamedTuple):
    ngrams: Ints
    logprobs: Floats
    backoffs: Floats


def read_arpa(stream: IO[bytes]) -> Arpa:
    """Raises `PpplError`, with the line, for a damaged file."""
    return _Reader(stream).read()


class _Reader:
    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._line = 0
        self._digest = hashlib.sha256()
        self._ids = {label.encode(): index for index, label in enumerate(CONTROL)} | {b"<UNK>": UNKNOWN}
        self._labels = list(CONTROL)

    def read(self) -> Arpa:
        # Toolkits write comments above the header.
        while (heading := self._next_filled_line()) and heading.removeprefix(b"\xef\xbb\xbf") != b"\\data\\":
            if heading.split()[0] in (b"iARPA", b"qARPA"):  # Their numbers are not ARPA's probabilities.
                raise PpplError(
                    f"It is IRSTLM's {heading[:5].decode()} file. Convert it with `compile-lm --text=yes`.",
                    line=self._line,
                )
        if not heading:
            raise PpplError("It has no line \\data\\, so it is not an ARPA file.", line=1)
        counts: list[int] = []
        while (found := _COUNT.fullmatch(heading := self._next_filled_line())) and int(found[1]) == len(counts) + 1:
            counts.append(int(found[2]))
        if not counts or not counts[0]:
            raise PpplError("The header must begin with `ngram 1=` and the number of words.", line=self._line)
        tables, after = [], "after the header's counts"
        for order, count in enumerate(counts, 1):
            self._expect(f"\\{order}-grams:", heading, after)
            tables.append(self._unigrams(count) if order == 1 else self._table(order, count))
            heading, after = self._next_filled_line(), f"after the {count:,} {order}-grams that the header counts"
        self._expect("\\end\\", heading, after)
        if self._next_filled_line():
            raise PpplError("There is more after \\end\\.", line=self._line)
        return Arpa(self._labels, tables, self._digest.hexdigest())

    def _take(self, count: int) -> list[bytes]:
        lines: list[bytes] = []
        try:
            lines.extend(islice(self._stream, count))
        except PpplError as error:  # From unpacking it.
            raise PpplError(*error.parts, line=self._line + len(lines) + 1) from None
        self._line += len(lines)
        return lines

    def _next_filled_line(self) -> bytes:
        """Empty at the end of the file."""
        while (lines := self._take(1)) and lines[0].isspace():
            pass
        return b"".join(lines).strip()

    def _expect(self, wanted: str, found: bytes, after: str) -> None:
        if found != wanted.encode():
            instead = f"not {_quoted(found)}" if found else "but the file ends"
            raise PpplError(f"{wanted} must come {after}, {instead}.", line=self._line)

    def _unigrams(self, count: int) -> NgramTable:
        first_line = self._line
        ids, logprobs, backoffs = map(np.concatenate, zip(*self._blocks(1, count), strict=True))
        for control in START, END:
            if control not in ids:
                raise PpplError(f"The 1-grams lack {CONTROL[control]}.", line=first_line)
        by_id = np.zeros((2, len(self._labels)), np.float32)
        by_id[0, UNKNOWN] = _UNLISTED_UNKNOWN
        by_id[:, ids[:, 0]] = logprobs, backoffs
        return NgramTable(np.zeros(0, np.uint64), *by_id)

    def _table(self, order: int, count: int) -> NgramTable:
        blocks = [(hash_ngrams(ngrams), *numbers) for ngrams, *numbers in self._blocks(order, count)]
        columns = [np.concatenate(column) for column in zip(*blocks, strict=True)] or [np.zeros(0)] * 3
        del blocks
        by_hash = columns[0].argsort(kind="stable")
        return NgramTable(*(column[by_hash] for column in columns))

    def _blocks(self, order: int, count: int) -> Iterator[_Entries]:
        missing = count
        while missing:
            lines = self._take(min(missing, _BLOCK_LINES))
            if not lines:
                raise PpplError(f"The file ends {missing:,} short of its {count:,} {order}-grams.", line=self._line)
            self._digest.update(block := b"".join(lines))
            if b"\v" in block or b"\f" in block:
                lines = [line.translate(_INNER_CONTROLS) for line in lines]
            try:
                entries = self._parse(lines, order)
            except PpplError:
                raise self._first_fault(lines, order) from None
            missing -= len(entries.ngrams)
            yield entries

    def _first_fault(self, lines: Sequence[bytes], order: int) -> PpplError:
        for number, line in enumerate(lines, self._line - len(lines) + 1):
            try:
                self._parse([line], order)
            except PpplError as error:
                return PpplError(f"{_quoted(line.strip())} ", *error.parts, line=number)
        raise AssertionError("A block is faulty only if one of its lines is.")

    def _parse(self, lines: Sequence[bytes], order: int) -> _Entries:
        """Each line is blank, or has a log-probability, `order` words and perhaps a back-off weight."""
        widths = np.fromiter(map(len, map(bytes.split, lines)), np.int64)
        widths = widths[widths > 0]
        fields = np.array(b" ".join(lines).split(), object)
        starts, has_backoff = widths.cumsum() - widths, widths == order + 2
        if not (has_backoff | (widths == order + 1)).all():
            if fields[0].startswith(b"\\"):
                raise PpplError(f"comes before all the {order}-grams that the header counts.")
            raise PpplError(f"is not a {order}-gram: a log-probability, its words and perhaps a back-off weight.")
        logprobs, backoffs = _numbers(fields[starts]), np.zeros(len(starts), np.float32)
        backoffs[has_backoff] = _numbers(fields[starts[has_backoff] + order + 1])
        if not (logprobs <= 0).all():
            raise PpplError("has a log-probability that is not zero or below.")
        if not np.isfinite(backoffs).all():
            raise PpplError("has a back-off weight that is not finite.")
        words = fields[starts[:, None] + np.arange(1, order + 1)].ravel().tolist()
        if order == 1:
            self._add_words(words)
        try:
            ids = np.fromiter(map(self._ids.__getitem__, words), np.int64, len(words))
        except KeyError as error:
            raise PpplError(f"has the word {_quoted(error.args[0])}, which is not among the 1-grams.") from None
        return _Entries(ids.reshape(-1, order), logprobs, backoffs)

    def _add_words(self, words: Sequence[bytes]) -> None:
        for word in words:
            if word not in self._ids:
                try:
                    self._labels.append(word.decode())
                except UnicodeDecodeError:
                    raise PpplError("is not UTF-8. If the file has another encoding, convert it with iconv.") from None
                self._ids[word] = len(self._labels) - 1


def _numbers(fields: np.ndarray) -> Floats:
    try:
        with np.errstate(over="ignore"):
            return np.fromiter(map(float, fields.tolist()), np.float32, len(fields))
    except ValueError:
        raise PpplError("has something else where a number belongs.") from None


def _quoted(raw: bytes) -> str:
    """Short, and with no controls that a terminal would obey."""
    text = " ".join(raw[:80].decode(errors="replace").split())
    return "`" + "".join(character if character.isprintable() else "\ufffd" for character in text) + "`"


SPACE = "<space>"
_NEVER = 1e-99  # ARPA files write a probability of zero as -99.
_ROUNDING = 1e-12


def write_arpa(engine: NgramEngine, labels: Sequence[str], stream: IO[bytes]) -> None:
    """The model must have been trained with boundaries. Its token for a space, if any, is written as `SPACE`."""
    words = np.array([SPACE if label == " " else label for label in labels], object)
    # The counts have a run of start tokens before each text, where an ARPA file has one.
    sections = [np.arange(len(labels))[:, None], *(ngrams[ngrams[:, 1] != START] for ngrams in engine.ngrams()[1:])]
    if len(sections) == 1:
        sections.append(np.array([[START, END]]))  # KenLM loads no model that has only unigrams.
    counts = "".join(f"ngram {order}={len(ngrams)}\n" for order, ngrams in enumerate(sections, 1))
    stream.write(f"\\data\\\n{counts}".encode())
    for order, ngrams in enumerate(sections, 1):
        stream.write(f"\n\\{order}-grams:\n".encode())
        backoffs = _backoffs(engine, ngrams, sections[order]) if order < len(sections) else None
        for start in range(0, len(ngrams), _BLOCK_LINES):
            block = slice(start, start + _BLOCK_LINES)
            columns = [_logarithms(_probabilities(engine, ngrams[block])), map(" ".join, words[ngrams[block]].tolist())]
            if backoffs is not None:
                columns.append(_logarithms(backoffs[block]))
            stream.write("\n".join([*map("\t".join, zip(*columns, strict=True)), ""]).encode())
    stream.write(b"\n\\end\\\n")


def _logarithms(values: Floats) -> Iterator[str]:
    return map("{:.7g}".format, np.log10(values.clip(min=_NEVER)).tolist())


def _probabilities(engine: NgramEngine, ngrams: Ints) -> Floats:
    """Of each n-gram's last token, where no longer context is known."""
    contexts, targets = ngrams[:, :-1], ngrams[:, -1]
    # No counted context holds an unknown token, so padding with it leaves only the given part to match.
    padding = np.where((contexts[:, :1] == START).any(1, keepdims=True), START, UNKNOWN)
    before = np.hstack([padding.repeat(engine.order, 1), contexts])
    probabilities = engine.probabilities(before, targets).clip(max=1)
    return np.select([targets == START, targets == UNKNOWN], [0, engine.unknown_prob], probabilities)


def _backoffs(engine: NgramEngine, contexts: Ints, longer: Ints) -> Floats:
    """For each context, the weight that gives the tokens never seen after it the probability that is left."""
    hashes = hash_ngrams(contexts)
    by_hash = hashes.argsort()
    owners = by_hash[find(hashes[by_hash], hash_ngrams(longer[:, :-1]))]
    left, left_in_shorter = (
        1 - np.bincount(owners, _probabilities(engine, ngrams), len(contexts)) for ngrams in (longer, longer[:, 1:])
    )
    left[left < _ROUNDING] = 0
    return np.where(left_in_shorter < _ROUNDING, 1, left / left_in_shorter.clip(min=_ROUNDING))
