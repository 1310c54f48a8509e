#!/usr/bin/env python3
"""Takes the flags of xu-song/bert-as-language-model's script, and writes its test_results.json."""

import argparse
import sys
from collections.abc import Iterator
from itertools import tee
from pathlib import Path

from pppl import PpplError, Scorer
from pppl.cli.main import reporting_errors
from pppl.io.files import decompressed, writing
from pppl.io.json import write_array
from pppl.io.lines import Lines
from pppl.io.source import Source
from pppl.loading import find_checkpoint
from pppl.models.google import GoogleCheckpoint, find_prefix
from pppl.models.pretrained import open_pretrained
from pppl.options import LoadOptions
from pppl.types import Record


def boolean(text: str) -> bool:
    if text.lower() not in ("true", "t", "1", "false", "f", "0"):
        raise ValueError(text)
    return text.lower() in ("true", "t", "1")


def parse(words: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--input_file", type=Path, required=True, help="one text a line")
    add("--output_dir", type=Path, required=True)
    add("--init_checkpoint", required=True, help="a hub name, a model folder or a bert_model.ckpt prefix")
    add("--vocab_file", type=Path, help="for a TensorFlow checkpoint; by default the vocab.txt beside it")
    add("--bert_config_file", type=Path, help="likewise, bert_config.json")
    add("--max_seq_length", type=int, default=128, help="the window; longer texts are not cut off")
    add("--do_lower_case", type=boolean, nargs="?", const=True, default=True)
    add("--nodo_lower_case", dest="do_lower_case", action="store_false")
    add("--predict_batch_size", type=int, help="has no effect: batches are sized for the machine")
    add("--no-check-head", dest="check_head", action="store_false", help="accept an untrained head")
    return parser.parse_args(words)


def main(words: list[str] | None = None) -> int:
    given = parse(words)
    name, failures = given.init_checkpoint, []
    if prefix := find_prefix(Path(name)):
        checkpoint = GoogleCheckpoint(name, prefix, given.bert_config_file, given.vocab_file)
    load = LoadOptions(lowercase=given.do_lower_case, check_head=given.check_head)
    scorer = Scorer(open_pretrained(checkpoint if prefix else find_checkpoint(name), load))
    if not scorer.family.maskable:
        raise PpplError(f"{name} is not a masked language model. Score it with pppl score.")

    def entries(lines: Lines) -> Iterator[Record]:
        listed, ahead = tee(lines)
        scores = scorer.score_many(("" if line.problem else line.raw for line in ahead), window=given.max_seq_length)
        for line, score in zip(listed, scores, strict=True):
            if score.error and line.raw.strip():
                failures.append(f"Line {line.number}: {line.problem or score.error}")
            record = score.to_dict()
            tokens = [{"token": token["token"], "prob": token["prob"]} for token in record["tokens"]]
            yield {"tokens": tokens, "ppl": record["ppl"]}

    source = Source(given.input_file)
    with source.stored_bytes() as stored, writing(given.output_dir / "test_results.json") as output:
        write_array(entries(Lines(decompressed(stored, source.path), source.name, "utf-8")), output)
        output.write(b"\n")
    print(*failures, sep="\n", end="\n" * bool(failures), file=sys.stderr)
    return int(bool(failures))


if __name__ == "__main__":
    with reporting_errors():
        sys.exit(main())
