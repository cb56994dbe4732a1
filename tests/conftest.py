import pytest

from tests.support.model_server import ModelServer
from tests.support.programs import postgres_server, redis_server


@pytest.fixture(scope="session")
def postgres():
    with postgres_server() as server:
        yield server


@pytest.fixture
def redis_url():
    with redis_server() as url:
        yield url


@pytest.fixture
def model(settings):
    """A scripted model, set as this process's model."""
    with ModelServer() as server:
        for name, value in server.variables.items():
            setattr(settings, name, value)
        yield server
