"""The docs' nginx configuration and the container's health check, against a real service."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx2
import pytest

from tests.service.answers import refusal
from tests.service.clients import holding_the_queue, until

pytestmark = pytest.mark.extra
ROOT = Path(__file__).parents[2]
HOST = {"Host": "scores.example.com"}


@pytest.fixture(scope="module")
def replica(serving, bert_flags):
    flags = ["--allowed-host", HOST["Host"], "--root-path", "/pppl", "--queue-seconds", "0", "--max-work", "90000000"]
    with serving(*bert_flags, *flags) as (_, address):
        yield address


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@contextmanager
def nginx(replica, folder):
    """One service stands for both replicas, which nginx still counts as two."""
    (block,) = re.findall(r"^```nginx\n(.*?)^```", (ROOT / "docs/service.md").read_text("utf-8"), re.M | re.S)
    block, port = re.sub(r"127.0.0.1:800\d", replica.removeprefix("http://"), block), free_port()
    block = block.replace("listen 80;", f"listen 127.0.0.1:{port};")
    folders = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    settings = f"daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {folders} {block} }}"
    (folder / "nginx.conf").write_text(settings)
    with subprocess.Popen(["nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            with socket.socket() as probe:
                until(lambda: not probe.connect_ex(("127.0.0.1", port)))
            yield httpx2.Client(base_url=f"http://127.0.0.1:{port}/pppl", headers=HOST, timeout=60)
        finally:
            process.terminate()


@pytest.mark.skipif(not shutil.which("nginx"), reason="nginx is not installed")
def test_behind_nginx_a_full_queue_is_a_429_and_takes_no_replica_down(replica, tmp_path):
    with nginx(replica, tmp_path) as client:
        with holding_the_queue(replica):
            for _ in range(3):
                response = client.post("/v1/score", json={"text": "a"})
                assert (refusal(response), "Retry-After" in response.headers) == ((429, "overloaded"), True)
        assert client.post("/v1/score", json={"text": "a"}).status_code == 200
        assert "/pppl/openapi.json" in client.get("/docs").text
        assert {client.get(path).status_code for path in ("/", "/static/page.js", "/openapi.json")} == {200}


def test_the_containers_health_check_tells_a_running_service_from_none(replica):
    _, *words = json.loads(re.search(r"^HEALTHCHECK .* CMD (.*)", (ROOT / "Dockerfile").read_text(), re.M)[1])
    statuses = [
        subprocess.run([sys.executable, *words], env=os.environ | {"PPPL_PORT": str(port)}).returncode
        for port in (httpx2.URL(replica).port, free_port())
    ]
    assert statuses == [0, 1]
