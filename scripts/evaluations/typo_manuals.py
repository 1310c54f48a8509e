"""Real manuals: paragraphs before and after their authors' typo fixes, and well-edited pages."""

import json
from collections.abc import Iterator
from pathlib import Path

from rapidfuzz.distance import Levenshtein

from pppl.tasks.check import Checking
from pppl.tasks.check.documents import parsed
from pppl.text.edits import Edit, EditedText
from pppl.text.language import Language
from scripts.evaluations.typo_sets import Example, Pair, Part


def _records(path: Path, part: Part) -> list[dict[str, str]]:
    return list(map(json.loads, path.read_text("utf-8").splitlines()))[part == "report" :: 2]


def fixes(data: Path, language: Language, part: Part) -> list[Pair]:
    records = _records(data / f"typos.manuals.{language}.jsonl", part)
    return [Pair(record["written"] + "\n", record["corrected"] + "\n") for record in records]


def pages(data: Path, part: Part) -> list[str]:
    return [record["text"] for record in _records(data / "manuals.jsonl", part)]


def segments(task: Checking, source: str, markdown: Pair, language: Language) -> Iterator[Example]:
    """The prose as `check` reads it, with its code and its document."""
    written, right = (parsed(text, "markdown") for text in markdown)
    steps = Levenshtein.opcodes(written.prose.text, right.prose.text)
    changes = [step for step in steps if step.tag != "equal"]
    for segment, draft in task.drafts(written):
        edits = [
            Edit(
                step.src_start - segment.start,
                step.src_end - segment.start,
                right.prose.text[step.dest_start : step.dest_end],
            )
            for step in changes
            if segment.start <= step.src_start and step.src_end <= segment.end
        ]
        if segment.language == language:
            yield Example(source, draft.written, EditedText(draft.written, edits).text, draft=draft)
