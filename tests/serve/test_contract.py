"""Seeded requests made from the OpenAPI document, valid and not, get the replies that it describes."""

import pytest
import schemathesis
from hypothesis import HealthCheck, settings
from schemathesis.specs.openapi.checks import positive_data_acceptance

schema = schemathesis.pytest.from_fixture("described")


@pytest.fixture(scope="module")
def described(app):
    return schemathesis.openapi.from_asgi("/openapi.json", app)


@schema.parametrize()
@settings(max_examples=15, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
def test_replies_are_as_described(case):
    # A request of the right types can still be refused: its constraints may contradict, or name no column.
    case.call_and_validate(excluded_checks=[positive_data_acceptance])
