"""Requests and answers. Requests inherit the library's options, so those are declared once."""

import ast
import inspect
import math
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from itertools import pairwise
from typing import Annotated, Any, Literal, Self, TypeAlias

import orjson
from fastapi import Query as InQuery
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, create_model, model_validator

from pppl.errors import Option, PpplError
from pppl.io.options import TableOptions
from pppl.options import Options, option
from pppl.query import Query
from pppl.score import Score, SentenceScore, TokenScore, WordScore
from pppl.tasks.check import findings
from pppl.tasks.check.documents import TextFormat
from pppl.tasks.predict import SuggestOptions
from pppl.tasks.rank.groups import MOST_CANDIDATES
from pppl.tasks.rank.weights import Weights
from pppl.tasks.words import Measures
from pppl.tasks.words.compare import AlignedWord
from pppl.tasks.words.groups import WordOptions

_MAX_CONTEXT = 10_000
_MOST_GROUPING_COLUMNS = 16
_MOST_SCORES = 100
_MAX_IGNORED = 50_000
_LARGEST_NUMBER = 10**9
_TEXTS_HELP = "Several texts, instead. One that cannot be scored fails alone."


def _check_context(context: str) -> None:
    if len(context) > _MAX_CONTEXT:
        raise PpplError(Option("context"), f" may hold {_MAX_CONTEXT:,} characters. Send only its end.")


def _with_examples(*examples: Any) -> ConfigDict:
    return ConfigDict(extra="forbid", json_schema_extra={"examples": list(examples)})


