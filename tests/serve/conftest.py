import pytest
from chromium import browser  # noqa: F401
from fastapi.testclient import TestClient
from serve.lending import DATA, explainer

import elsewise as ew


@pytest.fixture(scope="session")
def app():
    return ew.serve.app(explainer(), "good", rows=DATA)


@pytest.fixture(scope="session")
def client(app):
    with TestClient(app) as client:
        yield client
