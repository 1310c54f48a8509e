"""The hub client, against a small hub of the tests' own on this machine."""

import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

import pppl
from tests import tiny

NAME, FIRST, SECOND = "someone/tiny", "a" * 40, "b" * 40


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        hub.requests += 1
        if hub.refusals and hub.refusals[0][0] in self.path:
            return self.answer(hub.refusals.pop(0)[1], b"{}", {"Retry-After": "0"})
        if NAME not in self.path:
            return self.answer(401, b"{}", {"X-Error-Code": "RepoNotFound"})
        parts = self.path.split("?")[0].split(NAME)[1].split("/")
        revision = parts[2] if len(parts) > 2 else "main"
        commit = hub.refs.get(revision, revision)
        if commit not in hub.commits:
            return self.answer(404, b"{}", {"X-Error-Code": "RevisionNotFound"})
        if self.path.startswith("/api/"):
            files = [{"rfilename": path.name} for path in hub.commits[commit].iterdir()]
            return self.answer(200, json.dumps({"siblings": files}).encode(), {})
        content = (hub.commits[commit] / parts[3]).read_bytes()
        return self.answer(200, content, {"X-Repo-Commit": commit, "ETag": hashlib.sha1(content).hexdigest()})

    do_HEAD = do_GET

    def answer(self, status, body, headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def sharded(folder_of, tmp_path_factory):
    """Another model, in shards whose names only the index gives."""
    folder = tmp_path_factory.mktemp("sharded")
    model, tokenizer = tiny.stock(folder_of("distilbert"))
    model.save_pretrained(folder, max_shard_size="40KB")
    tokenizer.save_pretrained(folder)
    index = folder / "model.safetensors.index.json"
    index.write_text(index.read_text().replace('"model-0', '"part-0'))
    for shard in list(folder.glob("model-0*")):
        shard.rename(folder / shard.name.replace("model", "part"))
    return folder


@pytest.fixture
def hub(folder_of, sharded, tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.commits, server.refs = {FIRST: folder_of("bert"), SECOND: sharded}, {"main": FIRST, "v2": SECOND}
        server.refusals, server.requests = [], 0
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(constants, "ENDPOINT", address)
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def load(name):
    return pppl.load(name, check_head=False)


def test_a_revision_names_a_tag_or_a_commit(hub, tiny_model):
    tagged = load(f"{NAME}@v2")
    assert tagged.signature.startswith(f"{NAME}@{SECOND[:12]}|")
    assert tagged.score("the cat").logprob == tiny_model("distilbert").score("the cat").logprob
    assert load(tagged.signature.split("|")[0]).signature == tagged.signature
    assert load(NAME).signature.startswith(f"{NAME}@{FIRST[:12]}|")
    with pytest.raises(pppl.PpplError, match="no revision v3"):
        load(f"{NAME}@v3")


def test_a_model_stays_the_same_when_another_tool_updates_the_cache(hub, tmp_path):
    before = load(NAME).signature
    load(f"{NAME}@v2")
    (tmp_path / "models--someone--tiny/refs/main").write_text(SECOND)
    hub.refs["main"], hub.requests = SECOND, 0
    assert (load(NAME).signature, hub.requests) == (before, 0)
    shutil.rmtree(tmp_path / "models--someone--tiny/snapshots" / FIRST)
    assert load(NAME).signature == before


@pytest.mark.parametrize("refusal", [("/api/", 429), ("model.safetensors", 503)])
def test_a_busy_hub_is_asked_again(hub, refusal):
    hub.refusals.append(refusal)
    assert load(NAME).score("the cat").error is None
    assert not hub.refusals


def test_a_private_model_mentions_the_token(hub):
    with pytest.raises(pppl.PpplError, match="HF_TOKEN"):
        load("someone/private")
