import json

import pytest

from pppl_service import schemas
from tests.service.answers import refusal

JSON = {"Content-Type": "application/json"}


@pytest.mark.parametrize("options", [{}, {"masking": "word", "segmented": True}, {"context": "a dog", "window": 6}])
def test_the_numbers_are_the_librarys(client, bert, options):
    text = "the cats sat 今天 很好"
    (record,) = client.post("/v1/score", json={"text": text, **options}).json()["results"]
    expected = bert.score(text, **options).to_dict()
    assert (list(record), record["signature"]) == (list(expected), expected["signature"])
    assert record["ppl"] == pytest.approx(expected["ppl"], rel=1e-4)
    assert schemas.Record(**record).model_dump(exclude_unset=True) == record


def test_one_bad_text_fails_alone(client):
    body = json.dumps({"texts": ["the cat", "", "a\ud800", "a dog"]})
    results = client.post("/v1/score", content=body, headers=JSON).json()["results"]
    assert ["error" in record for record in results] == [False, True, True, False]


@pytest.mark.parametrize("route", ["score", "compare", "check", "words"])
def test_what_is_no_string_fails_alone(client, route):
    results = client.post(f"/v1/{route}", json={"texts": ["cat", None, 3, ["a"], {"text": None}]}).json()["results"]
    assert ["error" in record for record in results] == [False, True, True, True, True]
    assert all(("no text" if route == "words" else "must be a string") in record["error"] for record in results[1:])


def test_the_services_fast_is_the_default_for_requests_that_do_not_say(client_with):
    client = client_with(fast=True)

    def is_fast(route, **options):
        return "passes:all" not in client.post(f"/v1/{route}", json={"text": "the cat", **options}).text

    assert [is_fast("score"), is_fast("score", fast=None), is_fast("compare")] == [True] * 3
    assert [is_fast("score", fast=False), is_fast("compare", fast=False)] == [False] * 2


def test_the_services_fast_spares_a_model_that_has_no_such_mode(client_with, command, tmp_path):
    (tmp_path / "corpus.txt").write_text("the cat sat\na dog sat\n" * 20)
    assert command("train", "ngram", tmp_path / "corpus.txt", "-o", tmp_path / "model").status == 0
    client = client_with(fast=True, model=[str(tmp_path / "model")])
    assert client.post("/v1/score", json={"text": "the cat"}).json()["results"][0]["ppl"]
    assert client.post("/v1/score", json={"text": "the cat", "fast": True}).status_code == 422


def test_compare_aligns_words(client):
    answer = client.post("/v1/compare", json={"text": "unhappy cats"}).json()
    assert [word.word for word in schemas.Comparisons(**answer).results[0].words] == ["unhappy", "cats"]


@pytest.mark.parametrize(
    ("body", "says"),
    [
        ("{}", '"text" or "texts"'),
        ('{"text": "a", "texts": []}', '"text" or "texts"'),
        ('{"text": 3}', "text: "),
        ('{"text": "a", "maskng": "word"}', "maskng: No such field"),
        ('{"text": "a", "masking": "x"}', "'whole-word'"),
        ('{"text": "a", "window": 1}', "window"),
        ('{"text": "a", "context": "\\ud800"}', "context"),
        pytest.param('{"text": "a", "passes": %s}' % ("9" * 400), "passes", id="long number"),
        ('{"texts": [{"text": "a", "contxt": "b"}]}', "texts.0.contxt: No such field"),
        pytest.param('{"texts": [{"text": "a", "context": "%s"}]}' % ("a" * 10_001), "10,000", id="long context"),
        ("{oops", "not JSON"),
        ("[]", "JSON object"),
        pytest.param("[" * 200_000, "nested", id="deep"),
        (b"\xff\xfe\xfd", "UTF-8"),
    ],
)
def test_a_bad_request_says_what_to_change(client, body, says):
    response = client.post("/v1/score", content=body, headers=JSON)
    assert refusal(response) == (422, "invalid_request")
    assert says in response.json()["error"]["message"]


