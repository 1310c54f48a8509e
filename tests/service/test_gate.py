import mimetypes
import re

import pytest
from fastapi.testclient import TestClient

from pppl.errors import PpplError
from pppl_service.settings import Settings
from tests.service.answers import refusal

KEY = {"Authorization": "Bearer sesame"}


def test_a_key_guards_the_api_and_metrics_but_not_health(client_with):
    client = client_with(key="sesame")
    for headers in {}, {"Authorization": "Bearer wrong"}, {"Authorization": "sesame"}:
        assert refusal(client.post("/v1/score", json={"text": "a"}, headers=headers)) == (401, "unauthorized")
    assert [client.get(path).status_code for path in ("/metrics", "/health", "/")] == [401, 200, 200]
    assert client.get("/v1/models", headers={"Authorization": "Bearer sesame"}).status_code == 200


def test_a_foreign_host_is_refused_unless_allowed(client_with):
    client = client_with(allowed_host=["Scores.example"])
    hosts = ["other.example", "localhost.other.example", "scores.example:443", "[::1]:8000", "127.0.0.1:8000"]
    assert [client.get("/health", headers={"Host": host}).status_code for host in hosts] == [
        403,
        403,
        200,
        200,
        200,
    ]


def test_cors_is_off_unless_asked_for(client_with):
    origin = {"Origin": "https://app.example"}
    assert "access-control-allow-origin" not in client_with().get("/health", headers=origin).headers
    assert (
        "access-control-allow-origin"
        in client_with(cors_origin=["https://app.example"]).get("/health", headers=origin).headers
    )


def test_a_wrong_key_is_called_wrong(client_with):
    client = client_with(key="密–key")
    wrong = client.get("/v1/models", headers={"Authorization": "Bearer 密".encode()})
    assert wrong.json()["error"]["message"] == "That key is wrong."
    assert client.get("/v1/models", headers={"Authorization": "Bearer 密–key".encode()}).status_code == 200


@pytest.mark.parametrize(("set_by", "prefix"), [("flag", ""), ("flag", "/pppl"), ("server", "/pppl"), ("server", "")])
def test_under_a_prefix_every_route_needs_the_key_and_the_docs_load(client_with, set_by, prefix):
    client = client_with(key="sesame", root_path="/pppl/" if set_by == "flag" else "")
    if set_by == "server":
        client = TestClient(client.app, "http://localhost", root_path="/pppl")
    document = client.get(f"{prefix}/openapi.json").json()
    assert document["servers"] == [{"url": "/pppl"}]
    for path, methods in document["paths"].items():
        status = client.request(next(iter(methods)), prefix + path).status_code
        assert status == (200 if path == "/health" else 401)
    assert client.post(f"{prefix}/v1/score", json={"text": "a"}, headers=KEY).status_code == 200
    assets = re.findall(r"""["']/pppl(/(?:static|openapi)[^"']+)""", client.get(f"{prefix}/docs").text)
    assert len(assets) == 4 and {client.get(prefix + path).status_code for path in assets} == {200}
    assert client.post(f"{prefix}/v1/rows", content=b"a" * 1_100_000, headers=KEY).status_code != 413


@pytest.mark.parametrize("root_path", ["pppl", "//other.example", "/a b", "/a'b", "/密"])
def test_a_root_path_must_be_a_plain_path(root_path):
    with pytest.raises(PpplError, match="such as /pppl"):
        Settings(root_path=root_path)


@pytest.mark.parametrize("host", ["192.0.2.7:8000", "[2001:db8::7]:8000", ""])
def test_probes_may_call_by_address_but_the_api_may_not(client_with, host):
    client = client_with(allowed_host=["scores.example"])
    statuses = [client.get(path, headers={"Host": host}).status_code for path in ("/health", "/metrics", "/v1/models")]
    assert statuses == [200, 200, 403]


def test_scripts_keep_their_type_where_the_system_calls_them_plain_text(client_with):
    mimetypes.add_type("text/plain", ".js")
    client = client_with()
    for path in "/static/page.js", "/static/docs/swagger-ui-bundle.js":
        assert client.get(path).headers["Content-Type"].startswith("text/javascript")
