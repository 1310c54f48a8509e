"""What `check` is compared with: its earlier releases, and the spelling checkers that projects use."""

import hashlib
import json
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path

from pppl.tasks.check import Checked
from pppl.types import Record
from scripts.measuring import PPPL

PEERS = {"typos": ["typos", "--format", "brief"], "codespell": ["codespell"]}
_FLAGGED = re.compile(r"(\d+)\.md:[\d:]+ (?:\w+: )?`?([^\s`]+)")


@contextmanager
def _as_files(pages: Sequence[str]) -> Iterator[list[Path]]:
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{number}.md") for number in range(len(pages))]
        for path, page in zip(paths, pages, strict=True):
            path.write_text(page, "utf-8")
        yield paths


def _records(checkout: Path, cache: Path, texts: Sequence[str], words: Sequence[str | Path]) -> list[Record]:
    kept = cache / f"{checkout.name}.{hashlib.sha256(json.dumps(texts).encode()).hexdigest()[:12]}.jsonl"
    if not kept.exists():
        environment = os.environ | {"PYTHONPATH": str(checkout / "scorer")}
        ran = subprocess.run([*PPPL, "check", *words], env=environment, stdout=subprocess.PIPE, check=False)
        assert ran.stdout and ran.returncode in (0, 1), "The release could not run."
        kept.write_bytes(ran.stdout)
    return list(map(json.loads, kept.read_bytes().splitlines()))


def release_on_sentences(checkout: Path, cache: Path, texts: Sequence[str]) -> list[Checked]:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "texts.jsonl")).write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
        return list(map(Checked.from_dict, _records(checkout, cache, texts, [path])))


def release_on_pages(checkout: Path, cache: Path, pages: Sequence[str]) -> list[Checked]:
    results = [Checked(page) for page in pages]
    with _as_files(pages) as paths:
        for record in _records(checkout, cache, pages, paths):
            result = results[int(Path(record["file"]).stem)]
            starts = list(accumulate((len(line) + 1 for line in result.text.split("\n")), initial=0))
            fields = "start", "end", "original", "suggestions", "confidence", "kind"
            own = Checked.from_dict(
                {"findings": [{name: each[name] for name in fields} for each in record["findings"]]}
            )
            result.findings += (finding.shifted(starts[record["line"] - 1]) for finding in own.findings)
    return results


def peer_on_pages(name: str, pages: Sequence[str]) -> list[tuple[list[str], str]]:
    """For each page, the words that are flagged, and the page as it is mended."""
    with _as_files(pages) as paths:
        listed = subprocess.run([*PEERS[name], *paths], stdout=subprocess.PIPE, text=True, check=False).stdout
        subprocess.run([*PEERS[name], "-w", *paths], capture_output=True, check=False)
        flagged = _FLAGGED.findall(listed)
        return [([word for at, word in flagged if at == path.stem], path.read_text("utf-8")) for path in paths]


def peer_version(name: str) -> str:
    return subprocess.check_output([name, "--version"], text=True).split()[-1]