def test_wrong_routes_and_methods_have_the_same_shape(client):
    assert refusal(client.get("/v1/nothing")) == (404, "not_found")
    assert refusal(client.get("/v1/score")) == (405, "method_not_allowed")


def test_only_listed_models_can_be_named(client, folder_of):
    for name in str(folder_of("roberta")), "en", "google-bert/bert-base-uncased":
        assert refusal(client.post("/v1/score", json={"text": "a", "model": name})) == (422, "unknown_model")
    assert [model["id"] for model in client.get("/v1/models").json()["models"]] == [str(folder_of("bert"))]


def test_limits_are_enforced(client_with):
    client = client_with(max_body=2000, max_texts=3, max_work=500)
    assert refusal(client.post("/v1/score", json={"text": "a" * 3000})) == (413, "body_too_large")
    assert refusal(client.post("/v1/score", content=iter([b" " * 1500] * 2), headers=JSON)) == (
        413,
        "body_too_large",
    )
    assert refusal(client.post("/v1/score", json={"texts": list("abcd")})) == (413, "too_many_texts")
    assert refusal(client.post("/v1/score", json={"text": "a " * 30})) == (413, "too_much_work")
    assert client.post("/v1/score", json={"text": "a " * 20}).status_code == 200
    assert refusal(client.post("/v1/compare", json={"text": "a " * 20})) == (413, "too_much_work")


def test_health_tells_loading_from_ready(client_with):
    client = client_with(loaded=False)
    assert refusal(client.get("/health")) == refusal(client.post("/v1/score", json={"text": "a"})) == (503, "loading")
    client.app.state.service.models.load()
    assert client.get("/health").json() == {"status": "ready"}


def test_a_failed_batch_fails_only_its_own_request_and_logs_no_text(client, monkeypatch, caplog):
    engine, text = client.app.state.service.models.get(None).model.engines["fp32"], "private words"

    def broken(passes):
        raise RuntimeError(text)

    with monkeypatch.context() as patch:
        patch.setattr(engine, "run", broken)
        assert refusal(client.post("/v1/score", json={"text": text})) == (500, "internal_error")
    assert client.post("/v1/score", json={"text": text}).status_code == 200
    assert "RuntimeError" in caplog.text and text not in caplog.text


def test_metrics_count_tokens_batches_and_latency(client):
    client.post("/v1/score", json={"text": "the cat sat"})
    lines = client.get("/metrics").text.splitlines()
    latency = 'pppl_request_seconds_count{route="/v1/score",status="200"} 1.0'
    assert {"pppl_tokens_total 3.0", "pppl_queue_rows 0.0", "pppl_batch_fill_count 1.0", latency} <= set(lines)


def test_the_openapi_examples_work(client):
    document = client.get("/openapi.json").json()
    for route in "score", "compare", "suggest", "check", "rank":
        schema = document["components"]["schemas"][f"{route.title()}Request"]
        assert schema["properties"]["context"]["description"]
        assert {client.post(f"/v1/{route}", json=example).status_code for example in schema["examples"]} == {200}


def test_rank_and_check_answer_as_documented(client):
    group = {"id": "g", "reference": "a", "candidates": [{"text": "the cat", "score": 1}, {"text": "a", "score": 0}]}
    weights = {"format": 1, "prior": -1, "logprob": 0, "length": 0}
    ranking = schemas.Ranking(**client.post("/v1/rank", json={"groups": [group], "weights": weights}).json())
    assert ([each.text for each in ranking.groups[0].candidates], ranking.wer_before, ranking.wer_after) == (
        ["a", "the cat"],
        2,
        0,
    )
    checks = schemas.Checks(**client.post("/v1/check", json={"texts": ["teh cat", ""]}).json())
    assert [bool(result.error) for result in checks.results] == [False, True]


