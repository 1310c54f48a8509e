import gzip
import io

import pytest

from tests.service.answers import refusal


def test_an_uploaded_file_is_read_by_the_librarys_reader(client):
    content = "Title\nid\tText\n007\t今天\n".encode("utf-16")
    assert client.post("/v1/rows?name=a.tsv", content=content).json()["rows"] == [
        {"line": 3, "text": "今天", "fields": {"id": "007"}, "error": None, "id": "007", "fields_json": '{"id":"007"}'}
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.txt", "a\n" * 30_000), ("a.csv", "text" + ",a" * 200), ("a.csv", f"text,{'n' * 9000}\n" + "a,b\n" * 9000)],
    ids=["rows", "columns", "growth"],
)
def test_a_file_past_the_limits_is_refused(client, name, content):
    assert refusal(client.post(f"/v1/rows?name={name}", content=content)) == (413, "file_too_large")


def test_a_compressed_file_is_unpacked_up_to_a_limit(client_with):
    def rows(content):
        return client.post("/v1/rows?name=a.csv.gz", content=content)

    client = client_with(max_body=1000)
    assert [row["text"] for row in rows(gzip.compress(b"id,text\n1,a cat\n")).json()["rows"]] == ["a cat"]
    assert refusal(rows(gzip.compress(b"\n" * 100_000))) == (413, "file_too_large")
    assert "not a whole gzip file" in rows(b"id,text").json()["error"]["message"]


@pytest.mark.parametrize("route", ["rows", "preview"])
def test_each_field_of_the_query_is_described(client, route):
    fields = client.get("/openapi.json").json()["paths"][f"/v1/{route}"]["post"]["parameters"]
    assert {"name", "column", "header", "sheet"} <= {field["name"] for field in fields}
    assert all(field["description"] for field in fields)


def test_advice_names_the_requests_fields_and_they_work(client):
    table = b"Title\ntext\na cat\n"
    assert '"header": false' in client.post("/v1/rows?name=a.tsv", content=table).json()["error"]["message"]
    assert len(client.post("/v1/rows?name=a.tsv&header=false", content=table).json()["rows"]) == 3


def test_a_file_has_a_preview_while_its_column_and_header_are_in_doubt(client):
    table = b"Agent,Comment\nAnn,the cat\n"
    previews = [
        client.post(f"/v1/preview?name=a.csv{query}", content=table).json()
        for query in ("", "&column=2", "&column=2&header=true")
    ]
    assert [(preview["chosen"], len(preview["rows"])) for preview in previews] == [(None, 1), (None, 2), ("2", 1)]
    assert previews[2]["columns"] == [{"name": "Agent", "value": "1"}, {"name": "Comment", "value": "2"}]


def test_a_report_keeps_the_order_of_fields(client):
    (record,) = client.post("/v1/score", json={"text": "a", "tokens": False}).json()["results"]
    body = {"records": [record | {"line": 2, "fields": {"2024": "x", "2023": "y"}}]}
    assert [line.split("\t")[-2:] for line in client.post("/v1/report", json=body).text.splitlines()] == [
        ["2024", "2023"],
        ["x", "y"],
    ]


def test_the_previews_reading_keeps_its_header_when_a_column_is_picked(client):
    table = b"Review ID,Region,What did you think of the product?\nr1,North,the cat\n"
    preview = client.post("/v1/preview?name=a.csv", content=table).json()
    query = preview["reading"] | {"name": "a.csv", "column": preview["columns"][2]["value"]}
    (row,) = client.post("/v1/rows", params=query, content=table).json()["rows"]
    assert (row["text"], row["fields"]) == ("the cat", {"Review ID": "r1", "Region": "North"})


@pytest.mark.extra
def test_parquet_is_read(client):
    import pyarrow as pa
    import pyarrow.parquet as pq

    pq.write_table(pa.table({"text": ["a cat"], "blob": [b"\xff"]}), content := io.BytesIO())
    (row,) = client.post("/v1/rows?name=a.parquet", content=content.getvalue()).json()["rows"]
    assert (row["text"], row["fields"]) == ("a cat", {"blob": "/w=="})


@pytest.mark.extra
def test_a_small_workbook_with_a_vast_sheet_is_refused_and_the_service_goes_on(client):
    import xlsxwriter

    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "text")
        sheet.write(1_000_000, 16_000, "a stray cell")
    assert refusal(client.post("/v1/rows?name=a.xlsx", content=content.getvalue()))[0] in (413, 422)
    assert client.get("/health").status_code == 200
