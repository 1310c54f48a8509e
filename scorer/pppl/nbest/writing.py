"""Ranked groups in any format."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import IO, Any, Literal

from pppl.nbest import kaldi
from pppl.reports import Format
from pppl.reports.sheets import Result, Sheet
from pppl.reports.strict_json import Document
from pppl.tables.table import Layout, OutputTable, Row
from pppl.types import Record

RankFormat = Literal[Format, "kaldi"]
_COLUMNS = {"text": str, "total": float, "logprob": float, "score": float, "repetition": float}
_NESTED = ("scores", "logprobs")
_GROUPS_ON_A_PAGE = 500


def write_groups(
    records: Iterable[Record], totals: Callable[[], Record], format: RankFormat, stream: IO[bytes], title: str
) -> None:
    """`totals` is called once the records have been written."""
    if format == "kaldi":
        kaldi.write_winners(records, stream)
        return
    flat = OutputTable({"id": str, "rank": int, **_COLUMNS, "error": str}, _rows(records), Layout())
    sheets = _page(records, totals) if format == "html" else map(_sheet, records)
    Result(Document("groups", records, totals), lambda: flat, lambda: sheets).write(format, stream, title)


def relative_cut(rates: Record) -> str:
    """A sentence, or nothing if there is no interval."""
    if not (interval := rates["wer_cut_interval"]):
        return ""
    return "Relative cut: {:.1%} (95% interval {:.1%} to {:.1%}).".format(rates["wer_cut"], *interval)


def _page(records: Iterable[Record], totals: Callable[[], Record]) -> Iterator[Sheet]:
    """The totals, and then the first groups. On a terminal the command prints the totals itself."""
    remaining = iter(records)
    shown = [_sheet(record) for record in islice(remaining, _GROUPS_ON_A_PAGE)]
    others, found = sum(1 for _ in remaining), totals()
    if found["wer_before"] is not None:
        rates = [f"{found[name]:.2%}" for name in ("wer_before", "wer_after", "wer_best")]
        yield Sheet(["before", "after", "at best"], [rates], "Word error rate", relative_cut(found))
    yield Sheet(["term", "weight"], [[name, f"{weight:.4g}"] for name, weight in found["weights"].listed()], "Weights")
    yield from shown
    if others:
        yield Sheet([], [], note=f"{others:,} more groups are not shown. The other formats hold them all.")


def _named_numbers(candidate: Record) -> Record:
    nested = {key: candidate[key] for key in _NESTED if isinstance(candidate.get(key), dict)}
    return {f"{key}.{name}": number for key, numbers in nested.items() for name, number in numbers.items()}


def _rows(records: Iterable[Record]) -> Iterator[tuple[list[Any], Row]]:
    """One for each candidate. A group that could not be read keeps its place, as one row."""
    for record in records:
        shared = {key: value for key, value in record.items() if key not in ("id", "candidates", "error")}
        for place, candidate in enumerate(record["candidates"], 1):
            others = {
                key: value
                for key, value in candidate.items()
                if key not in (*_COLUMNS, "index", "error") and not (key in _NESTED and isinstance(value, dict))
            }
            others |= {f"group_{key}" if key in others else key: value for key, value in shared.items()}
            values = [record["id"], place, *map(candidate.get, [*_COLUMNS, "error"])]
            yield values, Row(None, _named_numbers(candidate) | others)
        if not record["candidates"]:
            yield [record["id"], None, *[None] * len(_COLUMNS), record["error"]], Row(None, {})


def _sheet(record: Record) -> Sheet:
    candidates = [
        {"rank": place, "text": each["text"].strip() or "(silence)", "total": each["total"]}
        | {key: each[key] for key in ("logprob", "reward") if key in each and "logprobs" not in each}
        | ({"score": each["score"]} if "score" in each else {})
        | _named_numbers(each)
        | {key: each[key] for key in ("repetition", "errors") if key in each}
        for place, each in enumerate(record["candidates"], 1)
    ]
    error = next((each["error"] for each in [record, *record["candidates"]] if "error" in each), "")
    header = list(dict.fromkeys(name for each in candidates for name in each))
    rows = [list(map(each.get, header)) for each in candidates]
    return Sheet(header, rows, "" if record["id"] is None else str(record["id"]), error)