def test_rank_takes_named_scores_and_returns_own_fields(client):
    candidates = [{"text": "a", "scores": {"am": am}, "lattice": [am]} for am in (1, 2)]
    weights = {"prior": 0, "logprob": 0, "length": 0, "scores": {"am": 3}}
    body = {"groups": [{"speaker": "A", "candidates": candidates}], "weights": weights}
    (group,) = client.post("/v1/rank", json=body).json()["groups"]
    assert (group["speaker"], [(each["lattice"], each["total"]) for each in group["candidates"]]) == (
        "A",
        [([2], 6), ([1], 3)],
    )
    other_model = {"models": [{"name": "m", "identity": "0"}]}
    for wrong in {"weights": weights | other_model}, {"groups": [{"candidates": ["a"], "number": 10**30}]}:
        assert client.post("/v1/rank", json=body | wrong).status_code == 422


def test_check_leaves_alone_what_it_is_told_to_ignore(client_with):
    client, text = client_with(model=["en"]), "I recieved your leter."
    (result,) = client.post("/v1/check", json={"text": text, "ignore": ["Leter"]}).json()["results"]
    assert (result["corrected"], result["findings"][0]["confidence"] > 0.5) == ("I received your leter.", True)
    assert client.post("/v1/check", json={"text": text, "ignore": ["word"] * 20_000}).status_code == 422


def test_check_takes_a_documents_format_and_the_least_confidence(client_with):
    client, text = client_with(model=["en"]), "I recieved your letter.\n\n    the the leter\n"
    body = {"texts": [text, 7], "format": "markdown"}
    page, number = client.post("/v1/check", json=body).json()["results"]
    assert (page["corrected"], "string" in number["error"]) == (text.replace("recieved", "received"), True)
    assert client.post("/v1/check", json=body | {"min_confidence": 1}).json()["results"][0]["findings"] == []
    for wrong in {"format": "docx"}, {"format": "srt"}, {"min_confidence": 90}:
        assert client.post("/v1/check", json=body | wrong).status_code == 422


def test_a_repeated_sentence_counts_as_often_as_check_reads_it(client_with):
    client, sentence = client_with(max_work=20_000), "The cat sat on a mat. "
    assert client.post("/v1/check", json={"text": sentence}).status_code == 200
    assert refusal(client.post("/v1/check", json={"text": sentence * 2000})) == (413, "too_much_work")


def test_each_text_may_have_its_own_context(client, bert):
    texts = [{"text": "sat", "context": "the cat"}, "sat", {"text": "sat"}]
    results = client.post("/v1/score", json={"texts": texts}).json()["results"]
    expected = [bert.score("sat", context=context).ppl for context in ("the cat", "", "")]
    assert [record["ppl"] for record in results] == pytest.approx(expected, rel=1e-4)


def test_tokens_can_be_left_out(client):
    (record,) = client.post("/v1/score", json={"text": "a cat", "masking": "word", "tokens": False}).json()["results"]
    assert record["word_ppl"] and not {"tokens", "words"} & record.keys()


def test_an_error_gives_its_options_apart_and_leaves_other_dashes_alone(client):
    error = client.post("/v1/rows?name=a.tsv", content="--fast\tb\n1\t2\n").json()["error"]
    assert "'--fast'" in error["message"] and 'with "column"' in error["message"]
    assert {"option": "input_format", "value": "txt"} in error["parts"]


def test_each_documented_status_has_its_own_example(client):
    responses = client.get("/openapi.json").json()["paths"]["/v1/score"]["post"]["responses"]
    examples = [each["content"]["application/json"]["example"] for status, each in responses.items() if status != "200"]
    assert len({schemas.Failure(**example).error.code for example in examples}) == len(examples) == 7


def test_work_that_outruns_its_estimate_is_stopped(client_with):
    # The estimate samples the start of each twentieth of a long text.
    text = (" " * 200 + "a " * 50) * 20
    assert refusal(client_with(max_work=5000).post("/v1/score", json={"text": text})) == (413, "too_much_work")
