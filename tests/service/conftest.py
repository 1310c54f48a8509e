import os
import re
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import pytest
from fastapi.testclient import TestClient

from pppl.options import LoadOptions
from pppl_service.app import create_app
from pppl_service.executing import Service
from pppl_service.settings import Settings


@pytest.fixture
def client_with(folder_of):
    with ExitStack() as stack:

        def make(key=None, loaded=True, **settings):
            service = Service(Settings(**{"model": [str(folder_of("bert"))]} | settings), LoadOptions(check_head=False))
            if loaded:
                service.models.load()
            return stack.enter_context(TestClient(create_app(service, key), "http://localhost"))

        yield make


@pytest.fixture
def client(client_with):
    return client_with()


@pytest.fixture(scope="session")
def serving():
    """Starts a real `pppl serve`, and gives its process and address."""

    @contextmanager
    def start(*flags, **variables):
        words = [sys.executable, "-m", "pppl", "serve", "--port", "0", *flags]
        with subprocess.Popen(words, stderr=subprocess.PIPE, text=True, env=os.environ | variables) as process:
            try:
                log = ""
                while "Ready" not in log:
                    line = process.stderr.readline()
                    assert line, log
                    log += line
                yield process, re.search(r"http://\S+", log)[0]
            finally:
                process.kill()

    return start
