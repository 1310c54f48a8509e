"""The files of speech toolkits: Kaldi's text tables, ESPnet's decoding folders and mlm-scoring's JSON."""

import codecs
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from io import BufferedReader
from pathlib import Path
from typing import IO, Any

from pppl.errors import Option, PpplError, TextError, first_line
from pppl.io.json import JsonValues
from pppl.io.lines import Lines
from pppl.tasks.rank.gathering import (
    KeyedLine,
    Listed,
    Lookup,
    Member,
    NbestOptions,
    as_number,
    gathered,
    keyed_file,
    keyed_lines,
)
from pppl.tasks.rank.groups import PLAIN_SCORE
from pppl.types import Record

_KEY = re.compile(r"(.+)-([0-9]{1,9})")


def read_kaldi(lines: Lines, options: NbestOptions) -> Iterator[Listed]:
    """From lines `UTT-N words`, with a file for each score."""
    return _join(keyed_lines(lines), options)


def _join(
    hypotheses: Iterable[KeyedLine], options: NbestOptions, own_scores: Sequence[tuple[Path, str]] = ()
) -> Iterator[Listed]:
    """Groups the hypotheses, and gives them their scores. Each of `own_scores` has a suffix for its keys."""
    signs = {PLAIN_SCORE: 1} if own_scores else {}
    with closing(Lookup(options.encoding)) as scores:
        for path, suffix in own_scores:
            scores.add(PLAIN_SCORE, path, suffix)
        for score in options.named_scores:
            if score.name == score.place and not Path(score.place).is_file():
                raise PpplError("For this format, write ", Option(score.option, f"{score.name}=FILE"), ".")
            if signs.setdefault(score.name, score.sign) != score.sign:
                raise PpplError(f"{score.name!r} is the name of both a score and a cost.")
            scores.add(score.name, Path(score.place).expanduser())
        for members, share in gathered(map(_member, hypotheses)):
            first = members[0]
            try:
                if len({member.number for member in members}) < len(members):
                    raise TextError(f"{first.group} has two hypotheses with the same number.", line=first.line)
                candidates = [_candidate(member, scores, signs) for member in members]
                yield Listed(first.line, first.group, {"candidates": candidates}, share)
            except TextError as error:
                yield Listed(first.line, first.group, error, share)


def _member(line: KeyedLine) -> Member:
    parts = _KEY.fullmatch(line.key)
    return Member(parts[1], int(parts[2]), line.number, line) if parts else Member(None, 0, line.number, line)


def _candidate(member: Member, scores: Lookup, signs: Mapping[str, int]) -> dict[str, Any]:
    number, key, text, problem = member.content
    if problem or member.group is None:
        raise TextError(problem or f"The key {key[:80]!r} is not like UTT-N, an utterance and a number.", line=number)
    own = {}
    for name, sign in signs.items():
        if not (found := scores.find(name, key)):
            raise TextError(f"{key} is missing from the files of the score {name!r}.")
        own[name] = as_number(*found, sign)
    return {"id": key, "text": text, "scores": own}


def write_winners(records: Iterable[Record], stream: IO[bytes]) -> None:
    """A group that could not be read has no line, so that a scoring tool misses it."""
    for record in records:
        if record["candidates"]:
            key = "_".join(str(record["id"]).split())
            stream.write((" ".join([key, *record["candidates"][0]["text"].split()]) + "\n").encode())


_ESPNET_FOLDER = re.compile(r"([0-9]{1,9})best_recog")


def _espnet_folders(root: Path) -> dict[Path, str]:
    """At any depth, since each job of a decoding has its own. Each comes with the `-N` of its hypotheses."""
    # Sorting by length first puts output.2 before output.10.
    paths = sorted([root, *root.rglob("*best_recog")], key=lambda path: (len(str(path)), path))
    if not (found := {path: f"-{name[1]}" for path in paths if (name := _ESPNET_FOLDER.fullmatch(path.name))}):
        raise PpplError(f"{root} holds no folder such as 1best_recog, so it is not ESPnet's output.")
    return found


def is_espnet(path: Path) -> bool:
    return path.is_dir() and (bool(_ESPNET_FOLDER.fullmatch(path.name)) or any(path.rglob("*best_recog")))


def espnet_files(root: Path) -> list[Path]:
    return [folder / name for folder in _espnet_folders(root) for name in ("text", "score")]


def read_espnet(root: Path, options: NbestOptions) -> Iterator[Listed]:
    """From `1best_recog`, `2best_recog` and so on, each with a `text` and a `score`."""
    folders = _espnet_folders(root)
    hypotheses = (
        line._replace(key=line.key + suffix)
        for folder, suffix in folders.items()
        for line in keyed_file(folder / "text", options.encoding)
    )
    return _join(hypotheses, options, [(folder / "score", suffix) for folder, suffix in folders.items()])


_HYPOTHESIS = re.compile(r"hyp_([0-9]{1,9})")
_OPENING = re.compile(rb'\s*\{\s*"(?:[^"\\]|\\.)*"\s*:\s*\{.*?"hyp_[0-9]+"\s*:', re.DOTALL)


def is_mlm_scoring(stream: BufferedReader) -> bool:
    return bool(_OPENING.match(stream.peek().removeprefix(codecs.BOM_UTF8)))


def read_mlm_scoring(lines: Lines) -> Iterator[Listed]:
    """From `{"utt": {"hyp_1": {"text": ..., "score": ...}, "ref": ...}}`."""
    place, values = "at its start", JsonValues(lines).inside("{", "}")
    try:
        for (utterance, _), (value, raw) in zip(values, values, strict=True):
            problem = lines.checked(0, raw).problem
            yield Listed(None, utterance, TextError(problem) if problem else _content(value))
            place = f"after {str(utterance)[:80]!r}"
    except (ValueError, RecursionError) as error:
        raise PpplError(f"{lines.name} is not whole JSON, {place}: {first_line(error)}.") from None


def _content(value: Any) -> dict[str, Any] | TextError:
    numbers = (
        {key: int(found[1]) for key in value if (found := _HYPOTHESIS.fullmatch(key))}
        if isinstance(value, dict)
        else {}
    )
    if not numbers or not all(isinstance(value[key], dict) for key in numbers):
        return TextError('An utterance must be an object with "hyp_1" and so on, each an object with a "text".')
    candidates = [{"id": key, **value.pop(key)} for key in sorted(numbers, key=numbers.__getitem__)]
    return {"reference": value.pop("ref", None), **value, "candidates": candidates}
