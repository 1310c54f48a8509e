import csv
import io
import json
import math

import pytest

from pppl import Score, TokenScore
from pppl.io.table import Layout, OutputTable, Row
from pppl.reports import Report
from pppl.reports.shading import score_lines
from pppl.reports.summary import Summary
from pppl.score import Detail
from pppl.tasks.score import SCORE_COLUMNS, score_values


def record(text, logprob=-1.0, model="m", repetition=0.0, **fields):
    score = Score.of(
        text, Detail([TokenScore(text, logprob, 0, len(text))]), repetition=repetition, model=model, signature=model
    )
    return score.to_dict() | {"fields": fields}


def written(format, records):
    stream = io.BytesIO()
    rows = ((score_values(each, SCORE_COLUMNS), Row(None, each["fields"])) for each in records)
    flat = OutputTable(SCORE_COLUMNS, rows, Layout())
    Report(records, lambda: flat, on_terminal=lambda: score_lines(records, False)).write(format, stream)
    return stream.getvalue().decode("utf-8-sig")


@pytest.mark.parametrize("records", [[], [record("今天"), record("b", -math.inf)]])
def test_json_is_strict_indented_and_unescaped(records):
    assert written("json", records) == json.dumps(records, indent=2, ensure_ascii=False, allow_nan=False) + "\n"


@pytest.mark.parametrize(("format", "dialect"), [("csv", {}), ("tsv", {"delimiter": "\t"})])
def test_cells_never_become_formulas_and_numbers_stay_numbers(format, dialect):
    records = [record("=1+1", n="-5", ppl="@x"), record(' "+cmd', -math.inf, late={"a": [1]})]
    first, second = csv.DictReader(io.StringIO(written(format, records)), **dialect)
    assert [first[key] for key in ("text", "logprob", "n", "input_ppl")] == ["'=1+1", "-1.0", "-5", "'@x"]
    assert [second[key] for key in ("text", "ppl", "late")] == ["' \"+cmd", "inf", '{"a":[1]}']


def test_a_tsv_report_opens_with_the_defaults_of_csv():
    texts = ['"Open', "a\tb\nc\rd", 'shut"']
    report = io.StringIO(written("tsv", map(record, texts)), newline="")
    assert [row["text"] for row in csv.DictReader(report, delimiter="\t")] == texts


def test_the_table_neutralises_escapes_and_marks_repetition():
    table = written("table", [record("\x1b[2J[bold]x\u202e", repetition=0.5), record("b", -math.inf)])
    assert "\x1b" not in table and "\u202e" not in table
    assert "[bold]x" in table and "50% repetition" in table and " inf " in table


def test_corpus_perplexity_pools_tokens_within_a_model():
    summary = Summary()
    list(summary.counting([record("a", -1), record("b", -5), record("c", -9, model="other")]))
    assert [totals.ppl for totals in summary.models.values()] == pytest.approx([math.exp(3), math.exp(9)])