@dataclass(frozen=True, kw_only=True)
class ModelRequest(Options):
    model: str | None = option(None, "One of /v1/models; by default the first.")
    fast: bool | None = option(  # type: ignore[assignment]
        None, "Trade a few percent of error for speed. By default, whether the service was started with --fast."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_context(self.context)
        for name, value in vars(self).items():
            if isinstance(value, int) and value > _LARGEST_NUMBER:  # JSON's numbers have no bound, unlike floats.
                raise PpplError(Option(name), f" must be at most {_LARGEST_NUMBER:,}.")


def _string_or_none(text: Any) -> str | None:
    return text if isinstance(text, str) else None


# What is no string fails alone, so it must not fail the request's validation.
_Text = Annotated[str | None, BeforeValidator(_string_or_none)]


@dataclass(frozen=True, kw_only=True)
class TextsRequest(ModelRequest):
    text: str | None = option(None, "One text.")
    texts: list[_Text] | None = option(None, _TEXTS_HELP)

    @property
    def all_texts(self) -> list[Any]:
        if (self.text is None) == (self.texts is None):
            raise PpplError('Give either "text" or "texts".')
        return [self.text] if self.text is not None else self.texts or []

    def answer(self, records: Iterable[dict[str, Any]]) -> dict[str, Any]:
        """The library takes a missing text for an empty one, so its error is put right here."""
        results = list(records)
        for given, record in zip(self.all_texts, results, strict=True):
            if getattr(given, "text", given) is None:
                record["error"] = "The text must be a string."
        return {"results": results}


class TextWithContext(BaseModel, extra="forbid"):
    text: _Text
    context: str | None = Field(None, description="What precedes this text, or its source, after the request's own.")


def _as_object(text: Any) -> Any:
    return text if isinstance(text, dict) else {"text": text}


GivenText = Annotated[TextWithContext, BeforeValidator(_as_object, json_schema_input_type=_Text | TextWithContext)]


@dataclass(frozen=True, kw_only=True)
class ScoreRequest(TextsRequest):
    __pydantic_config__ = _with_examples(
        {"text": "今天天气很好。"},
        {"texts": ["The cat sat.", "Sat cat the."], "masking": "word"},
        {"texts": [{"text": "She did.", "context": "Did Ann call?"}], "tokens": False},
    )

    texts: list[GivenText] | None = option(None, _TEXTS_HELP, fail_fast=True)  # type: ignore[assignment]
    tokens: bool = option(True, "Include each token's and word's probability.")

    @property
    def queries(self) -> list[str | Query]:
        if self.texts is None:
            return self.all_texts
        for each in self.texts:
            _check_context(each.context or "")
        return [Query(each.text or "", context=each.context or "") for each in self.all_texts]


@dataclass(frozen=True, kw_only=True)
class CompareRequest(TextsRequest):
    __pydantic_config__ = _with_examples({"text": "The traveler lost the souvenir."})

    models: list[str] | None = option(None, "Compare these models, instead of two maskings.", max_length=8)


# A bound on its length makes pydantic read a string, and so refuse a lone surrogate.
_CellText = Annotated[str, Field(min_length=0)]
_Cell = _CellText | bool | Annotated[int, Field(ge=-(2**63), lt=2**63)] | float | None


@dataclass(frozen=True, kw_only=True)
class WordsRequest(TextsRequest):
    __pydantic_config__ = _with_examples(
        {"text": "The horse raced past the barn fell."},
        {"rows": [{"item": 1, "word": "The old"}, {"item": 1, "word": "man"}], "group_by": ["item"]},
    )

    rows: list[dict[_CellText, _Cell]] | None = option(None, "A table's rows, instead of texts.", fail_fast=True)
    group_by: list[str] | str | None = option(None, "Rows that agree in these columns are the words of one text.")
    column: str | None = option(None, "The column with the text or the word; by default `text` or `word`.")
    context_column: str | None = option(None, "The column with each text's own context or source sentence.")
    models: list[str] | None = option(None, "Several models, each of which adds its own columns.", max_length=8)

    @property
    def given(self) -> list[Any]:
        if [self.text, self.texts, self.rows].count(None) != 2:
            raise PpplError('Give one of "text", "texts" and "rows".')
        return self.all_texts if self.rows is None else self.rows

    @property
    def reading(self) -> WordOptions:
        if isinstance(self.group_by, list) and len(self.group_by) > _MOST_GROUPING_COLUMNS:
            raise PpplError(Option("group_by"), f" may name {_MOST_GROUPING_COLUMNS} columns.")
        return WordOptions.of({name: getattr(self, name) for name in ("group_by", "column", "context_column")})


@dataclass(frozen=True, kw_only=True)
class SuggestRequest(ModelRequest, SuggestOptions):
    __pydantic_config__ = _with_examples({"text": "The cat sat on the ___."}, {"text": "今天很好。", "span": [3, 4]})

    text: str = field(
        metadata={"description": "With ___ for each blank, or a text for a left-to-right model to continue."}
    )
    span: tuple[int, int] | None = option(None, "Code points to treat as the blank, instead of ___.")


@dataclass(frozen=True, kw_only=True)
class CheckRequest(TextsRequest):
    __pydantic_config__ = _with_examples({"texts": ["我们去公园散布吧。", "I recieved your letter."]})

    ignore: list[str] | None = option(None, "Words and names to leave alone, in any case.", fail_fast=True)
    format: TextFormat | None = option(None, "Read each text as a document, and leave its markup and code alone.")
    min_confidence: float | None = option(None, "List only findings with this confidence.", ge=0, le=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if sum(len(entry) + 1 for entry in self.ignore or ()) > _MAX_IGNORED:
            raise PpplError(Option("ignore"), f" may hold {_MAX_IGNORED:,} characters in all.")


@dataclass(frozen=True)
class SavedWeights(Weights):
    __pydantic_config__ = ConfigDict(allow_inf_nan=False)  # And ignores the file's `format`.


class WithOwnFields(BaseModel, extra="allow"):
    """Its other fields come back in the answer."""

    @model_validator(mode="after")
    def _can_be_answered(self) -> Self:
        try:
            orjson.dumps([[[[[self.model_extra]]]]])  # As deep as they will stand there.
        except orjson.JSONEncodeError as error:
            raise ValueError(f"a field cannot be sent back: {error}") from None
        return self


class GivenCandidate(WithOwnFields):
    text: str
    score: float | None = Field(None, description="The prior; higher is better.")
    scores: dict[str, float] = Field({}, max_length=_MOST_SCORES, description="More priors, by name.")


class GivenGroup(WithOwnFields):
    id: str | Annotated[int, Field(ge=-(2**53), le=2**53)] | None = None
    candidates: list[str | GivenCandidate] = Field(max_length=MOST_CANDIDATES, fail_fast=True)
    context: str = Field("", max_length=_MAX_CONTEXT)
    reference: str | None = Field(None, max_length=_MAX_CONTEXT)


@dataclass(frozen=True, kw_only=True)
class RankRequest(ModelRequest):
    __pydantic_config__ = _with_examples(
        {"groups": [{"id": 1, "candidates": ["wreck a nice beach", "recognize speech"]}]}
    )

    groups: Annotated[list[GivenGroup], Field(fail_fast=True)]
    models: list[str] | None = option(None, "Several models, instead of one. Each has a weight.", max_length=8)
    weights: SavedWeights | None = option(None, "As `pppl rank --save-weights` wrote them.")


def _described(kind: type) -> dict[str, str]:
    """The docstring under each field of a class."""
    (source,) = ast.parse(inspect.getsource(kind)).body
    return {
        ast.unparse(declared.target): ast.literal_eval(after.value)
        for declared, after in pairwise(getattr(source, "body", ()))
        if isinstance(declared, ast.AnnAssign) and isinstance(after, ast.Expr)
    }


def _model(name: str, settings: dict[str, Any] | None = None, **declared: Any) -> Any:
    """A field is a type with its default, or only a type if it is required."""
    given: dict[str, Any] = {key: each if isinstance(each, tuple) else (each, ...) for key, each in declared.items()}
    return create_model(name, **settings or {}, **given)


def _record_of(kind: type, name: str, without: str = "", extra: Any = None, **more: Any) -> Any:
    """The schema of a result's record: its fields, and `more`. Strict JSON has null for a number that is infinite."""
    parameters, docs = inspect.signature(kind).parameters, _described(kind)
    own: dict[str, Any] = {
        key: (
            each.annotation | None if each.annotation is float else each.annotation,
            Field(
                ... if each.default is each.empty else None if each.default == -math.inf else each.default,
                description=docs.get(key),
            ),
        )
        for key, each in parameters.items()
        if key not in without.split()
    }
    return _model(name, {"__config__": ConfigDict(extra=extra)}, **own | more)


def _results(name: str, record: Any) -> Any:
    return _model(name, results=list[record])


def _list(record: Any, optional: bool = False) -> Any:
    return (list[record] | None, None) if optional else (list[record], ...)


_TOKEN = _record_of(TokenScore, "Token", "distribution entropy boundary_logprob likeliest", prob=float)
_WORD = _record_of(WordScore, "Word", prob=float)
_SENTENCE = _record_of(SentenceScore, "Sentence", ppl=float | None)
_WEAKEST = _model("Weakest", text=str, start=int, end=int, expected=(str | None, None))
_PARTS = {"tokens": _list(_TOKEN, True), "words": _list(_WORD, True), "sentences": _list(_SENTENCE, True)}
Record = _record_of(Score, "Record", "detail expected", weakest=(_WEAKEST | None, None), **_PARTS)
Scores = _results("Scores", Record)
_COMPARED = _model("ComparedRecord", {"__base__": Record}, bits_per_character=float | None)
_ALIGNED = _record_of(AlignedWord, "AlignedWord")
_COMPARISON = _model("Comparison", text=str, scores=_list(_COMPARED), words=_list(_ALIGNED), error=(str | None, None))
Comparisons = _results("Comparisons", _COMPARISON)
_PLACES: dict[str, Any] = dict.fromkeys(("line", "word_number", "start", "end"), (int | None, None))
WordRows = _results(
    "WordRows", _record_of(Measures, "WordRow", extra="allow", word=(_Cell, None), error=(str | None, None), **_PLACES)
)
_FINDING = _record_of(findings.Finding, "Finding", suggestions=_list(_record_of(findings.Suggestion, "Correction")))
_UNREAD = _list(_record_of(findings.Unread, "Unread"), True)
Checks = _results(
    "Checks",
    _record_of(findings.Checked, "Checked", "file line", corrected=str, findings=_list(_FINDING), unread=_UNREAD),
)


class Suggestion(BaseModel):
    token: str
    prob: float


class Blank(BaseModel):
    text: str
    start: int
    end: int
    suggestions: list[Suggestion]
    entropy: float = Field(description="Of the whole distribution, in nats.")
    model: str


Blanks = _results("Blanks", Blank)


class RankedCandidate(GivenCandidate):
    index: int = Field(description="Its place in the request, from 0.")
    logprob: float | None = Field(None, description="Under the first model.")
    reward: float | None = Field(None, description="In the place of `logprob`, if that model is a reward model.")
    logprobs: dict[str, float | None] | None = Field(None, description="By model, if there are several.")
    total: float | None
    repetition: float
    errors: int | None = Field(None, description="Word errors against the reference.")
    error: str | None = None


class RankedGroup(WithOwnFields):
    id: str | int | None
    candidates: list[RankedCandidate] = Field(description="Best first.")


class Ranking(BaseModel):
    groups: list[RankedGroup]
    wer_before: float | None
    wer_after: float | None
    wer_best: float | None
    wer_cut: float | None = Field(description="The share of the errors that reranking removed.")
    wer_cut_interval: tuple[float, float] | None = Field(description="At 95%, from 20 references on.")


@dataclass(frozen=True, kw_only=True)
class _FileOptions(TableOptions):
    name: str = option("file.txt", "The file's name, which tells its format.")
    column: str | None = option(None, "Name or number (from 1) of the text's column, or a path such as pair.en.")
    context_column: str | None = option(None, "Likewise, of the column with each row's context.")


# FastAPI describes the fields of a query only if they are those of a pydantic model.
_FILE_FIELDS: dict[str, Any] = {
    each.name: (each.type, Field(each.default, description=each.metadata["description"]))
    for each in fields(_FileOptions)
}
FileQuery: TypeAlias = Annotated[create_model("FileQuery", **_FILE_FIELDS), InQuery()]  # type: ignore[valid-type]


class PreviewColumn(BaseModel):
    name: str
    value: str = Field(description="What to give as `column` to choose it.")


class Preview(BaseModel):
    columns: list[PreviewColumn]
    chosen: str | None = Field(description="The `value` of the text's column, unless that is in doubt.")
    rows: list[list[str]]
    reading: dict[str, str | bool] = Field(
        description="The `input_format`, `header` and `sheet` of this preview. Send them with a column's `value`."
    )
    sheets: list[str] = Field(description="Of a workbook. While its sheet is in doubt, it has no columns.")


class FileRow(BaseModel):
    line: int
    text: str
    fields: dict[str, Any]
    error: str | None
    id: str | None = Field(description="The field that is named as an id, or else the first.")
    fields_json: str = Field(description="`fields` as text, since JavaScript would reorder it and round numbers.")
    context: str = ""


class FileRows(BaseModel):
    rows: list[FileRow]


class ReportRecord(Record, extra="allow"):  # type: ignore[misc, valid-type, call-arg]
    line: int | None = Field(None, ge=1, le=2**53)
    fields: dict[str, Any] = Field({})


class ReportRequest(BaseModel):
    format: Literal["tsv", "csv"] = "tsv"
    records: list[ReportRecord] = Field(fail_fast=True)


class Model(BaseModel):
    id: str = Field(description="What a request calls it.")
    name: str
    pseudo: bool = Field(description="Whether its perplexities are pseudo-perplexities.")
    maskable: bool = Field(description="Whether masking applies to it.")


class ModelList(BaseModel):
    models: list[Model]


class Health(BaseModel):
    status: Literal["ready"]


class NamedOption(BaseModel):
    option: str
    value: Any = Field(description="The value to give it, or null.")


class Problem(BaseModel):
    code: str
    message: str = Field(description="What to change.")
    parts: list[str | NamedOption] = Field([], description="The message again, if it names options, with those apart.")


class Failure(BaseModel):
    error: Problem
