from contextlib import ExitStack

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
