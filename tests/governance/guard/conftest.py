from functools import cache

import pytest

from tests.catalog.engines.databases import create, describe
from tests.governance.guard.support import SCHEMA, analyst_policy


@pytest.fixture(scope="package")
def shop(request):
    """Gives the conformance fixture on an engine."""
    return cache(lambda engine: describe(create(request, engine, SCHEMA)))


@pytest.fixture(scope="package")
def analyst(shop):
    return cache(lambda engine: analyst_policy(shop(engine)))
