"""Kaldi's text tables: `UTT-N words` in, with a file for each score, and `UTT words` out."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import IO, Any

from pppl.errors import Option, PpplError, TextError
from pppl.nbest.gathering import KeyedLine, Listed, Lookup, Member, as_number, gathered, keyed_lines
from pppl.nbest.options import NbestOptions
from pppl.tables.lines import Lines
from pppl.tasks.reranking.groups import PLAIN_SCORE
from pppl.types import Record

_KEY = re.compile(r"(.+)-([0-9]{1,9})")


def read(lines: Lines, options: NbestOptions) -> Iterator[Listed]:
    return join(keyed_lines(lines), options)


def join(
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
