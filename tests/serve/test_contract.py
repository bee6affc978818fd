"""Seeded requests made from the OpenAPI document, valid and not, get the replies that it describes."""

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis import GenerationMode
from schemathesis.specs.openapi.checks import positive_data_acceptance

pytestmark = pytest.mark.filterwarnings("ignore:The model could not score")
ROUTES = ["predict", "explain", "options", "diagnose", "what-if", "turning-points", "letter", "find"]
OPERATIONS = [("GET", "/healthz"), ("GET", "/api/schema"), *(("POST", f"/api/{route}") for route in ROUTES)]
CASES = [
    (method, path, mode)
    for method, path in OPERATIONS
    for mode in GenerationMode
    if method == "POST" or mode is GenerationMode.POSITIVE
]


@pytest.fixture(scope="module")
def described(app):
    return schemathesis.openapi.from_asgi("/openapi.json", app)


def test_every_route_is_tried(app):
    paths = app.openapi()["paths"]
    assert {(method.upper(), path) for path in paths for method in paths[path]} == set(OPERATIONS)


@pytest.mark.parametrize(("method", "path", "mode"), CASES)
def test_replies_are_as_described(described, method, path, mode):
    @given(described[path][method].as_strategy(generation_mode=mode))
    @settings(
        max_examples=10,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    def check(case):
        # A request of the right types can still be refused: its constraints may contradict, or name no column.
        case.call_and_validate(excluded_checks=[positive_data_acceptance])

    check()
